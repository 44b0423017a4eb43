"""A split-merge move for kinds, whose parameters cannot be integrated out (Jain and Neal 2007).

Two random groups are the anchors. If they share a kind it may be split, and otherwise the second's
kind may join the first's. `members` are the groups of those kinds, with the anchors first, and
`sides` says which of the kinds `left` and `right` holds each member when they are apart.
"""

import math

import numpy as np
from numba import njit

from zoo.families.kinds.cells import Cells, log_likelihoods, log_sum, repeats_in, tabulated
from zoo.families.kinds.loops import copy, places_of, sizes_of
from zoo.families.kinds.proposals import Base, likeliest, mode, weigh
from zoo.families.partitions import sticks
from zoo.families.partitions.sticks import compiled
from zoo.priors import CompiledPrior

_LAUNCH_SCANS = 8
_SHARE_ALWAYS_TRIED = 0.08
"""A move that involves at most this share of the groups is never skipped."""


@compiled
def _leaning(
    cells: Cells, base: Base, pooled: np.ndarray, anchor: np.ndarray, strength: float
) -> np.ndarray:
    """Return log(alpha * beta) of a kind that leans from the pooled one towards one group.

    It is the mode given that group, under a prior that is centred on the pooled kind. `strength`
    is how many prior counts there are for each category that the group holds.
    """
    log_a = pooled.copy()
    repeats = repeats_in(cells, anchor)
    for feature in range(len(cells.feature_starts) - 1):
        block = log_a[cells.feature_starts[feature] : cells.feature_starts[feature + 1]]
        table = tabulated(cells, repeats, feature)
        log_alpha = log_sum(block)
        beta_prior = block.copy()
        for k in range(len(block)):
            beta_prior[k] = math.exp(block[k] - log_alpha) * strength * (1 + len(table.counts))
        # Log alpha is Normal(the pooled log alpha, 1).
        prior = CompiledPrior(0.0, 0.0, 0.0, log_alpha, 1.0, 0.0, base.alpha_prior.is_learned, 1.0)
        peak = mode(table, prior, beta_prior, log_alpha)
        for k in range(len(block)):
            block[k] = peak.log_alpha + peak.log_beta[k]
    return log_a


@compiled
def _members_on(members: np.ndarray, sides: np.ndarray, side: int) -> np.ndarray:
    rows = places_of(sides, side, side)
    for place in range(len(rows)):
        rows[place] = members[rows[place]]
    return rows


