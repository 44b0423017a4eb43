"""Finds rows and columns that sum up the others, by their arithmetic and in any language."""

import warnings
from collections.abc import Sequence
from shlex import quote

import numpy as np
from scipy import sparse

from zoo.data.tables import names
from zoo.data.tables.cells import Grid, is_numeral, series_of
from zoo.data.tables.numbers import last_place, values_of

_MOST_SUMMARIES = 8
_COLUMNS_TO_TEST = 40
# The odds against a match by chance at which we ask, and at which we are sure.
_SUSPICIOUS, _CONVINCING = 12, 100


def _ask(grid: Grid, what: str, label: str, does: str) -> None:
    flags = f"Give --ignore {quote(label)} if it is a summary, or --keep {quote(label)} if not."
    grid.ask(f"The {what} {label!r} {does}.", flags)


def _is_proven(grid: Grid, what: str, label: str, parts: int, cells: int, odds: float) -> bool:
    """Judge a match, in so many cells, with the sum or mean of so many parts."""
    if parts < 2 or odds < _SUSPICIOUS:
        return False
    if odds >= _CONVINCING and cells >= 2 and max(parts, cells) >= 3:
        return True
    if cells >= 2 or parts >= 3:
        _ask(grid, what, label, "equals the sum or mean of the others")
    else:
        grid.notes.append(f"Kept the {what} {label!r}, the sum of the other two; see --ignore.")
    return False


def without_total(
    grid: Grid, lines: sparse.csr_array, labels: Sequence[str], what: str
) -> np.ndarray:
    """Return which of these lines of counts to keep: all but one that is the sum of the rest."""
    kept, sizes, sums = np.ones(len(labels), bool), lines.sum(axis=1), lines.sum(axis=0)
    for at in np.flatnonzero((2 * sizes == sizes.sum()) & (sizes > 0))[::-1]:
        line, label = lines[[at]].toarray()[0], labels[at]
        if grid.keeps(label) or not np.array_equal(2 * line, sums):
            continue
        # Twenty groups that are all (5, 5, 10) are no better evidence than one.
        distinct = np.unique(np.sqrt(np.arange(len(labels)) + 2.0) @ lines, return_index=True)[1]
        cells, parts = np.count_nonzero(line[distinct]), np.count_nonzero(sizes) - 1
        is_named = names.is_total(label) or (names.is_count(label) and min(parts, cells) > 1)
        odds = np.prod(1.0 + np.sort(line[distinct])[-10:])
        in_series = series_of(label) and [*map(series_of, labels)].count(series_of(label)) > 1
        is_placed = at == len(labels) - 1 or cells > 1
        if is_named or (
            not in_series and is_placed and _is_proven(grid, what, label, parts, cells, odds)
        ):
            kept[at] = False
            grid.notes.append(f"Left out the {what} {label!r}, the total of the others.")
            break
    return kept


class _Row:
    """How one row of a table compares with the statistics of some others."""

    def __init__(self, grid: Grid, table: np.ndarray, at: int, others: np.ndarray) -> None:
        seen = np.isfinite(table[at]) & np.isfinite(table[others]).any(axis=0)
        row, body = table[at, seen], table[others][:, seen]
        self.at, self.parts, self.cells = at, len(body), np.count_nonzero(row)
        unit = np.array([last_place(value) for value in row[:, None]])
        total, mean, sd = np.nansum(body, 0), np.nanmean(body, 0), np.nanstd(body, 0, ddof=1)
        size = np.isfinite(body).sum(axis=0)
        statistics = [total, mean, sd, np.nanstd(body, 0), sd**2, sd / np.sqrt(size), size]
        statistics += [f(body, 0) for f in (np.nanmin, np.nanmax, np.nanmedian) if body.size]
        close = np.abs(np.array(statistics) - row) <= 0.501 * unit + 1e-9 * np.abs(row)
        self.is_statistic = bool(self.cells and close.any(axis=0).all())
        self.is_near_mean = bool(self.cells and (np.abs(row - mean) < sd / 2).all())
        self.is_largest = bool(self.cells and (row >= np.nanmax(body, 0)).all())
        # Rows near the mean are common, so such a match counts for less.
        odds = np.where(close[0] & (row > 0).all(), np.abs(row), np.nan_to_num(2 * sd)) / unit + 1
        self.odds = odds.clip(max=1e6).prod() / (1 if close[0].all() and (body >= 0).all() else 50)
        self.odds *= bool(self.cells and close[:2].any(axis=0).all())

        words, self.is_usual, self.breaks_series = [], False, False
        for column in grid.columns:
            text = column.texts[column.codes[at]]
            words += [text] if text and not is_numeral(text) else []
            if not column.holds_numbers and not column.is_remarks:
                above = column.cells[others][-200:]
                series = set(map(series_of, above))
                self.is_usual |= bool(text) and (text in above or series_of(text) in series - {""})
                is_series = len(series) == 1 and "" not in series and len(above) > 2
                self.breaks_series |= is_series or (not text and all(above))
            elif text and not is_numeral(text) and column.numeric[others].all():
                self.breaks_series |= column is grid.columns[0]
        named = [word for word in words if names.is_summary(word) or names.is_statistic(word)]
        self.label = next(iter(named + words), f"row {grid.lines[at]}")
        self.has_label, self.is_named = bool(words), bool(named) and not self.is_usual
        self.breaks_series &= not self.is_usual
        self.is_kept = grid.keeps(self.label) or grid.keeps(f"row {grid.lines[at]}")

    def is_summary(self, grid: Grid, of_counts: bool, is_last: bool) -> bool:
        if self.is_kept or self.is_usual:
            return False
        if self.is_named and (self.is_statistic if self.parts > 1 else self.odds):
            return bool(self.odds) or self.breaks_series or not of_counts
        if self.is_named and names.is_summary(self.label) and is_last and self.parts > 1:
            if not of_counts:
                return True
            if self.is_largest and names.is_total(self.label):
                _ask(grid, "row", self.label, "is not the sum of the others")
        elif self.breaks_series and self.odds and self.parts > 1:
            return True
        elif self.breaks_series and self.is_near_mean and is_last and not of_counts:
            _ask(grid, "row", self.label, "is unlike the others in name, and near their mean")
        elif self.has_label and (self.at or self.cells > 1):
            return _is_proven(grid, "row", self.label, self.parts, self.cells, self.odds)
        elif self.at and self.parts > 2 and self.odds >= _CONVINCING and grid.has_header:
            _ask(grid, "row", self.label, "equals the sum or mean of the others")
        return False


