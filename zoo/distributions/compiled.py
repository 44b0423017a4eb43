"""Numba functions as PyTensor operations, and distributions from a density and a simulator."""

import inspect
import pkgutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from zoo.runtime.sources import fingerprint

# The simulators are NumPy on purpose, so that they share no code with the compiled kernels.
warnings.filterwarnings("ignore", "Numba will use object mode to run Zoo")


class Compiled(Op):
    """A cached Numba function of arrays. It is held by name, which keys PyTensor's own cache."""

    __props__ = ("function", "ranks", "gradient", "differentiable")

    def __init__(
        self, function: str, ranks: tuple[int, ...], gradient: str = "", differentiable: int = 0
    ):
        self.function, self.ranks = function, ranks
        self.gradient, self.differentiable = gradient, differentiable

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * rank) for rank in self.ranks]
        return Apply(self, [pt.as_tensor_variable(each) for each in inputs], outputs)

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        results = pkgutil.resolve_name(self.function)(*inputs)
        for output, result in zip(
            outputs, [results] if len(outputs) == 1 else results, strict=True
        ):
            output[0] = result

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[at < self.differentiable] * len(self.ranks) for at in range(len(node.inputs))]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        varying = inputs[: self.differentiable]
        gradient = Compiled(self.gradient, tuple(each.ndim for each in varying))
        slopes = gradient(cotangents[0], *inputs, return_list=True)
        shaped = [
            pt.specify_shape(s, each.type.shape) for s, each in zip(slopes, varying, strict=True)
        ]
        return shaped + [disconnected_type() for _ in inputs[len(varying) :]]


@register_funcify_default_op_cache_key(Compiled)
def _compile(op: Compiled, **_: Any) -> tuple[Any, int]:
    function = pkgutil.resolve_name(op.function)

    @numba_njit
    def run(*inputs: Any) -> Any:
        return function(*inputs)

    # Keyed on the source, or PyTensor's cache would outlive an edit to it.
    return run, int(fingerprint(Path(inspect.getfile(function.py_func))), 16)


def differentiable(function: Any, gradient: Any, inputs: int = 1, rank: int = 1) -> Compiled:
    """Return an operation for a Numba function whose result is a float array of that rank.

    `gradient(cotangent, *arguments)` returns the gradient of `cotangent * result` in each of the
    first `inputs` arguments: one array, or a tuple of them. Arguments are arrays of any layout.
    """
    names = [f"{each.__module__}:{each.__name__}" for each in (function, gradient)]
    return Compiled(names[0], (rank,), names[1], inputs)


def distribution(
    family: str,
    name: str,
    *parameters: Any,
    logp: Callable[..., Any],
    random: Callable[..., np.ndarray],
    signature: str,
    **keywords: Any,
) -> Any:
    """Return a variable of a family of our own. The arguments are those of `pm.CustomDist`."""
    variable = pm.CustomDist(
        name,
        *parameters,
        logp=logp,
        random=random,
        signature=signature,
        class_name=f"Zoo{family}",
        **keywords,
    )
    type(variable.owner.op)._print_name = family, rf"\operatorname{{{family}}}"
    return variable


def core(parameter: Any, rank: int) -> Any:
    """Return a parameter that all rows share without the leading axes that PyMC gives it."""
    return parameter[(0,) * (parameter.ndim - rank)]
