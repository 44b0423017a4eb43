"""The evidence that groups vary around a shared mean, under the default prior on alpha.

That is the evidence of the `overhypotheses` model, but found quickly. Beta is integrated out by
Stirling numbers where that is quick, and otherwise by Laplace's method; one integral over log alpha
remains.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from zoo.families.counts import stirling
from zoo.families.counts.laplace import LaplaceApproximation
from zoo.families.counts.marginal import alpha_log_density, integrate_over_alpha
from zoo.priors import WIDE_CONCENTRATION

_QUICK_SECONDS = 0.3
_MAX_DISTINCT_CELLS = 100_000
_ZOOMS = 4


class LogEvidence(NamedTuple):
    """The log probability of the counts, and whether it is exact or by Laplace's method."""

    value: float
    is_exact: bool


def log_evidence(
    counts: sparse.csr_array, beta_prior: np.ndarray, *, exact_if_quick: bool = True
) -> LogEvidence | None:
    """Return the evidence, or None for a table on which even Laplace's method would be slow.

    Parameters
    ----------
    counts : (groups, categories) sparse array
    beta_prior : (categories,) array
        The parameters of the Dirichlet prior of the shared mean.
    exact_if_quick
        If false, Laplace's method is used on a table of any size.
    """
    if exact_if_quick and stirling.seconds(counts) < _QUICK_SECONDS:
        log_cells = stirling.StirlingSum(counts, beta_prior).log_cells
        grid = integrate_over_alpha(alpha_log_density(counts, WIDE_CONCENTRATION, log_cells))
        return LogEvidence(grid.log_integral, is_exact=True)

    every_cell = np.column_stack([counts.indices, counts.data])
    cells, repeats = np.unique(every_cell, axis=0, return_counts=True)
    if len(cells) > _MAX_DISTINCT_CELLS:
        return None
    log_cells = LaplaceApproximation(cells, repeats, beta_prior).log_cells
    log_density = alpha_log_density(counts, WIDE_CONCENTRATION, log_cells)
    return LogEvidence(_log_integral_of_spline(log_density), is_exact=False)


def _log_integral_of_spline(log_density: Callable[[float], float]) -> float:
    """Integrate a costly density through a spline of its log, with more knots near its peak."""
    from scipy.interpolate import CubicSpline

    knots = {node: log_density(node) for node in np.arange(-20.0, 40)}
    for zoom in range(1, _ZOOMS + 1):
        peak = max(knots, key=knots.__getitem__)
        knots |= {node: log_density(node) for node in (peak - 0.5**zoom, peak + 0.5**zoom)}
    nodes, spacing = np.linspace(-20, 39, 200_000, retstep=True)
    spline = CubicSpline(*np.transpose(sorted(knots.items())))
    return float(logsumexp(spline(nodes)) + np.log(spacing))
