"""The topics that chains in different modes have in common.

Each chain's topics are first matched to a common centre, softly, so that no chain and no early
choice decides it. Each of a chain's topics is then explained as a mixture of a few consensus
topics, by maximum likelihood. That lets a chain hold two of them merged, or one of them in two
parts, without blurring either. Where the chains agree, all this reduces to their aligned mean.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse
from scipy.optimize import linear_sum_assignment

_TEMPERATURE = 0.4  # as a share of the distance between two chains' matched topics
_LEAST_TEMPERATURE = 0.005
_MOST_SOFT_ROUNDS = 20
_MOST_SOFT_OPERATIONS = 2e11
_SINKHORN_ROUNDS = 30
_MOST_PARTS = 4
_LEAST_WEIGHT = 1e-6
_EM_ROUNDS_FOR_WEIGHTS_ALONE = 5
_EM_ROUNDS = 20
_OVERLAP_OF_ONE_PART = 0.9  # a topic this like its match is taken to be nothing else


class Consensus(NamedTuple):
    """The common topics, and how each chain's relate to them.

    Attributes
    ----------
    phi : (topics, words)
    orders : (chains, topics)
        `orders[chain, k]` is the chain's topic that matches topic k, one to one.
    parts, weights : (chains, topics, parts)
        The consensus topics that this match is a mixture of, and their weights, which sum to 1.
    """

    phi: np.ndarray
    orders: np.ndarray
    parts: np.ndarray
    weights: np.ndarray

    def by_size(self, shares: np.ndarray, classes: np.ndarray) -> "Consensus":
        """Return the topics renumbered, largest first in each class. See `consensus`."""
        tokens = self.weights * np.take_along_axis(shares, self.orders, axis=1)[..., None]
        sizes = np.bincount(self.parts.ravel(), tokens.ravel(), len(classes))
        order = np.empty(len(classes), int)
        order[np.argsort(classes, kind="stable")] = np.lexsort((-sizes, classes))
        parts = np.argsort(order)[self.parts[:, order]]
        return Consensus(self.phi[order], self.orders[:, order], parts, self.weights[:, order])


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return 1 minus the total variation distance between distributions over the last axis."""
    return np.minimum(first, second).sum(axis=-1)


