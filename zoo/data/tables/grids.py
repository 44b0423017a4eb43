"""CSV, TSV, spreadsheets, DataFrames and arrays to a grid of cells under a header."""

import csv
import io
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zoo.data.tables import headers
from zoo.data.tables.cells import clean, is_id_name, is_numeral, spelling_key
from zoo.errors import InputError, listed, unknown

_SPREADSHEETS = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLE_SUFFIXES = {".csv", ".tsv", *_SPREADSHEETS}
_SEPARATORS = "\t;,|"
_ROWS_TO_SNIFF = 200
_MAX_FILE_BYTES = 500_000_000


@dataclass(frozen=True, eq=False)
class Column:
    """Cells as codes into their distinct texts, so that each text is parsed only once."""

    name: str
    codes: np.ndarray
    texts: np.ndarray

    @classmethod
    def of(cls, name: str, cells: Any) -> "Column":
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        merged, texts = pd.factorize(np.array([clean(cell) for cell in distinct], dtype=object))
        return cls(name, merged[codes].astype(np.int32), texts)

    @property
    def cells(self) -> np.ndarray:
        return self.texts[self.codes]

    @property
    def repeats(self) -> bool:
        return len(self.texts) < len(self.codes)

    @property
    def is_id(self) -> bool:
        """Whether its name says that it labels the rows."""
        return is_id_name(self.name)

    @cached_property
    def blank(self) -> np.ndarray:
        return (self.texts == "")[self.codes]

    @cached_property
    def numeric(self) -> np.ndarray:
        return np.array([is_numeral(text) for text in self.texts], dtype=bool)[self.codes]

    def select(self, rows: np.ndarray) -> "Column":
        codes, kept = pd.factorize(self.codes[rows])
        return Column(self.name, codes.astype(np.int32), self.texts[kept])

    def unified(self, notes: list[str]) -> "Column":
        """Labels with `Red`, `red.` and `red`, or `2.0` and `2`, as the commonest spelling."""
        keys = np.array([spelling_key(text) for text in self.texts], dtype=object)
        merged, distinct = pd.factorize(keys)
        by_use = np.argsort(-np.bincount(self.codes, minlength=len(keys)), kind="stable")
        spellings = self.texts[by_use[np.unique(merged[by_use], return_index=True)[1]]]
        if len(distinct) < len(keys):
            changed = self.texts != spellings[merged]
            pairs = zip(self.texts[changed], spellings[merged][changed], strict=True)
            notes.append(
                f"In {self.name!r}, read {listed((f'{a!r} as {b!r}' for a, b in pairs), 3)}; "
                "--exact-labels keeps them apart."
            )
        return Column(self.name, merged[self.codes].astype(np.int32), spellings)


