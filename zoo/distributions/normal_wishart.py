"""The inverse Wishart, and a normal given its covariance, for many small matrices at once.

Their values are in the data's units, but NUTS moves in coordinates in which the prior is standard,
so that components with no rows make no funnel.
"""

import math
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit
from pymc.distributions.dist_math import check_parameters
from pymc.logprob.transforms import Transform

from zoo.distributions.compiled import differentiable, distribution
from zoo.numerics.small_matrices import cholesky, lower_inverse

_compiled = njit(cache=True, error_model="numpy")


@_compiled
def _product(left: np.ndarray, right: np.ndarray, lower: float, upper: float) -> np.ndarray:
    """Return `left.mT @ right`, with its lower and upper triangles multiplied by those numbers.

    Its diagonal is multiplied by their mean.
    """
    product = np.zeros(left.shape)
    for k in range(len(left)):
        for i in range(left.shape[1]):
            for j in range(left.shape[1]):
                for m in range(left.shape[1]):
                    product[k, i, j] += left[k, m, i] * right[k, m, j]
                product[k, i, j] *= lower if i > j else upper if i < j else (lower + upper) / 2
    return product


@_compiled
def _cholesky_gradient(cotangent: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    factors = cholesky(matrices)
    inverses = lower_inverse(factors)
    middle = _product(factors, cotangent, 1.0, 0.0)
    return _product(_product(middle, inverses, 1.0, 1.0), inverses, 1.0, 1.0)


@_compiled
def _lower_inverse_gradient(cotangent: np.ndarray, factors: np.ndarray) -> np.ndarray:
    inverses = lower_inverse(factors)
    gradient = np.zeros(factors.shape)
    left = _product(inverses, cotangent, 1.0, 1.0)
    for k in range(len(factors)):
        for i in range(factors.shape[1]):
            for j in range(i + 1):
                for m in range(j + 1):
                    gradient[k, i, j] -= left[k, i, m] * inverses[k, j, m]
    return gradient


_CHOLESKY = differentiable(cholesky, _cholesky_gradient, rank=3)
_LOWER_INVERSE = differentiable(lower_inverse, _lower_inverse_gradient, rank=3)


def _batched(operation: Any, matrices: Any) -> Any:
    """Apply an operation on a stack of matrices to a tensor with any leading axes."""
    if matrices.ndim == 3:
        return pt.specify_shape(operation(matrices), matrices.type.shape)
    return operation(matrices.reshape((-1, *tuple(matrices.shape)[-2:]))).reshape(matrices.shape)


def _whitener(covariance: Any) -> Any:
    """Return the lower triangular M for which M' M is the inverse."""
    return _batched(_LOWER_INVERSE, _batched(_CHOLESKY, covariance))


def _log_diagonal(matrices: Any) -> Any:
    return pt.log(pt.diagonal(matrices, axis1=-2, axis2=-1))


def log_determinant(covariance: Any) -> Any:
    """Return the log determinants of positive definite matrices of shape (..., size, size)."""
    return 2 * _log_diagonal(_batched(_CHOLESKY, covariance)).sum(axis=-1)


def _times(matrices: Any, vectors: Any) -> Any:
    return (matrices * vectors[..., None, :]).sum(axis=-1)


class _Bartlett(Transform):
    """The lower triangle of Bartlett's factor, whose diagonal is logged, centred and scaled."""

    name = "bartlett"
    ndim_supp = 2

    def __init__(self, size: int):
        self.size = size
        self.lower = np.tril_indices(size)
        self.places = np.zeros((size, size), int)
        self.places[self.lower] = np.arange(len(self.lower[0]))

    def _diagonal_df(self, df: Any) -> Any:
        """Return the degrees of freedom of the chi variable at each place on the diagonal."""
        return df[..., None] - np.arange(self.size)[::-1]

    def _diagonal_logs(self, value: Any, df: Any) -> Any:
        chi_df = self._diagonal_df(df)
        return pt.log(chi_df) / 2 + value[..., self.places.diagonal()] / pt.sqrt(2 * chi_df)

    def forward(self, value: Any, *inputs: Any) -> Any:
        df, scale = inputs[-2:]
        factor = _whitener(value) * pt.sqrt(scale)[..., None, :]
        chi_df = self._diagonal_df(df)
        diagonal = (_log_diagonal(factor) - pt.log(chi_df) / 2) * pt.sqrt(2 * chi_df)
        return pt.where(np.eye(self.size), diagonal[..., None], factor)[..., *self.lower]

    def backward(self, value: Any, *inputs: Any) -> Any:
        df, scale = inputs[-2:]
        factor = value[..., self.places] * np.tri(self.size, k=-1)
        factor += pt.exp(self._diagonal_logs(value, df))[..., None] * np.eye(self.size)
        root = pt.sqrt(scale)[..., None] * _batched(_LOWER_INVERSE, factor)
        return root @ root.mT

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        df, scale = inputs[-2:]
        terms = self._diagonal_logs(value, df) * (np.arange(self.size) - 2 * self.size)
        terms += (self.size + 1) / 2 * pt.log(scale) - pt.log(self._diagonal_df(df) / 2) / 2
        return terms.sum(axis=-1)


def _wishart_logp(value: Any, df: Any, scale: Any) -> Any:
    whitener = _whitener(value)
    size = scale.shape[-1]
    terms = df[..., None] / 2 * pt.log(scale / 2) - scale * (whitener**2).sum(axis=-2) / 2
    terms += (df[..., None] + size + 1) * _log_diagonal(whitener)
    terms -= pt.gammaln((df[..., None] - pt.arange(size)) / 2)
    density = terms.sum(axis=-1) - size * (size - 1) * np.float64(math.log(math.pi) / 4)
    return check_parameters(density, df > size - 1, scale > 0, msg="df > columns - 1, scale > 0")


def _wishart_random(df: Any, scale: Any, rng: np.random.Generator, size: Any) -> np.ndarray:
    shape = size or np.broadcast_shapes(df.shape, scale.shape[:-1])
    columns = scale.shape[-1]
    factor = np.tril(rng.standard_normal((*shape, columns, columns)), -1)
    squares = rng.chisquare(df[..., None] - np.arange(columns), (*shape, columns))
    factor[..., *np.diag_indices(columns)] = np.sqrt(squares)
    root = np.linalg.inv(factor) * np.sqrt(scale)[..., None, :]
    return root.mT @ root


def inverse_wishart(name: str, df: Any, scale: Any, dims: tuple[str, ...]) -> Any:
    """Add inverse Wishart covariance matrices to the open model, and return them.

    Parameters
    ----------
    name, dims
        The variable's name, and its dimensions, of which the last two are the matrix's.
    df
        The degrees of freedom, a scalar above size - 1.
    scale
        The diagonal of the scale matrix, of shape (size,). The rest of that matrix is 0.
    """
    size = scale.type.shape[-1]
    return distribution(
        "InverseWishart",
        name,
        df,
        scale,
        logp=_wishart_logp,
        random=_wishart_random,
        support_point=lambda variable, _, df, scale: pt.broadcast_to(
            (scale / df[..., None])[..., None] * np.eye(size), variable.shape
        ),
        signature="(),(d)->(d,d)",
        default_transform=_Bartlett(size),
        dims=dims,
    )


class _Whitened(Transform):
    """The deviation from the mean, in coordinates in which it is standard normal."""

    name = "whitened"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        return _times(_whitener(inputs[-1]), value - inputs[-2])

    def backward(self, value: Any, *inputs: Any) -> Any:
        return inputs[-2] + _times(_batched(_CHOLESKY, inputs[-1]), value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return log_determinant(inputs[-1]) / 2


def _normal_logp(value: Any, mean: Any, covariance: Any) -> Any:
    whitener = _whitener(covariance)
    terms = _log_diagonal(whitener) - (_times(whitener, value - mean) ** 2 + np.log(math.tau)) / 2
    return terms.sum(axis=-1)


def _normal_random(mean: Any, covariance: Any, rng: np.random.Generator, size: Any) -> np.ndarray:
    factors = cholesky(covariance.reshape(-1, *covariance.shape[-2:])).reshape(covariance.shape)
    shape = size or np.broadcast_shapes(mean.shape[:-1], covariance.shape[:-2])
    return mean + (factors @ rng.standard_normal((*shape, mean.shape[-1], 1)))[..., 0]


def normal(name: str, mean: Any, covariance: Any, dims: tuple[str, ...]) -> Any:
    """Add multivariate normal vectors to the open model, and return them.

    It stands in for `pm.MvNormal`, which factors each matrix in a Python loop.

    Parameters
    ----------
    name, dims
        The variable's name, and its dimensions, of which the last is the vector's.
    mean, covariance
        Of shapes (..., size) and (..., size, size).
    """
    return distribution(
        "MvNormal",
        name,
        mean,
        covariance,
        logp=_normal_logp,
        random=_normal_random,
        support_point=lambda variable, _, mean, covariance: pt.broadcast_to(mean, variable.shape),
        signature="(d),(d,d)->(d)",
        default_transform=_Whitened(),
        dims=dims,
    )
