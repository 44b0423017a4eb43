"""Decides which columns of a table are labels, numbers and categories, and reads them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from shlex import quote
from typing import Any

import numpy as np
import pandas as pd

from zoo.contract import Reader, announced
from zoo.data.cases import Cases
from zoo.data.labels import spelling_key
from zoo.errors import InputError, listed
from zoo.options import Items, option
from zoo.readers.cases.dependence import dependent_columns, sentinel
from zoo.readers.tables import names
from zoo.readers.tables.cells import MISSING, Column, Grid
from zoo.readers.tables.numbers import numbers_in
from zoo.readers.tables.reader import TableReader, row_labels, row_names
from zoo.readers.tables.summaries import drop_summary_rows

_LEVELS_OF_FREE_TEXT = 20
_MAX_LEVELS = 1000
_MAX_NUMERIC = 100


@dataclass(frozen=True, kw_only=True)
class CaseReader(TableReader, Reader[Cases]):
    """The options of every model that reads one case a row."""

    columns: Items[str] | None = option(None, "Use only these columns.", metavar="A,B")
    categorical: Items[str] | None = option(
        None, "Columns whose numbers are codes for categories.", metavar="A,B"
    )
    id_column: str | None = option(None, "The column that names the rows.", metavar="COLUMN")
    exact_labels: bool = option(False, "Keep labels such as Red and red apart.")

    def read(self, source: Any) -> Cases:
        return self.read_columns(self.read_grid(source))

    def read_grid(self, source: Any, fitted: Collection[str] | None = None) -> Grid:
        """Return the grid of cases, without any rows that summarise them."""
        notes: list[str] = []
        source = self.loaded(source, notes, fitted is not None)
        is_vector = isinstance(source, np.ndarray | list | tuple) and all(map(np.isscalar, source))
        if is_vector or isinstance(source, pd.Series):
            series = pd.Series(source)
            source = series.to_frame("x" if series.name is None else series.name)
        grid = self.grid_of(source, notes, fitted)
        drop_summary_rows(grid, of_counts=False)
        return grid

    def read_columns(self, grid: Grid, last: Column | None = None) -> Cases:
        """Return the cases. `last` is to be the last categorical column, whatever the options."""
        required = [last] if last else []
        named = [grid.column(name) for name in self.columns or ()]
        coded = [*required, *(grid.column(name) for name in self.categorical or ())]
        asked = [*named, *coded, *(c for c in grid.columns if grid.keeps(c.name))]
        label = self._label(grid, asked)
        if label in asked:
            raise InputError(f"{label} cannot be both the --id-column and a column to use.")
        used = [c for c in dict.fromkeys(named or grid.columns) if c != last]
        for column in [c for c in grid.columns if c not in (label, last, *used)]:
            grid.leave_out(column, "--columns does not name it")

        numeric: dict[str, np.ndarray] = {}
        categorical: dict[str, Column] = {}
        for column in (column for column in [*used, *required] if column is not label):
            present = column.select(~column.among(MISSING))
            is_flag = set(present.texts) <= {"0", "1", "0.0", "1.0", "0,0", "1,0"}
            if not len(present.texts) and column is not last:
                grid.leave_out(column, "it is empty")
            elif column not in asked and (why := _unusable(grid, column, present)):
                grid.leave_out(column, f"{why}; see --keep")
            elif not column.name:
                raise grid.refuse(column, ~column.blank, "is in a column with no name")
            elif column.holds_numbers and column not in coded and not is_flag:
                numeric[column.name] = numbers_in(grid, column)
                if column not in asked:
                    _ask_about_codes(grid, column, numeric[column.name])
            else:
                categorical[column.name] = self._categories(column, grid, categorical)
        if len(numeric) > _MAX_NUMERIC:
            raise InputError(f"The limit is {_MAX_NUMERIC} numeric columns; see --columns.")
        by_right = sorted(numeric, key=lambda name: grid.column(name) not in asked)
        for name, why in dependent_columns({name: numeric[name] for name in by_right}).items():
            if (column := grid.column(name)) in asked or len(grid.columns) == 1:
                grid.notes.append(f"Kept {name!r}, although {why}.")
            else:
                grid.leave_out(column, why)
                del numeric[name]
        if not numeric and not categorical:
            raise InputError(" ".join(["The table has no column to use.", *grid.all_notes()]))
        for name, code in ((name, sentinel(values)) for name, values in numeric.items()):
            doubt = f"In {name!r}, {code} is far from every other value, and was read as a number."
            grid.notes += [f"{doubt} If it means missing, give --missing {code}."] * bool(code)

        rows = row_labels(grid, label)
        levels = {
            n: tuple(sorted(c.select(~c.among(MISSING)).texts)) for n, c in categorical.items()
        }
        values = np.array(list(numeric.values())).reshape(len(numeric), len(rows)).T.copy()
        centres, spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
        roles = {"numbers": list(numeric), "categories": list(levels)}
        reading = [
            f"{role} in {listed(map(repr, each), 8)}" for role, each in roles.items() if each
        ]
        return Cases(
            rows=rows,
            numeric=tuple(numeric),
            values=values,
            centres=centres,
            spreads=np.where(varies, spreads, np.where(centres, np.abs(centres), 1)),
            levels=levels,
            codes=_codes(grid, categorical, levels, self.exact_labels),
            reading="; ".join([*reading, *([f"rows named by {label}"] if label else [])]),
            notes=grid.all_notes(),
        )

    def _label(self, grid: Grid, used: list[Column]) -> Column | None:
        candidates = [c for c in grid.columns if c not in used and len(grid.columns) > 1]
        return grid.flagged(self.id_column) or row_names(grid, candidates)

    def _categories(self, column: Column, grid: Grid, earlier: dict[str, Column]) -> Column:
        column = grid.labels(column, self.exact_labels)
        if len(column.texts) > _MAX_LEVELS:
            raise InputError(f"{column} has over {_MAX_LEVELS:,} categories; see --ignore.")
        if len(column.texts) == 1:
            grid.notes.append(f"The column {column} is constant, and has no effect.")
        elif twins := [n for n, other in earlier.items() if (other.codes == column.codes).all()]:
            grid.notes.append(f"The column {column} repeats {twins[0]!r}; both count.")
        return column

    def read_new(self, source: Any, fitted: Cases) -> Cases:
        """Return new rows in a fit's columns. A column that is absent is missing in every row."""
        wanted = [*fitted.numeric, *fitted.levels]
        grid = self.read_grid(source, wanted)
        if not grid.has_header and not all(map(str.isdecimal, wanted)):
            if len(grid.columns) != len(wanted) or fitted.levels:
                raise InputError(f"Give the new rows a header, with any of: {listed(wanted)}.")
            grid.columns = [replace(c, name=n) for c, n in zip(grid.columns, wanted, strict=True)]
        found = {name: column for name in wanted if (column := grid.find(name))}
        if not found:
            raise InputError(f"The new rows have none of the fitted columns: {listed(wanted)}.")
        label = self._label(grid, list(found.values()))
        for column in [c for c in grid.columns if c not in (label, *found.values())]:
            grid.leave_out(column, "the fit has no such column")
        values = np.full((len(grid.lines), len(fitted.numeric)), np.nan)
        for at, name in enumerate(fitted.numeric):
            if name in found:
                values[:, at] = numbers_in(grid, found[name])
        codes = _codes(grid, found, fitted.levels, self.exact_labels)
        absent = [name for name in wanted if name not in found]
        grid.notes += [f"Not in the new rows, so missing: {listed(absent)}."] * bool(absent)
        rows, notes = row_labels(grid, label), grid.all_notes()
        return announced(replace(fitted, rows=rows, values=values, codes=codes, notes=notes))


