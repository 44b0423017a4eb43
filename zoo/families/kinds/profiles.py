"""Draws of the kinds of the best partition, and the tables that describe them."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from zoo.data.counts import Counts
from zoo.families.partitions.estimates import overlaps
from zoo.numerics.draws import pooled

_TELLING_FOR_EACH_KIND = 5


class Profiles(NamedTuple):
    """By draw and kind. In a draw, a kind is the component that holds most of its groups."""

    alpha: np.ndarray
    beta: np.ndarray
    sizes: np.ndarray
    """How many groups each kind has in the best partition."""

    @classmethod
    def of(cls, kept: xr.Dataset) -> Self:
        best, alpha, beta = kept["kind"].values, pooled(kept["alpha"]), pooled(kept["beta"])
        own = np.array([overlaps(z, best, beta.shape[1]).argmax(axis=0) for z in pooled(kept["z"])])
        draws = np.arange(len(own))[:, None]
        return cls(alpha[draws, own].reshape(*own.shape, -1), beta[draws, own], np.bincount(best))

    @property
    def numbers(self) -> range:
        return range(1, len(self.sizes) + 1)


def _with_interval(draws: np.ndarray, index: dict[str, Any], **columns: np.ndarray) -> pd.DataFrame:
    columns["lower"], columns["upper"] = np.quantile(draws, [0.025, 0.975], axis=0)
    rows = pd.MultiIndex.from_product(list(index.values()), names=list(index))
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, rows)


def concentrations(data: Counts, kinds: Profiles) -> pd.DataFrame:
    index = {"kind": kinds.numbers, "feature": list(data.blocks)}
    table = _with_interval(kinds.alpha, index, median=np.median(kinds.alpha, axis=0))
    return table if data.features else table.droplevel("feature")


def shares(data: Counts, kinds: Profiles) -> pd.DataFrame:
    index = {"kind": kinds.numbers, "category": data.categories}
    return _with_interval(kinds.beta, index, mean=kinds.beta.mean(axis=0))


def telling_categories(data: Counts, kinds: Profiles) -> pd.DataFrame:
    """Return for each kind the categories whose share most surely exceeds that in the others."""
    others = (
        kinds.sizes * (1 - np.eye(len(kinds.sizes))) if len(kinds.sizes) > 1 else np.ones((1, 1))
    )
    elsewhere = (others / others.sum(axis=1, keepdims=True)) @ kinds.beta
    share, rest = kinds.beta.mean(axis=0), elsewhere.mean(axis=0)
    index = {"kind": kinds.numbers, "category": data.categories}
    table = _with_interval(
        kinds.beta - elsewhere, index, share=share, elsewhere=rest, excess=share - rest
    )
    table = table[table["lower"] > 0].sort_values(["kind", "lower"], ascending=[True, False])
    return table.groupby("kind").head(_TELLING_FOR_EACH_KIND)
