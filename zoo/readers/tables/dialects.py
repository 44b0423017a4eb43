"""What QIIME and mothur add to delimited text."""

import re
from dataclasses import replace
from shlex import quote
from typing import Any

from zoo.data.labels import clean, natural_key
from zoo.errors import listed
from zoo.readers.tables.cells import Column, Grid, series_of

_QIIME_CORNER = re.compile(r"#(Sample|OTU) ?ID|(?i:(sample|feature)[ -]?id)")
_TYPES = "#q2:types"


def without_qiime_comments(
    rows: list[list[Any]], notes: list[str]
) -> tuple[list[list[Any]], list[str]]:
    """Blank the lines of a QIIME table that start with #, other than its header.

    Returns
    -------
    rows
        As they were, if the table is not QIIME's.
    types
        The cells of its row `#q2:types`, if it has one.
    """
    firsts = [clean(row[0]) if row else "" for row in rows]
    starts = (
        place
        for place, first in enumerate(firsts)
        if _QIIME_CORNER.fullmatch(first) or (first and not first.startswith("#"))
    )
    header = next(starts, None)
    if header is None or not (_QIIME_CORNER.fullmatch(firsts[header]) or _TYPES in firsts):
        return rows, []
    comments = {
        place
        for place, first in enumerate(firsts)
        if place > header and first.startswith("#") and series_of(first) != "#0"
    }
    if comments:
        numbers = listed(place + 1 for place in sorted(comments))
        notes.append(f"Rows that start with # are not data: {numbers}.")
    types = list(map(clean, rows[firsts.index(_TYPES)])) if _TYPES in firsts else []
    return [[] if place in comments else row for place, row in enumerate(rows)], types


def with_qiime_types(columns: list[Column], types: list[str]) -> list[Column]:
    """Return the columns, with levels for those that `#q2:types` calls categorical."""
    declared = {place for place, kind in enumerate(types) if kind.casefold() == "categorical"}
    return [
        replace(column, levels=tuple(sorted(column.texts, key=natural_key)))
        if place in declared
        else column
        for place, column in enumerate(columns)
    ]


def leave_out_mothur_columns(grid: Grid) -> None:
    """Leave out what a shared file says of its OTUs: their cutoff, and how many there are."""
    size = grid.find("numOtus") or grid.find("numASVs")
    if not (size and grid.find("Group")):
        return
    cutoff = grid.find("label")
    if cutoff and len(cutoff.texts) > 1:
        grid.ask(
            f"This shared file from mothur counts each sample at {listed(cutoff.texts)}.",
            f"Keep one of them, as with --ignore {quote(','.join(cutoff.texts[1:]))}.",
        )
    for column in filter(None, [cutoff, size]):
        if not grid.keeps(column.name):
            grid.leave_out(column, "mothur describes its OTUs there; see --keep")
