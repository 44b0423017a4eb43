"""Finds the header among rows of cleaned cells, and refuses to guess when it is unclear."""

from collections import Counter

from zoo.data.tables.cells import is_id_name, is_numeral
from zoo.errors import InputError

type Row = list[str]

_NUMBERS_THAT_PROVE_A_HEADER = 5
_WORDS_OF_A_SENTENCE = 3


def header_position(rows: list[Row]) -> int:
    """Skip titles: leading rows with one cell, or far fewer than most rows have."""
    counts = [sum(map(bool, row)) for row in rows]
    width = max(Counter(counts).items(), key=lambda pair: (pair[1], pair[0]))[0]
    for position, (row, count) in enumerate(zip(rows, counts, strict=True)):
        if count >= width or (count == width - 1 and (count > 1 or not row[0])):
            return position
    return 0


def refuse_split_column(title: Row, first: Row, line: int) -> None:
    """One word above rows that are not a header is the name of a column with commas in it."""
    is_prose = any(len(cell.split()) >= _WORDS_OF_A_SENTENCE for cell in first)
    if len(title) == 1 and " " not in title[0] and (is_prose or all(map(is_numeral, first))):
        raise InputError(
            f"The header has one column, {title[0]!r}, but row {line} has {len(first)} cells. Put "
            "cells that hold commas in quotation marks, or name every column."
        )


def is_header(first: Row, body: list[Row]) -> bool:
    """Whether the first row names the columns, or is already data."""
    numerals = [cell for cell in first if is_numeral(cell)]
    words = [cell for cell in first if cell and not is_numeral(cell)]
    if not numerals and all(
        any(row[at : at + 1] == [c] for row in body) for at, c in enumerate(first) if c
    ):
        raise InputError(
            f"The first row ({', '.join(first[:4])}) occurs again below. The table needs one "
            "header row, at the top."
        )
    if not numerals or not first[0] or (words and is_id_name(first[0])):
        return True
    counted = [int(cell) for cell in numerals if cell.isdecimal() and len(cell) < 10]
    counts_up = len(counted) == len(numerals) and counted == list(
        range(counted[0], counted[0] + len(counted))
    )
    if words:
        over_numbers = any(
            cell in words and at < len(row) and is_numeral(row[at])
            for row in body
            for at, cell in enumerate(first)
        )
        if over_numbers or (
            counts_up and len(counted) > 1 and (counted[0] <= 1 or len(counted) > 2)
        ):
            return True
    elif not (body and counts_up and len(counted) > 2 and counted[0] <= 1):
        return False
    elif len(counted) >= _NUMBERS_THAT_PROVE_A_HEADER:
        return True
    raise InputError(
        f"The first row ({', '.join(first[:4])}) could be data or a header. Give the table a "
        "header whose names are not numbers."
    )


def is_footer(row: Row) -> bool:
    """A remark under the table, as opposed to a row that stops short."""
    return len(row) == 1 and not row[0].isalnum() and not is_numeral(row[0])
