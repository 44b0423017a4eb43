"""Forced choices: which of several objects a learner picks on hearing a word.

The learner holds one lexicon, drawn from the posterior. It picks an object that the word names.
If none is offered, it picks one that has no name, and failing that any. It breaks ties at random.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoo.data.situations import Situations


class Offers(NamedTuple):
    """The objects on offer in some trials, each of which asks about one word.

    Attributes
    ----------
    trials : (offers,)
        The number of the trial, from 0.
    words, objects : (offers,)
        Their numbers in the lexicon, or -1 for one that the learner has never met.
    """

    trials: np.ndarray
    words: np.ndarray
    objects: np.ndarray


def offers_in(trials: Sequence[tuple[str, Sequence[str]]], training: Situations) -> Offers:
    """Return the offers of trials, each a word and its objects, to a learner of `training`."""
    words = {word: number for number, word in enumerate(training.words)}
    objects = {obj: number for number, obj in enumerate(training.objects)}
    numbered = [
        (trial, words.get(word, -1), objects.get(obj, -1))
        for trial, (word, offered) in enumerate(trials)
        for obj in offered
    ]
    return Offers(*np.transpose(numbered))


def probabilities(link: np.ndarray, offers: Offers) -> np.ndarray:
    """Return the probability of each offer's being picked, under a lexicon (words, objects)."""
    # The number -1 finds the added row or column, which has no links.
    is_linked = np.pad(link > 0, (0, 1))
    is_named = is_linked[offers.words, offers.objects]
    is_nameless = ~is_linked.any(axis=0)[offers.objects]

    def count_in_trial(is_counted: np.ndarray) -> np.ndarray:
        return np.bincount(offers.trials, is_counted)[offers.trials]

    is_fallback = is_nameless | (count_in_trial(is_nameless) == 0)
    is_candidate = np.where(count_in_trial(is_named) > 0, is_named, is_fallback)
    return is_candidate / count_in_trial(is_candidate)
