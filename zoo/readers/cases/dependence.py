"""Finds numeric columns that follow from others."""

import numpy as np

from zoo.errors import listed
from zoo.readers.tables.numbers import last_place

_ROWS_TO_FIT = 2000


def dependent_columns(columns: dict[str, np.ndarray]) -> dict[str, str]:
    """Return those that are constant or linear in the others, up to rounding, and say how.

    A direction with no variance would reward large clusters without limit.
    """
    reasons: dict[str, str] = {}
    independent: dict[str, np.ndarray] = {}
    for name, values in columns.items():
        seen = values[~np.isnan(values)]
        twins = [
            other
            for other in independent
            if np.array_equal(values, independent[other], equal_nan=True)
        ]
        if len(seen) != 1 and (not len(seen) or np.ptp(seen) == 0):
            reasons[name] = "it is constant"
        elif twins:
            reasons[name] = f"it repeats {twins[0]!r}"
        elif coefficients := _relation(values, independent):
            dependent = name
            sources = list(coefficients)
            total = _earlier_total(coefficients)
            if total is not None and np.quantile(seen, 0.3) >= 0:  # keep the parts, not the total
                dependent = total
                sources = [*(source for source in sources if source != total), name]
                independent[name] = values
                del independent[total]
            how = "follows from {}" if len(sources) > 1 else "repeats {} in other units"
            reasons[dependent] = "it " + how.format(listed(map(repr, sources)))
        else:
            independent[name] = values
    return reasons


def _earlier_total(coefficients: dict[str, float]) -> str | None:
    """Return the total, if the coefficients make a column one total less its other parts."""
    added = [name for name, coefficient in coefficients.items() if coefficient > 0]
    is_sum = len(coefficients) > 1 and np.allclose(np.abs([*coefficients.values()]), 1, atol=0.05)
    return added[0] if is_sum and len(added) == 1 else None


def _relation(values: np.ndarray, others: dict[str, np.ndarray]) -> dict[str, float]:
    """Return the coefficients by which other columns give this one, or nothing if none do."""
    rows = slice(None, None, len(values) // _ROWS_TO_FIT + 1)
    table = np.column_stack([column[rows] for column in (*others.values(), values)])
    table = table[~np.isnan(table).any(axis=1)]
    degrees_of_freedom = len(table) - len(others) - 1
    if not others or degrees_of_freedom < 3 or not (sds := table.std(axis=0))[-1]:
        return {}
    scaled = (table - table.mean(axis=0)) / np.where(sds, sds, 1)
    coefficients = np.linalg.lstsq(scaled[:, :-1], scaled[:, -1])[0]
    error = np.linalg.norm(scaled[:, :-1] @ coefficients - scaled[:, -1]) / np.sqrt(
        degrees_of_freedom
    )
    units = np.array([last_place(column) for column in table.T]) / np.where(sds, sds, np.inf)
    rounding = np.linalg.norm(units * [*coefficients, 1]) / np.sqrt(12)
    # Few values, or few rows, would let merely correlated columns pass.
    is_varied = degrees_of_freedom >= 8 and len(np.unique(table[:, -1])) > 6
    is_rounded = is_varied and error < min(rounding * (1 + 2 / np.sqrt(degrees_of_freedom)), 0.2)
    if error > 1e-6 and not is_rounded:
        return {}
    terms = zip(others, coefficients, sds, strict=False)
    return {
        name: coefficient * sds[-1] / sd
        for name, coefficient, sd in terms
        if abs(coefficient) > max(error, 1e-6)
    }
