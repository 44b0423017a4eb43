"""Rules that tell whether a table of counts is wide, long, or one observation a row.

The keys of a long table are the columns that tell its rows apart: its groups and its categories.
"""

from shlex import quote
from typing import Literal

from zoo.readers.counts import roles
from zoo.readers.tables import names
from zoo.readers.tables.cells import Column, Grid

type Layout = Literal["wide", "long", "observations"]

_MOST_NUMERIC_IF_LONG = 6


def layout_of(grid: Grid, group: Column | None) -> Layout:
    """No column of numbers means observations; one means long; several usually mean wide."""
    group = group or _first_if_labels(grid)
    others = grid.other_than(group) or grid.columns
    numeric = [column for column in others if column.holds_numbers]
    if len(others) > 2 and len(numeric) > 1:
        numeric = [column for column in numeric if not _is_ids(column)] or numeric
    if not numeric:
        is_long = len(others) > 1 and names.is_count(grid.columns[-1].name)
        return "long" if is_long else "observations"
    if len(grid.columns) == 1 or len(numeric) > _MOST_NUMERIC_IF_LONG:
        return "wide"
    count = count_column(grid, group)
    keys = [
        column
        for column in grid.other_than(count)
        if len(column.texts) > 1 and not (column in numeric and roles.is_share(grid, column, count))
    ]
    coded = [key for key in keys if key in numeric]
    if names.is_count(count.name) and (len(numeric) == 1 or (not coded and len(grid.lines) > 1)):
        return "long"
    if len(numeric) == 1:
        return _layout_with_one_numeric(grid, group, count, keys)
    return _layout_with_several_numeric(grid, count, keys, coded)


def _first_if_labels(grid: Grid) -> Column | None:
    first = grid.columns[0]
    may_label = len(grid.columns) > 2 or not grid.columns[-1].holds_numbers or first.repeats
    return first if grid.has_index or (may_label and names.is_label(first.name)) else None


def _is_ids(column: Column) -> bool:
    return names.is_id(column.name) and column.is_unique


def _layout_with_one_numeric(
    grid: Grid, group: Column | None, count: Column, keys: list[Column]
) -> Layout:
    """The numbers are not named like counts, and so may be labels or measurements."""
    last = grid.columns[-1]
    if not last.holds_numbers and last.numeric.any():
        return "wide"  # its words are slips among counts
    is_label = names.is_label(count.name)
    if len(grid.columns) == 2 and is_label and grid.columns[0].repeats and not group:
        return "observations"
    is_named_otherwise = is_label or names.is_measure(count.name)
    if count is not last or is_named_otherwise or (keys and not roles.tell_rows_apart(keys)):
        grid.ask(
            f"Does {count} hold counts?",
            "If so, give --layout long. If each row is one observation, give --layout "
            "observations, --group and --columns.",
        )
    return "long"


def _layout_with_several_numeric(
    grid: Grid, count: Column, keys: list[Column], coded: list[Column]
) -> Layout:
    """The table is long if the keys that are numbers, which are `coded`, stand for labels."""
    is_named = names.is_count(count.name)
    if is_named and len(coded) == 1:
        # A column called n, beside one other of numbers, is more often the trials.
        is_code = count.name.casefold() != "n" or names.is_category(coded[0].name)
        labels_repeat = all(key.repeats for key in keys if key not in coded)
        if (is_code and labels_repeat) or grid.find("feature"):
            return "long"
    repeating = [key for key in keys if key.repeats]
    has_labels = any(key not in coded for key in repeating)
    if roles.are_crossed(repeating if is_named else keys) and (is_named or has_labels):
        return "long"
    if grid.has_header and len(grid.lines) > 3 and roles.are_crossed(keys, fill=1):
        flags = "Give --layout long if they are labels, or --layout wide if they are counts."
        grid.ask(f"The columns before {count} take every combination of values once.", flags)
    return "wide"


def count_column(grid: Grid, group: Column | None) -> Column:
    """Return the one named so, or else the last whose numbers are no fractions, shares or codes."""
    others = grid.other_than(group) or grid.columns
    if named := [column for column in others if names.is_count(column.name)]:
        return named[-1]
    numeric = [column for column in others if column.holds_numbers and not names.is_id(column.name)]
    others = numeric or others
    whole = [
        column for column in others if column.holds_numbers and not roles.is_measured(grid, column)
    ][-_MOST_NUMERIC_IF_LONG:]
    underived = [
        column
        for column in whole
        if not any(roles.is_share(grid, column, other) for other in whole if other is not column)
    ]
    keyed = [column for column in underived if roles.are_crossed(grid.other_than(column))]
    return (keyed or underived or others)[-1]


def label_columns(grid: Grid, count: Column | None, flagged: list[Column]) -> list[Column]:
    """Return the columns of groups and categories, leaving out any that only describe the rows."""
    for column in reversed(grid.other_than(count, *flagged)):
        if not grid.keeps(column.name) and (why := why_not_labels(grid, column, count)):
            grid.leave_out(column, why)
    return grid.other_than(count)


def why_not_labels(grid: Grid, column: Column, count: Column | None) -> str:
    """Return why a column is neither groups nor categories, or "" if it is one of those."""
    rest = grid.other_than(column, count)
    if not rest:
        return ""
    if count and column.holds_numbers and roles.is_share(grid, column, count):
        return "it follows from the counts; see --keep"
    is_spare = len(rest) > 1 and len(grid.lines) > 2
    is_index = column.holds_numbers and column.name.lower() in ("", "unnamed: 0")
    if not column.repeats and (is_index or (is_spare and any(other.repeats for other in rest))):
        return "it differs in every row; see --keep"
    if not is_spare or column is grid.columns[0]:
        return ""
    if len(column.texts) == 1:
        return "it is the same in every row"
    if count and roles.are_crossed(rest):
        pairs = set(zip(rest[0].codes, column.codes, strict=True))
        if len(pairs) == len(rest[0].texts):
            return f"it only describes {rest[0]}; see --keep"
        if not grid.find("feature"):
            flags = f"Give --ignore {quote(column.name)}, or --keep {quote(column.name)}."
            grid.ask(f"{column} could be a feature, or a remark on each count.", flags)
    return ""


def group_among(grid: Grid, labels: list[Column]) -> Column:
    """Return the groups' column: the first, unless the names say otherwise, as in `colour, bag`."""

    def objections(column: Column) -> tuple[bool, ...]:
        may_come_later = labels[0].repeats and (len(labels) == 2 or names.is_group(column.name))
        is_label = names.is_label(column.name) and (may_come_later or column is labels[0])
        is_category = len(labels) == 2 and names.is_category(column.name)
        holds_fitted_categories = grid.is_new and grid.keeps(column.name)
        return not is_label, is_category or column is grid.find("feature"), holds_fitted_categories

    return min(labels, key=objections)
