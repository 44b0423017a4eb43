"""New rows: their density, their cluster, and their missing cells."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.components import Components
from zoo.families.partitions.estimates import overlaps
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled
from zoo.runtime.progress import progress

_WORK = 1e9
_FEWEST_DRAWS = 40
_ROWS_AT_ONCE = 2000
_MAX_EXACT_ROWS, _MAX_EXACT_SUMS = 12, 60


def affordable_draws(new: MixtureCases, kept: xr.Dataset) -> int:
    return int(_WORK / (len(new.rows) * kept.sizes["component"] * (4 + len(new.columns))))


def predict(new: MixtureCases, kept: xr.Dataset) -> pd.DataFrame:
    z = pooled(kept["z"])
    picks = evenly_spaced(len(z), max(_FEWEST_DRAWS, affordable_draws(new, kept)))
    # A component stands for the best partition's clusters in proportion to the rows it shares.
    best, count = kept["cluster"].values, kept.sizes["component"]
    tables = np.array([overlaps(z[at], best, count) for at in picks])
    sizes = tables.sum(axis=2, keepdims=True)
    meanings = np.concatenate([tables / np.maximum(sizes, 1), sizes == 0], axis=2)
    parts = []
    with progress("Predicting", len(new.rows)) as advance:
        for start in range(0, len(new.rows), _ROWS_AT_ONCE):
            rows = new.select(np.arange(start, min(start + _ROWS_AT_ONCE, len(new.rows))))
            parts.append(_predict_rows(rows, list(Components.each(kept, picks)), meanings))
            advance(len(rows.rows))
    return pd.concat(parts)


def _predict_rows(new: MixtureCases, draws: list[Components], meanings: np.ndarray) -> pd.DataFrame:
    gaps, asks_levels = np.isnan(new.values), (new.level_ids < 0).any()
    logs = np.empty((len(draws), len(gaps)))
    so_far, averages = np.full(len(gaps), -np.inf), [np.zeros(1)] * 4
    for at, (components, meaning) in enumerate(zip(draws, meanings, strict=True)):
        given = components.given(new, moments=bool(gaps.any()))
        logs[at] = logsumexp(given.log_joint, axis=1)
        # A draw counts by how well it explains the row's observed cells.
        total = np.logaddexp(so_far, logs[at])
        weights = np.exp(given.log_joint - total[:, None])
        moments = np.zeros((2, *gaps.shape))  # about the centres, which keeps their digits
        if gaps.any():
            means, variances = components.numeric_moments(new)
            means -= new.centres
            moments[:] = weights @ np.array([means, variances + means**2])
            means = given.means - new.centres[new.normal]
            both = np.array([means, given.variances + means**2])
            moments[..., new.normal] = np.einsum("rk,mrkj->mrj", weights, both)
        chances = weights @ np.exp(components.log_levels[:, : new.starts[-1] * asks_levels])
        terms = [weights @ meaning, chances, *moments]
        fading, so_far = np.exp(so_far - total)[:, None], total
        averages = [average * fading + term for average, term in zip(averages, terms, strict=True)]
    membership, chances, means, squares = averages

    log_density = so_far - np.log(len(draws))
    ratios = (np.exp(logs[run] - log_density).mean(axis=0) - 1 for run in batches(len(draws)))
    columns = {
        "log_density": log_density,
        "mcse": batch_error(ratios),
        "cluster": membership[:, :-1].argmax(axis=1) + 1,
        "new_cluster": membership[:, -1],
    }
    sds = np.sqrt(np.maximum(squares - means**2, 0))
    for j in np.flatnonzero(gaps.any(axis=0)).tolist():
        columns[f"mean[{new.numeric[j]}]"] = np.where(
            gaps[:, j], new.centres[j] + means[:, j], np.nan
        )
        columns[f"sd[{new.numeric[j]}]"] = np.where(gaps[:, j], sds[:, j], np.nan)
    asked = np.repeat(new.level_ids < 0, np.diff(new.starts), axis=1)
    for level, name in enumerate(new.level_names):
        if asked[:, level].any():
            columns[f"P({name})"] = np.where(asked[:, level], chances[:, level], np.nan)
    columns |= {f"cluster_{k + 1}": share for k, share in enumerate(membership.T[:-1])}
    return pd.DataFrame(columns, pd.Index(new.rows, name="row"))


def exact_predictions(
    data: MixtureCases, new: MixtureCases, log_evidence: Callable[[MixtureCases], float]
) -> pd.DataFrame:
    """Return ratios of evidences, with and without each new row; none if that would be slow."""
    found = pd.DataFrame(index=pd.Index(new.rows, name="row"))
    sums = len(new.rows) + ((new.level_ids < 0) @ np.diff(new.starts)).sum()
    if len(data.rows) > _MAX_EXACT_ROWS or sums > _MAX_EXACT_SUMS:
        return found
    if np.isnan(before := log_evidence(data)):
        return found
    longer = data.resized(len(data.rows) + 1)
    longer = replace(longer, dither=np.pad(data.dither, [(0, 1), (0, 0)]))
    owners, values = (
        np.repeat(new.levelled, np.diff(new.starts)),
        np.concatenate([[], *new.supports]),
    )
    for row, cells in zip(new.rows, new.cells, strict=True):
        after = log_evidence(longer.with_cells(np.vstack([data.cells, cells])))
        found.loc[row, "exact_log_density"] = after - before
        for name, column, value in zip(new.level_names, owners, values, strict=True):
            if np.isnan(cells[column]):
                filled = np.where(np.arange(len(cells)) == column, value, cells)
                joined = longer.with_cells(np.vstack([data.cells, filled]))
                found.loc[row, f"exact_P({name})"] = np.exp(log_evidence(joined) - after)
    return found
