"""Learning `beta_prior`, the one prior count that every category of beta has.

It says how even the categories' shares are. A flat prior is worth one count a category, which in a
sparse table with a long tail outweighs the data and starves the common categories.

There are two moves. `update` draws it given beta, and does most of the work. Where the shares may
be all but equal, beta and its prior count hold each other in place, and `stretch` moves both.

Throughout, `log_a` is log(alpha * beta), with a row for each population: one in `overhypotheses`,
and one for each occupied kind in `kinds`. Feature f has the columns `starts[f] : starts[f + 1]`.
Neither move changes an alpha.
"""

import math

import numpy as np
from numba import njit
from scipy import sparse

from zoo.numerics.dirichlet import dirichlet_multinomial_log_pmf, log_add
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior, Prior

_STRETCH_SD = 0.7
_ROUGH_LOGS = np.arange(-8, 8, 0.25)


def rough_value(prior: Prior, counts: sparse.csr_array, starts: np.ndarray) -> float:
    """Return the likeliest prior count if all that is known is how many groups hold each category.

    Parameters
    ----------
    prior
        The prior of `beta_prior`.
    counts : (groups, categories) sparse array
    starts : (features + 1,) array
    """
    groups_with = np.bincount(counts.indices, minlength=counts.shape[1])
    log_densities = prior.log_density(_ROUGH_LOGS)
    for feature in np.split(groups_with, starts[1:-1]):
        row = sparse.csr_array(feature[None])
        for place, value in enumerate(np.exp(_ROUGH_LOGS)):
            prior_counts = np.full(len(feature), value)
            log_densities[place] += dirichlet_multinomial_log_pmf(row, prior_counts)[0]
    return math.exp(_ROUGH_LOGS[log_densities.argmax()])


