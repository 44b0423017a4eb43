"""Tells which columns of a table of counts are labels, which are counts, and which are neither."""

import math
import re
from shlex import quote

import numpy as np
import pandas as pd

from zoo.errors import InputError, listed
from zoo.readers.tables import names
from zoo.readers.tables.cells import MISSING, Column, Grid
from zoo.readers.tables.numbers import AMBIGUOUS, counts_up, is_percent, last_place, values_of
from zoo.readers.tables.reader import row_names

_LINEAGE = re.compile(
    r"(\w__[^;|]*[;|]\s*)+.*|(Bacteria|Archaea|Eukaryota|Fungi)[;|].*|(z?OTU|ASV)_?\d+"
)


def tell_rows_apart(keys: list[Column]) -> bool:
    return (
        bool(keys) and not pd.DataFrame(dict(enumerate(c.codes for c in keys))).duplicated().any()
    )


def are_crossed(keys: list[Column], fill: float = 0.6) -> bool:
    """Say whether the rows are most of the combinations of these columns' values, once each."""
    if not 1 < len(keys) < 8 or not all(key.repeats and len(key.texts) > 1 for key in keys):
        return False
    combinations = math.prod(len(key.texts) for key in keys)
    return len(keys[0].codes) >= fill * combinations and tell_rows_apart(keys)


def is_measured(grid: Grid, column: Column) -> bool:
    """Say whether the column is percentages or mostly fractions, and so cannot be counts."""
    if not column.holds_numbers or not re.search("[.,%]", "".join(column.texts)):
        return False
    values = values_of(grid, column)
    odd = (np.isfinite(values) & (values != np.floor(values))) | is_percent(column)
    return odd.sum() >= max(2, len(odd) / 2) and not column.matching(AMBIGUOUS)[odd].all()


def _follows(values: np.ndarray, exact: np.ndarray) -> bool:
    is_close = np.allclose(values, exact, rtol=0, atol=0.501 * last_place(values))
    return bool(is_close and np.isfinite(values).all() and np.ptp(values) > 5 * last_place(values))


def is_share(grid: Grid, column: Column, count: Column) -> bool:
    """Say whether the column is the counts' shares or running total, overall or within a label."""
    values, counts = values_of(grid, column), pd.Series(values_of(grid, count))
    for codes in [np.zeros(len(values)), *(c.codes for c in grid.columns[:8] if c.repeats)]:
        total, running = counts.groupby(codes).transform("sum"), counts.groupby(codes).cumsum()
        shares = [scale * part / total for scale in (1, 100) for part in (counts, running)]
        if any(_follows(values, share.to_numpy()) for share in [*shares, running]):
            return True
    return False


def row_label(grid: Grid) -> Column | None:
    """Return the column that labels the rows of a wide table, if it has one."""
    first, size = grid.columns[0], len(grid.lines)
    # A lone word among the counts of a single row is a slip, and so is a number among words.
    usable = [c for c in grid.columns if c.holds_numbers or (size > 1 and not c.numeric.any())]
    usable = [c for c in [first, *usable] if not c.holds_numbers or len(grid.columns) > 2]
    if label := row_names(grid, usable, least=1):
        return label
    if grid.keeps(first.name):
        return None
    words = [c for c in usable if not c.holds_numbers and len(c.texts) > 1 and not c.is_remarks]
    if grid.has_index or names.is_label(first.name) or not (first.holds_numbers or words):
        return first
    if words or size < 2 or not (first.numeric.all() and (grid.has_header or grid.separator)):
        return next(iter(words), None)
    steps = np.diff(values_of(grid, first).clip(-1e18, 1e18))
    evenly = len(set(steps)) == 1 and (size > 2 or steps[0] == 1)
    is_rising = (steps > 0).all() and (size >= 5 or evenly)
    if is_rising and (len(grid.columns) > 2 or (grid.has_header and size > 2)):
        grid.ask(
            f"The column {first} ({listed(first.cells, 3)}) could be labels or counts.",
            f"Give --group {first.name!r} if it labels the groups, --layout long if it names the "
            "categories, or --no-group if it holds counts.",
        )
    return None


