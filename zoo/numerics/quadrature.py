"""Quadrature of a smooth, peaked density over the line or the plane.

The trapezoid rule converges geometrically for such densities. A sinh spacing reaches long tails
with few nodes, and the grid first zooms in on the peak, however narrow that is.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from zoo.priors import Prior

_REACH = 5.0  # sinh(5) is 74 scales
_TOLERANCE = 1e-7
_MAX_NODES = 30_000
_MAX_ZOOMS = 60

type LogDensity = Callable[[np.ndarray], np.ndarray]


class Quadrature(NamedTuple):
    nodes: np.ndarray
    """By node and dimension."""
    weights: np.ndarray
    """Probabilities: they sum to 1."""
    log_integral: float
    error: float
    """What the last halving of the spacing changed in the log integral and standard moments."""


def integrate(log_density: LogDensity, start: np.ndarray) -> Quadrature:
    """`log_density` maps an array of nodes, by node and dimension, to their log densities."""
    centre, scale = _find_peak(log_density, start)
    spacing, previous = 0.25, np.inf
    while True:
        points, log_volumes = _grid(len(centre), spacing)
        nodes = centre + points @ scale.T
        logs = log_density(nodes) + log_volumes
        weights = np.exp(logs - logs.max())
        log_integral = logs.max() + np.log(weights.sum()) + np.linalg.slogdet(scale)[1]
        weights /= weights.sum()
        figures = np.r_[log_integral, weights @ points, np.log(weights @ points**2 + 1)]
        error = float(np.abs(figures - previous).max())
        if error < _TOLERANCE or len(nodes) * 2 ** len(centre) > _MAX_NODES:
            kept = weights > 1e-200
            return Quadrature(nodes[kept], weights[kept], float(log_integral), error)
        spacing, previous = spacing / 2, figures


def prior_grid(
    prior: Prior, spacing: float, observations: int, categories: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return nodes and log weights for expectations of a concentration with this prior.

    Each observation multiplies the likelihood by at most the concentration, which bounds its reach.
    If each of many `categories` has this concentration, the posterior may lie as low as one over
    their number, so the grid stays fine down to there.
    """
    scan = np.arange(-300, 80, 0.005)
    logs = prior.log_density(scan)
    chances = np.exp(logs - logs.max())
    sd = np.sqrt(np.cov(scan, aweights=chances, ddof=0))
    spacing, knee = float(np.clip(sd / 2.8, 0.002, spacing)), min(0, scan[logs.argmax()].round(2))
    knee -= (lowered := np.log(max(1, categories / 4)))
    top = scan[logs > logs.max() - 45][-1] + np.log1p(observations / 25)
    # Below the knee the logs are spaced as u - exp(-u), so that few nodes cover the long tail.
    steps = np.arange(-6.4, top - knee + 1 + spacing, spacing)
    logs = knee + steps - np.exp(-steps)
    log_weights = prior.log_density(logs) + np.log(spacing * (1 + np.exp(-steps)))
    kept = (
        ((logs > knee) | (log_weights > -26 - lowered - observations / 4))
        & (logs < top + spacing)
        & (logs > -600)
    )
    return np.exp(logs[kept]), log_weights[kept]


@cache
def _grid(dimensions: int, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    line = np.arange(-_REACH, _REACH + spacing / 2, spacing)
    steps = np.stack(np.meshgrid(*[line] * dimensions), axis=-1).reshape(-1, dimensions)
    return np.sinh(steps), np.log(spacing * np.cosh(steps)).sum(axis=1)


def _find_peak(log_density: LogDensity, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The highest node, and a matrix that maps unit steps to the spread around it."""
    scale = identity = np.eye(len(centre))
    points, log_volumes = _grid(len(centre), 0.5)
    for _ in range(_MAX_ZOOMS):
        logs = log_density(centre + points @ scale.T)
        best = points[logs.argmax()]
        centre = centre + scale @ best
        weights = np.exp(logs - logs.max() + log_volumes) * (logs > logs.max() - 4)
        offsets = points - best
        # The floor keeps a peak that fell between nodes in view of the next grid.
        floor = identity * max(1.0, best @ best) / 16
        spread = (offsets.T * weights) @ offsets / weights.sum() + floor
        scale = scale @ np.linalg.cholesky(spread)
        if best @ best < 2 and (np.abs(np.log(np.linalg.eigvalsh(spread))) < 1).all():
            break
    return centre, scale
