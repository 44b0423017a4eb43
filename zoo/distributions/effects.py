"""Regression coefficients that shrink towards zero, with one learned scale for each term.

A variance for each term and category makes them Student's t, so one can stand out from the rest.
"""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from pymc.logprob.transforms import Transform

from zoo.contract import Hyperparameters
from zoo.distributions.compiled import distribution
from zoo.families.regression.prior import FIXED, GROUP_LEVEL, Names
from zoo.readers.covariates.design import Design


def linear_predictor(
    design: Design, hyper: Hyperparameters, degrees_of_freedom: float, dim: str, *, zero_sum: bool
) -> tuple[Any, Any]:
    """Declare the coefficients, any groups' effects, and the scales and local variances of both.

    Parameters
    ----------
    design
        The covariates. The graph must have its `coords`.
    hyper
        The model's hyperparameters, among which are the scales.
    degrees_of_freedom
        Of the Student's t. If they are infinite, the coefficients are normal and there are no
        local variances.
    dim
        The dimension along which each term has coefficients, such as "category" or "topic".
    zero_sum
        Whether each column's coefficients, and each level's effects, are less their mean.

    Returns
    -------
    predictor : (rows, categories) tensor
        For every row of the data, x @ coefficient and the effects of its groups.
    coefficient : (columns, categories) tensor
    """
    declared = partial(_coefficients, hyper, degrees_of_freedom, dim, zero_sum=zero_sum)
    coefficient = declared(FIXED, design.term_of)
    predictor = design.matrix[design.row_of] @ coefficient
    if design.groupings:
        group_effect = declared(GROUP_LEVEL, design.grouping_of)
        for levels in design.level_of:
            predictor += group_effect[levels]
    return predictor, coefficient


def _coefficients(
    hyper: Hyperparameters,
    degrees_of_freedom: float,
    dim: str,
    names: Names,
    term_of: np.ndarray,
    *,
    zero_sum: bool,
) -> Any:
    categories = len(pm.modelcontext(None).coords[dim])
    scales = hyper(names.scale)[..., None] * pt.ones((term_of[-1] + 1, categories))
    variance = scales**2
    if np.isfinite(degrees_of_freedom):
        variance = pm.InverseGamma(
            names.variance,
            degrees_of_freedom / 2,
            degrees_of_freedom / 2 * variance,
            default_transform=_LogRelative(),
            dims=(names.term_dim, dim),
        )
    return distribution(
        "CentredNormal" if zero_sum else "Normal",
        names.coefficient,
        variance[term_of],
        scales[term_of],  # for the transform alone
        logp=_centred_logp if zero_sum else _normal_logp,
        random=_centred_random if zero_sum else _normal_random,
        support_point=lambda variable, *_: pt.zeros(variable.shape),
        signature="(k),(k)->(k)",
        default_transform=_Standardised(zero_sum=zero_sum),
        dims=(names.coefficient_dim, dim),
    )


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
