"""Regression coefficients that shrink towards zero, with one learned scale for each term.

A variance for each term and category makes them Student's t, so one can stand out from the rest.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from pymc.logprob.transforms import Transform

from zoo.contract import Hyperparameters
from zoo.distributions.compiled import distribution
from zoo.readers.covariates.design import Design


def coefficients(
    design: Design, hyper: Hyperparameters, degrees_of_freedom: float, dim: str, *, zero_sum: bool
) -> Any:
    """Declare `effect_scale`, `local_variance` and `coefficient`, and return the last.

    Parameters
    ----------
    design
        The covariates. The graph must have its terms as `term` and its columns as `column`.
    hyper
        The model's hyperparameters, among which is `effect_scale`.
    degrees_of_freedom
        Of the Student's t. If they are infinite, the coefficients are normal and there is no
        `local_variance`.
    dim
        The dimension of the shares: "category" or "topic".
    zero_sum
        Whether each column's coefficients are less their mean.

    Returns
    -------
    (columns, categories) tensor
    """
    categories = len(pm.modelcontext(None).coords[dim])
    scales = hyper("effect_scale")[..., None] * pt.ones((len(design.terms), categories))
    variance = scales**2
    if np.isfinite(degrees_of_freedom):
        variance = pm.InverseGamma(
            "local_variance",
            degrees_of_freedom / 2,
            degrees_of_freedom / 2 * variance,
            default_transform=_LogRelative(),
            dims=("term", dim),
        )
    return distribution(
        "CentredNormal" if zero_sum else "Normal",
        "coefficient",
        variance[design.term_of],
        scales[design.term_of],  # for the transform alone
        logp=_centred_logp if zero_sum else _normal_logp,
        random=_centred_random if zero_sum else _normal_random,
        support_point=lambda variable, *_: pt.zeros(variable.shape),
        signature="(k),(k)->(k)",
        default_transform=_Standardised(zero_sum=zero_sum),
        dims=("column", dim),
    )


def linear_predictor(design: Design, coefficient: Any) -> Any:
    """Return x @ coefficient for every row of the data, of the shape (rows, categories)."""
    return design.matrix[design.row_of] @ coefficient


def contrasts(design: Design, coefficient: Any) -> Any:
    """Return the effects in the covariates' own units, of the shape (contrasts, categories)."""
    return np.array(list(design.linear_contrasts.values())) @ coefficient


class _Standardised(Transform):
    """Coefficients over their scale, so that NUTS meets no funnel where a term has no effect.

    The scale is the distribution's last parameter.
    """

    name = "standardised"
    ndim_supp = 1

    def __init__(self, *, zero_sum: bool):
        self.zero_sum = ZeroSumTransform([-1]) if zero_sum else None

    def forward(self, value: Any, *inputs: Any) -> Any:
        standardised = value / inputs[-1]
        return self.zero_sum.forward(standardised) if self.zero_sum else standardised

    def backward(self, value: Any, *inputs: Any) -> Any:
        standardised = self.zero_sum.backward(value) if self.zero_sum else value
        return standardised * inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value.shape[-1] * pt.log(inputs[-1][..., 0])


class _LogRelative(Transform):
    """The log of an inverse gamma variable over its scale, which avoids a funnel likewise."""

    name = "relative"
    ndim_supp = 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.log(value / inputs[-1])

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(value) * inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value + pt.log(inputs[-1])


def _normal_deviance(value: Any, variance: Any) -> Any:
    return pt.sum(value**2 / variance + pt.log(2 * np.pi * variance), axis=-1)


def _normal_logp(value: Any, variance: Any, scale: Any) -> Any:
    return -_normal_deviance(value, variance) / 2


def _centred_logp(value: Any, variance: Any, scale: Any) -> Any:
    """Return the density of independent normals less their mean, which is integrated out."""
    precision = pt.sum(1 / variance, axis=-1)
    deviance = _normal_deviance(value, variance)
    deviance -= pt.sum(value / variance, axis=-1) ** 2 / precision
    deviance += pt.log(precision / value.shape[-1] / (2 * np.pi))
    return -deviance / 2


def _normal_random(
    variance: np.ndarray, scale: np.ndarray, rng: np.random.Generator, size: Any
) -> np.ndarray:
    shape = variance.shape if size is None else (*size, variance.shape[-1])
    return rng.normal(0, np.sqrt(variance), shape)


def _centred_random(
    variance: np.ndarray, scale: np.ndarray, rng: np.random.Generator, size: Any
) -> np.ndarray:
    drawn = _normal_random(variance, scale, rng, size)
    return drawn - drawn.mean(axis=-1, keepdims=True)
