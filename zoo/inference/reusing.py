"""Samplers that compile once, and then serve every data set that the graph can simulate."""

import threading
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
import pytensor
from pymc.initial_point import make_initial_point_fn
from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers
from pytensor.graph.basic import equal_computations

from zoo.contract import CollapsedKernel, Schedule, State
from zoo.inference.graph import Graph
from zoo.inference.nuts import initialised
from zoo.inference.sampler import Gibbs
from zoo.inference.simulation import Drawn
from zoo.runtime.interpreting import interpreting

_STARTS_TRIED = 10
_made: WeakKeyDictionary[Graph, dict[int, "Reusable"]] = WeakKeyDictionary()


def reusable(graph: Graph) -> "Reusable":
    """Return this thread's own, since a cluster's worker may run several replicates at once."""
    by_thread = _made.setdefault(graph, {})
    if threading.get_ident() not in by_thread:
        by_thread[threading.get_ident()] = Reusable(Graph(graph.model, graph.data))
    return by_thread[threading.get_ident()]


class Reusable:
    """A graph of its own, in which the observations are shared variables and not constants."""

    def __init__(self, graph: Graph):
        self.graph = graph
        self.observed: dict[str, Any] = {}
        built = graph.built
        for variable in built.observed_RVs:
            values = graph.observed[variable.name].astype(variable.dtype)
            shared = pytensor.shared(values, variable.name, shape=variable.type.shape)
            built.rvs_to_values[variable] = shared
            built.values_to_rvs[shared] = variable
            self.observed[variable.name] = shared

    def _observe(self, truth: Drawn) -> None:
        for name, shared in self.observed.items():
            shared.set_value(np.asarray(truth.observed[name], shared.dtype))

    @cached_property
    def _step(self) -> tuple[Any, Any]:
        """The step that `nuts.run` gets from PyMC, and its state before any tuning."""
        built = self.graph.built
        if built.discrete_value_vars:
            step = instantiate_steppers(built, *assign_step_methods(built))
        else:
            _, step = initialised(built, [0])
        return step, step.sampling_state

    @cached_property
    def _functions(self) -> tuple[Any, Any, Any]:
        """A random start, a point's log density, and its variables on their natural scales."""
        built = self.graph.built
        with interpreting():
            return (
                make_initial_point_fn(model=built, jitter_rvs=set(built.free_RVs)),
                built.compile_logp(),
                pm.compile(built.value_vars, built.replace_rvs_by_values(built.free_RVs)),
            )

    def nuts(self, truth: Drawn, schedule: Schedule, rng: np.random.Generator) -> list[State]:
        """Return one chain's draws of the free variables."""
        step, untuned = self._step
        start, log_density, natural = self._functions
        self._observe(truth)
        step.sampling_state = untuned
        draws = []
        step.setup_chain(rng.spawn(1)[0], schedule.tune, schedule.draws * schedule.thin)
        with np.errstate(all="ignore"):
            for _ in range(_STARTS_TRIED):
                point = start(int(rng.integers(2**63)))
                if np.isfinite(log_density(point)):
                    break
            for done in range(schedule.sweeps):
                if done == schedule.tune:
                    step.stop_tuning()
                point, _ = step.step(point)
                if done >= schedule.tune and (done + 1 - schedule.tune) % schedule.thin == 0:
                    values = map(np.array, natural(**point))
                    draws.append(self.graph.inside(dict(zip(self.graph.free, values, strict=True))))
        return draws

    def gibbs(self, truth: Drawn) -> Gibbs:
        """Return the kernel for those data, with the NUTS that is compiled already if it fits."""
        first = self.graph.gibbs
        nuts = first.nuts  # compiled now, so that the copy shares it
        other = first.with_kernel_on(truth.data)
        self._observe(truth)
        if not nuts or self._same_marginal(first.kernel, other.kernel, nuts.statistics):
            return other
        return first.on(truth.data)

    def _same_marginal(self, first: Any, other: Any, shared: dict[str, Any]) -> bool:
        """They differ if a kernel writes its data into the density, and not into the statistics."""
        if not isinstance(first, CollapsedKernel):
            return True
        statistics = other.statistics(other.start(np.random.default_rng(0), 0))
        if any(value.shape != shared[name].type.shape for name, value in statistics.items()):
            return False
        hyper = self.graph.declaration.hyper.tensors
        return equal_computations(
            [first.log_marginal(hyper, shared)], [other.log_marginal(hyper, shared)]
        )
