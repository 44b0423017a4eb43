"""A table of cases: numeric and categorical columns, with missing cells."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from zoo.contract import Data
from zoo.data.labels import inert

_ROWS_CALIBRATED = 30


@dataclass(frozen=True, kw_only=True, eq=False)
class Cases(Data):
    """A row for each case, such as a person or a specimen.

    Attributes
    ----------
    rows, numeric
        The rows' labels, and the names of the numeric columns.
    values : (rows, numeric columns)
        NaN where missing.
    centres, spreads : (numeric columns,)
        Each column's mean and sd as it was read. Simulated data and subsets keep them.
    levels
        The categories of each categorical column, by its name.
    codes : (rows, categorical columns)
        Each cell's place among its column's levels; -1 where missing.
    reading
        The role that each column was given, for `describe`.
    """

    rows: tuple[str, ...]
    numeric: tuple[str, ...]
    values: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    levels: dict[str, tuple[str, ...]]
    codes: np.ndarray
    reading: str = ""

    @property
    def coords(self) -> dict[str, Any]:
        """The labels of the two dimensions of `values`."""
        return {"row": self.rows, "numeric": self.numeric}

    @property
    def level_starts(self) -> np.ndarray:
        """Where each column begins when the levels of all are laid end to end."""
        return np.cumsum([0, *map(len, self.levels.values())])

    def select(self, rows: np.ndarray) -> Self:
        """Return the rows at these positions."""
        labels = tuple(self.rows[row] for row in rows)
        return replace(self, rows=labels, values=self.values[rows], codes=self.codes[rows])

    def resized(self, size: int) -> Self:
        numbers = tuple(str(row) for row in range(1, size + 1))
        return replace(self.select(np.arange(size) % len(self.rows)), rows=numbers)

    def reduced(self) -> Self:
        rows = np.linspace(0, len(self.rows) - 1, min(len(self.rows), _ROWS_CALIBRATED))
        return self.select(rows.astype(int))

    def describe(self) -> str:
        kinds = {"numeric": len(self.numeric), "categorical": len(self.levels)}
        columns = " and ".join(f"{count} {kind}" for kind, count in kinds.items() if count)
        missing = np.isnan(self.values).sum() + (self.codes < 0).sum()
        gaps = f", with {missing:,} missing cell(s)" if missing else ""
        roles = f": {self.reading}" if self.reading else ""
        return f"{len(self.rows):,} rows of {columns} column(s){gaps}{roles}."

    def to_frame(self) -> pd.DataFrame:
        """Return the table, with the numeric columns first."""
        frame = pd.DataFrame(self.values, pd.Index(self.rows, name="row"), list(self.numeric))
        for (name, levels), codes in zip(self.levels.items(), self.codes.T, strict=True):
            frame[name] = pd.Categorical.from_codes(codes, list(levels))
        return frame

    def to_text(self) -> str:
        levels = {name: tuple(map(inert, labels)) for name, labels in self.levels.items()}
        frame = replace(self, levels=levels).to_frame().rename(index=inert, columns=inert)
        return frame.to_csv(lineterminator="\n")

    def to_dataset(self) -> xr.Dataset:
        def texts(labels: object) -> np.ndarray:
            return np.array(labels, dtype=str)

        return xr.Dataset(
            {
                "values": (("row", "numeric"), self.values),
                "centres": ("numeric", self.centres),
                "spreads": ("numeric", self.spreads),
                "codes": (("row", "categorical"), self.codes),
                "level_starts": ("boundary", self.level_starts),
                "levels": (
                    "level",
                    texts([level for column in self.levels.values() for level in column]),
                ),
            },
            coords={
                "row": texts(self.rows),
                "numeric": texts(self.numeric),
                "categorical": texts(list(self.levels)),
            },
            attrs={"reading": self.reading},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        levels = np.split(dataset["levels"].values, dataset["level_starts"].values[1:])[:-1]
        names = dataset["categorical"].values.tolist()
        return cls(
            rows=tuple(dataset["row"].values.tolist()),
            numeric=tuple(dataset["numeric"].values.tolist()),
            levels={
                name: tuple(labels.tolist()) for name, labels in zip(names, levels, strict=True)
            },
            values=dataset["values"].values,
            centres=dataset["centres"].values,
            spreads=dataset["spreads"].values,
            codes=dataset["codes"].values,
            reading=dataset.attrs.get("reading", ""),
        )
