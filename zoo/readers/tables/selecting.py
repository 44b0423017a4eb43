"""Obeys the flags that name cells, rows and columns: `--missing`, `--ignore` and `--keep`."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from zoo.data.labels import clean, is_numeral
from zoo.errors import unknown
from zoo.readers.tables.cells import IGNORED, Grid

_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[eE][-+]\d\d")


def missing_marks(codes: list[str]) -> frozenset[str]:
    """Return every spelling of the codes of `--missing` in lower case, such as -999.0 for -999."""
    marks = {
        mark.casefold()
        for code in codes
        for mark in ([code] if is_numeral(code) else code.split(","))
    }
    return frozenset(mark + end for mark in marks for end in ("", ".0", ".00", ",0", ",00"))


def empty_missing_cells(grid: Grid, codes: list[str]) -> None:
    """Empty the cells that hold one of the codes of `--missing`, and note how many did."""
    marks = missing_marks(codes)
    # A number may also have an exponent, as 9.9E+01 has.
    for column in grid.columns:
        scientific = filter(_SCIENTIFIC.fullmatch, column.texts)
        marks |= {text.casefold() for text in scientific if clean(float(text)) in marks}
    emptied = sum(int(column.among(marks).sum()) for column in grid.columns)
    grid.notes.append(f"Read {emptied:,} cell(s) as empty, for --missing {' '.join(codes)}.")
    grid.columns = [
        column.relabelled("" if text.casefold() in marks else text for text in column.texts)
        for column in grid.columns
    ]


def names_in(given: tuple[str, ...] | None, is_known: Callable[[str], Any]) -> list[str]:
    """Return the names in a repeatable flag. Commas part them, unless a known name holds one."""
    names: list[str] = []
    for item in map(clean, given or ()):
        names += [item] if is_known(item) else map(clean, item.split(","))
    return list(dict.fromkeys(names))


def columns_and_rows_in(
    grid: Grid, given: tuple[str, ...] | None, second_table: Grid | None = None
) -> list[str]:
    """Return the names in a flag that are this grid's, and refuse any that is in neither table."""

    def is_here(name: str) -> bool:
        return bool(grid.find(name) or rows_named(grid, name).any())

    def is_elsewhere(name: str) -> bool:
        return bool(second_table and second_table.find(name) and not grid.find(name))

    named = names_in(given, lambda name: is_here(name) or is_elsewhere(name))
    named = [name for name in named if not is_elsewhere(name)]
    for name in named:
        if not (grid.is_new or is_here(name)):
            columns = [*grid.columns, *(second_table.columns if second_table else ())]
            raise unknown("column or row", name, [column.name for column in columns])
    return list(filter(is_here, named))


def rows_named(grid: Grid, name: str) -> np.ndarray:
    """Return a mask of the rows that a name means: `row 12`, or those with that cell.

    A number names rows only by the first column, since elsewhere it is likely to be data.
    """
    rows = np.zeros(len(grid.lines), bool)
    numbered = re.fullmatch(r"row (\d{1,9})", name)
    if numbered and not grid.is_new:
        rows |= grid.lines == int(numbered[1])
    if name:
        for column in grid.columns[:1] if is_numeral(name) else grid.columns:
            rows |= column.among(frozenset({name.casefold()}))
    return rows


def ignore(grid: Grid, name: str) -> None:
    """Leave out the column of that name or, if there is none, the rows."""
    if column := grid.find(name):
        if column is grid.columns[0]:
            grid.has_index = False
        grid.leave_out(column, IGNORED)
    elif (rows := rows_named(grid, name)).any():
        grid.notes.append(f"Left out {rows.sum():,} row(s) for --ignore {name!r}.")
        grid.keep_rows(~rows)
