"""The topics that chains in different modes have in common.

Each chain's topics are first matched to a common centre, softly, so that no chain and no early
choice decides it. Each of a chain's topics is then explained as a mixture of a few consensus
topics, by maximum likelihood. That lets a chain hold two of them merged, or one of them in two
parts, without blurring either. Where the chains agree, all this reduces to their aligned mean.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.optimize import linear_sum_assignment

_TEMPERATURE = 0.4  # as a share of the distance between two chains' matched topics
_LEAST_TEMPERATURE = 0.005
_SOFT_ROUNDS, _SOFT_OPERATIONS, _BALANCING_ROUNDS = 20, 2e11, 30
_PARTS, _ROUNDS_FOR_WEIGHTS, _ROUNDS = 4, 5, 20
_SAME = 0.9


class Consensus(NamedTuple):
    phi: np.ndarray
    """By topic and word."""
    orders: np.ndarray
    """`orders[chain, k]` is the chain's own topic that matches topic k, one to one."""
    parts: np.ndarray
    """`parts[chain, k]` are the consensus topics that this match is a mixture of."""
    weights: np.ndarray
    """Their weights in it, which sum to 1."""

    def by_size(self, shares: np.ndarray, classes: np.ndarray) -> "Consensus":
        """Return the topics renumbered, largest first within each class."""
        tokens = self.weights * np.take_along_axis(shares, self.orders, axis=1)[..., None]
        sizes = np.bincount(self.parts.ravel(), tokens.ravel(), len(classes))
        order = np.empty(len(classes), int)
        order[np.argsort(classes, kind="stable")] = np.lexsort((-sizes, classes))
        parts = np.argsort(order)[self.parts[:, order]]
        return Consensus(self.phi[order], self.orders[:, order], parts, self.weights[:, order])


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return 1 minus the total variation distance between distributions over the last axis."""
    return np.minimum(first, second).sum(axis=-1)


def consensus(phi: np.ndarray, shares: np.ndarray, classes: np.ndarray) -> Consensus:
    """Return the consensus of topics given by chain, topic and word, with their shares of tokens.

    Only topics of one class, which have the same prior, are exchangeable.
    """
    allowed = classes[:, None] == classes
    roots, sizes = np.sqrt(phi), (shares + 1e-9).astype(np.float32)
    centre = _soft_centre(phi, roots, sizes, allowed)
    likeness = _likeness(roots, centre, allowed)
    parts, weights, centre = _unmixed(phi, sizes, centre, likeness)
    orders = _matched(_likeness(roots, centre, allowed))
    matches = np.arange(len(phi))[:, None], orders
    return Consensus(centre, orders, parts[matches], weights[matches])


def _normalised(array: np.ndarray) -> np.ndarray:
    return array / array.sum(axis=-1, keepdims=True)


def _likeness(roots: np.ndarray, centre: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Return Bhattacharyya coefficients by chain, the chain's topic and the centre's topic."""
    return np.where(allowed, roots @ np.sqrt(centre).T, -np.inf)


def _matched(likeness: np.ndarray) -> np.ndarray:
    return np.array([linear_sum_assignment(-own.T)[1] for own in likeness])


def _soft_centre(
    phi: np.ndarray, roots: np.ndarray, sizes: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """Return the mean of the chains under doubly stochastic matchings (Sinkhorn's scaling)."""
    chains, topics, _ = phi.shape
    likeness = _likeness(roots, centre := phi[0], allowed)
    orders = _matched(likeness)
    distances = 1 - np.take_along_axis(likeness, orders[:, None], axis=1)[1:, 0]
    temperature = _TEMPERATURE * np.sum(distances * _normalised(sizes[0])) / max(chains - 1, 1)
    rounds = min(_SOFT_ROUNDS, int(_SOFT_OPERATIONS / (topics * phi.size)))
    if temperature < _LEAST_TEMPERATURE or rounds < 2:
        return phi[np.arange(chains)[:, None], orders].mean(axis=0)
    for _ in range(rounds):
        plan = np.exp((likeness.astype(float) - 1) / temperature)
        for _ in range(_BALANCING_ROUNDS):
            plan /= plan.sum(axis=2, keepdims=True)
            plan /= plan.sum(axis=1, keepdims=True)
        plan = np.where(plan > 1e-9, plan, 0).astype(np.float32)  # denormal numbers are slow
        centre = _normalised(np.tensordot(plan, phi, axes=([0, 1], [0, 1])))
        likeness = _likeness(roots, centre, allowed)
    return centre


def _unmixed(
    phi: np.ndarray, sizes: np.ndarray, centre: np.ndarray, likeness: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the parts of each chain's topics, their weights, and the topics that result, by EM."""
    matches = np.argsort(_matched(likeness), axis=1)
    ranked = likeness.copy()
    np.put_along_axis(ranked, matches[..., None], np.inf, axis=2)  # so no topic is left unused
    parts = np.argsort(-ranked, axis=2, kind="stable")[..., :_PARTS].copy()
    weights = np.isfinite(np.take_along_axis(likeness, parts, axis=2)).astype(np.float32)
    for chain, own in enumerate(phi):
        weights[chain, overlap(own, centre[matches[chain]]) >= _SAME, 1:] = 0
    weights = _normalised(weights)
    for done in range(_ROUNDS_FOR_WEIGHTS + _ROUNDS):
        sums = centre * np.float32(1e-12)
        for chain, own in enumerate(phi):
            _expect(own, sizes[chain], parts[chain], weights[chain], centre, sums)
        if done >= _ROUNDS_FOR_WEIGHTS:
            centre = np.maximum(_normalised(sums), np.float32(1e-20))
    return parts, _normalised(weights), centre


@njit(cache=True, fastmath=True, error_model="numpy")
def _expect(
    phi: np.ndarray,
    sizes: np.ndarray,
    parts: np.ndarray,
    weights: np.ndarray,
    centre: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Share each word of a chain's topics among its parts: update `weights`, add to `sums`."""
    ratios = np.empty(phi.shape[1], np.float32)
    for own in range(len(phi)):
        used = np.flatnonzero(weights[own] > 1e-6)
        ratios[:] = 1e-30
        for at in used:
            weight, part = weights[own, at], centre[parts[own, at]]
            for word in range(len(ratios)):
                ratios[word] += weight * part[word]
        for word in range(len(ratios)):
            ratios[word] = phi[own, word] / ratios[word]
        for at in used:
            weight, part, into = weights[own, at], centre[parts[own, at]], sums[parts[own, at]]
            total, size = np.float32(0), sizes[own]
            for word in range(len(ratios)):
                given = weight * part[word] * ratios[word]
                total += given
                into[word] += size * given
            weights[own, at] = total
