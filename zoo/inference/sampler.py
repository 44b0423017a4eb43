"""One chain's moves: a model's kernel on what it is good at, and NUTS on everything else."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.model.core import ValueGradFunction
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors

from zoo.contract import CollapsedKernel, Kernel, State
from zoo.contract.declaration import Declaration, declarations_of
from zoo.errors import InputError, listed
from zoo.priors import Fixed, Priors
from zoo.runtime.interpreting import interpreting

_TARGET_ACCEPT = 0.9
_ADAPTATION, _POSITION = "nuts.", "position."


def _declaration_of(built: pm.Model) -> Declaration:
    declarations = declarations_of(built)
    if not declarations:
        raise InputError("The Gibbs step needs the very model that `build` returned.")
    if len(declarations) > 1:
        raise InputError("The Gibbs step serves one call of `build`. Sample this model with NUTS.")
    if not (model := declarations[0].model).kernel:
        raise InputError(f"{model.info.name} has no gibbs sampler.")
    return declarations[0]


def _users_of(built: pm.Model, declaration: Declaration) -> dict[Any, str]:
    """Return the variables on which something that a user added depends, with that one's name."""
    declared, users = set(declaration.variables.values()), {}
    for added in [*built.basic_RVs, *built.potentials]:
        if added not in declared:
            inputs = added.owner.inputs if added in built.basic_RVs else [added]
            for parent in ancestors(inputs, built.basic_RVs):
                users[built.values_to_rvs.get(parent, parent)] = added.name
    return users


def _initial_point(built: pm.Model) -> State:
    with interpreting():
        return built.initial_point(random_seed=0)


