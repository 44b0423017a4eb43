"""The forms in which oracles know a quantity's whole posterior distribution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv, softmax

from zoo.findings import Distribution

# Nearer to 0 or to 1 than this, a right sampler's rounding may put a draw on the wrong side.
_SHARE_RANGE = (1e-30, 1 - 1e-6)
_NEGLIGIBLE_WEIGHT = 1e-14
_REFINEMENT = 32


@dataclass(frozen=True, eq=False)
class Dirichlets(Distribution):
    """A mixture, each of whose components is some Dirichlets laid end to end.

    Attributes
    ----------
    weights : (components,)
    counts : (components, elements)
        The Dirichlets' parameters.
    starts : (blocks + 1,)
        Block b is from `starts[b]` up to `starts[b + 1]`.
    """

    weights: np.ndarray
    counts: np.ndarray
    starts: np.ndarray

    @property
    def _block(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @property
    def _totals(self) -> np.ndarray:
        return np.add.reduceat(self.counts, self.starts[:-1], axis=1)[:, self._block]

    def steps(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A share that is alone in its block is 1, which is the limit of a tiny second parameter.
        others = np.maximum(self._totals - self.counts, 1e-300)
        # The quantiles of an average Beta are near enough: the probabilities there are exact.
        points = betaincinv(self.weights @ self.counts, self.weights @ others, levels[:, None])
        points = np.nan_to_num(points, nan=1).clip(*_SHARE_RANGE)
        return points, np.array([self.weights @ betainc(self.counts, others, at) for at in points])

    def covariance(self, first: int, second: int) -> float:
        totals = self._totals
        one, other = (self.counts / totals)[:, [first, second]].T
        products = one * other
        if self._block[first] == self._block[second]:
            products *= totals[:, first] / (totals[:, first] + 1)
        return self.weights @ products - (self.weights @ one) * (self.weights @ other)

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        counts = self.counts[rng.choice(len(self.weights), count, p=self.weights)]
        # Gamma(a) is Gamma(a + 1) U^(1 / a), whose log does not underflow when a is small.
        logs = np.log(rng.gamma(counts + 1)) - rng.exponential(size=counts.shape) / counts
        blocks = np.split(logs, self.starts[1:-1], axis=1)
        return np.hstack([softmax(block, axis=1) for block in blocks])


@dataclass(frozen=True, eq=False)
class Outcomes(Distribution):
    """A list of all that a discrete quantity can be.

    Attributes
    ----------
    probabilities : (outcomes,)
    values : (outcomes, elements)
        Outcomes may be repeated.
    """

    probabilities: np.ndarray
    values: np.ndarray

    def steps(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = np.empty((len(levels), self.values.shape[1]))
        probabilities = np.empty_like(points)
        for element, values in enumerate(self.values.T):
            distinct, place = np.unique(values.astype(float).round(9), return_inverse=True)
            running = np.bincount(place, self.probabilities).cumsum()
            # Halfway to the next value, where rounding cannot matter.
            between = (distinct + np.append(distinct[1:], distinct[-1] + 1)) / 2
            nearest = abs(running[: max(1, len(running) - 1)] - levels[:, None]).argmin(axis=1)
            points[:, element] = between[nearest]
            probabilities[:, element] = running[nearest]
        return points, probabilities

    def covariance(self, first: int, second: int) -> float:
        pair = self.values[:, [first, second]]
        return self.probabilities @ (pair - self.probabilities @ pair).prod(axis=1)

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.values[rng.choice(len(self.values), count, p=self.probabilities)]


@dataclass(frozen=True, eq=False)
class OnGrids(Distribution):
    """Positive numbers, or their logs, each known from a quadrature by the trapezoid rule.

    Attributes
    ----------
    grids
        For each element, the logs at the nodes, and the nodes' probabilities. The nodes are evenly
        spaced on some smooth scale.
    as_log
        Whether the quantity is the log.
    """

    grids: Sequence[tuple[np.ndarray, np.ndarray]]
    as_log: bool

    def steps(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs = np.column_stack([_quantiles(*grid, levels) for grid in self.grids])
        probabilities = np.broadcast_to(levels[:, None], logs.shape)
        return logs if self.as_log else np.exp(logs), probabilities


def _quantiles(nodes: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Interpolate the log density between the nodes, and integrate that on a finer grid."""
    from scipy.interpolate import CubicSpline

    order = nodes.argsort()
    places = np.flatnonzero(weights[order] > _NEGLIGIBLE_WEIGHT)
    kept = order[places]
    if len(kept) < 4:
        return np.full(len(levels), np.nan)
    edges = np.linspace(places[0], places[-1], _REFINEMENT * len(places))
    masses = np.exp(CubicSpline(places, np.log(weights[kept]))((edges[1:] + edges[:-1]) / 2))
    at_levels = np.interp(levels, masses.cumsum() / masses.sum(), edges[1:])
    return CubicSpline(places, nodes[kept])(at_levels)


def mixed(parts: Sequence[Distribution], weights: np.ndarray) -> Distribution | None:
    """Return the mixture of one quantity's distributions, or None if it has no form here."""
    if all(isinstance(part, Outcomes) for part in parts):  # they list the same outcomes
        lists = [part for part in parts if isinstance(part, Outcomes)]
        return Outcomes(weights @ [part.probabilities for part in lists], lists[0].values)
    kept = [
        (weight, part)
        for weight, part in zip(weights, parts, strict=True)
        if weight > _NEGLIGIBLE_WEIGHT and isinstance(part, Dirichlets)
    ]
    if not kept:
        return None
    return Dirichlets(
        np.concatenate([weight * part.weights for weight, part in kept]),
        np.concatenate([part.counts for _, part in kept]),
        kept[0][1].starts,
    )
