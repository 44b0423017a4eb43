"""The weights of a mixture, by breaking a stick."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import LogOddsTransform


class _LogSpaceOdds(LogOddsTransform):
    """PyMC's log odds, written so that PyTensor cancels the rounding in log(1 - v).

    With PyMC's own transform the gradient is NaN once v rounds to 1. NUTS then turns back, which
    cuts off the small values of alpha, under which most breaks are that near to 1.
    """

    def backward(self, value: Any, *inputs: Any) -> Any:
        return -pt.expm1(-pt.softplus(value))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return -pt.softplus(value) - pt.softplus(-value)


def stick_breaking(alpha: Any, components: int, *, finite: bool = False) -> Any:
    """Add the breaks `v` and the `weights` to the open model.

    It also adds their coordinates, `stick` and `component`, which are numbered from 1.

    Parameters
    ----------
    alpha
        The concentration, a number or a scalar tensor.
    components
        How many weights there are. The last takes all that is left of the stick.
    finite
        Whether the weights are Dirichlet(alpha, ..., alpha), and not a truncated Dirichlet process.

    Returns
    -------
    tensor, (components,)
        The logs of the weights.
    """
    coords = {"component": range(1, components + 1), "stick": range(1, components)}
    pm.modelcontext(None).add_coords(coords)
    shapes = (alpha, alpha * np.arange(components - 1, 0, -1)) if finite else (1, alpha)
    v = pm.Beta("v", *shapes, dims="stick", default_transform=_LogSpaceOdds())
    log_weights = pt.join(0, pt.log(v), [0]) + pt.join(0, [0], pt.cumsum(pt.log1p(-v)))
    pm.Deterministic("weights", pt.exp(log_weights), dims="component")
    return log_weights
