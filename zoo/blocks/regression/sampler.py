"""Exact updates of regression coefficients and their scales, with nothing to tune.

Coefficients are by column of the design and by category; row 0 holds the intercepts. The others
are normal about zero, with one scale for each term. A likelihood supplies a guess at its own
curvature that does not depend on the coefficients, which only shapes the proposals.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numba import njit

from zoo.blocks.hyperprior import CompiledPrior, log_hyperprior
from zoo.blocks.slice import slice_update
from zoo.contract import State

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
def _log_scale_density(log_scale: float, context: tuple) -> float:
    prior, squares, count = context
    return (
        log_hyperprior(log_scale, prior)
        - count * log_scale
        - squares * math.exp(-2 * log_scale) / 2
    )


@njit(cache=True)
def _scale_given_coefficients(
    scale: float, prior: CompiledPrior, squares: float, count: int, rng: np.random.Generator
) -> float:
    context = prior, squares, count
    return math.exp(slice_update(_log_scale_density, context, math.log(scale), 1.0, rng))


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
    """The updates. Each changes `coefficients` and `scales` in place."""

    term_of: np.ndarray
    """The term of each row of coefficients after the intercepts."""
    prior: CompiledPrior
    """Of the scales."""

    def update(
        self,
        likelihood: Likelihood,
        coefficients: np.ndarray,
        scales: np.ndarray,
        rng: np.random.Generator,
        held: int | None = None,
        moves_intercepts: bool = True,
    ) -> None:
        """Move the coefficients, and every scale that is learned but that of the term `held`."""
        with np.errstate(all="ignore"):  # a proposal that overflows is rejected
            density = self._hamiltonian(likelihood, coefficients, scales, rng, moves_intercepts)
            for term in range(len(scales) if self.prior.is_learned else 0):
                if term != held:
                    density = self._rescale(likelihood, coefficients, scales, term, density, rng)
                    own = coefficients[1:][self.term_of == term]
                    scales[term] = _scale_given_coefficients(
                        scales[term], self.prior, np.sum(own**2), own.size, rng
                    )

    def _hamiltonian(
        self,
        likelihood: Likelihood,
        coefficients: np.ndarray,
        scales: np.ndarray,
        rng: np.random.Generator,
        moves_intercepts: bool,
    ) -> float:
        """Make one step of Hamiltonian Monte Carlo, and return the likelihood's new log density."""
        precisions, first = np.append(0, scales[self.term_of] ** -2.0), int(not moves_intercepts)
        mass = (likelihood.curvature + np.diag(precisions + _RIDGE))[:, first:, first:]
        roots = np.zeros_like(likelihood.curvature)
        roots[:, first:, first:] = np.linalg.inv(np.linalg.cholesky(mass))

        def force(at: np.ndarray) -> np.ndarray:
            return np.matvec(roots, (likelihood.gradient(at) - precisions[:, None] * at).T)

        def energy(at: np.ndarray, momentum: np.ndarray) -> float:
            return (np.sum(momentum**2) + np.sum(precisions @ at**2)) / 2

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

    def _rescale(
        self,
        likelihood: Likelihood,
        coefficients: np.ndarray,
        scales: np.ndarray,
        term: int,
        density: float,
        rng: np.random.Generator,
    ) -> float:
        """Move a term's scale and its coefficients together, and return the new log density.

        Small coefficients hold their scale down, and it them. So the likelihood is expanded about
        zero, the scale is moved as if that were exact, and each coefficient keeps its quantile.
        The Metropolis ratio is then that of the likelihood to its expansion.
        """
        rows, moved = 1 + np.flatnonzero(self.term_of == term), coefficients.copy()
        typical = likelihood.curvature[:, rows, rows].mean()

        def log_chance(scale: float) -> float:
            """Of trying at all: where the data pin the coefficients down, this move is wasted."""
            return -np.log1p(scale**2 * typical / _PINNED)

        if log_chance(scales[term]) < -rng.standard_exponential():
            return density
        moved[rows] = 0
        score = likelihood.gradient(moved)[rows]
        information, axes = np.linalg.eigh(likelihood.curvature[:, rows[:, None], rows])
        score, old = np.vecmat(score.T, axes), np.vecmat(coefficients[rows].T, axes)
        information = np.maximum(information, 0)
        if not np.isfinite(score).all():
            return density
        scale = _proposed_scale(scales[term], self.prior, score.ravel(), information.ravel(), rng)
        before, after = (
            1 / (information + each**-2.0) for each in (scales[term], np.float64(scale))
        )
        new = after * score + np.sqrt(after / before) * (old - before * score)
        moved[rows] = np.matvec(axes, new).T
        expected = np.sum(score * (new - old) - information * (new**2 - old**2) / 2)
        expected += log_chance(scales[term]) - log_chance(scale)
        proposed = likelihood.log_density(moved)
        if not proposed - density - expected > -rng.standard_exponential():
            return density
        coefficients[:], scales[term] = moved, scale
        return proposed

    def hold(self, state: State, term: int, scale: float) -> None:
        """Set a term's scale in a kernel's state. Its coefficients may shrink, and never grow."""
        state["standard"][self.term_of == term] *= min(1, state["effect_scale"][term] / scale)
        state["effect_scale"][term] = scale

    def evidence_slope(
        self, likelihood: Likelihood, coefficients: np.ndarray, scale: float, term: int
    ) -> float:
        """Return a value whose mean at this scale is d log p(data | scale) / d log scale.

        The likelihood and the prior each give one, and each coefficient mixes the two so that
        their noise nearly cancels.
        """
        rows = 1 + np.flatnonzero(self.term_of == term)
        own, score = coefficients[rows], likelihood.gradient(coefficients)[rows]
        shrinkage = 1 / (1 + scale**2 * likelihood.curvature[:, rows, rows].T)
        return float(np.sum(shrinkage * own * score + (1 - shrinkage) * ((own / scale) ** 2 - 1)))
