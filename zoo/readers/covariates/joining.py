"""Joins the table of `--metadata` to the data, by the column that plainly names their rows."""

from collections.abc import Sequence
from shlex import quote
from typing import NamedTuple

import numpy as np
import pandas as pd

from zoo.data.counts import numbered
from zoo.data.labels import spelling_key
from zoo.errors import InputError, listed
from zoo.readers.tables import names
from zoo.readers.tables.cells import Column


class Join(NamedTuple):
    """A second table's column, and each row of the data's place among its texts; -1 if absent."""

    key: Column
    codes: np.ndarray

    @property
    def matches(self) -> int:
        """How many of the data's labels it has."""
        return len(set(self.codes) - {-1})

    @property
    def rows(self) -> np.ndarray:
        """The second table's row for each row of the data."""
        row_of_code = np.zeros(len(self.key.texts), int)
        row_of_code[self.key.codes] = np.arange(len(self.key.codes))
        return row_of_code[self.codes]


def spellings_of(rows: Sequence[str]) -> list[list[str]]:
    """Return the labels as they are and, since files may be meant, less a suffix or a folder."""
    with_folders = [list(rows), [row.rpartition(".")[0] or row for row in rows]]
    return with_folders + [[row.rpartition("/")[2] for row in labels] for labels in with_folders]


def join_by(key: Column, rows: Sequence[str], *, exact: bool) -> Join:
    """Match each label as it is or else, unless `exact`, to the only text that is spelt like it."""
    respelt = pd.Series(range(len(key.texts)), list(map(spelling_key, key.texts)))
    code_of = respelt[~respelt.index.duplicated(keep=False)].to_dict()
    joins = []
    for labels in spellings_of(rows):
        codes = pd.Index(key.texts).get_indexer(pd.Index(labels))
        for row in () if exact else np.flatnonzero(codes < 0):
            codes[row] = code_of.get(spelling_key(labels[row]), -1)
        joins.append(Join(key, codes))
        if (codes >= 0).all():
            break
    return max(joins, key=lambda join: join.matches)


def checked(join: Join, rows: Sequence[str]) -> Join:
    """Return the join if its column names every row once, and otherwise refuse it."""
    key = join.key
    if absent := [row for row, code in zip(rows, join.codes, strict=True) if code < 0]:
        raise InputError(
            f"--metadata needs a column that names every row of the data. The nearest, {key}, "
            f"lacks {listed(absent)}."
        )
    repeated = np.isin(key.codes, join.codes) & pd.Index(key.codes).duplicated()
    if repeated.any():
        raise InputError(f"In --metadata, {key} has {key.cells[repeated.argmax()]!r} twice.")
    return join


def is_numbering(column: Column) -> bool:
    """Say whether a column holds just 1 to n, or counts from 0, in any order."""
    size = len(column.codes)
    return set(column.texts) in ({*numbered(size)}, set(map(str, range(size))))


def are_both_unlabelled(columns: list[Column], rows: Sequence[str], label: str | None) -> bool:
    """Say whether the data and the second table have as many rows, and no names for them."""

    def could_be_labels(column: Column) -> bool:
        if names.is_label(column.name) and is_numbering(column):  # out of order, it was sorted
            return bool((np.diff(column.cells.astype(int)) != 1).any())
        is_words = not column.holds_numbers and not any(map(str.isdigit, column.texts[0][:1]))
        return column.is_unique and (names.is_key(column.name) or not column.name or is_words)

    is_numbered = not label and tuple(dict.fromkeys(rows)) == numbered(len(columns[0].codes))
    return is_numbered and not any(map(could_be_labels, columns))


def best_join(
    columns: list[Column], rows: Sequence[str], label: str | None = None, *, exact: bool = False
) -> Join:
    """Return the join by the column that plainly names every row once, or ask which does.

    Parameters
    ----------
    columns
        Those of the second table.
    rows, label
        The data's labels, and the name of the column that they came from, if any.
    exact
        Whether labels that differ only in spelling stay apart.
    """

    def merit(join: Join) -> tuple[int, bool, bool]:
        is_namesake = bool(label) and join.key.name.casefold() == str(label).casefold()
        return join.matches, is_namesake, names.is_key(join.key.name)

    joins = [join_by(column, rows, exact=exact) for column in columns]
    best = checked(max(joins, key=merit), rows)
    _, *is_named = merit(best)
    rivals = [
        join.key
        for join in joins
        if join.key.is_unique and merit(join) == merit(best) and (join.rows != best.rows).any()
    ]
    if rivals:
        raise InputError(
            f"In --metadata, both {best.key} and {rivals[0]} could name the rows. Give the right "
            "one as --metadata-key."
        )
    if not any(is_named) and is_numbering(best.key):
        raise InputError(
            f"In --metadata, only {best.key} matches the rows of the data, and it may be just row "
            f"numbers or ranks. Give --metadata-key {quote(best.key.name)} if it names the rows, "
            "or else add a column that does."
        )
    return best
