"""Builds the matrix of counts, once it is known which column of a table is which."""

import numpy as np
import pandas as pd
from scipy import sparse

from zoo.data.columns import Columns
from zoo.data.counts import Counts
from zoo.errors import InputError, listed
from zoo.readers.tables.cells import Column, Grid
from zoo.readers.tables.numbers import MAX_COUNT, counts_in
from zoo.readers.tables.summaries import without_total


def wide(grid: Grid, group: Column | None, trials: Column | None, exact: bool) -> Counts:
    """Return the counts of a table with a row for each group and a column for each category."""
    columns = [column for column in grid.columns if column not in (group, trials)]
    if not columns:
        raise InputError("The table has no columns of counts.")
    if unnamed := [column for column in columns if not column.name]:
        raise grid.refuse(unnamed[0], ~unnamed[0].blank, "is in a column with no name")
    if len(columns) == 1 and len(grid.lines) > 1 and not trials and not grid.is_new:
        raise InputError(
            f"Only one column of numbers was found ({columns[0]}). Give each category a "
            "column, or use --layout observations if each number stands for a category."
        )
    if blanks := sum(int(column.blank.sum()) for column in columns):
        grid.notes.append(f"Read {blanks:,} empty cell(s) as 0.")
    parts = [(x.nonzero()[0], x[x != 0]) for x in (counts_in(grid, c) for c in columns)]
    titles = np.array([column.name for column in columns], dtype=object)
    header = grid.labels(Column.of("header", titles), exact)
    places = np.repeat(header.codes, [len(counts) for _, counts in parts])
    held, counts = map(np.concatenate, zip(*parts, strict=True))
    shape = len(grid.lines), len(header.texts)
    matrix = sparse.csr_array((counts, (held, places)), shape)
    categories = list(header.texts)
    if trials:
        rest = counts_in(grid, trials) - matrix.sum(axis=1)
        if (rest < 0).any():
            raise grid.refuse(trials, rest < 0, "is fewer trials than the row has outcomes")
        matrix = sparse.hstack([matrix, sparse.csr_array(rest[:, None])], format="csr")
        categories.append(f"not {' or '.join(categories)}")

    groups = np.array(grid.numbers, dtype=object) if group is None else group.cells
    if group and group.blank.any():
        raise grid.refuse(group, group.blank, "should label its row; see --group and --no-group")
    if group and group.repeats:
        raise grid.refuse(
            group,
            pd.Index(group.codes).duplicated(),
            "labels an earlier row too. A wide table has one row for each group: see --group and "
            "--no-group. For other tables give --layout long or --layout observations",
        )
    rows = without_total(grid, matrix, list(groups), "row")
    kept = np.ones(len(categories), bool)
    if not trials:
        kept = without_total(grid, matrix[rows].T.tocsr(), categories, "column")
    categories = list(np.array(categories, dtype=object)[kept])
    roles = f"rows labelled by {group}" if group else "numbered rows"
    roles += f" and counts in {listed(map(repr, categories[: -1 if trials else None]), 4)}"
    return Counts(
        matrix=tidy(matrix[rows][:, kept]),
        groups=tuple(groups[rows]),
        others=Columns.of(grid).select(np.flatnonzero(rows)),
        categories=tuple(categories),
        reading=f"read as a wide table with {roles}" + (f" out of {trials}" if trials else ""),
        notes=grid.all_notes(),
    )


def stacked(
    grid: Grid, group: Column | None, labels: list[Column], count: Column | None, name: bool
) -> Counts:
    """Return the counts of a long table or, with no column of counts, of an observation a row."""
    weights = counts_in(grid, count) if count else np.ones(len(grid.lines), dtype=np.int64)
    if count and count.blank.any():
        grid.notes.append(f"Read {count.blank.sum():,} empty cell(s) as 0.")
    if group and group.blank.any():
        raise grid.refuse(group, group.blank, "should name a group")
    groups = tuple(group.texts) if group else ("1",)
    rows = group.codes if group else np.zeros(len(weights), dtype=np.int32)

    features = {column.name: (column, np.ones(len(weights), dtype=bool)) for column in labels}
    if len(labels) == 2 and any(column.name.casefold() == "feature" for column in labels):
        which, value = sorted(labels, key=lambda column: column.name.casefold() != "feature")
        if which.blank.any():
            raise grid.refuse(which, which.blank, "should name a feature")
        features = {text: (value, which.codes == at) for at, text in enumerate(which.texts)}
    name = name or len(features) > 1

    parts, categories, feature_of = [], [], []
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
            part, texts = part[:, kept], texts[kept]
        parts.append(part)
        categories += [f"{feature}, {text}" if name else text for text in texts]
        feature_of += [feature] * len(texts) if name else []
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
        others=Columns.of(grid, rows).select(np.flatnonzero(kept)),
        reading=f"read as {how}, {roles}categories in {listed(labels)}",
        notes=grid.all_notes(),
    )


def tidy(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix = sparse.csr_array(matrix, dtype=np.int64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if matrix.data.sum(dtype=float) > 1000 * MAX_COUNT:
        raise InputError(f"The counts add up to more than the limit of {1000 * MAX_COUNT:.0e}.")
    return matrix
