"""What follows from a model's PyMC graph: sizes, simulations, densities and deterministics."""

import math
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pymc.backends.arviz import find_observations
from pymc.logprob.basic import conditional_logp
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pytensor.compile import Mode
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph import FunctionGraph, node_rewriter
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.rewriting.basic import MergeOptimizer, SequentialGraphRewriter, in2out
from pytensor.graph.traversal import ancestors
from pytensor.tensor.rewriting.basic import topo_constant_folding

from zoo.contract import Model, Sampler, State
from zoo.contract.declaration import Declaration, declarations_of
from zoo.inference.sampler import Gibbs
from zoo.runtime.interpreting import interpreting, shape_of

MAX_VALUES_A_DRAW = 4000
# Rewriting these graphs any further would take longer than running them.
_AS_WRITTEN = Mode("py", SequentialGraphRewriter(MergeOptimizer(), topo_constant_folding))
_VALUES_AT_ONCE, _WORK_AN_OBSERVATION = 1_000_000, 30


@node_rewriter([OpFromGraph])
def _inline(graph: Any, node: Any) -> list[Any]:
    return inline_ofg_node(node)


def _inlined(terms: list[Any]) -> list[Any]:
    """Return them with operations such as logsumexp spelt out, or these would run draw by draw."""
    graph = FunctionGraph(outputs=terms, copy_inputs=False, copy_orphans=False)
    in2out(_inline, ignore_newtrees=False).rewrite(graph)
    return graph.outputs


