"""Tensors of a PyMC graph as plain functions of a point, which is PyMC's dict of values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pytensor.graph.traversal import ancestors

from zoo.contract import State
from zoo.runtime.interpreting import interpreting


def initial_point(built: pm.Model) -> State:
    """Return PyMC's starting point for the graph, on the unconstrained scales."""
    with interpreting():
        return built.initial_point(random_seed=0)


class PointFunction:
    """Some tensors as a function of a point, which need hold only what they depend on.

    Parameters
    ----------
    built
        The graph, whose value variables are the inputs.
    outputs
        The tensors by name, in terms of those inputs.
    more_inputs
        Further inputs that the tensors may depend on.
    """

    def __init__(self, built: pm.Model, outputs: dict[str, Any], more_inputs: Sequence[Any] = ()):
        used = set(ancestors(outputs.values()))
        inputs = [value for value in (*built.value_vars, *more_inputs) if value in used]
        self.input_names = [value.name for value in inputs]
        self.output_names = list(outputs)
        with interpreting():
            self._function = pytensor.function(inputs, list(outputs.values()))

    @classmethod
    def of_variables(cls, built: pm.Model, tensors: dict[str, Any]) -> "PointFunction":
        """Return the function for tensors that are in terms of the graph's random variables."""
        outputs = built.replace_rvs_by_values(list(tensors.values())) if tensors else []
        return cls(built, dict(zip(tensors, outputs, strict=True)))

    def __call__(self, point: State) -> State:
        values = self._function(*(point[name] for name in self.input_names))
        return dict(zip(self.output_names, map(np.array, values), strict=True))
