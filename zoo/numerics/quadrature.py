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
_COSTLY_TOLERANCE = 1e-4
_MAX_HALVINGS = 6
_NEGLIGIBLE = 32.0  # nats below the peak

type LogDensity = Callable[[np.ndarray], np.ndarray]
"""Maps points, with the shape (nodes, dimensions), to their log densities, (nodes,)."""


class Quadrature(NamedTuple):
    """A density as weighted points, so that an expectation is a weighted sum.

    Attributes
    ----------
    nodes : (nodes, dimensions)
        The points.
    weights : (nodes,)
        Their probabilities, which sum to 1.
    log_integral
        The log of the density's integral.
    error
        The most that the last halving of the spacing changed the log integral, or a standardised
        first or second moment.
    """

    nodes: np.ndarray
    weights: np.ndarray
    log_integral: float
    error: float


def integrate(log_density: LogDensity, start: np.ndarray) -> Quadrature:
    """Integrate a density, halving the spacing until the answer settles or the grid is too large.

    Parameters
    ----------
    log_density
        It need not be normalised.
    start : (dimensions,)
        Where the search for the peak begins.
    """
    centre, scale = _find_peak(log_density, start)
    spacing = 0.25
    previous = np.inf
    while True:
        points, log_volumes = _grid(len(centre), spacing)
        nodes = centre + points @ scale.T
        log_masses = log_density(nodes) + log_volumes
        weights = np.exp(log_masses - log_masses.max())
        log_integral = log_masses.max() + np.log(weights.sum()) + np.linalg.slogdet(scale)[1]
        weights /= weights.sum()
        estimates = np.r_[log_integral, weights @ points, np.log(weights @ points**2 + 1)]
        error = float(np.abs(estimates - previous).max())
        if error < _TOLERANCE or len(nodes) * 2 ** len(centre) > _MAX_NODES:
            kept = weights > 1e-200
            return Quadrature(nodes[kept], weights[kept], float(log_integral), error)
        spacing /= 2
        previous = estimates


def integrate_sparingly(log_density: Callable[[float], float], start: float) -> Quadrature:
    """Integrate a costly density with one peak over the line, typically in 50 evaluations.

    Even steps go out from the peak until the density is negligible. The error is the change from
    leaving out every other node, which is far more than what remains.

    Parameters
    ----------
    log_density
        It need not be normalised.
    start
        Where the search for the peak begins.
    """
    from scipy.optimize import minimize_scalar

    log_density = cache(log_density)
    # The search's tolerance is relative, so it works far from 0. It must land well within a narrow
    # peak, or the slope there would be taken for the peak's width, and the steps be far too short.
    search = minimize_scalar(
        lambda x: -max(log_density(start + x - 100), -1e100), (100, 100.5), tol=1e-6
    )
    centre = start + search.x - 100
    peak = log_density(centre)
    spacing = 0.5
    while peak - min(log_density(centre - spacing), log_density(centre + spacing)) > 0.25:
        spacing *= 0.7

    for _ in range(_MAX_HALVINGS):
        steps = [0]
        for direction in (-1, 1):
            step = direction
            while log_density(centre + step * spacing) > peak - _NEGLIGIBLE:
                steps.append(step)
                step += direction
        nodes = centre + np.array(steps) * spacing
        masses = np.exp([log_density(node) - peak for node in nodes])
        weights = masses / masses.sum()
        scores = (nodes - centre) / np.sqrt(weights @ (nodes - centre) ** 2)
        alternating = weights * (-1.0) ** np.array(steps)
        error = float(max(abs(alternating @ scores**power) for power in range(3)))
        grid = Quadrature(nodes[:, None], weights, peak + np.log(masses.sum() * spacing), error)
        if error < _COSTLY_TOLERANCE:
            break
        spacing /= 2
    return grid


def prior_grid(
    prior: Prior, spacing: float, observations: int, categories: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid for integrating likelihoods over the prior of a concentration.

    The grid is fixed before any likelihood is seen, so one serves many. It is even in the log of
    the concentration above a knee, and ever sparser below it.

    Parameters
    ----------
    prior
        The concentration's prior.
    spacing
        The widest step in the log above the knee. A narrow prior gets a finer one.
    observations
        How many there are. Each multiplies the likelihood by at most the concentration, which
        bounds how far into the prior's tails the posterior can lie.
    categories
        How many categories each have this concentration. The posterior may lie as low as one over
        their number, so the grid stays fine down to there.

    Returns
    -------
    concentrations, log_weights : (nodes,)
        A prior expectation is the sum of the function's values times the weights.
    """
    scan = np.arange(-300, 80, 0.005)
    log_densities = prior.log_density(scan)
    peak = log_densities.max()
    sd = np.sqrt(np.cov(scan, aweights=np.exp(log_densities - peak), ddof=0))
    spacing = float(np.clip(sd / 2.8, 0.002, spacing))
    lowering = np.log(max(1, categories / 4))
    knee = min(0, scan[log_densities.argmax()].round(2)) - lowering
    top = scan[log_densities > peak - 45][-1] + np.log1p(observations / 25)

    # The logs are spaced as u - exp(-u) for even u, so that few nodes cover the long lower tail.
    steps = np.arange(-6.4, top - knee + 1 + spacing, spacing)
    log_nodes = knee + steps - np.exp(-steps)
    log_weights = prior.log_density(log_nodes) + np.log(spacing * (1 + np.exp(-steps)))
    may_matter = (log_nodes > knee) | (log_weights > -26 - lowering - observations / 4)
    kept = may_matter & (log_nodes < top + spacing) & (log_nodes > -600)
    return np.exp(log_nodes[kept]), log_weights[kept]


@cache
def _grid(dimensions: int, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Return points around the origin, and the log of the volume that each stands for."""
    line = np.arange(-_REACH, _REACH + spacing / 2, spacing)
    steps = np.stack(np.meshgrid(*[line] * dimensions), axis=-1).reshape(-1, dimensions)
    return np.sinh(steps), np.log(spacing * np.cosh(steps)).sum(axis=1)


def _find_peak(log_density: LogDensity, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the highest node, and a matrix that maps unit steps to the spread around it.

    A coarse grid is moved and rescaled until the peak is near its middle and about one unit wide.
    """
    identity = np.eye(len(centre))
    scale = identity
    points, log_volumes = _grid(len(centre), 0.5)
    for _ in range(_MAX_ZOOMS):
        logs = log_density(centre + points @ scale.T)
        best = points[logs.argmax()]
        centre = centre + scale @ best
        is_near_peak = logs > logs.max() - 4
        weights = np.exp(logs - logs.max() + log_volumes) * is_near_peak
        offsets = points - best
        # The floor keeps a peak that fell between nodes in view of the next grid.
        floor = identity * max(1.0, best @ best) / 16
        covariance = (offsets.T * weights) @ offsets / weights.sum() + floor
        scale = scale @ np.linalg.cholesky(covariance)
        if best @ best < 2 and (np.abs(np.log(np.linalg.eigvalsh(covariance))) < 1).all():
            break
    return centre, scale
