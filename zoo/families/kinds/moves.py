"""The sweep: each group's kind, splits and merges, each kind's parameters, their prior, the order.

Alpha and beta cannot be integrated out, so a move that makes a kind proposes them too, and the
weight from `proposals.weigh` stands where a conjugate model has its marginal likelihood. The sticks
and the parameters of empty kinds are integrated out.
"""

import math

import numpy as np

from zoo.families.counts import concentration, evenness
from zoo.families.kinds.cells import Cells, log_likelihoods, repeats_in, tabulated
from zoo.families.kinds.loops import copy, places_of, sizes_of
from zoo.families.kinds.proposals import Base, weigh
from zoo.families.kinds.split_merge import split_or_merge
from zoo.families.partitions import sticks
from zoo.families.partitions.sticks import compiled
from zoo.numerics.hyperprior import log_hyperprior
from zoo.priors import CompiledPrior

_RANDOM_OFFERS = 2
"""How many groups in a sweep are offered a new kind however badly it would suit them."""
_OFFERS_FOR_EACH_TAKEN = 100
_SPLIT_MERGE_TRIES = 3
_PROBABILITY_OF_SLICING = 0.15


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

    An offer is costly, so it is made mostly to groups that might take it. Its probability depends
    only on the other groups' kinds, so the update stays exact.
    """
    sizes = sizes_of(z, len(order))
    rows = np.arange(len(z))
    by_position = np.empty(len(order))
    logs = np.empty((len(order), len(z)))  # each group's log likelihood in each occupied kind
    for kind in range(len(order)):
        if sizes[kind]:
            copy(log_likelihoods(cells, rows, log_a[kind]), logs[kind])
    for row in rows:
        old = z[row]
        rivals = 0.0  # the weight of the existing kinds, on a scale where a new one has gamma
        for kind in range(len(order) if len(if_alone) else 0):
            others = sizes[kind] - (kind == old)
            if others > 0:
                rivals += others * math.exp(logs[kind, row] - if_alone[row])
        offer_probability = _RANDOM_OFFERS / len(z) + _OFFERS_FOR_EACH_TAKEN * gamma / rivals

        offered = log_a[old]
        alone = -np.inf
        if len(if_alone) and len(z) > 1 and rng.random() < offer_probability:
            # A group that is alone already is offered the kind that it has.
            offered = offered.copy()
            alone = weigh(cells, base, rows[row : row + 1], old, offered, sizes[old] > 1, rng)
        elif sizes[old] == 1:
            continue
        sizes[old] -= 1
        for position in range(len(order)):
            by_position[position] = logs[order[position], row]
        new = sticks.seat(
            by_position, alone, sizes, order, len(z) - 1, gamma, finite=False, rng=rng
        )
        z[row] = new
        if sizes[new] == 0:
            copy(offered, log_a[new])
            copy(log_likelihoods(cells, rows, offered), logs[new])
        sizes[new] += 1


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
    # `slicing` and `once` stand where literals would make Numba compile the callees again.
    slicing = rng.random() < _PROBABILITY_OF_SLICING
    once = np.int64(1)
    if not slicing:
        proposed = log_a.copy()
        new_weight = weigh(cells, base, rows, kind, proposed, not slicing, rng)
        old_weight = weigh(cells, base, rows, kind, log_a, slicing, rng)
        if new_weight - old_weight > -rng.standard_exponential():
            copy(proposed, log_a)
        return
    repeats = repeats_in(cells, rows)
    for feature in range(len(cells.feature_starts) - 1):
        low = cells.feature_starts[feature]
        high = cells.feature_starts[feature + 1]
        table = tabulated(cells, repeats, feature)
        beta_prior = base.beta_prior[low:high]
        if base.alpha_prior.is_learned:
            concentration.sweep(base.alpha_prior, table, beta_prior, log_a[low:high], rng, once)
        else:
            concentration.sweep_given_total(table, beta_prior, log_a[low:high], rng, once)


@compiled
def _update_beta_prior(
    cells: Cells,
    base: Base,
    z: np.ndarray,
    log_a: np.ndarray,
    prior: CompiledPrior,
    rng: np.random.Generator,
) -> None:
    """Make the moves of `evenness` on the occupied kinds, and put the new count in `base`."""
    sizes = sizes_of(z, len(log_a))
    kinds = [kind for kind in range(len(sizes)) if sizes[kind]]
    categories = log_a.shape[1]
    occupied = np.empty((len(kinds), categories))
    is_seen = np.zeros(occupied.shape, np.bool_)
    for place, kind in enumerate(kinds):
        copy(log_a[kind], occupied[place])
        for cell, repeats in enumerate(repeats_in(cells, places_of(z, kind, kind))):
            if repeats and cells.columns[cell] < categories:
                is_seen[place, cells.columns[cell]] = True

    starts = cells.feature_starts
    value = evenness.update(prior, base.beta_prior[0], occupied, is_seen, starts, rng)
    proposed, stretched, least_gain = evenness.stretch(prior, value, occupied, starts, rng)
    gain = 0.0
    for place, kind in enumerate(kinds):
        rows = places_of(z, kind, kind)
        gain += log_likelihoods(cells, rows, stretched[place]).sum()
        gain -= log_likelihoods(cells, rows, occupied[place]).sum()
    if gain > least_gain:
        value = proposed
        occupied = stretched
    for place, kind in enumerate(kinds):
        copy(occupied[place], log_a[kind])
    base.beta_prior.fill(value)


@compiled
def sweep(
    cells: Cells,
    base: Base,
    z: np.ndarray,
    order: np.ndarray,
    log_a: np.ndarray,
    gamma: float,
    gamma_prior: CompiledPrior,
    evenness_prior: CompiledPrior,
    if_alone: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> float:
    """Update `z`, `order`, `log_a` and `base.beta_prior` in place, and return the new gamma.

    Parameters
    ----------
    z : (groups,) int
        Each group's kind.
    order : (kinds,) int
        The kind at each position along the stick.
    log_a : (kinds, categories)
        Each kind's log(alpha * beta). An empty kind's is ignored.
    gamma, gamma_prior
        The Dirichlet process's concentration, and its prior.
    evenness_prior
        The prior of `beta_prior`.
    if_alone : (groups,) or (0,)
        Roughly each group's log evidence as a kind of its own. It is empty if each position was
        handed its own alpha. Kinds then keep their positions, and only splits make new ones.
    """
    for _ in range(sweeps):
        _reassign(cells, base, z, order, log_a, gamma, if_alone, rng)
        for _ in range(_SPLIT_MERGE_TRIES if len(z) > 1 else 0):
            split_or_merge(cells, base, z, order, log_a, gamma, rng)
        sizes = sizes_of(z, len(order))
        for kind in order:
            if sizes[kind]:
                _update_kind(cells, base, places_of(z, kind, kind), kind, log_a[kind], rng)
        if evenness_prior.is_learned:
            _update_beta_prior(cells, base, z, log_a, evenness_prior, rng)
        if len(if_alone):
            gamma = sticks.reorder(sizes, order, gamma, finite=False, prior=gamma_prior, rng=rng)
        elif gamma_prior.is_learned:  # by a random walk on its log
            proposed = gamma * math.exp(rng.standard_normal())
            log_ratio = log_hyperprior(math.log(proposed), gamma_prior)
            log_ratio += sticks.log_prior(sizes, order, proposed, finite=False)
            log_ratio -= log_hyperprior(math.log(gamma), gamma_prior)
            log_ratio -= sticks.log_prior(sizes, order, gamma, finite=False)
            if log_ratio > -rng.standard_exponential():
                gamma = proposed
    return gamma
