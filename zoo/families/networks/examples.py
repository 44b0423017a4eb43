"""A table of cases as a network sees it. The target is the table's last categorical column."""

from typing import NamedTuple, Self

import numpy as np

from zoo.data.cases import Cases


class Examples(NamedTuple):
    """The inputs and the class of each row.

    Attributes
    ----------
    inputs : (rows, inputs)
        The standardised numbers, then an indicator for each level of each categorical column.
    classes : (rows,)
        Each row's class, counted from 0, or -1 if it is not known.
    class_count
        The number of classes, including any that no row has.
    """

    inputs: np.ndarray
    classes: np.ndarray
    class_count: int

    @classmethod
    def of(cls, data: Cases) -> Self:
        """Return the examples in a table of cases."""
        *level_counts, class_count = np.diff(data.level_starts).tolist()
        indicators = [
            data.codes[:, [column]] == np.arange(level_count)
            for column, level_count in enumerate(level_counts)
        ]
        inputs = np.hstack([(data.values - data.centres) / data.spreads, *indicators])
        return cls(np.ascontiguousarray(inputs), data.codes[:, -1].astype(np.int64), class_count)


class Target(NamedTuple):
    """The column that is predicted.

    Attributes
    ----------
    name, classes
        The column's name, and the names of its classes.
    codes : (rows,)
        Each row's place in `classes`, or -1 if it is not known.
    """

    name: str
    classes: tuple[str, ...]
    codes: np.ndarray

    @classmethod
    def of(cls, data: Cases) -> Self:
        """Return the target of a table of cases."""
        name, classes = list(data.levels.items())[-1]
        return cls(name, classes, data.codes[:, -1])

    @property
    def labels(self) -> np.ndarray:
        """The name of each row's class. It means nothing where the class is not known."""
        return np.array(self.classes)[self.codes]


def has_inputs(data: Cases) -> np.ndarray:
    """Say of each row whether it has a value in every column but the target."""
    return ~np.isnan(data.values).any(axis=1) & (data.codes[:, :-1] >= 0).all(axis=1)


def is_complete(data: Cases) -> np.ndarray:
    """Say of each row whether it has its inputs and its class."""
    return has_inputs(data) & (Target.of(data).codes >= 0)
