"""Brings saved fits up to date."""

import json
from typing import Any

import xarray as xr

from zoo.families.grammars.corpus import Attempt, GrammarCorpus


def from_format_1(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Format 1 called the notation the type, and its search was a single run."""
    stored = idata["zoo_data"].to_dataset()
    data, attempts = GrammarCorpus.from_dataset(stored), list[list[Attempt]]()
    kinds: dict[tuple[int, str], str] = {}
    for size, level, _ in data.levels:
        terminals = len({word for sentence in data.sentences[:size] for word in sentence})
        kinds |= {(size, name): grammar.kind(terminals) for name, grammar in level.items()}
        found = [grammar for name, grammar in level.items() if name not in ("flat", "one-state")]
        attempts.append([Attempt(0, g.notation(terminals), g.kind(terminals), 0.0) for g in found])
    if not options.get("grammar"):
        options["restarts"] = 1
        idata["zoo_data"] = stored.assign_attrs(attempts=json.dumps(attempts))
    if "scores" in idata:
        scores = idata["scores"].to_dataset()
        keys = zip(scores["types"].values.tolist(), scores["name"].values.tolist(), strict=True)
        types = ("candidate", [kinds[key] for key in keys])
        idata["scores"] = scores.assign(notation=scores["type"], type=types)
