"""New rows: their density, their cluster, and their missing cells."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from zoo.blocks.draws import batch_error, batches, evenly_spaced, pooled
from zoo.data.records.records import Records
from zoo.models.dp_mixture import exact
from zoo.models.dp_mixture.components import Components, level_ids
from zoo.models.dp_mixture.partition import overlaps
from zoo.models.dp_mixture.priors import Priors
from zoo.support.progress import progress

_WORK = 1e9
_FEWEST_DRAWS = 40
_ROWS_AT_ONCE = 2000
_MAX_EXACT_ROWS, _MAX_EXACT_SUMS = 12, 60


def affordable_draws(new: Records, priors: Priors) -> int:
    cells = 4 + len(new.numeric) + len(new.levels)
    return int(_WORK / (len(new.rows) * priors.truncation * cells))


def log_likelihood(
    data: Records, priors: Priors, kept: xr.Dataset, picks: np.ndarray
) -> np.ndarray:
    """By draw and row."""
    x, levels = priors.standardised(data), level_ids(data)
    logs = [logsumexp(c.given(x, levels).log_joint, axis=1) for c in Components.each(kept, picks)]
    return np.array(logs) + priors.log_jacobians(data)


def predict(new: Records, priors: Priors, kept: xr.Dataset) -> pd.DataFrame:
    z = pooled(kept["z"])
    picks = evenly_spaced(len(z), max(_FEWEST_DRAWS, affordable_draws(new, priors)))
    # A component stands for the best partition's clusters in proportion to the rows it shares.
    tables = np.array([overlaps(z[at], kept["cluster"].values, priors.truncation) for at in picks])
    sizes = tables.sum(axis=2, keepdims=True)
    meanings = np.concatenate([tables / np.maximum(sizes, 1), sizes == 0], axis=2)
    parts = []
    with progress("Predicting", len(new.rows)) as advance:
        for start in range(0, len(new.rows), _ROWS_AT_ONCE):
            rows = new.select(np.arange(start, min(start + _ROWS_AT_ONCE, len(new.rows))))
            parts.append(_predict_rows(rows, priors, list(Components.each(kept, picks)), meanings))
            advance(len(rows.rows))
    return pd.concat(parts)


def _predict_rows(
    new: Records, priors: Priors, draws: list[Components], meanings: np.ndarray
) -> pd.DataFrame:
    x, levels = priors.standardised(new), level_ids(new)
    gaps, asks_levels = np.isnan(x), (new.codes < 0).any()
    logs = np.empty((len(draws), len(x)))
    so_far, averages = np.full(len(x), -np.inf), [np.zeros(1)] * 4
    for at, (components, meaning) in enumerate(zip(draws, meanings, strict=True)):
        given = components.given(x, levels, moments=bool(gaps.any()))
        logs[at] = logsumexp(given.log_joint, axis=1)
        # A draw counts by how well it explains the row's observed cells.
        total = np.logaddexp(so_far, logs[at])
        weights = np.exp(given.log_joint - total[:, None])
        terms = [
            weights @ meaning,
            weights @ np.exp(components.log_levels[:, : new.level_starts[-1] * asks_levels]),
            np.einsum("rk,rkj->rj", weights, given.means),
            np.einsum("rk,rkj->rj", weights, given.variances + given.means**2),
        ]
        fading, so_far = np.exp(so_far - total)[:, None], total
        averages = [average * fading + term for average, term in zip(averages, terms, strict=True)]
    membership, chances, means, squares = averages

    log_density = so_far - np.log(len(draws))
    ratios = (np.exp(logs[run] - log_density).mean(axis=0) - 1 for run in batches(len(draws)))
    columns = {
        "log_density": log_density + priors.log_jacobians(new),
        "mcse": batch_error(ratios),
        "cluster": membership[:, :-1].argmax(axis=1) + 1,
        "new_cluster": membership[:, -1],
    }
    for j in np.flatnonzero(gaps.any(axis=0)).tolist():
        unit = np.where(gaps[:, j], np.sqrt(priors.scale[j]), np.nan)
        columns[f"mean[{new.numeric[j]}]"] = priors.mean[j] + unit * means[:, j]
        columns[f"sd[{new.numeric[j]}]"] = unit * np.sqrt(np.maximum(squares - means**2, 0))[:, j]
    for j, (name, labels) in enumerate(new.levels.items()):
        for code, label in enumerate(labels if (asked := new.codes[:, j] < 0).any() else ()):
            columns[f"P({name}={label})"] = np.where(
                asked, chances[:, new.level_starts[j] + code], np.nan
            )
    columns |= {f"cluster_{k + 1}": share for k, share in enumerate(membership.T[:-1])}
    return pd.DataFrame(columns, pd.Index(new.rows, name="row"))


def exact_predictions(data: Records, new: Records, priors: Priors) -> pd.DataFrame:
    """Ratios of evidences, with and without each new row; no columns if that would be slow."""
    found = pd.DataFrame(index=pd.Index(new.rows, name="row"))
    sums = len(new.rows) + ((new.codes < 0) @ np.diff(new.level_starts)).sum()
    if len(data.rows) > _MAX_EXACT_ROWS or sums > _MAX_EXACT_SUMS or not exact.covers(data):
        return found

    def log_evidence(values: np.ndarray, codes: np.ndarray) -> float:
        values, codes = np.vstack([data.values, values]), np.vstack([data.codes, codes])
        joined = replace(data, rows=(*data.rows, "")[: len(values)], values=values, codes=codes)
        evidence = exact.posterior(joined, priors).evidence if exact.covers(joined) else None
        return evidence.value if evidence else np.nan

    before = log_evidence(new.values[:0], new.codes[:0])
    for row, values, codes in zip(new.rows, new.values, new.codes, strict=True):
        after = log_evidence(values, codes)
        found.loc[row, "exact_log_density"] = after - before
        for j, (name, labels) in enumerate(new.levels.items()):
            for code, label in enumerate(labels if codes[j] < 0 else ()):
                filled = np.where(np.arange(len(codes)) == j, code, codes)
                found.loc[row, f"exact_P({name}={label})"] = np.exp(
                    log_evidence(values, filled) - after
                )
    return found
