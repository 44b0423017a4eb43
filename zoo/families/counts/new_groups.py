"""Predictions for groups that a fit has not seen."""

import math

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from zoo.data.counts import Counts
from zoo.families.counts.theta import FeatureDraws, theta_estimates
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.draws import batches, evenly_spaced
from zoo.numerics.variates import dirichlet_draws

_MIN_EFFECTIVE_DRAWS = 100
_WEIGHTS_AT_ONCE = 1_000_000
_MIN_SIMULATED_GROUPS = 1000
_MAX_SIMULATED_GROUPS = 20_000
_SIMULATED_CELLS = 2e7


def predicted_theta(features: list[FeatureDraws], new: Counts) -> pd.DataFrame:
    """Return the `theta_table` of new groups, each predicted as if it were the only one.

    The draws are weighted by a group's likelihood, so that it informs alpha and beta too.
    """
    table = new.dense()
    estimates = np.empty((*table.shape, 3))
    effective_draws = np.inf
    for draws in features:
        by_size = np.argsort(table[:, draws.columns].sum(axis=1))  # neighbours have equal cells
        parts = min(len(table), math.ceil(len(table) * len(draws.alpha) / _WEIGHTS_AT_ONCE))
        for rows in np.array_split(by_size, parts):
            counts = table[rows, draws.columns]
            weights = _importance_weights(counts, draws)
            effective_draws = min(effective_draws, 1 / np.vecdot(weights, weights).max())
            theta = theta_estimates(counts.astype(float), draws, weights)
            estimates[rows, draws.columns] = np.stack(theta, axis=-1)
    return theta_table(new, estimates, effective_draws)


def theta_table(new: Counts, estimates: np.ndarray, effective_draws: float) -> pd.DataFrame:
    """Return the table that `predict` gives for new groups.

    Parameters
    ----------
    new
        The groups' counts.
    estimates : (groups, categories, 3) array
        Theta's mean, its sd, and the Monte Carlo error of the mean.
    effective_draws
        The least effective number of draws behind any group. If it is small, the note warns.
    """
    index = pd.MultiIndex.from_product([new.groups, new.categories], names=["group", "category"])
    frame = pd.DataFrame(estimates.reshape(-1, 3), index, ["probability", "sd", "mcse"])
    frame.insert(0, "seen", new.dense().ravel())
    frame.attrs["note"] = (
        "The estimated probability that the group's next observation is in each category, which is "
        "the mean of its theta, with theta's sd and the Monte Carlo error."
    )
    if effective_draws < _MIN_EFFECTIVE_DRAWS:
        frame.attrs["note"] += (
            f" UNRELIABLE: a group is so unlike the fitted ones that only {effective_draws:.0f} "
            "draws bear on it. Add it to the data and fit again."
        )
    return frame


def predicted_counts(draws: FeatureDraws, size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return each category's count among `size` observations of a new group, by simulation.

    The columns are `expected`, `sd`, and the `lower` and `upper` ends of a central 95% interval.
    """
    _, alpha, beta = draws
    affordable = _SIMULATED_CELLS / beta.shape[1]
    groups = int(np.clip(affordable, _MIN_SIMULATED_GROUPS, _MAX_SIMULATED_GROUPS))
    chosen = np.resize(evenly_spaced(len(alpha), groups), groups)
    counts = rng.multinomial(size, dirichlet_draws(rng, alpha[chosen, None] * beta[chosen]))
    lower, upper = np.quantile(counts, [0.025, 0.975], axis=0, method="inverted_cdf")
    expected = size * beta.mean(axis=0)
    return pd.DataFrame(
        {"expected": expected, "sd": counts.std(axis=0), "lower": lower, "upper": upper}
    )


def _importance_weights(counts: np.ndarray, draws: FeatureDraws) -> np.ndarray:
    """Return each group's likelihood by draw, summing to 1. Equal cells are worked out once."""
    _, alpha, beta = draws
    rows, columns = counts.nonzero()
    distinct, cell_of = np.unique([columns, counts[rows, columns]], axis=1, return_inverse=True)
    cell_categories, cell_counts = distinct
    has_cell = sparse.csr_array(
        (np.ones(len(rows)), (rows, cell_of)), shape=(len(counts), len(cell_counts))
    )
    sizes, size_of = np.unique(counts.sum(axis=1).astype(float), return_inverse=True)
    log_likelihoods = -log_multichoose_each(np.log(alpha), sizes[:, None])[size_of]
    for run in batches(len(alpha)):
        log_a = (np.log(alpha[run]) + np.log(beta[run].T))[cell_categories]
        cell_terms = log_multichoose_each(log_a, cell_counts[:, None].astype(float))
        log_likelihoods[:, run] += has_cell @ cell_terms
    return softmax(log_likelihoods, axis=1)