def drop_summary_rows(grid: Grid, of_counts: bool) -> None:
    """Leave out totals, means and the like under the table or atop it, and subtotals within it."""
    numeric = [column for column in grid.columns if column.holds_numbers][:_COLUMNS_TO_TEST]
    size = len(grid.lines)
    if not numeric or size < 2:
        return
    table = np.column_stack([values_of(grid, column) for column in numeric])
    table[~(np.abs(table) < 1e100)] = np.nan
    places, dropped = np.arange(size), _subtotals(grid, np.nan_to_num(table))

    def compared(at: int, end: int) -> _Row:
        others = (places < end) & (places != at) & ~np.isin(places, list(dropped))
        with warnings.catch_warnings(action="ignore"):  # the sd of one number
            return _Row(grid, table, at, others)

    for end in range(max(1, size - _MOST_SUMMARIES), size):
        if end in dropped:
            continue
        first, *rest = (compared(at, end) for at in range(end, size))
        strays = [r for r in rest if r.is_usual or not (r.is_statistic or r.is_named)]
        is_plain = not strays or first.is_named or first.breaks_series
        if is_plain and first.is_summary(grid, of_counts, is_last=not strays):
            for row in strays:
                if not (row.is_usual or row.is_kept):
                    _ask(grid, "row", row.label, f"comes after the summary {first.label!r}")
            dropped |= {r.at: r.label for r in (first, *rest) if r not in strays and not r.is_kept}
            break
    if size - len(dropped) > 2 and (top := compared(0, size)).is_summary(grid, of_counts, False):
        dropped[0] = top.label
    for at, label in sorted(dropped.items()):
        grid.notes.append(f"Left out row {grid.lines[at]}, {label!r}, as a summary; see --keep.")
    if dropped:
        grid.keep_rows(~np.isin(places, list(dropped)))


def _subtotals(grid: Grid, table: np.ndarray) -> dict[int, str]:
    """Rows whose labels share a word, and that each sum the rows since the one before."""
    for column in (column for column in grid.columns if not column.holds_numbers):
        for word in {word for text in column.cells[-2:] for word in text.split()[:3]}:
            marked = np.flatnonzero(np.array([word in text for text in column.texts])[column.codes])
            for rows in (marked, marked[:-1]):  # the last may be the grand total
                starts, labels = np.r_[0, rows[:-1] + 1], column.cells[rows]
                if len(rows) < 2 or (rows - starts).min() < 2 or any(map(grid.keeps, labels)):
                    continue
                sums = np.add.reduceat(table[: rows[-1] + 1], starts) - table[rows]
                is_sum = (np.isclose(sums, table[rows]) | (table[rows] == 0)).all()
                odds = np.prod(1 + np.unique(np.abs(table[rows]))[-9:].clip(max=1e6))
                if is_sum and odds >= 10 * _CONVINCING and not series_of(word):
                    return dict(zip(rows.tolist(), labels, strict=True))
    return {}
