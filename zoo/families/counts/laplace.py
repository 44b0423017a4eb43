"""Integrates beta out by Laplace's method, for tables that are too large for an exact sum."""

import numpy as np
from scipy.special import gammaln, logsumexp

from zoo.numerics.dirichlet import log_multichoose_each

_DIFFERENCE = 0.02  # in the log of a share, for finite differences
_MAX_NEWTON_STEPS = 30


class LaplaceApproximation:
    """The product of every cell's term, averaged over beta's prior, as a function of alpha.

    At the mode, each category's share is matched to a gamma variable rather than a normal one,
    which is exact for a Dirichlet. Each search for the mode starts where the last one ended.

    Parameters
    ----------
    cells : (distinct cells, 2) array
        The category and the count of each distinct non-zero cell.
    repeats : (distinct cells,) array
        How many groups have that cell.
    beta_prior : (categories,) array
        The parameters of beta's Dirichlet prior.
    """

    def __init__(self, cells: np.ndarray, repeats: np.ndarray, beta_prior: np.ndarray):
        self._categories = cells[:, 0]
        self._counts = cells[:, 1].astype(float)
        self._repeats = repeats
        self._beta_prior = beta_prior
        shapes = beta_prior + np.bincount(self._categories, repeats, len(beta_prior))
        self._log_mode = np.log(shapes / shapes.sum())

    def _category_terms(self, log_alpha: float, log_beta: np.ndarray) -> np.ndarray:
        cells = log_multichoose_each(log_alpha + log_beta[self._categories], self._counts)
        return np.bincount(self._categories, self._repeats * cells, len(log_beta))

    def log_cells(self, log_alpha: float) -> float:
        """Return log E[the product of every cell's term], over the prior of beta."""
        prior = self._beta_prior
        for _ in range(_MAX_NEWTON_STEPS):
            log_beta = self._log_mode
            beta = np.exp(log_beta)
            below = self._category_terms(log_alpha, log_beta - _DIFFERENCE)
            here = self._category_terms(log_alpha, log_beta)
            above = self._category_terms(log_alpha, log_beta + _DIFFERENCE)
            gradient = prior + (above - below) / (2 * _DIFFERENCE)
            shapes = np.maximum(gradient - (above - 2 * here + below) / _DIFFERENCE**2, prior)
            total_shape = 1 / np.sum(beta**2 / shapes)
            # Newton's step, in relative changes of the shares, that keeps their sum at 1.
            step = (gradient - beta * total_shape * np.sum(beta * gradient / shapes)) / shapes
            if shapes @ step**2 < 1e-3:
                break
            moved = log_beta + np.log1p(np.clip(step, -0.8, 4))
            self._log_mode = moved - logsumexp(moved)

        log_normaliser = gammaln(prior).sum() - gammaln(prior.sum())
        log_volume = _log_width(shapes).sum() - _log_width(total_shape)
        return float(here.sum() + prior @ log_beta - log_normaliser + log_volume)


def _log_width(shape: np.ndarray) -> np.ndarray:
    """Return the log of the area under a log-gamma density, divided by its greatest height."""
    capped = np.minimum(shape, 1e6)  # beyond that it is normal, and the formula loses its digits
    return gammaln(capped) - capped * np.log(capped) + capped - np.log(shape / capped) / 2
