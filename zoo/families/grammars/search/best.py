"""Where the candidates come from: files, construction, or search."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from zoo import datasets
from zoo.errors import InputError, legible
from zoo.families.grammars import notation, search
from zoo.families.grammars.corpus import Attempt, Level
from zoo.families.grammars.grammar import Grammar, flat, one_state
from zoo.readers.sentences.reader import Sentence
from zoo.readers.tables.grids import read_text
from zoo.runtime import tasks

_ENGLISH = ("english-compact", "english-large")
_SHARE_THAT_SHOWS_ENGLISH = 0.9
_MAX_SEARCHED_WORDS, _MAX_SEARCHED_TERMINALS = 150_000, 2000


def is_grammar(text: str) -> bool:
    """Say whether the text is a grammar itself, and not the name of a file."""
    return "->" in text


def read_grammars(sources: Iterable[str | Path], notes: list[str]) -> dict[str, Grammar]:
    """Each by its file's stem, or by its number if it was given as text."""
    grammars: dict[str, Grammar] = {}
    for source in sources:
        if isinstance(source, str) and is_grammar(source):
            name, text = f"grammar-{len(grammars) + 1}", source
        else:
            path = datasets.resolve(source)
            name, text = legible(path.stem), read_text(path)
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


def restarts(
    sentences: Sequence[Sentence],
    counts: np.ndarray,
    sizes: Sequence[int],
    alpha: float,
    starts: dict[str, Grammar],
    effort: float,
    seeds: Sequence[int],
) -> dict[int, list[dict[str, search.Found]]]:
    """Return, for each size, what the restart with each seed finds."""
    words = [word for sentence in sentences[: sizes[-1]] for word in sentence]
    if len(words) > _MAX_SEARCHED_WORDS or len(set(words)) > _MAX_SEARCHED_TERMINALS:
        raise InputError(
            f"The search handles {_MAX_SEARCHED_WORDS:,} words of {_MAX_SEARCHED_TERMINALS:,} "
            "categories in the sentence types. Use fewer with --levels, or give --grammar."
        )
    jobs = [(size, seed) for size in reversed(sizes) for seed in seeds]
    calls = [
        partial(search.restart, sentences[:n], counts[:n], alpha, starts, effort, [seed, n])
        for n, seed in jobs
    ]
    results = dict(zip(jobs, tasks.run(calls, "Searching"), strict=True))
    return {size: [results[size, seed] for seed in seeds] for size in sizes}


def level(sentences: Sequence[Sentence], runs: list[dict[str, search.Found]]) -> Level:
    """Return the best grammar under each name; one that is found twice counts once."""
    terminals = sorted({word for sentence in sentences for word in sentence})
    best: dict[str, Grammar] = {}
    for name in dict.fromkeys([*search.AUTOMATA, *(name for run in runs for name in run)]):
        # Narrow and broad grammars are the best under their own weights on the prior.
        extra = search.AUTOMATA.get(name, 1) - 1
        if found := [run[name] for run in runs if name in run]:
            scores = [f.score + extra * f.grammar.log_prior(len(terminals)) for f in found]
            best[name] = found[int(np.argmax(scores))].grammar
    alone = [(run[k].score, k) for run in runs for k in search.PHRASE_STRUCTURE if k in run]
    names = {max(alone)[1]: "context-free"} if alone else {}

    chosen = {"flat": flat(sentences), "one-state": one_state(terminals)}
    for name in sorted(best, key=lambda name: (name not in search.AUTOMATA, name not in names)):
        if all(best[name].signature != other.signature for other in chosen.values()):
            chosen[names.get(name, name)] = best[name]
    attempts = [
        Attempt(at, grammar.notation(len(terminals)), grammar.kind(len(terminals)), float(score))
        for at, run in enumerate(runs)
        for grammar, score in run.values()
    ]
    return Level(len(sentences), chosen, tuple(attempts))
