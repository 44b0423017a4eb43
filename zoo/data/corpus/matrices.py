"""Builds the matrix of counts, once it is known which column of a table is which."""

import re

import numpy as np
import pandas as pd
from scipy import sparse

from zoo.data.counts.cells import COUNT_NAME, MAX_COUNT, counts_in, is_total
from zoo.data.counts.counts import Counts, numbered
from zoo.data.tables.grids import Column, Grid
from zoo.data.tables.numbers import holds_numbers
from zoo.errors import InputError, listed

_TRIALS_NAME = re.compile(r"(n[ _.]?)?(trials|attempts)|out[ _]of", re.I)


def names_features(column: Column) -> bool:
    return column.name.casefold() == "feature"


def wide(grid: Grid, group: Column | None) -> Counts:
    columns = [column for column in grid.columns if column is not group]
    if not columns:
        raise InputError("The table has no columns of counts.")
    if unnamed := [column for column in columns if not column.name]:
        raise grid.refuse(unnamed[0], ~unnamed[0].blank, "is in a column with no name")
    if len(columns) == 1 and len(grid.lines) > 1:
        raise InputError(
            f"Only one column of numbers was found ({columns[0].name!r}). Give each category a "
            "column, or use --layout observations if each number stands for a category."
        )
    if len(columns) == 2 and _TRIALS_NAME.fullmatch(columns[1].name):
        raise InputError(
            f"Each column is a category, so replace {columns[1].name!r} by the failures."
        )
    for column in columns:
        if not holds_numbers(column):
            raise grid.refuse(
                column, ~column.blank & ~column.numeric, "is not a count; see --columns and --group"
            )
    blanks = sum(int(column.blank.sum()) for column in columns)
    if blanks:
        grid.notes.append(f"Read {blanks:,} empty cell(s) as 0.")
    parts = [sparse.csc_array(counts_in(grid, column)[:, None]) for column in columns]
    groups = numbered(len(grid.lines)) if group is None else tuple(group.cells)
    names = tuple(column.name for column in columns)
    matrix, rows, kept = _without_totals(sparse.hstack(parts, format="csr"), groups, names, grid)
    if group is not None:
        group = group.select(rows)
        grid.lines = grid.lines[rows]
        if group.blank.any():
            raise grid.refuse(group, group.blank, "should label its row")
        if group.repeats:
            raise grid.refuse(
                group,
                pd.Index(group.codes).duplicated(),
                "labels an earlier row too. A wide table has one row for each group; for other "
                "tables give --layout long or --layout observations",
            )
    labelled = (
        "numbered rows" if group is None else f"rows labelled by {group.name or 'column 1'!r}"
    )
    return Counts(
        matrix=tidy(matrix),
        groups=numbered(matrix.shape[0]) if group is None else tuple(group.cells),
        categories=tuple(np.array(names, dtype=object)[kept]),
        reading=f"read as a wide table with {labelled}",
        notes=tuple(grid.notes),
    )