@dataclass(eq=False)
class Grid:
    """A table whose cells are text; an empty cell is "" and nothing else is taken for missing."""

    columns: list[Column]
    lines: np.ndarray
    """The number of each row in the user's file, for messages."""
    separator: str = ""
    """Empty unless the table came from delimited text."""
    has_header: bool = True
    """If not, the columns are named 1, 2, ..."""
    has_index: bool = False
    """Whether the first column was a DataFrame's own row labels."""
    notes: list[str] = field(default_factory=list)

    def column(self, name: str) -> Column:
        """By its exact name, or failing that in any letter case."""
        wanted = clean(name)
        matches = [column for column in self.columns if column.name == wanted] or [
            column for column in self.columns if column.name.casefold() == wanted.casefold()
        ]
        if len(matches) != 1:
            raise unknown("column", name, [column.name for column in self.columns])
        return matches[0]

    def keep_rows(self, rows: np.ndarray) -> None:
        if not rows.all():
            self.columns = [column.select(rows) for column in self.columns]
            self.lines = self.lines[rows]

    def refuse(self, column: Column, rows: np.ndarray, reason: str) -> InputError:
        """An error that names the first of the flagged rows."""
        row = int(np.argmax(rows))
        text = column.texts[column.codes[row]]
        shown = repr(text[:40]) if text else "the empty cell"
        return InputError(f"Row {self.lines[row]}, column {column.name!r}: {shown} {reason}.")


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {_MAX_FILE_BYTES // 10**6} MB.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes. Save it as text with the encoding UTF-8.")
    return text


def read_grid(source: Any) -> Grid:
    """Read a file, a DataFrame, a Series, a dict or an array."""
    if isinstance(source, os.PathLike):
        path = Path(source)
        spreadsheet = path.suffix.lower() in _SPREADSHEETS
        grid = _from_spreadsheet(path) if spreadsheet else _from_text(read_text(path))
    else:
        grid = _from_memory(source)
    grid.columns = [column for column in grid.columns if column.name or not column.blank.all()]
    if not grid.columns or not len(grid.lines):
        raise InputError("The table has no rows of data.")
    positions: dict[str, int] = {}
    for position, column in enumerate(grid.columns, start=1):
        if (first := positions.setdefault(column.name, position)) != position and column.name:
            raise InputError(
                f"The header row names {column.name!r} twice, in columns {first} and {position}."
            )
    return grid


def _from_memory(source: Any) -> Grid:
    if isinstance(source, dict) and all(np.isscalar(value) for value in source.values()):
        source = pd.Series(source)
    if isinstance(source, list | tuple) and all(isinstance(item, str) for item in source):
        source = pd.Series(source, name="category")
    if isinstance(source, pd.Series) and not _counts_rows(source.index):
        source = source.to_frame().T.reset_index(drop=True)
    try:
        is_table = isinstance(source, pd.DataFrame | pd.Series | dict)
        frame = pd.DataFrame(source if is_table else np.atleast_2d(source), copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot read this {type(source).__name__} as a table: {error}") from None
    has_header = not _counts_rows(frame.columns) or frame.columns.name is not None
    has_index = frame.index.name is not None or not _counts_rows(frame.index)
    if not has_header:
        frame = frame.set_axis(range(1, frame.shape[1] + 1), axis=1)
    columns = [Column.of(clean(name), cells) for name, cells in frame.items()]
    if has_index:
        names = [clean(name) for name in frame.index.names]
        columns[:0] = [
            Column.of(name, frame.index.get_level_values(at)) for at, name in enumerate(names)
        ]
    return Grid(columns, np.arange(1, len(frame) + 1), has_header=has_header, has_index=has_index)


def _counts_rows(index: pd.Index) -> bool:
    """Whether these are pandas's own positions, perhaps filtered or shuffled, and not labels."""
    return index.name is None and pd.api.types.is_integer_dtype(index)


def _from_spreadsheet(path: Path) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            every = [book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names]
            sheets = [sheet for sheet in every if sheet.end]
            rows = sheets[0].to_python(skip_empty_area=False) if sheets else []
    except (CalamineError, OSError) as error:
        raise InputError(f"Cannot read {path} as a spreadsheet: {error}") from None
    grid = _from_rows(rows, list(range(1, len(rows) + 1)), "")
    if len(sheets) > 1:
        others = listed(sheet.name for sheet in sheets[1:])
        grid.notes.append(f"Read the sheet {sheets[0].name!r}, and not {others}.")
    return grid


def _from_text(text: str) -> Grid:
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(text, candidate))
        if not _regularity(text, separator):
            separator = " " if _is_aligned_with_spaces(text) else ","
            text = re.sub(" +$", "", text, flags=re.MULTILINE)
    # Strict, or an open quotation mark would swallow the rest of the file unnoticed.
    reader = _reader(re.sub(rf'" +(?=[{re.escape(separator)}\n]|$)', '"', text), separator, True)
    rows, lines = [], []
    try:
        for row in reader:
            rows.append(row)
            lines.append(reader.line_num)
    except csv.Error as error:
        line = lines[-1] + 1 if lines else 1
        raise InputError(f"Row {line}: a quotation mark is out of place ({error}).") from None
    return _from_rows(rows, lines, separator)


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    csv.field_size_limit(_MAX_FILE_BYTES)
    # In tab-separated text a quotation mark is usually just a character, left open or not.
    quoted = separator != "\t" or not re.search(r'(^|\t)"[^"\t\n]*("[^"\t\n]|\t|$)', text, re.M)
    return csv.reader(
        io.StringIO(text),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )


def _is_aligned_with_spaces(text: str) -> bool:
    """Every row has as many words as the first, and the last of them is a number."""
    rows = [
        row for line in text.split("\n", _ROWS_TO_SNIFF)[:_ROWS_TO_SNIFF] if (row := line.split())
    ]
    same = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return same and len(rows) > 1 and all(is_numeral(row[-1]) for row in rows[1:])


def _regularity(text: str, separator: str) -> int:
    """How many of the first rows split into equally many cells; 0 if hardly any split."""
    rows = [row for row in islice(_reader(text[:1_000_000], separator), _ROWS_TO_SNIFF) if row]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) if widths and 2 * widths.total() >= min(len(rows), 4) else 0


def _from_rows(rows: list[list[Any]], lines: list[int], separator: str) -> Grid:
    filled = [at for at, row in enumerate(rows) if any(map(clean, row))]
    if not filled:
        raise InputError("The table is empty.")
    first_rows = [[clean(cell) for cell in rows[at]] for at in filled[:_ROWS_TO_SNIFF]]
    start, notes = headers.header_position(first_rows), []
    header = first_rows[start]
    if start:
        if separator == "," and filled[start] == filled[0] + 1:
            headers.refuse_split_column(first_rows[0], header, lines[filled[start]])
        title = next(filter(None, first_rows[0]))
        notes.append(f"Skipped what is above row {lines[filled[start]]}, from {title[:40]!r} on.")
    has_header = headers.is_header(header, first_rows[start + 1 :])
    body = filled[start + has_header :]
    while len(header) > 1 and body and headers.is_footer([clean(c) for c in rows[body[-1]]]):
        notes.append(f"Skipped row {lines[body[-1]]}, a footer: {rows[body.pop()][0][:40]!r}.")
    one_more = all(len(rows[at]) == len(header) + 1 and clean(rows[at][-1]) for at in body)
    if has_header and len(body) > 1 and len(header) > 1 and one_more:
        header.insert(0, "")  # R's write.table leaves out the name of the row labels
        notes.append("Each row has one cell more than the header: took the first as its label.")
    for at in body:
        row = rows[at]
        if any(map(clean, row[len(header) :])):
            raise InputError(
                f"Row {lines[at]} has {len(row)} cells, but the header has {len(header)}. "
                "If a cell holds the separator, put it in quotation marks."
            )
        row[:] = row[: len(header)] + [""] * (len(header) - len(row))
    names = header if has_header else [str(n + 1) if name else "" for n, name in enumerate(header)]
    cells = np.array([rows[at] for at in body], dtype=object).reshape(len(body), len(names))
    columns = [Column.of(name, cells[:, at]) for at, name in enumerate(names)]
    return Grid(columns, np.array(lines)[body], separator, has_header, notes=notes)