def mixing(parts: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """Return the matrix that takes proportions of one chain's topics to those of the consensus.

    Parameters
    ----------
    parts, weights : (topics, parts)
        That chain's, from a `Consensus`.
    """
    rows = np.repeat(np.arange(len(parts)), parts.shape[1])
    return sparse.csr_array((weights.ravel(), (rows, parts.ravel())), (len(parts), len(parts)))


def consensus(phi: np.ndarray, shares: np.ndarray, classes: np.ndarray) -> Consensus:
    """Return the consensus of several chains' topics.

    Parameters
    ----------
    phi : (chains, topics, words)
        As float32.
    shares : (chains, topics)
        Each topic's share of the tokens.
    classes : (topics,)
        Only topics with the same number here, which have the same prior, may be matched.
    """
    allowed = classes[:, None] == classes
    roots = np.sqrt(phi)
    sizes = (shares + 1e-9).astype(np.float32)
    centre = _soft_centre(phi, roots, sizes, allowed)
    parts, weights, centre = _unmixed(phi, sizes, centre, _likeness(roots, centre, allowed))
    orders = _matched(_likeness(roots, centre, allowed))
    chains = np.arange(len(phi))[:, None]
    return Consensus(centre, orders, parts[chains, orders], weights[chains, orders])


def _normalised(array: np.ndarray) -> np.ndarray:
    return array / array.sum(axis=-1, keepdims=True)


def _likeness(roots: np.ndarray, centre: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Return Bhattacharyya coefficients by chain, the chain's topic and the centre's topic."""
    return np.where(allowed, roots @ np.sqrt(centre).T, -np.inf)


def _matched(likeness: np.ndarray) -> np.ndarray:
    return np.array([linear_sum_assignment(-of_chain.T)[1] for of_chain in likeness])


def _soft_centre(
    phi: np.ndarray, roots: np.ndarray, sizes: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """Return the mean of the chains under doubly stochastic matchings (Sinkhorn's scaling)."""
    chains, topics, _ = phi.shape
    centre = phi[0]
    likeness = _likeness(roots, centre, allowed)
    orders = _matched(likeness)
    distances = 1 - np.take_along_axis(likeness, orders[:, None], axis=1)[1:, 0]
    temperature = _TEMPERATURE * np.sum(distances * _normalised(sizes[0])) / max(chains - 1, 1)
    rounds = min(_MOST_SOFT_ROUNDS, int(_MOST_SOFT_OPERATIONS / (topics * phi.size)))
    if temperature < _LEAST_TEMPERATURE or rounds < 2:
        return phi[np.arange(chains)[:, None], orders].mean(axis=0)
    for _ in range(rounds):
        matching = np.exp((likeness.astype(float) - 1) / temperature)
        for _ in range(_SINKHORN_ROUNDS):
            matching /= matching.sum(axis=2, keepdims=True)
            matching /= matching.sum(axis=1, keepdims=True)
        # Denormal numbers are slow.
        matching = np.where(matching > 1e-9, matching, 0).astype(np.float32)
        centre = _normalised(np.tensordot(matching, phi, axes=([0, 1], [0, 1])))
        likeness = _likeness(roots, centre, allowed)
    return centre


def _unmixed(
    phi: np.ndarray, sizes: np.ndarray, centre: np.ndarray, likeness: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the parts of each chain's topics, their weights, and the topics that result, by EM."""
    matches = np.argsort(_matched(likeness), axis=1)
    ranked = likeness.copy()
    np.put_along_axis(ranked, matches[..., None], np.inf, axis=2)  # so no topic is left unused
    parts = np.argsort(-ranked, axis=2, kind="stable")[..., :_MOST_PARTS].copy()
    weights = np.isfinite(np.take_along_axis(likeness, parts, axis=2)).astype(np.float32)
    for chain, chain_phi in enumerate(phi):
        has_one_part = overlap(chain_phi, centre[matches[chain]]) >= _OVERLAP_OF_ONE_PART
        weights[chain, has_one_part, 1:] = 0
    weights = _normalised(weights)
    ratios = np.empty_like(centre[0])
    for done in range(_EM_ROUNDS_FOR_WEIGHTS_ALONE + _EM_ROUNDS):
        sums = centre * np.float32(1e-12)
        for chain, chain_phi in enumerate(phi):
            _expectation_step(
                chain_phi, sizes[chain], parts[chain], weights[chain], centre, sums, ratios
            )
        if done >= _EM_ROUNDS_FOR_WEIGHTS_ALONE:
            centre = np.maximum(_normalised(sums), np.float32(1e-20))
    return parts, _normalised(weights), centre


@njit(cache=True, fastmath=True, error_model="numpy")
def _expectation_step(
    phi: np.ndarray,
    sizes: np.ndarray,
    parts: np.ndarray,
    weights: np.ndarray,
    centre: np.ndarray,
    sums: np.ndarray,
    ratios: np.ndarray,
) -> None:
    """Share each word of a chain's topics among its parts: update `weights`, add to `sums`.

    `ratios` is room for the ratio of a topic to its mixture, by word.
    """
    for topic in range(len(phi)):
        for word in range(len(ratios)):
            ratios[word] = 1e-30
        for place in range(weights.shape[1]):
            weight = weights[topic, place]
            if weight <= _LEAST_WEIGHT:
                continue
            part = centre[parts[topic, place]]
            for word in range(len(ratios)):
                ratios[word] += weight * part[word]
        for word in range(len(ratios)):
            ratios[word] = phi[topic, word] / ratios[word]
        for place in range(weights.shape[1]):
            weight = weights[topic, place]
            if weight <= _LEAST_WEIGHT:
                continue
            part = centre[parts[topic, place]]
            part_sums = sums[parts[topic, place]]
            size = sizes[topic]
            total = np.float32(0)
            for word in range(len(ratios)):
                explained = weight * part[word] * ratios[word]
                total += explained
                part_sums[word] += size * explained
            weights[topic, place] = total
