"""Integrates beta out by quadrature, for two or three categories and counts of any size."""

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from zoo.numerics.dirichlet import log_beta, log_multichoose_each
from zoo.numerics.quadrature import Quadrature, integrate


def seconds(counts: sparse.csr_array) -> float:
    """A rough forecast of the time taken."""
    if counts.shape[1] > 3:
        return np.inf
    distinct = sum(len(np.unique(counts.data[counts.indices == k])) for k in range(counts.shape[1]))
    return 0.3 + 0.004 * distinct if counts.shape[1] == 2 else 2 + 0.08 * distinct


class DirectSum:
    method = "nested quadrature"

    def __init__(self, counts: sparse.csr_array, beta_prior: np.ndarray):
        self.columns = [
            np.unique(counts.data[counts.indices == k].astype(float), return_counts=True)
            for k in range(counts.shape[1])
        ]
        self.prior = beta_prior
        self.log_normaliser = sum(map(log_beta, np.cumsum(beta_prior), beta_prior[1:]))
        self.found: dict[float, tuple[float, float, np.ndarray]] = {}
        self.error = 0.0

    def _integrate(self, log_alpha: float) -> Quadrature:
        def log_density(log_ratios: np.ndarray) -> np.ndarray:
            logs = _log_beta(log_ratios)
            total = logs @ self.prior - self.log_normaliser
            for log_a, (counts, repeats) in zip(logs.T + log_alpha, self.columns, strict=True):
                total += log_multichoose_each(log_a[:, None], counts) @ repeats
            return total

        return integrate(log_density, np.zeros(len(self.prior) - 1))

    def log_cells(self, log_alpha: float) -> float:
        """log E[the product of every cell's term], over the prior of beta."""
        if log_alpha not in self.found:
            inner = self._integrate(log_alpha)
            beta = np.exp(_log_beta(inner.nodes))
            moments = np.array([inner.weights @ beta, inner.weights @ beta**2])
            self.found[log_alpha] = inner.log_integral, inner.error, moments
        return self.found[log_alpha][0]

    def beta_moments(self, log_alpha: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """E[beta | alpha] and E[beta^2 | alpha], by moment, node and category."""
        _, errors, moments = zip(*(self.found[node] for node in log_alpha), strict=True)
        self.error = float(weights @ errors)
        return np.stack(moments, axis=1)


def _log_beta(log_ratios: np.ndarray) -> np.ndarray:
    return log_softmax(np.column_stack([log_ratios, np.zeros(len(log_ratios))]), axis=1)
