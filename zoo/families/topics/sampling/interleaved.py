"""Collapsed Gibbs over sixteen documents in turn, so that no token waits for the one before it.

In a round, each open document weighs its next token. Most tokens surely keep their topic, and
only the others are then visited, in order. Two things join the tokens of a round, and each is
dealt with exactly:

- The topics' totals. Weights use bounds on them that hold for the whole round, and a move is
  accepted with the true weight's share of the bound, which is rejection sampling.
- A shared word. Its later tokens were weighed with counts that may have changed.

A token that is rejected or shares its word is drawn afresh from its true conditional.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int64, njit, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from zoo.families.topics.assignments import Tokens
from zoo.families.topics.sweeps import aligned_zeros, compiled, count_words, inlined, padded
from zoo.numerics import lanes
from zoo.numerics.hashed import uniform32
from zoo.numerics.lanes import WIDTH

_ONE = np.float32(1)
_SPARE = WIDTH  # the slot in which a token is drawn afresh
_LEAST_SLACK, _TOTAL_TO_SLACK = 12, 128  # tight bounds reject less, but must be renewed more often
_ROUNDS_OF_UNIFORMS = 8
# Counting references to the arrays would cost more than the arithmetic.
_uncounted = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)


class Bounds(NamedTuple):
    """By topic. They hold for a round that starts with each total from its floor to its ceiling."""

    floors: np.ndarray
    ceilings: np.ndarray
    highs: np.ndarray
    """At least 1 / (total + the sum of eta)."""
    lows: np.ndarray
    """At most that."""


class Slots(NamedTuple):
    """The open documents. In round r, slot s is at the token `offsets[s] + r`."""

    offsets: np.ndarray
    stops: np.ndarray
    counts: np.ndarray
    """This and the rest are flat, by slot and topic."""
    priors: np.ndarray
    factors: np.ndarray
    """At least the document's part of a topic's weight, for a token that is not in the topic."""
    own_factors: np.ndarray
    """At most that part, for a token that is in it."""
    sums: np.ndarray
    """The running sums of the current token's weights, down each lane."""


class Round(NamedTuple):
    """By slot: the token's word, and the two parts of its own topic's weight."""

    words: np.ndarray
    cells: np.ndarray
    own_factors: np.ndarray
    uniforms: np.ndarray
    across: np.ndarray
    """Sixteen zeros, then room for the running sum across the lanes."""