class Gibbs:
    """Divides a graph's free variables between the kernel and NUTS, by what the graph declares.

    A hyperparameter stays with the kernel only if its prior is one that the kernel can compile and
    nothing else depends on it. All that changes, NUTS's adaptation included, is in the state.
    """

    def __init__(self, built: pm.Model):
        declaration, users = _declaration_of(built), _users_of(built, _declaration_of(built))
        model: Any = declaration.model
        hyper, self.built = declaration.hyper.tensors, built
        learned = {
            name: prior
            for name, prior in declaration.hyper.learned.items()
            if declaration.hyper.records[name].is_updated_by_kernel(prior)
            and hyper[name] not in users
        }
        handed = {name: tensor for name, tensor in hyper.items() if name not in learned}
        tensors = built.replace_rvs_by_values(list(handed.values())) if handed else []
        self._handed = _Function(built, dict(zip(handed, tensors, strict=True)))
        self.initial_point = _initial_point(built) if self._handed.inputs else {}
        fixed = {name: Fixed(value) for name, value in self._handed(self.initial_point).items()}
        self.priors = Priors({**learned, **fixed})
        applies = model.kernel.applies(declaration.data, self.priors)
        kind = model.kernel if applies else _Idle
        self.kernel: Kernel[Any, Any] = kind(model, declaration.data, self.priors) or _Idle(
            model, declaration.data, self.priors
        )

        parameters = {k: v for k, v in declaration.variables.items() if v in built.free_RVs}
        self.own = {name: hyper[name] for name in learned} | parameters
        self.own = {} if isinstance(self.kernel, _Idle) else self.own
        if touched := [name for name, variable in self.own.items() if variable in users]:
            raise InputError(
                f"{users[self.own[touched[0]]]!r} depends on {listed(touched)}, which the Gibbs "
                "step would update as if it were not there, giving a wrong posterior. Sample this "
                "model with NUTS."
            )
        self.others = [
            variable
            for variable in built.free_RVs
            if variable not in self.own.values() and variable.dtype.startswith("float")
        ]
        self._transforms: dict[tuple[str, ...], _Function] = {}
        self.statistics: dict[str, Any] = {}
        """Of the last NUTS update."""

    @cached_property
    def nuts(self) -> pm.NUTS | None:
        """NUTS on the other variables, under the density that the kernel's state leaves them."""
        if not self.others:
            return None
        built, declaration, self.shared = self.built, _declaration_of(self.built), dict[str, Any]()
        point = self.initial_point = self.initial_point or _initial_point(built)
        if isinstance(self.kernel, CollapsedKernel):
            example = self.kernel.statistics(self.kernel.start(np.random.default_rng(0), 0))
            self.shared = {k: pytensor.shared(v, k, shape=v.shape) for k, v in example.items()}
            declared = set(declaration.variables.values())
            rest = [each for each in (*built.basic_RVs, *built.potentials) if each not in declared]
            marginal = self.kernel.log_marginal(declaration.hyper.tensors, self.shared)
            density = built.logp(rest) + built.replace_rvs_by_values([marginal])[0]
        else:
            density = built.logp()
        values, used = [built.rvs_to_values[v] for v in self.others], set(ancestors([density]))
        given = {v: point[v.name] for v in built.value_vars if v in used and v not in values}
        self._needed = tuple(k for k, v in self.own.items() if built.rvs_to_values[v] in given)
        function = ValueGradFunction(
            [density], values, given, model=built, initial_point=point, ravel_inputs=True
        )
        function.set_extra_values(point)
        nuts = pm.NUTS(
            values,
            model=built,
            logp_dlogp_func=function,
            initial_point=point,
            target_accept=_TARGET_ACCEPT,
        )
        natural = zip(self.others, built.replace_rvs_by_values(self.others), strict=True)
        self._natural = _Function(built, {variable.name: value for variable, value in natural})
        self._paths = list(_adapted(nuts.sampling_state))
        self._untuned = {_ADAPTATION + p: np.array(attrgetter(p)(nuts)) for p in self._paths}
        return nuts

    def start(self, rng: np.random.Generator, chain: int, point: State | None = None) -> State:
        """Return a first state: at this point, or else near the graph's initial one."""
        state = self.kernel.start(rng, chain)
        if self.nuts:
            state |= {key: value.copy() for key, value in self._untuned.items()}
            for name in self.nuts.var_names:
                value = (point or self.initial_point)[name]
                jitter = 0 if point else rng.uniform(-1, 1, value.shape)
                state[_POSITION + name] = np.asarray(value + jitter)
        self.hand_over(state, point or {})
        return state

    def conditioned(self, state: State, variables: State, rng: np.random.Generator) -> None:
        """Move the kernel's state to a draw of the free variables from elsewhere."""
        state |= {
            name: np.array(variables[name]) for name in self._handed.names if name in variables
        }
        self.kernel.condition(state, variables, rng)

    def recorded(
        self, draws: Sequence[State], rng: np.random.Generator, chain: int = 0
    ) -> tuple[list[State], State]:
        """Return draws from elsewhere with the kernel's records of them, and its state after."""
        state, rows = self.kernel.start(rng, chain), []
        for variables in draws:
            self.conditioned(state, variables, rng)
            records = self.kernel.record(state, rng)
            rows.append(variables | {name: np.array(value) for name, value in records.items()})
        return rows, state

    def on(self, data: Any, nuts: bool = True) -> "Gibbs":
        """Return the same sampler for other data of the same shape."""
        model: Any = _declaration_of(self.built).model
        if nuts and self.others:
            with pm.Model(model=None):
                return Gibbs(model.build(data))
        other = copy.copy(self)
        other.kernel = model.kernel_for(data, self.priors)
        return other

    def snapshot(self, state: State) -> State:
        """Return what is saved of a chain: the kernel's snapshot, and NUTS's position and tuning."""
        of_nuts = {name: state[name] for name in state if name.startswith((_ADAPTATION, _POSITION))}
        of_kernel = {name: state[name] for name in state if name not in of_nuts}
        return self.kernel.snapshot(of_kernel) | of_nuts

    def position(self, state: State) -> State:
        """Return the variables that NUTS moves, on their unconstrained scales."""
        return {k.removeprefix(_POSITION): v for k, v in state.items() if k.startswith(_POSITION)}

    def hand_over(self, state: State, point: State) -> None:
        """Give the kernel the current value of each hyperparameter that it does not update."""
        state |= self._handed(point | self.position(state))

    def sweep(
        self,
        state: State,
        rng: np.random.Generator,
        sweeps: int,
        tuning: bool,
        point: State | None = None,
    ) -> None:
        """Advance the chain. `point` holds any variables that a user's other steps update."""
        advance = self.kernel.warm_up if tuning else self.kernel.sweep
        if self.nuts is None:
            advance(state, rng, sweeps)
            return
        nuts, diverged = self.nuts, False
        for path in self._paths:
            owner, _, attribute = path.rpartition(".")
            value = state[_ADAPTATION + path]
            target = attrgetter(owner)(nuts) if owner else nuts
            setattr(target, attribute, value.copy() if value.ndim else value.item())
        nuts.rng, nuts.potential.rng, nuts.tune = rng, rng, tuning
        for _ in range(sweeps):
            advance(state, rng, 1)
            if isinstance(self.kernel, CollapsedKernel):
                for name, value in self.kernel.statistics(state).items():
                    self.shared[name].set_value(value)
            here = (point or {}) | self.position(state)
            here |= self.values(state, rng, self._needed, here)
            moved, [self.statistics] = nuts.step(
                {k: here[k] for k in (*nuts.var_names, *nuts.shared)}
            )
            diverged |= self.statistics["diverging"]
            state |= {_POSITION + name: moved[name] for name in nuts.var_names}
            self.hand_over(state, point or {})
        self.statistics["diverging"] = diverged
        state |= {_ADAPTATION + path: np.array(attrgetter(path)(nuts)) for path in self._paths}

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        """Return the named free variables on their natural scales."""
        own = [name for name in names if name in self.own]
        drawn = self.kernel.draw(state, rng, own) if own else {}
        if self.nuts:
            drawn = drawn | self._natural(self.position(state))
        return {name: np.array(drawn[name]) for name in names}

    def values(
        self, state: State, rng: np.random.Generator, names: tuple[str, ...], point: State
    ) -> State:
        """Return a draw of these of the kernel's variables, as a PyMC point holds them."""
        if not names:
            return {}
        if names not in self._transforms:
            self._transforms[names] = self._unconstrained(names)
        function = self._transforms[names]
        wanted = [name for name, v in self.own.items() if v.name in function.inputs]
        drawn = self.kernel.draw(state, rng, wanted)
        return function(point | {self.own[name].name: drawn[name] for name in wanted})

    def _unconstrained(self, names: tuple[str, ...]) -> "_Function":
        built, outputs = self.built, {}
        for variable in (self.own[name] for name in names):
            transform = built.rvs_to_transforms[variable]
            value = transform.forward(variable, *variable.owner.inputs) if transform else variable
            outputs[built.rvs_to_values[variable].name] = value
        natural = {variable: variable.type(variable.name) for variable in self.own.values()}
        others = [variable for variable in built.free_RVs if variable not in natural]
        values = built.replace_rvs_by_values(others) if others else []
        terms = clone_replace(
            list(outputs.values()), natural | dict(zip(others, values, strict=True))
        )
        return _Function(built, dict(zip(outputs, terms, strict=True)), list(natural.values()))


