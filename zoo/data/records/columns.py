"""Decides which columns of a table are labels, numbers and categories, and reads them."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from zoo.contract import announced
from zoo.data.counts.counts import numbered
from zoo.data.records.records import Records
from zoo.data.tables.cells import spelling_key
from zoo.data.tables.grids import Column, Grid, read_grid
from zoo.data.tables.numbers import holds_numbers, is_missing, numbers_in
from zoo.errors import InputError, listed
from zoo.options import Items, Options, option

_STRICT_ID = re.compile(r"(.*[ _.-])?id", re.I)
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average|median|sd", re.I)
_ROWS_THAT_PROVE_A_PATTERN = 5
_LEVELS_OF_FREE_TEXT = 20
_MAX_LEVELS = 1000
_MAX_NUMERIC = 100


@dataclass(frozen=True, kw_only=True)
class RecordOptions(Options):
    """The options of every model that reads one case a row."""

    columns: Items[str] | None = option(None, "Use only these columns.", metavar="A,B")
    ignore: Items[str] | None = option(None, "Leave these columns out.", metavar="A,B")
    categorical: Items[str] | None = option(
        None, "Columns whose numbers are codes for categories.", metavar="A,B"
    )
    exact_labels: bool = option(False, "Keep labels such as Red and red apart.")

    def read(self, source: Any) -> Records:
        return self.read_columns(grid_of(source))

    def read_columns(self, grid: Grid, last: Column | None = None) -> Records:
        """`last` is to be the last categorical column, whatever the options say."""
        required = [last] if last else []
        named = [grid.column(name) for name in self.columns or ()]
        coded = [*required, *(grid.column(name) for name in self.categorical or ())]
        ignored = [grid.column(name) for name in self.ignore or ()]
        rows, id_column = _row_labels(grid, keep=named + coded)
        numeric: dict[str, np.ndarray] = {}
        categorical: dict[str, Column] = {}
        for column in [
            *dict.fromkeys(c for c in named or grid.columns if c is not last),
            *required,
        ]:
            if column is id_column or (column in ignored and column not in required):
                continue
            if not column.name:
                raise grid.refuse(column, ~column.blank, "is in a column with no name")
            is_flag = set(column.texts[column.codes[column.numeric]]) <= {"0", "1", "0.0", "1.0"}
            is_flag = is_flag and (column.numeric | is_missing(column)).all()
            if is_missing(column).all() and column is not last:
                grid.notes.append(f"Left out {column.name!r}, which is empty.")
            elif _STRICT_ID.fullmatch(column.name) and column not in named + coded:
                grid.notes.append(f"Left out {column.name!r}, which holds ids.")
            elif holds_numbers(column) and column not in coded and not is_flag:
                values = numbers_in(grid, column)
                if redundancy := _redundancy(values, numeric):
                    kept = bool(named) or len(grid.columns) == 1
                    verb = "Kept" if kept else "Left out"
                    grid.notes.append(f"{verb} {column.name!r}, which {redundancy}.")
                    if not kept:
                        continue
                numeric[column.name] = values
            elif _is_free_text(column) and column not in named + coded:
                grid.notes.append(f"Left out {column.name!r}: nearly every cell is different.")
            else:
                categorical[column.name] = self._labels(column, grid, categorical)
        if not numeric and not categorical:
            raise InputError(" ".join(["The table has no column to use.", *grid.notes]))
        if len(numeric) > _MAX_NUMERIC:
            raise InputError(f"The limit is {_MAX_NUMERIC} numeric columns; see --columns.")

        levels = {
            name: tuple(sorted(column.select(~is_missing(column)).texts))
            for name, column in categorical.items()
        }
        values = np.array(list(numeric.values())).reshape(len(numeric), len(rows)).T.copy()
        centres, spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
        return Records(
            rows=rows,
            numeric=tuple(numeric),
            values=values,
            centres=centres,
            spreads=np.where(varies, spreads, np.where(centres, np.abs(centres), 1)),
            levels=levels,
            codes=_codes(grid, categorical, levels, self.exact_labels),
            notes=tuple(grid.notes),
        )

    def _labels(self, column: Column, grid: Grid, earlier: dict[str, Column]) -> Column:
        column = column if self.exact_labels else column.unified(grid.notes)
        if len(column.texts) > _MAX_LEVELS:
            raise InputError(f"{column.name!r} has over {_MAX_LEVELS:,} categories; see --ignore.")
        if len(column.texts) == 1:
            grid.notes.append(f"The column {column.name!r} is constant, and has no effect.")
        elif twins := [n for n, other in earlier.items() if (other.codes == column.codes).all()]:
            grid.notes.append(f"The column {column.name!r} repeats {twins[0]!r}; both count.")
        return column

    def read_new(self, source: Any, fitted: Records) -> Records:
        """New rows in a fit's columns. A column that is absent is missing in every row."""
        grid, wanted = grid_of(source), [*fitted.numeric, *fitted.levels]
        if not grid.has_header:
            if len(grid.columns) != len(wanted) or fitted.levels:
                raise InputError(f"Give the new rows a header, with any of: {listed(wanted)}.")
            pairs = zip(grid.columns, wanted, strict=True)
            grid.columns = [replace(column, name=name) for column, name in pairs]
        present = {column.name.casefold() for column in grid.columns}
        found = {name: grid.column(name) for name in wanted if name.casefold() in present}
        if not found:
            raise InputError(f"The new rows have none of the fitted columns: {listed(wanted)}.")
        rows, _ = _row_labels(grid, keep=list(found.values()))
        values = np.full((len(rows), len(fitted.numeric)), np.nan)
        for at, name in enumerate(fitted.numeric):
            if name in found:
                values[:, at] = numbers_in(grid, found[name])
        codes = _codes(grid, found, fitted.levels, self.exact_labels)
        absent = [name for name in wanted if name not in found]
        grid.notes += [f"Not in the new rows, so missing: {listed(absent)}."] * bool(absent)
        return announced(
            replace(fitted, rows=rows, values=values, codes=codes, notes=tuple(grid.notes))
        )


