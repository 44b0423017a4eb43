"""How surely a row or a column is a summary of the others, and not data.

A match with a sum or a mean is weighed by the odds against its happening by accident: a row of
large numbers that equals the sum in four columns proves more than a 3 under a 1 and a 2.
"""

from enum import IntEnum
from shlex import quote

from zoo.readers.tables.cells import Grid

SUSPICIOUS_ODDS = 12
"""At these odds against an accident, the user is asked."""
CONVINCING_ODDS = 100
"""At these, the row or column is left out. A match in a single cell needs their square."""


class Verdict(IntEnum):
    """From surely data to surely not."""

    USUAL = 0  # its label is like the others', or the user keeps it
    PLAIN = 1  # nothing speaks for or against it
    STATISTIC = 2  # it matches a statistic of the others, as any row might by accident
    DOUBTFUL = 3
    SUMMARY = 4
    TOTAL = 5  # which also proves that the rows it leaves out are no data


def verdict_by_odds(parts: int, cells: int, odds: float) -> Verdict:
    """Judge a match, in so many cells, with the sum or mean of so many parts."""
    if parts < 2 or odds < SUSPICIOUS_ODDS or (parts, cells) == (2, 1):
        return Verdict.STATISTIC
    convincing = CONVINCING_ODDS**2 if cells == 1 else CONVINCING_ODDS
    return Verdict.SUMMARY if odds >= convincing and max(parts, cells) >= 3 else Verdict.DOUBTFUL


def ask_if_summary(grid: Grid, what: str, label: str) -> None:
    """Ask about the row, column, group or category (which is `what`) that has this label."""
    flags = f"Give --ignore {quote(label)} if it is, or --keep {quote(label)} if not."
    grid.ask(f"The {what} {label!r} could be a summary of the others.", flags)
