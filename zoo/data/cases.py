"""A table of cases: numeric and categorical columns, with missing cells."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from zoo.contract import Data
from zoo.data.labels import inert

_ROWS_CALIBRATED = 30


@dataclass(frozen=True, kw_only=True, eq=False)
class Cases(Data):
    rows: tuple[str, ...]
    numeric: tuple[str, ...]
    values: np.ndarray
    """By row and numeric column; NaN where missing."""
    centres: np.ndarray
    spreads: np.ndarray
    """Each numeric column's mean and sd as it was read. Simulated data and subsets keep them."""
    levels: dict[str, tuple[str, ...]]
    """Of each categorical column."""
    codes: np.ndarray
    """By row and categorical column; -1 where missing."""
    reading: str = ""
    """The role that each column was given."""

    @property
    def level_starts(self) -> np.ndarray:
        """Where each column begins when the levels of all are laid end to end."""
        return np.cumsum([0, *map(len, self.levels.values())])

    def select(self, rows: np.ndarray) -> Self:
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
        frame = pd.DataFrame(self.values, pd.Index(self.rows, name="row"), list(self.numeric))
        for (name, levels), codes in zip(self.levels.items(), self.codes.T, strict=True):
            frame[name] = pd.Categorical.from_codes(codes, list(levels))
        return frame

    def to_text(self) -> str:
        levels = {name: tuple(map(inert, each)) for name, each in self.levels.items()}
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
                "levels": ("level", texts([x for column in self.levels.values() for x in column])),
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
            levels={name: tuple(each.tolist()) for name, each in zip(names, levels, strict=True)},
            values=dataset["values"].values,
            centres=dataset["centres"].values,
            spreads=dataset["spreads"].values,
            codes=dataset["codes"].values,
            reading=dataset.attrs.get("reading", ""),
        )