def _unusable(grid: Grid, column: Column, present: Column) -> str:
    """Why the column is no measurement or category, if it is none."""
    is_index = column is grid.columns[0] and (grid.has_index or not column.name)
    if names.is_id(column.name) or (is_index and len(grid.columns) > 1):
        return "it holds ids"
    if column.holds_numbers:
        return "it holds ids" * (len(grid.columns) > 1 and bool(row_names(grid, [column])))
    size, levels = len(present.codes), len(present.texts)
    if levels == size >= 5 or levels > max(_LEVELS_OF_FREE_TEXT, size / 2):
        return "nearly every cell is different"
    if column.is_remarks:
        return "it holds remarks"
    return "it is constant" if levels == 1 < size and len(grid.columns) > 1 else ""


def _ask_about_codes(grid: Grid, column: Column, values: np.ndarray) -> None:
    """Whole numbers in blocks, or that count up from 101, are ids more often than not."""
    runs, steps = np.bincount(column.codes), np.diff(values)
    if len(runs) < 4 or (values % 1 != 0).any() or np.count_nonzero(steps) >= len(runs):
        return
    is_even, by_one = np.ptp(runs) == 0 and runs[0] > 1, np.isin(steps, (0, 1)).all()
    is_high = values[0] > 100 and values[0] % 100 == 1 and not 1800 < values[0] < 2100
    leads = column is grid.columns[0] and runs.min() > 1 and (values % 5).any()
    is_coded = (by_one and (is_even or is_high or leads)) or (is_even and leads)
    if is_coded and grid.has_header and len(grid.columns) > 1:
        name = quote(column.name)
        grid.ask(
            f"The column {column} ({listed(column.cells, 4)}) could be ids or a measurement.",
            f"Give --ignore {name}, --categorical {name} or --keep {name}.",
        )


def _codes(
    grid: Grid, columns: dict[str, Column], levels: dict[str, tuple[str, ...]], exact: bool
) -> np.ndarray:
    codes = np.full((len(grid.lines), len(levels)), -1, np.int32)
    key = str if exact else spelling_key
    for at, (name, known) in enumerate(levels.items()):
        if column := columns.get(name):
            places = {key(level): code for code, level in enumerate(known)}
            codes[:, at] = np.array([places.get(key(t), -1) for t in column.texts])[column.codes]
            if (unseen := (codes[:, at] < 0) & ~column.among(MISSING)).any():
                raise grid.refuse(column, unseen, f"is not a fitted category: {listed(known)}")
    return codes
