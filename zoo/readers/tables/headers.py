"""Tells a file's titles, header, units and footer from its data, and asks when that is unclear."""

import re
from collections import Counter
from itertools import zip_longest
from typing import Any

import numpy as np

from zoo.data.labels import clean, is_numeral
from zoo.errors import InputError
from zoo.readers.tables import names
from zoo.readers.tables.cells import ERROR, MISSING_NUMBER, Column, Grid, series_of, word_count
from zoo.readers.tables.grids import ROWS_TO_SNIFF
from zoo.runtime.notes import quoting

type Row = list[str]

_DASHES = {"-", "\u2013", "\u2014"}
HEADER_FLAGS = "Give --header if it names the columns, or --no-header if it is data."


def from_rows(
    rows: list[list[Any]], separator: str, header: bool | None, known: set[str], marks: set[str]
) -> Grid:
    """Return the grid. `known` are names that a header may have; `marks` mean a missing cell."""
    filled = [at for at, row in enumerate(rows) if any(map(clean, row))]
    if not filled:
        raise InputError("The table is empty.")
    top = [[clean(cell) for cell in rows[at]] for at in filled[:ROWS_TO_SNIFF]]
    columns = enumerate(zip_longest(*top[len(top) // 2 :], fillvalue=""))
    numeric = {at for at, c in columns if 2 * sum(map(is_numeral, c)) > sum(map(bool, c))}
    start = _start(top, numeric, marks | MISSING_NUMBER)
    first, notes = top[start], []
    if start:
        if separator == "," and filled[start] == filled[0] + 1 and header is not False:
            _refuse_split_column(top[0], first, filled[start] + 1)
        title = next(filter(None, top[0]))
        quote = f", from {title[:40]!r} on"
        notes.append(quoting(f"Skipped what is above row {filled[start] + 1}", quote, "."))
    if header is None:
        is_known = any(cell.casefold() in known for cell in first if not cell.isdecimal())
        header = is_known or _is_header(first, top[start + 1 :], numeric)
        notes += ["Read the first row as data, and numbered the columns; see --header."] * (
            not header
        )
    if header and re.match(r"#\s*[^\W\d]", first[0]) and not names.is_count(first[0][1:].strip()):
        first[0] = first[0][1:].strip()

    end = start + header
    if header and any(c.startswith('{"ImportId"') for row in top[end + 1 : end + 2] for c in row):
        end += 2  # Qualtrics writes each question, and then its code, under the header
    while header and end < min(start + 3, len(top) - 1) and _is_units(top[end], numeric, marks):
        end += 1
    for at in range(start + header, end):
        shown = next(filter(None, top[at]))[:40]
        skipped = f"Skipped row {filled[at] + 1}"
        notes.append(quoting(skipped, f", {shown!r},", " as part of the header."))
    body = filled[end:]
    if header and numeric and (again := {at for at in body if rows[at] == rows[filled[start]]}):
        notes.append(f"Skipped row {min(again) + 1}, and any other that repeats the header.")
        body = [at for at in body if at not in again]
    while len(first) > 1 and len(body) > 1 and _is_footer(rows, body[-1], body[0]):
        footer = body.pop()
        quote = f": {clean(rows[footer][0])[:40]!r}"
        notes.append(quoting(f"Skipped row {footer + 1}, a footer", quote, "."))

    one_more = all(len(rows[at]) == len(first) + 1 and clean(rows[at][-1]) for at in body)
    if header and len(body) > 1 and len(first) > 1 and one_more:
        first.insert(0, "")  # R's write.table leaves out the name of the row labels
        notes.append("Each row has one cell more than the header: took the first as its label.")
    cells = np.full((len(body), len(first)), "", dtype=object)
    for place, at in enumerate(body):
        if any(map(clean, rows[at][len(first) :])):
            raise InputError(
                f"Row {at + 1} has {len(rows[at])} cells, but the header has {len(first)}. "
                "If a cell holds the separator, put it in quotation marks."
            )
        cells[place, : len(rows[at])] = rows[at][: len(first)]
    titles = first if header else [str(at + 1) for at in range(len(first))]
    found = [Column.of(name, cells[:, at]) for at, name in enumerate(titles)]
    found = [column for column in found if (header and column.name) or not column.blank.all()]
    above = filled[end - 1] + 1 if end else 0
    return Grid(found, np.array(body, int) + 1, above, separator, header, notes=notes)


def _start(rows: list[Row], numeric: set[int], marks: set[str]) -> int:
    """Skip titles: leading rows that are comments, or have fewer names than a later one."""
    counts = [sum(map(bool, row)) for row in rows]
    width = max(Counter(counts).items(), key=lambda pair: (pair[1], pair[0]))[0]
    comments = next((at for at, row in enumerate(rows) if not row[0].startswith("#")), 0)
    start = comments - (comments > 0 and counts[comments - 1] >= max(width, 2))
    if comments and (series_of(rows[0][0]) == "#0" or _has_words_over(rows[comments], numeric)):
        start = comments * (series_of(rows[0][0]) != "#0")
    for at, row in enumerate(rows[start:], start):
        is_short = counts[at] == width - 1 and (counts[at] > 1 or not row[0])
        if (counts[at] >= width or is_short) and not (width == 2 and row[0].endswith(":")):
            start = at
            break

    def variety(row: Row) -> int:
        return len({*row} - {"", *_DASHES}) + (len(row) > 1 and not row[0] and all(row[1:]))

    for at, row in enumerate(rows[start : start + 10], start):
        is_wordy = _has_words_over(row, numeric) and not any(
            c.casefold() in marks for c in row if c
        )
        if is_wordy and variety(row) > max(map(variety, rows[start:at]), default=0):
            start = at
    return start


def _has_words_over(row: Row, numeric: set[int]) -> bool:
    """Whether the columns of numbers have words in this row, and no number."""
    cells = [row[at] for at in numeric if at < len(row) and row[at]]
    return bool(cells) and not any(is_numeral(cell) or ERROR.fullmatch(cell) for cell in cells)


def _is_units(row: Row, numeric: set[int], marks: set[str]) -> bool:
    if all(cell in _DASHES or re.fullmatch(r":?-*:?", cell) for cell in row):
        return True
    words = [row[at] for at in numeric if at < len(row) and row[at] not in {"", *_DASHES}]
    if any(cell.casefold() in marks | MISSING_NUMBER or cell[0] in "<>≤≥" for cell in words):
        return False
    if not words or not _has_words_over(row, numeric) or any(w[0].isdigit() for w in words):
        return False
    labels = {cell for at, cell in enumerate(row) if at not in numeric} - {"", *_DASHES}
    return not labels or (len(words) > 1 and not any(map(series_of, labels))) or words[0][0] in "(["


def _refuse_split_column(title: Row, first: Row, line: int) -> None:
    """One name above rows that are not a header is the name of a column with commas in it."""
    is_prose = any(word_count(cell) >= 3 and not cell.endswith("?") for cell in first)
    is_name = len(title) == 1 and re.fullmatch(r"\w\S*", title[0])
    if is_name and (is_prose or all(map(is_numeral, first))):
        raise InputError(
            f"The header has one column, {title[0]!r}, but row {line} has {len(first)} cells. Put "
            "cells that hold commas in quotation marks, or give --no-header if it is a title."
        )


def _is_header(first: Row, body: list[Row], numeric: set[int]) -> bool:
    """Whether the first row names the columns, or is already data."""
    below = list(zip_longest(*body, fillvalue=""))
    pairs = [(cell, under) for cell, under in zip(first, below, strict=False) if cell]
    numerals = [cell for cell in first if is_numeral(cell)]
    words = [cell for cell in first if cell and not is_numeral(cell)]
    over_numbers = [first[at] for at in numeric if at < len(first) and not is_numeral(first[at])]
    is_wordy = len(numerals) <= len(words) or first[0] in over_numbers
    if body and is_wordy and any(cell.casefold() not in MISSING_NUMBER for cell in over_numbers):
        return True
    counted = [int(cell) for cell in numerals if cell.isdecimal() and len(cell) < 10]
    rising = len(counted) == len(numerals) > 1 and set(np.diff(counted)) == {1}
    alike = [
        cell in under
        or (len(series_of(cell)) > 1 and {*map(series_of, under)} == {series_of(cell)})
        for cell, under in pairs
        if not is_numeral(cell)
    ]
    if any(alike) and (numerals or any(series_of(cell) for cell in words)) and not rising:
        return False
    if not numerals and not (pairs and all(cell in under for cell, under in pairs)):
        return True
    if numerals and (not first[0] or (first[0] in words and names.is_label(first[0]))):
        return True
    if words and rising and not any(alike) and (counted[0] <= 1 or len(counted) > 2):
        return True
    if not words and not (body and rising and len(counted) > 2 and not 1 < counted[0] < 1900):
        return False
    if not words and len(counted) >= 5:
        return True
    shown = ", ".join(cell[:30] for cell in first[:4])
    raise InputError(f"The first row ({shown}) could be data or a header. {HEADER_FLAGS}")


def _is_footer(rows: list[list[Any]], last: int, first: int) -> bool:
    """A remark under the table, as opposed to a row that stops short."""
    text, *rest = map(clean, rows[last])
    usual = clean(rows[first][0])
    if (
        any(rest)
        or is_numeral(text)
        or (word_count(usual) >= 3 and word_count(text) > 0)
        or text.isalnum()
    ):
        return False
    if series_of(text) and series_of(text) == series_of(usual):
        return False
    return not rest or not any(map(clean, rows[last - 1])) or bool(re.search(r": |^[*#]", text))
