"""The flags that say how any table is to be read, and the reading that all models share."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from zoo.data.labels import clean, is_numeral
from zoo.errors import InputError, unknown
from zoo.options import Items, Options, flag, option
from zoo.readers.tables import grids, headers, names
from zoo.readers.tables.cells import IGNORED, Column, Grid
from zoo.readers.tables.numbers import counts_up

OF_TABLES = ("sheet", "missing", "header", "decimal", "ignore", "keep")
_ROWS_OF_PROOF = 5


@dataclass(frozen=True, kw_only=True)
class TableReader(Options):
    """A flag that cannot be obeyed is refused, except in new data, where it applies if it can."""

    sheet: str | None = option(None, "The sheet of a workbook to read.", metavar="NAME")
    encoding: str | None = option(None, "The encoding of text, such as cp1251.", metavar="NAME")
    header: bool | None = option(None, "The first row names the columns; or --no-header.")
    transpose: bool | None = option(None, "Swap the rows and columns; or --no-transpose.")
    decimal: Literal[".", ","] | None = option(None, "The decimal mark.", metavar=".|,")
    missing: Items[str | float] | None = option(
        None, "Read cells that hold this as empty.", metavar="CODE", repeatable=True
    )
    ignore: Items[str] | None = option(
        None, "Leave these columns or rows out.", metavar="A,B", repeatable=True
    )
    keep: Items[str] | None = option(
        None, "Columns or rows that are data, however they look.", metavar="A,B", repeatable=True
    )

    def second_table(self) -> Grid | None:
        """Return any table that is joined to the data, whose columns `--ignore` may name too."""
        return None

    def applies_to_data(self, name: str) -> bool:
        """Say whether an option is given, and is not just for a second table."""
        if name == "ignore" and self.ignore and (second := self.second_table()):
            return not all(map(second.find, names_in(self.ignore, second.find)))
        return getattr(self, name) is not None

    def refuse_flags(self, source: str, *options: str) -> None:
        for name in options:
            if self.applies_to_data(name):
                given = flag(f"no_{name}" if getattr(self, name) is False else name)
                raise InputError(f"{given} does not apply to {source}.")

    def loaded(self, source: Any, notes: list[str], is_new: bool) -> Any:
        """Return the object in a JSON or Parquet file, and any other source as it is."""
        suffix = grids.suffix_of(source) if isinstance(source, Path) else None
        if suffix not in grids.SPREADSHEETS and not is_new:
            self.refuse_flags("anything but a workbook", "sheet")
        if suffix in (None, *grids.SPREADSHEETS, *grids.PARQUET) and not is_new:
            self.refuse_flags("anything but a text file", "encoding")
        if suffix in grids.JSON:
            found = grids.parsed_json(grids.read_text(source, self.encoding, notes, is_new))
            return [found] if isinstance(found, dict) and suffix != ".json" else found
        return grids.parquet_frame(source) if suffix in grids.PARQUET else source

    def read_grid(self, source: Any, fitted: Collection[str] | None = None) -> Grid:
        """Return the grid of any table. For new data, `fitted` are the names that a fit knows."""
        notes: list[str] = []
        return self.grid_of(self.loaded(source, notes, fitted is not None), notes, fitted)

    def grid_of(self, loaded: Any, notes: list[str], fitted: Collection[str] | None) -> Grid:
        is_new, known = fitted is not None, {name.casefold() for name in fitted or ()}
        codes = [clean(code) for code in self.missing or ()]
        marks = {x.casefold() for c in codes for x in ([c] if is_numeral(c) else c.split(","))}
        marks |= {mark + end for mark in marks for end in (".0", ".00", ",0", ",00")}
        if not isinstance(loaded, Path):
            grid = grids.from_memory(loaded)
            if self.header not in (None, grid.has_header) and not is_new:
                self.refuse_flags("data whose columns come named or unnamed", "header")
        else:
            if grids.suffix_of(loaded) in grids.SPREADSHEETS:
                rows, separator = grids.sheet_rows(loaded, self.sheet, is_new, notes), ""
            else:
                text = grids.read_text(loaded, self.encoding, notes, is_new)
                rows, separator = grids.delimited_rows(text, self.header)
            grid = headers.from_rows(rows, separator, self.header, known, marks)
        grid.notes[:0], grid.is_new, grid.decimal = notes, is_new, self.decimal
        grid.columns = [column for column in grid.columns if column.name or not column.blank.all()]
        if marks:
            found = sum(int(column.among(frozenset(marks)).sum()) for column in grid.columns)
            grid.notes.append(f"Read {found:,} cell(s) as empty, for --missing {' '.join(codes)}.")
            grid.columns = [
                column.relabelled("" if x.casefold() in marks else x for x in column.texts)
                for column in grid.columns
            ]
        second = self.second_table() if self.ignore and not is_new else None
        for name in _each(grid, self.ignore, second):
            _ignore(grid, name)
        grid.kept = frozenset(name.casefold() for name in _each(grid, self.keep))
        _check(grid)
        is_upright = any(column.name.casefold() in known for column in grid.columns[1:])
        return _check(_transposed(grid)) if self.transpose and not is_upright else grid


def names_in(given: tuple[str, ...] | None, is_known: Callable[[str], Any]) -> list[str]:
    """Return the names in a repeatable flag. Commas part them, unless a known name holds one."""
    items = map(clean, given or ())
    parts = ([item] if is_known(item) else map(clean, item.split(",")) for item in items)
    return list(dict.fromkeys(name for part in parts for name in part))


def _each(grid: Grid, given: tuple[str, ...] | None, second: Grid | None = None) -> list[str]:
    """The columns and rows that a flag names, less the columns that only a second table has."""

    def is_here(name: str) -> bool:
        return bool(grid.find(name) or _rows_named(grid, name).any())

    def is_elsewhere(name: str) -> bool:
        return bool(second and second.find(name) and not grid.find(name))

    named = names_in(given, lambda name: is_here(name) or is_elsewhere(name))
    named = [name for name in named if not is_elsewhere(name)]
    for name in named:
        if not (grid.is_new or is_here(name)):
            columns = [*grid.columns, *(second.columns if second else ())]
            raise unknown("column or row", name, [column.name for column in columns])
    return list(filter(is_here, named))


def _rows_named(grid: Grid, name: str) -> np.ndarray:
    rows = np.zeros(len(grid.lines), bool)
    if (number := re.fullmatch(r"row (\d{1,9})", name)) and not grid.is_new:
        rows |= grid.lines == int(number[1])
    for column in grid.columns:
        if name and (not is_numeral(name) or column is grid.columns[0]):
            rows |= column.among(frozenset({name.casefold()}))
    return rows


def _ignore(grid: Grid, name: str) -> None:
    if column := grid.find(name):
        grid.has_index &= column is not grid.columns[0]
        grid.leave_out(column, IGNORED)
    elif (rows := _rows_named(grid, name)).any():
        grid.notes.append(f"Left out {rows.sum():,} row(s) for --ignore {name!r}.")
        grid.keep_rows(~rows)


def _check(grid: Grid) -> Grid:
    if not grid.columns or not len(grid.lines):
        raise InputError("The table has no rows of data.")
    positions: dict[str, int] = {}
    for position, column in enumerate(grid.columns, start=1):
        if (first := positions.setdefault(column.name, position)) != position and column.name:
            raise InputError(
                f"The header row names {column.name!r} twice, in columns {first} and {position}."
            )
    return grid


def _transposed(grid: Grid) -> Grid:
    first = grid.columns[0]
    labels = first if names.is_taxon(first.name) else row_names(grid, grid.columns, least=1)
    places = {column: at for at, column in enumerate(grid.columns, start=1)}
    if any(column.numeric.any() for column in grid.columns if column is not labels):
        for column in [c for c in grid.columns if c is not labels and not c.numeric.any()]:
            grid.leave_out(column, "it describes the rows that became columns")
    if not (body := [column for column in grid.columns if column is not labels]):
        raise InputError("The table has nothing to transpose but its labels.")
    cells = np.array([column.cells for column in body])
    titles = grid.numbers if labels is None else labels.cells
    columns = [Column.of(title, cells[:, at]) for at, title in enumerate(titles)]
    if grid.has_header:
        columns.insert(0, Column.of("", np.array([column.name for column in body], dtype=object)))
    return replace(
        grid,
        columns=columns,
        lines=np.array([places[column] for column in body]),
        above=int(labels is first),
        has_header=labels is not None,
        has_index=grid.has_header,
        transposed=True,
        unused={},
        notes=[*grid.all_notes(), "Swapped the rows and the columns."],
    )


def row_names(grid: Grid, candidates: list[Column], least: int = _ROWS_OF_PROOF) -> Column | None:
    """Return the column that names the rows, wherever it stands. Words are preferred to numbers.

    With fewer rows than `least`, words that all differ may well be categories.
    """
    first, size = grid.columns[0], len(grid.lines)

    def claim(column: Column) -> int:
        is_first = column is first
        is_named = names.is_id(column.name) or (is_first and names.is_label(column.name))
        if is_first and grid.has_index and column.is_unique:
            return 6
        if not column.holds_numbers:
            if column.is_unique and is_named:
                return 5
            if re.fullmatch(r"\d+[.,]\d+ ?[^\W\d]+", column.texts[0]):  # such as 1.5 cm
                return 0
            is_varied = 5 * (len(column.texts) - column.blank.any()) >= 4 * size >= 4 * least
            return bool(is_varied) * (
                4 if names.is_label(column.name) else 3 * (not column.is_remarks)
            )
        if not (column.is_unique and all(map(str.isdecimal, column.texts))):
            return 0
        if is_named:
            return 4 if column.name and not column.name.lower().startswith("unnamed") else 2
        numbers = np.sort(column.texts.astype(float))
        is_numbering = numbers[0] <= 1 and (np.diff(numbers) == 1).all() and size >= _ROWS_OF_PROOF
        is_placed = (is_first and grid.has_header) or counts_up(grid, column)
        return int(is_numbering and is_placed and bool(grid.has_header or grid.separator))

    best = max((c for c in candidates if not grid.keeps(c.name)), key=claim, default=None)
    return best if best and claim(best) else None


def row_labels(grid: Grid, column: Column | None) -> tuple[str, ...]:
    """Return a distinct label for each row: its name, or its number where that will not do."""
    if column is None:
        return grid.numbers
    shared = np.bincount(column.codes)[column.codes] > 1
    rows = zip(column.cells, grid.numbers, shared, strict=True)
    return tuple(f"{name} ({n})".lstrip() if again or not name else name for name, n, again in rows)
