"""One draw of the mixture's parameters, in the data's units, and what it says of rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from zoo.contract import State
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.columns import COLUMN_TYPES
from zoo.families.mixtures.columns.column_type import Moments, from_log_odds, log_odds

DIMS = {"stick_log_odds": ("stick",)} | {
    name: dims for column_type in COLUMN_TYPES for name, dims in column_type.draw_dims.items()
}
"""The arrays of a draw, as fits save them."""
_ROWS_AT_ONCE = 500


@dataclass(frozen=True, eq=False)
class Components:
    """The weights, and every component's parameters.

    Attributes
    ----------
    arrays
        Each of `DIMS`. Those of a type of column that the data lack are empty.
    """

    arrays: State

    @classmethod
    def of(cls, drawn: State) -> Self:
        """Return the draw that has these arrays, and empty ones for the rest of `DIMS`."""
        count = len(drawn["stick_log_odds"]) + 1

        def empty(name: str) -> np.ndarray:
            return np.empty([count if dim == "component" else 0 for dim in DIMS[name]])

        return cls({name: drawn[name] if name in drawn else empty(name) for name in DIMS})

    @classmethod
    def from_variables(cls, data: MixtureCases, variables: State) -> Self:
        """Return the draw that has these values of the graph's variables and hyperparameters."""
        drawn = {"stick_log_odds": log_odds(variables["v"])}
        for columns in data.column_types:
            drawn |= columns.from_variables(variables)
        return cls.of(drawn)

    def variables(self, data: MixtureCases) -> State:
        """Return the graph's variables, strictly inside their supports."""
        variables = {"v": from_log_odds(self.arrays["stick_log_odds"])}
        for columns in data.column_types:
            variables |= columns.to_variables(self.arrays)
        return variables

    @classmethod
    def from_kept(cls, kept: Mapping[Any, Any], picks: np.ndarray) -> Iterator[Self]:
        """Yield some of a fit's kept draws, numbered with the chains end to end."""
        arrays = {name: kept[name].values for name in DIMS}
        for pick in picks:
            yield cls({name: array[divmod(pick, array.shape[1])] for name, array in arrays.items()})

    def __len__(self) -> int:
        return len(self.arrays["stick_log_odds"]) + 1

    def only(self, components: np.ndarray) -> Self:
        """Return those components, whose weights then mean nothing."""
        chosen = {name: self.arrays[name][components] for name in DIMS if "component" in DIMS[name]}
        return type(self)(self.arrays | chosen | {"stick_log_odds": np.zeros(len(components) - 1)})

    @property
    def log_weights(self) -> np.ndarray:
        """The log of each component's weight."""
        breaks = self.arrays["stick_log_odds"]
        log_remaining = np.cumsum(-np.logaddexp(0, breaks))
        return np.append(-np.logaddexp(0, -breaks), 0) + np.append(0, log_remaining)

    def numeric_moments(self, data: MixtureCases) -> Moments:
        """Return means and variances of shape (component, numeric column), whatever its type."""
        means, variances = np.empty((2, len(self), len(data.numeric)))
        for columns in data.column_types:
            places = columns.numeric_places
            means[:, places], variances[:, places] = columns.moments(self.arrays)
        return Moments(means, variances)

    def outcome_probabilities(self, data: MixtureCases) -> np.ndarray:
        """Return the probabilities of `data.outcomes`, of shape (component, outcome)."""
        with_outcomes = (columns for columns in data.column_types if columns.outcomes)
        parts = (columns.outcome_probabilities(self.arrays) for columns in with_outcomes)
        return np.hstack([np.empty((len(self), 0)), *parts])

    def log_joint(self, data: MixtureCases) -> np.ndarray:
        """Return log p(a row's observed cells, its component), of shape (row, component)."""
        logs = self.log_weights
        for columns in data.column_types:
            logs = logs + columns.log_density(self.arrays)
        return logs

    def assignments(self, data: MixtureCases, rng: np.random.Generator) -> np.ndarray:
        """Return a draw of each row's component."""
        size = len(data.rows)
        z = []
        for rows in np.split(np.arange(size), range(_ROWS_AT_ONCE, size, _ROWS_AT_ONCE)):
            logs = self.log_joint(data if len(rows) == size else data.select(rows))
            z.append((logs + rng.gumbel(size=logs.shape)).argmax(axis=1))
        return np.concatenate(z)
