"""The parameters of the best partition's clusters, whatever labels the draws gave them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from zoo.families.mixtures.cases import COUNT, NORMAL, MixtureCases
from zoo.families.mixtures.components import Components
from zoo.families.partitions.matching import Matching
from zoo.numerics.draws import evenly_spaced, pooled

_GRID_POINTS, _DRAWS_FOR_BANDS = 120, 400


class Profiles(NamedTuple):
    """By draw and cluster. Where a draw cuts a cluster into components, they are pooled."""

    weights: np.ndarray
    means: np.ndarray
    """Then by numeric column."""
    sds: np.ndarray
    chances: np.ndarray
    """Then by level."""
    covariances: np.ndarray
    """By cluster alone: the posterior mean for the normal columns."""
    confusion: np.ndarray
    """By cluster and cluster: how many rows of the first a draw puts in the second, on average."""


def profiles(data: MixtureCases, kept: xr.Dataset) -> Profiles:
    z, best = pooled(kept["z"]), kept["cluster"].values
    by_draw, covariances, confusion = [], np.zeros(()), np.zeros(())
    for labels, whole in zip(z, Components.each(kept, np.arange(len(z))), strict=True):
        matching = Matching.of(labels, best, whole.log_weights)
        components = whole.only(matching.occupied)
        parts = matching.proportions
        means, variances = components.numeric_moments(data)
        gaps = means - (parts @ means)[:, None]
        sds = np.sqrt(np.einsum("ck,ckj->cj", parts, variances + gaps**2))
        by_draw.append(
            (matching.weights, parts @ means, sds, parts @ np.exp(components.log_levels))
        )
        gaps = gaps[..., data.normal]
        between = (parts[..., None] * gaps).mT @ gaps
        covariances = covariances + np.tensordot(parts, components.covariances, 1) + between
        confusion = confusion + matching.confusion
    weights, means, sds, chances = map(np.array, zip(*by_draw, strict=True))
    return Profiles(weights, means, sds, chances, covariances / len(z), confusion / len(z))


def parameter_table(data: MixtureCases, found: Profiles) -> pd.DataFrame:
    """Return each cluster's parameters, with their means and central 95% intervals."""
    names = ["weight", *(f"{part}[{name}]" for name in data.numeric for part in ("mean", "sd"))]
    names += [f"P({name})" for name in data.level_names]
    moments = np.stack([found.means, found.sds], axis=-1).reshape(*found.weights.shape, -1)
    draws = np.concatenate([found.weights[..., None], moments, found.chances], axis=-1)
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    columns = {"mean": draws.mean(axis=0), "lower": lower, "upper": upper}
    clusters = pd.Index(range(1, len(lower) + 1), name="cluster").repeat(len(names))
    frame = {"parameter": names * len(lower)} | {k: v.ravel() for k, v in columns.items()}
    return pd.DataFrame(frame, clusters)


def densities(data: MixtureCases, kept: xr.Dataset) -> pd.DataFrame:
    """Return each numeric column's density or probabilities, with a pointwise 95% band."""
    picks = evenly_spaced(kept.sizes["chain"] * kept.sizes["draw"], _DRAWS_FOR_BANDS)
    grids = [_grid(data, j) for j in range(len(data.numeric))]
    curves = []
    for components in Components.each(kept, picks):
        (means, variances), parts = components.numeric_moments(data), []
        for j, (grid, likelihood) in enumerate(zip(grids, data.likelihoods, strict=True)):
            among = data.likelihoods[:j].count(likelihood)
            if likelihood == NORMAL:
                squares = (grid[:, None] - means[:, j]) ** 2 / variances[:, j]
                logs = -(squares + np.log(2 * np.pi * variances[:, j])) / 2
            elif likelihood == COUNT:
                logs = components.log_count_chances(among, grid)
            else:
                logs = components.log_levels[:, data.starts[among] : data.starts[among + 1]].T
            parts.append(np.exp(logs) @ np.exp(components.log_weights))
        curves.append(np.concatenate(parts))
    lower, upper = np.quantile(curves, [0.025, 0.975], axis=0)
    columns = {"value": np.concatenate(grids), "density": np.mean(curves, 0)}
    index = pd.Index(data.numeric, name="column").repeat([len(grid) for grid in grids])
    return pd.DataFrame(columns | {"lower": lower, "upper": upper}, index)


def _grid(data: MixtureCases, j: int) -> np.ndarray:
    low, high, margin = (
        np.nanmin(data.values[:, j]),
        np.nanmax(data.values[:, j]),
        data.spreads[j] / 2,
    )
    if data.likelihoods[j] == NORMAL:
        return np.linspace(low - margin, high + margin, _GRID_POINTS)
    if data.likelihoods[j] == COUNT:
        return np.unique(np.linspace(0, high + margin, _GRID_POINTS).round())
    return data.ratings[j][~np.isnan(data.ratings[j])]