class Interleaved:
    """Sweeps assignments in place, keeping their counts. Nothing else may change them meanwhile."""

    def __init__(self, tokens: Tokens, z: np.ndarray, topics: int):
        self.starts, self.words, self.z = tokens.starts, tokens.words, z
        edges = tokens.word_starts
        # Narrow counts keep more of the table in the processor's cache.
        kind = np.uint16 if edges[-1] < 2**16 or np.diff(edges).max() < 2**16 else np.int32
        self.counts = aligned_zeros(len(edges) - 1, padded(topics), kind)
        self.totals = np.zeros(topics, np.int32)
        count_words(tokens.words, z, self.counts, self.totals)

    def sweep(self, alpha: np.ndarray, eta: float, seed: np.uint64) -> None:
        # A tuple's length is part of its type, so the loops over topics are compiled unrolled.
        vectors = (0,) * (self.counts.shape[1] // WIDTH)
        priors = np.atleast_2d(alpha).astype(np.float32)
        _sweep(
            self.starts, self.words, self.z, self.counts, self.totals, priors, eta, seed, vectors
        )


@compiled
def _floats(size: int) -> np.ndarray:
    room = np.zeros(size + WIDTH, np.float32)
    return room[-int64(room.ctypes.data) % 64 // 4 :][:size]


@compiled
def _integers(size: int) -> np.ndarray:
    return _floats(size).view(np.int32)


@inlined
def _refactor(slots: Slots, bounds: Bounds, at: int, k: int) -> None:
    count = float32(slots.counts[at])
    slots.factors[at] = (count + slots.priors[at]) * bounds.highs[k]
    slots.own_factors[at] = (count - _ONE + slots.priors[at]) * bounds.lows[k]


@_uncounted
def _refactor_slot(slots: Slots, bounds: Bounds, slot: int) -> None:
    for k in range(len(bounds.highs)):
        _refactor(slots, bounds, uint64(slot * len(bounds.highs) + k), k)


@_uncounted
def _renew(bounds: Bounds, totals: np.ndarray, mass: float) -> None:
    for k, total in enumerate(totals):
        slack = _LEAST_SLACK + total // _TOTAL_TO_SLACK
        bounds.floors[k], bounds.ceilings[k] = total - slack, total + slack
        bounds.highs[k] = _ONE / (float32(max(0, total - slack - WIDTH)) + mass)
        bounds.lows[k] = _ONE / (float32(total + slack + WIDTH) + mass)


@_uncounted
def _open(slots: Slots, bounds: Bounds, slot: int, z: np.ndarray, prior: np.ndarray) -> None:
    """Give the slot the document whose assignments these are."""
    first = slot * len(bounds.highs)
    for k in range(len(prior)):
        slots.counts[uint64(first + k)], slots.priors[uint64(first + k)] = 0, prior[k]
    for topic in z:
        slots.counts[uint64(first + topic)] += 1
    _refactor_slot(slots, bounds, slot)


@inlined
def _weigh_others(
    slots: Slots, slot: int, counts: np.ndarray, word: int, shift: float, old: int, size: int
) -> None:
    total = lanes.repeat(0)
    for at in range(0, size, WIDTH):
        cells = lanes.add(lanes.load(counts, int64(word) * size + at), lanes.repeat(shift))
        weights = lanes.multiply(cells, lanes.load(slots.factors, slot * size + at))
        total = lanes.add(total, lanes.without(weights, at, old))
        lanes.store(slots.sums, slot * size + at, total)


@inlined
def _draw(slots: Slots, slot: int, now: Round, stay: float, u: float, old: int, size: int) -> int:
    """Return a topic in proportion to the slot's weights; rounding may overshoot the last."""
    across = lanes.running_sum(lanes.load(slots.sums, (slot + 1) * size - WIDTH))
    level = u * (stay + lanes.last(across)) - stay
    lane = lanes.first_above(across, level)
    lanes.store(now.across, WIDTH, across)
    within, topic = level - now.across[uint64(WIDTH - 1 + lane)], lane
    for at in range(0, size - WIDTH, WIDTH):
        topic += WIDTH * (slots.sums[uint64(slot * size + at + lane)] <= within)
    return uint64(old if level < 0 else topic if lane < WIDTH else size)


@inlined
def _fold_four(sums: np.ndarray, slot: int, size: int) -> float:
    at = (slot + 1) * size - WIDTH
    first = lanes.fold(lanes.load(sums, at), lanes.load(sums, at + size))
    second = lanes.fold(lanes.load(sums, at + 2 * size), lanes.load(sums, at + 3 * size))
    return lanes.fold(first, second)


@inlined
def _sure_to_stay(sums: np.ndarray, now: Round, first: int, shift: float, size: int) -> int:
    """Return a bit for each slot whose token stays even if its own topic weighs its least."""
    others = lanes.fold(
        lanes.fold(_fold_four(sums, 0, size), _fold_four(sums, 4, size)),
        lanes.fold(_fold_four(sums, 8, size), _fold_four(sums, 12, size)),
    )
    u, ones = lanes.load(now.uniforms, first), lanes.repeat(1)
    cells = lanes.add(lanes.subtract(lanes.load(now.cells, 0), ones), lanes.repeat(shift))
    stay = lanes.multiply(cells, lanes.load(now.own_factors, 0))
    return lanes.below(lanes.multiply(u, others), lanes.multiply(lanes.subtract(ones, u), stay))


@_uncounted
def _rounds(
    words: np.ndarray,
    z: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    slots: Slots,
    bounds: Bounds,
    now: Round,
    shift: float,
    mass: float,
    seed: int,
    vectors: tuple[int, ...],
    used: int,
    rounds: range,
) -> None:
    size, topics = WIDTH * len(vectors), uint64(len(totals))
    in_use, last_token = (1 << used) - 1, uint64(len(words) - 1)
    for number in rounds:
        first = number % _ROUNDS_OF_UNIFORMS * WIDTH
        if first == 0:
            for at in range(_ROUNDS_OF_UNIFORMS * WIDTH):
                now.uniforms[at] = uniform32(seed, number * WIDTH + at)
        for slot in range(used):
            token = uint64(slots.offsets[slot] + number)
            ahead = int64(words[min(token + uint64(1), last_token)]) * size
            for at in range(0, size, 2 * WIDTH):
                lanes.prefetch(counts, ahead + at)
            word, own = words[token], z[token]
            now.words[slot], now.cells[slot] = word, counts[uint64(int64(word) * size + own)]
            now.own_factors[slot] = slots.own_factors[uint64(slot * size + own)]
            _weigh_others(slots, slot, counts, word, shift, own, size)

        waiting = in_use & ~_sure_to_stay(slots.sums, now, first, shift, size)
        stale, bounds_hold = 0, True
        while waiting:
            slot, waiting = int64(trailing_zeros(waiting)), waiting & (waiting - 1)
            token, row = uint64(slots.offsets[uint64(slot)] + number), uint64(slot * size)
            word, old = now.words[uint64(slot)], uint64(z[token])
            cells = uint64(word) * uint64(size)
            totals[old] -= 1
            slots.counts[row + old] -= 1
            stay = (float32(counts[cells + old] - 1) + shift) / (float32(totals[old]) + mass)
            stay *= float32(slots.counts[row + old]) + slots.priors[row + old]
            new = _draw(slots, slot, now, stay, now.uniforms[uint64(first + slot)], old, size)
            # Negative positions give other random numbers than the rounds' own.
            u = uniform32(seed, -1 - 2 * int64(token))
            if (
                (stale >> slot) & 1
                or new >= topics
                or not (new == old) | (u * (float32(totals[new]) + mass) * bounds.highs[new] < 1)
            ):
                for k in range(len(totals)):
                    weight = float32(slots.counts[row + uint64(k)]) + slots.priors[row + uint64(k)]
                    slots.factors[_SPARE * size + k] = weight / (float32(totals[k]) + mass)
                _weigh_others(slots, _SPARE, counts, word, shift, old, size)
                u = uniform32(seed, -2 - 2 * int64(token))
                new = _draw(slots, _SPARE, now, stay, u, old, size)
                new = new if new < topics else old
            z[token] = new
            totals[new] += 1
            slots.counts[row + new] += 1
            counts[cells + old] -= 1
            counts[cells + new] += 1
            _refactor(slots, bounds, row + old, old)
            _refactor(slots, bounds, row + new, new)
            bounds_hold &= totals[old] >= bounds.floors[old]
            bounds_hold &= totals[new] <= bounds.ceilings[new]
            later = lanes.matches(now.words, 0, word) & in_use & (-2 << slot)
            stale, waiting = stale | later, waiting | later
        if not bounds_hold:
            _renew(bounds, totals, mass)
            for slot in range(used):
                _refactor_slot(slots, bounds, slot)


@compiled
def _sweep(
    starts: np.ndarray,
    words: np.ndarray,
    z: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    priors: np.ndarray,
    eta: float,
    seed: int,
    vectors: tuple[int, ...],
) -> None:
    """Run rounds until a document ends, give its slot to the next, and so on."""
    size, shift = WIDTH * len(vectors), float32(eta)
    room, offsets, stops = (WIDTH + 1) * size, np.zeros(WIDTH, np.int64), np.zeros(WIDTH, np.int64)
    bounds = Bounds(_integers(size), _integers(size), _floats(size), _floats(size))
    slots = Slots(
        offsets, stops, _integers(room), _floats(room), _floats(room), _floats(room), _floats(room)
    )
    uniforms, in_slots = _floats(_ROUNDS_OF_UNIFORMS * WIDTH), np.zeros(WIDTH, np.uint32)
    now = Round(in_slots, _integers(WIDTH), _floats(WIDTH), uniforms, _floats(2 * WIDTH))
    mass, flat = shift * float32(len(counts)), counts.reshape(-1)
    _renew(bounds, totals, mass)
    documents, unopened, used, done = np.zeros(WIDTH, np.int64), 0, WIDTH, 0
    while used:
        slot, length = 0, len(words)
        while slot < used:
            if offsets[slot] + done < stops[slot]:
                length, slot = min(length, stops[slot] - offsets[slot] - done), slot + 1
                continue
            if unopened < len(starts) - 1:
                documents[slot], offsets[slot] = unopened, starts[unopened] - done
                stops[slot], unopened = starts[unopened + 1], unopened + 1
            else:  # the last slot's document moves here, so that those in use stay together
                used -= 1
                documents[slot], offsets[slot] = documents[used], offsets[used]
                stops[slot] = stops[used]
            if offsets[slot] + done < stops[slot]:
                prior = priors[min(documents[slot], len(priors) - 1)]
                _open(slots, bounds, slot, z[starts[documents[slot]] : stops[slot]], prior)
                for token in range(offsets[slot] + done, stops[slot] + WIDTH, WIDTH):
                    lanes.prefetch(words, token)
        if used:
            rounds = range(done, done + length)
            _rounds(
                words, z, flat, totals, slots, bounds, now, shift, mass, seed, vectors, used, rounds
            )
            done += length
