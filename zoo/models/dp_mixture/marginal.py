"""log p(rows, assignments | hyperparameters) in PyTensor, for NUTS to update any of them by."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt

from zoo.distributions.normal_wishart import log_determinant
from zoo.models.dp_mixture.base_measure import Learning
from zoo.models.dp_mixture.clusters import Rows


def _log_rising(base: Any, steps: Any) -> Any:
    return pt.gammaln(base + steps) - pt.gammaln(base)


def _assignments(alpha: Any, sizes: Any, finite: bool) -> Any:
    if finite:
        return _log_rising(alpha, sizes).sum() - _log_rising(alpha * sizes.shape[0], sizes.sum())
    later = (sizes.sum() - pt.cumsum(sizes))[:-1]
    return (pt.log(alpha) - _log_rising(alpha + later, 1 + sizes[:-1])).sum()


def _measurements(hyper: Mapping[str, Any], found: Mapping[str, Any], columns: int) -> Any:
    kappa, df, n = hyper["prior_kappa"], hyper["prior_df"], found["measured"]
    roots = pt.sqrt(hyper["prior_scale"]) * np.ones(columns)
    gaps = (found["centres"] - hyper["prior_mean"]) / roots
    pull = (kappa * n / (kappa + n))[:, None, None] * gaps[:, :, None] * gaps[:, None, :]
    scales = np.eye(columns) + found["scatters"] / pt.outer(roots, roots) + pull
    terms = columns / 2 * pt.log(kappa / (kappa + n)) - (df + n) / 2 * log_determinant(scales)
    terms += _log_rising((df - np.arange(columns)) / 2, n[:, None] / 2).sum(axis=1)
    return pt.where(df > columns - 1, terms.sum() - n.sum() * pt.log(roots).sum(), -np.inf)


def log_marginal(
    rows: Rows,
    learning: Learning,
    finite: bool,
    shapes: Mapping[str, tuple[int, ...]],
    hyper: Mapping[str, Any],
    found: Mapping[str, Any],
) -> Any:
    """Return the density, up to a constant, from the kernel's statistics."""
    total = _assignments(hyper["alpha"], found["sizes"], finite)
    if columns := rows.missing.shape[1]:
        total += _measurements(hyper, found, columns)
    if names := [name for name in ("rating_prior", "feature_prior") if name in hyper]:
        feature = pt.concatenate([hyper[name] * np.ones(shapes[name]) for name in names])
        counts = found["level_counts"]
        in_column = np.repeat(np.eye(rows.levels.shape[1]), np.diff(rows.level_starts), axis=0)
        total += _log_rising(feature, counts).sum()
        total -= _log_rising(feature @ in_column, counts @ in_column).sum()
    if columns := rows.counts.shape[1]:
        r = hyper["dispersion"] * np.ones(columns)
        b, cells = 1 + r / rows.typical_counts, found["count_cells"]
        total += (pt.log(b) - _log_rising(b + r * cells, 1 + found["count_sums"])).sum()
        total += (learning.repeats * _log_rising(r[:, None], learning.distinct)).sum()
    return total
