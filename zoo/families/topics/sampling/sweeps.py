"""One Gibbs sweep over the topic of every token, in three forms; `abreast.py` has a fourth.

A token of word w in document d takes topic k with a weight of

    (count of w in k + eta) * (count of k in d + alpha) / (total of k + words * eta),

all counted without the token. What multiplies the first bracket is called the topic's `factor`.

Most tokens keep their topic, so the quick forms weigh staying against moving before they change
any count. Counts are integers; only the weights of a single draw are float32. Indices are unsigned
because Numba checks signed ones for wrap-around.

In every form, `starts` and `words` are as in `Tokens`, `z` and the counts are changed in place,
`alpha` has the shape (topics,) or (documents, topics), and `seed` gives all the random numbers.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int64, njit, uint64

from zoo.numerics import lanes
from zoo.numerics.hashed import uniform, uniform32
from zoo.numerics.lanes import WIDTH

_LOOK_AHEAD = 4  # in tokens
_NO_TOPIC = -1
_CACHE_LINE = 64  # in bytes
compiled = njit(cache=True, nogil=True, error_model="numpy")
inlined = njit(inline="always")


class WordLists(NamedTuple):
    """Word w's topics and their counts fill the first `lengths[w]` places from `starts[w]`."""

    starts: np.ndarray
    lengths: np.ndarray
    topics: np.ndarray
    counts: np.ndarray


