"""Gathers the columns that are not the data, but stay with its groups or documents."""

import numpy as np

from zoo.data.columns import Columns
from zoo.readers.tables.cells import COVARIATE, IGNORED, Column, Grid
from zoo.readers.tables.numbers import plain_numbers


def other_columns(
    grid: Grid, groups: np.ndarray | None = None, *, labels: Column | None = None
) -> Columns:
    """Return the grid's unused columns, but for those that are unnamed or ignored.

    Parameters
    ----------
    grid
        A table whose data have been read.
    groups : (rows,), optional
        The group that each row is in, if a group has several. The result then has a row for each
        group. A column that varies within a group says nothing of it, and is left out; if it is a
        covariate or is carried, it is refused.
    labels
        The column that names the rows or the groups, if any does.
    """
    cells: dict[str, np.ndarray] = {}
    for unused, why in grid.unused.items():
        if not unused.name or why == IGNORED:
            continue
        is_needed = why == COVARIATE
        column = plain_numbers(grid, unused, is_needed=is_needed)
        if groups is None:
            cells[column.name] = column.cells
            continue
        codes = _code_of_each_group(column, groups)
        varies = (codes[groups] != column.codes) & ~column.blank
        if not varies.any():
            cells[column.name] = column.texts[codes]
        elif is_needed:
            raise grid.refuse(
                column,
                varies,
                "differs from the rest of its group, and a covariate or a carried column has one "
                "value in each; check which column labels the groups",
            )
    levels = {column.name: column.levels for column in grid.unused if column.levels}
    return Columns(
        cells,
        levels={name: order for name, order in levels.items() if name in cells},
        key=labels.name if labels else None,
    )


def _code_of_each_group(column: Column, groups: np.ndarray) -> np.ndarray:
    """A group's value need not be repeated in each of its rows, so filled cells come last."""
    codes = np.zeros(groups.max() + 1, np.int32)
    codes[groups] = column.codes
    filled = ~column.blank
    codes[groups[filled]] = column.codes[filled]
    return codes
