"""Users' labels as text: cleaning them, matching them, and keeping them text in a spreadsheet."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

TOKEN_BREAK = "\x1f"
"""Follows each token of a cell that held a list."""
NUMERAL = re.compile(
    r"[-+\u2212]?[$€£]?(\d{1,3}([\s,.'\u2019_]\d{3})+|\d+|(?=[.,]\d))([.,]\d*)?"
    r"([eE][-+]?\d+)?\s?[%€]?"
)
"""A sign, a currency, digits with any marks for thousands, decimals, an exponent and a unit."""


def clean(cell: Any) -> str:
    """Return a cell's text, without stray spaces, and the same however its accents were typed."""
    if isinstance(cell, str):
        text = cell if cell.isascii() else cell.encode(errors="ignore").decode()  # half an emoji
        return unicodedata.normalize("NFC", text.replace("\0", "").strip())
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, list | tuple | np.ndarray) and all(isinstance(item, str) for item in cell):
        return "".join(token + TOKEN_BREAK for token in map(clean, cell) if token)
    return "" if pd.api.types.is_scalar(cell) and pd.isna(cell) else str(cell)


def is_numeral(text: str) -> bool:
    """Say whether this looks like a number, in any convention of separators."""
    return bool(NUMERAL.fullmatch(text))


def natural_key(label: str) -> list[str | float]:
    """Return a key by which labels sort by the numbers in them, so that 5 mg is before 10 mg."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", label.casefold())
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def inert(label: str) -> str:
    """Return a label that no spreadsheet takes for a formula. `revived` undoes it."""
    return f"'{label}" if re.match(r"'*[=+\-@]", label) and not is_numeral(label) else label


def revived(text: str) -> str:
    """Return a label without the apostrophe that `inert` put before it."""
    return text[1:] if re.match(r"'+[=+\-@]", text) else text


def spelling_key(text: str) -> str:
    """Return what spellings of one label share: `red` for Red, RED and `red.`, and `2` for 2.0.

    Case is left alone where it may be a code, as in the genotypes AA, Aa and AaBb.
    """
    text = re.sub(r"(?<=[^\W\d]{2})\.$|(?<=\d)\.0$", "", unicodedata.normalize("NFKC", text))
    is_word = len(text) > 2 or text.lower() == "no"
    has_usual_case = text in (text.upper(), text.title(), text.capitalize())
    return text.lower() if is_word and has_usual_case else text