class _Function:
    """Some tensors as a function of a point, which need hold only what they depend on."""

    def __init__(self, built: pm.Model, outputs: dict[str, Any], more: Sequence[Any] = ()):
        used = set(ancestors(outputs.values()))
        inputs = [value for value in (*built.value_vars, *more) if value in used]
        self.inputs, self.names = [value.name for value in inputs], list(outputs)
        with interpreting():
            self.function = pytensor.function(inputs, list(outputs.values()))

    def __call__(self, point: State) -> State:
        values = self.function(*(point[name] for name in self.inputs))
        return {name: np.array(value) for name, value in zip(self.names, values, strict=True)}


def _adapted(state: Any, prefix: str = "") -> Iterator[str]:
    """Yield the attribute path of every number that PyMC says is part of a sampler's state."""
    for field in dataclasses.fields(state):
        value = getattr(state, field.name)
        if field.name == "rng" or field.metadata.get("frozen"):
            continue
        if dataclasses.is_dataclass(value):
            yield from _adapted(value, f"{prefix}{field.name}.")
        elif isinstance(value, int | float | np.ndarray) and not isinstance(value, bool):
            yield prefix + field.name


class _Idle(Kernel):
    """Stands in where the hyperparameters leave a kernel nothing to do, so NUTS does it all."""

    def start(self, rng: np.random.Generator, chain: int) -> State:
        return {}

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        pass

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        pass

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        return {}