def first_value(
    prior: Prior, counts: sparse.csr_array, starts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return a chain's first prior count, which is scattered around `rough_value`."""
    return np.array(rough_value(prior, counts, starts) * rng.lognormal(0, 0.5))


@njit(cache=True)
def _log_total(logs: np.ndarray) -> float:
    total = -np.inf
    for value in logs:
        total = log_add(total, value)
    return total


@njit(cache=True)
def _scale_to(logs: np.ndarray, log_total: float) -> None:
    """Shift the logs of some numbers, so that the numbers have that total."""
    old_log_total = _log_total(logs)
    for k in range(len(logs)):
        logs[k] = (logs[k] - old_log_total) + log_total


@njit(cache=True)
def log_density(log_value: float, context: tuple) -> float:
    """Return the log density of the log prior count, given beta with unseen categories merged.

    Merged categories of a Dirichlet are one category, with the sum of their prior counts.
    `context` is what `statistics` returns.
    """
    prior, summed_logs, sizes, unseen = context
    value = math.exp(log_value)
    log_gamma_of_one = math.lgamma(value)
    total = log_hyperprior(log_value, prior) + value * summed_logs
    for simplex in range(len(sizes)):
        total += math.lgamma(sizes[simplex] * value)
        total -= (sizes[simplex] - unseen[simplex]) * log_gamma_of_one
        if unseen[simplex]:
            total -= math.lgamma(unseen[simplex] * value)
    return total


@njit(cache=True)
def statistics(
    prior: CompiledPrior, log_a: np.ndarray, is_seen: np.ndarray, starts: np.ndarray
) -> tuple:
    """Return all that the prior count depends on. The parameters are those of `update`.

    Returns
    -------
    prior
    summed_logs
        The sum of log beta, in which each unseen category stands for all of its feature's unseen.
    sizes, unseen : (populations * features,) arrays
        How many categories each simplex has, and how many of them are unseen.
    """
    features = len(starts) - 1
    sizes = np.zeros(len(log_a) * features)
    unseen = np.zeros(len(sizes))
    summed_logs = 0.0
    for simplex in range(len(sizes)):
        row, feature = divmod(simplex, features)
        log_alpha = _log_total(log_a[row, starts[feature] : starts[feature + 1]])
        log_unseen = -np.inf
        for k in range(starts[feature], starts[feature + 1]):
            sizes[simplex] += 1
            if is_seen[row, k]:
                summed_logs += log_a[row, k] - log_alpha
            else:
                unseen[simplex] += 1
                log_unseen = log_add(log_unseen, log_a[row, k])
        if unseen[simplex]:
            summed_logs += unseen[simplex] * (log_unseen - log_alpha)
    return prior, summed_logs, sizes, unseen


@njit(cache=True)
def divide_unseen(
    value: float, log_a: np.ndarray, is_seen: np.ndarray, rng: np.random.Generator
) -> None:
    """Divide the total of one simplex's unseen categories among them afresh, by their prior."""
    log_unseen = -np.inf
    log_drawn = -np.inf
    for k in range(len(log_a)):
        if not is_seen[k]:
            log_unseen = log_add(log_unseen, log_a[k])
            log_a[k] = math.log(rng.standard_gamma(value + 1)) - rng.standard_exponential() / value
            log_drawn = log_add(log_drawn, log_a[k])
    for k in range(len(log_a)):
        if not is_seen[k]:
            log_a[k] = (log_a[k] - log_drawn) + log_unseen


@njit(cache=True)
def update(
    prior: CompiledPrior,
    value: float,
    log_a: np.ndarray,
    is_seen: np.ndarray,
    starts: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Return the next prior count.

    The data say nothing of how the unseen categories divide their total, so given that division
    the prior count would hardly move. It is integrated out, and then drawn again.

    Parameters
    ----------
    prior, value
        The prior of `beta_prior`, and its value now.
    log_a : (populations, categories) array
        The unseen categories' elements are changed in place.
    is_seen : (populations, categories) bool array
        False only for categories on which the likelihood depends through their total alone.
        Otherwise the result is a reversible proposal, to be accepted by the likelihood ratio.
    starts : (features + 1,) array
    rng
        The source of randomness.
    """
    context = statistics(prior, log_a, is_seen, starts)
    value = math.exp(slice_update(log_density, context, math.log(value), 1.0, rng))
    for row in range(len(log_a)):
        for feature in range(len(starts) - 1):
            low = starts[feature]
            high = starts[feature + 1]
            divide_unseen(value, log_a[row, low:high], is_seen[row, low:high], rng)
    return value


@njit(cache=True)
def log_jacobian(factor: float, categories: int) -> float:
    """Return that of multiplying the log ratios of one simplex by a factor."""
    return (categories - 1) * math.log(factor)


@njit(cache=True)
def stretch(
    prior: CompiledPrior,
    value: float,
    log_a: np.ndarray,
    starts: np.ndarray,
    rng: np.random.Generator,
) -> tuple[float, np.ndarray, float]:
    """Propose another prior count, with beta's log ratios stretched to the spread that it implies.

    Under a large prior count, that spread is one over its root. The parameters are those of
    `update`, and none is changed.

    Returns
    -------
    value, log_a
        The proposal.
    least_gain
        Accept it if it raises the log likelihood by more than this.
    """
    step = _STRETCH_SD * rng.standard_normal()
    factor = math.exp(-step / 2)
    proposed = log_a.copy()
    is_seen = np.empty(log_a.shape, np.bool_)
    log_ratio = 0.0
    for row in range(len(log_a)):
        for feature in range(len(starts) - 1):
            low = starts[feature]
            high = starts[feature + 1]
            for k in range(low, high):
                proposed[row, k] *= factor
                is_seen[row, k] = True
            _scale_to(proposed[row, low:high], _log_total(log_a[row, low:high]))
            log_ratio += log_jacobian(factor, high - low)
    log_ratio += log_density(math.log(value) + step, statistics(prior, proposed, is_seen, starts))
    log_ratio -= log_density(math.log(value), statistics(prior, log_a, is_seen, starts))
    return value * math.exp(step), proposed, -rng.standard_exponential() - log_ratio
