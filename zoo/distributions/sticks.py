"""The weights of a mixture, by breaking a stick."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def stick_breaking(alpha: Any, components: int, finite: bool = False) -> Any:
    """Add the breaks `v` and the `weights` to the open model, and return the weights' logs.

    The weights are a truncated Dirichlet process or, if `finite`, Dirichlet(alpha, ..., alpha).
    """
    coords = {"component": range(1, components + 1), "stick": range(1, components)}
    pm.modelcontext(None).add_coords(coords)
    shapes = (alpha, alpha * np.arange(components - 1, 0, -1)) if finite else (1, alpha)
    v = pm.Beta("v", *shapes, dims="stick")
    logs = pt.join(0, pt.log(v), [0]) + pt.join(0, [0], pt.cumsum(pt.log1p(-v)))
    pm.Deterministic("weights", pt.exp(logs), dims="component")
    return logs
