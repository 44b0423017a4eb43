"""Where the candidates come from: files, construction, or search."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from zoo.blocks.grammars import notation
from zoo.blocks.grammars.coverage import extended
from zoo.blocks.grammars.forest import Substrings
from zoo.blocks.grammars.grammar import Grammar, flat, one_state
from zoo.blocks.grammars.search import Search
from zoo.data import datasets
from zoo.data.sequences.sentences import Sentence
from zoo.data.tables.grids import read_text
from zoo.errors import InputError
from zoo.support import tasks

_ENGLISH = ("english-compact", "english-large")
_SHARE_THAT_SHOWS_ENGLISH = 0.9
_MAX_SEARCHED_WORDS, _MAX_SEARCHED_TERMINALS = 150_000, 2000


def read_grammars(sources: Iterable[str | Path], notes: list[str]) -> dict[str, Grammar]:
    """Each by its file's stem. Text with an arrow in it is a grammar itself."""
    grammars: dict[str, Grammar] = {}
    for source in sources:
        if isinstance(source, str) and "->" in source:
            name, text = f"grammar-{len(grammars) + 1}", source
        else:
            path = datasets.resolve(source)
            name, text = path.stem, read_text(path)
        if name in grammars:
            raise InputError(f"Two grammars are named {name!r}; rename one of the files.")
        grammars[name] = notation.parse(text, name, notes)
    return grammars


def english_starts(sentences: Sequence[Sentence]) -> dict[str, Grammar]:
    """The bundled grammars, if the corpus is in their categories."""
    grammars = read_grammars(_ENGLISH, [])
    known = {symbol for _, body in grammars[_ENGLISH[0]].rules for symbol in body}
    share = np.mean([word in known for sentence in sentences for word in sentence])
    return grammars if share >= _SHARE_THAT_SHOWS_ENGLISH else {}


def _searched(
    sentences: Sequence[Sentence],
    counts: np.ndarray,
    alpha: float,
    name: str,
    start: Grammar | None,
) -> dict[str, Grammar]:
    search = Search(Substrings(sentences), counts, alpha)
    if name == "regular":
        return search.regular()
    found = search.context_free(start and extended(start, search.substrings))
    return {name: found} if found else {}


def found(
    sentences: Sequence[Sentence],
    counts: np.ndarray,
    sizes: Sequence[int],
    alpha: float,
    starts: dict[str, Grammar],
) -> list[dict[str, Grammar]]:
    """At each size, the best grammars of every type; a grammar found twice counts once."""
    words = [word for sentence in sentences[: sizes[-1]] for word in sentence]
    if len(words) > _MAX_SEARCHED_WORDS or len(set(words)) > _MAX_SEARCHED_TERMINALS:
        raise InputError(
            f"The search handles {_MAX_SEARCHED_WORDS:,} words of {_MAX_SEARCHED_TERMINALS:,} "
            "categories in the sentence types. Use fewer with --levels, or give --grammar."
        )
    beginnings = {"regular": None, "context-free": None, **starts}
    jobs = [(size, name) for size in reversed(sizes) for name in beginnings]
    calls = [
        partial(_searched, sentences[:n], counts[:n], alpha, k, beginnings[k]) for n, k in jobs
    ]
    results = dict(zip(jobs, tasks.run(calls, "Searching"), strict=True))
    levels = []
    for size in sizes:
        terminals = sorted({word for sentence in sentences[:size] for word in sentence})
        level = {"flat": flat(sentences[:size]), "one-state": one_state(terminals)}
        for job in beginnings:
            for name, grammar in results[size, job].items():
                if all(grammar.signature != other.signature for other in level.values()):
                    level[name] = grammar
        levels.append(level)
    return levels
