"""Splits text into cells, having worked out its separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from zoo.data.labels import is_numeral, revived
from zoo.errors import InputError
from zoo.readers.tables.rows import ROWS_TO_SNIFF, Rows
from zoo.readers.tables.text import MAX_BYTES

_CHARACTERS_TO_SNIFF = 1_000_000
_STRAY_QUOTE_AMONG_TABS = re.compile(r'(^|\t)"[^"\t\n]*("[^"\t\n]|\t|$)', re.M)


def rows_of(text: str, *, header: bool | None) -> Rows:
    """Return the cells of delimited text. `header` is the flag of that name."""
    lines = [line.strip() for line in text[:_CHARACTERS_TO_SNIFF].split("\n")[:ROWS_TO_SNIFF]]
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint
        separator = declared[1]
        text = text[declared.end() - 1 :]  # the line stays, blank, so that rows keep their numbers
    elif is_aligned_with_spaces(lines):
        separator = " "
        text = re.sub(r"(?m) +$|^ *# +", lambda padding: padding[0].strip(), text)
    elif header is not False and is_one_column_of_decimals(lines):
        separator = ";"
    else:
        separator = most_regular_separator(text)
    return Rows(_split(text, separator), separator)


def is_aligned_with_spaces(lines: list[str]) -> bool:
    """Say whether every row has as many words as the first, and some column of them is numbers."""
    start = next((place for place, line in enumerate(lines) if line and line[0] != "#"), 0)
    lines = [line for line in lines[start:] if line]
    if len(lines) < 2 or re.search(r"[\t;,|]", lines[0]) or re.search(r"[\t;|]", lines[-1]):
        return False
    first, *rows = (re.findall(r'"[^"]*"|\S+', line) for line in lines)
    widths = {len(row) for row in rows}
    is_from_r = widths == {len(first) + 1} and first[0].startswith('"')  # with unnamed row labels
    columns = zip(*rows, strict=False)
    has_numbers = any(2 * sum(map(is_numeral, cells)) > len(rows) for cells in columns)
    return (widths == {len(first)} or is_from_r) and len(first) > 1 and has_numbers


def is_one_column_of_decimals(lines: list[str]) -> bool:
    """Say whether a name is directly above numbers such as 2,25, unlike a title above pairs."""
    body = [line for line in lines[1:] if "," in line or is_numeral(line)]
    is_named = "," not in lines[0] and not is_numeral(lines[0]) and all(lines[:2])
    are_decimals = all(re.fullmatch(r"[-+\u2212]?[\d.]*,?\d+", line) for line in body)
    return is_named and any("," in line for line in body) and are_decimals


def most_regular_separator(text: str) -> str:
    """Return the separator that splits most rows alike. A comma loses ties: it may be decimal."""

    def rank(separator: str) -> tuple[int, bool]:
        regularity = _regularity(text, separator)
        return regularity, regularity > 0 and separator != ","

    return max(",\t;|", key=rank)


def _regularity(text: str, separator: str) -> int:
    """Return how many of the first rows split into equally many cells; 0 if hardly any split."""
    reader = _csv_reader(text[:_CHARACTERS_TO_SNIFF], separator, strict=False)
    rows = [row for row in islice(reader, ROWS_TO_SNIFF) if row]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) if widths and 2 * widths.total() >= min(len(rows), 4) else 0


def _split(text: str, separator: str) -> list[list[str]]:
    unpadded = re.sub(rf'" +(?=[{re.escape(separator)}\n]|$)', '"', text)
    rows: list[list[str]] = []
    try:
        # Strict, or an open quotation mark would swallow the rest of the file unnoticed.
        rows.extend(_csv_reader(unpadded, separator, strict=True))
    except csv.Error as error:
        message = f"Row {len(rows) + 1}: a quotation mark is out of place ({error})."
        raise InputError(message) from None
    has_inert_labels = re.search(r"'[=+\-@]", text)
    return [list(map(revived, row)) for row in rows] if has_inert_labels else rows


def _csv_reader(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_BYTES)
    # In tab-separated text a quotation mark is usually just a character, left open or not.
    is_unquoted = separator == "\t" and _STRAY_QUOTE_AMONG_TABS.search(text)
    quoting: Any = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL
    stream = io.StringIO(text)
    return csv.reader(
        stream, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting
    )
