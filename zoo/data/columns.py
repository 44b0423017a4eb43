"""The other columns of a table, which stay with its groups or documents."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from zoo.data.labels import TOKEN_BREAK, clean, inert
from zoo.errors import InputError, unknown


@dataclass(frozen=True, eq=False)
class Columns:
    """Columns that describe each group or document, such as covariates.

    Attributes
    ----------
    cells
        By name, an array of text with a cell for each row of the data. The decimal mark is a point.
    groupings
        Those that the reader made group-level terms of, although the formula does not name them.
    levels
        By name, a column's categories in order, where the source or the reader settled them.
    date_formats
        By name, how a column's dates are written, where that is not as in 2024-12-31.
    key
        The name of the column that labelled the rows, if one did. It is not saved.
    """

    cells: Mapping[str, np.ndarray] = field(default_factory=dict)
    groupings: tuple[str, ...] = ()
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    date_formats: Mapping[str, str] = field(default_factory=dict)
    key: str | None = None

    def __bool__(self) -> bool:
        return bool(self.cells)

    def find(self, name: str) -> str | None:
        """Return the name of the column that is meant, which may differ in case."""
        matches = [known for known in self.cells if known.casefold() == clean(name).casefold()]
        return name if name in self.cells else matches[0] if len(matches) == 1 else None

    def name_of(self, name: str) -> str:
        """As `find`, but a column that is not here is an error."""
        if (known := self.find(name)) is None:
            if not self:
                raise InputError(f"These data were read without the column {name!r}; see --carry.")
            raise unknown("column", name, self.cells)
        return known

    def select(self, rows: np.ndarray) -> "Columns":
        """Return these rows. Row -1 is one of empty cells."""
        selected = {name: np.append(cells, "")[rows] for name, cells in self.cells.items()}
        return replace(self, cells=selected)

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
        safe = {
            inert(name): np.array([*map(inert, cells)], object)
            for name, cells in self.cells.items()
        }
        return Columns(safe).after(table).to_csv(sep=separator, lineterminator="\n")

    def only(self, names: Iterable[str]) -> "Columns":
        """Return those of these columns that are here, and the `groupings`."""
        wanted = {*map(self.find, names), *self.groupings}
        kept = {name: cells for name, cells in self.cells.items() if name in wanted}
        if len(kept) == len(self.cells):
            return self
        levels = {name: order for name, order in self.levels.items() if name in kept}
        formats = {name: format for name, format in self.date_formats.items() if name in kept}
        return replace(self, cells=kept, levels=levels, date_formats=formats)

    def to_variables(self, dim: str) -> dict[str, Any]:
        """Return the variables to save in a dataset whose rows have the dimension `dim`."""
        if not self:
            return {}
        variables: dict[str, Any] = {
            "other_names": (("other",), np.array(list(self.cells), object)),
            "other_cells": (("other", dim), np.array(list(self.cells.values()), object)),
        }
        if self.groupings:
            variables["other_groupings"] = (("other_grouping",), np.array(self.groupings, object))
        if self.levels or self.date_formats:
            types = {"levels": self.levels, "date_formats": self.date_formats}
            variables["other_types"] = (("other_type",), np.array([json.dumps(types)], object))
        return variables

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """Return the columns that `to_variables` saved, if there were any."""
        if "other_names" not in dataset:
            return cls()
        cells = dataset["other_cells"].values.astype(object)
        names = dataset["other_names"].values.tolist()
        added = dataset["other_groupings"].values.tolist() if "other_groupings" in dataset else []
        types = json.loads(dataset["other_types"].item()) if "other_types" in dataset else {}
        return cls(
            cells=dict(zip(names, cells, strict=True)),
            groupings=tuple(added),
            levels={name: tuple(order) for name, order in types.get("levels", {}).items()},
            date_formats=types.get("date_formats", {}),
        )
