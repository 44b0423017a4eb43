"""Builds the matrix of counts, once it is known which column of a table is which."""

import numpy as np
import pandas as pd
from scipy import sparse

from zoo.data.counts import Counts
from zoo.errors import InputError, listed
from zoo.readers.tables.cells import Column, Grid
from zoo.readers.tables.numbers import MAX_COUNT, counts_in
from zoo.readers.tables.other_columns import other_columns
from zoo.readers.tables.totals import without_total


def wide(grid: Grid, group: Column | None, trials: Column | None, *, exact: bool) -> Counts:
    """Return the counts of a table with a row for each group and a column for each category.

    Parameters
    ----------
    grid
        Every column but the next two holds counts.
    group, trials
        The rows' labels and their numbers of trials, if the table has them.
    exact
        Whether categories such as `Red` and `red` stay apart.
    """
    columns = grid.other_than(group, trials)
    if not columns:
        raise InputError("The table has no columns of counts.")
    if unnamed := [column for column in columns if not column.name]:
        raise grid.refuse(unnamed[0], ~unnamed[0].blank, "is in a column with no name")
    if len(columns) == 1 and len(grid.lines) > 1 and not trials and not grid.is_new:
        raise InputError(
            f"Only one column of numbers was found ({columns[0]}). Give each category a "
            "column, or use --layout observations if each number stands for a category."
        )
    matrix, categories = _matrix_of(grid, columns, exact=exact)
    if trials:
        rest = counts_in(grid, trials) - matrix.sum(axis=1)
        if (rest < 0).any():
            raise grid.refuse(trials, rest < 0, "is fewer trials than the row has outcomes")
        matrix = sparse.hstack([matrix, sparse.csr_array(rest[:, None])], format="csr")
        categories.append(f"not {' or '.join(categories)}")

    groups = _labels_of_rows(grid, group)
    rows = without_total(grid, matrix, list(groups), "row")
    kept = np.ones(len(categories), bool)
    if not trials:
        kept = without_total(grid, matrix[rows].T.tocsr(), categories, "column")
    categories = list(np.array(categories, dtype=object)[kept])
    roles = f"rows labelled by {group}" if group else "numbered rows"
    roles += f" and counts in {listed(map(repr, categories[: -1 if trials else None]), 4)}"
    if trials:
        roles += f" out of {trials}"
    return Counts(
        matrix=tidy(matrix[rows][:, kept]),
        groups=tuple(groups[rows]),
        others=other_columns(grid, labels=group).select(np.flatnonzero(rows)),
        categories=tuple(categories),
        named_in="header" if grid.has_header else None,
        reading=f"read as a wide table with {roles}",
        notes=grid.all_notes(),
    )


def _matrix_of(
    grid: Grid, columns: list[Column], *, exact: bool
) -> tuple[sparse.csr_array, list[str]]:
    """Return the counts and their categories. Columns such as `Red` and `red` are added up."""
    if blanks := sum(int(column.blank.sum()) for column in columns):
        grid.notes.append(f"Read {blanks:,} empty cell(s) as 0.")
    rows = []
    counts = []
    for column in columns:
        values = counts_in(grid, column)
        rows.append(np.flatnonzero(values))
        counts.append(values[values != 0])
    names = np.array([column.name for column in columns], dtype=object)
    header = grid.labels(Column.of("header", names), exact=exact)
    categories = np.repeat(header.codes, list(map(len, counts)))
    cells = np.concatenate(counts), (np.concatenate(rows), categories)
    return sparse.csr_array(cells, (len(grid.lines), len(header.texts))), list(header.texts)


def _labels_of_rows(grid: Grid, group: Column | None) -> np.ndarray:
    if group is None:
        return np.array(grid.numbers, dtype=object)
    if group.blank.any():
        raise grid.refuse(group, group.blank, "should label its row; see --group and --no-group")
    if group.repeats:
        raise grid.refuse(
            group,
            pd.Index(group.codes).duplicated(),
            "labels an earlier row too. A wide table has one row for each group: see --group and "
            "--no-group. For other tables give --layout long or --layout observations",
        )
    return group.cells


def stacked(
    grid: Grid,
    group: Column | None,
    labels: list[Column],
    count: Column | None,
    *,
    name_features: bool,
) -> Counts:
    """Return the counts of a long table, or of one with an observation in each row.

    Parameters
    ----------
    grid
        The table.
    group, labels, count
        Its columns of groups (None for a single group), of categories, and of counts (None if
        each row counts once).
    name_features
        Whether to name the feature even if there is only one.
    """
    weights = counts_in(grid, count) if count else np.ones(len(grid.lines), dtype=np.int64)
    if count and count.blank.any():
        grid.notes.append(f"Read {count.blank.sum():,} empty cell(s) as 0.")
    if group and group.blank.any():
        raise grid.refuse(group, group.blank, "should name a group")
    groups = tuple(group.texts) if group else ("1",)
    rows = group.codes if group else np.zeros(len(weights), dtype=np.int32)

    features = _features(grid, labels)
    has_features = name_features or len(features) > 1
    parts = []
    categories: list[str] = []
    feature_of: list[str] = []
    for feature, (column, wanted) in features.items():
        if missing := int((wanted & column.blank).sum()):
            grid.notes.append(f"Left out {missing:,} empty cell(s) of {column}.")
        present = wanted & ~column.blank
        values = column.select(present)
        shape = (len(groups), len(values.texts))
        part = sparse.csr_array((weights[present], (rows[present], values.codes)), shape=shape)
        texts = values.texts
        if count:
            kept = without_total(grid, part.T.tocsr(), list(texts), "category")
            part = part[:, kept]
            texts = texts[kept]
        parts.append(part)
        categories += [f"{feature}, {text}" if has_features else text for text in texts]
        feature_of += [feature] * len(texts) if has_features else []
    if not categories:
        raise InputError(f"The column {labels[0]} is empty.")
    matrix = sparse.hstack(parts, format="csr")
    kept = without_total(grid, matrix, groups, "group") if count else np.ones(len(groups), bool)

    roles = f"groups in {group} and " if group else ""
    how = f"a long table with counts in {count}" if count else "one observation a row"
    return Counts(
        matrix=tidy(matrix[kept]),
        groups=tuple(np.array(groups, dtype=object)[kept]),
        categories=tuple(categories),
        features=tuple(feature_of),
        others=other_columns(grid, rows, labels=group).select(np.flatnonzero(kept)),
        named_in="cells",
        reading=f"read as {how}, {roles}categories in {listed(labels)}",
        notes=grid.all_notes(),
    )


def _features(grid: Grid, labels: list[Column]) -> dict[str, tuple[Column, np.ndarray]]:
    """Return each feature's column of categories, and a mask of the rows that are that feature's.

    Each column is a feature, unless there are two and the one called `feature` names them.
    """
    if len(labels) != 2 or not any(column.name.casefold() == "feature" for column in labels):
        return {column.name: (column, np.ones(len(grid.lines), dtype=bool)) for column in labels}
    feature, value = sorted(labels, key=lambda column: column.name.casefold() != "feature")
    if feature.blank.any():
        raise grid.refuse(feature, feature.blank, "should name a feature")
    return {name: (value, feature.codes == code) for code, name in enumerate(feature.texts)}


def tidy(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return a copy in integers, with no repeated or zero entries, or refuse too large a total."""
    matrix = sparse.csr_array(matrix, dtype=np.int64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if matrix.data.sum(dtype=float) > 1000 * MAX_COUNT:
        raise InputError(f"The counts add up to more than the limit of {1000 * MAX_COUNT:.0e}.")
    return matrix
