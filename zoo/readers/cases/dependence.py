"""Finds numeric columns that follow from others, and numbers that may be codes for missing."""

import re

import numpy as np

from zoo.errors import listed
from zoo.readers.tables.numbers import last_place

_ROWS_TO_FIT = 2000


def dependent_columns(columns: dict[str, np.ndarray]) -> dict[str, str]:
    """Return those that are constant or linear in the others, up to rounding, and say how.

    A direction with no variance would reward large clusters without limit.
    """
    found: dict[str, str] = {}
    free: dict[str, np.ndarray] = {}
    for name, values in columns.items():
        seen = values[~np.isnan(values)]
        twins = [n for n, other in free.items() if np.array_equal(values, other, equal_nan=True)]
        if len(seen) != 1 and (not len(seen) or np.ptp(seen) == 0):
            found[name] = "it is constant"
        elif twins:
            found[name] = f"it repeats {twins[0]!r}"
        elif weights := _relation(values, free):
            added = [other for other, weight in weights.items() if weight > 0]
            is_sum = np.allclose(np.abs([*weights.values()]), 1, atol=0.05) and len(weights) > 1
            if is_sum and len(added) == 1 and np.quantile(seen, 0.3) >= 0:
                free[name], name = values, added[0]  # a total that came before its parts
                weights = {n: 1 for n in [*weights, next(reversed(free))] if n != name}
                del free[name]
            how = "follows from {}" if len(weights) > 1 else "repeats {} in other units"
            found[name] = "it " + how.format(listed(map(repr, weights)))
        else:
            free[name] = values
    return found


def _relation(values: np.ndarray, others: dict[str, np.ndarray]) -> dict[str, float]:
    """The weights by which other columns give this one, or nothing if none do."""
    rows = slice(None, None, len(values) // _ROWS_TO_FIT + 1)
    table = np.column_stack([column[rows] for column in (*others.values(), values)])
    table = table[~np.isnan(table).any(axis=1)]
    spare = len(table) - len(others) - 1
    if not others or spare < 3 or not (sds := table.std(axis=0))[-1]:
        return {}
    scaled = (table - table.mean(axis=0)) / np.where(sds, sds, 1)
    weights = np.linalg.lstsq(scaled[:, :-1], scaled[:, -1])[0]
    error = np.linalg.norm(scaled[:, :-1] @ weights - scaled[:, -1]) / np.sqrt(spare)
    units = np.array([last_place(column) for column in table.T]) / np.where(sds, sds, np.inf)
    rounding = np.linalg.norm(units * [*weights, 1]) / np.sqrt(12)
    # Few values, or few rows, would let merely correlated columns pass.
    is_varied = spare >= 8 and len(np.unique(table[:, -1])) > 6
    is_rounded = is_varied and error < min(rounding * (1 + 2 / np.sqrt(spare)), 0.2)
    if error > 1e-6 and not is_rounded:
        return {}
    terms = zip(others, weights, sds, strict=False)
    return {name: w * sds[-1] / sd for name, w, sd in terms if abs(w) > max(error, 1e-6)}


def sentinel(values: np.ndarray) -> str | None:
    """Return a number such as -999 that lies far from all the rest, if there is one."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 4:
        return None
    for value, rest in ((distinct[0], distinct[1:]), (distinct[-1], distinct[:-1])):
        is_far = np.abs(rest - value).min() > np.ptp(rest) * (0.5 if value < 0 < rest[0] else 2)
        is_code = re.fullmatch(r"-?9+[78]?(\.9+)?|-1", text := f"{value:.12g}")
        if is_far and (is_code or (value % 1 == 0 and (values == value).sum() > 2 and value)):
            return text
    return None
