"""One NUTS step between a kernel's sweeps, on the variables that the kernel does not update.

PyMC keeps NUTS's tuning inside the step object. Here it is kept in the chain's state, beside NUTS's
position, so one compiled step serves every chain and a checkpoint holds all that changes.
"""

import dataclasses
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.model.core import ValueGradFunction
from pytensor.graph.traversal import ancestors

from zoo.contract import CollapsedKernel, Kernel, State
from zoo.contract.declaration import Declaration
from zoo.inference.point_function import PointFunction

TARGET_ACCEPT = 0.9
_TUNING = "nuts."
_POSITION = "position."


def belongs_to_nuts(name: str) -> bool:
    """Say whether the state's array of that name is NUTS's, and not the kernel's."""
    return name.startswith((_TUNING, _POSITION))


def position(state: State) -> State:
    """Return the variables that NUTS moves, on their unconstrained scales."""
    return {
        name.removeprefix(_POSITION): value
        for name, value in state.items()
        if name.startswith(_POSITION)
    }


class NutsUpdate:
    """NUTS on some variables, under the density that the kernel's state leaves them.

    Parameters
    ----------
    built, declaration
        The whole graph, and the model's part of it.
    kernel
        If it is collapsed, its marginal density stands in for the model's part.
    variables
        The random variables to move.
    point
        A value for every variable of the graph.

    Attributes
    ----------
    step
        PyMC's step method.
    statistics
        A collapsed kernel's sufficient statistics, as the shared variables that the density reads.
    conditions_on
        The value variables, other than those that it moves, that the density reads.
    """

    def __init__(
        self,
        built: pm.Model,
        declaration: Declaration,
        kernel: Kernel[Any, Any],
        variables: list[Any],
        point: State,
    ):
        self.statistics: dict[str, Any] = {}
        if isinstance(kernel, CollapsedKernel):
            density = self._collapsed_density(built, declaration, kernel)
        else:
            density = built.logp()
        moved = [built.rvs_to_values[variable] for variable in variables]
        used = set(ancestors([density]))
        self.conditions_on = {
            value: point[value.name]
            for value in built.value_vars
            if value in used and value not in moved
        }
        function = ValueGradFunction(
            [density],
            moved,
            self.conditions_on,
            model=built,
            initial_point=point,
            ravel_inputs=True,
            trust_input=True,
        )
        function.set_extra_values(point)
        self.step = pm.NUTS(
            moved,
            model=built,
            logp_dlogp_func=function,
            initial_point=point,
            target_accept=TARGET_ACCEPT,
        )
        self._initial_point = point
        self._natural = PointFunction.of_variables(built, {each.name: each for each in variables})
        self._tuned_attributes = list(_numeric_attributes(self.step.sampling_state))
        self._untuned = self.tuning()

    def _collapsed_density(
        self, built: pm.Model, declaration: Declaration, kernel: CollapsedKernel[Any, Any]
    ) -> Any:
        example = kernel.statistics(kernel.start(np.random.default_rng(0), 0))
        for name, value in example.items():
            self.statistics[name] = pytensor.shared(value, name, shape=value.shape)
        declared = set(declaration.variables.values())
        others = [term for term in (*built.basic_RVs, *built.potentials) if term not in declared]
        marginal = kernel.log_marginal(declaration.hyper.tensors, self.statistics)
        return built.logp(others) + built.replace_rvs_by_values([marginal])[0]

    def start(self, rng: np.random.Generator, point: State | None) -> State:
        """Return NUTS's part of a first state: at this point, or else near the initial one."""
        state = {name: value.copy() for name, value in self._untuned.items()}
        for name in self.step.var_names:
            value = (point or self._initial_point)[name]
            jitter = 0 if point else rng.uniform(-1, 1, value.shape)
            state[_POSITION + name] = np.asarray(value + jitter)
        return state

    def take_up(self, state: State, rng: np.random.Generator, *, tuning: bool) -> None:
        """Give the step a chain's tuning and generator, before it moves that chain."""
        for path in self._tuned_attributes:
            owner_path, _, attribute = path.rpartition(".")
            owner = attrgetter(owner_path)(self.step) if owner_path else self.step
            value = state[_TUNING + path]
            setattr(owner, attribute, value.copy() if value.ndim else value.item())
        self.step.rng = rng
        self.step.potential.rng = rng
        self.step.tune = tuning

    def tuning(self) -> State:
        """Return the step's size, mass matrix and their running estimates, for a chain's state."""
        return {
            _TUNING + path: np.array(attrgetter(path)(self.step)) for path in self._tuned_attributes
        }

    def move(self, state: State, point: State, statistics: State) -> dict[str, Any]:
        """Update the position in the state, and return PyMC's statistics of the step.

        Parameters
        ----------
        state
            The chain's.
        point
            The position, and the current value of everything in `conditions_on`.
        statistics
            A collapsed kernel's current sufficient statistics.
        """
        for name, value in statistics.items():
            self.statistics[name].set_value(value)
        names = (*self.step.var_names, *self.step.shared)
        moved, [sampler_stats] = self.step.step({name: point[name] for name in names})
        state |= {_POSITION + name: moved[name] for name in self.step.var_names}
        return sampler_stats

    def variables(self, state: State) -> State:
        """Return the variables that NUTS moves, on their natural scales."""
        return self._natural(position(state))


def _numeric_attributes(sampling_state: Any, prefix: str = "") -> Iterator[str]:
    """Yield the attribute path of every number that PyMC says is part of a sampler's state."""
    for field in dataclasses.fields(sampling_state):
        value = getattr(sampling_state, field.name)
        if field.name == "rng" or field.metadata.get("frozen"):
            continue
        if dataclasses.is_dataclass(value):
            yield from _numeric_attributes(value, f"{prefix}{field.name}.")
        elif isinstance(value, int | float | np.ndarray) and not isinstance(value, bool):
            yield prefix + field.name
