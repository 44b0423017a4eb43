"""Exact updates of regression coefficients and their scales, with nothing to tune.

Coefficients are by column of the design and by category; row 0 holds the intercepts. The others
are normal about zero, given the scales and local factors of `scales.py`. A likelihood supplies a
guess at its own curvature that does not depend on the coefficients, which only shapes proposals.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numba import njit

from zoo.families.regression.scales import Held, Shrinkage
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior

_TRAJECTORY = 2.1  # with the jitter, a quarter turn of a normal's orbit: an independent draw
_RIDGE = 0.5  # a category that some rows lack has a wall there, which no curvature foretells
_SHARE_OF_SHORT_STEPS = 0.1
_PINNED = 5  # the data's precision over the prior's


class Likelihood(Protocol):
    """The log likelihood of the coefficients, plus the log prior of the intercepts."""

    curvature: np.ndarray
    """By category and two columns."""

    def log_density(self, coefficients: np.ndarray) -> float: ...

    def gradient(self, coefficients: np.ndarray) -> np.ndarray: ...


def with_intercept(matrix: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(matrix)), matrix])


def curvature_of(matrix: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Return X'WX for each category, given the information in each row about each."""
    return np.stack([information.T @ (matrix * column[:, None]) for column in matrix.T], axis=1)


@njit(cache=True)
def _log_marginal_density(log_scale: float, context: tuple) -> float:
    """The scale's density with the coefficients integrated out, were the likelihood normal."""
    prior, score, information = context
    total, variance = log_hyperprior(log_scale, prior), math.exp(2 * log_scale)
    for at in range(len(score)):
        ratio = variance * information[at]
        total += (variance * score[at] ** 2 / (1 + ratio) - math.log1p(ratio)) / 2
    return total


@njit(cache=True)
def _proposed_scale(
    scale: float,
    prior: CompiledPrior,
    score: np.ndarray,
    information: np.ndarray,
    rng: np.random.Generator,
) -> float:
    context = prior, score, information
    return math.exp(slice_update(_log_marginal_density, context, math.log(scale), 2.0, rng))


