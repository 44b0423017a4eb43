"""Integrates beta out by quadrature, for two or three categories and counts of any size."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from zoo.numerics.dirichlet import log_beta, log_multichoose_each
from zoo.numerics.quadrature import integrate


def seconds(counts: sparse.csr_array) -> float:
    """Return a rough forecast of the time that `NestedQuadrature` takes on these counts."""
    if counts.shape[1] > 3:
        return np.inf
    distinct = sum(len(values) for values, _ in _distinct_counts(counts))
    return 0.3 + 0.004 * distinct if counts.shape[1] == 2 else 2 + 0.08 * distinct


class _GivenAlpha(NamedTuple):
    log_integral: float
    error: float
    moments: np.ndarray


class NestedQuadrature:
    """The product of every cell's term, averaged over beta's prior, as a function of alpha.

    It has the parameters and the methods of `zoo.families.counts.stirling.StirlingSum`.

    Attributes
    ----------
    method
        What users are told of the method.
    error
        The mean error of the integrals over beta. It is known once `beta_moments` has been called.
    """

    method = "nested quadrature"

    def __init__(self, counts: sparse.csr_array, beta_prior: np.ndarray):
        self._columns = _distinct_counts(counts)
        self._beta_prior = beta_prior
        self._log_normaliser = sum(map(log_beta, np.cumsum(beta_prior), beta_prior[1:]))
        self._integrals: dict[float, _GivenAlpha] = {}
        self.error = 0.0

    def _integrate(self, log_alpha: float) -> _GivenAlpha:
        def log_density(log_ratios: np.ndarray) -> np.ndarray:
            log_shares = _log_shares(log_ratios)
            total = log_shares @ self._beta_prior - self._log_normaliser
            by_category = zip(log_shares.T + log_alpha, self._columns, strict=True)
            for log_a, (counts, repeats) in by_category:
                total += log_multichoose_each(log_a[:, None], counts) @ repeats
            return total

        grid = integrate(log_density, np.zeros(len(self._beta_prior) - 1))
        beta = np.exp(_log_shares(grid.nodes))
        moments = np.array([grid.weights @ beta, grid.weights @ beta**2])
        return _GivenAlpha(grid.log_integral, grid.error, moments)

    def _given(self, log_alpha: float) -> _GivenAlpha:
        if log_alpha not in self._integrals:
            self._integrals[log_alpha] = self._integrate(log_alpha)
        return self._integrals[log_alpha]

    def log_cells(self, log_alpha: float) -> float:
        """Return log E[the product of every cell's term], over the prior of beta."""
        return self._given(log_alpha).log_integral

    def beta_moments(self, log_alpha: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return E[beta | alpha] and E[beta^2 | alpha], of the shape (2, nodes, categories)."""
        integrals = [self._given(node) for node in log_alpha]
        self.error = float(weights @ [integral.error for integral in integrals])
        return np.stack([integral.moments for integral in integrals], axis=1)


def _distinct_counts(counts: sparse.csr_array) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each category's distinct non-zero counts, and how many groups have each."""
    return [
        np.unique(counts.data[counts.indices == k].astype(float), return_counts=True)
        for k in range(counts.shape[1])
    ]


def _log_shares(log_ratios: np.ndarray) -> np.ndarray:
    """Return log beta by node, given the log of each category's ratio to the last."""
    return log_softmax(np.column_stack([log_ratios, np.zeros(len(log_ratios))]), axis=1)
