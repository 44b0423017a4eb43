"""The tables and the verdict of a mixture."""

import numpy as np
import pandas as pd
import xarray as xr

from zoo.blocks.draws import batch_error, batches, evenly_spaced, pooled
from zoo.contract import Concern, Table
from zoo.data.records.records import Records
from zoo.models.dp_mixture import crp
from zoo.models.dp_mixture.components import Components
from zoo.models.dp_mixture.priors import Priors

_TRUNCATION_THAT_MATTERS = 0.01
_GRID_POINTS, _DRAWS_FOR_BANDS = 120, 400


def tables(data: Records, priors: Priors, posterior: xr.Dataset, kept: xr.Dataset) -> list[Table]:
    counts = pooled(posterior["n_clusters"])
    seen = np.unique(counts)
    hits = counts[:, None] == seen
    errors = batch_error(hits[run].mean(axis=0) - hits.mean(axis=0) for run in batches(len(hits)))
    by_count = pd.DataFrame(
        {"probability": hits.mean(axis=0), "mcse": errors}, pd.Index(seen, name="clusters")
    )
    note = "Occupied clusters, however small, so this is often more than the groups one would name."
    if priors.alpha:
        note += f" The prior expects {crp.expected_clusters(len(data.rows), priors.alpha):.3g}."
    rows = pd.DataFrame(
        {"cluster": kept["cluster"].values + 1, "certainty": kept["certainty"].values},
        pd.Index(data.rows, name="row"),
    )
    found = [
        Table("n_clusters", "Number of clusters", by_count, note),
        Table(
            "clusters",
            "The best single partition",
            _profiles(data, rows),
            "It has the least expected variation of information that a greedy search found. "
            "Shown: its rows' means, and their commonest categories.",
        ),
        Table(
            "rows",
            "Each row's cluster",
            rows,
            "Certainty is the share of a row's companions in a draw that are in its cluster here.",
            rows_shown=5,
        ),
    ]
    if data.numeric:
        found.append(
            Table("density", "Predictive density", _densities(data, priors, kept), rows_shown=0)
        )
    return found


def _profiles(data: Records, rows: pd.DataFrame) -> pd.DataFrame:
    def commonest(cells: pd.Series) -> str:
        shares = cells.value_counts(normalize=True)
        return f"{shares.index[0]} {shares.iloc[0]:.0%}" if cells.notna().any() else ""

    summaries = dict.fromkeys(data.numeric, "mean") | dict.fromkeys(data.levels, commonest)
    frame = data.to_frame().astype(dict.fromkeys(data.levels, object))
    profiles = frame.groupby(rows["cluster"]).agg(summaries)
    profiles.columns = [f"{'mean' if c in data.numeric else 'mode'}[{c}]" for c in profiles]
    return rows.groupby("cluster")["certainty"].agg(rows="size", certainty="mean").join(profiles)


def _densities(data: Records, priors: Priors, kept: xr.Dataset) -> pd.DataFrame:
    """Each numeric column's density, with a pointwise 95% band."""
    x = priors.standardised(data)
    margin = 0.5 * data.spreads / np.sqrt(priors.scale)
    grid = np.linspace(np.nanmin(x, axis=0) - margin, np.nanmax(x, axis=0) + margin, _GRID_POINTS)
    curves = []
    total = kept.sizes["chain"] * kept.sizes["draw"]
    for components in Components.each(kept, evenly_spaced(total, _DRAWS_FOR_BANDS)):
        means, roots = components.moments()
        variances = (roots**2).sum(axis=1)
        bells = np.exp(-((grid[:, None] - means) ** 2) / (2 * variances)) / np.sqrt(variances)
        curves.append(np.exp(components.log_weights) @ bells / np.sqrt(2 * np.pi * priors.scale))
    lower, upper = np.quantile(curves, [0.025, 0.975], axis=0)
    columns = {"value": priors.mean + grid * np.sqrt(priors.scale), "density": np.mean(curves, 0)}
    columns |= {"lower": lower, "upper": upper}
    index = pd.Index(data.numeric, name="column").repeat(_GRID_POINTS)
    return pd.DataFrame({name: values.T.ravel() for name, values in columns.items()}, index)


def truncation_concern(priors: Priors, posterior: xr.Dataset) -> Concern:
    """Given that the last component is empty, the posterior is exactly the untruncated one's."""
    used = posterior["last_used"].values
    if used.mean() > _TRUNCATION_THAT_MATTERS:
        return Concern(
            f"The truncation matters: the last of {priors.truncation} components holds rows in "
            f"{used.mean():.0%} of draws, so this is not a Dirichlet process. Raise --truncation.",
            fails=True,
        )
    return Concern(
        f"The truncation does not matter: the last of {priors.truncation} components holds rows "
        f"in {used.sum()} of {used.size:,} draws.",
        fails=False,
    )
