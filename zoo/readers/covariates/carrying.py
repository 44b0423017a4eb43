"""Which of a table's other columns stay with the data: covariates, and those that are asked for."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from zoo.errors import InputError, unknown
from zoo.options import Items, option
from zoo.readers.tables.cells import COVARIATE, Grid
from zoo.readers.tables.reader import TableReader
from zoo.readers.tables.selecting import names_in


@dataclass(frozen=True, kw_only=True)
class CarryReader(TableReader):
    """The base of a reader whose data have `others`: columns that are kept but not counted."""

    carry: Items[str] | None = option(
        None,
        "Columns that are not modelled, to save with the fit and its exports.",
        metavar="A,B",
        repeatable=True,
    )

    @property
    def covariate_names(self) -> list[str]:
        """The columns that a formula names, if this reader takes one."""
        return []

    @property
    def grouping_names(self) -> list[str]:
        """Those of them that are in its group-level terms."""
        return []

    def naming_columns(self) -> tuple[str | None, ...]:
        """Name the columns that flags make the rows' labels, which may be set aside as well."""
        return ()

    def staying(self, table: Any) -> list[str]:
        """Name the columns that stay. `table.find` tells which names hold commas of their own."""
        return [*self.covariate_names, *names_in(self.carry, table.find)]

    def grid_of(self, loaded: Any, notes: list[str], fitted: Collection[str] | None) -> Grid:
        """Return the grid with those columns set aside, so none is taken for counts or text."""
        known = None if fitted is None else [*fitted, *self.covariate_names]
        grid = super().grid_of(loaded, notes, known)
        labels = [grid.find(name) for name in self.naming_columns()]
        for column in dict.fromkeys(filter(None, map(grid.find, self.staying(grid)))):
            is_first = column is grid.columns[0]
            may_label = grid.has_index or column in map(grid.find, self.grouping_names)
            if column in labels or (may_label and is_first and column.is_unique):
                # It labels the rows too, so it stays, and a copy is set aside.
                grid.unused[replace(column)] = COVARIATE
            else:
                grid.has_index &= not is_first
                grid.leave_out(column, COVARIATE)
        if not grid.columns and fitted is None:
            flag = "--carry" if self.carry else "--covariates"
            raise InputError(f"{flag} names every column, which leaves nothing to model.")
        return grid

    def without_unused[D: Any](self, data: D, *, is_new: bool = False) -> D:
        """Return the data with only the other columns that stay. New data may lack some."""
        others = data.others
        for name in [] if is_new else names_in(self.carry, others.find):
            if not others:
                raise InputError(f"--carry names {name!r}, and these data have no other columns.")
            if not others.find(name):
                raise unknown("column to carry", name, others.cells)
        return replace(data, others=others.only(self.staying(others)))