@compiled
def padded(topics: int) -> int:
    """Return the number of topics, rounded up to whole vectors."""
    return -(-topics // WIDTH) * WIDTH


def aligned_zeros(rows: int, columns: int, dtype: type) -> np.ndarray:
    """Return a matrix that starts on a cache line, so that no vector load straddles two."""
    room: np.ndarray = np.zeros(rows * columns + _CACHE_LINE, dtype)
    first = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[first:][: rows * columns].reshape(rows, columns)


@inlined
def _weigh_others(
    table: np.ndarray, row: int, shift: float, factors: np.ndarray, old: int, sums: np.ndarray
) -> float:
    """Weigh each topic k but `old` by (table[row + k] + shift) * factors[k].

    `sums` gets the running sums down each lane. Returns the running sum across the lanes' totals.
    """
    total = lanes.repeat(0)
    shifts = lanes.repeat(shift)
    for first in range(0, len(factors), WIDTH):
        cells = lanes.load(table, row + first, total) + shifts
        weights = cells * lanes.load(factors, first, total)
        total = total + lanes.without(weights, first, old)
        lanes.store(sums, first, total)
    return lanes.running_sum(total)


@inlined
def _locate(across: float, level: float, sums: np.ndarray, size: int) -> int:
    """Return the topic at `level`: first its lane, then its place in the lane.

    Rounding may overshoot the last topic. After its first `size` values, `sums` has sixteen zeros
    and room for `across`, so that the sum before any lane can be read without a branch.
    """
    lane = lanes.first_above(across, level)
    lanes.store(sums, size + WIDTH, across)
    level -= sums[uint64(size + WIDTH - 1 + lane)]
    topic = lane
    for place in range(lane, size - WIDTH, WIDTH):
        topic += WIDTH * (sums[uint64(place)] <= level)
    return topic


@inlined
def _count_document(z: np.ndarray, start: int, stop: int, counts: np.ndarray) -> None:
    counts[:] = 0
    for token in range(start, stop):
        counts[z[uint64(token)]] += 1


@inlined
def _weight_of_staying(count_with_token: int, eta: float, factor: float) -> float:
    return (float32(count_with_token - 1) + float32(eta)) * factor


@inlined
def _weight_of_smoothing(eta: float, sum_of_other_factors: float) -> float:
    return float32(eta * sum_of_other_factors)


@compiled
def sparse_sweep(  # noqa: C901 (one hot loop)
    starts: np.ndarray,
    words: np.ndarray,
    z: np.ndarray,
    lists: WordLists,
    totals: np.ndarray,
    alpha: np.ndarray,
    eta: float,
    seed: int,
) -> None:
    """Collapsed Gibbs that seldom visits a topic which the token's word is not in.

    A draw falls in one of three parts: the word's counts in other topics, eta's share of the other
    topics (the smoothing), or staying. Only the second, which is small, needs every topic.
    """
    topics = alpha.shape[-1]
    size = padded(topics)
    list_starts, lengths, listed, counts = lists
    priors = np.atleast_2d(alpha).astype(np.float32)
    eta_total = float32(eta * len(lengths))
    in_document = np.zeros(topics, np.int32)
    running = np.zeros(topics, np.float32)
    factors = np.zeros(size, np.float32)
    sums = np.zeros(size + 2 * WIDTH, np.float32)
    zeros = np.zeros(size, np.float32)
    for document in range(len(starts) - 1):
        prior = priors[min(document, len(priors) - 1)]
        _count_document(z, starts[document], starts[document + 1], in_document)
        for k in range(topics):
            factors[k] = (float32(in_document[k]) + prior[k]) / (float32(totals[k]) + eta_total)
        factor_sum = np.float64(lanes.last(_weigh_others(zeros, 0, 1, factors, _NO_TOPIC, sums)))
        for token in range(starts[document], starts[document + 1]):
            ahead = list_starts[words[uint64(min(token + _LOOK_AHEAD, len(words) - 1))]]
            lanes.prefetch(listed, ahead)
            lanes.prefetch(counts, ahead)
            word = words[uint64(token)]
            old = z[uint64(token)]
            first = uint64(list_starts[word])
            length = uint64(lengths[word])

            # Weigh the three parts.
            old_factor = factors[old]
            factors[old] = 0
            of_counts = float32(0)
            old_place = uint64(0)
            for entry in range(length):
                topic = listed[first + entry]
                of_counts += float32(counts[first + entry]) * factors[topic]
                running[entry] = of_counts
                old_place = entry if topic == old else old_place
            shrunk = (float32(in_document[old] - 1) + prior[old]) / (
                float32(totals[old] - 1) + eta_total
            )
            stay = _weight_of_staying(counts[first + old_place], eta, shrunk)
            smoothing = _weight_of_smoothing(eta, factor_sum - old_factor)
            level = uniform32(seed, token) * (of_counts + smoothing + stay)

            # Find the new topic, and its place in the word's list.
            place = uint64(0)
            new = uint64(topics)
            if level < of_counts:
                for entry in range(length):
                    place += uint64(running[entry] <= level)
                new = uint64(listed[first + place])
            elif level < of_counts + smoothing:
                across = _weigh_others(zeros, 0, eta, factors, old, sums)
                new = uint64(_locate(across, level - of_counts, sums, size))
                while place < length and listed[first + place] != new:
                    place += uint64(1)
            if new >= topics or new == old:
                factors[old] = old_factor
                continue

            # Move the token.
            z[uint64(token)] = new
            in_document[old] -= 1
            totals[old] -= 1
            factors[old] = shrunk
            in_document[new] += 1
            totals[new] += 1
            grown = (float32(in_document[new]) + prior[new]) / (float32(totals[new]) + eta_total)
            factor_sum += (np.float64(grown) - factors[new]) + (np.float64(shrunk) - old_factor)
            factors[new] = grown
            if place == length:  # every list has a place to spare
                listed[first + place] = new
                counts[first + place] = 0
                length += uint64(1)
            counts[first + place] += 1
            counts[first + old_place] -= 1
            if counts[first + old_place] == 0:
                length -= uint64(1)
                listed[first + old_place] = listed[first + length]
                counts[first + old_place] = counts[first + length]
            lengths[word] = length


@inlined
def _factor_without_token(count_with_token: int, prior: float, scale: float) -> float:
    return (float32(count_with_token - 1) + prior) * scale


@compiled
def sweep_given_topics(
    starts: np.ndarray,
    words: np.ndarray,
    z: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    alpha: np.ndarray,
    seed: int,
) -> None:
    """Gibbs with theta integrated out and phi held fixed.

    Documents are then independent, so `starts` may cover any run of them.

    Parameters
    ----------
    weights : (words, padded topics)
    scales : (topics,)
        `phi[k, w]` is `weights[w, k] * scales[k]`.
    """
    topics = alpha.shape[-1]
    size = weights.shape[1]
    priors = np.atleast_2d(alpha).astype(np.float32)
    in_document = np.zeros(topics, np.int32)
    factors = np.zeros(size, np.float32)
    sums = np.zeros(size + 2 * WIDTH, np.float32)
    for document in range(len(starts) - 1):
        prior = priors[min(document, len(priors) - 1)]
        _count_document(z, starts[document], starts[document + 1], in_document)
        for k in range(topics):
            factors[k] = (float32(in_document[k]) + prior[k]) * scales[k]
        for token in range(starts[document], starts[document + 1]):
            ahead = int64(words[uint64(min(token + _LOOK_AHEAD, len(words) - 1))]) * size
            for first in range(0, size, WIDTH):
                lanes.prefetch(weights, ahead + first)
            word = words[uint64(token)]
            old = z[uint64(token)]
            across = _weigh_others(weights, int64(word) * size, 0, factors, old, sums)
            shrunk = _factor_without_token(in_document[old], prior[old], scales[old])
            level = uniform32(seed, token) * (lanes.last(across) + weights[word, old] * shrunk)
            if not level < lanes.last(across):
                continue
            new = uint64(_locate(across, level, sums, size))
            if new >= topics:
                continue
            z[uint64(token)] = new
            in_document[old] -= 1
            factors[old] = shrunk
            in_document[new] += 1
            factors[new] = (float32(in_document[new]) + prior[new]) * scales[new]


@compiled
def general_sweep(
    starts: np.ndarray,
    words: np.ndarray,
    z: np.ndarray,
    word_counts: np.ndarray,
    totals: np.ndarray,
    alpha: np.ndarray,
    eta: np.ndarray,
    seed: int,
) -> None:
    """Textbook collapsed Gibbs.

    Parameters
    ----------
    word_counts : (words, topics)
    totals : (topics,)
    eta : (topics, words)
    """
    priors = np.atleast_2d(alpha)
    eta_totals = eta.sum(axis=1)
    in_document = np.zeros(len(totals), np.int32)
    running = np.zeros(len(totals))
    for document in range(len(starts) - 1):
        prior = priors[min(document, len(priors) - 1)]
        _count_document(z, starts[document], starts[document + 1], in_document)
        for token in range(starts[document], starts[document + 1]):
            word = words[token]
            for counts in (word_counts[word], totals, in_document):
                counts[z[token]] -= 1
            total = 0.0
            for k in range(len(totals)):
                probability = (word_counts[word, k] + eta[k, word]) / (totals[k] + eta_totals[k])
                total += probability * (in_document[k] + prior[k])
                running[k] = total
            z[token] = np.searchsorted(running, uniform(seed, token) * total)
            for counts in (word_counts[word], totals, in_document):
                counts[z[token]] += 1
