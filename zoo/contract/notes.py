"""A reader's notes that quote what the fit does not use: shown whole, and saved without that."""

from zoo.errors import legible


class _Quoting(str):
    without_quote: str


def quoting(before: str, quote: str, after: str) -> str:
    """Return the note that these parts make, of which `as_saved` leaves out the quote."""
    note = _Quoting(before + quote + after)
    note.without_quote = before + after
    return note


def as_saved(note: str) -> str:
    """Return a note as a fit keeps it, without any quote of the user's unused cells."""
    return legible(note.without_quote if isinstance(note, _Quoting) else note)
