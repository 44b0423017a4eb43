"""Reads a table of cases in which one column is the class to predict."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zoo.data.cases import Cases
from zoo.errors import InputError, listed
from zoo.families.networks.examples import Target, is_complete
from zoo.options import option
from zoo.readers.cases.reader import CaseReader
from zoo.readers.tables.cells import Column, Grid

_TARGET_NAMES = {"class", "label", "target"}


@dataclass(frozen=True, kw_only=True)
class ClassifiedCaseReader(CaseReader):
    """Puts the target last among the categorical columns, and keeps the complete rows."""

    target: str | None = option(
        None,
        "The column whose class is to be predicted. By default it is the one named class, label "
        "or target, or else the only column of words.",
        metavar="COLUMN",
    )

    def read(self, source: Any) -> Cases:
        grid = self.read_grid(source)
        data = self.read_columns(grid, last=self._target_column(grid))
        target = Target.of(data)
        if len(target.classes) < 2 or len(data.numeric) + len(data.levels) < 2:
            raise InputError(
                f"{target.name!r} needs at least two classes, and another column as input."
            )
        data = _complete_rows(data)
        return replace(data, notes=(*data.notes, f"Predicting {target.name!r}."))

    def _target_column(self, grid: Grid) -> Column:
        if self.target:
            return grid.column(self.target)
        named = [column for column in grid.columns if column.name.casefold() in _TARGET_NAMES]
        of_words = [column for column in grid.columns if not column.holds_numbers]
        of_categories = [column for column in of_words if column.repeats and not column.is_remarks]
        candidates = named or of_categories or of_words
        if len(candidates) != 1:
            raise InputError("Which column is to be predicted? Give --target.")
        return grid.column(candidates[0].name)


def _complete_rows(data: Cases) -> Cases:
    complete = is_complete(data)
    if not complete.any():
        raise InputError("Every row has a missing cell; leave columns out with --ignore.")
    notes = list(data.notes)
    if left_out := [data.rows[row] for row in np.flatnonzero(~complete)]:
        notes.append(f"Left out rows with missing cells: {listed(left_out)}.")
    return replace(data.select(np.flatnonzero(complete)), notes=tuple(notes))
