"""Tells which columns of a table of counts are labels, which are counts, and which are neither."""

import math
import re
from shlex import quote

import numpy as np
import pandas as pd

from zoo.errors import InputError, listed
from zoo.readers.counts.ranks import leave_out_higher_ranks
from zoo.readers.tables import names
from zoo.readers.tables.cells import COVARIATE, ERROR, MISSING, Column, Grid, series_of
from zoo.readers.tables.numbers import (
    AMBIGUOUS,
    bounded_values_of,
    counts_up,
    is_percent,
    last_place,
    values_of,
)
from zoo.readers.tables.row_labels import labelling_column

_MOST_COLUMNS_TO_COMPARE = 20
_LINEAGE = re.compile(
    r"(\w__[^;|]*[;|]\s*)+.*|(Bacteria|Archaea|Eukaryota|Fungi)[;|].*|(z?OTU|ASV)_?\d+"
)


def tell_rows_apart(keys: list[Column]) -> bool:
    """Say whether no two rows agree in all of these columns."""
    codes = pd.DataFrame({place: key.codes for place, key in enumerate(keys)})
    return bool(keys) and not codes.duplicated().any()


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
    fractions = (np.isfinite(values) & (values != np.floor(values))) | is_percent(column)
    is_mostly_fractions = fractions.sum() >= max(2, len(fractions) / 2)
    return is_mostly_fractions and not column.matching(AMBIGUOUS)[fractions].all()


def _follows(values: np.ndarray, exact: np.ndarray) -> bool:
    """Say whether the values are the exact ones, rounded, and vary enough for that to tell."""
    is_close = np.allclose(values, exact, rtol=0, atol=0.501 * last_place(values))
    return bool(is_close and np.isfinite(values).all() and np.ptp(values) > 5 * last_place(values))


def is_share(grid: Grid, column: Column, count: Column) -> bool:
    """Say whether the column is the counts' shares or running total, overall or within a label."""
    values = values_of(grid, column)
    counts = pd.Series(values_of(grid, count))
    groupings = [label.codes for label in grid.columns[:8] if label.repeats]
    for codes in [np.zeros(len(values)), *groupings]:
        total = counts.groupby(codes).transform("sum")
        running = counts.groupby(codes).cumsum()
        shares = [scale * part / total for scale in (1, 100) for part in (counts, running)]
        if any(_follows(values, share.to_numpy()) for share in [*shares, running]):
            return True
    return False


def is_derived(values: np.ndarray, parts: np.ndarray) -> bool:
    """Say whether the values are the mean of the parts (by part and row), or the share of one."""
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = parts / parts.sum(axis=0)
        derived = [parts.mean(axis=0), *shares, *100 * shares]
        return any(_follows(values, exact) for exact in derived)


def leave_out_remarks(grid: Grid, flagged: list[Column]) -> None:
    """Leave out columns of remarks, but for any that may be needed as groups or categories."""
    for column in grid.other_than(*flagged):
        if not column.is_remarks or grid.keeps(column.name):
            continue
        may_be_groups = column is grid.columns[0] and not names.is_remarks(column.name)
        if len(grid.columns) > 2 and not may_be_groups and not names.is_category(column.name):
            grid.leave_out(column, "it holds remarks; see --keep")


def row_label(grid: Grid) -> Column | None:
    """Return the column that labels the rows of a wide table, if it has one."""
    first = grid.columns[0]
    usable = [column for column in [first, *grid.columns] if _may_label_rows(grid, column)]
    if label := labelling_column(grid, usable, least=1):
        return label
    if grid.keeps(first.name):
        return None
    words = [
        column
        for column in usable
        if not column.holds_numbers and len(column.texts) > 1 and not column.is_remarks
    ]
    if grid.has_index or names.is_label(first.name) or not (first.holds_numbers or words):
        return first
    if words:
        return words[0]
    if rises_like_labels(grid, first):
        grid.ask(
            f"The column {first} ({listed(first.cells, 3)}) could be labels or counts.",
            f"Give --group {first.name!r} if it labels the groups, --layout long if it names the "
            "categories, or --no-group if it holds counts.",
        )
    return None


def _may_label_rows(grid: Grid, column: Column) -> bool:
    if column.holds_numbers:
        return len(grid.columns) > 2
    # A lone word among the counts of a single row is a slip, and so is a number among words.
    return column is grid.columns[0] or (len(grid.lines) > 1 and not column.numeric.any())


