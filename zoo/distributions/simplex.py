"""A Dirichlet variable for declarations. Importing this module imports PyMC."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import SimplexTransform


class LogSpaceSimplex(SimplexTransform):
    """PyMC's coordinates, written so that PyTensor cancels the log of the density with this exp.

    With the stock transform a probability below 1e-308 becomes 0 and its density -inf, which
    cuts off half of a Dirichlet(0.001).
    """

    def backward(self, value: Any, *inputs: Any) -> Any:
        logs = pt.concatenate([value, -pt.sum(value, -1, keepdims=True)], axis=-1)
        return pt.exp(logs - pt.logsumexp(logs, axis=-1, keepdims=True))


def dirichlet(name: str, concentration: Any, dims: str | tuple[str, ...]) -> Any:
    return pm.Dirichlet(name, concentration, dims=dims, default_transform=LogSpaceSimplex())
