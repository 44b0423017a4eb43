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
    """A cached Numba function of arrays, as a PyTensor operation. `differentiable` makes one.

    Functions are held by their names, as "module:name", since those key PyTensor's own cache.

    Attributes
    ----------
    function
        The function that is run.
    ranks
        The number of dimensions of each float array that it returns.
    gradient
        The function that gives its gradient, if it has one.
    differentiable
        How many of its first arguments it has a gradient in.
    """

    __props__ = ("function", "ranks", "gradient", "differentiable")

    def __init__(
        self, function: str, ranks: tuple[int, ...], gradient: str = "", differentiable: int = 0
    ):
        self.function = function
        self.ranks = ranks
        self.gradient = gradient
        self.differentiable = differentiable

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * rank) for rank in self.ranks]
        return Apply(self, [pt.as_tensor_variable(value) for value in inputs], outputs)

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        results = pkgutil.resolve_name(self.function)(*inputs)
        if len(outputs) == 1:
            results = [results]
        for output, result in zip(outputs, results, strict=True):
            output[0] = result

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        has_gradient = [index < self.differentiable for index in range(len(node.inputs))]
        return [[is_connected] * len(self.ranks) for is_connected in has_gradient]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        varying = inputs[: self.differentiable]
        operation = Compiled(self.gradient, tuple(argument.ndim for argument in varying))
        gradients = operation(cotangents[0], *inputs, return_list=True)
        shaped = [
            pt.specify_shape(gradient, argument.type.shape)
            for gradient, argument in zip(gradients, varying, strict=True)
        ]
        return shaped + [disconnected_type() for _ in inputs[len(varying) :]]


@register_funcify_default_op_cache_key(Compiled)
def _compile(op: Compiled, **_: Any) -> tuple[Any, int]:
    """Return what PyTensor's Numba backend runs for the operation, and its key in the cache."""
    function = pkgutil.resolve_name(op.function)

    @numba_njit
    def run(*inputs: Any) -> Any:
        return function(*inputs)

    # Keyed on the source, or PyTensor's cache would outlive an edit to it.
    return run, int(fingerprint(Path(inspect.getfile(function.py_func))), 16)


def differentiable(function: Any, gradient: Any, inputs: int = 1, rank: int = 1) -> Compiled:
    """Return a PyTensor operation that runs a Numba function, and that NUTS can differentiate.

    Parameters
    ----------
    function
        A compiled function at the top level of a module. It takes arrays of any memory layout, and
        returns one array of floats.
    gradient
        Another such function. `gradient(cotangent, *arguments)` returns the gradient of the sum of
        `cotangent * function(*arguments)`: an array for each argument that varies, in a tuple if
        there are several.
    inputs
        How many of the first arguments vary.
    rank
        The number of dimensions of the result.
    """
    return Compiled(_full_name(function), (rank,), _full_name(gradient), inputs)


def _full_name(function: Any) -> str:
    return f"{function.__module__}:{function.__name__}"


def distribution(
    family: str,
    name: str,
    *parameters: Any,
    logp: Callable[..., Any],
    random: Callable[..., np.ndarray],
    signature: str,
    **keywords: Any,
) -> Any:
    """Add to the open `pm.Model` a variable whose distribution PyMC lacks, and return it.

    Parameters
    ----------
    family
        The distribution's name, as a printed model shows it.
    name, *parameters
        The variable's name, and the distribution's parameters.
    logp
        `logp(value, *parameters)` is the log density, in PyTensor.
    random
        `random(*parameters, rng, size)` simulates it, in NumPy.
    signature
        The dimensions of each parameter and of one draw, such as "(k)->(k)".
    **keywords
        Passed on to `pm.CustomDist`.
    """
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
    """Return a parameter that all rows share, with only its last `rank` axes.

    PyMC gives such a parameter leading axes of length 1, so that it broadcasts over the rows.
    """
    return parameter[(0,) * (parameter.ndim - rank)]
