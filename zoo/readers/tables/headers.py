"""Rules that tell whether a table's first row names its columns, or is already data."""

from collections.abc import Set
from itertools import zip_longest

import numpy as np

from zoo.data.labels import is_numeral
from zoo.errors import InputError
from zoo.readers.tables import names
from zoo.readers.tables.cells import MISSING_NUMBER, series_of

HEADER_FLAGS = "Give --header if it names the columns, or --no-header if it is data."


class FirstRow:
    """What the rules ask of a table's first row.

    Parameters
    ----------
    cells, body
        The row, and some of the rows under it.
    numeric
        The places of the columns that are mostly numbers.

    Attributes
    ----------
    numerals, words
        Its filled cells that are numbers, and the others.
    over_numbers
        Its cells in the columns of numbers that are not numbers themselves.
    with_column
        Each filled cell, with the cells under it.
    counting
        Its numerals if they count up by one, as in 1, 2, 3 or 2019, 2020; otherwise empty.
    """

    def __init__(self, cells: list[str], body: list[list[str]], numeric: Set[int]):
        self.cells = cells
        self.has_body = bool(body)
        self.numerals = [cell for cell in cells if is_numeral(cell)]
        self.words = [cell for cell in cells if cell and not is_numeral(cell)]
        self.over_numbers = [
            cell for place, cell in enumerate(cells) if place in numeric and not is_numeral(cell)
        ]
        columns = zip(cells, zip_longest(*body, fillvalue=""), strict=False)
        self.with_column = [(cell, under) for cell, under in columns if cell]
        whole = [int(cell) for cell in self.numerals if cell.isdecimal() and len(cell) < 10]
        counts_up = len(whole) == len(self.numerals) > 1 and set(np.diff(whole)) == {1}
        self.counting = whole if counts_up else []

    @property
    def has_word_like_its_column(self) -> bool:
        """Whether a word comes again under itself, or is in a series, such as p1, with them all."""
        return any(
            cell in under
            or (len(series_of(cell)) > 1 and set(map(series_of, under)) == {series_of(cell)})
            for cell, under in self.with_column
            if not is_numeral(cell)
        )


def names_columns_of_numbers(row: FirstRow) -> bool:
    """A word stands over numbers, and is neither a missing cell nor a slip in a row of numbers."""
    is_wordy = len(row.numerals) <= len(row.words) or row.cells[0] in row.over_numbers
    has_name = any(cell.casefold() not in MISSING_NUMBER for cell in row.over_numbers)
    return row.has_body and is_wordy and has_name


def resembles_the_rows_below(row: FirstRow) -> bool:
    """It has a label like those under it, and numbers or codes such as p1."""
    has_values = bool(row.numerals) or any(map(series_of, row.words))
    return row.has_word_like_its_column and has_values and not row.counting


def is_new_words(row: FirstRow) -> bool:
    """It has no number, and not all of its words come again under themselves."""
    all_come_again = row.with_column and all(cell in under for cell, under in row.with_column)
    return not row.numerals and not all_come_again


def has_a_corner(row: FirstRow) -> bool:
    """Its numbers follow an empty cell, or a name for labels such as `id`."""
    corner = row.cells[0]
    return bool(row.numerals) and (not corner or (corner in row.words and names.is_label(corner)))


def is_a_name_and_a_scale(row: FirstRow) -> bool:
    """It has a word, and numbers that count up from 0 or 1 or for three columns."""
    is_scale = bool(row.counting) and (row.counting[0] <= 1 or len(row.counting) > 2)
    return bool(row.words) and is_scale and not row.has_word_like_its_column


def is_plain_numbers(row: FirstRow) -> bool:
    """It has only numbers, and they are not three or more that count up from 0, 1 or a year."""
    could_number_columns = len(row.counting) > 2 and not 1 < row.counting[0] < 1900
    return not row.words and not (row.has_body and could_number_columns)


def is_a_long_scale(row: FirstRow) -> bool:
    """It has only numbers, and five or more that count up."""
    return not row.words and len(row.counting) >= 5


_RULES = (
    (names_columns_of_numbers, "header"),
    (resembles_the_rows_below, "data"),
    (is_new_words, "header"),
    (has_a_corner, "header"),
    (is_a_name_and_a_scale, "header"),
    (is_plain_numbers, "data"),
    (is_a_long_scale, "header"),
)
"""The first rule that holds decides."""


def is_header(first: list[str], body: list[list[str]], numeric: Set[int]) -> bool:
    """Say whether the first row names the columns, or ask the user if no rule can tell."""
    row = FirstRow(first, body, numeric)
    for holds, reading in _RULES:
        if holds(row):
            return reading == "header"
    shown = ", ".join(cell[:30] for cell in first[:4])
    raise InputError(f"The first row ({shown}) could be data or a header. {HEADER_FLAGS}")
