"""Collapsed Gibbs over sixteen documents in turn, so that no token waits for the one before it.

Each open document has a slot. In a round, every slot weighs its next token. Most tokens surely keep
their topic, and only the others are then visited, in order. Two things join the tokens of a round,
and each is dealt with exactly:

- The topics' totals. Weights use bounds on them that hold for the whole round, and a move is
  accepted with the true weight's share of the bound, which is rejection sampling.
- A shared word. Its later tokens are stale: they were weighed with counts that may have changed.

A token that is rejected or stale is drawn afresh from its true conditional.

`sweeps.py` says what a topic's factor is. `size` is the number of topics, padded to whole vectors,
and `eta_total` is eta times the number of words.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int64, njit, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from zoo.families.topics.counts import count_words
from zoo.families.topics.sampling.sweeps import aligned_zeros, compiled, inlined, padded
from zoo.families.topics.tokens import Tokens
from zoo.numerics import lanes
from zoo.numerics.hashed import uniform32
from zoo.numerics.lanes import WIDTH

_ONE = np.float32(1)
_SPARE = WIDTH  # the slot in which a token is drawn afresh
# Tight bounds reject less, but must be renewed more often.
_LEAST_SLACK = 12
_TOKENS_PER_SLACK = 128
_ROUNDS_OF_UNIFORMS = 8
# Counting references to the arrays would cost more than the arithmetic.
_uncounted = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)


class Bounds(NamedTuple):
    """Bounds on 1 / (total + eta_total), for each topic. All have the shape (size,).

    Attributes
    ----------
    floors, ceilings
        The bounds hold throughout any round that starts with every total between these.
    highs, lows
        The upper and the lower bound.
    """

    floors: np.ndarray
    ceilings: np.ndarray
    highs: np.ndarray
    lows: np.ndarray


class Slots(NamedTuple):
    """The open documents.

    Attributes
    ----------
    offsets, stops : (slots,)
        In round r, slot s is at the token `offsets[s] + r`. Its document ends at `stops[s]`.
    counts, priors
        The document's count and alpha of each topic. These and the rest are flat, of shape
        ((slots + 1) * size,).
    factors
        At least the topic's factor, for a token that is not in the topic.
    staying_factors
        At most the topic's factor, for a token that is in it.
    sums
        The running sums of the current token's weights, down each lane.
    """

    offsets: np.ndarray
    stops: np.ndarray
    counts: np.ndarray
    priors: np.ndarray
    factors: np.ndarray
    staying_factors: np.ndarray
    sums: np.ndarray


class Round(NamedTuple):
    """The tokens that the slots are at.

    Attributes
    ----------
    words, cells, staying_factors : (slots,)
        Each token's word, that word's count in the token's topic, and that topic's least factor.
    uniforms
        Random numbers for several rounds, one for each slot.
    across
        Sixteen zeros, then room for the running sum across the lanes.
    """

    words: np.ndarray
    cells: np.ndarray
    staying_factors: np.ndarray
    uniforms: np.ndarray
    across: np.ndarray


class Interleaved:
    """Sweeps z in place, keeping its counts. Nothing else may change z meanwhile.

    Attributes
    ----------
    counts : (words, padded topics)
    totals : (topics,)
    """

    def __init__(self, tokens: Tokens, z: np.ndarray, topics: int):
        self.starts = tokens.starts
        self.words = tokens.words
        self.z = z
        # Narrow counts keep more of the table in the processor's cache.
        is_narrow = tokens.word_starts[-1] < 2**16 or np.diff(tokens.word_starts).max() < 2**16
        dtype = np.uint16 if is_narrow else np.int32
        self.counts = aligned_zeros(tokens.vocabulary_size, padded(topics), dtype)
        self.totals = np.zeros(topics, np.int32)
        count_words(tokens.words, z, self.counts, self.totals)

    def sweep(self, alpha: np.ndarray, eta: float, seed: np.uint64) -> None:
        """Make one sweep, given alpha of shape (topics,) or (documents, topics)."""
        # A tuple's length is part of its type, so the loops over topics are compiled unrolled.
        vectors = (0,) * (self.counts.shape[1] // WIDTH)
        priors = np.atleast_2d(alpha).astype(np.float32)
        _sweep(
            self.starts, self.words, self.z, self.counts, self.totals, priors, eta, seed, vectors
        )


@compiled
def _floats(size: int) -> np.ndarray:
    """Return zeros that start on a cache line."""
    room = np.zeros(size + WIDTH, np.float32)
    return room[-int64(room.ctypes.data) % 64 // 4 :][:size]


@compiled
def _integers(size: int) -> np.ndarray:
    return _floats(size).view(np.int32)


@inlined
def _set_factors(slots: Slots, bounds: Bounds, place: int, k: int) -> None:
    count = float32(slots.counts[place])
    slots.factors[place] = (count + slots.priors[place]) * bounds.highs[k]
    slots.staying_factors[place] = (count - _ONE + slots.priors[place]) * bounds.lows[k]


@_uncounted
def _set_all_factors(slots: Slots, bounds: Bounds, slot: int) -> None:
    for k in range(len(bounds.highs)):
        _set_factors(slots, bounds, uint64(slot * len(bounds.highs) + k), k)


@_uncounted
def _renew(bounds: Bounds, totals: np.ndarray, eta_total: float) -> None:
    """Centre the bounds on the totals. Within a round, each can move by one for every slot."""
    for k, total in enumerate(totals):
        slack = _LEAST_SLACK + total // _TOKENS_PER_SLACK
        bounds.floors[k] = total - slack
        bounds.ceilings[k] = total + slack
        bounds.highs[k] = _ONE / (float32(max(0, total - slack - WIDTH)) + eta_total)
        bounds.lows[k] = _ONE / (float32(total + slack + WIDTH) + eta_total)


@_uncounted
def _open(slots: Slots, bounds: Bounds, slot: int, z: np.ndarray, prior: np.ndarray) -> None:
    """Give the slot the document whose assignments these are."""
    first = slot * len(bounds.highs)
    for k in range(len(prior)):
        slots.counts[uint64(first + k)] = 0
        slots.priors[uint64(first + k)] = prior[k]
    for topic in z:
        slots.counts[uint64(first + topic)] += 1
    _set_all_factors(slots, bounds, slot)


@inlined
def _weigh_others(
    slots: Slots, slot: int, counts: np.ndarray, word: int, eta: float, old: int, size: int
) -> None:
    """Fill the slot's sums with the weights of every topic but `old`."""
    total = lanes.repeat(0)
    for first in range(0, size, WIDTH):
        cells = lanes.add(lanes.load(counts, int64(word) * size + first), lanes.repeat(eta))
        weights = lanes.multiply(cells, lanes.load(slots.factors, slot * size + first))
        total = lanes.add(total, lanes.without(weights, first, old))
        lanes.store(slots.sums, slot * size + first, total)


