"""What a type of column does for the Gibbs kernel in Python; `collapsed` has the compiled part."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from zoo.contract import State
from zoo.families.mixtures.columns.compiling import compiled
from zoo.numerics.hyperprior import log_hyperprior
from zoo.priors import CompiledPrior, Fixed, Priors

IS_LEARNED = CompiledPrior._fields.index("is_learned")


class PositivePriors(NamedTuple):
    """The priors of a vector of positive hyperparameters, as compiled code takes them."""

    coefficients: np.ndarray
    """By element: the fields of its `CompiledPrior`."""
    lower: np.ndarray
    """By element: the bound below which its prior is cut off."""


@compiled
def log_prior(log_value: float, priors: PositivePriors, element: int) -> float:
    """Return the log prior density of one element's log, or 0 if it is fixed."""
    c = priors.coefficients[element]
    if not c[IS_LEARNED]:
        return 0.0
    if not math.exp(log_value) > max(priors.lower[element], 1e-300):
        return -np.inf
    prior = CompiledPrior(c[0], c[1], c[2], c[3], c[4], c[5], True, c[7])  # noqa: FBT003
    return log_hyperprior(log_value, prior)


def log_rising(base: Any, steps: Any) -> Any:
    """Return log Gamma(base + steps) - log Gamma(base) in PyTensor."""
    import pytensor.tensor as pt

    return pt.gammaln(base + steps) - pt.gammaln(base)


class KernelPart[C](ABC):
    """Passes one type's columns between a chain's state and the compiled sweep.

    A kernel has a part for every type, since compiled code takes them all. One for a type that the
    data lack passes empty arrays.

    Parameters
    ----------
    columns
        The data's columns of this type, an instance of `column_type`.
    priors
        Each hyperparameter's prior or value.

    Attributes
    ----------
    state_arrays
        Any arrays that it adds to the state besides its hyperparameters, with their meanings.
    """

    column_type: ClassVar[type]
    state_arrays: ClassVar[Mapping[str, str]] = MappingProxyType({})

    def __init__(self, columns: C, priors: Priors):
        self.columns = columns
        self.priors = priors

    @property
    @abstractmethod
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        """The shape to which each of its hyperparameters is broadcast."""

    @abstractmethod
    def table(self, state: State) -> Any:
        """Return a named tuple of its cells and hyperparameters, which a sweep updates in place."""

    @abstractmethod
    def hyperpriors(self) -> Any:
        """Return what its compiled `update_base` needs of the priors."""

    @abstractmethod
    def updated(self, table: Any) -> State:
        """Return its hyperparameters and `state_arrays` as a table holds them."""

    # Starting a chain.

    def coordinates(self) -> list[np.ndarray]:
        """Return a number for each row and column, by which similar rows are close together."""
        return []

    def mismatches(self, row: int) -> np.ndarray | int:
        """Return in how many cells each row differs from that one, if it has no coordinates."""
        return 0

    @abstractmethod
    def start(self, z: np.ndarray, rng: np.random.Generator) -> State:
        """Return its `state_arrays`, and a guess at each hyperparameter to suit these clusters."""

    def condition(self, draw: State, z: np.ndarray, rng: np.random.Generator) -> State:
        """Return a draw of its `state_arrays`, given the parameters and each row's component."""
        return {}

    # Reading a chain.

    @abstractmethod
    def draw(self, table: Any, z: np.ndarray, components: int, rng: np.random.Generator) -> State:
        """Return a draw of its type's `draw_dims` arrays, given each row's component."""

    def observed_table(self, state: State) -> Any:
        """Return `table` without anything that the kernel has filled in."""
        return self.table(state)

    def log_constant(self, table: Any) -> float:
        """Return what its compiled `log_marginal` leaves out, being the same for any partition."""
        return 0.0

    # For NUTS, which updates the hyperparameters that the kernel cannot.

    @abstractmethod
    def statistics(self, table: Any, z: np.ndarray, components: int) -> State:
        """Return each component's sufficient statistics, under names that no other type uses."""

    @abstractmethod
    def log_marginal(
        self, hyper: Mapping[str, Any], statistics: Mapping[str, Any], distributions: Any
    ) -> Any:
        """Return log p(its cells | z, hyperparameters) in PyTensor, up to a constant.

        `distributions` is as for `ColumnType.declare`.
        """

    # For subclasses.

    def value(self, state: State, name: str) -> np.ndarray:
        """Return a new array of a hyperparameter in its full shape; 1 if the data need none."""
        return np.full(self.shapes[name], state.get(name, 1.0), float)

    def positive_priors(self, *names: str) -> PositivePriors:
        """Return the priors of these hyperparameters' elements, laid end to end."""
        coefficients = []
        lower: list[Any] = []
        for name in names:
            prior = self.priors.learned.get(name)
            for element in range(math.prod(self.shapes[name])):
                coefficients.append(prior.element(element).compiled if prior else Fixed.compiled)
                lower.append(prior.element(element).lower if prior else 0.0)
        shape = len(lower), len(CompiledPrior._fields)
        return PositivePriors(np.array(coefficients, float).reshape(shape), np.array(lower, float))
