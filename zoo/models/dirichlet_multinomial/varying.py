"""The evidence that rows vary around a shared mean, which is the `overhypotheses` model's.

The mean is integrated out by Stirling numbers where that is quick, and otherwise by Laplace's
method; one integral over the log of the rows' concentration remains.
"""

import numpy as np
from scipy import sparse
from scipy.special import gammaln, logsumexp

from zoo.families.counts import stirling
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.quadrature import integrate
from zoo.priors import WIDE_CONCENTRATION

_QUICK_SECONDS, _MAX_DISTINCT_CELLS = 0.3, 100_000
_STEP, _NEWTON_STEPS, _ZOOMS = 0.02, 30, 4


class _Laplace:
    """Each category's share is matched to a gamma variable, which is exact for a Dirichlet."""

    def __init__(self, cells: np.ndarray, repeats: np.ndarray, prior: np.ndarray):
        self.columns, self.counts = cells[:, 0], cells[:, 1].astype(float)
        self.repeats, self.prior = repeats, prior
        shapes = prior + np.bincount(self.columns, repeats, len(prior))
        self.log_beta = np.log(shapes / shapes.sum())

    def _terms(self, log_alpha: float, log_beta: np.ndarray) -> np.ndarray:
        cells = log_multichoose_each(log_alpha + log_beta[self.columns], self.counts)
        return np.bincount(self.columns, self.repeats * cells, len(log_beta))

    def log_cells(self, log_alpha: float) -> float:
        for _ in range(_NEWTON_STEPS):
            logs, beta = self.log_beta, np.exp(self.log_beta)
            below, here, above = (self._terms(log_alpha, logs + s) for s in (-_STEP, 0, _STEP))
            slopes = self.prior + (above - below) / (2 * _STEP)
            shapes = np.maximum(slopes - (above - 2 * here + below) / _STEP**2, self.prior)
            total = 1 / np.sum(beta**2 / shapes)
            move = (slopes - beta * total * np.sum(beta * slopes / shapes)) / shapes
            if shapes @ move**2 < 1e-3:
                break
            moved = logs + np.log1p(np.clip(move, -0.8, 4))
            self.log_beta = moved - logsumexp(moved)

        def log_width(shape: np.ndarray) -> np.ndarray:
            """Return the log integral of a log-gamma density over its height."""
            capped = np.minimum(shape, 1e6)
            return gammaln(capped) - capped * np.log(capped) + capped - np.log(shape / capped) / 2

        normaliser = gammaln(self.prior).sum() - gammaln(self.prior.sum())
        widths = log_width(shapes).sum() - log_width(total)
        return float(here.sum() + self.prior @ logs - normaliser + widths)


def log_evidence(
    counts: sparse.csr_array, prior: np.ndarray, exactly: bool = True
) -> tuple[float, bool] | None:
    """Return it, and whether it is exact; or None for a table on which it would be slow."""
    from scipy.interpolate import CubicSpline

    sizes, repeats = np.unique(counts.sum(axis=1).astype(float), return_counts=True)
    over_beta: stirling.StirlingSum | _Laplace
    if exactly := exactly and stirling.seconds(counts) < _QUICK_SECONDS:
        over_beta = stirling.StirlingSum(counts, prior)
    else:
        cells = np.unique(
            np.column_stack([counts.indices, counts.data]), axis=0, return_counts=True
        )
        if len(cells[0]) > _MAX_DISTINCT_CELLS:
            return None
        over_beta = _Laplace(*cells, prior)

    def log_density(log_alpha: float) -> float:
        rows = log_multichoose_each(log_alpha, sizes) @ repeats
        return WIDE_CONCENTRATION.log_density(log_alpha) + over_beta.log_cells(log_alpha) - rows

    if exactly:
        grid = integrate(lambda nodes: np.array([log_density(x) for x in nodes[:, 0]]), np.zeros(1))
        return grid.log_integral, True
    found = {node: log_density(node) for node in np.arange(-20.0, 40)}
    for zoom in range(1, _ZOOMS + 1):
        peak = max(found, key=found.__getitem__)
        found |= {node: log_density(node) for node in (peak - 0.5**zoom, peak + 0.5**zoom)}
    fine, spacing = np.linspace(-20, 39, 200_000, retstep=True)
    curve = CubicSpline(*np.transpose(sorted(found.items())))
    return float(logsumexp(curve(fine)) + np.log(spacing)), False
