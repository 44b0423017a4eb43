"""Exact updates of regression coefficients and their scales, with nothing to tune.

Coefficients are by row and category, with the rows as in `predictor.py`. All but the intercepts are
normal about zero, given the scales and local factors of `scales.py`. A likelihood supplies a guess
at its own curvature that does not depend on the coefficients, which only shapes proposals.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numba import njit

from zoo.families.regression.predictor import Curvature, Whitening
from zoo.families.regression.scales import Held, Shrinkage
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior

# With the jitter, this is a quarter of an orbit under a normal density: an independent draw.
_TRAJECTORY_LENGTH = 2.1
# Where some rows lack a category, the density has a wall that its curvature does not foretell.
_RIDGE = 0.5
_SHORT_STEP_PROBABILITY = 0.1
# When the data's precision is this many times the prior's, a rescaling is tried half the time.
_PINNING_RATIO = 5
_WALK = 2.0  # the length of a random walk's step, in sds of its target
_LOCAL = 4.0  # about the prior precision of the log of a local factor's root


class Likelihood(Protocol):
    """The log likelihood of the coefficients, plus the log prior of the intercepts."""

    @property
    def curvature(self) -> Curvature:
        """A guess at minus the Hessian in each category's coefficients."""

    def log_density(self, coefficients: np.ndarray) -> float:
        """Return the log density, up to a constant."""

    def gradient(self, coefficients: np.ndarray) -> np.ndarray:
        """Return its gradient, in the shape of the coefficients."""


@njit(cache=True)
def _log_marginal_density(log_scale: float, context: tuple) -> float:
    """Return a log scale's density, the coefficients integrated out, were the likelihood normal."""
    prior, score, information = context
    total = log_hyperprior(log_scale, prior)
    variance = math.exp(2 * log_scale)
    for axis in range(len(score)):
        ratio = variance * information[axis]
        total += (variance * score[axis] ** 2 / (1 + ratio) - math.log1p(ratio)) / 2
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


def _log_attempt_probability(scale: float, mean_information: float) -> float:
    """A rescaling is seldom tried where the data pin the coefficients down, as it would be idle."""
    return -np.log1p(scale**2 * mean_information / _PINNING_RATIO)


class _Point(NamedTuple):
    """A term's scale, and its coefficients along the axes of an `_Expansion`."""

    scale: float
    coefficients: np.ndarray


class _Expansion(NamedTuple):
    """The log likelihood of one term's coefficients to second order about zero.

    The score and the information are by category and principal axis of the curvature, along which
    the coefficients are independent.
    """

    score: np.ndarray
    information: np.ndarray
    mean_information: float

    def proposal(self, old: _Point, prior: CompiledPrior, rng: np.random.Generator) -> _Point:
        """Return a new scale, with each coefficient at its old quantile in the new posterior."""
        score, information, _ = self
        scale = _proposed_scale(old.scale, prior, score.ravel(), information.ravel(), rng)
        old_variance = 1 / (information + old.scale**-2.0)
        new_variance = 1 / (information + np.float64(scale) ** -2.0)
        deviation = old.coefficients - old_variance * score
        return _Point(
            scale, new_variance * score + np.sqrt(new_variance / old_variance) * deviation
        )

    def log_proposal_ratio(self, old: _Point, new: _Point) -> float:
        """Return what the Metropolis ratio takes away from the gain in log likelihood."""
        linear = self.score * (new.coefficients - old.coefficients)
        quadratic = self.information * (new.coefficients**2 - old.coefficients**2) / 2
        forward = _log_attempt_probability(old.scale, self.mean_information)
        backward = _log_attempt_probability(new.scale, self.mean_information)
        return np.sum(linear - quadratic) + (forward - backward)


