"""What a type of column says of itself. Its part in the Gibbs kernel is in `kernel_part`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

from zoo.contract import Hyperparameter, Hyperparameters, State
from zoo.numerics.dirichlet import above_zero

MOST_RATINGS = 11
"""A numeric column with no more distinct values than this may be a scale of ratings."""
GRID_POINTS = 120

type Dims = Mapping[str, tuple[str, ...]]
type SubsetMarginal = Callable[[State], np.ndarray]
"""Given the hyperparameters, the log marginal likelihood of each subset of rows as one cluster."""


class Moments(NamedTuple):
    """Means and variances, of shape (component, numeric column) or with rows before those."""

    means: np.ndarray
    variances: np.ndarray


class Outcome(NamedTuple):
    """A value whose probability is reported, as `P(name)`, with the place of its column."""

    name: str
    column: int
    value: float


class ColumnType(ABC):
    """All the columns of one type in one table.

    Subclass `Continuous` or `Discrete`. Below, a `draw` holds one draw of the arrays in
    `draw_dims`, and a `column` is counted among this type's own.

    Parameters
    ----------
    data
        The `MixtureCases` that hold the columns.

    Attributes
    ----------
    likelihood
        Its name in `data.likelihoods`, and so in saved fits.
    option
        The reader's option by which users name such columns, if there is one.
    announced_as
        What users are told that a column was taken as; empty to tell them nothing.
    variables
        The names of the variables that `declare` adds, hyperparameters apart.
    parameter_dims
        The dimensions of each tensor that `declare` returns, in the order that `density` takes.
    draw_dims
        The dimensions of each array that a fit saves for a draw of the parameters.
    has_shape
        Whether the skewness and kurtosis of its residuals can show that the model is wrong.
    """

    likelihood: ClassVar[str]
    option: ClassVar[str] = ""
    announced_as: ClassVar[str] = ""
    variables: ClassVar[tuple[str, ...]]
    parameter_dims: ClassVar[Dims]
    draw_dims: ClassVar[Dims]
    has_shape: ClassVar[bool] = True

    def __init__(self, data: Any):
        self.data = data

    @cached_property
    def numeric_places(self) -> np.ndarray:
        """The places of its columns among `data.numeric`."""
        return np.flatnonzero([name == self.likelihood for name in self.data.likelihoods])

    @property
    def places(self) -> np.ndarray:
        """The places of its columns among `data.columns`, where the numeric ones come first."""
        return self.numeric_places

    @property
    def names(self) -> list[str]:
        """The names of its columns."""
        return [self.data.columns[place] for place in self.places]

    def __len__(self) -> int:
        return len(self.places)

    # Reading.

    @staticmethod
    @abstractmethod
    def suits(distinct: np.ndarray, repeats: np.ndarray) -> bool:
        """Say whether a numeric column with these sorted values, so often each, is of this type."""

    @staticmethod
    def refusal(distinct: np.ndarray) -> str:
        """Return what `option` takes, if a column with these values is not that; else ""."""
        return ""

    def nearest(self, column: int, values: np.ndarray) -> np.ndarray:
        """Return the values nearest to these new ones that a numeric column can take."""
        return values

    # The graph.

    @property
    @abstractmethod
    def coords(self) -> dict[str, list[str]]:
        """The labels of its dimensions."""

    @abstractmethod
    def hyperparameters(self, given: Mapping[str, Any]) -> dict[str, Hyperparameter]:
        """Return their records. `given` has the value that the user fixed each at, or None."""

    @abstractmethod
    def declare(self, hyper: Hyperparameters, distributions: Any) -> dict[str, Any]:
        """Add every component's parameters to the open model, and return `parameter_dims`' tensors.

        `distributions` is `zoo.distributions.mixture.BEYOND_PYMC`, which holds those of our own.
        It is passed in because that package is built on this one.
        """

    def encoded(self, cells: Any, dither: Any) -> Any:
        """Return tensors of shape (row, its columns) as the one that `density` takes."""
        return cells

    @abstractmethod
    def simulate(self, parameters: State, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return cells of shape (*z.shape, its columns), given values of `declare`'s tensors."""

    # The oracle.

    @abstractmethod
    def subset_marginal(self, members: np.ndarray) -> SubsetMarginal:
        """Return the marginal likelihood of the subsets that `members` (subset, row) marks.

        It must share no code with the kernel's, which it tests.
        """

    @property
    def has_subset_marginal(self) -> bool:
        """Whether `subset_marginal` can be computed for these cells."""
        return True

    # One draw of the parameters.

    @abstractmethod
    def from_variables(self, variables: State) -> State:
        """Return a draw, given the graph's variables and hyperparameters."""

    @abstractmethod
    def to_variables(self, draw: State) -> State:
        """Return the variables that `declare` adds, strictly inside their supports."""

    @abstractmethod
    def log_density(self, draw: State) -> np.ndarray:
        """Return the log density of each row's observed cells, of shape (row, component)."""

    @abstractmethod
    def moments(self, draw: State) -> Moments:
        """Return those of its numeric columns in each component; they are what is reported."""

    def predict(self, draw: State) -> tuple[np.ndarray, Moments]:
        """Return `log_density`, and the moments of missing cells given a row's other cells."""
        return self.log_density(draw), self.moments(draw)

    @abstractmethod
    def grid(self, column: int) -> np.ndarray:
        """Return the values at which a numeric column's density is shown."""

    @abstractmethod
    def log_density_on(self, grids: list[np.ndarray], draw: State) -> list[np.ndarray]:
        """Return each numeric column's own log density, of shape (its grid, component)."""

    @property
    def outcomes(self) -> list[Outcome]:
        """The values whose probabilities are reported and predicted."""
        return []

    def outcome_probabilities(self, draw: State) -> np.ndarray:
        """Return those probabilities, of shape (component, outcome), if it has outcomes."""
        raise NotImplementedError

    def residual_statistics(self, residuals: np.ndarray) -> dict[str, float]:
        """Return any predictive checks of its own, of residuals of shape (row, its columns)."""
        return {}


class Continuous(ColumnType):
    """A type whose cells have a density. Ties among them are spread by `data.dither`."""

    @abstractmethod
    def residuals(self, draw: State, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a score for each cell, standard normal if row i is from component `z[i]`."""


class Discrete(ColumnType):
    """A type whose cells have probabilities."""

    @abstractmethod
    def cumulative(self, draw: State, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return P(X < cell) and P(X <= cell) for each cell, with row i in component `z[i]`."""


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return the log odds, kept finite."""
    return np.log(above_zero(probabilities)) - np.log(above_zero(1 - probabilities))


def from_log_odds(logs: np.ndarray) -> np.ndarray:
    """Return the probabilities, kept strictly between 0 and 1."""
    return above_zero(expit(logs)).clip(max=1 - np.finfo(float).epsneg)
