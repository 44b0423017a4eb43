"""Works out whether a table of counts is wide, long, or one observation a row."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from zoo.contract import announced
from zoo.data.corpus.matrices import names_features, stacked, tidy, wide
from zoo.data.counts.cells import COUNT_NAME, MAX_COUNT, is_total
from zoo.data.counts.counts import Counts, numbered
from zoo.data.tables.grids import Column, Grid, read_grid
from zoo.data.tables.numbers import holds_numbers
from zoo.errors import InputError, listed
from zoo.options import Items, Options, option

_CATEGORY_NAME = re.compile(r"category|value|outcome|response|colou?r|face|rating|score", re.I)
_MEASURE_NAME = re.compile(r"rt|(reaction|response)?[ _]?time|latency|age|score|rating", re.I)
_SHARE_NAME = re.compile(r"%|percent|pct|prop|share|cumul|rel", re.I)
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
        is_wide = bool(known) and not fitted.features
        options = CountTableOptions(
            group=group,
            no_group=group is None and first in known,
            layout="wide"
            if is_wide
            else "observations"
            if known
            else self.layout
            if self.layout != "wide"
            else None,
            exact_labels=self.exact_labels,
            columns=tuple(known) if self.columns and known else None,
        )
        return announced(options.read_grid_of_counts(grid, bool(fitted.features))).in_categories_of(
            fitted
        )

    def _read(self, source: Any) -> Counts:
        if not sparse.issparse(source):
            return self.read_grid_of_counts(read_grid(source))
        matrix = sparse.csr_array(source)
        if not ((matrix.data >= 0) & (matrix.data <= MAX_COUNT) & (matrix.data % 1 == 0)).all():
            raise InputError(f"Counts must be whole numbers from 0 to {MAX_COUNT:.0e}.")
        rows, columns = matrix.shape
        return Counts(matrix=tidy(matrix), groups=numbered(rows), categories=numbered(columns))

    def read_grid_of_counts(self, grid: Grid, name_features: bool = False) -> Counts:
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
            return wide(grid, group if group or self.no_group else _wide_labels(grid))
        count = _count_column(grid, group) if layout == "long" else None
        labels_ = [column for column in grid.columns if column not in (group, count)]
        for share in [
            c for c in labels_ if count and _SHARE_NAME.match(c.name) and holds_numbers(c)
        ]:
            grid.notes.append(f"Left out {share.name!r}, which follows from the counts.")
            labels_.remove(share)
        if group is None and len(labels_) > 1 and _only_numbers_the_rows(labels_[0], labels_):
            grid.notes.append(f"Left out {labels_.pop(0).name or 'the first column'!r}: row ids.")
        if group is None and not self.no_group and len(labels_) > 1:
            group = next(column for column in labels_ if not names_features(column))
            labels_.remove(group)
        if not labels_:
            raise InputError(f"Read as {layout}, the table has no column of categories.")
        if not self.exact_labels:
            group = group and group.unified(grid.notes)
            labels_ = [column.unified(grid.notes) for column in labels_]
        return stacked(grid, group, labels_, count, name_features)


def _move_groups_first(grid: Grid) -> None:
    """In `colour, bag` or `count, colour, bag`, the names outweigh the order."""
    labels = [column for column in grid.columns if not COUNT_NAME.fullmatch(column.name)]
    if len(labels) != 2 or labels[0].is_id or holds_numbers(labels[0]):
        return
    is_long = len(grid.columns) == 3 and not holds_numbers(labels[1])
    if (labels[1].is_id and labels[0].repeats) or (
        is_long and _CATEGORY_NAME.fullmatch(labels[0].name)
    ):
        grid.columns.sort(key=lambda column: column is not labels[1])


def _only_numbers_the_rows(column: Column, labels: list[Column]) -> bool:
    """Whether this is a saved index, as opposed to the labels of groups of one."""
    unnamed = re.fullmatch(r"|unnamed: \d+", column.name, re.I)
    return not column.repeats and holds_numbers(column) and bool(unnamed or len(labels) > 2)


def _layout(grid: Grid, group: Column | None) -> str:
    others = [column for column in grid.columns if column is not group]
    if group is None and len(others) > 1 and (grid.has_index or others[0].is_id):
        group, others = others[0], others[1:]
    numeric = [column for column in others if holds_numbers(column)]
    text = [column for column in others if column not in numeric]
    if not numeric:
        named = len(others) > 1 and COUNT_NAME.fullmatch(others[-1].name)
        return "long" if named else "observations"
    if len(grid.columns) > 1 and _names_its_counts(grid, numeric, text, group):
        return "long"
    # Words in a later column than the numbers are slips among counts, unless it has no number.
    slips = others[-1] in text and others[-1].numeric.any()
    if len(numeric) > 1 or len(grid.columns) == 1 or slips:
        return "wide"
    labels = pd.DataFrame([column.codes for column in grid.columns if column is not numeric[0]]).T
    is_measure = numeric[0].is_id or _MEASURE_NAME.fullmatch(numeric[0].name)
    if numeric[0] is not grid.columns[-1] or is_measure or labels.duplicated().any():
        raise InputError(
            f"Does {numeric[0].name!r} hold counts? If so, name it 'count' or give --layout long. "
            "If each row is one observation, give --layout observations, --group and --columns."
        )
    return "long"


def _names_its_counts(
    grid: Grid, numeric: list[Column], text: list[Column], group: Column | None
) -> bool:
    """Whether a column named like `count` holds the counts, and is not a category or a total."""
    named = [column for column in numeric if COUNT_NAME.fullmatch(column.name)]
    if not named or len(numeric) > 3:
        return False
    rest = [column for column in numeric if column is not named[-1]]
    if not rest or (group and group.repeats) or any(c is not grid.columns[0] for c in text):
        return True
    if named[-1].name.casefold() == "n":  # as in y, n
        return any(_CATEGORY_NAME.fullmatch(c.name) or _SHARE_NAME.match(c.name) for c in rest)
    values = [pd.to_numeric(column.cells, errors="coerce") for column in (named[-1], *rest)]
    return len(rest) == 1 or not np.array_equal(values[0], np.sum(values[1:], axis=0))


def _count_column(grid: Grid, group: Column | None) -> Column:
    others = [column for column in grid.columns if column is not group]
    named = [column for column in others if COUNT_NAME.fullmatch(column.name)]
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
    evenly = len(set(steps)) == 1 and (len(ids) > 2 or steps[0] == 1)
    rising = (steps > 0).all() and (len(ids) >= _ROWS_THAT_PROVE_NUMBERING or evenly)
    if (numbering or rising) and (len(grid.columns) > 2 or (grid.has_header and len(ids) > 2)):
        raise InputError(
            f"The column {first.name!r} ({listed(cells, 3)}) could be labels or counts. Give "
            f"--group {first.name!r} if it labels the groups, --layout long if it names the "
            "categories, or --no-group if it holds counts."
        )
    return first if len(cells) < len(first.cells) else None
