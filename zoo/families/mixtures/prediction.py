"""New rows: their density, their cluster, and their missing cells."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.components import Components
from zoo.families.mixtures.exact import Enumeration
from zoo.families.partitions.estimates import overlaps
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled
from zoo.runtime.progress import progress

_WORK = 1e9
_FEWEST_DRAWS = 40
_ROWS_AT_ONCE = 2000
_MAX_EXACT_ROWS = 12
_MAX_EXACT_SUMS = 60


class _Expected(NamedTuple):
    """Expectations for each row, given its observed cells."""

    membership: np.ndarray
    """By cluster of the best partition, and last for a new one."""
    probabilities: np.ndarray
    """By outcome; no columns if no row needs them."""
    means: np.ndarray
    squares: np.ndarray
    """By numeric column, about its centre, which keeps their digits."""


def affordable_draws(new: MixtureCases, kept: xr.Dataset) -> int:
    """Return under how many draws these rows can be weighed in a few seconds."""
    return int(_WORK / (len(new.rows) * kept.sizes["component"] * (4 + len(new.columns))))


def predict(new: MixtureCases, kept: xr.Dataset) -> pd.DataFrame:
    """Return each row's log density, cluster and missing cells, from a fit's group `mixture`."""
    z = pooled(kept["z"])
    picks = evenly_spaced(len(z), max(_FEWEST_DRAWS, affordable_draws(new, kept)))
    # A component stands for the best partition's clusters in proportion to the rows it shares.
    best = kept["cluster"].values
    shared = np.array([overlaps(z[pick], best, kept.sizes["component"]) for pick in picks])
    sizes = shared.sum(axis=2, keepdims=True)
    meanings = np.concatenate([shared / np.maximum(sizes, 1), sizes == 0], axis=2)
    tables = []
    with progress("Predicting", len(new.rows)) as advance:
        for start in range(0, len(new.rows), _ROWS_AT_ONCE):
            rows = new.select(np.arange(start, min(start + _ROWS_AT_ONCE, len(new.rows))))
            tables.append(
                _table(rows, *_average(rows, Components.from_kept(kept, picks), meanings))
            )
            advance(len(rows.rows))
    return pd.concat(tables)


def _missing_outcomes(new: MixtureCases) -> np.ndarray:
    """Say, by row and outcome, whether the outcome's cell is missing."""
    return np.isnan(new.cells[:, [outcome.column for outcome in new.outcomes]])


def _average(
    new: MixtureCases, draws: Iterable[Components], meanings: np.ndarray
) -> tuple[np.ndarray, _Expected]:
    """Return the log densities, of shape (draw, row), and expectations over the draws."""
    needs_moments = np.isnan(new.values).any()
    outcomes = len(new.outcomes) if _missing_outcomes(new).any() else 0
    logs = np.empty((len(meanings), len(new.rows)))
    log_total = np.full(len(new.rows), -np.inf)
    averages = [np.zeros(1)] * len(_Expected._fields)
    for draw, components in enumerate(draws):
        if needs_moments:
            predictions = [columns.predict(components.arrays) for columns in new.column_types]
            log_joint = components.log_weights + sum(density for density, _ in predictions)
        else:
            predictions = []
            log_joint = components.log_joint(new)
        # A draw counts by how well it explains the row's observed cells.
        logs[draw] = logsumexp(log_joint, axis=1)
        log_earlier = log_total
        log_total = np.logaddexp(log_earlier, logs[draw])
        weights = np.exp(log_joint - log_total[:, None])

        means, squares = np.zeros((2, *new.values.shape))
        for columns, (_, moments) in zip(new.column_types, predictions, strict=False):
            places = columns.numeric_places
            centred = moments.means - new.centres[places]
            means[:, places] = (weights[:, None] @ centred)[:, 0]
            squares[:, places] = (weights[:, None] @ (moments.variances + centred**2))[:, 0]
        probabilities = weights @ components.outcome_probabilities(new)[:, :outcomes]
        terms = _Expected(weights @ meanings[draw], probabilities, means, squares)
        fading = np.exp(log_earlier - log_total)[:, None]
        averages = [average * fading + term for average, term in zip(averages, terms, strict=True)]
    return logs, _Expected(*averages)


def _table(new: MixtureCases, logs: np.ndarray, expected: _Expected) -> pd.DataFrame:
    log_density = logsumexp(logs, axis=0) - np.log(len(logs))
    ratios = (np.exp(logs[run] - log_density).mean(axis=0) - 1 for run in batches(len(logs)))
    columns = {
        "log_density": log_density,
        "mcse": batch_error(ratios),
        "cluster": expected.membership[:, :-1].argmax(axis=1) + 1,
        "new_cluster": expected.membership[:, -1],
    }
    means = new.centres + expected.means
    sds = np.sqrt(np.maximum(expected.squares - expected.means**2, 0))
    for j, missing in enumerate(np.isnan(new.values).T):
        if missing.any():
            columns[f"mean[{new.numeric[j]}]"] = np.where(missing, means[:, j], np.nan)
            columns[f"sd[{new.numeric[j]}]"] = np.where(missing, sds[:, j], np.nan)
    for j, missing in enumerate(_missing_outcomes(new).T):
        if missing.any():
            name = f"P({new.outcomes[j].name})"
            columns[name] = np.where(missing, expected.probabilities[:, j], np.nan)
    columns |= {f"cluster_{k + 1}": share for k, share in enumerate(expected.membership.T[:-1])}
    return pd.DataFrame(columns, pd.Index(new.rows, name="row"))


def exact_predictions(fitted: Enumeration, new: MixtureCases) -> pd.DataFrame:
    """Return ratios of evidences, with and without each new row; none if that would be slow."""
    data = fitted.data
    table = pd.DataFrame(index=pd.Index(new.rows, name="row"))
    sums = len(new.rows) + _missing_outcomes(new).sum()
    is_slow = len(data.rows) > _MAX_EXACT_ROWS or sums > _MAX_EXACT_SUMS or fitted.learned_sizes
    if is_slow or not fitted.is_in_reach:
        return table
    longer = replace(data.resized(len(data.rows) + 1), dither=np.pad(data.dither, [(0, 1), (0, 0)]))

    def log_evidence_with(cells: np.ndarray) -> float:
        return _log_evidence(
            replace(fitted, data=longer.with_cells(np.vstack([data.cells, cells])))
        )

    before = _log_evidence(fitted)
    for row, cells in zip(new.rows, new.cells, strict=True):
        after = log_evidence_with(cells)
        table.loc[row, "exact_log_density"] = after - before
        for name, column, value in new.outcomes:
            if np.isnan(cells[column]):
                filled = np.where(np.arange(len(cells)) == column, value, cells)
                table.loc[row, f"exact_P({name})"] = np.exp(log_evidence_with(filled) - after)
    return table


def _log_evidence(enumeration: Enumeration) -> float:
    evidence = enumeration.posterior().evidence if enumeration.is_in_reach else None
    return evidence.value if evidence else np.nan