@inlined
def _draw(slots: Slots, slot: int, now: Round, stay: float, u: float, old: int, size: int) -> int:
    """Return `old` by the weight `stay`, or another topic by the slot's weights.

    Rounding may overshoot the last topic.
    """
    across = lanes.running_sum(lanes.load(slots.sums, (slot + 1) * size - WIDTH))
    level = u * (stay + lanes.last(across)) - stay
    lane = lanes.first_above(across, level)
    lanes.store(now.across, WIDTH, across)
    within_lane = level - now.across[uint64(WIDTH - 1 + lane)]
    topic = lane
    for first in range(0, size - WIDTH, WIDTH):
        topic += WIDTH * (slots.sums[uint64(slot * size + first + lane)] <= within_lane)
    return uint64(old if level < 0 else topic if lane < WIDTH else size)


@inlined
def _fold_four(sums: np.ndarray, slot: int, size: int) -> float:
    """Return four partial sums of the weights of each of four slots, from this one on."""
    last = (slot + 1) * size - WIDTH
    first_two = lanes.fold(lanes.load(sums, last), lanes.load(sums, last + size))
    other_two = lanes.fold(lanes.load(sums, last + 2 * size), lanes.load(sums, last + 3 * size))
    return lanes.fold(first_two, other_two)


@inlined
def _sure_to_stay(sums: np.ndarray, now: Round, first_uniform: int, eta: float, size: int) -> int:
    """Return a bit for each slot whose token stays even if its own topic weighs its least."""
    others = lanes.fold(
        lanes.fold(_fold_four(sums, 0, size), _fold_four(sums, 4, size)),
        lanes.fold(_fold_four(sums, 8, size), _fold_four(sums, 12, size)),
    )
    u = lanes.load(now.uniforms, first_uniform)
    ones = lanes.repeat(1)
    cells = lanes.add(lanes.subtract(lanes.load(now.cells, 0), ones), lanes.repeat(eta))
    stay = lanes.multiply(cells, lanes.load(now.staying_factors, 0))
    return lanes.below(lanes.multiply(u, others), lanes.multiply(lanes.subtract(ones, u), stay))


