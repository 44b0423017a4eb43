"""One chain's moves: a model's kernel on what it is good at, and NUTS on everything else."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors

from zoo.contract import CollapsedKernel, Generators, Kernel, State
from zoo.contract.declaration import Declaration, declarations_of
from zoo.errors import InputError, listed
from zoo.inference.nuts_update import NutsUpdate, belongs_to_nuts, position
from zoo.inference.point_function import PointFunction, initial_point
from zoo.priors import Fixed, Priors


class Gibbs:
    """Divides a graph's free variables between the kernel and NUTS, by what the graph declares.

    A hyperparameter stays with the kernel only if the kernel has an update for its prior, and
    nothing that a user added depends on it. All that changes is in the state.

    Parameters
    ----------
    built
        A graph to which `Model.build` has added once.

    Attributes
    ----------
    priors
        What the kernel is made with: a prior for what it updates, and a value for the rest.
    kernel_variables
        The random variables that the kernel updates, by name.
    nuts_variables
        The other continuous ones.
    nuts_stats
        PyMC's statistics of the last NUTS step; `diverging` is of any step of the last `sweep`.
    """

    def __init__(self, built: pm.Model):
        self.built = built
        self.declaration = _only_declaration(built)
        dependants = _added_dependants(built, self.declaration)
        hyper = self.declaration.hyper
        learned = {
            name: prior
            for name, prior in hyper.learned.items()
            if hyper.records[name].is_updated_by_kernel(prior)
            and hyper.tensors[name] not in dependants
        }
        handed = {name: tensor for name, tensor in hyper.tensors.items() if name not in learned}
        self._handed = PointFunction.of_variables(built, handed)
        first_values = self._handed(self._initial_point if self._handed.input_names else {})
        self.priors = Priors(learned)
        self.priors |= {name: Fixed(value) for name, value in first_values.items()}
        self.kernel = self._kernel_for(self.declaration.data)

        self.kernel_variables: dict[str, Any] = {}
        if not isinstance(self.kernel, _Idle):
            self.kernel_variables = {name: hyper.tensors[name] for name in learned} | {
                name: variable
                for name, variable in self.declaration.variables.items()
                if variable in built.free_RVs
            }
        _refuse_dependants(self.kernel_variables, dependants)
        self.nuts_variables = [
            variable
            for variable in built.free_RVs
            if variable not in self.kernel_variables.values() and variable.dtype.startswith("float")
        ]
        self.nuts_stats: dict[str, Any] = {}
        self._transforms: dict[tuple[str, ...], PointFunction] = {}

    def _kernel_for(self, data: Any) -> Kernel[Any, Any]:
        model = self.declaration.model
        if model.kernel.applies(data, self.priors):
            return model.kernel_for(data, self.priors)
        return _Idle(model, data, self.priors)

    @cached_property
    def _initial_point(self) -> State:
        return initial_point(self.built)

    @cached_property
    def nuts(self) -> NutsUpdate | None:
        """The update of `nuts_variables`, if there are any. Reading this compiles it."""
        if not self.nuts_variables:
            return None
        return NutsUpdate(
            self.built, self.declaration, self.kernel, self.nuts_variables, self._initial_point
        )

    def with_kernel_on(self, data: Any) -> "Gibbs":
        """Return a copy whose kernel has other data of the same shape. Its NUTS is this one's."""
        other = copy.copy(self)
        other.kernel = self._kernel_for(data)
        return other

    def on(self, data: Any) -> "Gibbs":
        """Return the same sampler for other data of the same shape."""
        if not self.nuts_variables:
            return self.with_kernel_on(data)
        with pm.Model(model=None):
            return Gibbs(self.declaration.model.build(data))

    def start(self, rng: np.random.Generator, chain: int, point: State | None = None) -> State:
        """Return a first state, with NUTS at this point or else near the graph's initial one."""
        state = self.kernel.start(rng, chain)
        if self.nuts:
            state |= self.nuts.start(rng, point)
        self.hand_over(state, point)
        return state

    def start_abreast(self, rngs: Generators, chains: Sequence[int]) -> list[State]:
        """Return what `start` would for each of these chains."""
        if self.nuts:
            return [self.start(rng, chain) for rng, chain in zip(rngs, chains, strict=True)]
        states = self.kernel.start_abreast(rngs, chains)
        for state in states:
            self.hand_over(state)
        return states

    def sweep_abreast(
        self, states: Sequence[State], rngs: Generators, sweeps: int, *, tuning: bool
    ) -> None:
        """Do `sweep` for each of these chains."""
        if self.nuts:
            for state, rng in zip(states, rngs, strict=True):
                self.sweep(state, rng, sweeps, tuning=tuning)
        else:
            self.kernel.sweep_abreast(states, rngs, sweeps, tuning=tuning)

    def hand_over(self, state: State, point: State | None = None) -> None:
        """Give the kernel the current value of each hyperparameter that it does not update."""
        state |= self._handed((point or {}) | position(state))

    def sweep(
        self,
        state: State,
        rng: np.random.Generator,
        sweeps: int,
        *,
        tuning: bool,
        point: State | None = None,
    ) -> None:
        """Advance the chain. `point` holds any variables that a user's other steps update."""
        advance = self.kernel.warm_up if tuning else self.kernel.sweep
        if self.nuts is None:
            advance(state, rng, sweeps)
            return
        needed = tuple(
            name
            for name, variable in self.kernel_variables.items()
            if self.built.rvs_to_values[variable] in self.nuts.conditions_on
        )
        self.nuts.take_up(state, rng, tuning=tuning)
        has_diverged = False
        for _ in range(sweeps):
            advance(state, rng, 1)
            statistics = {}
            if isinstance(self.kernel, CollapsedKernel):
                statistics = self.kernel.statistics(state)
            current = (point or {}) | position(state)
            current |= self.draw_unconstrained(state, rng, needed, current)
            self.nuts_stats = self.nuts.move(state, current, statistics)
            has_diverged |= self.nuts_stats["diverging"]
            self.hand_over(state, point)
        self.nuts_stats["diverging"] = has_diverged
        state |= self.nuts.tuning()

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        """Return the named free variables on their natural scales."""
        of_kernel = [name for name in names if name in self.kernel_variables]
        drawn = self.kernel.draw(state, rng, of_kernel) if of_kernel else {}
        if self.nuts:
            drawn = drawn | self.nuts.variables(state)
        return {name: np.array(drawn[name]) for name in names}

    def record(self, state: State, rng: np.random.Generator) -> State:
        """Return the kernel's records of this draw, as copies that later sweeps leave alone."""
        return {name: np.array(value) for name, value in self.kernel.record(state, rng).items()}

    def snapshot(self, state: State) -> State:
        """Return what is saved of a chain: the kernel's snapshot, and NUTS's part of the state."""
        of_nuts = {name: value for name, value in state.items() if belongs_to_nuts(name)}
        of_kernel = {name: value for name, value in state.items() if name not in of_nuts}
        return self.kernel.snapshot(of_kernel) | of_nuts

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        """Move the kernel's state to a draw of the free variables from elsewhere."""
        for name in self._handed.output_names:
            if name in variables:
                state[name] = np.array(variables[name])
        self.kernel.condition(state, variables, rng)

    def recorded(
        self, draws: Sequence[State], rng: np.random.Generator, chain: int = 0
    ) -> tuple[list[State], State]:
        """Return draws from elsewhere with the kernel's records of them, and its state after."""
        state = self.kernel.start(rng, chain)
        recorded = []
        for variables in draws:
            self.condition(state, variables, rng)
            recorded.append(variables | self.record(state, rng))
        return recorded, state

    def draw_unconstrained(
        self, state: State, rng: np.random.Generator, names: tuple[str, ...], point: State
    ) -> State:
        """Return a draw of these of the kernel's variables, as a PyMC point holds them."""
        if not names:
            return {}
        if names not in self._transforms:
            self._transforms[names] = self._transform(names)
        transform = self._transforms[names]
        # A variable's transform can depend on other variables, so those are drawn with it.
        inputs = {
            name: variable.name
            for name, variable in self.kernel_variables.items()
            if variable.name in transform.input_names
        }
        drawn = self.kernel.draw(state, rng, list(inputs))
        return transform(point | {in_graph: drawn[name] for name, in_graph in inputs.items()})

    def _transform(self, names: tuple[str, ...]) -> PointFunction:
        """Return these variables' unconstrained values, as a function of the kernel's draws."""
        built = self.built
        outputs = {}
        for variable in (self.kernel_variables[name] for name in names):
            transform = built.rvs_to_transforms[variable]
            value = transform.forward(variable, *variable.owner.inputs) if transform else variable
            outputs[built.rvs_to_values[variable].name] = value
        natural = {each: each.type(each.name) for each in self.kernel_variables.values()}
        others = [variable for variable in built.free_RVs if variable not in natural]
        values_of_others = built.replace_rvs_by_values(others) if others else []
        replacements = natural | dict(zip(others, values_of_others, strict=True))
        terms = clone_replace(list(outputs.values()), replacements)
        return PointFunction(built, dict(zip(outputs, terms, strict=True)), list(natural.values()))


