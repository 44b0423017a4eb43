"""Data from the prior, drawn by running the graph forwards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from zoo.contract import State
from zoo.errors import InputError
from zoo.inference.assembly import as_posterior, stacked
from zoo.inference.graph import Graph

_MAX_TRIES = 2000


@dataclass(frozen=True, eq=False)
class Drawn:
    """One draw of every variable, with the data that its observations make.

    Attributes
    ----------
    graph
        What it was drawn from.
    variables, observed
        The free variables, and the observed ones.
    data
        The observed variables as the model's kind of data.
    """

    graph: Graph
    variables: State
    observed: State
    data: Any

    def recorded(self, draws: list[State], rng: np.random.Generator) -> list[State]:
        """Return the draws with what a kernel records, any assignments being drawn given each."""
        if not self.graph.model.kernel:
            return draws
        return self.graph.gibbs.with_kernel_on(self.data).recorded(draws, rng)[0]


def drawn_from_prior(graph: Graph, rng: np.random.Generator) -> Drawn:
    """Return a draw whose data the model can take.

    Draws are refused by their data alone, which leaves the posterior of any other data as it is.
    """
    for _ in range(_MAX_TRIES):
        variables, observed = graph.simulate(rng)
        if (data := graph.model.with_observations(graph.data, observed)) is not None:
            return Drawn(graph, variables, observed, replace(data, notes=()))
    raise InputError("The prior seldom gives so many observations that can be used; lower --size.")


def quantities_of(graph: Graph, draws: Sequence[State]) -> xr.Dataset:
    """Return the model's quantities for these draws, as one chain."""
    idata = xr.DataTree.from_dict({"posterior": as_posterior(graph, [stacked(draws)])})
    return graph.model.quantities(graph.data, idata)
