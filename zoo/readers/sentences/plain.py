"""Sentences that are written out as their tags, in lines, tables or lists."""

import re
from collections import Counter
from collections.abc import Iterable
from shlex import quote
from typing import Any

import pandas as pd

from zoo.data.labels import clean, revived
from zoo.data.sequences import Sentence
from zoo.errors import InputError
from zoo.readers.tables import names
from zoo.readers.tables.cells import Column, Grid
from zoo.readers.tables.headers import HEADER_FLAGS
from zoo.readers.tables.numbers import counts_in, counts_up
from zoo.readers.tables.summaries import drop_summary_rows

_COUNT_FIRST = re.compile(r"(?P<count>\d+)\s+(?P<tags>.+)")
_COUNT_LAST = re.compile(r"(?P<tags>[^,;]+?)\s+(?P<count>\d+)")
_NUMBER_OR_TAB = re.compile(r"(^|\s)\d+(\s|$)|\t")
_DELIMITED_COUNT = re.compile(r"^\d+[\t,;]|[\t,;]\d+$")


def counted(pairs: Iterable[tuple[Any, Any]]) -> Counter[Sentence]:
    """Add up pairs of a sentence, as text or as a list of tags, and its count."""
    counts = Counter[Sentence]()
    for item, count in pairs:
        if not isinstance(item, Iterable) or not pd.api.types.is_integer(count) or count < 0:
            raise InputError(f"{item!r} is not a sentence with a count.")
        text = item if isinstance(item, str) else " ".join(map(str, item))
        if tags := clean(text).split():
            counts[tuple(tags)] += int(count)
    return counts


def filled_lines(text: str) -> list[str]:
    """Return the lines that are not blank."""
    return [revived(line.strip()) for line in text.split("\n") if line.strip()]


def split_from_counts(lines: list[str]) -> list[dict[str, str]]:
    """Split lines such as `12 det n v`, as `uniq -c` writes them, or with the count last.

    Returns
    -------
    list
        Each line's `count` and `tags`. It is empty unless every line has exactly one number.
    """
    for pattern in (_COUNT_FIRST, _COUNT_LAST):
        records = [match.groupdict() for match in map(pattern.fullmatch, lines) if match]
        has_more_columns = any(_NUMBER_OR_TAB.search(record["tags"]) for record in records)
        if len(records) == len(lines) > 1 and not has_more_columns:
            return records
    return []


def have_column_of_counts(lines: list[str]) -> bool:
    """Say whether every line under the first starts or ends with a delimited whole number."""
    return len(lines) > 1 and all(map(_DELIMITED_COUNT.search, lines[1:]))


def from_table(
    grid: Grid, text_flag: str | None, count_flag: str | None, *, is_header_given: bool
) -> tuple[Counter[Sentence], str]:
    """Return each sentence's count, and how the table was read.

    Parameters
    ----------
    grid
        The table.
    text_flag, count_flag
        The names that `--text-column` and `--count-column` give.
    is_header_given
        Whether the user has said if the first row is a header.
    """
    drop_summary_rows(grid, of_counts=True)
    text = grid.flagged(text_flag)
    count = grid.flagged(count_flag)
    if not text:
        text = sentence_column(grid)
        if " " in text.name and grid.separator and not is_header_given:
            raise InputError(f"The first row looks like a sentence. {HEADER_FLAGS}")
    count = count or count_column(grid, text)
    if count and count.blank.any():
        raise grid.refuse(count, count.blank, "should hold a count")
    for column in [column for column in grid.columns if column not in (text, count)]:
        grid.leave_out(column, "it is neither the sentences nor their counts")

    times = counts_in(grid, count).tolist() if count else [1] * len(grid.lines)
    reading = f"read from the column {text}"
    if count:
        reading += f" with counts in {count}"
    return counted(zip(text.cells, times, strict=True)), reading


def sentence_column(grid: Grid) -> Column:
    """Return the one column that is named for sentences, has several words a cell, or has words."""
    of_words = [column for column in grid.columns if not column.holds_numbers]
    named = [column for column in of_words if names.is_sentence(column.name)]
    candidates = named or [column for column in of_words if column.words > 1] or of_words
    if len(candidates) != 1:
        raise InputError("Which column holds the sentences? Give --text-column.")
    return candidates[0]


def count_column(grid: Grid, text: Column) -> Column | None:
    """Return the column that is named for counts. Ask about numbers that are not clearly ids."""
    of_numbers = [column for column in grid.columns if column.holds_numbers and column is not text]
    named = [column for column in of_numbers if names.is_count(column.name)]
    not_ids = [
        column
        for column in of_numbers
        if not (names.is_label(column.name) or counts_up(grid, column))
    ]
    if len(named) > 1 or (not_ids and not named):
        doubtful = (named or not_ids)[0]
        grid.ask(
            f"Does {doubtful} count the sentences?",
            f"Give --count-column {quote(doubtful.name)}, or --ignore {quote(doubtful.name)}.",
        )
    return named[0] if named else None
