"""Decides which columns of a table are labels, numbers and categories, and reads them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from zoo.contract import Reader, announced
from zoo.data.cases import Cases
from zoo.data.labels import spelling_key
from zoo.errors import InputError, listed
from zoo.options import Items, option
from zoo.readers.cases import roles
from zoo.readers.cases.dependence import dependent_columns
from zoo.readers.tables.cells import MISSING, Column, Grid
from zoo.readers.tables.memory import as_one_column
from zoo.readers.tables.missing_codes import notes_on_codes
from zoo.readers.tables.numbers import numbers_in
from zoo.readers.tables.reader import TableReader
from zoo.readers.tables.row_labels import labelling_column, row_labels
from zoo.readers.tables.summaries import drop_summary_rows

_MAX_LEVELS = 1000
_MAX_NUMERIC = 100
_FLAGS_FOR_TEXT = "--missing and --categorical"


@dataclass(frozen=True, kw_only=True)
class CaseReader(TableReader, Reader[Cases]):
    """The options of every model that reads one case a row."""

    columns: Items[str] | None = option(
        None, "Model only these columns of the table.", metavar="A,B"
    )
    categorical: Items[str] | None = option(
        None, "Columns whose numbers are codes for categories.", metavar="A,B"
    )
    id_column: str | None = option(None, "The column that names the rows.", metavar="COLUMN")
    exact_labels: bool = option(
        default=False, help="Keep labels that differ only in spelling, such as Red and red, apart."
    )

    def read(self, source: Any) -> Cases:
        return self.read_columns(self.read_grid(source))

    def read_grid(self, source: Any, fitted: Collection[str] | None = None) -> Grid:
        """Return the grid of cases, without any rows that summarise them."""
        notes: list[str] = []
        source = self.loaded(source, notes, is_new=fitted is not None)
        is_vector = isinstance(source, np.ndarray | list | tuple) and all(map(np.isscalar, source))
        if is_vector or isinstance(source, pd.Series):
            source = as_one_column(source)
        grid = self.grid_of(source, notes, fitted)
        drop_summary_rows(grid, of_counts=False)
        return grid

    def read_columns(self, grid: Grid, last: Column | None = None) -> Cases:
        """Return the cases in a grid that `read_grid` returned.

        Parameters
        ----------
        grid
            The table. Columns that are not used are left out of it.
        last
            A column, such as one to predict, that is to be the last of the categorical ones.
        """
        required = [last] if last else []
        chosen = [grid.column(name) for name in self.columns or ()]
        coded = [*required, *(grid.column(name) for name in self.categorical or ())]
        kept = [column for column in grid.columns if grid.keeps(column.name)]
        asked_for = [*chosen, *coded, *kept]
        label = self._label(grid, asked_for)
        if label in asked_for:
            raise InputError(f"{label} cannot be both the --id-column and a column to use.")
        used = [column for column in dict.fromkeys(chosen or grid.columns) if column is not last]
        for column in grid.other_than(label, last, *used):
            grid.leave_out(column, "--columns does not name it")
        used = [column for column in [*used, *required] if column is not label]
        numeric, categorical = self._sorted_by_kind(grid, used, asked_for, coded, last)
        _leave_out_dependent(grid, numeric, asked_for)
        if not numeric and not categorical:
            raise InputError(" ".join(["The table has no column to use.", *grid.all_notes()]))
        for name, values in numeric.items():
            grid.notes += notes_on_codes(
                name, values, is_kept=grid.keeps(name), allows_a_stray=True
            )
        return self._cases(grid, label, numeric, categorical)

    def _sorted_by_kind(
        self,
        grid: Grid,
        columns: list[Column],
        asked_for: list[Column],
        coded: list[Column],
        last: Column | None,
    ) -> tuple[dict[str, np.ndarray], dict[str, Column]]:
        """Return the numeric and the categorical columns by name, and leave out the rest."""
        numeric: dict[str, np.ndarray] = {}
        categorical: dict[str, Column] = {}
        for column in columns:
            if column.among(MISSING).all() and column is not last:
                grid.leave_out(column, "it is empty")
            elif column not in asked_for and (why := roles.why_unusable(grid, column)):
                grid.leave_out(column, f"{why}; see --keep")
            elif not column.name:
                raise grid.refuse(column, ~column.blank, "is in a column with no name")
            elif column.holds_numbers and column not in coded and not roles.is_binary(column):
                numeric[column.name] = numbers_in(grid, column, flags=_FLAGS_FOR_TEXT)
                if column not in asked_for:
                    roles.ask_about_ids(grid, column, numeric[column.name])
            else:
                categorical[column.name] = self._categories(column, grid, categorical)
        if len(numeric) > _MAX_NUMERIC:
            raise InputError(f"The limit is {_MAX_NUMERIC} numeric columns; see --columns.")
        return numeric, categorical

    def _cases(
        self,
        grid: Grid,
        label: Column | None,
        numeric: dict[str, np.ndarray],
        categorical: dict[str, Column],
    ) -> Cases:
        rows = row_labels(grid, label)
        levels = {
            name: tuple(sorted(roles.without_missing(column).texts))
            for name, column in categorical.items()
        }
        values = np.array(list(numeric.values())).reshape(len(numeric), len(rows)).T.copy()
        centres = np.nanmean(values, axis=0)
        varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
        spreads_if_constant = np.where(centres, np.abs(centres), 1)
        kinds = {"numbers": list(numeric), "categories": list(levels)}
        reading = [
            f"{kind} in {listed(map(repr, names), 8)}" for kind, names in kinds.items() if names
        ]
        if label:
            reading.append(f"rows named by {label}")
        return Cases(
            rows=rows,
            numeric=tuple(numeric),
            values=values,
            centres=centres,
            spreads=np.where(varies, np.nanstd(values, axis=0), spreads_if_constant),
            levels=levels,
            codes=_codes(grid, categorical, levels, exact=self.exact_labels),
            reading="; ".join(reading),
            notes=grid.all_notes(),
        )

    def _label(self, grid: Grid, used: list[Column]) -> Column | None:
        candidates = grid.other_than(*used) if len(grid.columns) > 1 else []
        return grid.flagged(self.id_column) or labelling_column(grid, candidates)

    def _categories(self, column: Column, grid: Grid, earlier: dict[str, Column]) -> Column:
        column = grid.labels(column, exact=self.exact_labels)
        if len(column.texts) > _MAX_LEVELS:
            raise InputError(f"{column} has over {_MAX_LEVELS:,} categories; see --ignore.")
        twins = [name for name, other in earlier.items() if (other.codes == column.codes).all()]
        if len(column.texts) == 1:
            grid.notes.append(f"The column {column} is constant, and has no effect.")
        elif twins:
            grid.notes.append(f"The column {column} repeats {twins[0]!r}; both count.")
        return column

    def read_new(self, source: Any, fitted: Cases) -> Cases:
        """Return new rows in a fit's columns. A column that is absent is missing in every row."""
        wanted = [*fitted.numeric, *fitted.levels]
        grid = self.read_grid(source, wanted)
        if not grid.has_header and not all(map(str.isdecimal, wanted)):
            if len(grid.columns) != len(wanted) or fitted.levels:
                raise InputError(f"Give the new rows a header, with any of: {listed(wanted)}.")
            grid.name_columns(wanted)
        present = {name: column for name in wanted if (column := grid.find(name))}
        if not present:
            raise InputError(f"The new rows have none of the fitted columns: {listed(wanted)}.")
        label = self._label(grid, list(present.values()))
        for column in grid.other_than(label, *present.values()):
            grid.leave_out(column, "the fit has no such column")
        values = np.full((len(grid.lines), len(fitted.numeric)), np.nan)
        for place, name in enumerate(fitted.numeric):
            if name in present:
                values[:, place] = numbers_in(grid, present[name], flags=_FLAGS_FOR_TEXT)
        codes = _codes(grid, present, fitted.levels, exact=self.exact_labels)
        if absent := [name for name in wanted if name not in present]:
            grid.notes.append(f"Not in the new rows, so missing: {listed(absent)}.")
        rows = row_labels(grid, label)
        cases = replace(fitted, rows=rows, values=values, codes=codes, notes=grid.all_notes())
        return announced(cases)