class Graph:
    """A model's graph on its data. It travels to other processes as those two, and is rebuilt."""

    _live: ClassVar[WeakValueDictionary[str, "Graph"]] = WeakValueDictionary()
    _last_received: ClassVar["Graph | None"] = None

    def __init__(self, model: Model[Any], data: Any, key: str = ""):
        self.model, self.data, self.key = model, data, key or uuid.uuid4().hex
        self._live[self.key] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph._received, (self.model, self.data, self.key)

    @classmethod
    def _received(cls, model: Model[Any], data: Any, key: str) -> "Graph":
        """A worker compiles once for all the tasks of a fit, and a forked one not at all."""
        cls._last_received = cls._live.get(key) or cls(model, data, key)
        return cls._last_received

    @cached_property
    def built(self) -> pm.Model:
        with pm.Model(model=None):  # apart from any model that the caller has open
            return self.model.build(self.data)

    @property
    def declaration(self) -> Declaration:
        return declarations_of(self.built)[0]

    @cached_property
    def gibbs(self) -> Gibbs:
        return Gibbs(self.built)

    @property
    def free(self) -> list[str]:
        return [variable.name for variable in self.built.free_RVs]

    @cached_property
    def observed(self) -> State:
        return find_observations(self.built)

    def size(self, name: str, dims: Mapping[str, tuple[str, ...]] | None = None) -> int:
        """Return how many values a variable has, or a record with these dimensions."""
        named = {**self.built.named_vars_to_dims, **(dims or {})}.get(name)
        if named is None:
            return math.prod(shape_of(self.built[name]))
        return math.prod(int(self.built.dim_lengths[dim].get_value()) for dim in named)

    def traced(self, sampler: Sampler) -> list[str]:
        """Name the free variables that a fit keeps: all, unless large ones can be redrawn."""
        if sampler == "nuts" or sum(map(self.size, self.free)) <= MAX_VALUES_A_DRAW:
            return self.free
        return [name for name in self.free if name not in self.gibbs.kernel.optional]

    def bytes_a_draw(self, sampler: Sampler) -> int:
        records = self.gibbs.kernel.record_dims if self.model.kernel else {}
        known = [name for name, dims in records.items() if set(dims) <= self.built.coords.keys()]
        return 8 * sum(self.size(name, records) for name in [*self.traced(sampler), *known])

    def labelled(
        self, arrays: State, first: tuple[str, ...] = (), dims: Mapping[str, Any] | None = None
    ) -> xr.Dataset:
        """Return arrays under the graph's dimensions. A log density lacks the last of them."""
        known = {**self.built.named_vars_to_dims, **(dims or {})}

        def named(name: str) -> tuple[str, ...]:
            axes = range(arrays[name].ndim - len(first))
            return *first, *known.get(name, [f"{name}_dim_{axis}" for axis in axes])[: len(axes)]

        dataset = xr.Dataset({name: (named(name), arrays[name]) for name in sorted(arrays)})
        labels = {dim: self.built.coords.get(dim) for dim in dataset.sizes}
        numbers = {dim: np.arange(dataset.sizes[dim]) for dim in first if arrays}
        return dataset.assign_coords({d: list(v) for d, v in labels.items() if v} | numbers)

    @cached_property
    def _simulator(self) -> tuple[Any, list[Any]]:
        variables = self.built.basic_RVs
        with interpreting():
            return pm.compile([], variables), find_rng_nodes(variables)

    def simulate(self, rng: np.random.Generator) -> tuple[State, State]:
        """Return one draw from the prior: the free variables, and the observed ones."""
        function, generators = self._simulator
        reseed_rngs(generators, int(rng.integers(2**63)))
        with np.errstate(all="ignore"):
            drawn = dict(zip([v.name for v in self.built.basic_RVs], function(), strict=True))
        return self.inside({name: drawn.pop(name) for name in self.free}), drawn

    def inside(self, variables: State) -> State:
        """Return them with whatever has rounded to the edge of its support moved just inside."""
        tiny, moved = np.finfo(float).tiny, dict(variables)
        for variable in self.built.free_RVs:
            kind = getattr(self.built.rvs_to_transforms[variable], "name", None)
            if variable.name in moved and kind in ("log", "simplex", "ratios", "logodds"):
                top = np.nextafter(1, 0) if kind == "logodds" else np.inf
                moved[variable.name] = np.clip(moved[variable.name], tiny, top)
        return moved

    @cached_property
    def _values(self) -> dict[Any, Any]:
        return {variable: variable.type(variable.name) for variable in self.built.basic_RVs}

    @cached_property
    def _densities(self) -> dict[str, Any]:
        return {value.name: term for value, term in conditional_logp(self._values).items()}

    def _by_draw(self, outputs: dict[str, Any], swappable: bool = False) -> Callable[..., State]:
        """Return a function from variables by draw to the outputs by draw, many draws at once."""
        free = [self._values[variable] for variable in self.built.free_RVs]
        observed = [self._values[variable] for variable in self.built.observed_RVs]
        used = set(ancestors(outputs.values()))
        batched = {
            v: pt.tensor(dtype=v.dtype, shape=(None, *v.type.shape)) for v in free if v in used
        }
        terms = list(outputs.values())
        if not swappable:  # constants let a density prepare its observations just once
            data = {
                v: pt.as_tensor(self.observed[v.name].astype(v.dtype))
                for v in observed
                if v in used
            }
            terms, observed = clone_replace(terms, data), []
        inputs = [*batched.values(), *observed]
        with interpreting():
            terms = vectorize_graph(_inlined(terms), batched)
            function = pytensor.function(inputs, terms, mode=_AS_WRITTEN, on_unused_input="ignore")
        work = sum(self.size(value.name) for value in batched)
        work += _WORK_AN_OBSERVATION * sum(len(np.atleast_1d(x)) for x in self.observed.values())
        at_once = max(1, _VALUES_AT_ONCE // work)

        def evaluate(draws: State, data: State | None = None) -> State:
            count, results = len(next(iter(draws.values()))), dict[str, np.ndarray]()
            given = [np.asarray((data or {})[value.name], value.dtype) for value in observed]
            for start in range(0, count, at_once):
                run = slice(start, start + at_once)
                with np.errstate(all="ignore"):
                    parts = function(
                        *(np.asarray(draws[v.name][run], v.dtype) for v in batched), *given
                    )
                for (name, term), part in zip(outputs.items(), parts, strict=True):
                    if name not in results:
                        results[name] = np.empty((count, *part.shape[part.ndim - term.ndim :]))
                    results[name][run] = part
            return results

        return evaluate

    def _computable(self, outputs: dict[str, Any], draws: State) -> State:
        """Return, by draw, those outputs that need no variable which the draws lack."""
        lacking = {self._values[v] for v in self.built.free_RVs if v.name not in draws}
        outputs = {k: term for k, term in outputs.items() if not lacking & set(ancestors([term]))}
        return self._by_draw(outputs)(draws) if outputs else {}

    def log_likelihood(self, draws: State, names: Sequence[str] = ()) -> State:
        """Return it for those observed variables, or for all."""
        return self._computable({k: self._densities[k] for k in names or self.observed}, draws)

    def log_prior(self, draws: State) -> State:
        return self._computable({name: self._densities[name] for name in self.free}, draws)

    @cached_property
    def log_likelihood_of(self) -> Callable[[State, State], State]:
        """A function of draws and of other values for the observed variables."""
        return self._by_draw({name: self._densities[name] for name in self.observed}, True)

    @cached_property
    def _deterministics(self) -> dict[str, Any]:
        names = [variable.name for variable in self.built.deterministics]
        terms = clone_replace(list(self.built.deterministics), self._values) if names else []
        return dict(zip(names, terms, strict=True))

    def deterministics(self, draws: State) -> State:
        return self._computable(self._deterministics, draws)

    def top_level_priors(self, draws: State) -> State:
        """Return the log density of each prior that depends on no other variable, by draw.

        It is on the unconstrained scale, where a power of a wide prior is still a wide prior.
        Discrete variables have no such scale: a power moves them even when there are no data.
        """
        terms, free = {}, set(self.built.free_RVs)
        for variable in self.built.free_RVs:
            if "float" in variable.dtype and not free & set(ancestors(variable.owner.inputs)):
                term, value = self._densities[variable.name].sum(), self._values[variable]
                if transform := self.built.rvs_to_transforms[variable]:
                    free_value = transform.forward(value, *variable.owner.inputs)
                    term += transform.log_jac_det(free_value, *variable.owner.inputs).sum()
                terms[variable.name] = term
        return self._computable(terms, draws)

    def options_behind(self, name: str) -> list[str]:
        """Name the hyperparameters that are this variable, or that its prior is made from."""
        behind = set(ancestors([self.built[name]]))
        return [key for key, tensor in self.declaration.hyper.tensors.items() if tensor in behind]

    def replicated(self, draws: State, rng: np.random.Generator) -> State:
        """Return, by draw, a posterior predictive draw of every observed variable."""
        free = {variable: self._values[variable] for variable in self.built.free_RVs}
        outputs = clone_replace(list(self.built.observed_RVs), free)
        with interpreting():
            seed, inputs = int(rng.integers(2**63)), list(free.values())
            function = pm.compile(inputs, outputs, random_seed=seed, on_unused_input="ignore")
        by_draw = zip(
            *(draws[value.name].astype(value.dtype) for value in free.values()), strict=True
        )
        drawn = zip(*(function(*map(np.asarray, values)) for values in by_draw), strict=True)
        return {v.name: np.array(x) for v, x in zip(self.built.observed_RVs, drawn, strict=True)}
