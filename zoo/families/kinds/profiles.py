"""Draws of the kinds of the best partition, and the tables that describe them."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from zoo.data.counts import Counts
from zoo.families.kinds.parameters import log_weights
from zoo.families.partitions.matching import Matching
from zoo.numerics.draws import pooled

_TELLING_FOR_EACH_KIND = 5


class Profiles(NamedTuple):
    """The parameters of the best partition's kinds, whatever labels the draws gave them.

    Where a draw cuts a kind into several components, they are pooled by their weights.

    Attributes
    ----------
    alpha : (draws, kinds, features)
        The geometric mean of the components' concentrations.
    beta : (draws, kinds, categories)
        The mean of their profiles.
    sizes : (kinds,) int
        How many groups each kind has in the best partition.
    """

    alpha: np.ndarray
    beta: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, whole: xr.Dataset) -> Self:
        """Match each of a fit's whole draws to its best partition."""
        best = whole["kind"].values
        alphas = []
        betas = []
        draws = (pooled(whole[name]) for name in ("z", "v", "alpha", "beta"))
        for z, v, alpha, beta in zip(*draws, strict=True):
            matching = Matching.of(z, best, log_weights(v))
            log_alpha = np.log(alpha).reshape(len(beta), -1)
            alphas.append(np.exp(matching.proportions @ log_alpha[matching.occupied]))
            betas.append(matching.proportions @ beta[matching.occupied])
        return cls(np.array(alphas), np.array(betas), np.bincount(best))

    @property
    def numbers(self) -> range:
        """The kinds as users see them, from 1."""
        return range(1, len(self.sizes) + 1)


def _with_interval(draws: np.ndarray, index: dict[str, Any], **columns: np.ndarray) -> pd.DataFrame:
    """Return the columns and the draws' 95% interval, with a row for each pair of labels."""
    columns["lower"], columns["upper"] = np.quantile(draws, [0.025, 0.975], axis=0)
    rows = pd.MultiIndex.from_product(list(index.values()), names=list(index))
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, rows)


def concentrations(data: Counts, kinds: Profiles) -> pd.DataFrame:
    """Return the median and interval of alpha, by kind and, if there are several, by feature."""
    index = {"kind": kinds.numbers, "feature": list(data.blocks)}
    table = _with_interval(kinds.alpha, index, median=np.median(kinds.alpha, axis=0))
    return table if data.features else table.droplevel("feature")


def shares(data: Counts, kinds: Profiles) -> pd.DataFrame:
    """Return the mean and interval of beta, by kind and category."""
    index = {"kind": kinds.numbers, "category": data.categories}
    return _with_interval(kinds.beta, index, mean=kinds.beta.mean(axis=0))


def telling_categories(data: Counts, kinds: Profiles) -> pd.DataFrame:
    """Return for each kind the categories whose share most surely exceeds that in the others."""
    count = len(kinds.sizes)
    # The other kinds count by their sizes. A lone kind is compared with itself, so nothing tells.
    others = kinds.sizes * (1 - np.eye(count)) if count > 1 else np.ones((1, 1))
    beta_elsewhere = (others / others.sum(axis=1, keepdims=True)) @ kinds.beta
    share = kinds.beta.mean(axis=0)
    elsewhere = beta_elsewhere.mean(axis=0)
    table = _with_interval(
        kinds.beta - beta_elsewhere,
        {"kind": kinds.numbers, "category": data.categories},
        share=share,
        elsewhere=elsewhere,
        excess=share - elsewhere,
    )
    table = table[table["lower"] > 0].sort_values(["kind", "lower"], ascending=[True, False])
    return table.groupby("kind").head(_TELLING_FOR_EACH_KIND)
