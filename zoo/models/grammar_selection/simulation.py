"""Sentences from a grammar whose rule probabilities are drawn from their prior."""

from collections import Counter
from functools import partial
from itertools import islice

import numpy as np
import xarray as xr
from scipy.special import expit

from zoo.blocks.grammars.grammar import Grammar
from zoo.blocks.grammars.trees import generate
from zoo.contract import Simulation
from zoo.data.sequences.sentences import Sentence
from zoo.errors import InputError
from zoo.models.grammar_selection.kernel import draw_log_rules, stick_log_odds
from zoo.models.grammar_selection.study import Level, Study

_LONGEST, _MAX_TRIES = 30, 20_000


def labelled(grammar: Grammar, theta: np.ndarray) -> xr.Dataset:
    return xr.Dataset({"theta": ("rule", theta)}, {"rule": grammar.labels})


def study_of(counts: Counter[Sentence], like: Study, reading: str) -> Study:
    """With the one candidate that `like` samples."""
    sentences, tokens = zip(*counts.most_common(), strict=True)
    levels = (Level(len(sentences), {like.sampled: like.grammar}),)
    return Study(
        sentences=sentences,
        tokens=np.array(tokens),
        levels=levels,
        sampled=like.sampled,
        reading=reading,
    )


def simulate(like: Study, alpha: float, size: int, rng: np.random.Generator) -> Simulation[Study]:
    """Starts again if any sentence runs too long. That depends on the data alone, so the posterior
    given the data is unchanged; dropping only that sentence would change it."""
    grammar, longest = like.grammar, max(_LONGEST, *map(len, like.sentences))
    for _ in range(_MAX_TRIES):
        logs = draw_log_rules(grammar.starts, np.full(len(grammar.rules), alpha), rng)
        sentences = iter(partial(generate, grammar, np.exp(logs), longest, rng), None)
        if (drawn := Counter(islice(sentences, size))).total() == size:
            study = study_of(drawn, like, "simulated from the prior")
            sticks = expit(stick_log_odds(grammar.starts, logs))
            return Simulation(study, labelled(grammar, np.exp(logs)), {"sticks": sticks})
    raise InputError(
        f"Under its prior, {like.sampled} seldom ends so many sentences; lower --size."
    )
