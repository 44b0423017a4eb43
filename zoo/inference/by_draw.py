"""Evaluates terms of a graph, such as log densities, for many draws at once.

PyTensor's interpreter runs them, since compiling would take longer than they do.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import Mode
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph import FunctionGraph, node_rewriter
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.rewriting.basic import MergeOptimizer, SequentialGraphRewriter, in2out
from pytensor.tensor.rewriting.basic import topo_constant_folding

from zoo.contract import State
from zoo.runtime.interpreting import interpreting

# Rewriting these graphs any further would take longer than running them.
_AS_WRITTEN = Mode("py", SequentialGraphRewriter(MergeOptimizer(), topo_constant_folding))
_VALUES_AT_ONCE = 1_000_000


@node_rewriter([OpFromGraph])
def _inline(graph: Any, node: Any) -> list[Any]:
    return inline_ofg_node(node)


def _inlined(terms: list[Any]) -> list[Any]:
    """Return them with operations such as logsumexp spelt out, or these would run draw by draw."""
    graph = FunctionGraph(outputs=terms, copy_inputs=False, copy_orphans=False)
    in2out(_inline, ignore_newtrees=False).rewrite(graph)
    return graph.outputs


class ByDraw:
    """A function from draws of some variables to draws of some terms.

    Parameters
    ----------
    terms
        The tensors to evaluate, by name.
    varying
        Their inputs that differ between draws.
    shared
        Their inputs that are the same for all draws.
    values_a_draw
        About how many numbers one draw takes to evaluate, which sets the size of a batch.
    """

    def __init__(
        self,
        terms: Mapping[str, Any],
        varying: Sequence[Any],
        shared: Sequence[Any],
        values_a_draw: int,
    ):
        self.terms = terms
        self.varying = varying
        self.shared = shared
        self.batch_size = max(1, _VALUES_AT_ONCE // values_a_draw)
        batched = {
            value: pt.tensor(dtype=value.dtype, shape=(None, *value.type.shape))
            for value in varying
        }
        with interpreting():
            outputs = vectorize_graph(_inlined(list(terms.values())), batched)
            self._function = pytensor.function(
                [*batched.values(), *shared], outputs, mode=_AS_WRITTEN, on_unused_input="ignore"
            )

    def __call__(self, draws: State, shared: State | None = None) -> State:
        """Return each term with draws on its first axis, as the arrays in `draws` have."""
        count = len(next(iter(draws.values())))
        constants = [np.asarray((shared or {})[value.name], value.dtype) for value in self.shared]
        results: State = {}
        for start in range(0, count, self.batch_size):
            batch = slice(start, start + self.batch_size)
            inputs = [np.asarray(draws[value.name][batch], value.dtype) for value in self.varying]
            with np.errstate(all="ignore"):
                outputs = self._function(*inputs, *constants)
            for (name, term), output in zip(self.terms.items(), outputs, strict=True):
                if name not in results:  # a term that no draw changes has no axis of draws
                    results[name] = np.empty((count, *output.shape[output.ndim - term.ndim :]))
                results[name][batch] = output
        return results