@inlined
def _word_probability(count: int, total: int, eta: float, eta_total: float) -> float:
    return (float32(count) + eta) / (float32(total) + eta_total)


@inlined
def _is_accepted(u: float, total: int, eta_total: float, high: float) -> bool:
    """Say whether `u` is below the true weight's share of the bound that proposed the move."""
    return u * (float32(total) + eta_total) * high < 1


@inlined
def _is_stale(stale: int, slot: int) -> int:
    return (stale >> slot) & 1


@_uncounted
def _rounds(  # noqa: C901 (one hot loop)
    words: np.ndarray,
    z: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    slots: Slots,
    bounds: Bounds,
    now: Round,
    eta: float,
    eta_total: float,
    seed: int,
    vectors: tuple[int, ...],
    used: int,
    rounds: range,
) -> None:
    """Run these rounds on the first `used` slots. A set of slots is an integer, a bit for each."""
    size = WIDTH * len(vectors)
    topics = uint64(len(totals))
    in_use = (1 << used) - 1
    last_token = uint64(len(words) - 1)
    for number in rounds:
        first_uniform = number % _ROUNDS_OF_UNIFORMS * WIDTH
        if first_uniform == 0:
            for place in range(_ROUNDS_OF_UNIFORMS * WIDTH):
                now.uniforms[place] = uniform32(seed, number * WIDTH + place)

        # Weigh every slot's token.
        for slot in range(used):
            token = uint64(slots.offsets[slot] + number)
            ahead = int64(words[min(token + uint64(1), last_token)]) * size
            for place in range(0, size, 2 * WIDTH):
                lanes.prefetch(counts, ahead + place)
            word = words[token]
            topic = z[token]
            now.words[slot] = word
            now.cells[slot] = counts[uint64(int64(word) * size + topic)]
            now.staying_factors[slot] = slots.staying_factors[uint64(slot * size + topic)]
            _weigh_others(slots, slot, counts, word, eta, topic, size)

        # Visit those that may move.
        waiting = in_use & ~_sure_to_stay(slots.sums, now, first_uniform, eta, size)
        stale = 0
        bounds_hold = True
        while waiting:
            slot = int64(trailing_zeros(waiting))
            waiting = waiting & (waiting - 1)
            token = uint64(slots.offsets[uint64(slot)] + number)
            row = uint64(slot * size)
            word = now.words[uint64(slot)]
            old = uint64(z[token])
            word_row = uint64(word) * uint64(size)
            totals[old] -= 1
            slots.counts[row + old] -= 1
            stay = _word_probability(counts[word_row + old] - 1, totals[old], eta, eta_total)
            stay *= float32(slots.counts[row + old]) + slots.priors[row + old]
            u = now.uniforms[uint64(first_uniform + slot)]
            new = _draw(slots, slot, now, stay, u, old, size)
            # Negative positions give other random numbers than the rounds' own.
            u = uniform32(seed, -1 - 2 * int64(token))
            if (
                _is_stale(stale, slot)
                or new >= topics
                or not (new == old) | _is_accepted(u, totals[new], eta_total, bounds.highs[new])
            ):
                for k in range(len(totals)):
                    weight = float32(slots.counts[row + uint64(k)]) + slots.priors[row + uint64(k)]
                    slots.factors[_SPARE * size + k] = weight / (float32(totals[k]) + eta_total)
                _weigh_others(slots, _SPARE, counts, word, eta, old, size)
                u = uniform32(seed, -2 - 2 * int64(token))
                new = _draw(slots, _SPARE, now, stay, u, old, size)
                new = new if new < topics else old
            z[token] = new
            totals[new] += 1
            slots.counts[row + new] += 1
            counts[word_row + old] -= 1
            counts[word_row + new] += 1
            _set_factors(slots, bounds, row + old, old)
            _set_factors(slots, bounds, row + new, new)
            bounds_hold &= totals[old] >= bounds.floors[old]
            bounds_hold &= totals[new] <= bounds.ceilings[new]
            later_with_this_word = lanes.matches(now.words, 0, word) & in_use & (-2 << slot)
            stale = stale | later_with_this_word
            waiting = waiting | later_with_this_word
        if not bounds_hold:
            _renew(bounds, totals, eta_total)
            for slot in range(used):
                _set_all_factors(slots, bounds, slot)