def grid_of(source: Any) -> Grid:
    is_vector = isinstance(source, np.ndarray | list | tuple) and all(map(np.isscalar, source))
    if is_vector or isinstance(source, pd.Series):
        series = pd.Series(source)
        source = series.to_frame("x" if series.name is None else series.name)
    elif isinstance(source, list) and all(isinstance(row, dict) for row in source):
        source = pd.DataFrame(source)
    grid = read_grid(source)
    first = grid.columns[0]
    while len(grid.lines) > 2 and _SUMMARY.fullmatch(label := first.cells[-1]):
        if (first.cells == label).sum() > 1:
            break
        grid.notes.append(f"Left out row {grid.lines[-1]}, {label!r}, as a summary of the others.")
        grid.keep_rows(grid.lines != grid.lines[-1])
        first = grid.columns[0]
    return grid


def _row_labels(grid: Grid, keep: list[Column]) -> tuple[tuple[str, ...], Column | None]:
    first, size = grid.columns[0], len(grid.lines)
    distinct = len(first.texts) == size and not first.blank.any()
    if first in keep or len(grid.columns) == 1:
        return numbered(size), None
    if grid.has_index or not first.name:
        return tuple(first.cells) if distinct else numbered(size), first
    whole = all(map(str.isdecimal, first.texts))
    counts_up = whole and list(first.cells[-1:]) in ([str(size)], [str(size - 1)])
    counts_up = counts_up and set(first.texts) <= {"0", *numbered(size)} and grid.has_header
    looks_like_ids = size >= _ROWS_THAT_PROVE_A_PATTERN and (counts_up or not holds_numbers(first))
    if distinct and (looks_like_ids or (first.is_id and (whole or not holds_numbers(first)))):
        grid.notes.append(f"Took {first.name!r} as the rows' labels; --columns overrides that.")
        return tuple(first.cells), first
    return numbered(size), None


def _is_free_text(column: Column) -> bool:
    all_differ = len(column.texts) == len(column.codes) >= _ROWS_THAT_PROVE_A_PATTERN
    return all_differ or len(column.texts) > max(_LEVELS_OF_FREE_TEXT, (~column.blank).sum() / 2)


def _redundancy(values: np.ndarray, earlier: dict[str, np.ndarray]) -> str:
    """A direction with no variance rewards large clusters without limit."""
    seen = ~np.isnan(values)
    if not seen.any() or np.ptp(values[seen]) == 0:
        return "is constant" if seen.sum() != 1 else ""
    for name, other in earlier.items():
        if np.array_equal(values, other, equal_nan=True):
            return f"repeats {name!r}"
        if seen.sum() >= _ROWS_THAT_PROVE_A_PATTERN and np.array_equal(seen, ~np.isnan(other)):
            with np.errstate(invalid="ignore"):
                if abs(np.corrcoef(values[seen], other[seen])[0, 1]) > 1 - 1e-12:
                    return f"repeats {name!r} in other units"
    return ""


def _codes(
    grid: Grid, columns: dict[str, Column], levels: dict[str, tuple[str, ...]], exact: bool
) -> np.ndarray:
    codes = np.full((len(grid.lines), len(levels)), -1, np.int32)
    key = str if exact else spelling_key
    for at, (name, known) in enumerate(levels.items()):
        if column := columns.get(name):
            places = {key(level): code for code, level in enumerate(known)}
            codes[:, at] = np.array([places.get(key(t), -1) for t in column.texts])[column.codes]
            if (unseen := (codes[:, at] < 0) & ~is_missing(column)).any():
                raise grid.refuse(column, unseen, f"is not a fitted category: {listed(known)}")
    return codes
