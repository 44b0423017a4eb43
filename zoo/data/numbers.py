"""One column of numbers: the simplest data that a model can take."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from zoo.contract import Data
from zoo.data.counts import numbered
from zoo.data.labels import inert

_ROWS_CALIBRATED = 30


@dataclass(frozen=True, kw_only=True, eq=False)
class Numbers(Data):
    """Numbers with no gaps. Name the observed variable `values`, and give it the dimension `row`.

    Attributes
    ----------
    values : (rows,)
        Integers if they were read as counts, and otherwise floats.
    rows
        A distinct label for each.
    column
        The name of the column that they came from.
    """

    values: np.ndarray
    rows: tuple[str, ...]
    column: str = "x"

    @property
    def coords(self) -> dict[str, Any]:
        """The rows' labels."""
        return {"row": self.rows}

    def describe(self) -> str:
        return f"{len(self.rows):,} number(s) from the column {self.column!r}."

    def resized(self, size: int) -> Self:
        return replace(self, values=np.resize(self.values, size), rows=numbered(size))

    def reduced(self) -> Self:
        return self.resized(_ROWS_CALIBRATED) if len(self.rows) > _ROWS_CALIBRATED else self

    def to_text(self) -> str:
        corner = "label" if self.column.casefold() == "row" else "row"
        labels = pd.Index(list(map(inert, self.rows)), name=corner)
        return pd.Series(self.values, labels, name=inert(self.column)).to_csv(lineterminator="\n")

    def to_dataset(self) -> xr.Dataset:
        return xr.Dataset(
            {"values": ("row", self.values)},
            coords={"row": list(self.rows)},
            attrs={"column": self.column},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        return cls(
            values=dataset["values"].values,
            rows=tuple(dataset["row"].values.tolist()),
            column=dataset.attrs["column"],
        )
