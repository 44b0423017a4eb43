"""Rules for what people put around a table: titles, comments, a row of units, and footers.

Here `rows` are a file's first filled rows, `numeric` are the places of its columns of numbers, and
`marks` are the texts that stand for a missing number, in lower case.
"""

import re
from collections import Counter
from collections.abc import Set
from itertools import zip_longest
from typing import Any

from zoo.data.labels import clean, is_numeral
from zoo.errors import InputError
from zoo.readers.tables.cells import DASHES, ERROR, series_of, word_count

type Row = list[str]

_EMPTY = DASHES | {""}
_MOST_ROWS_OF_HEADINGS = 10
_MOST_ROWS_OF_HEADER = 3


def numeric_columns(rows: list[Row]) -> set[int]:
    """Return the places of the columns that are mostly numbers, in the lower half of the rows."""
    columns = zip_longest(*rows[len(rows) // 2 :], fillvalue="")
    return {
        place
        for place, cells in enumerate(columns)
        if 2 * sum(map(is_numeral, cells)) > sum(map(bool, cells))
    }


def has_words_over_numbers(row: Row, numeric: Set[int]) -> bool:
    """Say whether the columns of numbers have words in this row, and no number."""
    cells = [row[place] for place in numeric if place < len(row) and row[place]]
    return bool(cells) and not any(is_numeral(cell) or ERROR.fullmatch(cell) for cell in cells)


def end_of_titles(rows: list[Row], numeric: Set[int], marks: Set[str]) -> int:
    """Return the place of the table's first row, be that its header or data."""
    start = end_of_comments(rows, numeric)
    start = first_full_row(rows, start)
    return row_with_most_names(rows, start, numeric, marks)


def end_of_comments(rows: list[Row], numeric: Set[int]) -> int:
    """Return how many rows are comments. A header, or labels such as #1, may start with # too."""
    marked = next((place for place, row in enumerate(rows) if not row[0].startswith("#")), 0)
    if not marked or series_of(rows[0][0]) == "#0":
        return 0
    last_is_full = _filled(rows[marked - 1]) >= max(_usual_width(rows), 2)
    last_is_header = last_is_full and not has_words_over_numbers(rows[marked], numeric)
    return marked - 1 if last_is_header else marked


def first_full_row(rows: list[Row], start: int) -> int:
    """Return the first row from `start` that is as wide as most are, or lacks only one name."""
    width = _usual_width(rows)
    for place, row in enumerate(rows[start:], start):
        filled = _filled(row)
        lacks_one_name = filled == width - 1 and (filled > 1 or not row[0])
        is_key_and_value = width == 2 and row[0].endswith(":")
        if (filled >= width or lacks_one_name) and not is_key_and_value:
            return place
    return start


def row_with_most_names(rows: list[Row], start: int, numeric: Set[int], marks: Set[str]) -> int:
    """Return a later row than `start` if it names more columns, as one under merged cells does."""
    for place, row in enumerate(rows[start : start + _MOST_ROWS_OF_HEADINGS], start):
        has_gaps = any(cell.casefold() in marks for cell in row if cell)
        most_so_far = max(map(_distinct_names, rows[start:place]), default=0)
        is_names = has_words_over_numbers(row, numeric) and not has_gaps
        if is_names and _distinct_names(row) > most_so_far:
            start = place
    return start


def end_of_header(rows: list[Row], header: int, numeric: Set[int], marks: Set[str]) -> int:
    """Return the place of the first row of data, given that of the header."""
    end = header + 1
    # Qualtrics writes each question, and then its code, under the header.
    if end + 1 < len(rows) and any(cell.startswith('{"ImportId"') for cell in rows[end + 1]):
        end += 2
    limit = min(header + _MOST_ROWS_OF_HEADER, len(rows) - 1)
    while end < limit and (is_ruled_line(rows[end]) or is_units(rows[end], numeric, marks)):
        end += 1
    return end


def is_ruled_line(row: Row) -> bool:
    """Say whether the row is only dashes, as under a header in Markdown."""
    return all(cell in DASHES or re.fullmatch(r":?-*:?", cell) for cell in row)


def is_units(row: Row, numeric: Set[int], marks: Set[str]) -> bool:
    """Say whether a row under the header holds units, as opposed to data such as `NA` or `<5`."""
    words = [row[place] for place in numeric if place < len(row) and row[place] not in _EMPTY]
    if not words or not has_words_over_numbers(row, numeric):
        return False
    if any(word.casefold() in marks or word[0] in "<>≤≥" or word[0].isdigit() for word in words):
        return False
    labels = {cell for place, cell in enumerate(row) if place not in numeric} - _EMPTY
    is_bracketed = words[0][0] in "(["
    return not labels or is_bracketed or (len(words) > 1 and not any(map(series_of, labels)))


def is_footer(row: list[Any], *, row_above: list[Any], first_row: list[Any]) -> bool:
    """Say whether the last row is a remark under the table, as opposed to data that stop short."""
    text, *rest = map(clean, row)
    if any(rest) or is_numeral(text) or text.isalnum():
        return False
    usual = clean(first_row[0])
    is_text_like_the_others = word_count(usual) >= 3 and word_count(text) > 0
    is_label_like_the_others = series_of(text) and series_of(text) == series_of(usual)
    if is_text_like_the_others or is_label_like_the_others:
        return False
    is_set_apart = not any(map(clean, row_above))
    return not rest or is_set_apart or bool(re.search(r": |^[*#]", text))


def refuse_split_column(title: Row, first: Row, line: int) -> None:
    """Refuse one name above rows that are no header: it names a column with commas in its cells."""
    is_prose = any(word_count(cell) >= 3 and not cell.endswith("?") for cell in first)
    is_name = len(title) == 1 and re.fullmatch(r"\w\S*", title[0])
    if is_name and (is_prose or all(map(is_numeral, first))):
        raise InputError(
            f"The header has one column, {title[0]!r}, but row {line} has {len(first)} cells. Put "
            "cells that hold commas in quotation marks, or give --no-header if it is a title."
        )


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(map(_filled, rows))
    return max(widths, key=lambda width: (widths[width], width))


def _distinct_names(row: Row) -> int:
    """An empty corner counts as a name, since it heads the rows' labels."""
    has_empty_corner = len(row) > 1 and not row[0] and all(row[1:])
    return len(set(row) - _EMPTY) + has_empty_corner
