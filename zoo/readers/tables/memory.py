"""Makes a grid of an object in memory."""

from typing import Any

import numpy as np
import pandas as pd

from zoo.data.labels import clean
from zoo.errors import InputError
from zoo.readers.tables.cells import Column, Grid


def from_memory(source: Any) -> Grid:
    """Return the grid of a DataFrame, a Series, a dict, a list of dicts, or an array."""
    try:
        frame = _as_frame(source)
    except UnicodeError:
        raise InputError(
            "A cell holds half an emoji, which pandas cannot store. Drop it with "
            "text.encode(errors='ignore').decode()."
        ) from None
    has_header = not is_positions(frame.columns) or frame.columns.name is not None
    has_index = not is_positions(frame.index)
    if not has_header:
        frame = frame.set_axis(range(1, frame.shape[1] + 1), axis=1)
    columns = []
    if has_index:
        for level, name in enumerate(frame.index.names):
            columns.append(Column.of(clean(name), frame.index.get_level_values(level)))
    for name, cells in frame.items():
        columns.append(Column.of(str(name) if isinstance(name, tuple) else clean(name), cells))
    return Grid(columns, np.arange(1, len(frame) + 1), has_header=has_header, has_index=has_index)


def as_one_column(values: Any) -> pd.DataFrame:
    """Return a sequence or a Series as a table's only column, named x if it has no name."""
    series = pd.Series(values)
    return series.to_frame("x" if series.name is None else series.name)


def is_positions(index: pd.Index) -> bool:
    """Say whether these are pandas's own positions, perhaps filtered or shuffled, or labels."""
    return index.name is None and pd.api.types.is_integer_dtype(index)


def _as_frame(source: Any) -> pd.DataFrame:
    """Texts are one column. A sequence of numbers, or of labelled values, is one row."""
    if isinstance(source, dict) and all(np.isscalar(value) for value in source.values()):
        source = pd.Series(source)
    if isinstance(source, list | tuple) and all(isinstance(item, str) for item in source):
        source = pd.Series(source, name="category")
    elif isinstance(source, list) and all(isinstance(item, dict) for item in source):
        source = pd.json_normalize(source)
    if isinstance(source, pd.Series) and not is_positions(source.index):
        source = source.to_frame().T.reset_index(drop=True)
    is_table = isinstance(source, pd.DataFrame | pd.Series | dict)
    try:
        return pd.DataFrame(source if is_table else np.atleast_2d(source), copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot read this {type(source).__name__} as a table: {error}") from None
