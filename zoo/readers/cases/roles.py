"""Rules that tell measurements from what looks like them: ids and flags."""

from shlex import quote

import numpy as np

from zoo.errors import listed
from zoo.readers.tables import names
from zoo.readers.tables.cells import MISSING, Column, Grid
from zoo.readers.tables.row_labels import labelling_column

_LEVELS_OF_FREE_TEXT = 20


def without_missing(column: Column) -> Column:
    """Return only the cells that are not missing."""
    return column.select(~column.among(MISSING))


def is_binary(column: Column) -> bool:
    """Say whether the column holds only 0 and 1, which are then two categories."""
    return set(without_missing(column).texts) <= {"0", "1", "0.0", "1.0", "0,0", "1,0"}


def why_unusable(grid: Grid, column: Column) -> str:
    """Return why the column is neither a measurement nor a category, or "" if it is one."""
    has_others = len(grid.columns) > 1
    is_index = column is grid.columns[0] and (grid.has_index or not column.name)
    if names.is_id(column.name) or (is_index and has_others):
        return "it holds ids"
    if column.holds_numbers:
        return "it holds ids" if has_others and labelling_column(grid, [column]) else ""
    present = without_missing(column)
    size = len(present.codes)
    levels = len(present.texts)
    if levels == size >= 5 or levels > max(_LEVELS_OF_FREE_TEXT, size / 2):
        return "nearly every cell is different"
    if column.is_remarks:
        return "it holds remarks"
    return "it is constant" if levels == 1 < size and has_others else ""


def are_like_ids(column: Column, values: np.ndarray, *, is_first: bool) -> bool:
    """Say whether whole numbers come in blocks, or count up from 101, as ids more often do."""
    block_sizes = np.bincount(column.codes)
    steps = np.diff(values)
    is_in_blocks = np.count_nonzero(steps) < len(block_sizes)
    if len(block_sizes) < 4 or (values % 1 != 0).any() or not is_in_blocks:
        return False
    is_balanced = np.ptp(block_sizes) == 0 and block_sizes[0] > 1
    rises_by_one = np.isin(steps, (0, 1)).all()
    starts_like_101 = values[0] > 100 and values[0] % 100 == 1 and not 1800 < values[0] < 2100
    # Multiples of 5 in the first column are more likely doses.
    leads = is_first and block_sizes.min() > 1 and (values % 5).any()
    return bool(
        (rises_by_one and (is_balanced or starts_like_101 or leads)) or (is_balanced and leads)
    )


def ask_about_ids(grid: Grid, column: Column, values: np.ndarray) -> None:
    """Ask whether a named column of numbers is a measurement, if its values are like ids."""
    is_first = column is grid.columns[0]
    if (
        grid.has_header
        and len(grid.columns) > 1
        and are_like_ids(column, values, is_first=is_first)
    ):
        name = quote(column.name)
        grid.ask(
            f"The column {column} ({listed(column.cells, 4)}) could be ids or a measurement.",
            f"Give --ignore {name}, --categorical {name} or --keep {name}.",
        )
