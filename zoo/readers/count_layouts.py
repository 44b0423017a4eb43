"""Works out whether a table of counts is wide, long, or one observation a row, and reads it."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from zoo.errors import InputError, listed
from zoo.options import Items, Options, option
from zoo.readers.count_cells import MAX_COUNT, counts_in, is_total
from zoo.readers.counts import Counts, numbered
from zoo.readers.numbers import holds_numbers
from zoo.readers.tables import Column, Grid, read_grid

_COUNT_NAME = re.compile(r"counts?|n|freq|frequency|tally|tokens|occurrences", re.I)
_CATEGORY_NAME = re.compile(r"category|value|outcome|response|colou?r", re.I)
_ROWS_THAT_PROVE_NUMBERING = 5


@dataclass(frozen=True, kw_only=True)
class CountTableOptions(Options):
    """The options of every model that reads a table of counts."""

    group: str | None = option(None, "The column that labels the groups.", metavar="COLUMN")
    no_group: bool = option(False, "No column labels the groups.")
    layout: Literal["wide", "long", "observations"] | None = option(
        None, "How the table is laid out, if that is unclear.", metavar="wide|long|observations"
    )
    columns: Items[str] | None = option(
        None, "Read only these columns, besides the groups'.", metavar="A,B"
    )
    exact_labels: bool = option(False, "Keep labels such as Red and red apart.")

    def read(self, source: Any) -> Counts:
        counts = self._read(source)
        for feature, block in counts.blocks.items():
            if block.stop - block.start < 2:
                raise InputError(
                    f"Only one category{f' of {feature!r}' if feature else ''} was found "
                    f"({counts.categories[block.start]!r}), and at least two are needed. Check "
                    "the separator, give the others a count of 0, or choose with --columns."
                )
        return counts

    def read_new(self, source: Any, fitted: Counts) -> Counts:
        """New groups for a fit. They may lack categories, and need not be laid out as it was."""
        grid = read_grid(source)
        names = {column.name.casefold() for column in grid.columns}
        if not grid.has_header and len(grid.columns) == len(fitted.categories):
            pairs = zip(fitted.categories, grid.columns, strict=True)
            grid.columns = [Column(name, column.codes, column.texts) for name, column in pairs]
        known = [c.name for c in grid.columns if c.name in {*fitted.categories, *fitted.features}]
        first = grid.columns[0].name
        group = self.group if self.group and self.group.casefold() in names else None
        if known and group is None and first not in known and not holds_numbers(grid.columns[0]):
            group = first
        wide = bool(known) and not fitted.features
        options = CountTableOptions(
            group=group,
            no_group=group is None and first in known,
            layout="wide" if wide else "observations" if known else None,
            exact_labels=self.exact_labels,
            columns=tuple(known) if self.columns and known else None,
        )
        return options._from_grid(grid, bool(fitted.features)).in_categories_of(fitted)

    def _read(self, source: Any) -> Counts:
        if not sparse.issparse(source):
            return self._from_grid(read_grid(source))
        matrix = sparse.csr_array(source)
        if not ((matrix.data >= 0) & (matrix.data <= MAX_COUNT) & (matrix.data % 1 == 0)).all():
            raise InputError(f"Counts must be whole numbers from 0 to {MAX_COUNT:.0e}.")
        rows, columns = matrix.shape
        return Counts(matrix=_tidy(matrix), groups=numbered(rows), categories=numbered(columns))

    def _from_grid(self, grid: Grid, name_features: bool = False) -> Counts:
        if self.group is not None and self.no_group:
            raise InputError("Give --group or --no-group, not both.")
        if self.columns:
            wanted = [grid.column(name) for name in self.columns]
            labels = grid.columns[0] if self.group is None else grid.column(self.group)
            keep_labels = not self.no_group and labels not in wanted
            grid.columns = [labels, *wanted] if keep_labels else wanted
        group = None if self.group is None else grid.column(self.group)
        if group is None and not self.no_group:
            _move_groups_first(grid)
        layout = self.layout or _layout(grid, group)
        if layout == "wide":
            return _wide(grid, group if group or self.no_group else _wide_labels(grid))
        count = _count_column(grid, group) if layout == "long" else None
        labels_ = [column for column in grid.columns if column not in (group, count)]
        if group is None and len(labels_) > 1 and _only_numbers_the_rows(labels_[0], labels_):
            grid.notes.append(f"Left out {labels_.pop(0).name or 'the first column'!r}: row ids.")
        if group is None and not self.no_group and len(labels_) > 1:
            group = next(column for column in labels_ if not _is_feature_column(column))
            labels_.remove(group)
        if not labels_:
            raise InputError(f"Read as {layout}, the table has no column of categories.")
        if not self.exact_labels:
            group = group and group.unified(grid.notes)
            labels_ = [column.unified(grid.notes) for column in labels_]
        return _stacked(grid, group, labels_, count, name_features)


def _move_groups_first(grid: Grid) -> None:
    """In `colour, bag` or `count, colour, bag`, the names outweigh the order."""
    labels = [column for column in grid.columns if not _COUNT_NAME.fullmatch(column.name)]
    if len(labels) != 2 or labels[0].is_id or holds_numbers(labels[0]):
        return
    is_long = len(grid.columns) == 3 and not holds_numbers(labels[1])
    if (labels[1].is_id and _repeats(labels[0])) or (
        is_long and _CATEGORY_NAME.fullmatch(labels[0].name)
    ):
        grid.columns.sort(key=lambda column: column is not labels[1])


def _is_feature_column(column: Column) -> bool:
    return column.name.casefold() == "feature"


def _repeats(column: Column) -> bool:
    return len(column.texts) < len(column.codes)


def _only_numbers_the_rows(column: Column, labels: list[Column]) -> bool:
    """Whether this is a saved index, as opposed to the labels of groups of one."""
    unnamed = re.fullmatch(r"|unnamed: \d+", column.name, re.I)
    return not _repeats(column) and holds_numbers(column) and bool(unnamed or len(labels) > 2)


def _layout(grid: Grid, group: Column | None) -> str:
    others = [column for column in grid.columns if column is not group]
    if group is None and len(others) > 1 and (grid.has_index or others[0].is_id):
        group, others = others[0], others[1:]
    numeric = [column for column in others if holds_numbers(column)]
    text = [column for column in others if column not in numeric]
    if not numeric:
        named = len(others) > 1 and _COUNT_NAME.fullmatch(others[-1].name)
        return "long" if named else "observations"
    if len(grid.columns) > 1 and _COUNT_NAME.fullmatch(numeric[-1].name):
        described = any(_CATEGORY_NAME.fullmatch(column.name) for column in numeric)
        if len(numeric) == 1 or described or (group and _repeats(group)):
            return "long"
        if any(column is not grid.columns[0] for column in text):
            return "long"
    # Repeated groups beside one numeric column: are those counts, or codes for categories?
    unclear = not text and group is not None and _repeats(group)
    # Words in a later column than the numbers are slips among counts, unless it has no number.
    slips = others[-1] in text and others[-1].numeric.any()
    one_count = len(numeric) == 1 and len(grid.columns) > 1
    return "long" if one_count and not (unclear or slips) else "wide"


def _count_column(grid: Grid, group: Column | None) -> Column:
    others = [column for column in grid.columns if column is not group]
    named = [column for column in others if _COUNT_NAME.fullmatch(column.name)]
    return (named or [column for column in others if holds_numbers(column)] or grid.columns)[-1]


def _wide_labels(grid: Grid) -> Column | None:
    """The column that labels the rows of a wide table, if it has one."""
    first, last = grid.columns[0], grid.columns[-1]
    labelled_twice = len(grid.columns) > 2 and not holds_numbers(grid.columns[1])
    if labelled_twice and first.is_id and _only_numbers_the_rows(first, grid.columns):
        grid.notes.append(f"Left out {first.name or 'the first column'!r}: row ids.")
        del grid.columns[0]
        return grid.columns[0]
    if grid.has_index or first.is_id or not holds_numbers(first):
        return first
    if len(grid.lines) > 1 and not (last.numeric | last.blank).any():
        return last
    if not grid.has_header and not grid.separator:
        return None
    cells = [text for text in first.cells if not is_total(text)]
    if len(cells) < 2 or not all(text.isdecimal() and len(text) < 19 for text in cells):
        return first if len(cells) < len(first.cells) else None
    ids = np.array([int(text) for text in cells])
    numbering = ids.min() <= 1 and np.array_equal(np.sort(ids), ids.min() + np.arange(len(ids)))
    if numbering and len(ids) >= _ROWS_THAT_PROVE_NUMBERING and len(grid.columns) > 2:
        return first
    steps = np.diff(ids)
    rising = (steps > 0).all() and (len(ids) >= _ROWS_THAT_PROVE_NUMBERING or (steps == 1).all())
    if (numbering or rising) and len(grid.columns) > 2:
        raise InputError(
            f"The column {first.name!r} ({listed(cells, 3)}) could be ids or counts. Give "
            f"--group {first.name!r} if it labels the rows, or --no-group if it holds counts."
        )
    return first if len(cells) < len(first.cells) else None


def _wide(grid: Grid, group: Column | None) -> Counts:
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
        if _repeats(group):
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
        matrix=_tidy(matrix),
        groups=numbered(matrix.shape[0]) if group is None else tuple(group.cells),
        categories=tuple(np.array(names, dtype=object)[kept]),
        reading=f"read as a wide table with {labelled}",
        notes=tuple(grid.notes),
    )


def _stacked(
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
    if len(labels) == 2 and _is_feature_column(labels[0]):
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
        matrix=_tidy(sparse.hstack(parts, format="csr")[~group_totals]),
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
    plain_columns = np.array([not is_total(label) for label in categories], dtype=bool)
    for kind, lines, names, kept in (
        ("row", matrix[:, plain_columns], groups, rows),
        ("column", matrix[plain_rows].T.tocsr(), categories, columns),
    ):
        sums = lines.sum(axis=0)
        for at, label in enumerate(names):
            unlabelled_last = not label and at == len(names) - 1
            if len(names) < 2 or not (is_total(label) or unlabelled_last):
                continue
            if np.array_equal(2 * lines[[at]].toarray()[0], sums):
                kept[at] = False
                grid.notes.append(f"Left out the {kind} {label!r}, the total of the others.")
            elif "total" in label.casefold():
                grid.notes.append(f"Kept the {kind} {label!r}: it is not the sum of the others.")
    return matrix[rows][:, columns], rows, columns


def _tidy(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix = sparse.csr_array(matrix, dtype=np.int64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if matrix.data.sum(dtype=float) > 1000 * MAX_COUNT:
        raise InputError(f"The counts add up to more than the limit of {1000 * MAX_COUNT:.0e}.")
    return matrix
