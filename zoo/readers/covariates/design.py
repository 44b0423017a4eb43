"""The design matrix of a formula, and the comparisons by which its effects are reported."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from zoo.data.columns import Columns
from zoo.errors import InputError, listed
from zoo.readers.covariates.formula import factors_of, groupings_of, terms_of
from zoo.readers.covariates.groupings import Grouping, missing_rows
from zoo.readers.covariates.variables import MAX_COLUMNS, Variable

MAX_OUTER_LEVELS = 300
"""The most levels of all group-level terms but the largest, which may have any number."""

_COLLINEAR = 1e-11
_STEP = 1e-3  # as a share of an sd, for a derivative

type Change = Callable[[np.ndarray], np.ndarray | float]
"""Given a variable's values, returns those to put in their place."""


class Scenario(NamedTuple):
    """Rows of the design matrix, and the weights with which to sum what each predicts."""

    matrix: np.ndarray
    weights: np.ndarray


class Design:
    """A formula's design matrix, with no intercept.

    Each term's columns are centred, and scaled to a total variance of 1. One prior then suits every
    term, whatever its units or the order of its levels.

    Parameters
    ----------
    formula, columns, rows
        The text of `--covariates`, the columns that it may name, and their rows' labels.

    Attributes
    ----------
    variables
        One for each main effect.
    terms, members
        Each term's name, and the places of its variables.
    distinct : (distinct rows, variables)
        Each combination of values that the data have.
    repeats : (distinct rows,)
        How many rows have it.
    row_of : (rows,)
        Each group's or document's distinct row.
    matrix : (distinct rows, columns)
        The design matrix.
    term_of : (columns,)
        The place of each column's term.
    groupings
        The group-level terms, from the fewest levels to the most: the formula's, and those that the
        reader added. Each has its `codes` by row. All the other attributes leave them out.
    """

    def __init__(self, formula: str, columns: Columns, rows: Sequence[str]):
        factors = factors_of(formula)
        self.variables = [Variable.of(factor, columns, rows) for factor in factors]
        self.members = [[factors.index(factor) for factor in term] for term in terms_of(formula)]
        self.terms = [
            ":".join(str(self.variables[place]) for place in term) for term in self.members
        ]
        self.distinct, self.row_of, self.repeats = np.unique(
            self.values(columns, rows), axis=0, return_inverse=True, return_counts=True
        )
        weights = self.repeats / len(rows)
        self._means = [
            weights @ variable.basis(values)
            for variable, values in zip(self.variables, self.distinct.T, strict=True)
        ]
        widths = [np.prod([len(self._means[place]) for place in term]) for term in self.members]
        if sum(widths) > MAX_COLUMNS:
            raise InputError(
                f"--covariates has {sum(widths):,} coefficients for each category or topic, most "
                f"of them for {self.terms[np.argmax(widths)]}; the limit is {MAX_COLUMNS}."
            )
        self.term_of = np.repeat(np.arange(len(widths)), widths)
        self._standards = []
        for block in self._blocks(self.distinct):
            mean = weights @ block
            sd = np.sqrt(np.sum(weights @ (block - mean) ** 2))
            self._standards.append((mean, sd or 1.0))
        self.matrix = self.matrix_at(self.distinct)

        named = [*groupings_of(formula), *((name,) for name in columns.groupings)]
        groupings = [Grouping.of(names, columns) for names in named]
        distinct = {grouping.columns: grouping for grouping in groupings}.values()
        self.groupings = sorted(distinct, key=lambda grouping: len(grouping.levels))

    def values(self, columns: Columns, rows: Sequence[str]) -> np.ndarray:
        """Return the variables' values, by row and variable."""
        return np.column_stack([variable.values(columns, rows) for variable in self.variables])

    def _blocks(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each term's columns: the products of its variables' centred bases."""

        def crossed(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            return (left[:, :, None] * right[:, None]).reshape(len(left), -1)

        parts = zip(self.variables, values.T, self._means, strict=True)
        bases = [variable.basis(column) - mean for variable, column, mean in parts]
        return (reduce(crossed, [bases[place] for place in term]) for term in self.members)

    def matrix_at(self, values: np.ndarray) -> np.ndarray:
        """Return rows of the design matrix for values by row and variable, scaled as the fit's."""
        parts = zip(self._blocks(values), self._standards, strict=True)
        return np.hstack([(block - mean) / sd for block, (mean, sd) in parts])

    def matrix_given(self, columns: Columns, rows: Sequence[str]) -> np.ndarray:
        """Return the matrix of new rows. A term with a column that they lack is at its mean, 0."""
        values = np.tile(self.distinct[0], (len(rows), 1))
        is_given = np.array([bool(columns.find(each.factor.column)) for each in self.variables])
        for place in np.flatnonzero(is_given):
            values[:, place] = self.variables[place].values(columns, rows)
        is_known = np.array([is_given[term].all() for term in self.members])
        return self.matrix_at(values) * is_known[self.term_of]

    @property
    def columns(self) -> list[str]:
        """Return a label for each column: its term, numbered if that has several."""
        sizes = np.bincount(self.term_of)
        return [
            f"{term} {number}" if size > 1 else term
            for term, size in zip(self.terms, sizes, strict=True)
            for number in range(1, size + 1)
        ]

    @property
    def coords(self) -> dict[str, list[str]]:
        """The labels of the terms and columns, and of any group-level terms and their levels."""
        coords = {"term": self.terms, "column": self.columns}
        if self.groupings:
            coords["grouping"] = [grouping.name for grouping in self.groupings]
            coords["level"] = [
                f"{grouping.name}[{level}]"
                for grouping in self.groupings
                for level in grouping.levels
            ]
        return coords

    @property
    def grouping_of(self) -> np.ndarray:
        """The place of each level's grouping, with all the groupings' levels end to end."""
        sizes = [len(grouping.levels) for grouping in self.groupings]
        return np.repeat(np.arange(len(sizes)), np.array(sizes, int))

    @cached_property
    def level_of(self) -> np.ndarray:
        """Each row's places among those levels, of the shape (groupings, rows)."""
        places = np.zeros((len(self.groupings), len(self.row_of)), int)
        for place, grouping in enumerate(self.groupings):
            places[place] = np.sum(self.grouping_of < place) + grouping.codes
        return places

    def checked(self, columns: Columns) -> list[str]:
        """Refuse terms whose effects the data cannot tell apart, and return notes on weak ones."""
        notes = []
        for variable, values in zip(self.variables, self.distinct.T, strict=True):
            name = repr(variable.factor.column)
            if np.ptp(values) == 0:
                raise InputError(f"The covariate {name} is the same in every row.")
            if variable.levels:
                once = np.array(variable.levels)[np.bincount(values.astype(int), self.repeats) == 1]
                if len(once) == len(variable.levels):
                    raise InputError(
                        f"The covariate {name} differs in every row, so its effect cannot be told "
                        "from the rows' own variation. Each level needs several rows."
                    )
                if len(once):
                    notes.append(
                        f"The covariate {name} has one row each of {listed(once)}, so what is "
                        "found of those levels rests on that row and on the prior."
                    )
        self._refuse_collinear()
        self._refuse_idle_groupings()
        for grouping in self.groupings:
            if missing := missing_rows(grouping.columns, columns).sum():
                notes.append(
                    f"{grouping} is missing in {missing:,} row(s), each of which was taken as a "
                    "group by itself."
                )
        return notes

    def _refuse_idle_groupings(self) -> None:
        categories = [(variable.factor.column,) for variable in self.variables if variable.levels]
        for place, grouping in enumerate(self.groupings):
            if len(grouping.levels) == 1:
                raise InputError(f"In --covariates, {grouping} has every row in one group.")
            if grouping.columns in categories:
                raise InputError(
                    f"--covariates has both {grouping.name} and {grouping}, which explain the same "
                    "differences. Drop one."
                )
            for other in filter(grouping.is_same_as, self.groupings[:place]):
                raise InputError(
                    f"In --covariates, {other} and {grouping} put the same rows together. Drop one."
                )
        if sum(len(grouping.levels) for grouping in self.groupings[:-1]) > MAX_OUTER_LEVELS:
            raise InputError(
                f"Besides {self.groupings[-1]}, the group-level terms may have "
                f"{MAX_OUTER_LEVELS} levels in all. Drop one of them."
            )

    def _refuse_collinear(self) -> None:
        for place, term in enumerate(self.terms):
            so_far = self.matrix[:, self.term_of <= place]
            eigenvalues, eigenvectors = np.linalg.eigh(so_far.T @ so_far)
            if eigenvalues[0] <= _COLLINEAR * max(eigenvalues[-1], 1):
                involved = np.unique(
                    self.term_of[: len(eigenvectors)][abs(eigenvectors[:, 0]) > 1e-4]
                )
                others = listed(self.terms[other] for other in involved if other != place)
                raise InputError(
                    f"In --covariates, {term} is collinear with {others or 'itself'}: these rows "
                    "cannot tell their effects apart. Drop a term, or merge levels that never "
                    "occur together."
                )

    def scenario(self, changes: dict[int, Change], most: int) -> Scenario:
        """Return the average over the data, with some variables changed in every row.

        Parameters
        ----------
        changes
            By the variable's place.
        most
            Beyond this many different rows, this many are taken at even steps through them.
        """
        values = self.distinct.copy()
        for place, change in changes.items():
            values[:, place] = change(values[:, place])
        values, places = np.unique(values, axis=0, return_inverse=True)
        weights = np.bincount(places, self.repeats) / self.repeats.sum()
        if len(values) > most:
            values = values[np.searchsorted(np.cumsum(weights), (np.arange(most) + 0.5) / most)]
            weights = np.full(most, 1 / most)
        return Scenario(self.matrix_at(values), weights)

    def _differences(self, place: int) -> dict[str, list[tuple[float, Change]]]:
        """Return a variable's comparisons: each level less the first, or the change for one unit.

        Each is a list of changes to the variable, with the multiplier of what each predicts.
        """
        variable = self.variables[place]
        values = np.unique(self.distinct[:, place])
        if variable.levels:
            return {
                f"{variable}[{level}]": [(1, set_to(code)), (-1, set_to(0))]
                for code, level in enumerate(variable.levels)
                if code
            }
        if len(values) == 2:
            gap = values[1] - values[0]
            return {str(variable): [(1 / gap, set_to(values[1])), (-1 / gap, set_to(values[0]))]}
        step = _STEP * (values.std() or 1)
        above = (0.5 / step, lambda values: values + step)
        below = (-0.5 / step, lambda values: values - step)
        return {str(variable): [above, below]}

    def contrasts(self, most: int) -> Iterator[tuple[str, Scenario]]:
        """Yield each effect's name, and the weighted rows whose sum is that effect."""
        for term in self.members:
            yield from self.contrasts_of(term, most)

    def contrasts_of(
        self, term: list[int], most: int, held: dict[int, float] | None = None
    ) -> Iterator[tuple[str, Scenario]]:
        """Yield one term's contrasts. A variable may be `held` at a value, and not compared."""
        differences = {place: self._differences(place) for place in term}
        for place, value in (held or {}).items():
            differences[place] = {str(self.variables[place]): [(1, set_to(value))]}
        for choice in product(*(of_variable.items() for of_variable in differences.values())):
            matrices = []
            weights = []
            for corner in product(*(sides for _, sides in choice)):
                multipliers, changes = zip(*corner, strict=True)
                part = self.scenario(dict(zip(term, changes, strict=True)), most)
                matrices.append(part.matrix)
                weights.append(np.prod(multipliers) * part.weights)
            name = ":".join(name for name, _ in choice)
            yield name, Scenario(np.vstack(matrices), np.concatenate(weights))

    @cached_property
    def linear_contrasts(self) -> dict[str, np.ndarray]:
        """What each effect on the linear predictor takes of each column's coefficient."""
        return {name: rows.weights @ rows.matrix for name, rows in self.contrasts(len(self.matrix))}


def set_to(value: float) -> Change:
    """Return the change that gives a variable this value in every row."""
    return lambda _: value


@lru_cache(maxsize=4)
def design_of(formula: str, columns: Columns, rows: tuple[str, ...]) -> Design:
    """Return the `Design`, which is remembered, since many parts of a fit ask for it."""
    return Design(formula, columns, rows)
