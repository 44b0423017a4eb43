"""The oracle's marginal likelihood of measurements, as a regression of each column on the earlier.

The kernel reaches the same number by another road: Cholesky factors, updated one row at a time.
"""

import math
from itertools import pairwise

import numpy as np
from scipy.special import gammaln

from zoo.contract import State
from zoo.families.mixtures.columns.compiling import compiled


def nested_order(values: np.ndarray) -> np.ndarray | None:
    """Return an order of the columns in which every row's missing values come last, if any."""
    missing = np.isnan(values)
    order = np.argsort(missing.sum(axis=0), kind="stable")
    return order if (np.diff(missing[:, order].astype(int), axis=1) >= 0).all() else None


class NormalMarginal:
    """A `SubsetMarginal` under the normal-inverse-Wishart prior.

    Parameters
    ----------
    values
        Of shape (row, column), with a `nested_order`.
    members
        Of shape (subset, row): which rows each subset holds.
    """

    def __init__(self, values: np.ndarray, members: np.ndarray):
        self.values = values
        self.order = nested_order(values)
        seen = ~np.isnan(values[:, self.order])
        self.sizes = (members @ seen).astype(int)
        # Each run of columns that is seen in the same rows is conditioned on those before it.
        ends = np.flatnonzero(np.diff(seen.sum(axis=0), append=-1)) + 1
        self.runs = [
            (start, stop, seen[:, start], np.ascontiguousarray(members[:, seen[:, start]]))
            for start, stop in pairwise([0, *ends])
        ]

    def __call__(self, hyper: State) -> np.ndarray:
        rows, columns = self.values.shape
        kappa = float(hyper["prior_kappa"])
        scale = hyper["prior_scale"] * np.ones(columns)
        standardised = ((self.values - hyper["prior_mean"]) / np.sqrt(scale))[:, self.order]
        scale = scale[self.order]
        n = np.arange(rows + 1)
        total = np.zeros(len(self.sizes))
        for start, stop, seen, members in self.runs:
            pivots = _log_pivots(members, standardised[seen, :stop].copy(), kappa)
            sizes = self.sizes[:, start]
            for j in range(start, stop):
                df = hyper["prior_df"] - columns + j + 1
                by_size = gammaln((df + n) / 2) - gammaln(df / 2)
                by_size += (np.log(kappa / (kappa + n)) - n * np.log(np.pi * scale[j])) / 2
                total += by_size[sizes] - (df + sizes) / 2 * pivots[:, j]
                total -= pivots[:, :j].sum(axis=1) / 2
        return total


@compiled
def _log_pivots(members: np.ndarray, values: np.ndarray, kappa: float) -> np.ndarray:
    """Return, by subset and column, the log pivots of the posterior scale matrix.

    That matrix is `vectors @ vectors.T`, where a column's vector holds its deviations, its mean's
    distance from the prior's, and a row of the identity. Gram-Schmidt on those gives the pivots.
    """
    rows, columns = values.shape
    logs = np.zeros((len(members), columns))
    vectors = np.empty((columns, rows + 1 + columns))
    for subset in range(len(members)):
        n = members[subset].sum()
        for j in range(columns if n else 0):
            mean = 0.0
            for row in range(rows):
                mean += members[subset, row] * values[row, j] / n
            for row in range(rows):
                vectors[j, row] = members[subset, row] * (values[row, j] - mean)
            vectors[j, rows] = mean * math.sqrt(kappa * n / (kappa + n))
            for i in range(columns):
                vectors[j, rows + 1 + i] = i == j
            for i in range(j + 1):  # the last step, with i = j, scales the vector to length 1
                dot = 0.0
                for m in range(vectors.shape[1]):
                    dot += vectors[i, m] * vectors[j, m]
                for m in range(vectors.shape[1]):
                    vectors[j, m] -= vectors[i, m] * (dot if i < j else 1 - dot**-0.5)
            logs[subset, j] = math.log(dot)
    return logs
