"""The exact posterior of one feature: with beta integrated out, one quadrature is left."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from zoo.families.counts import nested_quadrature, stirling
from zoo.families.counts.theta import theta_mean, theta_sd
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.quadrature import Quadrature, integrate
from zoo.priors import Prior

_MAX_LOG_ALPHA = 300


class FeaturePosterior(NamedTuple):
    """The exact posterior of one feature.

    Attributes
    ----------
    mean, sd
        Of `log_alpha`, of `alpha` if it has them, of `beta` by category, and of `theta` by group
        and category.
    log_evidence
        The log probability of the counts, in any order.
    error, method
        The error of the quadrature, and what users are told of the method.
    grid
        The quadrature's values of log alpha, and their probabilities.
    """

    mean: dict[str, np.ndarray]
    sd: dict[str, np.ndarray]
    log_evidence: float
    error: float
    method: str
    grid: tuple[np.ndarray, np.ndarray]


def seconds(counts: sparse.csr_array) -> float:
    """Return a rough forecast of the time that it takes to integrate beta out."""
    return min(stirling.seconds(counts), nested_quadrature.seconds(counts))


def alpha_log_density(
    counts: sparse.csr_array, prior: Prior, log_cells: Callable[[float], float]
) -> Callable[[float], float]:
    """Return log p(counts, log alpha) as a function of log alpha.

    Parameters
    ----------
    counts : (groups, categories) sparse array
    prior
        The prior of alpha.
    log_cells
        Given log alpha, returns the log of the cells' terms with beta integrated out.
    """
    sizes, repeats = np.unique(counts.sum(axis=1).astype(float), return_counts=True)

    def log_density(log_alpha: float) -> float:
        if log_alpha > _MAX_LOG_ALPHA:
            return -np.inf
        group_terms = log_multichoose_each(log_alpha, sizes) @ repeats
        return prior.log_density(log_alpha) + log_cells(log_alpha) - group_terms

    return log_density


def integrate_over_alpha(log_density: Callable[[float], float]) -> Quadrature:
    """Return the quadrature of a density that takes one value of log alpha at a time."""
    return integrate(lambda nodes: np.array([log_density(x) for x in nodes[:, 0]]), np.zeros(1))


def posterior(counts: sparse.csr_array, prior: Prior, beta_prior: np.ndarray) -> FeaturePosterior:
    """Return the posterior of one feature, by the quicker of the two exact methods.

    Parameters
    ----------
    counts : (groups, categories) sparse array
    prior
        The prior of alpha.
    beta_prior : (categories,) array
        The parameters of beta's Dirichlet prior.
    """
    over_beta: stirling.StirlingSum | nested_quadrature.NestedQuadrature
    if stirling.seconds(counts) <= nested_quadrature.seconds(counts):
        over_beta = stirling.StirlingSum(counts, beta_prior)
    else:
        over_beta = nested_quadrature.NestedQuadrature(counts, beta_prior)
    grid = integrate_over_alpha(alpha_log_density(counts, prior, over_beta.log_cells))
    weights = grid.weights
    log_alpha = grid.nodes[:, 0]
    alpha = np.exp(log_alpha)
    beta, beta_squared = over_beta.beta_moments(log_alpha, weights)

    dense = counts.toarray()
    mean = {"beta": weights @ beta, "theta": theta_mean(dense, alpha, weights, beta)}
    sd = {
        "beta": np.sqrt(np.maximum(weights @ beta_squared - mean["beta"] ** 2, 0)),
        "theta": theta_sd(dense, alpha, weights, beta, beta_squared),
    }
    by_node = {"log_alpha": log_alpha} | ({"alpha": alpha} if prior.has_moments else {})
    for name, values in by_node.items():
        mean[name] = weights @ values
        sd[name] = np.sqrt(weights @ (values - mean[name]) ** 2)
    error = grid.error + over_beta.error
    return FeaturePosterior(
        mean, sd, grid.log_integral, error, over_beta.method, (log_alpha, weights)
    )
