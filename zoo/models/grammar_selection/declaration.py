"""The PyMC model, with trees summed out by the inside algorithm. Importing this imports PyMC."""

import inspect
import zlib
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numba import njit
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from zoo.blocks.grammars import inside as inside_module
from zoo.blocks.grammars.forest import Forest
from zoo.blocks.grammars.inside import inside, outside
from zoo.blocks.grammars.problem import Problem


@njit(cache=True)
def _log_probabilities(logs: np.ndarray, starts: Any, edges: Any, roots: Any) -> np.ndarray:
    return inside(
        Forest(starts.copy(), edges.copy(), roots.copy()), logs.copy(), np.empty(len(edges))
    )


@njit(cache=True)
def _expected_uses(
    logs: np.ndarray, counts: Any, starts: Any, edges: Any, roots: Any
) -> np.ndarray:
    # Copies have the one layout that the loops are compiled for.
    forest, shares = Forest(starts.copy(), edges.copy(), roots.copy()), np.empty(len(edges))
    inside(forest, logs.copy(), shares)
    return outside(forest, shares, counts.copy(), len(logs))


class _ForestOp(Op):
    __props__ = ()
    function: Any

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor_variable(each) for each in inputs], [pt.dvector()])

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        outputs[0][0] = self.function(*inputs)


class ExpectedUses(_ForestOp):
    function = staticmethod(_expected_uses)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [arguments[-1][0]]


class Inside(_ForestOp):
    """Log rule probabilities and a forest's arrays to each sentence's log probability."""

    function = staticmethod(_log_probabilities)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [arguments[-1][-1]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True], [False], [False], [False]]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        logs, *forest = inputs
        return [
            ExpectedUses()(logs, cotangents[0], *forest),
            *(disconnected_type() for _ in forest),
        ]


@register_funcify_default_op_cache_key(_ForestOp)
def _compile(op: _ForestOp, **_: Any) -> tuple[Any, int]:
    function = op.function

    @numba_njit
    def run(*inputs: Any) -> np.ndarray:
        return function(*inputs)

    # Keyed on the source, or PyTensor's cache would outlive an edit to it.
    source = inspect.getsource(inside_module) + inspect.getsource(function.py_func)
    return run, zlib.crc32(source.encode())


def declare(problem: Problem) -> pm.Model:
    """Each Dirichlet is broken like a stick, so that one variable serves every non-terminal."""
    grammar = problem.grammar
    later = grammar.starts[grammar.lefts + 1] - np.arange(len(grammar.rules)) - 1
    labels, free = np.array(grammar.labels, dtype=object), np.flatnonzero(later)
    coords = {"rule": labels, "stick": labels[free], "sentence": range(1, len(problem.counts) + 1)}
    with pm.Model(coords=coords) as model:
        sticks = pm.Beta("sticks", problem.alpha, problem.alpha * later[free], dims="stick")
        passed = pt.cumsum(pt.zeros(len(labels) + 1)[free + 1].set(pt.log1p(-sticks)))[:-1]
        logs = (passed - passed[grammar.starts[grammar.lefts]])[free].inc(pt.log(sticks))
        pm.Deterministic("theta", pt.exp(logs), dims="rule")
        pm.CustomDist(
            "sentences",
            pt.specify_shape(Inside()(logs, *problem.forest), len(problem.counts)),
            logp=lambda count, log_probability: count * log_probability,
            observed=problem.counts,
            dims="sentence",
        )
    return model