class Regression(NamedTuple):
    """The updates. Each changes `coefficients`, `scales` and `local` in place."""

    shrinkage: Shrinkage
    likelihood: Likelihood
    coefficients: np.ndarray
    scales: np.ndarray
    local: np.ndarray
    held: Held | None

    def _rows(self, term: int) -> np.ndarray:
        return 1 + np.flatnonzero(self.shrinkage.term_of == term)

    def _precisions(self) -> np.ndarray:
        own = self.shrinkage.precisions(self.scales, self.local, self.held)
        return np.vstack([np.zeros(own.shape[1]), own])

    def update(self, rng: np.random.Generator, moves_intercepts: bool = True) -> None:
        """Move the coefficients, the local factors, and every learned scale that is not held."""
        shrinkage, held = self.shrinkage, self.held
        with np.errstate(all="ignore"):  # a proposal that overflows is rejected
            density = self._hamiltonian(rng, moves_intercepts)
            for term in range(len(self.scales)):
                if shrinkage.prior.is_learned and not (held and held.term == term):
                    density = self._rescale(term, density, rng)
                own = self.coefficients[self._rows(term)]
                shrinkage.update(term, own, self.scales, self.local, rng, held)

    def _hamiltonian(self, rng: np.random.Generator, moves_intercepts: bool) -> float:
        """Make one step of Hamiltonian Monte Carlo, and return the likelihood's new log density."""
        likelihood, coefficients = self.likelihood, self.coefficients
        precisions, first = self._precisions(), int(not moves_intercepts)
        diagonals = (precisions.T + _RIDGE)[:, None] * np.eye(len(precisions))
        mass = (likelihood.curvature + diagonals)[:, first:, first:]
        roots = np.zeros_like(likelihood.curvature)
        roots[:, first:, first:] = np.linalg.inv(np.linalg.cholesky(mass))

        def force(at: np.ndarray) -> np.ndarray:
            return np.matvec(roots, (likelihood.gradient(at) - precisions * at).T)

        def energy(at: np.ndarray, momentum: np.ndarray) -> float:
            return (np.sum(momentum**2) + np.vdot(precisions, at**2)) / 2

        step = min(0.8, 1.5 * coefficients.size**-0.25) * rng.uniform(0.6, 1)
        steps = round(_TRAJECTORY / step)
        if rng.random() < _SHARE_OF_SHORT_STEPS:  # these get out of wherever the guess is poor
            step *= 10 ** rng.uniform(-1.5, 0)
        position, momentum = coefficients.copy(), rng.standard_normal(coefficients.shape[::-1])
        before = likelihood.log_density(position)
        start = before - energy(position, momentum)
        momentum += step / 2 * force(position)
        for left in range(steps, 0, -1):
            position += step * np.vecmat(momentum, roots).T
            momentum += (step if left > 1 else step / 2) * force(position)
        after = likelihood.log_density(position)
        if not after - energy(position, momentum) - start > -rng.standard_exponential():
            return before
        coefficients[:] = position
        return after

    def _rescale(self, term: int, density: float, rng: np.random.Generator) -> float:
        """Move a term's scale and its coefficients together, and return the new log density.

        Small coefficients hold their scale down, and it them. So the likelihood is expanded about
        zero, the scale is moved as if that were exact, and each coefficient keeps its quantile.
        The Metropolis ratio is then that of the likelihood to its expansion.
        """
        likelihood, coefficients, scales = self.likelihood, self.coefficients, self.scales
        rows, moved, units = self._rows(term), coefficients.copy(), np.sqrt(self.local[term])
        # In these units, all of the term's coefficients have the scale as their sd.
        curvature = likelihood.curvature[:, rows[:, None], rows] * units[:, None, None] ** 2
        typical = curvature.diagonal(0, 1, 2).mean()

        def log_chance(scale: float) -> float:
            """Of trying at all: where the data pin the coefficients down, this move is wasted."""
            return -np.log1p(scale**2 * typical / _PINNED)

        if log_chance(scales[term]) < -rng.standard_exponential():
            return density
        moved[rows] = 0
        score = likelihood.gradient(moved)[rows] * units
        information, axes = np.linalg.eigh(curvature)
        score, old = np.vecmat(score.T, axes), np.vecmat((coefficients[rows] / units).T, axes)
        information = np.maximum(information, 0)
        if not np.isfinite(score).all():
            return density
        prior = self.shrinkage.prior
        scale = _proposed_scale(scales[term], prior, score.ravel(), information.ravel(), rng)
        before, after = (
            1 / (information + each**-2.0) for each in (scales[term], np.float64(scale))
        )
        new = after * score + np.sqrt(after / before) * (old - before * score)
        moved[rows] = np.matvec(axes, new).T * units
        expected = np.sum(score * (new - old) - information * (new**2 - old**2) / 2)
        expected += log_chance(scales[term]) - log_chance(scale)
        proposed = likelihood.log_density(moved)
        if not proposed - density - expected > -rng.standard_exponential():
            return density
        coefficients[:], scales[term] = moved, scale
        return proposed

    def evidence_slope(self, held: Held) -> float:
        """Return a value whose mean at this point is d log p(data | scale, cap) / d log cap.

        The likelihood and the prior each give one for a coefficient's log sd, and each coefficient
        mixes the two so that their noise nearly cancels.
        """
        rows = self._rows(held.term)
        own, score = self.coefficients[rows], self.likelihood.gradient(self.coefficients)[rows]
        precisions = self._precisions()[rows]
        weight = precisions / (precisions + self.likelihood.curvature[:, rows, rows].T)
        slopes = weight * own * score + (1 - weight) * (precisions * own**2 - 1)
        return float(np.sum(slopes / precisions) / held.cap**2)
