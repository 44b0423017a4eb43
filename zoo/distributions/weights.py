"""A network's weights: normal variables whose sd may itself be learned."""

from collections.abc import Sequence
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.graph.traversal import ancestors

from zoo.errors import InputError
from zoo.runtime.interpreting import shape_of


class Standardised(Transform):
    """Divides a normal variable with mean 0 by its sd, which is the last of its inputs."""

    name = "standardised"
    ndim_supp = 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(inputs[-1]) + pt.zeros_like(value)


def _free_variables_behind(tensor: Any) -> set[Any]:
    return set(ancestors([tensor])) & set(pm.modelcontext(None).root.free_RVs)


def normal_weights(name: str, sd: Any, dims: str) -> Any:
    """Add Normal(0, sd) weights to the open `pm.Model`, and return them.

    If the sd is learned, NUTS moves them in units of it, which removes the funnel between the two.

    Parameters
    ----------
    name, dims
        The names of the variable and of its one dimension.
    sd : (weights,)
        A tensor.
    """
    transform = Standardised() if _free_variables_behind(sd) else None
    return pm.Normal(name, 0, sd, dims=dims, default_transform=transform)


def refuse_shared_scales(scales: Any, layers: Sequence[str]) -> None:
    """Refuse scales that depend on a variable which does not have one element for each layer.

    Each of several architectures has its own copy of the data, so a variable that they shared
    would be informed by the data several times over.

    Parameters
    ----------
    scales : (layers,)
        A tensor.
    layers
        The names of the layers of all the architectures.
    """
    for variable in _free_variables_behind(scales):
        if shape_of(variable) != (len(layers),):
            raise InputError(
                f"{variable.name!r} would count the data once for each architecture. Give one "
                f"number as `hidden`, or a variable for each layer: {', '.join(layers)}."
            )