def keep_only_counts(grid: Grid, spared: list[Column | None], of_words: bool = False) -> None:
    """Leave out the columns of a wide table that are not counts, and ask about doubtful ones."""
    size, others = len(grid.lines), [column for column in grid.columns if column not in spared]
    numeric = [column for column in grid.columns if column.holds_numbers and column != spared[0]]
    measured = {column for column in numeric if is_measured(grid, column)}
    has_gaps = any(column.blank.any() and not column.blank.all() for column in numeric)
    few = {c: values_of(grid, c).clip(-1e18, 1e18) for c in numeric[:20] if c not in measured}
    is_small = any(np.median(values) < 1000 for values in few.values())
    for column in (column for column in others if not grid.keeps(column.name)):
        is_words = not (column.holds_numbers or column.numeric.any() or column.among(MISSING).all())
        is_id = (not column.name or names.is_id(column.name)) and column.is_unique
        values, doubt = values_of(grid, column), ""
        parts = [each for other, each in few.items() if other is not column]
        is_derived = len(numeric) <= 20 and len(parts) > 1 and _is_derived(values, np.array(parts))
        if column.is_remarks or (is_words and size > 1):
            grid.leave_out(column, "words are not counts")
        elif size < 2 or len(numeric) < 2:
            continue
        elif column in measured and (is_derived or len(numeric) > 10 * len(measured)):
            grid.leave_out(column, "fractions and percentages are not counts")
        elif column.blank.all() and len(numeric) > 2 and not has_gaps:
            grid.leave_out(column, "it is empty; see --keep")
        elif is_id and (not of_words or counts_up(grid, column)):
            grid.leave_out(column, "ids are not counts; see --keep")
        elif is_derived:
            doubt = "the mean or a percentage of the others"
        elif is_small and ((values >= 1900) & (values <= 2100)).all():
            doubt = "years"
        elif counts_up(grid, column) and size >= (3 if values[0] > 99 else 6):
            doubt = "ids"
        elif len(parts) > 1 and values.min() > max(9999, 500 * np.max(parts)):
            doubt = "dates or codes"
        elif len(numeric) <= 20 and not of_words and names.is_fact(column.name):
            doubt = "a fact about each row"
        if doubt and grid.has_header:
            name = quote(column.name)
            flags = f"Give --ignore {name}, or --keep {name} if it holds counts."
            grid.ask(f"The column {column} ({listed(column.cells, 3)}) could be {doubt}.", flags)


def _is_derived(values: np.ndarray, parts: np.ndarray) -> bool:
    """Whether the values are the mean of these columns, or the share of one of them."""
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = parts / parts.sum(axis=0)
        return any(_follows(values, each) for each in [parts.mean(axis=0), *shares, *100 * shares])


def ask_about_trials(grid: Grid, table: np.ndarray, categories: tuple[str, ...]) -> list[str]:
    """Ask whether a count that is never below the rest is the trials, or return a notice."""
    rest = table.sum(axis=1, keepdims=True) - table
    for at in np.flatnonzero((table >= rest).all(axis=0) & rest.any(axis=0))[::-1]:
        name, size, n, k = categories[at], len(table), table[:, at], rest[:, at]
        if grid.keeps(name) or grid.is_new or not grid.has_header:
            continue
        # Trials are set by design, so they vary less than counts do, or are reached exactly.
        is_steady = n.var() < min(k.var(), (n + k).var(), n.mean() / 4) and size > 2 + (n.var() > 0)
        is_reached = size >= 8 and ((n == k) & (n > 2)).sum() >= max(2, size / 10) and (n > k).any()
        doubt = f"The column {name!r} is never below the rest of its row."
        if names.is_trials(name) or (
            len(categories) == 2 and len(set(k)) > 2 and (is_steady or is_reached)
        ):
            raise InputError(
                f"{doubt} Give --trials {quote(name)} if it is the number of trials, or "
                f"--keep {quote(name)} if it is a category of its own."
            )
        if len(categories) == 2 and size > 1:
            return [f"{doubt} It was read as a category; if it is the trials, see --trials."]
    return []


def ask_about_taxa(grid: Grid) -> None:
    """Tables of taxa usually have the samples, which are the groups, in their columns."""
    corner = grid.columns[0].name
    doubt = "The rows may be taxa, and the columns samples."
    has_lineage = any(
        names.is_lineage(c.name) or c.matching(_LINEAGE).mean() > 0.5
        for c in grid.columns
        if not c.holds_numbers
    )
    if has_lineage or (names.is_taxon(corner) and re.match("(?i)#?(otu|asv)", corner)):
        grid.ask(doubt, "Give --transpose if each column is a group, or else --no-transpose.")
    elif names.is_taxon(corner) and len(grid.columns) > 4:
        grid.notes.append(f"{doubt} Each row was read as a group; see --transpose.")