@compiled
def _sweep(
    starts: np.ndarray,
    words: np.ndarray,
    z: np.ndarray,
    word_counts: np.ndarray,
    totals: np.ndarray,
    priors: np.ndarray,
    exact_eta: float,
    seed: int,
    vectors: tuple[int, ...],
) -> None:
    """Run rounds until a document ends, give its slot to the next, and so on."""
    size = WIDTH * len(vectors)
    room = (WIDTH + 1) * size
    eta = float32(exact_eta)
    eta_total = eta * float32(len(word_counts))
    counts = word_counts.reshape(-1)
    offsets = np.zeros(WIDTH, np.int64)
    stops = np.zeros(WIDTH, np.int64)
    bounds = Bounds(_integers(size), _integers(size), _floats(size), _floats(size))
    slots = Slots(
        offsets, stops, _integers(room), _floats(room), _floats(room), _floats(room), _floats(room)
    )
    uniforms = _floats(_ROUNDS_OF_UNIFORMS * WIDTH)
    slot_words = np.zeros(WIDTH, np.uint32)
    now = Round(slot_words, _integers(WIDTH), _floats(WIDTH), uniforms, _floats(2 * WIDTH))
    _renew(bounds, totals, eta_total)

    documents = np.zeros(WIDTH, np.int64)
    next_document = 0
    used = WIDTH
    done = 0
    while used:
        slot = 0
        fewest_left = len(words)
        while slot < used:
            if offsets[slot] + done < stops[slot]:
                fewest_left = min(fewest_left, stops[slot] - offsets[slot] - done)
                slot += 1
                continue
            if next_document < len(starts) - 1:
                documents[slot] = next_document
                offsets[slot] = starts[next_document] - done
                stops[slot] = starts[next_document + 1]
                next_document += 1
            else:  # the last slot's document moves here, so that those in use stay together
                used -= 1
                documents[slot] = documents[used]
                offsets[slot] = offsets[used]
                stops[slot] = stops[used]
            if offsets[slot] + done < stops[slot]:
                prior = priors[min(documents[slot], len(priors) - 1)]
                _open(slots, bounds, slot, z[starts[documents[slot]] : stops[slot]], prior)
                for token in range(offsets[slot] + done, stops[slot] + WIDTH, WIDTH):
                    lanes.prefetch(words, token)
        if used:
            rounds = range(done, done + fewest_left)
            _rounds(
                words,
                z,
                counts,
                totals,
                slots,
                bounds,
                now,
                eta,
                eta_total,
                seed,
                vectors,
                used,
                rounds,
            )
            done += fewest_left
