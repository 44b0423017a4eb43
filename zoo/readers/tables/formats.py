"""The formats of files that hold tables.

`FORMATS` is the one place that knows them. To add one, write a function that loads it and add an
entry there. Every reader then takes it, and refuses the flags that do not apply to it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.readers.tables import delimited, objects, workbooks
from zoo.readers.tables.rows import Rows
from zoo.readers.tables.text import read_text


@dataclass(frozen=True, kw_only=True)
class TableFile:
    """A file to be loaded, with what the user said of it.

    Attributes
    ----------
    path
        The file.
    sheet, encoding, header
        The flags of those names, or None where they are not given.
    is_new
        Whether it holds new data for a fit. The flags are then the fit's, and only hints.
    notes
        A loader adds to these whatever it assumed or left out.
    """

    path: Path
    sheet: str | None
    encoding: str | None
    header: bool | None
    is_new: bool
    notes: list[str]

    def text(self) -> str:
        """Return the file's text."""
        return read_text(self.path, self.encoding, self.notes, hint=self.is_new)


@dataclass(frozen=True, kw_only=True)
class Format:
    """All that is known of one format. It has either `load_rows` or `load_object`.

    Attributes
    ----------
    suffixes
        In lower case, and without any `.gz`.
    flags
        Those of `FORMAT_FLAGS` that apply to it.
    load_rows
        For a format that people lay out by hand: returns its rows of cells, among which the
        titles, the header and the footers are then found.
    load_object
        For a format that names its own columns: returns a DataFrame, a list or a dict, which is
        then read as if it had been given in Python.
    """

    suffixes: tuple[str, ...]
    flags: tuple[str, ...] = ()
    load_rows: Callable[[TableFile], Rows] | None = None
    load_object: Callable[[TableFile], Any] | None = None


FORMAT_FLAGS = {"sheet": "a workbook", "encoding": "a text file"}
"""The flags that apply only to some formats, and what a refusal calls those formats."""

FORMATS = {
    "delimited text": Format(
        suffixes=(".csv", ".tsv", ".shared"),
        flags=("encoding",),
        load_rows=lambda file: delimited.rows_of(file.text(), header=file.header),
    ),
    "workbook": Format(
        suffixes=(".xlsx", ".xlsm", ".xls", ".ods"),
        flags=("sheet",),
        load_rows=lambda file: workbooks.rows_of(
            file.path, file.sheet, file.notes, is_new=file.is_new
        ),
    ),
    "JSON": Format(
        suffixes=(".json",),
        flags=("encoding",),
        load_object=lambda file: objects.from_json(file.text()),
    ),
    "JSON Lines": Format(
        suffixes=(".jsonl", ".ndjson"),
        flags=("encoding",),
        load_object=lambda file: objects.from_json_lines(file.text()),
    ),
    "Parquet": Format(
        suffixes=(".parquet", ".pq"),
        load_object=lambda file: objects.from_parquet(file.path),
    ),
    "Stata": Format(suffixes=(".dta",), load_object=lambda file: objects.from_stata(file.path)),
}

TABLES = frozenset(suffix for format in FORMATS.values() for suffix in format.suffixes)
"""The suffixes that mark a file as a table, where it might also be plain text."""


def suffix_of(path: Path) -> str:
    """Return a file's suffix in lower case, looking past any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def format_of(path: Path) -> Format:
    """Return the format with this file's suffix. Any other file is taken for delimited text."""
    matches = (format for format in FORMATS.values() if suffix_of(path) in format.suffixes)
    return next(matches, FORMATS["delimited text"])