def rises_like_labels(grid: Grid, column: Column) -> bool:
    """Say whether numbers rise evenly, or for five rows or more, as doses and years do."""
    size = len(grid.lines)
    if size < 2 or not (column.numeric.all() and (grid.has_header or grid.separator)):
        return False
    steps = np.diff(bounded_values_of(grid, column))
    is_even = len(set(steps)) == 1 and (size > 2 or steps[0] == 1)
    is_rising = (steps > 0).all() and (size >= 5 or is_even)
    return bool(is_rising and (len(grid.columns) > 2 or (grid.has_header and size > 2)))


def _numbers_groups(grid: Grid, column: Column) -> bool:
    """Say whether a column such as `subject` repeats 1, 2, 3, ... in runs, or equally often."""
    is_named = names.is_label(column.name) or column.name.casefold() == "plot"
    if not (is_named and column.numeric.all() and 2 < len(column.texts) <= len(column.codes) / 2):
        return False
    values = bounded_values_of(grid, column)
    distinct, sizes = np.unique(values, return_counts=True)
    is_regular = (np.diff(values) >= 0).all() or np.ptp(sizes) == 0
    return bool(is_regular and distinct[0] > 0 and (np.diff(distinct) == 1).all())


def _among_covariates(grid: Grid, numeric: list[Column]) -> list[Column]:
    """Return the few columns of numbers that a covariate parts from the block of counts."""
    place_of = {name: place for place, name in enumerate(grid.header)}
    covariates = [column for column, why in grid.unused.items() if why == COVARIATE]
    last = max((place_of.get(column.name, 0) for column in covariates), default=0)
    before = [column for column in numeric if place_of.get(column.name, last) < last]
    return before if 2 * len(before) < len(numeric) else []


class _WideTable:
    """A wide table's columns of numbers, against which each of its columns is judged."""

    def __init__(self, grid: Grid, labels: Column | None, *, of_words: bool):
        numeric = [column for column in grid.other_than(labels) if column.holds_numbers]
        self.grid = grid
        self.of_words = of_words
        self.width = len(numeric)
        self.is_comparable = len(grid.lines) > 1 and self.width > 1
        self.measured = {column for column in numeric if is_measured(grid, column)}
        self.has_gaps = any(column.blank.any() and not column.blank.all() for column in numeric)
        self.counts = {
            column: bounded_values_of(grid, column)
            for column in numeric[:_MOST_COLUMNS_TO_COMPARE]
            if column not in self.measured
        }
        self.has_small_counts = any(np.median(values) < 1000 for values in self.counts.values())
        numbered = sum(len(series_of(column.name)) > 1 for column in numeric)
        self.has_numbered_names = 2 * numbered > len(numeric)
        self.are_all_facts = all(names.is_fact(column.name) for column in numeric)
        self.among_covariates = _among_covariates(grid, numeric)

    def why_not_counts(self, column: Column) -> str:
        """Return why a column surely holds no counts, or "" if it may."""
        has_numbers = column.holds_numbers or column.numeric.any() or column.among(MISSING).all()
        if column.is_remarks or (not has_numbers and len(self.grid.lines) > 1):
            return "words are not counts"
        if not self.is_comparable:
            return ""
        is_exception = self.width > 10 * len(self.measured)
        if column in self.measured and (is_exception or self._is_derived(column)):
            return "fractions and percentages are not counts"
        if column.blank.all() and self.width > 2 and not self.has_gaps:
            return "it is empty; see --keep"
        is_id = (not column.name or names.is_id(column.name)) and column.is_unique
        if is_id and (not self.of_words or counts_up(self.grid, column)):
            return "ids are not counts; see --keep"
        if not self.of_words and _numbers_groups(self.grid, column):
            return "it numbers groups of rows; see --keep"
        return ""

    def other_reading(self, column: Column) -> str:
        """Return what else than counts a column could well be, or "" if nothing."""
        if not self.is_comparable or column.matching(ERROR).any():
            return ""
        if self._is_derived(column):
            return "the mean or a percentage of the others"
        values = values_of(self.grid, column)
        if self.has_small_counts and ((values >= 1900) & (values <= 2100)).all():
            return "years"
        if counts_up(self.grid, column) and len(values) >= (3 if values[0] > 99 else 6):
            return "ids"
        others = self._counts_beside(column)
        if len(others) > 1 and values.min() > max(9999, 500 * np.max(others)):
            return "dates or codes"
        if self.of_words and not self.has_numbered_names:
            return ""
        # A column that is never below the rest of its row is asked about as the trials.
        if names.is_weight(column.name) and len(others) > 1 and (values < sum(others)).any():
            return "how many times each row occurs"
        # Among many categories that are words, `age` may well be one.
        may_be_word = self.width > _MOST_COLUMNS_TO_COMPARE and not self.has_numbered_names
        is_fact = names.is_fact(column.name) and not (may_be_word and column.name.isalpha())
        is_fact &= not self.are_all_facts  # such as low_income and high_income
        return "a fact about each row" if is_fact or column in self.among_covariates else ""

    def _counts_beside(self, column: Column) -> list[np.ndarray]:
        return [values for other, values in self.counts.items() if other is not column]

    def _is_derived(self, column: Column) -> bool:
        parts = self._counts_beside(column)
        if self.width > _MOST_COLUMNS_TO_COMPARE or len(parts) < 2:
            return False
        return is_derived(values_of(self.grid, column), np.array(parts))


