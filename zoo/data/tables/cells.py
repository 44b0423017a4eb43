"""What the text of a single cell is."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

_ID_NAME = re.compile(
    r"|#|unnamed: \d+|(.*[ _.-])?(id|index|idx|nr|number)|(?-i:.*[a-z]I[dD])"
    r"|(group|bag|row|subject|subj|participant|experiment|trial|item|case|study|"
    r"site|sample|doc"
    r"|document|year|month|week|day|wave|block|school|clinic|session|"
    r"batch|unit|urn|jar|box|kind|object|label|name)s?([ _.]?no\.?)?",
    re.I,
)


def clean(cell: Any) -> str:
    """A cell's text, without stray spaces, and the same however its accents were typed."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.replace("\0", "").strip())
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return str(cell)


def is_numeral(text: str) -> bool:
    """Whether this looks like a number, in any convention of separators."""
    return bool(re.fullmatch(r"[-+\u2212]?[$€£]?[.,]?\d[\d.,'_\s]*([eE][-+]?\d+)?%?", text))


def spelling_key(text: str) -> str:
    """Case is left alone where it may be a code, as in the genotypes AA, Aa and AaBb."""
    text = re.sub(r"(?<=[^\W\d]{2})\.$|(?<=\d)\.0$", "", unicodedata.normalize("NFKC", text))
    is_word = len(text) > 2 or text.lower() == "no"
    usual = text in (text.upper(), text.title(), text.capitalize())
    return text.lower() if is_word and usual else text


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))
