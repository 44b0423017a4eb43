"""The likelihood of utterances given a lexicon, with the speaker's intention summed out.

The graph and the summary use this. The kernel and the oracle each have their own arithmetic.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

# The roles of an object in view that no word of the utterance could name.
_HAS_OTHER_NAMES = -1
_IS_NAMELESS = -2

_compiled = njit(cache=True, error_model="numpy")


class Likelihoods(NamedTuple):
    """What follows from summing over each situation's intentions.

    Attributes
    ----------
    log_likelihood : (situations,)
        Of each utterance, given its scene and its length.
    intended : (situations, places)
        The posterior probability that the speaker meant each object in view.
    filler_gradient : (situations, positions)
        The derivative of the log likelihood in each token's probability as a filler.
    referential_gradient : (situations,)
        Its derivative in `referential`.
    """

    log_likelihood: np.ndarray
    intended: np.ndarray
    filler_gradient: np.ndarray
    referential_gradient: np.ndarray


@_compiled
def over_intentions(  # noqa: C901
    filler: np.ndarray,
    referential: float,
    link: np.ndarray,
    scenes: np.ndarray,
    utterances: np.ndarray,
) -> Likelihoods:
    """Sum each utterance's probability over the subsets of its scene that could be intended.

    Only subsets of the candidates are enumerated: the objects that a word of the utterance could
    name. Of the rest, it matters only how many have some other name (i), and how many none (j).

    Parameters
    ----------
    filler : (words,)
        Each word's probability as a filler.
    referential
        The probability that a word tries to name an intended object.
    link : (words, objects)
        The lexicon.
    scenes : (situations, places)
        The objects in view, padded with -1.
    utterances : (situations, positions)
        The words, padded with -1.
    """
    names = np.zeros(link.shape[1])
    for word in range(len(link)):
        for obj in range(len(names)):
            names[obj] += link[word, obj]
    log_terms = np.zeros(len(scenes))
    intended = np.zeros(scenes.shape)
    filler_gradient = np.zeros(utterances.shape)
    referential_gradient = np.zeros(len(scenes))

    # Room for one situation. An object's role is its number among the candidates, if it is one.
    roles = np.zeros(scenes.shape[1], np.int64)
    naming = np.zeros((scenes.shape[1], utterances.shape[1]))  # p(token | it names the candidate)
    subset_naming = np.zeros(utterances.shape[1])
    typical = np.zeros(utterances.shape[1])
    probability = np.zeros(utterances.shape[1])

    for situation in range(len(scenes)):
        words = utterances[situation]
        scene = scenes[situation]
        length = _unpadded_length(words)
        in_view = _unpadded_length(scene)

        candidates = others = nameless = 0
        for place in range(in_view):
            obj = scene[place]
            is_candidate = False
            for token in range(length):
                naming[candidates, token] = link[words[token], obj] / max(1.0, names[obj])
                is_candidate |= naming[candidates, token] > 0
            if is_candidate:
                roles[place] = candidates
                candidates += 1
            elif names[obj]:
                roles[place] = _HAS_OTHER_NAMES
                others += 1
            else:
                roles[place] = _IS_NAMELESS
                nameless += 1

        # Each token's probability is divided by a typical one, so that products do not underflow.
        for token in range(length):
            typical[token] = max(filler[words[token]], 1e-300)
            for candidate in range(candidates):
                typical[token] += referential * naming[candidate, token] / in_view
            log_terms[situation] += math.log(typical[token])

        total = 0.0
        for subset in range(1 << candidates):
            size = 0
            for token in range(length):
                subset_naming[token] = 0.0
            for candidate in range(candidates):
                if subset >> candidate & 1:
                    size += 1
                    for token in range(length):
                        subset_naming[token] += naming[candidate, token]
            for i in range(others + 1):
                for j in range(nameless + 1):
                    per_object = 1 / max(1, size + i + j)
                    share_with_names = (size + i) * per_object
                    filler_share = 1 - referential * share_with_names
                    weight = _choose(others, i) * _choose(nameless, j)
                    for token in range(length):
                        as_name = referential * per_object * subset_naming[token]
                        probability[token] = filler_share * filler[words[token]] + as_name
                        weight *= probability[token] / typical[token]
                    if not weight > 0:
                        continue
                    total += weight
                    for token in range(length):
                        gained = per_object * subset_naming[token]
                        lost = share_with_names * filler[words[token]]
                        divisor = probability[token]
                        filler_gradient[situation, token] += weight * filler_share / divisor
                        referential_gradient[situation] += weight * (gained - lost) / divisor
                    for place in range(in_view):
                        if roles[place] == _HAS_OTHER_NAMES:
                            intended[situation, place] += weight * (i / others)
                        elif roles[place] == _IS_NAMELESS:
                            intended[situation, place] += weight * (j / nameless)
                        else:
                            intended[situation, place] += weight * (subset >> roles[place] & 1)

        log_terms[situation] += math.log(total / (1 << in_view))
        referential_gradient[situation] /= total
        for place in range(in_view):
            intended[situation, place] /= total
        for token in range(length):
            filler_gradient[situation, token] /= total
    return Likelihoods(log_terms, intended, filler_gradient, referential_gradient)


@_compiled
def _unpadded_length(row: np.ndarray) -> int:
    length = 0
    while length < len(row) and row[length] >= 0:
        length += 1
    return length


@_compiled
def _choose(n: int, k: int) -> float:
    ways = 1.0
    for taken in range(k):
        ways *= (n - taken) / (taken + 1)
    return ways


@_compiled
def log_likelihood(filler: Any, referential: Any, link: Any, scenes: Any, utterances: Any) -> Any:
    """Return each situation's log likelihood. For PyTensor, `referential` has the shape (1,)."""
    # PyTensor's constants are read-only, for which the sum would be compiled a second time.
    terms = over_intentions(filler, referential[0], link, scenes.copy(), utterances.copy())
    return terms.log_likelihood


@_compiled
def gradient(
    cotangent: Any, filler: Any, referential: Any, link: Any, scenes: Any, utterances: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient of `cotangent @ log_likelihood(...)` in `filler` and in `referential`."""
    terms = over_intentions(filler, referential[0], link, scenes.copy(), utterances.copy())
    by_word = np.zeros(len(filler))
    by_referential = np.zeros(1)
    for situation, token in np.ndindex(utterances.shape):  # the padding has a derivative of 0
        word = utterances[situation, token]
        by_word[word] += cotangent[situation] * terms.filler_gradient[situation, token]
    for situation in range(len(utterances)):
        by_referential[0] += cotangent[situation] * terms.referential_gradient[situation]
    return by_word, by_referential


def uniform_fillers(link: np.ndarray, kappa: float | np.ndarray) -> np.ndarray:
    """Return each word's probability as a filler, if a linked word weighs kappa and others 1."""
    weights = kappa ** link.any(axis=1)
    return weights / weights.sum()
