"""Regression coefficients that shrink towards zero, with one learned scale for each term."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from pymc.logprob.transforms import Transform

from zoo.contract import Hyperparameters
from zoo.data.covariates.design import Design
from zoo.distributions.compiled import distribution
from zoo.distributions.declaration import fitting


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


def _logp(zero_sum: bool, value: Any, scale: Any) -> Any:
    normaliser = (value.shape[-1] - int(zero_sum)) * pt.log(scale[..., 0] * np.sqrt(2 * np.pi))
    return -pt.sum((value / scale) ** 2, axis=-1) / 2 - normaliser


def _random(zero_sum: bool, scale: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
    drawn = rng.normal(0, scale, scale.shape if size is None else (*size, scale.shape[-1]))
    return drawn - zero_sum * drawn.mean(axis=-1, keepdims=True)


def coefficients(design: Design, hyper: Hyperparameters, dim: str, zero_sum: bool) -> Any:
    """Return `coefficient`, by column of the design and `dim`, having declared `effect_scale`."""
    model = pm.modelcontext(None)
    model.add_coords({"term": design.terms, "column": design.columns})
    scale = fitting("effect_scale", hyper("effect_scale", dims="term"), ("term",))
    by_column = (scale * pt.ones(len(design.terms)))[design.term_of, None]
    return distribution(
        "ZeroSumNormal" if zero_sum else "Normal",
        "coefficient",
        by_column * pt.ones(len(model.coords[dim])),
        logp=partial(_logp, zero_sum),
        random=partial(_random, zero_sum),
        support_point=lambda variable, *_: pt.zeros(variable.shape),
        signature="(k)->(k)",
        default_transform=_Standardised(zero_sum),
        dims=("column", dim),
    )
