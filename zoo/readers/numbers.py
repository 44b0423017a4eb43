"""Reads one column of numbers from a table, a list, an array or a Series."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from zoo.contract import Reader
from zoo.data.numbers import Numbers
from zoo.errors import InputError, listed
from zoo.options import option
from zoo.readers.tables import names
from zoo.readers.tables.cells import MISSING_NUMBER, Column, Grid
from zoo.readers.tables.memory import as_one_column
from zoo.readers.tables.missing_codes import notes_on_codes
from zoo.readers.tables.numbers import counts_in, numbers_in
from zoo.readers.tables.reader import TableReader
from zoo.readers.tables.row_labels import labelling_column, row_labels
from zoo.readers.tables.summaries import drop_summary_rows


@dataclass(frozen=True, kw_only=True)
class NumberReader(TableReader, Reader[Numbers]):
    """Reads any numbers. A list, or a table of one column, is never taken for ids or totals."""

    column: str | None = option(
        None, "The column of numbers to model, if the table has several.", metavar="COLUMN"
    )

    def read(self, source: Any) -> Numbers:
        notes: list[str] = []
        source = self.loaded(source, notes, is_new=False)
        if _is_sequence_of_values(source):
            source = as_one_column(source)
        grid = self.grid_of(source, notes, fitted=None)
        if len(grid.columns) > 1:
            drop_summary_rows(grid, of_counts=False)
        column = grid.flagged(self.column) or only_column_of_numbers(grid)
        gaps = column.among(MISSING_NUMBER)
        if gaps.any():
            reason = "is no number; fill it in, or leave its row out with --ignore"
            raise grid.refuse(column, gaps, reason)
        values = self.values_in(grid, column)
        grid.notes += notes_on_codes(column.name, values, is_kept=grid.keeps(column.name))
        labels = _labels(grid, column)
        for other in grid.other_than(column, labels):
            grid.leave_out(other, f"the numbers are in {column}; see --column")
        if not self.ignore and (np.diff(grid.lines) > 1).any():
            grid.notes.append("Skipped rows that hold no data; an empty row is not a 0.")
        return Numbers(
            values=values,
            rows=row_labels(grid, labels),
            column=column.name if column.name and (grid.has_header or self.column) else "x",
            notes=grid.all_notes(),
        )

    def values_in(self, grid: Grid, column: Column) -> np.ndarray:
        """Return each row's number, or refuse a cell that does not suit the model."""
        return numbers_in(grid, column, flags="--ignore")


@dataclass(frozen=True, kw_only=True)
class WholeNumberReader(NumberReader):
    """Reads counts: whole numbers, 0 or more. It refuses any other."""

    def values_in(self, grid: Grid, column: Column) -> np.ndarray:
        return counts_in(grid, column)


def only_column_of_numbers(grid: Grid) -> Column:
    """Return the one column of numbers that does not label the rows, or ask which to use."""
    if len(grid.columns) == 1:
        return grid.columns[0]
    candidates = [
        column
        for column in grid.columns
        if column.holds_numbers and not column.blank.all() and not _is_labels(grid, column)
    ]
    if len(candidates) == 1:
        return candidates[0]
    advice = "Give --column, or --transpose" if len(grid.lines) == 1 else "Give --column"
    raise InputError(f"Which of {listed(candidates or grid.columns)} holds the numbers? {advice}.")


def _is_sequence_of_values(source: Any) -> bool:
    if isinstance(source, np.ndarray | pd.Series):
        return source.ndim == 1
    if not isinstance(source, list | tuple | range | dict):
        return False
    return all(map(pd.api.types.is_scalar, source.values() if isinstance(source, dict) else source))


def _is_labels(grid: Grid, column: Column) -> bool:
    is_first = column is grid.columns[0]
    return names.is_id(column.name) or (
        is_first and (grid.has_index or names.is_label(column.name))
    )


def _labels(grid: Grid, numbers: Column) -> Column | None:
    others = grid.other_than(numbers)
    named = [column for column in others if _is_labels(grid, column)]
    words = [column for column in others if not column.holds_numbers]
    return named[0] if named else labelling_column(grid, words, least=1)
