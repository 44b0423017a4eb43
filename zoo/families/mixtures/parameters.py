"""The parameters of the best partition's clusters, whatever labels the draws gave them.

Here `kept` is a fit's group `mixture`: some whole draws, and the best partition.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.components import Components
from zoo.families.partitions.matching import Matching
from zoo.numerics.draws import evenly_spaced, pooled

_DRAWS_FOR_BANDS = 400


class Profiles(NamedTuple):
    """Each cluster's parameters. Where a draw cuts a cluster into components, they are pooled.

    Attributes
    ----------
    weights : (draw, cluster)
    means, sds : (draw, cluster, numeric column)
    probabilities : (draw, cluster, outcome)
    """

    weights: np.ndarray
    means: np.ndarray
    sds: np.ndarray
    probabilities: np.ndarray


def profiles(data: MixtureCases, kept: xr.Dataset) -> Profiles:
    """Return the clusters' parameters in every kept draw."""
    z = pooled(kept["z"])
    best = kept["cluster"].values
    by_draw = []
    for labels, draw in zip(z, Components.from_kept(kept, np.arange(len(z))), strict=True):
        matching = Matching.of(labels, best, draw.log_weights)
        components = draw.only(matching.occupied)
        proportions = matching.proportions
        moments = components.numeric_moments(data)
        means = proportions @ moments.means
        deviations = moments.means - means[:, None]
        sds = np.sqrt(np.einsum("ck,ckj->cj", proportions, moments.variances + deviations**2))
        probabilities = proportions @ components.outcome_probabilities(data)
        by_draw.append((matching.weights, means, sds, probabilities))
    return Profiles(*map(np.array, zip(*by_draw, strict=True)))


def parameter_table(data: MixtureCases, clusters: Profiles) -> pd.DataFrame:
    """Return each cluster's parameters, with their means and central 95% intervals."""
    names = ["weight", *(f"{part}[{name}]" for name in data.numeric for part in ("mean", "sd"))]
    names += [f"P({outcome.name})" for outcome in data.outcomes]
    moments = np.stack([clusters.means, clusters.sds], axis=-1).reshape(*clusters.weights.shape, -1)
    draws = np.concatenate([clusters.weights[..., None], moments, clusters.probabilities], axis=-1)
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    columns = {
        "parameter": names * len(lower),
        "mean": draws.mean(axis=0).ravel(),
        "lower": lower.ravel(),
        "upper": upper.ravel(),
    }
    numbers = pd.Index(range(1, len(lower) + 1), name="cluster")
    return pd.DataFrame(columns, numbers.repeat(len(names)))


def densities(data: MixtureCases, kept: xr.Dataset) -> pd.DataFrame:
    """Return each numeric column's density or probabilities, with a pointwise 95% band."""
    picks = evenly_spaced(kept.sizes["chain"] * kept.sizes["draw"], _DRAWS_FOR_BANDS)
    grids = {
        place: columns.grid(column)
        for columns in data.column_types
        for column, place in enumerate(columns.numeric_places)
    }
    places = range(len(data.numeric))
    curves = []
    for draw in Components.from_kept(kept, picks):
        logs: dict[int, np.ndarray] = {}
        for columns in data.column_types:
            its_grids = [grids[place] for place in columns.numeric_places]
            its_logs = columns.log_density_on(its_grids, draw.arrays)
            logs.update(zip(columns.numeric_places, its_logs, strict=True))
        weights = np.exp(draw.log_weights)
        curves.append(np.concatenate([np.exp(logs[place]) @ weights for place in places]))
    lower, upper = np.quantile(curves, [0.025, 0.975], axis=0)
    values = np.concatenate([grids[place] for place in places])
    index = pd.Index(data.numeric, name="column").repeat([len(grids[place]) for place in places])
    return pd.DataFrame(
        {"value": values, "density": np.mean(curves, 0), "lower": lower, "upper": upper}, index
    )


def descriptions(data: MixtureCases, clusters: pd.Series) -> pd.DataFrame:
    """Return the means and the commonest categories of the rows in each cluster."""

    def commonest(cells: pd.Series) -> str:
        shares = cells.value_counts(normalize=True)
        return f"{shares.index[0]} {shares.iloc[0]:.0%}" if cells.notna().any() else ""

    summaries = dict.fromkeys(data.numeric, "mean") | dict.fromkeys(data.levels, commonest)
    frame = data.to_frame().astype(dict.fromkeys(data.levels, object))
    table = frame.groupby(clusters).agg(summaries)
    table.columns = [f"{'mean' if name in data.numeric else 'mode'}[{name}]" for name in table]
    return table