class Regression(NamedTuple):
    """A regression's current values, and the updates that change them in place.

    Attributes
    ----------
    shrinkage, likelihood
        The prior of the coefficients, and what the data say of them.
    coefficients : (rows, categories) array
    scales : (terms,) array
        Here and below, the group-level terms follow the others.
    local : (terms, categories) array
        The local factors of the coefficients' variances.
    held
        The term that is held and capped, if the chain is on a path to a Bayes factor.
    """

    shrinkage: Shrinkage
    likelihood: Likelihood
    coefficients: np.ndarray
    scales: np.ndarray
    local: np.ndarray
    held: Held | None

    @property
    def _intercept_rows(self) -> int:
        return len(self.coefficients) - len(self.shrinkage.term_of)

    def _rows(self, term: int) -> np.ndarray:
        return self._intercept_rows + np.flatnonzero(self.shrinkage.term_of == term)

    def _precisions(self) -> np.ndarray:
        """The intercepts have none here, since their prior is part of the likelihood."""
        precisions = self.shrinkage.precisions(self.scales, self.local, self.held)
        return np.vstack([np.zeros((self._intercept_rows, precisions.shape[1])), precisions])

    def update(self, rng: np.random.Generator, *, moves_intercepts: bool = True) -> None:
        """Move the coefficients, the local factors, and every learned scale that is not held."""
        shrinkage = self.shrinkage
        with np.errstate(all="ignore"):  # a proposal that overflows is rejected
            log_density = self._hamiltonian(rng, 0 if moves_intercepts else self._intercept_rows)
            for term in range(len(self.scales)):
                is_held = self.held and self.held.term == term
                if term >= shrinkage.fixed_terms:
                    log_density = self._stretch(term, log_density, rng)
                elif shrinkage.prior.is_learned and not is_held:
                    log_density = self._rescale(term, log_density, rng)
                coefficients = self.coefficients[self._rows(term)]
                shrinkage.update(term, coefficients, self.scales, self.local, rng, self.held)

    def _hamiltonian(self, rng: np.random.Generator, first_row: int) -> float:
        """Make one step of Hamiltonian Monte Carlo, and return the likelihood's new log density."""
        likelihood = self.likelihood
        precisions = self._precisions()
        whitening = Whitening(likelihood.curvature, precisions + _RIDGE, first_row)

        def force(position: np.ndarray) -> np.ndarray:
            return whitening.force(likelihood.gradient(position) - precisions * position)

        def quadratic_energy(position: np.ndarray, momentum: np.ndarray) -> float:
            """Return the kinetic energy, and the potential energy that is due to the prior."""
            return (np.sum(momentum**2) + np.vdot(precisions, position**2)) / 2

        step_size = min(0.8, 1.5 * self.coefficients.size**-0.25) * rng.uniform(0.6, 1)
        steps = round(_TRAJECTORY_LENGTH / step_size)
        if rng.random() < _SHORT_STEP_PROBABILITY:  # these escape from where the guess is poor
            step_size *= 10 ** rng.uniform(-1.5, 0)
        position = self.coefficients.copy()
        momentum = rng.standard_normal(position.shape[::-1])
        old_log_density = likelihood.log_density(position)
        old_log_joint = old_log_density - quadratic_energy(position, momentum)

        momentum += step_size / 2 * force(position)
        for steps_left in range(steps, 0, -1):
            position += step_size * whitening.velocity(momentum)
            momentum += (step_size if steps_left > 1 else step_size / 2) * force(position)

        new_log_density = likelihood.log_density(position)
        new_log_joint = new_log_density - quadratic_energy(position, momentum)
        if not _is_accepted(new_log_joint - old_log_joint, rng):
            return old_log_density
        self.coefficients[:] = position
        return new_log_density

    def _rescale(self, term: int, log_density: float, rng: np.random.Generator) -> float:
        """Move a term's scale and its coefficients together, and return the new log density.

        Small coefficients hold their scale down, and it them. So the likelihood is expanded about
        zero, the scale is moved as if that were exact, and each coefficient keeps its quantile.
        The Metropolis ratio is then that of the likelihood to its expansion.
        """
        likelihood = self.likelihood
        rows = self._rows(term)
        # In these units, all of the term's coefficients have the scale as their prior sd.
        units = np.sqrt(self.local[term])
        curvature = likelihood.curvature.dense[:, rows[:, None], rows] * units[:, None, None] ** 2
        mean_information = curvature.diagonal(0, 1, 2).mean()
        log_attempt = _log_attempt_probability(self.scales[term], mean_information)
        if log_attempt < -rng.standard_exponential():
            return log_density

        proposed = self.coefficients.copy()
        proposed[rows] = 0
        information, axes = np.linalg.eigh(curvature)
        score = np.vecmat((likelihood.gradient(proposed)[rows] * units).T, axes)
        if not np.isfinite(score).all():
            return log_density
        expansion = _Expansion(score, np.maximum(information, 0), mean_information)
        old = _Point(self.scales[term], np.vecmat((self.coefficients[rows] / units).T, axes))
        new = expansion.proposal(old, self.shrinkage.prior, rng)
        proposed[rows] = np.matvec(axes, new.coefficients).T * units

        new_log_density = likelihood.log_density(proposed)
        log_ratio = new_log_density - log_density - expansion.log_proposal_ratio(old, new)
        if not _is_accepted(log_ratio, rng):
            return log_density
        self.coefficients[:] = proposed
        self.scales[term] = new.scale
        return new_log_density

    def _stretch(self, term: int, log_density: float, rng: np.random.Generator) -> float:
        """Move a group-level term's scale and then its local factors, with its effects in step.

        Where each group says little, its effect is mostly the prior's doing, and so the effects
        would let their variances move only slowly (Yu and Meng 2011). Returns the new log density.
        """
        shrinkage = self.shrinkage
        rows = self._rows(term)
        information = self.likelihood.curvature.whole_diagonal()[rows].sum(axis=0)
        categories = len(information)

        def precisions() -> np.ndarray:
            """Guess the precision of the log of each category's sd, from data and prior."""
            return information * self.local[term] * self.scales[term] ** 2

        def walk(widths: Callable[[], np.ndarray], *, of_scale: bool) -> float:
            saved = self.coefficients[rows], self.scales[term], self.local[term].copy()
            forward = widths()
            steps = rng.normal(0, forward)
            log_ratio = -shrinkage.log_prior(term, self.scales, self.local) - log_density
            self.coefficients[rows] *= np.exp(steps)
            if of_scale:
                self.scales[term] *= np.exp(steps)
            else:
                self.local[term] *= np.exp(2 * steps)
            new_log_density = self.likelihood.log_density(self.coefficients)
            log_ratio += shrinkage.log_prior(term, self.scales, self.local) + new_log_density
            if _is_accepted(log_ratio + _log_hastings_ratio(steps, forward, widths()), rng):
                return new_log_density
            self.coefficients[rows], self.scales[term], self.local[term] = saved
            return log_density

        if shrinkage.group_prior.is_learned:
            log_density = walk(lambda: _WALK / np.sqrt(1 + precisions().sum()), of_scale=True)
        if shrinkage.has_local_factors:
            width = _WALK / np.sqrt(categories)
            log_density = walk(lambda: width / np.sqrt(_LOCAL + precisions()), of_scale=False)
        return log_density

    def evidence_slope(self, held: Held) -> float:
        """Return a value whose mean at this point is d log p(data | scale, cap) / d log cap.

        The likelihood and the prior each give an unbiased estimate of the derivative in the log of
        a coefficient's prior sd. Each coefficient mixes the two so that their noise nearly cancels.
        """
        rows = self._rows(held.term)
        coefficients = self.coefficients[rows]
        score = self.likelihood.gradient(self.coefficients)[rows]
        precisions = self._precisions()[rows]
        weight = precisions / (precisions + self.likelihood.curvature.dense[:, rows, rows].T)
        by_prior = precisions * coefficients**2 - 1
        in_log_sd = weight * coefficients * score + (1 - weight) * by_prior
        return float(np.sum(in_log_sd / precisions) / held.cap**2)


def _log_hastings_ratio(steps: np.ndarray, forward: np.ndarray, backward: np.ndarray) -> float:
    """Return it for normal steps, whose sds depend on where they start."""
    squares = (steps / forward) ** 2 - (steps / backward) ** 2
    return np.sum(np.log(forward / backward) + squares / 2)


def _is_accepted(log_ratio: float, rng: np.random.Generator) -> bool:
    """Make the Metropolis decision. A ratio that is NaN is rejected."""
    return log_ratio > -rng.standard_exponential()
