"""One Gibbs sweep over the topic of every token, in three forms; `interleaved.py` has a fourth.

Most tokens keep their topic, so each form weighs staying against moving before it changes any
count. Counts are integers; only the weights of a single draw are float32. Indices are unsigned
because Numba checks signed ones for wrap-around. Alpha is by topic, or by document and topic.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int64, njit, uint64

from zoo.numerics import lanes
from zoo.numerics.hashed import uniform, uniform32
from zoo.numerics.lanes import WIDTH

_LOOK_AHEAD, _CACHE_LINE = 4, 64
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
    return -(-topics // WIDTH) * WIDTH


def aligned_zeros(rows: int, columns: int, dtype: type) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    room: np.ndarray = np.zeros(rows * columns + _CACHE_LINE, dtype)
    first = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[first:][: rows * columns].reshape(rows, columns)


@compiled
def count_words(words: np.ndarray, z: np.ndarray, counts: np.ndarray, totals: np.ndarray) -> None:
    for token in range(len(z)):
        counts[words[token], z[token]] += 1
        totals[z[token]] += 1


@inlined
def _weigh_others(
    table: np.ndarray, row: int, shift: float, factors: np.ndarray, old: int, sums: np.ndarray
) -> float:
    """Sum (table[row + k] + shift) * factors[k] over k other than `old`, down each lane."""
    total, shifts = lanes.repeat(0), lanes.repeat(shift)
    for at in range(0, len(factors), WIDTH):
        cells = lanes.add(lanes.load(table, row + at), shifts)
        weights = lanes.multiply(cells, lanes.load(factors, at))
        total = lanes.add(total, lanes.without(weights, at, old))
        lanes.store(sums, at, total)
    return lanes.running_sum(total)


@inlined
def _locate(across: float, level: float, sums: np.ndarray, size: int) -> int:
    """The topic at `level`: first its lane, then its place in the lane. Rounding may overshoot."""
    lane = lanes.first_above(across, level)
    lanes.store(sums, size + WIDTH, across)
    level -= sums[uint64(size + WIDTH - 1 + lane)]
    topic = lane
    for at in range(lane, size - WIDTH, WIDTH):
        topic += WIDTH * (sums[uint64(at)] <= level)
    return topic


@inlined
def _count_document(z: np.ndarray, start: int, stop: int, counts: np.ndarray) -> None:
    counts[:] = 0
    for token in range(start, stop):
        counts[z[uint64(token)]] += 1


@compiled
def sparse_sweep(
    starts: np.ndarray,
    words: np.ndarray,
    z: np.ndarray,
    lists: WordLists,
    totals: np.ndarray,
    alpha: np.ndarray,
    eta: float,
    seed: int,
) -> None:
    """Collapsed Gibbs that visits only the topics a word is in, and the rest when eta is drawn."""
    topics, size = alpha.shape[-1], padded(alpha.shape[-1])
    list_starts, lengths, listed, counts = lists
    priors, mass = np.atleast_2d(alpha).astype(np.float32), float32(eta * len(lengths))
    in_document, running = np.zeros(topics, np.int32), np.zeros(topics, np.float32)
    factors, sums = np.zeros(size, np.float32), np.zeros(size + 2 * WIDTH, np.float32)
    zeros = np.zeros(size, np.float32)
    for document in range(len(starts) - 1):
        prior = priors[min(document, len(priors) - 1)]
        _count_document(z, starts[document], starts[document + 1], in_document)
        factor_sum = 0.0
        for k in range(topics):
            factors[k] = (float32(in_document[k]) + prior[k]) / (float32(totals[k]) + mass)
        for k in range(topics):
            factor_sum += factors[k]
        for token in range(starts[document], starts[document + 1]):
            ahead = list_starts[words[uint64(min(token + _LOOK_AHEAD, len(words) - 1))]]
            lanes.prefetch(listed, ahead)
            lanes.prefetch(counts, ahead)
            word, old = words[uint64(token)], z[uint64(token)]
            first, length = uint64(list_starts[word]), uint64(lengths[word])
            held, factors[old] = factors[old], 0
            shared, own = float32(0), uint64(0)
            for at in range(length):
                topic = listed[first + at]
                shared += float32(counts[first + at]) * factors[topic]
                running[at] = shared
                own = at if topic == old else own
            factor = (float32(in_document[old] - 1) + prior[old]) / (
                float32(totals[old] - 1) + mass
            )
            stay = (float32(counts[first + own] - 1) + float32(eta)) * factor
            smoothing = float32(eta * (factor_sum - held))
            level = uniform32(seed, token) * (shared + smoothing + stay)

            place, new = uint64(0), uint64(topics)
            if level < shared:
                for at in range(length):
                    place += uint64(running[at] <= level)
                new = uint64(listed[first + place])
            elif level < shared + smoothing:
                across = _weigh_others(zeros, 0, eta, factors, old, sums)
                new = uint64(_locate(across, level - shared, sums, size))
                while place < length and listed[first + place] != new:
                    place += uint64(1)
            if new >= topics or new == old:
                factors[old] = held
                continue

            z[uint64(token)] = new
            in_document[old] -= 1
            totals[old] -= 1
            factors[old] = factor
            in_document[new] += 1
            totals[new] += 1
            grown = (float32(in_document[new]) + prior[new]) / (float32(totals[new]) + mass)
            factor_sum += (np.float64(grown) - factors[new]) + (np.float64(factor) - held)
            factors[new] = grown
            if place == length:  # every list has a place to spare
                listed[first + place], counts[first + place] = new, 0
                length += uint64(1)
            counts[first + place] += 1
            counts[first + own] -= 1
            if counts[first + own] == 0:
                length -= uint64(1)
                listed[first + own], counts[first + own] = (
                    listed[first + length],
                    counts[first + length],
                )
            lengths[word] = length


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
    """Gibbs with theta integrated out and phi[k, w] = weights[w, k] * scales[k] held fixed.

    Documents are then independent, so `starts` may cover any run of them.
    """
    topics, size = alpha.shape[-1], weights.shape[1]
    priors, in_document = np.atleast_2d(alpha).astype(np.float32), np.zeros(topics, np.int32)
    factors, sums = np.zeros(size, np.float32), np.zeros(size + 2 * WIDTH, np.float32)
    for document in range(len(starts) - 1):
        prior = priors[min(document, len(priors) - 1)]
        _count_document(z, starts[document], starts[document + 1], in_document)
        for k in range(topics):
            factors[k] = (float32(in_document[k]) + prior[k]) * scales[k]
        for token in range(starts[document], starts[document + 1]):
            ahead = int64(words[uint64(min(token + _LOOK_AHEAD, len(words) - 1))]) * size
            for at in range(0, size, WIDTH):
                lanes.prefetch(weights, ahead + at)
            word, old = words[uint64(token)], z[uint64(token)]
            across = _weigh_others(weights, int64(word) * size, 0, factors, old, sums)
            factor = (float32(in_document[old] - 1) + prior[old]) * scales[old]
            level = uniform32(seed, token) * (lanes.last(across) + weights[word, old] * factor)
            if not level < lanes.last(across):
                continue
            new = uint64(_locate(across, level, sums, size))
            if new >= topics:
                continue
            z[uint64(token)] = new
            in_document[old] -= 1
            factors[old] = factor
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
    """Plain collapsed Gibbs, for an eta that is by topic and word."""
    priors, masses = np.atleast_2d(alpha), eta.sum(axis=1)
    in_document, running = np.zeros(len(totals), np.int32), np.zeros(len(totals))
    for document in range(len(starts) - 1):
        prior = priors[min(document, len(priors) - 1)]
        _count_document(z, starts[document], starts[document + 1], in_document)
        for token in range(starts[document], starts[document + 1]):
            word, total = words[token], 0.0
            for counts in (word_counts[word], totals, in_document):
                counts[z[token]] -= 1
            for k in range(len(totals)):
                chance = (word_counts[word, k] + eta[k, word]) / (totals[k] + masses[k])
                total += chance * (in_document[k] + prior[k])
                running[k] = total
            z[token] = np.searchsorted(running, uniform(seed, token) * total)
            for counts in (word_counts[word], totals, in_document):
                counts[z[token]] += 1
