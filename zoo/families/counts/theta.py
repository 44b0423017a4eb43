"""Each group's theta, averaged over weighted values of alpha and beta without drawing it.

Given alpha and beta, theta is Dirichlet(alpha * beta + counts). Its mean is the group's observed
proportions, pulled towards beta by the fraction alpha / (alpha + n). The values of alpha and beta
are draws, or the nodes of a quadrature.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from zoo.data.counts import Counts
from zoo.numerics.draws import batch_error, batches


class FeatureDraws(NamedTuple):
    """The draws of one feature, with the chains end to end.

    Attributes
    ----------
    columns
        The feature's columns in the table of counts.
    alpha : (draws,) array
    beta : (draws, the feature's categories) array
    """

    columns: slice
    alpha: np.ndarray
    beta: np.ndarray

    @property
    def equal_weights(self) -> np.ndarray:
        """Weights under which every draw counts the same."""
        return np.full(len(self.alpha), 1 / len(self.alpha))


class ThetaEstimates(NamedTuple):
    """Theta's posterior mean and sd, and the mean's Monte Carlo error, by group and category."""

    mean: np.ndarray
    sd: np.ndarray
    mcse: np.ndarray


def labelled(data: Counts, **by_feature: Sequence[np.ndarray]) -> xr.Dataset:
    """Return quantities under the data's labels, with the features joined.

    Parameters
    ----------
    data
        The counts that they describe.
    **by_feature
        Any of `alpha`, `log_alpha`, `beta` and `theta`, each with one entry for each feature.
    """
    joined = xr.Dataset()
    for name, parts in by_feature.items():
        if name.endswith("alpha"):
            joined[name] = ("feature", np.array(parts)) if data.features else parts[0]
        else:
            dims = ("group", "category") if name == "theta" else ("category",)
            joined[name] = dims, np.concatenate(parts, axis=-1)
    return joined.assign_coords({dim: list(data.coords[str(dim)]) for dim in joined.dims})


def theta_mean(
    counts: np.ndarray, alpha: np.ndarray, weights: np.ndarray, beta: np.ndarray
) -> np.ndarray:
    """Return the weighted sum of theta's conditional means.

    Parameters
    ----------
    counts : (groups, categories) array
    alpha : (values,) array
    weights : (values,) or (groups, values) array
        The weight of each value of alpha and beta, for all groups or for each.
    beta : (values, categories) array
        Beta, or its mean given that alpha.

    Returns
    -------
    (groups, categories) array
    """
    sizes, size_of, observed = _sizes_and_proportions(counts, weights)
    pull = _pull(alpha, sizes) * weights
    weight_of_observed = weights.sum(axis=-1) - pull.sum(axis=1)
    return observed * weight_of_observed[size_of, None] + (pull @ beta)[size_of]


def theta_sd(
    counts: np.ndarray,
    alpha: np.ndarray,
    weights: np.ndarray,
    beta: np.ndarray,
    beta_squared: np.ndarray,
) -> np.ndarray:
    """Return theta's posterior sd, by group and category.

    The parameters are those of `theta_mean`, with weights that sum to 1; `beta_squared` is the
    square of beta, or its mean given alpha. The sums are of theta's shift from the observed
    proportions, because with huge counts the variance of theta itself would be lost in rounding.
    """
    sizes, size_of, observed = _sizes_and_proportions(counts, weights)
    pull = _pull(alpha, sizes)

    def summed_shift(factor: np.ndarray) -> np.ndarray:
        weighted = factor * pull
        return (weighted @ beta)[size_of] - observed * weighted.sum(axis=1)[size_of, None]

    def summed_squared_shift(factor: np.ndarray) -> np.ndarray:
        weighted = factor * pull**2
        cross = observed * weighted.sum(axis=1)[size_of, None] - 2 * (weighted @ beta)[size_of]
        return (weighted @ beta_squared)[size_of] + observed * cross

    # Given alpha and beta, theta has the mean m = observed + shift, and the variance
    # m (1 - m) / (alpha + n + 1). To the mean of that is added the variance of m.
    within = weights / (alpha + sizes[:, None] + 1)
    variance = observed * (1 - observed) * within.sum(axis=1)[size_of, None]
    variance += (1 - 2 * observed) * summed_shift(within)
    variance += summed_squared_shift(weights - within) - summed_shift(weights) ** 2
    return np.sqrt(np.maximum(variance, 0))


def theta_estimates(counts: np.ndarray, draws: FeatureDraws, weights: np.ndarray) -> ThetaEstimates:
    """Return theta's estimates from weighted draws; `counts` and `weights` are `theta_mean`'s."""
    _, alpha, beta = draws
    mean = theta_mean(counts, alpha, weights, beta)
    runs = batches(len(alpha))

    def deviation(run: slice) -> np.ndarray:
        contribution = theta_mean(counts, alpha[run], weights[..., run], beta[run])
        expected = mean * weights[..., run].sum(axis=-1, keepdims=True)
        return len(runs) * (contribution - expected)

    sd = theta_sd(counts, alpha, weights, beta, beta**2)
    return ThetaEstimates(mean, sd, batch_error(map(deviation, runs)))


def _sizes_and_proportions(counts: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return sizes, each group's place among them, and each group's observed proportions.

    Groups of one size share a place, and so their work, unless each has its own weights.
    """
    if weights.ndim == 1:
        sizes, size_of = np.unique(counts.sum(axis=1), return_inverse=True)
    else:
        sizes = counts.sum(axis=1)
        size_of = np.arange(len(counts))
    return sizes, size_of, counts / np.maximum(sizes, 1)[size_of, None]


def _pull(alpha: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return how far a group is drawn towards beta, by its size and the value of alpha."""
    alpha = np.maximum(alpha, 1e-300)
    return alpha / (alpha + sizes[:, None])