def keep_only_counts(grid: Grid, spared: list[Column | None], *, of_words: bool = False) -> None:
    """Leave out the columns of a wide table that are not counts, and ask about doubtful ones.

    Parameters
    ----------
    grid
        The table, which is changed in place.
    spared
        Columns that stay whatever they hold. The first is the rows' labels, or None.
    of_words
        Whether the categories are words, so that `id` or `year` may well be one.
    """
    leave_out_higher_ranks(grid, grid.other_than(*spared))
    table = _WideTable(grid, spared[0], of_words=of_words)
    for column in grid.other_than(*spared):
        if grid.keeps(column.name):
            continue
        if why := table.why_not_counts(column):
            grid.leave_out(column, why)
        elif grid.has_header and (reading := table.other_reading(column)):
            name = quote(column.name)
            flags = f"Give --ignore {name}, or --keep {name} if it holds counts."
            grid.ask(f"The column {column} ({listed(column.cells, 3)}) could be {reading}.", flags)


def behave_like_trials(trials: np.ndarray, successes: np.ndarray) -> bool:
    """Trials are set by design, so they vary less than counts do, or are often reached exactly."""
    size = len(trials)
    variance = trials.var()
    variance_of_counts = min(successes.var(), (trials + successes).var(), trials.mean() / 4)
    is_steady = variance < variance_of_counts and size > (3 if variance else 2)
    reached = ((trials == successes) & (trials > 2)).sum()
    is_reached = size >= 8 and reached >= max(2, size / 10) and (trials > successes).any()
    return len(set(successes)) > 2 and bool(is_steady or is_reached)


def ask_about_trials(grid: Grid, table: np.ndarray, categories: tuple[str, ...]) -> list[str]:
    """Ask whether a count that is never below the rest is the trials, or return a note on it."""
    rest = table.sum(axis=1, keepdims=True) - table
    is_pair = len(categories) == 2
    for place in np.flatnonzero((table >= rest).all(axis=0) & rest.any(axis=0))[::-1]:
        name = categories[place]
        if grid.keeps(name) or grid.is_new or not grid.has_header:
            continue
        doubt = f"The column {name!r} is never below the rest of its row."
        if names.is_trials(name) or (
            is_pair and behave_like_trials(table[:, place], rest[:, place])
        ):
            raise InputError(
                f"{doubt} Give --trials {quote(name)} if it is the number of trials, or "
                f"--keep {quote(name)} if it is a category of its own."
            )
        if is_pair and len(table) > 1:
            return [f"{doubt} It was read as a category; if it is the trials, see --trials."]
    return []


def ask_about_unused_counts(grid: Grid) -> None:
    """Ask before taking each row for one observation, if a column of counts was left out."""
    if counts := [column for column in grid.unused if names.is_count(column.name)]:
        flags = "Give it as --count-column, or give --layout observations."
        grid.ask(f"Without {counts[0]}, each row would be one observation.", flags)


def holds_lineages(column: Column) -> bool:
    """Say whether a column holds taxa, such as `k__Bacteria; p__Firmicutes` or `OTU_1`."""
    if column.holds_numbers:
        return False
    return names.is_lineage(column.name) or bool(column.matching(_LINEAGE).mean() > 0.5)


def ask_about_taxa(grid: Grid, unit: str = "group") -> None:
    """Ask about a table of taxa, which usually has its samples in its columns.

    `unit` is the model's word for a sample.
    """
    corner = grid.columns[0].name
    doubt = "The rows may be taxa, and the columns samples."
    has_lineage = any(map(holds_lineages, grid.columns))
    if has_lineage or (names.is_taxon(corner) and re.match("(?i)#?(otu|asv)", corner)):
        grid.ask(doubt, f"Give --transpose if each column is a {unit}, or else --no-transpose.")
    elif names.is_taxon(corner) and len(grid.columns) > 4:
        grid.notes.append(f"{doubt} Each row was read as a {unit}; see --transpose.")
