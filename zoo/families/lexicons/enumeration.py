"""The oracle's arithmetic: the likelihood of every lexicon, summed over every intention.

With learned fillers the likelihood is a polynomial in their probabilities, and each of its terms
has a known mean under the Dirichlet. Nothing here is shared with the kernel.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from zoo.data.situations import Situations


class Polynomials(NamedTuple):
    """Each lexicon's likelihood, as a polynomial in the fillers' probabilities.

    Attributes
    ----------
    log_scale : (lexicons,)
        The log of a factor that was taken out of all its coefficients.
    coefficients : (terms, lexicons)
        A term for each product of powers. With uniform fillers there is only the constant term.
    """

    log_scale: np.ndarray
    coefficients: np.ndarray


def every_lexicon(shape: tuple[int, int]) -> np.ndarray:
    """Return every array of 0s and 1s with this shape, along a new first axis."""
    n_links = math.prod(shape)
    return np.indices((2,) * n_links, np.int8).reshape(n_links, -1).T.reshape(-1, *shape)


def likelihoods(
    data: Situations, lexicons: np.ndarray, referential: float, kappa: float | None
) -> Polynomials:
    """Return the likelihood of each lexicon.

    Parameters
    ----------
    data
        The situations.
    lexicons : (lexicons, words, objects)
        1 where the word names the object.
    referential
        The probability that a word tries to name an intended object.
    kappa
        The weight of a linked word among uniform fillers, or None for learned fillers.
    """
    # With learned fillers, a word has an axis that counts the power of its probability.
    frequencies = np.bincount(data.tokens, minlength=len(data.words))
    powers = tuple(frequencies + 1) if kappa is None else ()
    terms = np.zeros((*powers, len(lexicons)))
    terms[(0,) * len(powers)] = 1
    log_scale = np.zeros(len(lexicons))
    if kappa is not None:
        filler = np.where(lexicons.any(axis=2), kappa, 1.0)
        filler /= filler.sum(axis=1, keepdims=True)

    def times_filler(polynomial: np.ndarray, word: int) -> np.ndarray:
        return np.roll(polynomial, 1, word) if kappa is None else polynomial * filler[:, word]

    for padded_words, padded_scene in zip(data.utterances, data.scenes, strict=True):
        words = padded_words[padded_words >= 0]
        scene = padded_scene[padded_scene >= 0]
        total = np.zeros_like(terms)
        for finds_a_name, finds_each_word in _intentions(lexicons, scene, words):
            given = terms
            for word, finds_word in zip(words, finds_each_word, strict=True):
                as_filler = (1 - referential * finds_a_name) * times_filler(given, word)
                given = as_filler + referential * finds_word * given
            total += given / 2 ** len(scene)
        scale = np.maximum(total.reshape(-1, len(lexicons)).sum(axis=0), 1e-300)
        terms = total / scale
        log_scale = log_scale + np.log(scale)
    return Polynomials(log_scale, terms.reshape(-1, len(lexicons)))


def _intentions(
    lexicons: np.ndarray, scene: np.ndarray, words: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for each intention, the probabilities of what an attempt to refer finds.

    They are that it finds any name, (lexicons,), and each of the words, (words, lexicons).
    """
    names = lexicons[:, :, scene].sum(axis=1, dtype=np.int8)
    naming = lexicons[:, words[:, None], scene] / np.maximum(names, 1)[:, None]
    for is_intended in product((0, 1), repeat=len(scene)):
        choice_of_object = np.array(is_intended) / max(1, sum(is_intended))
        yield (names > 0) @ choice_of_object, (naming @ choice_of_object).T


def log_dirichlet_moments(data: Situations, eta: float) -> np.ndarray:
    """Return the log of the mean, under Dirichlet(eta), of each term's product of powers."""

    def log_rising_factorials(start: float, most: np.integer) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(np.log(start + np.arange(most)))])

    frequencies = np.bincount(data.tokens, minlength=len(data.words))
    powers = np.indices(tuple(frequencies + 1)).reshape(len(frequencies), -1)
    of_words = log_rising_factorials(eta, frequencies.max())
    of_total = log_rising_factorials(eta * len(frequencies), frequencies.sum())
    return of_words[powers].sum(axis=0) - of_total[powers.sum(axis=0)]
