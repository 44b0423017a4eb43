"""Finds the column that names a table's rows, and makes a distinct label for each row."""

import re
from enum import IntEnum

import numpy as np

from zoo.readers.tables import names
from zoo.readers.tables.cells import Column, Grid
from zoo.readers.tables.numbers import counts_up

_ROWS_OF_PROOF = 5
_NUMBER_WITH_UNIT = re.compile(r"\d+[.,]\d+ ?[^\W\d]+")


class Claim(IntEnum):
    """How good a column's claim is to name the rows, from the worst to the best."""

    NONE = 0
    NUMBERING = 1  # 1, 2, 3, ... under a name that gives no hint
    SAVED_INDEX = 2  # distinct whole numbers with no name, as pandas writes them
    VARIED_WORDS = 3
    NAMED = 4  # distinct whole numbers, or varied words, under a name such as `id`
    NAMED_DISTINCT_WORDS = 5
    INDEX = 6  # a DataFrame's own labels


def labelling_column(
    grid: Grid, candidates: list[Column], least: int = _ROWS_OF_PROOF
) -> Column | None:
    """Return the candidate with the best claim to name the rows, wherever it stands, if any has.

    With fewer rows than `least`, words that all differ may well be categories, and have no claim.
    """
    claims = {
        column: claim_of(grid, column, least)
        for column in candidates
        if not grid.keeps(column.name)
    }
    best = max(claims, key=claims.__getitem__, default=None)
    return best if best and claims[best] > Claim.NONE else None


def claim_of(grid: Grid, column: Column, least: int = _ROWS_OF_PROOF) -> Claim:
    """Return a column's claim to name the rows. `least` is as in `labelling_column`."""
    is_first = column is grid.columns[0]
    if is_first and grid.has_index and column.is_unique:
        return Claim.INDEX
    is_named = names.is_id(column.name) or (is_first and names.is_label(column.name))
    if column.holds_numbers:
        return _claim_of_numbers(grid, column, is_named=is_named)
    if column.is_unique and is_named:
        return Claim.NAMED_DISTINCT_WORDS
    size = len(grid.lines)
    distinct = len(column.texts) - column.blank.any()
    is_varied = size >= least and 5 * distinct >= 4 * size
    if not is_varied or _NUMBER_WITH_UNIT.fullmatch(column.texts[0]):
        return Claim.NONE
    if names.is_label(column.name):
        return Claim.NAMED
    return Claim.NONE if column.is_remarks else Claim.VARIED_WORDS


def _claim_of_numbers(grid: Grid, column: Column, *, is_named: bool) -> Claim:
    if not (column.is_unique and all(map(str.isdecimal, column.texts))):
        return Claim.NONE
    if is_named:
        is_unnamed = not column.name or column.name.lower().startswith("unnamed")
        return Claim.SAVED_INDEX if is_unnamed else Claim.NAMED
    numbers = np.sort(column.texts.astype(float))
    is_numbering = numbers[0] <= 1 and (np.diff(numbers) == 1).all()
    is_first_or_in_order = (column is grid.columns[0] and grid.has_header) or counts_up(
        grid, column
    )
    is_bare_array = not grid.has_header and not grid.separator
    is_proved = len(grid.lines) >= _ROWS_OF_PROOF and is_first_or_in_order and not is_bare_array
    return Claim.NUMBERING if is_numbering and is_proved else Claim.NONE


def row_labels(grid: Grid, column: Column | None) -> tuple[str, ...]:
    """Return a distinct label for each row: its name, with its number where that will not do."""
    if column is None:
        return grid.numbers
    needs_number = (np.bincount(column.codes)[column.codes] > 1) | column.blank
    rows = zip(column.cells, grid.numbers, needs_number, strict=True)
    return tuple(f"{name} ({number})".lstrip() if needs else name for name, number, needs in rows)
