"""Tells whether the categories are the steps of a scale, and puts them in its order."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from zoo.data.counts import Counts
from zoo.data.labels import clean, spelling_key
from zoo.errors import InputError, listed

_STEPS_OF_A_SCALE = range(3, 12)
_WORD_OF_A_SCALE = re.compile(
    r"\b((dis)?agree|(dis|un)?satisfied|(un)?likely|neutral|never|rarely|sometimes|often|always|poor"
    r"|fair|good|excellent|bad|better|worse|low|medium|high|mild|moderate|severe|stars?|very)\b",
    re.I,
)


def numeric_order(categories: Sequence[str]) -> list[str] | None:
    """Return the categories by their values, if all are numbers."""
    values = pd.to_numeric(np.array(categories, object), errors="coerce").astype(float)
    return [categories[place] for place in values.argsort()] if np.isfinite(values).all() else None


def order_of_whole_numbers(categories: Sequence[str]) -> list[str] | None:
    """Return the categories in order, if they are a few consecutive whole numbers."""
    order = numeric_order(categories)
    if order is None or len(order) not in _STEPS_OF_A_SCALE:
        return None
    values = pd.to_numeric(np.array(order, object)).astype(float)
    return order if values[0] % 1 == 0 and (np.diff(values) == 1).all() else None


def order_of_categorical(source: Any, categories: Sequence[str]) -> list[str] | None:
    """Return the levels of a DataFrame's ordered Categorical, if the categories are among them."""
    if not isinstance(source, pd.DataFrame):
        return None
    for dtype in (source.columns.dtype, *source.dtypes):
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered and len(dtype.categories) > 2:
            levels = list(map(clean, dtype.categories))
            if set(map(spelling_key, categories)) <= set(map(spelling_key, levels)):
                return levels
    return None


def in_order(data: Counts, order: Sequence[str]) -> Counts:
    """Return the counts as steps of this scale. A step that the data lack has counts of 0."""
    keys = list(map(spelling_key, order))
    if len(set(keys)) < len(keys):
        raise InputError("--ordered names a category twice.")
    if absent := [name for name in data.categories if spelling_key(name) not in keys]:
        raise InputError(
            f"--ordered lists every category from lowest to highest, and lacks {listed(absent)}."
        )
    return replace(data.in_categories_of(replace(data, categories=tuple(order))), is_ordered=True)


def may_be_ordered(data: Counts) -> bool:
    """Say whether categories that were not taken in order could well be the steps of a scale.

    They could if they are few, and are worded like ratings or are each row's single answer.
    """
    if data.is_ordered or len(data.categories) not in _STEPS_OF_A_SCALE:
        return False
    worded = sum(bool(_WORD_OF_A_SCALE.search(name.replace("_", " "))) for name in data.categories)
    return worded >= 2 or data.matrix.sum(axis=1).max() <= 1
