"""Slice sampling with theta integrated out, at a cost that does not grow with the counts.

The state is log(alpha * beta). A sweep first rescales it, which moves alpha alone. It then draws
w[i] ~ Beta(alpha, n[i]) for each group, given which the likelihood factorises over categories,
and moves each category in turn. Equal counts are summed once, with their multiplicity.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from scipy import sparse

from zoo.blocks.dirichlet import log_add, log_multichoose, to_simplex_scale
from zoo.blocks.slice import slice_update
from zoo.contract import Kernel, State
from zoo.models.overhypotheses.hyperprior import Hyperprior

_MAX_LOG_ALPHA = 300.0


class Terms(NamedTuple):
    """Coefficients that express every family's log density of log alpha in one formula."""

    constant: float = 0.0
    power: float = 0.0
    rate: float = 0.0
    centre: float = 0.0
    precision: float = 0.0
    cauchy: float = 0.0

    @classmethod
    def of(cls, prior: Hyperprior) -> Self:
        match prior.family, prior.parameters:
            case "exponential", (rate,):
                return cls(math.log(rate), power=1.0, rate=rate)
            case "gamma", (shape, rate):
                return cls(shape * math.log(rate) - math.lgamma(shape), power=shape, rate=rate)
            case "lognormal", (mu, sigma):
                return cls(-math.log(sigma * math.tau**0.5), centre=mu, precision=sigma**-2)
            case "half-cauchy", (scale,):
                constant = math.log(2 / math.pi / scale)
                return cls(constant, power=1.0, centre=math.log(scale), cauchy=1.0)
        return cls(power=-0.5)


@njit(cache=True)
def log_hyperprior(log_alpha: float, terms: Terms) -> float:
    """The prior density of log alpha."""
    if log_alpha > _MAX_LOG_ALPHA:
        return -np.inf
    offset = log_alpha - terms.centre
    value = terms.constant + terms.power * log_alpha - terms.rate * math.exp(log_alpha)
    value -= terms.precision * offset**2 / 2
    return value - log_add(0.0, 2 * offset) if terms.cauchy else value


class Feature(NamedTuple):
    """The distinct non-zero counts of category k are `counts[starts[k] : starts[k + 1]]`."""

    starts: np.ndarray
    counts: np.ndarray
    count_repeats: np.ndarray
    sizes: np.ndarray
    size_repeats: np.ndarray
    beta_prior: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array, beta_prior: np.ndarray) -> Self:
        cells = np.column_stack([matrix.indices, matrix.data])
        pairs, repeats = np.unique(cells, axis=0, return_counts=True)
        sizes = matrix.sum(axis=1)
        sizes, size_repeats = np.unique(sizes[sizes > 0], return_counts=True)
        information = beta_prior + np.bincount(matrix.indices, minlength=matrix.shape[1])
        return cls(
            np.searchsorted(pairs[:, 0], np.arange(matrix.shape[1] + 1)),
            pairs[:, 1].astype(float),
            repeats,
            sizes.astype(float),
            size_repeats,
            beta_prior,
            3 * np.maximum(1 / information, information**-0.5),
        )


@njit(cache=True)
def _category_terms(feature: Feature, k: int, log_a: float) -> float:
    total = 0.0
    for at in range(feature.starts[k], feature.starts[k + 1]):
        total += feature.count_repeats[at] * log_multichoose(log_a, feature.counts[at])
    return total


@njit(cache=True)
def log_alpha_density(log_alpha: float, context: tuple[Feature, Terms, np.ndarray]) -> float:
    feature, terms, log_beta = context
    total = log_hyperprior(log_alpha, terms)
    for k in range(len(log_beta)):
        total += _category_terms(feature, k, log_alpha + log_beta[k])
    for at in range(len(feature.sizes)):
        total -= feature.size_repeats[at] * log_multichoose(log_alpha, feature.sizes[at])
    return total


@njit(cache=True)
def log_category_density(log_a: float, context: tuple) -> float:
    feature, terms, k, log_others, log_decay, prior_total = context
    log_alpha = log_add(log_a, log_others)
    prior = log_hyperprior(log_alpha, terms)
    prior += feature.beta_prior[k] * log_a - prior_total * log_alpha
    return prior + _category_terms(feature, k, log_a) - math.exp(log_a + log_decay)


@njit(cache=True)
def _draw_log_decay(feature: Feature, log_alpha: float, rng: np.random.Generator) -> float:
    """log(-sum log w), through alpha times that sum, which is finite however small alpha is."""
    alpha = max(math.exp(log_alpha), 1e-200)
    total = 0.0
    for at in range(len(feature.sizes)):
        for _ in range(feature.size_repeats[at]):
            odds = rng.standard_gamma(feature.sizes[at]) / rng.standard_gamma(alpha + 1)
            total += alpha * log_add(0.0, math.log(odds) + rng.standard_exponential() / alpha)
    return math.log(total) - log_alpha if total > 0 else -np.inf


@njit(cache=True)
def _sweep(
    feature: Feature, terms: Terms, log_a: np.ndarray, rng: np.random.Generator, sweeps: int
) -> None:
    prior_total = feature.beta_prior.sum()
    log_after = np.full(len(log_a) + 1, -np.inf)
    for _ in range(sweeps):
        for k in range(len(log_a) - 1, -1, -1):
            log_after[k] = log_add(log_after[k + 1], log_a[k])
        old = log_after[0]
        log_alpha = slice_update(log_alpha_density, (feature, terms, log_a - old), old, 2.0, rng)
        log_a += log_alpha - old
        log_after += log_alpha - old

        log_decay = _draw_log_decay(feature, log_alpha, rng)
        log_before = -np.inf
        for k in range(len(log_a)):
            log_others = log_add(log_before, log_after[k + 1])
            context = (feature, terms, k, log_others, log_decay, prior_total)
            log_a[k] = slice_update(log_category_density, context, log_a[k], feature.widths[k], rng)
            log_before = log_add(log_before, log_a[k])


@dataclass(frozen=True, eq=False)
class CollapsedKernel(Kernel):
    features: dict[str, Feature]
    """By the name of each one's beta in the declaration."""
    terms: Terms

    def start(self, rng: np.random.Generator, chain: int) -> State:
        return {
            name: np.log(rng.dirichlet(np.ones(len(feature.beta_prior)))) + rng.uniform(-3, 4)
            for name, feature in self.features.items()
        }

    def start_at(self, variables: State, rng: np.random.Generator) -> State:
        pairs = zip(self.features, np.atleast_1d(variables["alpha"]), strict=True)
        return {name: np.log(alpha) + np.log(variables[name]) for name, alpha in pairs}

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        # Features take turns sweep by sweep, so that the split into calls makes no difference.
        calls, each = (1, sweeps) if len(self.features) == 1 else (sweeps, 1)
        for _ in range(calls):
            for name, feature in self.features.items():
                _sweep(feature, self.terms, state[name], rng, each)

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        log_alpha = np.squeeze([np.logaddexp.reduce(state[name]) for name in self.features])
        return {"alpha": log_alpha} | {name: to_simplex_scale(state[name]) for name in state}
