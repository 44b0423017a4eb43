"""Do the clusters describe the data, and are they groups or only pieces of one?

A Dirichlet process can fit any density with enough components, so a skewed or heavy-tailed group
passes the usual predictive checks, cut into several normals. What gives it away is that the pieces
run into each other with no valley between them.
"""

from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import betainc, expit, ndtri

from zoo.errors import listed
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.components import Components
from zoo.findings import Concern
from zoo.models.dp_mixture.parameters import Profiles
from zoo.numerics.draws import evenly_spaced, pooled

_REPLICATES, _MAX_ROWS, _MAX_CELLS, _MIN_ROWS = 400, 2000, 20_000, 10
_LEAST_SHARE, _LEAST_ROWS = 0.02, 3
_OVERLAP, _ROWS_OF_A_PIECE = 0.05, 10
_NO_VALLEY, _SHALLOW = 0.9, 0.6  # two equal normals leave these at about 2.4 and 3.1 sds apart


def _residuals(
    data: MixtureCases, components: Components, z: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return, by row and column, scores that are independent standard normals under the model."""
    scores = rng.standard_normal(data.cells.shape)  # which is all that a missing cell says
    x = components.filled_in(data.measurements, z, rng) - components.means[z]
    for k in np.unique(z):
        scores[np.ix_(z == k, data.normal)] = x[z == k] @ components.factors[k]
    # A discrete cell is placed at random within its step of the distribution function.
    counts, rest, r = data.counts, expit(-components.count_log_odds[z]), components.dispersion
    steps = [np.where(n > 0, betainc(r, n.clip(1), rest), 0) for n in (counts, counts + 1)]
    chances, ids = np.exp(components.log_levels), data.level_ids
    after = np.cumsum(chances, axis=1)[z[:, None], ids] - np.arange(ids.shape[1])
    below = np.hstack([steps[0], after - chances[z[:, None], ids]])
    placed = rng.uniform(size=below.shape) * (np.hstack([steps[1], after]) - below) + below
    discrete = np.r_[data.counted, data.levelled]
    seen = ~np.isnan(data.cells[:, discrete])
    scores[:, discrete] = np.where(seen, ndtri(placed.clip(1e-12, 1 - 1e-12)), scores[:, discrete])
    return scores


def _statistics(data: MixtureCases, scores: np.ndarray) -> dict[str, float]:
    standard, found = (scores - scores.mean(axis=0)) / scores.std(axis=0), {}
    if len(shaped := np.r_[data.normal, data.counted]):
        squares = standard[:, shaped] ** 2
        found["skewness"] = abs((squares * standard[:, shaped]).mean(axis=0)).max()
        found["kurtosis"] = (squares**2).mean()
    if len(data.counted):
        found["spread of counts"] = scores[:, data.counted].std()
    if len(data.columns) > max(1, len(data.normal)):
        found["correlation"] = abs(np.tril(standard.T @ standard, -1)).max() / len(scores)
    return found


def predictive_checks(data: MixtureCases, kept: xr.Dataset, rng: np.random.Generator) -> xr.Dataset:
    """Return statistics of the residuals within each draw's clusters, and those of replicates."""
    rows = np.sort(
        rng.permutation(len(data.rows))[: min(_MAX_ROWS, _MAX_CELLS // len(data.columns))]
    )
    z, some = pooled(kept["z"])[:, rows].astype(int), data.select(rows)
    if len(rows) < _MIN_ROWS or not _statistics(some, rng.standard_normal(some.cells.shape)):
        return xr.Dataset()
    # A large fit keeps few whole draws, and each then serves for several replicates.
    picks = np.resize(evenly_spaced(len(z), _REPLICATES), _REPLICATES)
    observed = pd.DataFrame(
        _statistics(some, _residuals(some, components, z[at], rng))
        for at, components in zip(picks, Components.each(kept, picks), strict=True)
    )
    replicated = [
        [*_statistics(some, rng.standard_normal(some.cells.shape)).values()] for _ in picks
    ]
    dims = "replicate", "statistic"
    return xr.Dataset(
        {"observed": (dims, observed.to_numpy()), "replicated": (dims, replicated)},
        {"statistic": list(observed)},
        {
            "note": "They are of residuals within clusters; skewness and correlation are the "
            "largest over the columns.",
            "upper_only": "skewness; correlation",
            "advice": "Transform or leave out the columns at fault, or see --normal and --counts.",
        },
    )


def _valley(
    pair: list[int], weights: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> float:
    """Return the mixture's least density between two peaks, over the lower peak's; 1 if one peak.

    The way between them is the ridgeline of Ray and Lindsay (2005), on which two normals have every
    peak and saddle. All the clusters count, since a third may fill the valley.
    """
    unit = np.sqrt(np.diagonal(covariances[pair[0]]))
    means = (means - means[pair[0]]) / unit
    precisions = np.linalg.inv(covariances / np.outer(unit, unit))
    along, (first, second) = expit(np.linspace(-10, 10, 101))[:, None, None], precisions[pair]
    mixed = (1 - along) * first + along * second
    gaps = np.linalg.solve(mixed, along * (second @ means[pair[1]])[:, None]).mT - means
    logs = np.linalg.slogdet(precisions)[1] - np.einsum("aki,kij,akj->ak", gaps, precisions, gaps)
    ridge = np.logaddexp.reduce(np.log(weights) + logs / 2, axis=1)
    peaks = np.minimum(np.maximum.accumulate(ridge), np.maximum.accumulate(ridge[::-1])[::-1])
    return float(np.exp((ridge - peaks).min()))


def is_sizeable(sizes: np.ndarray) -> np.ndarray:
    """Say which clusters are groups, and not a few stray rows."""
    typical = (sizes**2).sum() / sizes.sum()
    return sizes >= min(max(_LEAST_ROWS, _LEAST_SHARE * typical), sizes.max())


def separation(
    data: MixtureCases, kept: xr.Dataset, found: Profiles, finite: bool
) -> list[Concern]:
    """Return a concern if the best partition's clusters run into each other."""
    sizes = np.bincount(kept["cluster"].values)
    weights, means = found.weights.mean(axis=0), found.means.mean(axis=0)[:, data.normal]
    depths = {}
    for pair in combinations(np.flatnonzero(is_sizeable(sizes)).tolist(), 2):
        exchanged = (found.confusion[pair] + found.confusion[pair[::-1]]) / 2
        if exchanged > _OVERLAP * (least := sizes[list(pair)].min()):
            is_judged = len(data.normal) and not finite and least >= _ROWS_OF_A_PIECE
            parts = list(pair), weights, means, found.covariances
            depths[f"{pair[0] + 1} and {pair[1] + 1}"] = _valley(*parts) if is_judged else 0
    if shallow := [name for name, depth in depths.items() if depth > _SHALLOW]:
        # Two real groups often lie this close, but many such pairs are the tiles of a flat one.
        fails = len(shallow) > 1 or depths[shallow[0]] > _NO_VALLEY
        message = (
            f"No clear valley separates clusters {listed(shallow, 3)}, so they may be pieces of "
            "one skewed, flat or heavy-tailed group, and their number cannot be trusted. Transform "
            "such columns, as by a log, or say how many groups there are with --clusters."
        )
        return [Concern(message, fails, "fit")]
    message = f"Clusters {listed(list(depths), 3)} overlap, so see each row's certainty."
    return [Concern(message, False, "fit")] if depths else []
