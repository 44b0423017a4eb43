"""Brings saved fits of grammar-selection up to date."""

import json
from typing import Any

import xarray as xr

from zoo.families.grammars.corpus import Attempt, GrammarCorpus

_CONSTRUCTED = ("flat", "one-state")


def from_format_1(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Add what format 1 lacked.

    It kept no mapping of tags to categories. Its search was a single run, of which it kept no
    record but the candidates. What its scores called a grammar's type is the notation.
    """
    stored = idata["zoo_data"].to_dataset()
    levels = {json.loads(text)[0] for text in stored["grammars"].values}
    stored.attrs = {"mapping": "{}", "attempts": json.dumps([[]] * len(levels))} | stored.attrs
    data = GrammarCorpus.from_dataset(stored)

    kinds: dict[tuple[int, str], str] = {}
    attempts = []
    for size, candidates, _ in data.levels:
        terminals = len({word for sentence in data.sentences[:size] for word in sentence})
        kinds |= {(size, name): grammar.kind(terminals) for name, grammar in candidates.items()}
        # With one restart there is no spread, so the score is never read.
        attempts.append(
            [
                Attempt(0, grammar.notation(terminals), kinds[size, name], score=0.0)
                for name, grammar in candidates.items()
                if name not in _CONSTRUCTED
            ]
        )
    if not options.get("grammar"):
        options["restarts"] = 1
        stored.attrs["attempts"] = json.dumps(attempts)
    idata["zoo_data"] = stored

    if "scores" in idata:
        scores = idata["scores"].to_dataset()
        keys = zip(scores["types"].values.tolist(), scores["name"].values.tolist(), strict=True)
        types = ("candidate", [kinds[key] for key in keys])
        idata["scores"] = scores.assign(notation=scores["type"], type=types)
