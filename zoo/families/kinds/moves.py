"""The sweep: each group's kind, a split or a merge, each kind's parameters, then the order.

Alpha and beta cannot be integrated out, so a move that makes a kind proposes them too, and the
weight from `proposals.weigh` stands where a conjugate model has its marginal likelihood. The sticks
and the parameters of empty kinds are integrated out. `log_a` is log(alpha * beta), by kind.
"""

import math

import numpy as np

from zoo.families.counts import concentration
from zoo.families.partitions import sticks
from zoo.families.partitions.sticks import compiled
from zoo.models.kinds.cells import Cells, log_likelihoods, log_sum, repeats_in, tabulated
from zoo.models.kinds.proposals import Base, likeliest, mode, weigh
from zoo.numerics.hyperprior import log_hyperprior
from zoo.priors import CompiledPrior

_RANDOM_OFFERS, _OFFERS_FOR_EACH_TAKEN, _LAUNCH_SCANS = 2, 100, 8
_SPLIT_MERGE_TRIES, _SHARE_ALWAYS_TRIED, _CHANCE_OF_SLICING = 3, 0.08, 0.15


@compiled
def _sizes(z: np.ndarray, kinds: int) -> np.ndarray:
    sizes = np.zeros(kinds, np.int64)
    for kind in z:
        sizes[kind] += 1
    return sizes


