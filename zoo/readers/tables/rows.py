"""Makes a grid of a file's rows, among which are titles, a header, units and footers."""

import re
from collections.abc import Set
from typing import Any, NamedTuple

import numpy as np

from zoo.contract.notes import quoting
from zoo.data.labels import clean
from zoo.errors import InputError
from zoo.readers.tables import dialects, headers, names, surroundings
from zoo.readers.tables.cells import MISSING_NUMBER, Column, Grid

ROWS_TO_SNIFF = 200
"""How many of the first rows are looked at to tell how a file is laid out."""


class Rows(NamedTuple):
    """A file's cells, with its blank rows, and the separator if it was delimited text."""

    cells: list[list[Any]]
    separator: str = ""


def from_rows(
    loaded: Rows, *, header: bool | None, known_names: Set[str], missing_marks: Set[str]
) -> Grid:
    """Return the grid of the data, with a note on each kind of row that was skipped.

    Parameters
    ----------
    loaded
        The file's rows.
    header
        Whether the first row under any titles names the columns; None to work that out.
    known_names
        In lower case. A row that holds one of these is a header.
    missing_marks
        What `--missing` says stands for an empty cell, in lower case.
    """
    notes: list[str] = []
    rows, types = dialects.without_qiime_comments(loaded.cells, notes)
    filled = [place for place, row in enumerate(rows) if any(map(clean, row))]
    if not filled:
        raise InputError("The table is empty.")
    # `start` and `end` count filled rows: they are places in `top` and in `filled`.
    top = [[clean(cell) for cell in rows[place]] for place in filled[:ROWS_TO_SNIFF]]
    numeric = surroundings.numeric_columns(top)
    marks = MISSING_NUMBER | missing_marks
    start = surroundings.end_of_titles(top, numeric, marks)
    first = top[start]
    if start:
        if loaded.separator == "," and filled[start] == filled[0] + 1 and header is not False:
            surroundings.refuse_split_column(top[0], first, filled[start] + 1)
        quote = f", from {_excerpt(top[0])!r} on"
        notes.append(quoting(f"Skipped what is above row {filled[start] + 1}", quote, "."))
    if header is None:
        is_known = any(cell.casefold() in known_names for cell in first if not cell.isdecimal())
        header = is_known or headers.is_header(first, top[start + 1 :], numeric)
        if not header:
            notes.append("Read the first row as data, and numbered the columns; see --header.")

    end = surroundings.end_of_header(top, start, numeric, marks) if header else start
    for extra in range(start + 1, end):
        quote = f", {_excerpt(top[extra])!r},"
        notes.append(quoting(f"Skipped row {filled[extra] + 1}", quote, " as part of the header."))
    body = filled[end:]
    if header and numeric:
        body = _without_repeated_header(rows, body, rows[filled[start]], notes)
    if len(first) > 1:
        body = _without_footers(rows, body, notes)

    if header:
        columns = _columns(rows, body, _column_names(first, [rows[row] for row in body], notes))
    else:
        columns = _columns(rows, body, [str(place + 1) for place in range(len(first))])
    columns = dialects.with_qiime_types(columns, types)
    return Grid(
        [column for column in columns if (header and column.name) or not column.blank.all()],
        lines=np.array(body, int) + 1,
        above=filled[end - 1] + 1 if end else 0,
        separator=loaded.separator,
        has_header=header,
        notes=notes,
    )


def without_comment_mark(name: str) -> str:
    """Return a header's first name without the # before it, unless that is part of it: `# n`."""
    rest = name[1:].strip()
    return rest if re.match(r"#\s*[^\W\d]", name) and not names.is_count(rest) else name


def has_unnamed_row_labels(header: list[str], body: list[list[Any]]) -> bool:
    """Say whether every row has one cell more than the header, as R's write.table leaves it."""
    has_one_more = all(len(row) == len(header) + 1 and clean(row[-1]) for row in body)
    return len(body) > 1 and len(header) > 1 and has_one_more


def _excerpt(row: list[str]) -> str:
    return next(filter(None, row))[:40]


def _without_repeated_header(
    rows: list[list[Any]], body: list[int], header: list[Any], notes: list[str]
) -> list[int]:
    repeats = {place for place in body if rows[place] == header}
    if repeats:
        notes.append(f"Skipped row {min(repeats) + 1}, and any other that repeats the header.")
    return [place for place in body if place not in repeats]


def _without_footers(rows: list[list[Any]], body: list[int], notes: list[str]) -> list[int]:
    body = list(body)
    while len(body) > 1 and surroundings.is_footer(
        rows[body[-1]], row_above=rows[body[-1] - 1], first_row=rows[body[0]]
    ):
        footer = body.pop()
        quote = f": {clean(rows[footer][0])[:40]!r}"
        notes.append(quoting(f"Skipped row {footer + 1}, a footer", quote, "."))
    return body


def _column_names(header: list[str], body: list[list[Any]], notes: list[str]) -> list[str]:
    header = [without_comment_mark(header[0]), *header[1:]]
    if has_unnamed_row_labels(header, body):
        notes.append("Each row has one cell more than the header: took the first as its label.")
        return ["", *header]
    return header


def _columns(rows: list[list[Any]], body: list[int], header: list[str]) -> list[Column]:
    """A short row is filled with empty cells, and a long one is refused."""
    width = len(header)
    cells = np.full((len(body), width), "", dtype=object)
    for row_of_cells, place in zip(cells, body, strict=True):
        row = rows[place]
        if any(map(clean, row[width:])):
            raise InputError(
                f"Row {place + 1} has {len(row)} cells, but the header has {width}. "
                "If a cell holds the separator, put it in quotation marks."
            )
        row_of_cells[: len(row)] = row[:width]
    return [Column.of(name, cells[:, place]) for place, name in enumerate(header)]
