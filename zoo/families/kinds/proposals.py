"""A close approximation to one kind's posterior, from which moves propose its alpha and beta.

Log alpha has a t distribution around its mode. Given alpha, beta is a scaled Dirichlet with the
mode and curvature of its conditional posterior, which is close even for categories seen once.
The approximation depends on the kind's groups alone, and every move corrects for it exactly.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from zoo.families.counts.concentration import Tabulated, log_alpha_density
from zoo.families.kinds.cells import Cells, log_sum, repeats_in, tabulated
from zoo.families.partitions.sticks import compiled, uncounted
from zoo.numerics.dirichlet import log_one_plus
from zoo.numerics.hyperprior import log_hyperprior
from zoo.priors import CompiledPrior

_MAX_NEWTON_STEPS = 25
_CLOSE_ENOUGH = 0.1
"""Newton's method stops when its step's squared length, in posterior sds, is below this."""
_LEAST_PRECISION = 1 / 64
_DEGREES_OF_FREEDOM = 4.0
_LOG_T_PEAK = math.log(3 / 8)
"""The log density at 0 of the t distribution with those degrees of freedom."""


class Base(NamedTuple):
    """The base measure: the prior of a kind's alpha and beta.

    Attributes
    ----------
    alpha_prior
        The prior of every alpha.
    beta_prior : (categories,)
        The Dirichlet prior's counts.
    log_alpha : (kinds, features)
        Its value if it is not learned, or else where Newton's method starts.
    """

    alpha_prior: CompiledPrior
    beta_prior: np.ndarray
    log_alpha: np.ndarray


class Mode(NamedTuple):
    """The peak of one kind's posterior in one feature, and the curvature there.

    Attributes
    ----------
    log_alpha, scale
        The mode of log alpha, and its sd by the curvature.
    log_beta, precisions : (categories of the feature,)
        The mode of log beta, and the precision of each element given alpha.
    """

    log_alpha: float
    scale: float
    log_beta: np.ndarray
    precisions: np.ndarray


@uncounted
def _derivatives(log_a: float, counts: np.ndarray, repeats: np.ndarray) -> tuple[float, float]:
    """Return, nearly, two derivatives in log a of the sum of log a (a + 1) ... (a + count - 1).

    The first two factors are exact, and an integral stands for the sum over the rest.
    """
    a = math.exp(min(log_a, 300.0))
    share = a / (a + 1)
    low = 1 / (a + 1.5)
    first = 0.0
    second = 0.0
    for cell in range(len(counts)):
        first += repeats[cell]
        if counts[cell] > 1:
            high = 1 / (a + counts[cell] - 0.5)
            rest = a * (log_one_plus((counts[cell] - 2) * low) + (high * high - low * low) / 24)
            first += repeats[cell] * (share + rest)
            squares = a * low * a * high * (counts[cell] - 2)
            second += repeats[cell] * (share / (a + 1) + rest - squares)
    return first, second


@uncounted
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
    moves_alpha: bool,  # noqa: FBT001
) -> Mode:
    """Return the mode that Newton's method finds from this log alpha, and log beta at `start`."""
    size = len(start)
    log_beta = start.copy()
    precisions = np.empty(size)
    seconds = np.empty(size)  # the likelihood's second derivative in each log a
    gains = np.empty(size)  # how far log beta goes for a unit of distance from its fixed point
    steps = np.empty(size)  # log beta's step if alpha stays
    drifts = np.empty(size)  # its further step for a unit step of log alpha
    alpha_precision = 1.0
    alpha_step = 0.0
    longest_step = 2.0
    for _ in range(_MAX_NEWTON_STEPS):
        _normalise(log_beta)
        gradient = 0.0
        mean_gain = 0.0
        mean_step = 0.0
        mean_drift = 0.0
        for k in range(size):
            low = table.starts[k]
            high = table.starts[k + 1]
            first, seconds[k] = _derivatives(
                log_alpha + log_beta[k], table.counts[low:high], table.count_repeats[low:high]
            )
            precisions[k] = beta_prior[k] + max(first - seconds[k], table.groups_with[k])
            gains[k] = (beta_prior[k] + first) / precisions[k]
            steps[k] = gains[k] * (math.log(beta_prior[k] + first) - log_beta[k])
            drifts[k] = seconds[k] / precisions[k]
            beta = math.exp(log_beta[k])
            gradient += first
            mean_gain += beta * gains[k]
            mean_step += beta * steps[k]
            mean_drift += beta * drifts[k]

        # The steps and the drifts are both corrected so that beta still sums to 1.
        distance = 0.0
        curvature = 0.0
        for k in range(size):
            steps[k] = min(max(steps[k] - gains[k] * mean_step / mean_gain, -2.0), 2.0)
            drifts[k] -= gains[k] * mean_drift / mean_gain
            gradient += seconds[k] * steps[k]
            curvature += seconds[k] * (1 + drifts[k])
            distance += precisions[k] * steps[k] ** 2
        if moves_alpha:
            first, second = _derivatives(log_alpha, table.sizes, table.size_repeats)
            # The prior's derivatives are by finite differences.
            here = log_hyperprior(log_alpha, prior)
            below = log_hyperprior(log_alpha - 0.01, prior) - here
            above = log_hyperprior(log_alpha + 0.01, prior) - here
            gradient += (above - below) / 0.02 - first
            alpha_precision = max(second - curvature - (above + below) / 0.01**2, _LEAST_PRECISION)
            if gradient * alpha_step < 0:  # the last step overshot
                longest_step /= 2
            alpha_step = min(max(gradient / alpha_precision, -longest_step), longest_step)
            distance += gradient**2 / alpha_precision
        log_alpha += alpha_step
        for k in range(size):
            log_beta[k] += steps[k] + alpha_step * drifts[k]
        if distance < _CLOSE_ENOUGH:
            break
    _normalise(log_beta)
    return Mode(log_alpha, alpha_precision**-0.5, log_beta, precisions)