def stacked(
    grid: Grid, group: Column | None, labels: list[Column], count: Column | None, name: bool
) -> Counts:
    """A long table or, with no column of counts, one observation a row."""
    weights = counts_in(grid, count) if count else np.ones(len(grid.lines), dtype=np.int64)
    if count and count.blank.any():
        grid.notes.append(f"Read {count.blank.sum():,} empty cell(s) as 0.")
    if count and group and _is_grand_total(group, labels[0], weights):
        grid.notes.append("Left out the last row, which is the total of the others.")
        keep = np.arange(len(weights)) < len(weights) - 1
        group, labels, weights = group.select(keep), [c.select(keep) for c in labels], weights[keep]
    if group and group.blank.any():
        raise grid.refuse(group, group.blank, "should name a group")
    groups = tuple(group.texts) if group else ("1",)
    rows = group.codes if group else np.zeros(len(weights), dtype=np.int32)

    everywhere = np.ones(len(weights), dtype=bool)
    features = {column.name: (column, everywhere) for column in labels}
    if len(labels) == 2 and names_features(labels[0]):
        if labels[0].blank.any():
            raise grid.refuse(labels[0], labels[0].blank, "should name a feature")
        features = {f: (labels[1], labels[0].codes == at) for at, f in enumerate(labels[0].texts)}
    name = name or len(features) > 1

    parts, categories, feature_of = [], [], []
    group_totals = np.zeros(len(groups), dtype=bool)
    for feature, (column, wanted) in features.items():
        if missing := int((wanted & column.blank).sum()):
            grid.notes.append(f"Left out {missing:,} empty cell(s) of {column.name!r}.")
        present = wanted & ~column.blank
        values = column.select(present)
        shape = (len(groups), len(values.texts))
        part = sparse.csr_array((weights[present], (rows[present], values.codes)), shape=shape)
        texts = values.texts
        if count:
            _, kept_rows, kept = _without_totals(part, groups, tuple(texts), grid)
            part, texts, group_totals = part[:, kept], texts[kept], group_totals | ~kept_rows
        parts.append(part)
        categories += [f"{feature}, {text}" if name else text for text in texts]
        feature_of += [feature] * len(texts) if name else []
    if not categories:
        raise InputError(f"The column {labels[0].name!r} is empty.")

    roles = [f"groups in {group.name or 'column 1'!r}"] if group else []
    roles.append(f"categories in {listed(repr(column.name) for column in labels)}")
    how = f"a long table with counts in {count.name!r}" if count else "one observation a row"
    return Counts(
        matrix=tidy(sparse.hstack(parts, format="csr")[~group_totals]),
        groups=tuple(np.array(groups, dtype=object)[~group_totals]),
        categories=tuple(categories),
        features=tuple(feature_of),
        reading=f"read as {how}, {' and '.join(roles)}",
        notes=tuple(dict.fromkeys(grid.notes)),
    )


def _is_grand_total(group: Column, category: Column, weights: np.ndarray) -> bool:
    last = {group.cells[-1], category.cells[-1]} - {""}
    return all(map(is_total, last)) and len(weights) > 2 and 2 * weights[-1] == weights.sum()


def _without_totals(
    matrix: sparse.csr_array, groups: tuple[str, ...], categories: tuple[str, ...], grid: Grid
) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """Drop a row or column that is both named as a total and equal to the sum of the rest."""
    rows, columns = np.ones(len(groups), dtype=bool), np.ones(len(categories), dtype=bool)
    # A table with both margins often leaves their corner empty.
    plain_rows = np.array([not is_total(label) for label in groups], dtype=bool)
    sizes = {label for label in categories[-1:] if COUNT_NAME.fullmatch(label)}
    plain_columns = np.array([not is_total(label) for label in categories], dtype=bool)
    for kind, lines, names, kept in (
        ("row", matrix[:, plain_columns], groups, rows),
        ("column", matrix[plain_rows].T.tocsr(), categories, columns),
    ):
        sums = lines.sum(axis=0)
        for at, label in enumerate(names):
            unlabelled_last = not label and at == len(names) - 1
            # N is often a category, so it takes more to show that it is a total.
            size = kind == "column" and label in sizes and min(len(names) - 1, len(groups)) > 1
            if len(names) < 2 or not (is_total(label) or unlabelled_last or size):
                continue
            if np.array_equal(2 * lines[[at]].toarray()[0], sums):
                kept[at] = False
                grid.notes.append(f"Left out the {kind} {label!r}, the total of the others.")
            elif "total" in label.casefold():
                grid.notes.append(f"Kept the {kind} {label!r}: it is not the sum of the others.")
    return matrix[rows][:, columns], rows, columns


def tidy(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix = sparse.csr_array(matrix, dtype=np.int64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if matrix.data.sum(dtype=float) > 1000 * MAX_COUNT:
        raise InputError(f"The counts add up to more than the limit of {1000 * MAX_COUNT:.0e}.")
    return matrix