def _leave_out_dependent(
    grid: Grid, numeric: dict[str, np.ndarray], asked_for: list[Column]
) -> None:
    """Remove columns that follow from others. Those asked for are tested first, and all stay."""
    in_order = sorted(numeric, key=lambda name: grid.column(name) not in asked_for)
    for name, why in dependent_columns({name: numeric[name] for name in in_order}).items():
        column = grid.column(name)
        if column in asked_for or len(grid.columns) == 1:
            grid.notes.append(f"Kept {name!r}, although {why}.")
        else:
            grid.leave_out(column, why)
            del numeric[name]


def _codes(
    grid: Grid, columns: dict[str, Column], levels: dict[str, tuple[str, ...]], *, exact: bool
) -> np.ndarray:
    """Return each cell's place among its column's levels, by row and column; -1 if missing."""
    codes = np.full((len(grid.lines), len(levels)), -1, np.int32)
    key = str if exact else spelling_key
    for place, (name, known) in enumerate(levels.items()):
        if column := columns.get(name):
            code_of = {key(level): code for code, level in enumerate(known)}
            by_text = np.array([code_of.get(key(text), -1) for text in column.texts])
            codes[:, place] = by_text[column.codes]
            unseen = (codes[:, place] < 0) & ~column.among(MISSING)
            if unseen.any():
                raise grid.refuse(column, unseen, f"is not a fitted category: {listed(known)}")
    return codes
