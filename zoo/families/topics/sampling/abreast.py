"""Collapsed Gibbs on several chains abreast, each in its own lane of a vector.

The chains of a fit read the same tokens in the same order, so one instruction can serve them all.
For each token, one pass over the topics keeps a running sum of their weights, and a second counts
the sums that lie below a random level, which is the new topic. Then the chains whose token has
moved, one by one, change their counts. Nothing passes between lanes and no step is rejected, so a
chain's draws do not depend on its lane, on the other chains, or on how many lanes there are.

The topics are dealt into four columns, which are summed side by side. So a vector holds one row of
four topics for every chain, and even four chains fill the widest registers. An array with a value
for each topic and chain is flat, in the order (rows, columns, lanes), and `size` is its length.

`sweeps.py` says what a topic's factor is. `eta_total` is eta times the number of words.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import float32, int32, int64, njit, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from zoo.families.topics.sampling.sweeps import aligned_zeros, inlined
from zoo.families.topics.tokens import Tokens
from zoo.numerics import lanes
from zoo.numerics.hashed import new_seed, shifts, uniform32

WIDTHS = (1, 2, 4, 8, 16)
"""The numbers of lanes, each of which is compiled when it is first used."""
_COLUMNS = 4
_TOKENS_OF_UNIFORMS = 16
_SHIFTS = shifts(_TOKENS_OF_UNIFORMS)[:, None]
_MOST_BYTES_OF_COUNTS = 200_000_000
_LOOK_AHEAD = 4  # in tokens
_COUNTS_IN_A_CACHE_LINE = 32
# Counting references to the arrays would cost more than the arithmetic.
_uncounted = njit(cache=True, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)


class Counted(NamedTuple):
    """The chains' assignments, and their counts.

    Attributes
    ----------
    z : (tokens, lanes)
    by_word : (words, size)
    by_document : (documents, size)
    totals : (size,)
    places : (topics,)
        Topic k of the chain in lane c is counted at `places[k] + c`.
    """

    z: np.ndarray
    by_word: np.ndarray
    by_document: np.ndarray
    totals: np.ndarray
    places: np.ndarray


class Weights(NamedTuple):
    """What a token's draw is made from, given its document. All have the shape (size,).

    Attributes
    ----------
    alphas, eta_totals
        What the priors add to the document's counts and to the totals.
    factors, staying_factors
        Each topic's factor for a token that is not in it, and for one that is.
    sums
        The running sums of the token's weights, down each column.
    """

    alphas: np.ndarray
    eta_totals: np.ndarray
    factors: np.ndarray
    staying_factors: np.ndarray
    sums: np.ndarray


class Abreast:
    """Sweeps several chains' z in place, keeping the counts. Nothing else may change z meanwhile.

    Parameters
    ----------
    tokens
        What is swept.
    zs
        Each chain's z. There are no more chains than the widest of `WIDTHS`.
    topics
        How many there are, up to 256.
    """

    def __init__(self, tokens: Tokens, zs: Sequence[np.ndarray], topics: int):
        self.tokens = tokens
        self.zs = zs
        self.width = next(width for width in WIDTHS if width >= len(zs))
        rows = -(-topics // _COLUMNS)
        size = rows * _COLUMNS * self.width
        column, row = np.divmod(np.arange(topics, dtype=np.uint32), rows)
        # Narrow counts keep more of the tables in the processor's cache.
        count_type = np.uint16 if _is_narrow(tokens) else np.int32
        self.counted = Counted(
            z=np.zeros((len(tokens.words), self.width), np.uint8),
            by_word=aligned_zeros(tokens.vocabulary_size, size, count_type),
            by_document=aligned_zeros(tokens.document_count, size, count_type),
            totals=np.zeros(size, np.int32),
            places=(row * _COLUMNS + column) * self.width,
        )
        self.weights = Weights(*aligned_zeros(len(Weights._fields), size, np.float32))
        self._drawn, self._uniforms = aligned_zeros(2, _TOKENS_OF_UNIFORMS * self.width, np.float32)
        for lane, z in enumerate(zs):
            self.counted.z[:, lane] = z
        _count(tokens, self.counted, len(zs))

    def counts_of(self, chain: int) -> tuple[np.ndarray, np.ndarray]:
        """Return copies of a chain's counts, of shapes (topics, words) and (topics, documents)."""
        places = self.counted.places + chain
        by_word = self.counted.by_word[:, places].T.astype(np.int32, order="C")
        return by_word, self.counted.by_document[:, places].T.astype(np.int32, order="C")

    def sweep(
        self,
        alphas: Sequence[np.ndarray],
        etas: Sequence[float],
        rngs: Sequence[np.random.Generator],
        sweeps: int,
    ) -> None:
        """Make that many sweeps. A chain's alpha has the shape (topics,) or (documents, topics)."""
        chains = len(self.zs)
        priors = np.array(alphas, np.float32).reshape(chains, -1, len(self.counted.places))
        # A tuple's length is part of its type, so this tells the compiler the number of lanes.
        eta = (*map(float, etas), *[1.0] * (self.width - chains))
        given = (self.tokens, self.counted, self.weights, self._drawn, self._uniforms, priors, eta)
        seeds = np.zeros(self.width, np.uint64)
        for _ in range(sweeps):
            seeds[:chains] = [new_seed(rng) for rng in rngs]
            _sweep(*given, (seeds + _SHIFTS).ravel())
        for lane, z in enumerate(self.zs):
            z[:] = self.counted.z[:, lane]


