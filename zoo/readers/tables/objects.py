"""Loads JSON, Parquet and Stata files, which hold objects rather than rows laid out by hand."""

import io
import json
import re
import struct
from pathlib import Path
from typing import Any

import pandas as pd

from zoo.datasets import as_input
from zoo.errors import InputError, legible

_NOT_SPACE = re.compile(r"\S")
# An escaped backslash, a pair of surrogates, or one alone: half an emoji, where a text was cut.
_ESCAPE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.I)


def from_json(text: str) -> Any:
    """Return the one value in the text, or a list of them if several follow one another."""
    text = _ESCAPE.sub(r"\1", text)
    decoder = json.JSONDecoder()
    values = []
    position = 0
    while start := _NOT_SPACE.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, start.start()) + 1
            raise InputError(f"Line {line} does not begin a JSON value: {error}") from None
        values.append(value)
    return values[0] if len(values) == 1 else values


def from_json_lines(text: str) -> Any:
    """As `from_json`, but a lone object is a table of one row."""
    value = from_json(text)
    return [value] if isinstance(value, dict) else value


def from_parquet(path: Path) -> pd.DataFrame:
    """Return the table in a Parquet file."""
    name = str(as_input(path))
    try:
        if legible(name) != name:  # Arrow opens only UTF-8 names
            return pd.read_parquet(io.BytesIO(path.read_bytes()))
        return pd.read_parquet(path)
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None


def from_stata(path: Path) -> pd.DataFrame:
    """Return the table in a Stata file, with its value labels in place of their codes."""
    try:
        table = pd.read_stata(as_input(path))
    except (OSError, ValueError, LookupError, EOFError, StopIteration, struct.error) as error:
        raise InputError(f"Cannot read {path} as a Stata file: {error}") from None
    # Stata's default type has single precision, in which 0.1 would show as 0.10000000149.
    single = table.select_dtypes("float32").columns
    return table.astype(dict.fromkeys(single, str)).astype(dict.fromkeys(single, float))
