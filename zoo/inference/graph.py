"""What follows from a model's PyMC graph: sizes, simulations, densities and deterministics.

Here `draws` are arrays by variable's name, with draws on their first axis and on natural scales.
"""

import math
import uuid
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pymc.backends.arviz import find_observations
from pymc.logprob.basic import conditional_logp
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors

from zoo.contract import Model, Sampler, State
from zoo.contract.declaration import Declaration, declarations_of
from zoo.inference.by_draw import ByDraw
from zoo.inference.sampler import Gibbs
from zoo.runtime.interpreting import interpreting, shape_of

MAX_VALUES_A_DRAW = 300
"""Beyond this, a Gibbs fit leaves out the variables that its kernel calls optional."""
_WORK_AN_OBSERVATION = 30

type Dims = Mapping[str, tuple[str, ...]]


class Graph:
    """A model's graph on its data. It travels to other processes as those two, and is rebuilt."""

    _live: ClassVar[WeakValueDictionary[str, "Graph"]] = WeakValueDictionary()
    _last_received: ClassVar["Graph | None"] = None

    def __init__(self, model: Model[Any], data: Any, key: str = ""):
        self.model = model
        self.data = data
        self.key = key or uuid.uuid4().hex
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
        """The PyMC model, apart from any that the caller has open."""
        with pm.Model(model=None):
            return self.model.build(self.data)

    @property
    def declaration(self) -> Declaration:
        """Which of its variables are hyperparameters, and their priors."""
        return declarations_of(self.built)[0]

    @cached_property
    def gibbs(self) -> Gibbs:
        """Its Gibbs sampler."""
        return Gibbs(self.built)

    @property
    def free(self) -> list[str]:
        """The names of its free variables."""
        return [variable.name for variable in self.built.free_RVs]

    @cached_property
    def observed(self) -> State:
        """The values of its observed variables."""
        return find_observations(self.built)

    @property
    def observations(self) -> int:
        """How many rows the observed variables have in all."""
        return sum(len(np.atleast_1d(values)) for values in self.observed.values())

    @property
    def record_dims(self) -> Dims:
        """The dimensions of what the kernel records beside each draw."""
        return self.gibbs.kernel.record_dims if self.model.kernel else {}

    # Sizes and labels.

    def size(self, name: str, more_dims: Dims | None = None) -> int:
        """Return how many values a variable has, or a record that is in `more_dims`."""
        dims = {**self.built.named_vars_to_dims, **(more_dims or {})}.get(name)
        if dims is None:
            return math.prod(shape_of(self.built[name]))
        return math.prod(int(self.built.dim_lengths[dim].get_value()) for dim in dims)

    def shape(self, name: str) -> tuple[int, ...]:
        """Return the shape of one draw of a variable."""
        dims = self.built.named_vars_to_dims.get(name)
        if dims is None:
            return tuple(map(int, shape_of(self.built[name])))
        return tuple(int(self.built.dim_lengths[dim].get_value()) for dim in dims)

    def traced(self, sampler: Sampler) -> list[str]:
        """Name the free variables that a fit keeps: all, unless large ones can be redrawn."""
        if sampler == "nuts" or sum(map(self.size, self.free)) <= MAX_VALUES_A_DRAW:
            return self.free
        return [name for name in self.free if name not in self.gibbs.kernel.optional]

    def bytes_a_draw(self, sampler: Sampler) -> int:
        """Return the size of one kept draw, with those of its records whose size is known."""
        labelled = self.built.coords.keys()
        records = [name for name, dims in self.record_dims.items() if set(dims) <= labelled]
        names = [*self.traced(sampler), *records]
        return 8 * sum(self.size(name, self.record_dims) for name in names)

    def labelled(
        self, arrays: State, leading: tuple[str, ...] = (), more_dims: Dims | None = None
    ) -> xr.Dataset:
        """Return arrays under the graph's dimensions and labels.

        Parameters
        ----------
        arrays
            By variable's name. One may lack its variable's last dimensions, as a log density does.
        leading
            The names of any axes that come first, such as chain and draw. They are numbered.
        more_dims
            The dimensions of arrays that are not variables of the graph.
        """
        known = {**self.built.named_vars_to_dims, **(more_dims or {})}

        def dims_of(name: str) -> tuple[str, ...]:
            axes = arrays[name].ndim - len(leading)
            unnamed = [f"{name}_dim_{axis}" for axis in range(axes)]
            return *leading, *known.get(name, unnamed)[:axes]

        dataset = xr.Dataset({name: (dims_of(name), arrays[name]) for name in sorted(arrays)})
        coords = self.built.coords
        labels = {dim: list(coords[dim]) for dim in dataset.sizes if coords.get(dim)}
        numbers = {dim: np.arange(dataset.sizes[dim]) for dim in leading if arrays}
        return dataset.assign_coords(labels | numbers)

    # Simulation.

    @cached_property
    def _simulator(self) -> tuple[Any, list[Any]]:
        variables = self.built.basic_RVs
        with interpreting():
            return pm.compile([], variables), find_rng_nodes(variables)

    def simulate(self, rng: np.random.Generator) -> tuple[State, State]:
        """Return one draw from the prior: the free variables, and the observed ones."""
        function, generators = self._simulator
        reseed_rngs(generators, int(rng.integers(2**63)))
        names = [variable.name for variable in self.built.basic_RVs]
        with np.errstate(all="ignore"):
            drawn = dict(zip(names, function(), strict=True))
        free = {name: drawn.pop(name) for name in self.free}
        return self.inside(free), drawn

    def inside(self, variables: State) -> State:
        """Return them with whatever has rounded to the edge of its support moved just inside."""
        moved = dict(variables)
        for variable in self.built.free_RVs:
            transform = getattr(self.built.rvs_to_transforms[variable], "name", None)
            if variable.name in moved and transform in ("log", "simplex", "ratios", "logodds"):
                highest = np.nextafter(1, 0) if transform == "logodds" else np.inf
                moved[variable.name] = np.clip(moved[variable.name], np.finfo(float).tiny, highest)
        return moved

    def replicated(self, draws: State, rng: np.random.Generator) -> State:
        """Return, by draw, a posterior predictive draw of every observed variable."""
        free = {variable: self._values[variable] for variable in self.built.free_RVs}
        inputs = list(free.values())
        outputs = clone_replace(list(self.built.observed_RVs), free)
        seed = int(rng.integers(2**63))
        with interpreting():
            function = pm.compile(inputs, outputs, random_seed=seed, on_unused_input="ignore")
        by_draw = zip(*(draws[value.name].astype(value.dtype) for value in inputs), strict=True)
        replicates = [function(*map(np.asarray, values)) for values in by_draw]
        return {
            variable.name: np.array([replicate[index] for replicate in replicates])
            for index, variable in enumerate(self.built.observed_RVs)
        }

    # Densities and deterministics. Each leaves out a term that needs a variable which `draws` lack.

    def log_likelihood(self, draws: State, names: Sequence[str] = ()) -> State:
        """Return it by draw and observation, for those observed variables or for all."""
        terms = {name: self._densities[name] for name in names or self.observed}
        return self._evaluated(terms, draws)

    @cached_property
    def log_likelihood_of(self) -> ByDraw:
        """The log likelihood, as a function of draws and of values for the observed variables."""
        terms = {name: self._densities[name] for name in self.observed}
        return self._by_draw(terms, [self._values[each] for each in self.built.observed_RVs])

    def log_prior(self, draws: State) -> State:
        """Return each free variable's log density given its parents, by draw."""
        return self._evaluated({name: self._densities[name] for name in self.free}, draws)

    def deterministics(self, draws: State) -> State:
        """Return the graph's deterministic variables, by draw."""
        return self._evaluated(self._deterministics, draws)

    def top_level_priors(self, draws: State) -> State:
        """Return the log density of each prior that depends on no other variable, by draw.

        It is on the unconstrained scale, where a power of a wide prior is still a wide prior.
        Discrete variables have no such scale: a power moves them even when there are no data.
        """
        free = set(self.built.free_RVs)
        terms = {}
        for variable in self.built.free_RVs:
            parameters = variable.owner.inputs
            if "float" not in variable.dtype or free & set(ancestors(parameters)):
                continue
            terms[variable.name] = self._densities[variable.name].sum()
            if transform := self.built.rvs_to_transforms[variable]:
                unconstrained = transform.forward(self._values[variable], *parameters)
                terms[variable.name] += transform.log_jac_det(unconstrained, *parameters).sum()
        return self._evaluated(terms, draws)

    def options_behind(self, name: str) -> list[str]:
        """Name the hyperparameters that are this variable, or that its prior is made from."""
        behind = set(ancestors([self.built[name]]))
        tensors = self.declaration.hyper.tensors
        return [option for option, tensor in tensors.items() if tensor in behind]

    @cached_property
    def _values(self) -> dict[Any, Any]:
        """For each random variable, an input that stands for its value on its natural scale."""
        return {variable: variable.type(variable.name) for variable in self.built.basic_RVs}

    @cached_property
    def _densities(self) -> dict[str, Any]:
        return {value.name: term for value, term in conditional_logp(self._values).items()}

    @cached_property
    def _deterministics(self) -> dict[str, Any]:
        names = [variable.name for variable in self.built.deterministics]
        terms = clone_replace(list(self.built.deterministics), self._values) if names else []
        return dict(zip(names, terms, strict=True))

    def _by_draw(self, terms: dict[str, Any], shared: Sequence[Any] = ()) -> ByDraw:
        used = set(ancestors(terms.values()))
        free = [self._values[variable] for variable in self.built.free_RVs]
        varying = [value for value in free if value in used]
        work = sum(self.size(value.name) for value in varying)
        return ByDraw(terms, varying, shared, work + _WORK_AN_OBSERVATION * self.observations)

    def _evaluated(self, terms: dict[str, Any], draws: State) -> State:
        lacking = {self._values[each] for each in self.built.free_RVs if each.name not in draws}
        terms = {name: term for name, term in terms.items() if not lacking & set(ancestors([term]))}
        if not terms:
            return {}
        # As constants, the observations are prepared by a density just once.
        used = set(ancestors(terms.values()))
        observed = [self._values[variable] for variable in self.built.observed_RVs]
        constants = {
            value: pt.as_tensor(self.observed[value.name].astype(value.dtype))
            for value in observed
            if value in used
        }
        with_data = clone_replace(list(terms.values()), constants)
        return self._by_draw(dict(zip(terms, with_data, strict=True)))(draws)
