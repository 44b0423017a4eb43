"""Errors that are the input's doing, and so are shown without a traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data or the options cannot be used; the message says why and what to do."""


class NoExactAnswer(InputError):
    """The problem is beyond the range of the model's oracle."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return an error for a misspelt name that offers the nearest known one."""
    known = list(known)
    if nearest := get_close_matches(name.lower(), known, n=1):
        return InputError(f"There is no {kind} {name!r}. Did you mean {nearest[0]!r}?")
    return InputError(f"There is no {kind} {name!r}. Choose from: {listed(known, 12)}.")


def legible(text: str) -> str:
    """Return text that can be saved, though it has a file's name that is not UTF-8.

    Python holds each stray byte of such a name as a lone surrogate; it is spelt out, as in `\\xe9`.
    """
    return re.sub("[\udc80-\udcff]", lambda byte: f"\\x{ord(byte[0]) - 0xDC00:02x}", text)


def listed(names: Iterable[object], most: int = 5) -> str:
    """Return the first few names, for a message."""
    names = [str(name) for name in names]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
