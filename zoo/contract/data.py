"""What a model is fitted to, and what reads it from a file."""

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import xarray as xr

from zoo.errors import legible
from zoo.options import Options


@dataclass(frozen=True, kw_only=True, eq=False)
class Data(ABC):
    """Validated, labelled data. A saved fit holds it whole, and needs no other file.

    Attributes
    ----------
    notes
        What the reader dropped or assumed.
    source
        The name of the file or data set, without its folder.
    inputs
        The files and folders that were read, so that no output replaces one. They are not saved.
    """

    notes: tuple[str, ...] = ()
    source: str = ""
    inputs: tuple[Path, ...] = ()

    @property
    def coords(self) -> dict[str, Any]:
        """The labels of each of the data's dimensions, which become those of the graph."""
        return {}

    @abstractmethod
    def describe(self) -> str:
        """Return one sentence on the size of the data and how it was read."""

    @abstractmethod
    def to_text(self) -> str:
        """Return the data as a file that the model reads back; `zoo simulate` prints it."""

    @abstractmethod
    def to_dataset(self) -> xr.Dataset:
        """Return everything but the notes. Users' labels are values, never names of variables."""

    @classmethod
    @abstractmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """Return the data that `to_dataset` was called on."""

    @abstractmethod
    def resized(self, size: int) -> Self:
        """Return data of this shape with that many rows, documents or sentences, to simulate."""

    def reduced(self) -> Self:
        """Return a part that is small enough to be simulated and fitted hundreds of times."""
        return self

    def same_observations(self, other: Self) -> bool:
        """Say whether scores on the two can be compared."""
        return self.to_dataset().equals(other.to_dataset())

    def same_data(self, other: Self) -> bool:
        """Say whether the two are one data set, so that a fit of one may replace the other's."""
        return self.same_observations(other)

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields alone, since what is cached beside them can be far larger."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, kw_only=True)
class Reader[D](Options, ABC):
    """Turns a file, or an object in memory, into data.

    Its fields are options, which users give as if they were the model's own.
    """

    @abstractmethod
    def read(self, source: Any) -> D:
        """Return the data in a `Path` or an object, or raise an `InputError` that says why not."""


def announced[D](data: D) -> D:
    """Return what a reader read, having told the user its notes."""
    for note in data.notes:  # type: ignore[attr-defined]
        logging.getLogger("zoo").warning(legible(note))
    return data