@compiled
def mode(table: Tabulated, prior: CompiledPrior, beta_prior: np.ndarray, log_alpha: float) -> Mode:
    """Return the mode of one feature, starting from `log_alpha`, which stays if it is fixed."""
    start = np.empty(len(beta_prior))
    for k in range(len(start)):
        start[k] = math.log(beta_prior[k] + table.groups_with[k])
    return _climb(table, prior, beta_prior, log_alpha, start, prior.is_learned)


@njit(inline="always")
def draw_score(rng: np.random.Generator) -> float:
    """Return how many of its scales a proposed log alpha lies from the mode."""
    return rng.standard_t(_DEGREES_OF_FREEDOM)


@compiled
def _weigh_feature(
    table: Tabulated,
    prior: CompiledPrior,
    beta_prior: np.ndarray,
    log_alpha: float,
    log_a: np.ndarray,
    fresh: bool,  # noqa: FBT001
    rng: np.random.Generator,
) -> float:
    peak = mode(table, prior, beta_prior, log_alpha)
    log_weight = 0.0
    if prior.is_learned:
        log_alpha = peak.log_alpha + peak.scale * draw_score(rng) if fresh else log_sum(log_a)
        score = (log_alpha - peak.log_alpha) / peak.scale
        log_weight = (_DEGREES_OF_FREEDOM + 1) / 2 * math.log1p(score**2 / _DEGREES_OF_FREEDOM)
        log_weight += math.log(peak.scale) - _LOG_T_PEAK
        # Beta's mode given this alpha. A literal False would make Numba compile `_climb` again.
        peak = _climb(table, prior, beta_prior, log_alpha, peak.log_beta, not prior.is_learned)

    # Beta is in proportion to Gamma(shape) variables over their rates, so the shares of those
    # variables are Dirichlet(shapes).
    shapes = peak.precisions
    log_beta = log_a.copy()
    log_shares = np.empty(len(log_a))
    for k in range(len(log_a)):
        log_rate = math.log(shapes[k]) - peak.log_beta[k]
        if fresh:
            log_beta[k] = math.log(rng.standard_gamma(shapes[k] + 1)) - log_rate
            log_beta[k] -= rng.standard_exponential() / shapes[k]
        log_shares[k] = log_beta[k] + log_rate
    _normalise(log_beta)
    _normalise(log_shares)
    log_weight += math.lgamma(beta_prior.sum()) - math.lgamma(shapes.sum())
    for k in range(len(log_a)):
        log_weight += beta_prior[k] * log_beta[k] - math.lgamma(beta_prior[k])
        log_weight -= shapes[k] * log_shares[k] - math.lgamma(shapes[k])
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
    fresh: bool,  # noqa: FBT001
    rng: np.random.Generator,
) -> float:
    """Return log(prior * likelihood / proposal) of one kind's parameters.

    Parameters
    ----------
    rows : (n,) int
        The groups that the kind holds.
    kind
        Its row of `base.log_alpha`.
    log_a : (categories,)
        Its log(alpha * beta).
    fresh
        Whether to overwrite `log_a` first with a draw from the proposal. The weight is then an
        unbiased estimate of the groups' marginal likelihood.
    """
    repeats = repeats_in(cells, rows)
    total = 0.0
    for feature in range(len(cells.feature_starts) - 1):
        low = cells.feature_starts[feature]
        high = cells.feature_starts[feature + 1]
        total += _weigh_feature(
            tabulated(cells, repeats, feature),
            base.alpha_prior,
            base.beta_prior[low:high],
            base.log_alpha[kind, feature],
            log_a[low:high],
            fresh,
            rng,
        )
    return total


@compiled
def likeliest(cells: Cells, base: Base, rows: np.ndarray, kind: int) -> np.ndarray:
    """Return log(alpha * beta) at the mode of a kind. The arguments are those of `weigh`."""
    repeats = repeats_in(cells, rows)
    log_a = np.empty(cells.feature_starts[-1])
    for feature in range(len(cells.feature_starts) - 1):
        low = cells.feature_starts[feature]
        high = cells.feature_starts[feature + 1]
        table = tabulated(cells, repeats, feature)
        log_alpha = base.log_alpha[kind, feature]
        peak = mode(table, base.alpha_prior, base.beta_prior[low:high], log_alpha)
        for k in range(low, high):
            log_a[k] = peak.log_alpha + peak.log_beta[k - low]
    return log_a
