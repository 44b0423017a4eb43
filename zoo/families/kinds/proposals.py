"""A close approximation to one kind's posterior, from which moves propose its alpha and beta.

Log alpha has a t distribution around its mode. Given alpha, beta is a scaled Dirichlet with the
mode and curvature of its conditional posterior, which is close even for categories seen once.
The approximation depends on the kind's groups alone, and every move corrects for it exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from zoo.families.counts.concentration import Tabulated, log_alpha_density
from zoo.families.partitions.sticks import compiled
from zoo.models.kinds.cells import Cells, log_sum, repeats_in, tabulated
from zoo.numerics.hyperprior import log_hyperprior
from zoo.priors import CompiledPrior

_MAX_STEPS, _CLOSE_ENOUGH, _LEAST_PRECISION = 25, 0.1, 1 / 64
_FREEDOM, _LOG_T_PEAK = 4.0, math.log(3 / 8)


class Base(NamedTuple):
    """The prior of a kind's alpha and beta."""

    alpha_prior: CompiledPrior
    beta_prior: np.ndarray
    log_alpha: np.ndarray
    """By kind and feature: its value if it is not learned, or else where Newton's method starts."""


class Mode(NamedTuple):
    log_alpha: float
    scale: float
    """The sd of log alpha, by the curvature."""
    log_beta: np.ndarray
    precisions: np.ndarray
    """Of each log beta, given alpha."""


@compiled
def _slopes(log_a: float, counts: np.ndarray, repeats: np.ndarray) -> tuple[float, float]:
    """Return, nearly, two derivatives in log a of the sum of log a (a + 1) ... (a + count - 1)."""
    a, first, second = math.exp(min(log_a, 300.0)), 0.0, 0.0
    share, low = a / (a + 1), 1 / (a + 1.5)
    for at in range(len(counts)):
        first += repeats[at]
        if counts[at] > 1:
            high = 1 / (a + counts[at] - 0.5)
            rest = a * (math.log1p((counts[at] - 2) * low) + (high * high - low * low) / 24)
            first += repeats[at] * (share + rest)
            bend = a * low * a * high * (counts[at] - 2)
            second += repeats[at] * (share / (a + 1) + rest - bend)
    return first, second


@compiled
def _normalise(logs: np.ndarray) -> None:
    total = log_sum(logs)
    for k in range(len(logs)):
        logs[k] -= total


@compiled
def _climb(
    table: Tabulated,
    prior: CompiledPrior,
    beta_prior: np.ndarray,
    log_alpha: float,
    start: np.ndarray,
    moves_alpha: bool,
) -> Mode:
    """Return the mode that Newton's method finds from this log alpha and log beta."""
    size, log_beta, precision, limit, move = len(start), start.copy(), 1.0, 2.0, 0.0
    precisions, bends, gains = np.empty(size), np.empty(size), np.empty(size)
    steps, drifts = np.empty(size), np.empty(size)
    for _ in range(_MAX_STEPS):
        _normalise(log_beta)
        gradient, total, mean_step, mean_drift = 0.0, 0.0, 0.0, 0.0
        for k in range(size):
            low, high = table.starts[k], table.starts[k + 1]
            slope, bends[k] = _slopes(
                log_alpha + log_beta[k], table.counts[low:high], table.count_repeats[low:high]
            )
            precisions[k] = beta_prior[k] + max(slope - bends[k], table.groups_with[k])
            gains[k] = (beta_prior[k] + slope) / precisions[k]
            steps[k] = gains[k] * (math.log(beta_prior[k] + slope) - log_beta[k])
            drifts[k], beta = bends[k] / precisions[k], math.exp(log_beta[k])
            gradient, total = gradient + slope, total + beta * gains[k]
            mean_step, mean_drift = mean_step + beta * steps[k], mean_drift + beta * drifts[k]
        # Beta's step, and its drift for a unit step of log alpha, both keep its sum at 1.
        distance, curvature = 0.0, 0.0
        for k in range(size):
            steps[k] = min(max(steps[k] - gains[k] * mean_step / total, -2.0), 2.0)
            drifts[k] -= gains[k] * mean_drift / total
            gradient += bends[k] * steps[k]
            curvature += bends[k] * (1 + drifts[k])
            distance += precisions[k] * steps[k] ** 2
        if moves_alpha:
            slope, bend = _slopes(log_alpha, table.sizes, table.size_repeats)
            below = log_hyperprior(log_alpha - 0.01, prior) - log_hyperprior(log_alpha, prior)
            above = log_hyperprior(log_alpha + 0.01, prior) - log_hyperprior(log_alpha, prior)
            gradient += (above - below) / 0.02 - slope
            precision = max(bend - curvature - (above + below) / 0.01**2, _LEAST_PRECISION)
            limit = limit / 2 if gradient * move < 0 else limit
            move = min(max(gradient / precision, -limit), limit)
            distance += gradient**2 / precision
        log_alpha += move
        for k in range(size):
            log_beta[k] += steps[k] + move * drifts[k]
        if distance < _CLOSE_ENOUGH:
            break
    _normalise(log_beta)
    return Mode(log_alpha, precision**-0.5, log_beta, precisions)


