"""Lets NUTS move weights in units of their learned scale, which removes the funnel between them."""

from typing import Any

import pytensor.tensor as pt
from pymc.logprob.transforms import Transform


class Standardised(Transform):
    """For a normal variable whose mean is 0. The last of its inputs is its sd."""

    name = "standardised"
    ndim_supp = 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(inputs[-1]) + pt.zeros_like(value)