@compiled
def _launch(
    cells: Cells, base: Base, members: np.ndarray, left: int, right: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each member's probability of going right in a split, whatever its kind is now.

    The anchors start the two halves, and scans that are restricted to those halves refine them.
    """
    count = len(members)
    pooled = likeliest(cells, base, members, left)
    strength = 30 ** rng.random()
    if_left = log_likelihoods(cells, members, _leaning(cells, base, pooled, members[:1], strength))
    if_right = log_likelihoods(
        cells, members, _leaning(cells, base, pooled, members[1:2], strength)
    )
    # One group says little about a kind, so only the order of these odds is trusted.
    middle = (if_right[2:].sum() - if_left[2:].sum()) / max(1, count - 2)
    sides = np.empty_like(members)
    sides[0] = left
    sides[1] = right
    for place in range(2, count):
        sides[place] = right if if_right[place] - if_left[place] > middle else left

    # The probabilities are tempered, and averaged over the later scans, to allow for how the
    # halves' parameters would vary with the split.
    temperature = 2.0 if rng.random() < 0.6 else 1.0
    probabilities = np.zeros(count)
    for scan in range(_LAUNCH_SCANS):
        on_left = _members_on(members, sides, left)
        on_right = _members_on(members, sides, right)
        if_left = log_likelihoods(cells, members, likeliest(cells, base, on_left, left))
        if_right = log_likelihoods(cells, members, likeliest(cells, base, on_right, right))
        log_prior_odds = math.log(len(on_left) / len(on_right))
        moved = False
        for place in range(2, count):
            log_odds = log_prior_odds + if_left[place] - if_right[place]
            probability = 1 / (1 + math.exp(log_odds / temperature))
            probability += (0.5 - probability) / count  # so that no one group can forbid a merge
            probabilities[place] += (probability - probabilities[place]) * (
                0.4 if scan > 2 else 1.0
            )
            noise = rng.logistic() * max(1.0, temperature**2 * 0.75**scan)
            side = right if noise > log_odds else left
            moved = moved or side != sides[place]
            sides[place] = side
        if not moved:
            break
    return probabilities


@njit(inline="always")
def log_side_probability(probability_right: float, goes_right: bool) -> float:  # noqa: FBT001
    """Return the log probability that a split deals a member to its side."""
    return math.log(probability_right if goes_right else 1 - probability_right)


@compiled
def split_or_merge(  # noqa: C901
    cells: Cells,
    base: Base,
    z: np.ndarray,
    order: np.ndarray,
    log_a: np.ndarray,
    gamma: float,
    rng: np.random.Generator,
) -> None:
    """Try one split or merge, updating `z` and `log_a`. The arguments are as in `moves.sweep`."""
    first = int(rng.random() * len(z))
    second = (first + 1 + int(rng.random() * (len(z) - 1))) % len(z)
    left = z[first]
    right = z[second]
    splitting = left == right
    members = places_of(z, left, right)
    sizes = sizes_of(z, len(order))
    # Large kinds cost more, so they are tried less often; a move and its reverse are thinned alike.
    if rng.random() * len(members) > _SHARE_ALWAYS_TRIED * len(z):
        return
    for place, anchor in enumerate((first, second)):
        members[places_of(members, anchor, anchor)[0]] = members[place]
        members[place] = anchor

    # A split takes the first empty position with probability 1/2, the second with 1/4, and so on.
    log_position_probability = -math.log(2)
    for kind in order:
        if splitting and sizes[kind] == 0 and rng.random() < 0.5:
            right = kind
        if kind == right and right != left:
            break
        if sizes[kind] == 0:
            log_position_probability -= math.log(2)
    if right == left:
        return

    sides = np.empty_like(members)
    probabilities = np.empty(0)
    if splitting:
        probabilities = _launch(cells, base, members, left, right, rng)
    for place in range(len(members)):
        if splitting:
            goes_right = place == 1 or (place > 1 and rng.random() < probabilities[place])
            sides[place] = right if goes_right else left
        else:
            sides[place] = z[members[place]]

    # This is the log acceptance ratio of the split, and a merge's is its negative. Whichever of
    # the whole and the halves does not exist yet gets its parameters from `weigh`.
    whole = log_a[left].copy()
    halves = log_a[left].copy(), log_a[right].copy()
    sizes[left] = len(members)
    sizes[right] = 0
    log_ratio = -sticks.log_prior(sizes, order, gamma, finite=False) - log_position_probability
    log_ratio -= weigh(cells, base, members, left, whole, not splitting, rng)
    for half, kind in enumerate((left, right)):
        rows = _members_on(members, sides, kind)
        log_ratio += weigh(cells, base, rows, kind, halves[half], splitting, rng)
        sizes[kind] = len(rows)
    log_ratio += sticks.log_prior(sizes, order, gamma, finite=False)
    slack = rng.standard_exponential()
    if not splitting:
        if not log_ratio < slack:  # the probability of the reverse split can only raise it
            return
        probabilities = _launch(cells, base, members, left, right, rng)
    for place in range(2, len(members)):
        log_ratio -= log_side_probability(probabilities[place], sides[place] == right)

    is_accepted = log_ratio > -slack if splitting else log_ratio < slack
    if is_accepted:
        copy(halves[0] if splitting else whole, log_a[left])
        copy(halves[1], log_a[right])
        for place in range(len(members)):
            z[members[place]] = sides[place] if splitting else left