@compiled
def mode(table: Tabulated, prior: CompiledPrior, beta_prior: np.ndarray, log_alpha: float) -> Mode:
    start = np.empty(len(beta_prior))
    for k in range(len(start)):
        start[k] = math.log(beta_prior[k] + table.groups_with[k])
    return _climb(table, prior, beta_prior, log_alpha, start, prior.is_learned)


@compiled
def _weigh_feature(
    table: Tabulated,
    prior: CompiledPrior,
    beta_prior: np.ndarray,
    log_alpha: float,
    log_a: np.ndarray,
    fresh: bool,
    rng: np.random.Generator,
) -> float:
    near, log_weight = mode(table, prior, beta_prior, log_alpha), 0.0
    if prior.is_learned:
        if fresh:
            log_alpha = near.log_alpha + near.scale * rng.standard_t(_FREEDOM)
        else:
            log_alpha = log_sum(log_a)
        score = (log_alpha - near.log_alpha) / near.scale
        log_weight = (_FREEDOM + 1) / 2 * math.log1p(score**2 / _FREEDOM)
        log_weight += math.log(near.scale) - _LOG_T_PEAK
        near = _climb(table, prior, beta_prior, log_alpha, near.log_beta, not prior.is_learned)

    # Beta is in proportion to Gamma(shape) variables over their rates, so `shares` is Dirichlet.
    shapes, log_beta, shares = near.precisions, log_a.copy(), np.empty(len(log_a))
    for k in range(len(log_a)):
        log_rate = math.log(shapes[k]) - near.log_beta[k]
        if fresh:
            log_beta[k] = math.log(rng.standard_gamma(shapes[k] + 1)) - log_rate
            log_beta[k] -= rng.standard_exponential() / shapes[k]
        shares[k] = log_beta[k] + log_rate
    _normalise(log_beta)
    _normalise(shares)
    log_weight += math.lgamma(beta_prior.sum()) - math.lgamma(shapes.sum())
    for k in range(len(log_a)):
        log_weight += beta_prior[k] * log_beta[k] - math.lgamma(beta_prior[k])
        log_weight -= shapes[k] * shares[k] - math.lgamma(shapes[k])
        if fresh:
            log_a[k] = log_alpha + log_beta[k]
    return log_weight + log_alpha_density(log_alpha, (table, prior, log_beta))


@compiled
def weigh(
    cells: Cells,
    base: Base,
    rows: np.ndarray,
    kind: int,
    log_a: np.ndarray,
    fresh: bool,
    rng: np.random.Generator,
) -> float:
    """Return log(prior * likelihood / proposal) of a kind that holds these groups.

    With `fresh`, `log_a` is first replaced by a draw from the proposal, and the weight is then an
    unbiased estimate of the groups' marginal likelihood.
    """
    repeats, total = repeats_in(cells, rows), 0.0
    for feature in range(len(cells.features) - 1):
        low, high = cells.features[feature], cells.features[feature + 1]
        table, start = tabulated(cells, repeats, feature), base.log_alpha[kind, feature]
        total += _weigh_feature(
            table, base.alpha_prior, base.beta_prior[low:high], start, log_a[low:high], fresh, rng
        )
    return total


@compiled
def likeliest(cells: Cells, base: Base, rows: np.ndarray, kind: int) -> np.ndarray:
    """Return log(alpha * beta) at the mode of a kind that holds these groups."""
    repeats, log_a = repeats_in(cells, rows), np.empty(cells.features[-1])
    for feature in range(len(cells.features) - 1):
        low, high = cells.features[feature], cells.features[feature + 1]
        table, start = tabulated(cells, repeats, feature), base.log_alpha[kind, feature]
        found = mode(table, base.alpha_prior, base.beta_prior[low:high], start)
        for k in range(low, high):
            log_a[k] = found.log_alpha + found.log_beta[k - low]
    return log_a