def _only_declaration(built: pm.Model) -> Declaration:
    declarations = declarations_of(built)
    if not declarations:
        raise InputError("The Gibbs step needs the very model that `build` returned.")
    if len(declarations) > 1:
        raise InputError("The Gibbs step serves one call of `build`. Sample this model with NUTS.")
    if not declarations[0].model.kernel:
        raise InputError(f"{declarations[0].model.info.name} has no gibbs sampler.")
    return declarations[0]


def _added_dependants(built: pm.Model, declaration: Declaration) -> dict[Any, str]:
    """Return the variables on which something that a user added depends, with that one's name."""
    declared = set(declaration.variables.values())
    dependants = {}
    for added in [*built.basic_RVs, *built.potentials]:
        if added not in declared:
            inputs = added.owner.inputs if added in built.basic_RVs else [added]
            for parent in ancestors(inputs, built.basic_RVs):
                dependants[built.values_to_rvs.get(parent, parent)] = added.name
    return dependants


def _refuse_dependants(kernel_variables: dict[str, Any], dependants: dict[Any, str]) -> None:
    names = [name for name, variable in kernel_variables.items() if variable in dependants]
    if names:
        raise InputError(
            f"{dependants[kernel_variables[names[0]]]!r} depends on {listed(names)}, which the "
            "Gibbs step would update as if it were not there, giving a wrong posterior. Sample "
            "this model with NUTS."
        )


class _Idle(Kernel[Any, Any]):
    """Stands in where the model's kernel does not apply, so that NUTS does it all."""

    def start(self, rng: np.random.Generator, chain: int) -> State:
        return {}

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        pass

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        pass

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        return {}
