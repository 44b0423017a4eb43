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
from zoo.readers.covariates.design import Design


class _Standardised(Transform):
    """Coefficients over their scale, so that NUTS meets no funnel where a term has no effect."""

    name, ndim_supp = "standardised", 1

    def __init__(self, zero_sum: bool):
        self.zero_sum = ZeroSumTransform([-1]) if zero_sum else None

    def forward(self, value: Any, *inputs: Any) -> Any:
        return self.zero_sum.forward(value / inputs[-1]) if self.zero_sum else value / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return (self.zero_sum.backward(value) if self.zero_sum else value) * inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value.shape[-1] * pt.log(inputs[-1][..., 0])


class _LogRelative(Transform):
    """The log of an inverse gamma variable over its scale, for the same reason."""

    name, ndim_supp = "relative", 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.log(value / inputs[-1])

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(value) * inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value + pt.log(inputs[-1])


def _logp(zero_sum: bool, value: Any, variance: Any, _: Any) -> Any:
    """With `zero_sum`, of independent normals less their mean, which is integrated out."""
    total = pt.sum(value**2 / variance + pt.log(2 * np.pi * variance), axis=-1)
    if zero_sum:
        precision = pt.sum(1 / variance, axis=-1)
        total -= pt.sum(value / variance, axis=-1) ** 2 / precision
        total += pt.log(precision / value.shape[-1] / (2 * np.pi))
    return -total / 2


def _random(
    zero_sum: bool, variance: np.ndarray, _: np.ndarray, rng: np.random.Generator, size: Any
) -> np.ndarray:
    shape = variance.shape if size is None else (*size, variance.shape[-1])
    drawn = rng.normal(0, np.sqrt(variance), shape)
    return drawn - zero_sum * drawn.mean(axis=-1, keepdims=True)


def coefficients(
    design: Design, hyper: Hyperparameters, freedom: float, dim: str, zero_sum: bool
) -> Any:
    """Return `coefficient`, by column of the design and `dim`, having declared what it rests on."""
    model = pm.modelcontext(None)
    scale = hyper("effect_scale")
    scales = scale[..., None] * pt.ones((len(design.terms), len(model.coords[dim])))
    variance = scales**2
    if np.isfinite(freedom):
        variance = pm.InverseGamma(
            "local_variance",
            freedom / 2,
            freedom / 2 * variance,
            default_transform=_LogRelative(),
            dims=("term", dim),
        )
    return distribution(
        "CentredNormal" if zero_sum else "Normal",
        "coefficient",
        variance[design.term_of],
        scales[design.term_of],  # for the transform alone
        logp=partial(_logp, zero_sum),
        random=partial(_random, zero_sum),
        support_point=lambda variable, *_: pt.zeros(variable.shape),
        signature="(k),(k)->(k)",
        default_transform=_Standardised(zero_sum),
        dims=("column", dim),
    )
