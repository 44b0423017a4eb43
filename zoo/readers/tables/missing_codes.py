"""Finds numbers, such as -99 or 998 and 999, that stand for a missing value."""

import re
from collections.abc import Callable
from shlex import quote

import numpy as np

from zoo.errors import InputError

_PLAIN_CODE = re.compile(r"-?9+[6-9](\.9+)?|-?8{3,}|-?7{3,}")
_USUAL_CODE = re.compile(rf"{_PLAIN_CODE.pattern}|-?9(\.9+)?|-[178]|-?(77|88)")
_MOST_CODES = 4


def likely_codes(values: np.ndarray) -> list[str]:
    """Return the numbers at either end that look like codes, and lie far from all the rest."""
    distinct = np.unique(values[np.isfinite(values)])
    low = _leading(distinct, _USUAL_CODE.fullmatch)
    high = _leading(distinct[::-1], _USUAL_CODE.fullmatch)
    # Codes hide each other, so the most that could be codes are set aside first.
    ends = [(below, above) for below in range(low + 1) for above in range(high + 1)]
    for below, above in sorted(ends, key=sum, reverse=True)[:-1]:
        rest = distinct[below : len(distinct) - above]
        codes = [*distinct[:below], *distinct[len(distinct) - above :]]
        if all(_is_far(code, rest) for code in codes):
            return list(map(_text, codes))
    for place in (0, -1) if len(distinct) else ():
        extreme = distinct[place]
        is_repeated_whole = extreme != 0 and extreme % 1 == 0 and (values == extreme).sum() > 2
        if is_repeated_whole and _is_far(extreme, np.delete(distinct, place)):
            return [_text(extreme)]
    return []


def notes_on_codes(
    name: str, values: np.ndarray, *, is_kept: bool, allows_a_stray: bool = False
) -> list[str]:
    """Ask about a plain code in the column of this name, or return a note on a possible one.

    A column that `is_kept` by the user gets neither. Where the model `allows_a_stray` row, a
    positive number that occurs once is only noted.
    """
    codes = [] if is_kept else likely_codes(values)
    if not codes:
        return []
    verb = "are" if len(codes) > 1 else "is"
    doubt = f"In {name!r}, {' and '.join(codes)} {verb} far from every other value"
    flags = " ".join(f"--missing {code}" for code in codes)
    numbers = list(map(float, codes))
    may_be_a_slip = allows_a_stray and numbers[0] > 0 and np.isin(values, numbers).sum() == 1
    if any(map(_PLAIN_CODE.fullmatch, codes)) and not may_be_a_slip:
        raise InputError(
            f"{doubt}, as a code for a missing value would be. Give {flags} if so, or "
            f"--keep {quote(name)} if every number is real."
        )
    return [f"{doubt}, and was read as a number. If it means missing, give {flags}."]


def _text(value: float) -> str:
    return f"{value:.12g}"


def _leading(values: np.ndarray, is_code: Callable[[str], object]) -> int:
    """Return how many of the first values are written like codes."""
    first = values[:_MOST_CODES]
    return next(
        (place for place, value in enumerate(first) if not is_code(_text(value))), len(first)
    )


def _is_far(code: float, rest: np.ndarray) -> bool:
    is_plain = bool(_PLAIN_CODE.fullmatch(_text(code)))
    if len(rest) < (2 if is_plain else 3):
        return False
    is_only_negative = code < 0 <= rest[0] if is_plain else code < 0 < rest[0]
    if is_plain and is_only_negative:
        return True
    return bool(np.abs(rest - code).min() > np.ptp(rest) * (0.5 if is_only_negative else 2))
