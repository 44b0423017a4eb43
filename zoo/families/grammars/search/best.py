"""Runs the search's restarts, and chooses a level's candidates from what they found."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from zoo.errors import InputError
from zoo.families.grammars.corpus import Attempt, Level
from zoo.families.grammars.grammar import Grammar, flat, one_state
from zoo.families.grammars.search.restart import AUTOMATA, PHRASE_STRUCTURE, Found, restart
from zoo.readers.sentences.reader import Sentence
from zoo.runtime import tasks

type Run = dict[str, Found]
"""What one restart found, by name."""

_MAX_WORDS = 150_000
_MAX_TERMINALS = 2000


def restarts(
    sentences: Sequence[Sentence],
    counts: np.ndarray,
    sizes: Sequence[int],
    *,
    alpha: float,
    starts: Mapping[str, Grammar],
    effort: float,
    seeds: Sequence[int],
) -> dict[int, list[Run]]:
    """Return, for each size, what the restart with each seed finds. They run in parallel.

    Parameters
    ----------
    sentences, counts
        The types, with the commonest first, and how many times each counts.
    sizes
        In increasing order, the number of types at each level.
    alpha
        The prior count of each rule.
    starts
        Further grammars to climb from, by the names that their results get.
    effort
        Multiplies the work of each restart.
    seeds
        One for each restart.
    """
    words = [word for sentence in sentences[: sizes[-1]] for word in sentence]
    if len(words) > _MAX_WORDS or len(set(words)) > _MAX_TERMINALS:
        raise InputError(
            f"The search handles {_MAX_WORDS:,} words of {_MAX_TERMINALS:,} "
            "categories in the sentence types. Use fewer with --levels, or give --grammar."
        )
    jobs = [(size, seed) for size in reversed(sizes) for seed in seeds]  # the longest first
    calls = [
        partial(restart, sentences[:size], counts[:size], alpha, starts, effort, [seed, size])
        for size, seed in jobs
    ]
    runs = dict(zip(jobs, tasks.run(calls, "Searching"), strict=True))
    return {size: [runs[size, seed] for seed in seeds] for size in sizes}


def level(sentences: Sequence[Sentence], runs: list[Run]) -> Level:
    """Return the flat and one-state grammars, and the restarts' best under each name.

    The better of the two phrase-structure grammars is named `context-free`. A grammar that was
    found under two names is listed once.
    """
    words = sorted({word for sentence in sentences for word in sentence})
    terminals = len(words)
    best = _best_by_name(runs, terminals)
    phrase_structure = [
        (run[name].score, name) for run in runs for name in PHRASE_STRUCTURE if name in run
    ]
    renamed = {max(phrase_structure)[1]: "context-free"} if phrase_structure else {}

    candidates = {"flat": flat(sentences), "one-state": one_state(words)}
    for name in sorted(best, key=lambda name: (name not in AUTOMATA, name not in renamed)):
        if all(best[name].signature != other.signature for other in candidates.values()):
            candidates[renamed.get(name, name)] = best[name]
    attempts = [
        Attempt(number, grammar.notation(terminals), grammar.kind(terminals), float(score))
        for number, run in enumerate(runs)
        for grammar, score in run.values()
    ]
    return Level(len(sentences), candidates, tuple(attempts))


def _best_by_name(runs: list[Run], terminals: int) -> dict[str, Grammar]:
    best = {}
    for name in dict.fromkeys([*AUTOMATA, *(name for run in runs for name in run)]):
        # Narrow and broad grammars are the best under their own weights on the prior.
        extra_weight = AUTOMATA.get(name, 1) - 1
        if rivals := [run[name] for run in runs if name in run]:
            scores = [
                score + extra_weight * grammar.log_prior(terminals) for grammar, score in rivals
            ]
            best[name] = rivals[int(np.argmax(scores))].grammar
    return best
