"""Predictive checks of a mixture: are the residuals within its clusters standard normal?"""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.components import Components
from zoo.numerics.draws import evenly_spaced, pooled

_REPLICATES = 400
_MIN_ROWS = 10
_MAX_ROWS = 2000
_MAX_CELLS = 20_000


def _residuals(
    data: MixtureCases, draw: Components, z: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return, by row and column, scores that are independent standard normals under the model."""
    scores = rng.standard_normal(data.cells.shape)  # which is all that a missing cell says
    for continuous in data.continuous:
        scores[:, continuous.places] = continuous.residuals(draw.arrays, z, rng)
    if data.discrete:
        # A discrete cell is placed at random within its step of the distribution function.
        places = np.concatenate([columns.places for columns in data.discrete])
        steps = [columns.cumulative(draw.arrays, z) for columns in data.discrete]
        below, up_to = np.concatenate(steps, axis=-1)
        quantiles = rng.uniform(size=below.shape) * (up_to - below) + below
        placed = ndtri(quantiles.clip(1e-12, 1 - 1e-12))
        scores[:, places] = np.where(np.isnan(data.cells[:, places]), scores[:, places], placed)
    return scores


def _statistics(data: MixtureCases, scores: np.ndarray) -> dict[str, float]:
    standard = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    statistics = {}
    if with_shape := [columns.places for columns in data.column_types if columns.has_shape]:
        shaped = standard[:, np.concatenate(with_shape)]
        squares = shaped**2
        statistics["skewness"] = abs((squares * shaped).mean(axis=0)).max()
        statistics["kurtosis"] = (squares**2).mean()
    for columns in data.column_types:
        statistics |= columns.residual_statistics(scores[:, columns.places])
    # The model fits the correlations among measurements, so only others can be amiss.
    if len(data.columns) > max(1, len(data.measurements)):
        statistics["correlation"] = abs(np.tril(standard.T @ standard, -1)).max() / len(scores)
    return statistics


def predictive_checks(data: MixtureCases, kept: xr.Dataset, rng: np.random.Generator) -> xr.Dataset:
    """Return statistics of the residuals within each kept draw's clusters, and of replicates."""
    most_rows = min(_MAX_ROWS, _MAX_CELLS // len(data.columns))
    rows = np.sort(rng.permutation(len(data.rows))[:most_rows])
    z = pooled(kept["z"])[:, rows].astype(int)
    subset = data.select(rows)

    def replicate() -> dict[str, float]:
        return _statistics(subset, rng.standard_normal(subset.cells.shape))

    if len(rows) < _MIN_ROWS or not replicate():
        return xr.Dataset()
    # A large fit keeps few whole draws, and each then serves for several replicates.
    picks = np.resize(evenly_spaced(len(z), _REPLICATES), _REPLICATES)
    observed = pd.DataFrame(
        _statistics(subset, _residuals(subset, draw, z[pick], rng))
        for pick, draw in zip(picks, Components.from_kept(kept, picks), strict=True)
    )
    replicated = [list(replicate().values()) for _ in picks]
    dims = "replicate", "statistic"
    return xr.Dataset(
        {"observed": (dims, observed.to_numpy()), "replicated": (dims, replicated)},
        {"statistic": list(observed)},
        {
            "note": "They are of residuals within clusters; skewness and correlation are the "
            "largest over the columns.",
            "upper_only": "skewness; correlation",
        },
    )
