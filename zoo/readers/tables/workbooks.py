"""Loads one sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from pathlib import Path
from typing import Any

from zoo.contract.notes import quoting
from zoo.data.labels import clean, is_numeral
from zoo.datasets import as_input
from zoo.errors import InputError, listed, unknown
from zoo.readers.tables.cells import NO_STORED_VALUE
from zoo.readers.tables.rows import ROWS_TO_SNIFF, Rows

type Sheet = list[list[Any]]


def rows_of(path: Path, wanted: str | None, notes: list[str], *, is_new: bool) -> Rows:
    """Return the cells of one sheet, with errors and unevaluated formulas as text.

    It is the `wanted` sheet, which new data need not have, or else the first that is visible and
    has anything on it.
    """
    sheets = _candidate_sheets(path, wanted, is_new=is_new)
    if not sheets:
        return Rows([])
    if first_looks_like_notes(list(sheets.values())):
        raise InputError(f"Which of the sheets {listed(sheets)} holds the data? Give --sheet.")
    name, *others = sheets
    if others:
        quote = f", and not {listed(others)}"
        notes.append(quoting(f"Read the sheet {name!r}", quote, "; see --sheet."))
    rows = [[getattr(cell, "value", cell) for cell in row] for row in sheets[name]]
    is_stale = _asks_for_recalculation(path)
    _mark_unevaluated(rows, _formulas(path, name, is_stale=is_stale), is_stale=is_stale)
    return Rows(rows)


def first_looks_like_notes(sheets: list[Sheet]) -> bool:
    """Say whether the first sheet has hardly any numbers, and another has more, or more cells."""
    filled = [
        [clean(cell) for row in sheet[:ROWS_TO_SNIFF] for cell in row if cell] for sheet in sheets
    ]
    numbers = [sum(map(is_numeral, cells)) for cells in filled]
    return numbers[0] < 3 and (numbers[0] < max(numbers) or max(filled, key=len) != filled[0])


def _candidate_sheets(path: Path, wanted: str | None, *, is_new: bool) -> dict[str, Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets: dict[str, Sheet] = {}
    try:
        with as_input(path).open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            named = [name for name in book.sheet_names if clean(name) == wanted][:1]
            if wanted and not named and not is_new:
                raise unknown("sheet", wanted, book.sheet_names)
            visible = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            ]
            for name in named or visible:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                if sheet.end:
                    sheets[name] = sheet.to_python(
                        skip_empty_area=False, preserve_errors=True, empty_as_none=True
                    )
    except (CalamineError, OSError) as error:
        raise InputError(f"Cannot read {path} as a spreadsheet: {error}") from None
    return sheets


def _mark_unevaluated(rows: Sheet, formulas: list[Any], *, is_stale: bool) -> None:
    """A formula that was never evaluated shows as empty, which would pass for a 0.

    In a workbook that `is_stale` it may show as 0 itself, as then do all those in its column.
    """
    for cell in formulas:
        rows += [[] for _ in range(cell.row - len(rows))]
        row = rows[cell.row - 1]
        row += [None] * (cell.column - len(row))
    computed = {cell.column for cell in formulas if rows[cell.row - 1][cell.column - 1]}
    for cell in formulas:
        row = rows[cell.row - 1]
        if row[cell.column - 1] is None or (is_stale and cell.column not in computed):
            row[cell.column - 1] = f"={str(cell.value)[1:20]} {NO_STORED_VALUE}"


def _is_xlsx(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm") and zipfile.is_zipfile(path)


def _asks_for_recalculation(path: Path) -> bool:
    """Say whether the program that wrote the workbook left its formulas for a spreadsheet."""
    if not _is_xlsx(path):
        return False
    with zipfile.ZipFile(path) as parts:
        books = (parts.read(part) for part in parts.namelist() if part.endswith("workbook.xml"))
        return any(re.search(rb'fullCalcOnLoad="(1|true)"', xml) for xml in books)


def _formulas(path: Path, sheet: str, *, is_stale: bool) -> list[Any]:
    """Return the cells with formulas, if any may lack a value. The XML is quick to tell that."""
    if not _is_xlsx(path):
        return []
    doubtful = rb"</f>|<f [^>]*/>" if is_stale else rb"(</f>|<f [^>]*/>)(?!<v>[^<])"
    with zipfile.ZipFile(path) as parts:
        sheets = (parts.read(part) for part in parts.namelist() if "worksheets/" in part)
        if not any(re.search(doubtful, xml) for xml in sheets):
            return []
    from openpyxl import load_workbook

    with path.open("rb") as file:
        rows = load_workbook(file, read_only=True)[sheet].iter_rows()
        return [cell for row in rows for cell in row if cell.data_type == "f"]
