"""Files and objects in memory, as text, as rows of cells, or as a grid."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zoo.data.labels import clean, is_numeral, revived
from zoo.datasets import as_input
from zoo.errors import InputError, legible, listed, unknown
from zoo.readers.tables.cells import Column, Grid
from zoo.runtime import spool
from zoo.runtime.notes import quoting

SPREADSHEETS = {".xlsx", ".xlsm", ".xls", ".ods"}
JSON = {".json", ".jsonl", ".ndjson"}
PARQUET = {".parquet", ".pq"}
TABLES = {".csv", ".tsv", *SPREADSHEETS, *JSON, *PARQUET}
ROWS_TO_SNIFF = 200
_MAX_BYTES = 500_000_000


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_text(
    path: Path, encoding: str | None = None, notes: list[str] | None = None, hint: bool = False
) -> str:
    """Return a file's text. An encoding that is only a `hint` yields to UTF-8 and to a BOM."""
    from bs4.dammit import UnicodeDammit

    with _reading(path, encoding):
        with _opener(path)(as_input(path), "rb") as file:
            raw = b"" if (large := path.stat().st_size > _MAX_BYTES) else file.read(_MAX_BYTES + 1)
        if large or len(raw) > _MAX_BYTES:
            raise InputError(f"{path} is over the limit of {_MAX_BYTES // 10**6} MB.")
        if not raw or (encoding and not hint):
            text, used = raw.decode(encoding or "utf-8"), "utf"
        else:
            found = UnicodeDammit(raw, user_encodings=["utf-8", encoding or "windows-1252"])
            text, used = found.unicode_markup or "", found.original_encoding or "utf"
    sample = not used.startswith("utf") and re.search(r"\w{0,12}[^\0-\x7f]\w{0,12}", text)
    if sample and notes is not None:
        quote = f", which gives {sample[0]!r}"
        notes.append(quoting(f"Read {path.name} as {used}", quote, "; see --encoding."))
    return _plain(path, text.removeprefix("\ufeff"))


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Yield the lines of a file of any size, up to the last that is not blank."""
    encoding, blanks = encoding or "utf-8", 0
    with (
        _reading(path, encoding),
        _opener(path)(as_input(path), "rt", encoding=encoding, newline="\n") as file,
    ):
        text = file.readline(_MAX_BYTES).removeprefix("\ufeff")
        while text := text + file.read(spool.RUN) + file.readline(_MAX_BYTES):
            if len(text) >= _MAX_BYTES:
                raise InputError(f"A line of {path} is over the limit of {_MAX_BYTES // 10**6} MB.")
            for line in _plain(path, text).removesuffix("\n").split("\n"):
                if is_filled := bool(line.strip()):
                    yield from repeat("", blanks)
                    yield line
                blanks = 0 if is_filled else blanks + 1
            text = ""


def _opener(path: Path) -> Any:
    return gzip.open if path.suffix.lower() == ".gz" else open


@contextmanager
def _reading(path: Path, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read {path} with --encoding {encoding}: {error}.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from None


def _plain(path: Path, text: str) -> str:
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes. If it is text, give its --encoding.")
    return re.sub(r"\r\r\n|\r\n?", "\n", text)


def parsed_json(text: str) -> Any:
    """Return the one value in a JSON file, or a list of those in JSON Lines."""
    values, at, decoder, space = [], 0, json.JSONDecoder(), re.compile(r"\S")
    while start := space.search(text, at):
        try:
            value, at = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, start.start()) + 1
            raise InputError(f"Line {line} does not begin a JSON value: {error}") from None
        values.append(value)
    return values[0] if len(values) == 1 else values


def parquet_frame(path: Path) -> pd.DataFrame:
    try:
        if legible(str(as_input(path))) != str(path):  # Arrow opens only UTF-8 names
            return pd.read_parquet(io.BytesIO(path.read_bytes()))
        return pd.read_parquet(path)
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None


def sheet_rows(path: Path, wanted: str | None, is_new: bool, notes: list[str]) -> list[list[Any]]:
    """Return the cells of one sheet, with errors and unevaluated formulas as text."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with as_input(path).open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            name = next((n for n in book.sheet_names if clean(n) == wanted), None)
            if wanted and not name and not is_new:
                raise unknown("sheet", wanted, book.sheet_names)
            sheets: dict[str, list[list[Any]]] = {
                each: sheet.to_python(False, preserve_errors=True, empty_as_none=True)
                for each in ([name] if name else shown)
                if (sheet := book.get_sheet_by_name(each, load_merged_cells=False)).end
            }
    except (CalamineError, OSError) as error:
        raise InputError(f"Cannot read {path} as a spreadsheet: {error}") from None
    if not sheets:
        return []
    name, *others = sheets
    filled = [[clean(c) for row in s[:ROWS_TO_SNIFF] for c in row if c] for s in sheets.values()]
    numbers = [sum(map(is_numeral, cells)) for cells in filled]
    if numbers[0] < min(3, max(numbers)) or (numbers[0] < 3 and max(filled, key=len) != filled[0]):
        raise InputError(f"Which of the sheets {listed(sheets)} holds the data? Give --sheet.")
    if others:
        quote = f", and not {listed(others)}"
        notes.append(quoting(f"Read the sheet {name!r}", quote, "; see --sheet."))
    rows = [[getattr(cell, "value", cell) for cell in row] for row in sheets[name]]
    for cell in _formulas(path, name):
        rows += [[] for _ in range(cell.row - len(rows))]
        row = rows[cell.row - 1]
        row += [None] * (cell.column - len(row))
        if row[cell.column - 1] is None:
            row[cell.column - 1] = f"={str(cell.value)[1:20]} (no stored value)"
    return rows