def most_chains(tokens: Tokens) -> int:
    """Return how many chains to sweep abreast: fewer where their counts would fill the memory."""
    bytes_a_chain = 2 * tokens.topic_count * (tokens.vocabulary_size + tokens.document_count)
    fitting = [width for width in WIDTHS if width * bytes_a_chain <= _MOST_BYTES_OF_COUNTS]
    return max(fitting, default=WIDTHS[0])


def _is_narrow(tokens: Tokens) -> bool:
    """Say whether every count fits in 16 bits."""
    runs = (tokens.starts, tokens.word_starts)
    return len(tokens.words) < 2**16 or all(np.diff(starts).max() < 2**16 for starts in runs)


@_uncounted
def _count(tokens: Tokens, counted: Counted, chains: int) -> None:
    z, by_word, by_document, totals, places = counted
    size = len(totals)
    for token, word in enumerate(tokens.words):
        later_word = tokens.words[min(token + _LOOK_AHEAD, len(z) - 1)]
        for line in range(0, size, _COUNTS_IN_A_CACHE_LINE):
            lanes.prefetch(by_word, int64(later_word) * size + line)
        for lane in range(chains):
            place = uint64(places[z[uint64(token), lane]] + lane)
            by_word[word, place] += 1
            totals[place] += 1
    for document in range(len(by_document)):
        for token in range(tokens.starts[document], tokens.starts[document + 1]):
            for lane in range(chains):
                by_document[document, uint64(places[z[uint64(token), lane]] + lane)] += 1


@inlined
def _factor(weights: Weights, place: int, in_document: int, total: int) -> float:
    share = float32(in_document) + weights.alphas[place]
    return share / (float32(total) + weights.eta_totals[place])


@inlined
def _without_token(counts: Any, row: Any, old_row: Any) -> Any:
    return lanes.if_equal(row, old_row, counts - lanes.full_like(counts, 1), counts)


