"""Tells which columns of a table of counts are labels, which are counts, and which are neither."""

import math
import re
from shlex import quote

import numpy as np
import pandas as pd

from zoo.data.tables import names
from zoo.data.tables.cells import MISSING, Column, Grid
from zoo.data.tables.numbers import AMBIGUOUS, counts_up, is_percent, last_place, values_of
from zoo.errors import InputError, listed

_ROWS_THAT_PROVE_NUMBERING = 5
_LINEAGE = re.compile(r"(\w__[^;|]*[;|]\s*)+.*|(Bacteria|Archaea|Eukaryota|Fungi)[;|].*")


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
    close = np.abs(values - exact) <= 0.501 * last_place(values)
    return bool(close.all()) and np.ptp(values) > 5 * last_place(values)


def is_share(grid: Grid, column: Column, count: Column) -> bool:
    """Say whether the column is the counts' shares or running total, overall or within a label."""
    values, counts = values_of(grid, column), pd.Series(values_of(grid, count))
    for codes in [np.zeros(len(values)), *(c.codes for c in grid.columns[:8] if c.repeats)]:
        total, running = counts.groupby(codes).transform("sum"), counts.groupby(codes).cumsum()
        shares = [scale * part / total for scale in (1, 100) for part in (counts, running)]
        if any(_follows(values, share.to_numpy()) for share in [*shares, running]):
            return True
    return False


def row_label(grid: Grid, ask: bool = True) -> Column | None:
    """Return the column that labels the rows of a wide table, if it has one."""
    first, size = grid.columns[0], len(grid.lines)
    is_named = grid.has_header and names.is_label(first.name) and not grid.keeps(first.name)
    words = [c for c in grid.columns if not c.holds_numbers and not c.numeric.any()]
    words = [c for c in words if size > 1 or c is first or names.is_label(c.name)]
    unique = sorted(
        (c for c in words if c.is_unique), key=lambda c: (not names.is_label(c.name), c.is_remarks)
    )
    only_numbers = first.holds_numbers and (not first.name or names.is_id(first.name))
    if grid.has_index or (is_named and first.is_unique and not (only_numbers and unique)):
        return first
    ids = [
        c for c in grid.columns if names.is_id(c.name) and c.is_unique and not grid.keeps(c.name)
    ]
    if labels := [c for c in unique if not c.is_remarks] + ids + unique:
        return labels[0]
    if is_named or not (first.holds_numbers or first.is_remarks):
        return first
    words = [column for column in words if len(column.texts) > 1 and not column.is_remarks]
    if words and not counts_up(grid, first):
        return words[0]
    from_file = grid.has_header or grid.separator
    if not (from_file and size > 1 and first.numeric.all()) or grid.keeps(first.name):
        return None
    ids = values_of(grid, first).clip(-1e18, 1e18)
    numbering = ids.min() <= 1 and np.array_equal(np.sort(ids), ids.min() + np.arange(size))
    if numbering and size >= _ROWS_THAT_PROVE_NUMBERING and len(grid.columns) > 2:
        return first
    steps = np.diff(ids)
    evenly = len(set(steps)) == 1 and (size > 2 or steps[0] == 1)
    rising = (steps > 0).all() and (size >= _ROWS_THAT_PROVE_NUMBERING or evenly)
    if ask and (numbering or rising) and (len(grid.columns) > 2 or (grid.has_header and size > 2)):
        grid.ask(
            f"The column {first} ({listed(first.cells, 3)}) could be labels or counts.",
            f"Give --group {first.name!r} if it labels the groups, --layout long if it names the "
            "categories, or --no-group if it holds counts.",
        )
    return None


def keep_only_counts(grid: Grid, spared: list[Column | None], of_words: bool = False) -> None:
    """Leave out the columns of a wide table that are not counts, and ask about doubtful ones."""
    size, others = len(grid.lines), [column for column in grid.columns if column not in spared]
    whole = [c for c in grid.columns if c.holds_numbers and not is_measured(grid, c)]
    for column in (column for column in others if not grid.keeps(column.name)):
        is_words = not column.holds_numbers and not column.numeric.any()
        if is_words and not column.among(MISSING).all() and (size > 1 or column.is_remarks):
            grid.leave_out(column, "words are not counts")
        elif column.is_remarks and 2 * column.numeric.sum() < size and size > 1:
            grid.leave_out(column, "words are not counts")
        elif len(whole) > 1 and is_measured(grid, column):
            grid.leave_out(column, "fractions and percentages are not counts")
        elif (not column.name or names.is_id(column.name)) and column.is_unique and size > 1:
            if not of_words or counts_up(grid, column):
                grid.leave_out(column, "ids are not counts; see --keep")
    counts = [column for column in grid.columns if column in others and column.holds_numbers]
    if len(counts) < 3 or not grid.has_header:
        return
    few = len(counts) <= 20
    table = np.column_stack([values_of(grid, c) for c in counts[:20]]).clip(-1e18, 1e18)
    typical = np.median(np.nan_to_num(table))
    for column in (column for column in counts if not grid.keeps(column.name)):
        values = values_of(grid, column)
        rest = np.nansum(table, axis=1) - values
        with np.errstate(invalid="ignore", divide="ignore"):
            derived = [rest / (len(counts) - 1), *(100 * table.T / np.where(rest, rest, np.nan))]
        if few and size > 1 and any(_follows(values, each) for each in derived):
            kind = "the mean or a percentage of the others"
        elif ((values >= 1900) & (values <= 2100)).all() and typical < 1000 and size > 1:
            kind = "years"
        elif counts_up(grid, column) and size >= (3 if values[0] > 99 else 6):
            kind = "ids"
        elif few and not of_words and size > 1 and re.fullmatch("(?i)age|year", column.name):
            kind = f"each row's {column.name}"
        else:
            continue
        name = quote(column.name)
        flags = f"Give --ignore {name}, or --keep {name} if it holds counts."
        grid.ask(f"The column {column} ({listed(column.cells, 3)}) could be {kind}.", flags)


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
        if len(categories) == 2 and size > 2:
            return [f"{doubt} It was read as a category; if it is the trials, see --trials."]
    return []


def ask_about_taxa(grid: Grid) -> None:
    """Tables of taxa usually have the samples, which are the groups, in their columns."""
    corner = grid.columns[0].name
    doubt = "The rows may be taxa, and the columns samples."
    has_lineage = any(
        c.matching(_LINEAGE).mean() > 0.5 for c in grid.columns if not c.holds_numbers
    )
    if has_lineage or (names.is_taxon(corner) and re.match("(?i)#?(otu|asv)", corner)):
        grid.ask(doubt, "Give --transpose if each column is a group, or else --no-transpose.")
    elif names.is_taxon(corner) and len(grid.columns) > 4:
        grid.notes.append(f"{doubt} Each row was read as a group; see --transpose.")
