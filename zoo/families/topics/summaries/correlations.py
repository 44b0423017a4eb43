"""Which topics share documents more, or less, than unrelated topics would.

Shares sum to 1, so their plain correlations are negative even if topics are unrelated. Unrelated
topics are taken to have E[theta_j theta_k] = a_j a_k for all j != k, as under any Dirichlet
distribution: the quasi-independence of a table without its diagonal (Goodman 1968). What is
reported is the excess over that, divided by the two sds.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from zoo.families.topics.summaries.assigned import Assigned

LEAST_TOPICS = 3
LEAST_DOCUMENTS = 20
_MOST_TOPICS = 100
_REPLICATES = 192
_SCALING_ROUNDS = 40


def table(
    topics: xr.Dataset, assigned: Assigned, alphas: Iterable[np.ndarray], rng: np.random.Generator
) -> pd.DataFrame:
    """Return a row for each pair of topics that are not empty, the highest of reliable pairs first.

    The intervals are over draws of the proportions, and a Bayesian bootstrap of whole documents.
    `alphas` yields the alpha of every fitted document, in each draw that the fit kept whole.
    """
    count = topics.sizes["topic"]
    status = topics["status"].values
    shown = np.flatnonzero(status != "empty")[:_MOST_TOPICS]
    first, second = np.triu_indices(len(shown), 1)
    wholes = assigned.wholes.max() + 1
    chosen = (alpha for sample, alpha in enumerate(alphas) if sample in assigned.samples)
    per_sample = _REPLICATES // len(assigned.z)
    replicates = []
    for z, alpha in zip(assigned.z, chosen, strict=True):
        counts = np.bincount(assigned.documents * count + z, minlength=len(assigned.rows) * count)
        shapes = counts.reshape(-1, count) + (alpha[assigned.rows] if alpha.ndim > 1 else alpha)
        theta = rng.gamma(shapes)
        theta = (theta / theta.sum(axis=1, keepdims=True))[:, shown]
        for _ in range(per_sample):
            weights = rng.exponential(size=wholes)[assigned.wholes]
            replicates.append(correlations(theta, weights / weights.sum())[:, first, second])
    # A chain that holds two topics as one puts them in the same documents, whatever is true.
    merged_with = topics["merged_with"].values[topics["sample_chain"].values[assigned.samples]]
    left = shown[first]
    right = shown[second]
    is_merged = (merged_with[:, left] == right + 1) | (merged_with[:, right] == left + 1)
    is_left_out = np.repeat(is_merged & ~is_merged.all(axis=0), per_sample, axis=0)
    kept = np.where(is_left_out[:, None], np.nan, replicates)
    mean, plain = np.nanmean(kept, axis=0)
    lower, upper = np.nanquantile(kept[:, 0], [0.025, 0.975], axis=0, method="weibull")
    is_reliable = status[shown] == "reliable"
    columns = {
        "other": right + 1,
        "mean": mean,
        "lower": lower,
        "upper": upper,
        "plain": plain,
        "reliable": is_reliable[first] & is_reliable[second],
    }
    frame = pd.DataFrame(columns, pd.Index(left + 1, name="topic"))
    return frame.sort_values(["reliable", "mean"], ascending=False)


def correlations(theta: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the excess and the plain correlations, of shape (2, topics, topics).

    `theta` has the shape (documents, topics), and the documents' `weights` sum to 1.
    """
    mean = weights @ theta
    products = theta.T * weights @ theta
    sd = np.sqrt(np.maximum(products.diagonal() - mean**2, 1e-30))
    with_others = products.sum(axis=1) - products.diagonal()
    scales = mean * np.sqrt(with_others.sum() / (mean @ (mean.sum() - mean)))
    # Three scales would fit the three pairs of three topics exactly, so those keep the Dirichlet's.
    for _ in range(_SCALING_ROUNDS if len(mean) > LEAST_TOPICS else 0):
        scales = np.sqrt(scales * with_others / (scales.sum() - scales))
    return (products - [np.outer(scales, scales), np.outer(mean, mean)]) / np.outer(sd, sd)
