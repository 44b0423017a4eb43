"""What follows from draws of alpha and beta: theta, likelihoods, replicates and predictions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import softmax

from zoo.blocks.count_checks import replicated_statistics
from zoo.blocks.dirichlet import dirichlet_draws, log_multichoose_each
from zoo.blocks.draws import batch_error, batches, pooled, thinned_for_pointwise
from zoo.contract import Averages
from zoo.data.counts.counts import Counts
from zoo.models.overhypotheses.layout import labelled
from zoo.models.overhypotheses.shrinkage import theta_mean, theta_sd

_MIN_WEIGHTED_DRAWS = 100


class FeatureDraws(NamedTuple):
    """One feature's columns, and its draws with the chains end to end."""

    columns: slice
    alpha: np.ndarray
    beta: np.ndarray


def by_feature(data: Counts, posterior: xr.Dataset) -> Iterator[FeatureDraws]:
    alpha, beta = pooled(posterior["alpha"]), pooled(posterior["beta"])
    for at, columns in enumerate(data.blocks.values()):
        yield FeatureDraws(columns, alpha[:, at] if data.features else alpha, beta[:, columns])


def draw_theta(data: Counts, posterior: xr.Dataset, rng: np.random.Generator) -> xr.DataArray:
    counts = data.dense()
    parts = [
        dirichlet_draws(rng, (alpha[:, None] * beta)[:, None] + counts[:, columns])
        for columns, alpha, beta in by_feature(data, posterior)
    ]
    values = np.concatenate(parts, axis=-1).reshape(*posterior["beta"].shape[:2], *counts.shape)
    dims = ("chain", "draw", "group", "category")
    return xr.DataArray(values, dims=dims, coords={"group": list(data.groups)})


def average_theta(data: Counts, posterior: xr.Dataset) -> Averages:
    """Rao-Blackwellised: each draw contributes theta's conditional moments."""
    means, sds, errors = [], [], []
    for columns, alpha, beta in by_feature(data, posterior):
        counts = data.matrix[:, columns].toarray()
        mean, sd, error = _weighted_theta(counts, alpha, beta, np.full(len(alpha), 1 / len(alpha)))
        means.append(mean)
        sds.append(sd)
        errors.append(error)
    return Averages(*(labelled(data, theta=parts) for parts in (means, sds, errors)))


def _weighted_theta(
    counts: np.ndarray, alpha: np.ndarray, beta: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean = theta_mean(counts, alpha, weights, beta)
    runs = [run for run in batches(len(alpha)) if weights[run].sum() > 0]
    deviations = (
        (theta_mean(counts, alpha[run], weights[run] / weights[run].sum(), beta[run]) - mean)
        * (len(runs) * weights[run].sum())
        for run in runs
    )
    return mean, theta_sd(counts, alpha, weights, beta, beta**2), batch_error(deviations)


def _add_log_likelihood(counts: sparse.csr_array, draws: FeatureDraws, into: np.ndarray) -> None:
    """Add each group's log likelihood to an array by draw and group."""
    cells = counts.tocoo()
    pairs, pair_of = np.unique(
        np.column_stack([cells.col, cells.data]), axis=0, return_inverse=True
    )
    uses = sparse.csr_array(
        (np.ones(cells.nnz), (cells.row, pair_of)), (cells.shape[0], len(pairs))
    )
    sizes, size_of = np.unique(counts.sum(axis=1).astype(float), return_inverse=True)
    for run in batches(len(into)):
        log_alpha = np.log(draws.alpha[run, None])
        log_a = log_alpha + np.log(draws.beta[run][:, pairs[:, 0]])
        into[run] += log_multichoose_each(log_a, pairs[:, 1].astype(float)) @ uses.T
        into[run] -= log_multichoose_each(log_alpha, sizes)[:, size_of]


def log_likelihood(data: Counts, posterior: xr.Dataset) -> xr.Dataset:
    """Of each group with its theta integrated out, so that `az.loo` leaves out whole groups."""
    groups, counts = data.observed_groups()
    kept = thinned_for_pointwise(posterior, len(groups))
    shape = (kept.sizes["chain"], kept.sizes["draw"], len(groups))
    values = np.zeros((shape[0] * shape[1], len(groups)))
    for draws in by_feature(data, kept):
        _add_log_likelihood(counts[:, draws.columns], draws, values)
    coords = {"chain": kept["chain"], "draw": kept["draw"], "group": groups}
    return xr.Dataset({"counts": (tuple(coords), values.reshape(shape))}, coords=coords)


def predictive_checks(data: Counts, posterior: xr.Dataset, rng: np.random.Generator) -> xr.Dataset:
    """Replicates get new thetas, so that the checks test what is shared between groups."""

    def check(draws: FeatureDraws) -> xr.Dataset:
        def theta(at: int, groups: int) -> np.ndarray:
            return dirichlet_draws(rng, np.tile(draws.alpha[at] * draws.beta[at], (groups, 1)))

        return replicated_statistics(data.matrix[:, draws.columns], len(draws.alpha), theta, rng)

    checks = [check(draws) for draws in by_feature(data, posterior)]
    if not data.features:
        return checks[0]
    return xr.concat(checks, xr.DataArray(list(data.blocks), dims="feature", name="feature"))


def predict_groups(data: Counts, posterior: xr.Dataset, new: Counts) -> pd.DataFrame:
    """Each new group's theta. Weighting the draws lets the group inform alpha and beta too."""
    figures = np.empty((len(new.groups), len(data.categories), 3))
    fewest = np.inf
    for draws in by_feature(data, posterior):
        for row in range(len(new.groups)):
            counts = new.matrix[[row]][:, draws.columns]
            logs = np.zeros((len(draws.alpha), 1))
            _add_log_likelihood(counts, draws, logs)
            weights = softmax(logs[:, 0])
            fewest = min(fewest, 1 / (weights @ weights))
            found = _weighted_theta(counts.toarray(), draws.alpha, draws.beta, weights)
            figures[row, draws.columns] = np.concatenate(found).T
    index = pd.MultiIndex.from_product([new.groups, data.categories], names=["group", "category"])
    frame = pd.DataFrame(figures.reshape(-1, 3), index, ["probability", "sd", "mcse"])
    frame.insert(0, "seen", new.dense().ravel())
    frame.attrs["note"] = (
        "The estimated chance that the group's next observation is in each category, which is "
        "the mean of its theta, with theta's sd and the Monte Carlo error."
    )
    if fewest < _MIN_WEIGHTED_DRAWS:
        frame.attrs["note"] += (
            f" UNRELIABLE: a group is so unlike the fitted ones that only {fewest:.0f} draws bear "
            "on it. Add it to the data and fit again."
        )
    return frame