def _formulas(path: Path, sheet: str) -> list[Any]:
    """Calamine shows a formula that was never evaluated as an empty cell."""
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as parts:
        sheets = (parts.read(part) for part in parts.namelist() if "worksheets/" in part)
        if not any(re.search(rb"(</f>|<f [^>]*/>)(?!<v>[^<])", xml) for xml in sheets):
            return []
    from openpyxl import load_workbook

    with path.open("rb") as file:
        rows = load_workbook(file, read_only=True)[sheet].iter_rows()
        return [cell for row in rows for cell in row if cell.data_type == "f"]


def delimited_rows(text: str, header: bool | None) -> tuple[list[list[str]], str]:
    """Return the cells of delimited text, and its separator."""
    lines = [line.strip() for line in text[:1_000_000].split("\n")[:ROWS_TO_SNIFF]]
    comments = next((at for at, line in enumerate(lines) if line and line[0] != "#"), 0)
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint
        separator, text = declared[1], text[declared.end() - 1 :]
    elif _is_aligned_with_spaces(list(filter(None, lines[comments:]))):
        separator, text = " ", re.sub(r"(?m) +$|^ *# +", lambda m: m[0].strip(), text)
    elif header is not False and _is_one_column_of_decimals(lines):
        separator = ";"
    else:
        separator = max(",\t;|", key=lambda each: (n := _regularity(text, each), n and each != ","))
    # Strict, or an open quotation mark would swallow the rest of the file unnoticed.
    reader = _reader(re.sub(rf'" +(?=[{re.escape(separator)}\n]|$)', '"', text), separator, True)
    rows: list[list[str]] = []
    try:
        rows.extend(reader)
    except csv.Error as error:
        message = f"Row {len(rows) + 1}: a quotation mark is out of place ({error})."
        raise InputError(message) from None
    if re.search(r"'[=+\-@]", text):
        rows = [list(map(revived, row)) for row in rows]
    return rows, separator


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    csv.field_size_limit(_MAX_BYTES)
    # In tab-separated text a quotation mark is usually just a character, left open or not.
    quoted = separator != "\t" or not re.search(r'(^|\t)"[^"\t\n]*("[^"\t\n]|\t|$)', text, re.M)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    stream = io.StringIO(text)
    return csv.reader(
        stream, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting
    )


def _is_aligned_with_spaces(lines: list[str]) -> bool:
    """Every row has as many words as the first, and some column of them is numbers."""
    if len(lines) < 2 or re.search(r"[\t;,|]", lines[0]) or re.search(r"[\t;|]", lines[-1]):
        return False
    first, *rows = (re.findall(r'"[^"]*"|\S+', line) for line in lines)
    widths = {len(row) for row in rows}
    fits = widths == {len(first)} or (widths == {len(first) + 1} and first[0][0] == '"')
    columns = zip(*rows, strict=False)
    counted = (sum(map(is_numeral, cells)) for cells in columns)
    return fits and len(first) > 1 and any(2 * numerals > len(rows) for numerals in counted)


def _is_one_column_of_decimals(lines: list[str]) -> bool:
    """A name directly above numbers such as 2,25, as opposed to a title above two columns."""
    body = [line for line in lines[1:] if "," in line or is_numeral(line)]
    is_named = "," not in lines[0] and not is_numeral(lines[0]) and all(lines[:2])
    unquoted = all(re.fullmatch(r"[-+\u2212]?[\d.]*,?\d+", line) for line in body)
    return is_named and any("," in line for line in body) and unquoted


def _regularity(text: str, separator: str) -> int:
    """How many of the first rows split into equally many cells; 0 if hardly any split."""
    rows = [row for row in islice(_reader(text[:1_000_000], separator), ROWS_TO_SNIFF) if row]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) if widths and 2 * widths.total() >= min(len(rows), 4) else 0


def from_memory(source: Any) -> Grid:
    """Return the grid of a DataFrame, a Series, a dict, a list of dicts, or an array."""
    if isinstance(source, dict) and all(np.isscalar(value) for value in source.values()):
        source = pd.Series(source)
    if isinstance(source, list | tuple) and all(isinstance(item, str) for item in source):
        source = pd.Series(source, name="category")
    elif isinstance(source, list) and all(isinstance(item, dict) for item in source):
        source = pd.json_normalize(source)
    if isinstance(source, pd.Series) and not _counts_rows(source.index):
        source = source.to_frame().T.reset_index(drop=True)
    try:
        is_table = isinstance(source, pd.DataFrame | pd.Series | dict)
        frame = pd.DataFrame(source if is_table else np.atleast_2d(source), copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot read this {type(source).__name__} as a table: {error}") from None
    has_header = not _counts_rows(frame.columns) or frame.columns.name is not None
    has_index = not _counts_rows(frame.index)
    if not has_header:
        frame = frame.set_axis(range(1, frame.shape[1] + 1), axis=1)
    levels = enumerate(frame.index.names if has_index else ())
    columns = [Column.of(clean(name), frame.index.get_level_values(at)) for at, name in levels]
    for name, cells in frame.items():
        columns.append(Column.of(str(name) if isinstance(name, tuple) else clean(name), cells))
    return Grid(columns, np.arange(1, len(frame) + 1), has_header=has_header, has_index=has_index)


def _counts_rows(index: pd.Index) -> bool:
    """Whether these are pandas's own positions, perhaps filtered or shuffled, and not labels."""
    return index.name is None and pd.api.types.is_integer_dtype(index)
