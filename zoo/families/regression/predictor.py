"""The linear predictor as the kernels compute it, and the curvature that it gives a likelihood.

Its coefficients have a row for the intercepts, one for each column of the design, and one for each
level of each group-level term. The last such term may have thousands of levels. No row of the data
is in two of them, so their part of the curvature is diagonal, and they cost time in proportion.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from zoo.readers.covariates.design import Design


def with_intercept(matrix: np.ndarray) -> np.ndarray:
    """Return a design matrix with a column of ones before its own."""
    return np.column_stack([np.ones(len(matrix)), matrix])


def curvature_of(matrix: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Return X'WX for each category, of a design that has no group-level terms.

    Parameters
    ----------
    matrix : (rows, columns) array
        The design X.
    information : (rows, categories) array
        The diagonal of each category's W: the information in each row on its linear predictor.

    Returns
    -------
    (categories, columns, columns) array
    """
    return np.stack([information.T @ (matrix * column[:, None]) for column in matrix.T], axis=1)


class Curvature(NamedTuple):
    """A symmetric matrix for each category, whose last rows and columns meet in a diagonal block.

    Attributes
    ----------
    dense : (categories, first rows, first rows) array
    cross : (categories, last rows, first rows) array
    diagonal : (categories, last rows) array
    """

    dense: np.ndarray
    cross: np.ndarray
    diagonal: np.ndarray

    def whole_diagonal(self) -> np.ndarray:
        """Return the diagonal, of the shape (rows, categories)."""
        return np.hstack([self.dense.diagonal(0, 1, 2), self.diagonal]).T


class Whitening:
    """The change of variables under which a mass matrix is the identity.

    Parameters
    ----------
    curvature, added
        The mass is the curvature with these, by row and category, added to its diagonal.
    first_row
        Rows before this one stay put.
    """

    def __init__(self, curvature: Curvature, added: np.ndarray, first_row: int):
        self.split = split = curvature.dense.shape[1]
        mass = curvature.dense + added[:split].T[:, None] * np.eye(split)
        self.has_diagonal = split < len(added)
        if self.has_diagonal:
            diagonal = curvature.diagonal + added[split:].T
            self.sds = diagonal**-0.5
            # The last rows follow the first by this regression, and leave a Schur complement.
            self.slopes = curvature.cross / diagonal[..., None]
            mass -= curvature.cross.mT @ self.slopes
        moving = np.s_[:, first_row:, first_row:]
        self.inverse_root = np.zeros_like(mass)
        self.inverse_root[moving] = np.linalg.inv(np.linalg.cholesky(mass[moving]))

    def force(self, gradient: np.ndarray) -> np.ndarray:
        """Return a gradient by row and category in the new variables, by category and row."""
        if not self.has_diagonal:
            return np.matvec(self.inverse_root, gradient.T)
        last = gradient[self.split :].T
        first = gradient[: self.split].T - np.vecmat(last, self.slopes)
        return np.hstack([np.matvec(self.inverse_root, first), self.sds * last])

    def velocity(self, momentum: np.ndarray) -> np.ndarray:
        """Return how fast the coefficients move. This is the transpose of `force`."""
        first = np.vecmat(momentum[:, : self.split], self.inverse_root)
        if not self.has_diagonal:
            return first.T
        last = self.sds * momentum[:, self.split :] - np.matvec(self.slopes, first)
        return np.hstack([first, last]).T


class Predictor:
    """A design's rows that differ, in their covariates or in their groups.

    Attributes
    ----------
    row_of : (rows of the data,) array
        The distinct row of each.
    matrix : (distinct rows, 1 + columns) array
        The design, after a column of ones.
    level_of : (groupings, distinct rows) array
    """

    def __init__(self, design: Design):
        keys = np.vstack([design.row_of, design.level_of])
        distinct, self.row_of = np.unique(keys, axis=1, return_inverse=True)
        self.rows = distinct.shape[1]
        self.matrix = with_intercept(design.matrix[distinct[0]])
        self.level_of = distinct[1:]
        self.has_groupings = bool(design.groupings)
        if self.has_groupings:
            levels = len(design.grouping_of)
            self._outer_levels = outer = levels - len(design.groupings[-1].levels)
            self._by_level = self._sums(self.level_of, levels)
            pairs = self.level_of[:, None] * outer + self.level_of[:-1]
            self._by_pair = self._sums(pairs.reshape(-1, self.rows), levels * outer)

    def _sums(self, places: np.ndarray, size: int) -> sparse.csc_array:
        """Return the matrix that adds each row's values to each of its places."""
        rows = np.tile(np.arange(self.rows), len(places))
        return sparse.csc_array((np.ones(len(rows)), (places.ravel(), rows)), (size, self.rows))

    def __call__(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the linear predictor, of the shape (categories, distinct rows)."""
        columns = self.matrix.shape[1]
        values = coefficients[:columns].T @ self.matrix.T
        for levels in self.level_of:
            values += coefficients[columns + levels].T
        return values

    def gradient(self, by_row: np.ndarray) -> np.ndarray:
        """Return the gradient in the coefficients, from that in the linear predictor."""
        in_columns = (by_row @ self.matrix).T
        if not self.has_groupings:
            return in_columns
        return np.vstack([in_columns, self._by_level @ by_row.T])

    def curvature(self, information: np.ndarray) -> Curvature:
        """Return X'WX for each category.

        Parameters
        ----------
        information : (categories, distinct rows) array
            The diagonal of each category's W: the information in each row on its linear predictor.
        """
        categories = len(information)
        by_column = [self.gradient(information * column).T for column in self.matrix.T]
        with_columns = np.stack(by_column, axis=2)
        columns = self.matrix.shape[1]
        if not self.has_groupings:
            return Curvature(with_columns, with_columns[:, :0], with_columns[:, :0, 0])
        outer = self._outer_levels
        split = columns + outer
        shape = categories, self._by_level.shape[0], outer
        among_levels = (self._by_pair @ information.T).T.reshape(shape)
        with_outer = np.concatenate([with_columns[:, columns:split].mT, among_levels], axis=1)
        with_first = np.concatenate([with_columns, with_outer], axis=2)
        return Curvature(with_first[:, :split], with_first[:, split:], with_columns[:, split:, 0])