@compiled
def _where(labels: np.ndarray, one: int, other: int) -> np.ndarray:
    """Return the places that hold either label."""
    places, count = np.empty(len(labels), np.int64), 0
    for at in range(len(labels)):
        if labels[at] == one or labels[at] == other:
            places[count] = at
            count += 1
    return places[:count]


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@compiled
def _reassign(
    cells: Cells,
    base: Base,
    z: np.ndarray,
    order: np.ndarray,
    log_a: np.ndarray,
    gamma: float,
    if_alone: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw each group's kind. Some are offered a new one too, as in Neal's (2000) algorithm 8.

    `if_alone` is roughly each group's log evidence by itself, or empty if none is to be offered.
    The chance of an offer depends only on the other groups' kinds, so the update stays exact.
    """
    sizes, rows, logs = _sizes(z, len(order)), np.arange(len(z)), np.empty(len(order))
    scores = np.empty((len(order), len(z)))
    for kind in range(len(order)):
        if sizes[kind]:
            _copy(log_likelihoods(cells, rows, log_a[kind]), scores[kind])
    for row in rows:
        old, own, alone, rivals = z[row], log_a[z[row]], -np.inf, 0.0
        for kind in range(len(order) if len(if_alone) else 0):
            if sizes[kind] > (kind == old):
                odds = math.exp(scores[kind, row] - if_alone[row])
                rivals += (sizes[kind] - (kind == old)) * odds
        chance = _RANDOM_OFFERS / len(z) + _OFFERS_FOR_EACH_TAKEN * gamma / rivals
        if len(if_alone) and len(z) > 1 and rng.random() < chance:
            own = own.copy()
            alone = weigh(cells, base, rows[row : row + 1], old, own, sizes[old] > 1, rng)
        elif sizes[old] == 1:
            continue
        sizes[old] -= 1
        for position in range(len(order)):
            logs[position] = scores[order[position], row]
        z[row] = kind = sticks.seat(logs, alone, sizes, order, len(z) - 1, gamma, False, rng)
        if sizes[kind] == 0:
            _copy(own, log_a[kind])
            _copy(log_likelihoods(cells, rows, own), scores[kind])
        sizes[kind] += 1


@compiled
def _leaning(
    cells: Cells, base: Base, pooled: np.ndarray, row: np.ndarray, strength: float
) -> np.ndarray:
    """Return log(alpha * beta) of a kind that leans from the pooled one towards one group."""
    log_a, repeats = pooled.copy(), repeats_in(cells, row)
    for feature in range(len(cells.features) - 1):
        own = log_a[cells.features[feature] : cells.features[feature + 1]]
        table, log_alpha, counts = tabulated(cells, repeats, feature), log_sum(own), own.copy()
        for k in range(len(own)):
            counts[k] = math.exp(own[k] - log_alpha) * strength * (1 + len(table.counts))
        prior = CompiledPrior(0.0, 0.0, 0.0, log_alpha, 1.0, 0.0, base.alpha_prior.is_learned, 1.0)
        found = mode(table, prior, counts, log_alpha)
        for k in range(len(own)):
            own[k] = found.log_alpha + found.log_beta[k]
    return log_a


@compiled
def _side(members: np.ndarray, sides: np.ndarray, side: int) -> np.ndarray:
    rows = _where(sides, side, side)
    for at in range(len(rows)):
        rows[at] = members[rows[at]]
    return rows


@compiled
def _launch(
    cells: Cells, base: Base, members: np.ndarray, left: int, right: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each member's chance of going right in a split, whatever kinds they are in now.

    The first two members anchor the halves, and restricted scans refine them (Jain and Neal 2007).
    """
    count, pooled = len(members), likeliest(cells, base, members, left)
    sides, chances, strength = np.full(count, left), np.zeros(count), 30 ** rng.random()
    lefts = log_likelihoods(cells, members, _leaning(cells, base, pooled, members[:1], strength))
    rights = log_likelihoods(cells, members, _leaning(cells, base, pooled, members[1:2], strength))
    # One group says little about a kind, so only the order of these odds is trusted.
    middle, sides[1] = (rights[2:].sum() - lefts[2:].sum()) / max(1, count - 2), right
    for at in range(2, count):
        sides[at] = right if rights[at] - lefts[at] > middle else left
    # Averaged and tempered chances allow for how the halves' parameters would vary with the split.
    heat = 1.0 + (rng.random() < 0.6)
    for scan in range(_LAUNCH_SCANS):
        on_left, on_right = _side(members, sides, left), _side(members, sides, right)
        lefts = log_likelihoods(cells, members, likeliest(cells, base, on_left, left))
        rights = log_likelihoods(cells, members, likeliest(cells, base, on_right, right))
        moved, tilt = False, math.log(len(on_left) / len(on_right))
        for at in range(2, count):
            odds = tilt + lefts[at] - rights[at]
            chance = 1 / (1 + math.exp(odds / heat))
            chance += (0.5 - chance) / count  # so that no one group can forbid a merge
            chances[at] += (chance - chances[at]) * (0.4 if scan > 2 else 1.0)
            side = right if rng.logistic() * max(1.0, heat**2 * 0.75**scan) > odds else left
            moved, sides[at] = moved or side != sides[at], side
        if not moved:
            break
    return chances


@compiled
def split_or_merge(
    cells: Cells,
    base: Base,
    z: np.ndarray,
    order: np.ndarray,
    log_a: np.ndarray,
    gamma: float,
    rng: np.random.Generator,
) -> None:
    """Try to split the kind of two random groups, or to merge the second's into the first's."""
    first = int(rng.random() * len(z))
    second = (first + 1 + int(rng.random() * (len(z) - 1))) % len(z)
    left, right, splitting = z[first], z[second], z[first] == z[second]
    members, sizes = _where(z, left, right), _sizes(z, len(order))
    # Large kinds cost more, so they are tried less often; a move and its reverse are thinned alike.
    if rng.random() * len(members) > _SHARE_ALWAYS_TRIED * len(z):
        return
    for place, anchor in enumerate((first, second)):
        members[_where(members, anchor, anchor)[0]] = members[place]
        members[place] = anchor

    # A split takes the first empty position with chance 1/2, the second with 1/4, and so on.
    log_chance = -math.log(2)
    for kind in order:
        if splitting and sizes[kind] == 0 and rng.random() < 0.5:
            right = kind
        if kind == right and right != left:
            break
        log_chance -= math.log(2) * (sizes[kind] == 0)
    if right == left:
        return

    sides, chances = np.empty_like(members), np.empty(0)
    if splitting:
        chances = _launch(cells, base, members, left, right, rng)
    for at in range(len(members)):
        if splitting:
            sides[at] = right if at == 1 or (at > 1 and rng.random() < chances[at]) else left
        else:
            sides[at] = z[members[at]]

    # This is the log ratio for the split, which a merge reverses.
    whole, halves = log_a[left].copy(), (log_a[left].copy(), log_a[right].copy())
    sizes[left], sizes[right] = len(members), 0
    ratio = -sticks.log_prior(sizes, order, gamma, False) - log_chance
    ratio -= weigh(cells, base, members, left, whole, not splitting, rng)
    for half, kind in enumerate((left, right)):
        rows = _side(members, sides, kind)
        ratio += weigh(cells, base, rows, kind, halves[half], splitting, rng)
        sizes[kind] = len(rows)
    ratio += sticks.log_prior(sizes, order, gamma, False)
    slack = rng.standard_exponential()
    if not splitting:
        if not ratio < slack:  # the chance of the reverse split can only raise it
            return
        chances = _launch(cells, base, members, left, right, rng)
    for at in range(2, len(members)):
        ratio -= math.log(chances[at] if sides[at] == right else 1 - chances[at])

    if ratio > -slack if splitting else ratio < slack:
        _copy(halves[0] if splitting else whole, log_a[left])
        _copy(halves[1], log_a[right])
        for at in range(len(members)):
            z[members[at]] = sides[at] if splitting else left


@compiled
def _update_kind(
    cells: Cells,
    base: Base,
    rows: np.ndarray,
    kind: int,
    log_a: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Propose all of a kind's parameters afresh or, in case that is seldom accepted, slice them."""
    slicing = rng.random() < _CHANCE_OF_SLICING
    if not slicing:
        proposed = log_a.copy()
        gain = weigh(cells, base, rows, kind, proposed, not slicing, rng)
        if gain - weigh(cells, base, rows, kind, log_a, slicing, rng) > -rng.standard_exponential():
            _copy(proposed, log_a)
        return
    repeats, once = repeats_in(cells, rows), np.int64(1)
    for feature in range(len(cells.features) - 1):
        low, high = cells.features[feature], cells.features[feature + 1]
        table, beta_prior = tabulated(cells, repeats, feature), base.beta_prior[low:high]
        if base.alpha_prior.is_learned:
            concentration.sweep(base.alpha_prior, table, beta_prior, log_a[low:high], rng, once)
        else:
            concentration.sweep_given_total(table, beta_prior, log_a[low:high], rng, once)


@compiled
def sweep(
    cells: Cells,
    base: Base,
    z: np.ndarray,
    order: np.ndarray,
    log_a: np.ndarray,
    gamma: float,
    gamma_prior: CompiledPrior,
    if_alone: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> float:
    """Update z, the order and `log_a` in place, and return gamma.

    `if_alone` is empty if each position was handed its own alpha, so that kinds cannot swap.
    """
    for _ in range(sweeps):
        _reassign(cells, base, z, order, log_a, gamma, if_alone, rng)
        for _ in range(_SPLIT_MERGE_TRIES * (len(z) > 1)):
            split_or_merge(cells, base, z, order, log_a, gamma, rng)
        sizes = _sizes(z, len(order))
        for kind in order:
            if sizes[kind]:
                _update_kind(cells, base, _where(z, kind, kind), kind, log_a[kind], rng)
        if len(if_alone):
            gamma = sticks.reorder(sizes, order, gamma, False, gamma_prior, rng)
        elif gamma_prior.is_learned:
            proposed = gamma * math.exp(rng.standard_normal())
            gain = log_hyperprior(math.log(proposed), gamma_prior)
            gain += sticks.log_prior(sizes, order, proposed, False)
            gain -= log_hyperprior(math.log(gamma), gamma_prior)
            if gain - sticks.log_prior(sizes, order, gamma, False) > -rng.standard_exponential():
                gamma = proposed
    return gamma
