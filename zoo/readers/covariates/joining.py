"""Joins the table of `--metadata` to the data, by whichever of its columns names their rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from zoo.errors import InputError, listed
from zoo.readers.tables import names
from zoo.readers.tables.cells import Column


class Join(NamedTuple):
    """A second table's column, and each row of the data's place among its texts; -1 if absent."""

    key: Column
    codes: np.ndarray

    @property
    def merit(self) -> tuple[int, bool]:
        """How many rows it matches, and for ties, whether it has a name such as `id`."""
        return len(set(self.codes) - {-1}), names.is_label(self.key.name)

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


def best_join(columns: list[Column], rows: Sequence[str]) -> Join:
    """Return the join by the column that names every row once, or refuse if there is not one."""
    spellings = spellings_of(rows)
    joins = [
        Join(column, pd.Index(column.texts).get_indexer(pd.Index(labels)))
        for column in columns
        for labels in spellings
    ]
    best = max(joins, key=lambda join: join.merit)
    key = best.key
    if absent := [row for row, code in zip(rows, best.codes, strict=True) if code < 0]:
        raise InputError(
            f"--metadata needs a column that names every row of the data. The nearest, {key}, "
            f"lacks {listed(absent)}."
        )
    repeated = np.isin(key.codes, best.codes) & pd.Index(key.codes).duplicated()
    if repeated.any():
        raise InputError(f"In --metadata, {key} has {key.cells[repeated.argmax()]!r} twice.")
    for rival in joins:  # as when rows are numbered, and so are ranks
        is_tied = rival.key.is_unique and key.is_unique and rival.merit == best.merit
        if is_tied and (rival.codes != best.codes).any():
            raise InputError(
                f"In --metadata, both {key} and {rival.key} could name the rows. Call the right "
                "one id."
            )
    return best
