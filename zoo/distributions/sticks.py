"""The weights of a mixture, by breaking a stick."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt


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
    v = pm.Beta("v", *shapes, dims="stick")
    log_weights = pt.join(0, pt.log(v), [0]) + pt.join(0, [0], pt.cumsum(pt.log1p(-v)))
    pm.Deterministic("weights", pt.exp(log_weights), dims="component")
    return log_weights
