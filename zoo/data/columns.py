"""The other columns of a table, which stay with its groups or documents."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from zoo.data.labels import TOKEN_BREAK, clean, inert
from zoo.errors import InputError, unknown
from zoo.readers.tables.cells import Column, Grid
from zoo.readers.tables.numbers import plain_numbers


@dataclass(frozen=True, eq=False)
class Columns:
    """Cells are text, with a point for the decimal mark, and there is one for each row of data."""

    cells: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, grid: Grid, rows: np.ndarray | None = None) -> Self:
        """Return the grid's unused columns. `rows` says which row of the data each line is in.

        A column that varies within a row of the data says nothing of that row, and is left out.
        """
        found: dict[str, np.ndarray] = {}
        for column in grid.travelling():
            plain = plain_numbers(grid, column, is_needed := grid.is_covariate(column))
            cells = plain.cells if rows is None else _by_row(grid, plain, rows, is_needed)
            found |= {} if cells is None else {column.name: cells}
        return cls(found)

    def __bool__(self) -> bool:
        return bool(self.cells)

    def find(self, name: str) -> str | None:
        """Return the name of the column that is meant, which may differ in case."""
        matches = [own for own in self.cells if own.casefold() == clean(name).casefold()]
        return name if name in self.cells else matches[0] if len(matches) == 1 else None

    def __getitem__(self, name: str) -> Column:
        if (own := self.find(name)) is None:
            if not self:
                raise InputError(f"These data were read without the column {name!r}; see --carry.")
            raise unknown("column", name, self.cells)
        return Column.of(own, self.cells[own])

    def select(self, rows: np.ndarray) -> "Columns":
        """Return these rows. Row -1 is one of empty cells."""
        return Columns({name: np.append(cells, "")[rows] for name, cells in self.cells.items()})

    def after(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table that has a row for each of ours, with these columns after its own."""
        added: dict[str, list[str]] = {}
        for name, cells in self.cells.items():
            while name in table or name in added or name in table.index.names:
                name += "_"
            added[name] = [text.replace(TOKEN_BREAK, " ") for text in cells]
        if not added:
            return table
        return pd.concat([table, pd.DataFrame(added, table.index)], axis=1)

    def to_csv(self, table: pd.DataFrame, separator: str = ",") -> str:
        """Return the table with these columns, in a form that no spreadsheet takes for formulas."""
        safe = {inert(name): np.array([*map(inert, x)], object) for name, x in self.cells.items()}
        return Columns(safe).after(table).to_csv(sep=separator, lineterminator="\n")

    def only(self, names: Iterable[str]) -> "Columns":
        wanted = set(map(self.find, names))
        kept = {name: cells for name, cells in self.cells.items() if name in wanted}
        return self if len(kept) == len(self.cells) else Columns(kept)

    def to_variables(self, dim: str) -> dict[str, Any]:
        if not self:
            return {}
        return {
            "other_names": (("other",), np.array(list(self.cells), object)),
            "other_cells": (("other", dim), np.array(list(self.cells.values()), object)),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        if "other_names" not in dataset:
            return cls()
        cells = dataset["other_cells"].values.astype(object)
        return cls(dict(zip(dataset["other_names"].values.tolist(), cells, strict=True)))


def _by_row(grid: Grid, column: Column, rows: np.ndarray, is_needed: bool) -> np.ndarray | None:
    """Return the one value that each row has; it need not be repeated on every line."""
    codes, filled = np.zeros(rows.max() + 1, np.int32), ~column.blank
    codes[rows] = column.codes
    codes[rows[filled]] = column.codes[filled]
    if not (varies := (codes[rows] != column.codes) & filled).any():
        return column.texts[codes]
    if is_needed:
        reason = "differs from the rest of its group, and a covariate or a carried column has one "
        reason += "value in each"
        raise grid.refuse(column, varies, f"{reason}; check which column labels the groups")
    return None