@inlined
def _weigh(
    weights: Weights,
    by_word: np.ndarray,
    word: int,
    later_word: int,
    eta: Any,
    old: Any,
    block: int,
) -> Any:
    """Fill the sums with the weights of a token whose topics were `old`, and return the last row.

    `block` is the length of a row. Meanwhile the counts of a later token's word are fetched.
    """
    size = len(weights.sums)
    rows = lanes.full_like(old, size // block)
    old_row = lanes.joined(old, old - rows, old - (rows + rows), old - (rows + rows + rows))
    row = lanes.full_like(eta, 0)
    total = row
    for first in range(0, size, block):
        for line in range(0, block, _COUNTS_IN_A_CACHE_LINE):
            lanes.prefetch(by_word, later_word * size + first + line)
        counts = _without_token(lanes.load(by_word, word * size + first, eta), row, old_row)
        staying = lanes.load(weights.staying_factors, first, eta)
        factors = lanes.if_equal(row, old_row, staying, lanes.load(weights.factors, first, eta))
        total = total + (counts + eta) * factors
        lanes.store(weights.sums, first, total)
        row = row + lanes.full_like(eta, 1)
    return total


@inlined
def _draw(sums: np.ndarray, last_row: Any, uniform: Any, block: int) -> Any:
    """Return how many topics' running sums are at most a random level. Rounding may give all."""
    first, second, third, fourth = lanes.quarters(last_row)
    half = first + second
    level = uniform * (half + (third + fourth))
    levels = lanes.joined(level, level - first, level - half, level - (half + third))
    passed = lanes.full_like(levels, 0)
    for place in range(0, len(sums), block):
        one_more = passed + lanes.full_like(levels, 1)
        passed = lanes.if_at_most(lanes.load(sums, place, levels), levels, one_more, passed)
    first, second, third, fourth = lanes.quarters(passed)
    return (first + second) + (third + fourth)


@_uncounted
def _sweep(  # noqa: C901 (one hot loop)
    tokens: Tokens,
    counted: Counted,
    weights: Weights,
    drawn: np.ndarray,
    uniforms: np.ndarray,
    alphas: np.ndarray,
    etas: tuple[float, ...],
    seeds: np.ndarray,
) -> None:
    """Make one sweep of every chain.

    Parameters
    ----------
    drawn, uniforms
        Room for one token's new topics, and for the random numbers of the next few tokens.
    alphas : (chains, 1 or documents, topics)
    etas : (lanes,)
    seeds
        For each of the `uniforms`: its chain's seed, shifted by its token's place among the few.
    """
    z, by_word, by_document, totals, places = counted
    alpha_of, eta_totals, factors, staying_factors, sums = weights
    words = tokens.words
    width = len(etas)
    block = _COLUMNS * width
    in_use = (1 << len(alphas)) - 1
    for place in range(len(sums)):
        sums[place] = etas[place % width]
        eta_totals[place] = sums[place] * float32(len(by_word))
    by_chain = lanes.full_like(etas, 0)
    eta = lanes.load(sums, 0, lanes.joined(by_chain, by_chain, by_chain, by_chain))

    for document in range(len(by_document)):
        in_document = by_document[document]
        if document < alphas.shape[1]:
            for lane in range(len(alphas)):
                for k in range(len(places)):
                    alpha_of[uint64(places[k] + lane)] = alphas[lane, document, k]
        for place in range(len(sums)):
            count = int32(in_document[place])
            total = totals[place]
            factors[place] = _factor(weights, place, count, total)
            staying_factors[place] = _factor(weights, place, int32(count - 1), int32(total - 1))

        for token in range(tokens.starts[document], tokens.starts[document + 1]):
            if token % _TOKENS_OF_UNIFORMS == 0:
                for place in range(_TOKENS_OF_UNIFORMS * width):
                    uniforms[place] = uniform32(seeds[place], token)
            word = words[uint64(token)]
            later_word = words[uint64(min(token + _LOOK_AHEAD, len(words) - 1))]
            old = lanes.load(z, token * width, by_chain)
            last_row = _weigh(weights, by_word, int64(word), int64(later_word), eta, old, block)
            uniform = lanes.load(uniforms, token % _TOKENS_OF_UNIFORMS * width, by_chain)
            new = _draw(sums, last_row, uniform, block)

            lanes.store(drawn, 0, new)
            moved = lanes.differing(old, new) & in_use
            while moved:
                chain = uint64(trailing_zeros(moved))
                moved = moved & (moved - 1)
                topic = uint64(int64(drawn[chain]))
                if topic >= uint64(len(places)):
                    continue
                source = places[z[uint64(token), chain]] + chain
                target = places[topic] + chain
                z[uint64(token), chain] = topic
                by_word[word, source] -= 1
                by_word[word, target] += 1
                left = in_document[source] - 1
                left_in_all = totals[source] - 1
                joined = in_document[target] + 1
                joined_in_all = totals[target] + 1
                in_document[source] = left
                in_document[target] = joined
                totals[source] = left_in_all
                totals[target] = joined_in_all
                factors[source] = staying_factors[source]
                staying_factors[target] = factors[target]
                staying_factors[source] = _factor(weights, source, left - 1, left_in_all - 1)
                factors[target] = _factor(weights, target, joined, joined_in_all)
