"""Finds rows and columns that sum up the others, by their arithmetic and in any language."""

import warnings
from collections.abc import Sequence
from enum import IntEnum
from shlex import quote

import numpy as np
from scipy import sparse

from zoo.data.labels import is_numeral
from zoo.readers.tables import names
from zoo.readers.tables.cells import Grid, series_of
from zoo.readers.tables.numbers import last_place, values_of
from zoo.runtime.notes import quoting

_MOST_SUMMARIES = 8
_COLUMNS_TO_TEST = 40
# The odds against a match by chance at which we ask, and at which we are sure.
_SUSPICIOUS, _CONVINCING = 12, 100


class _Verdict(IntEnum):
    USUAL = 0  # its label is like the others', or the user keeps it
    PLAIN = 1
    STATISTIC = 2  # it matches a statistic of the others, as any row might by chance
    DOUBTFUL = 3
    SUMMARY = 4
    TOTAL = 5  # which also proves that the rows it leaves out are no data


def _ask(grid: Grid, what: str, label: str) -> None:
    flags = f"Give --ignore {quote(label)} if it is, or --keep {quote(label)} if not."
    grid.ask(f"The {what} {label!r} could be a summary of the others.", flags)


def _by_odds(parts: int, cells: int, odds: float) -> _Verdict:
    """Judge a match, in so many cells, with the sum or mean of so many parts."""
    if parts < 2 or odds < _SUSPICIOUS or (parts, cells) == (2, 1):
        return _Verdict.STATISTIC
    is_sure = odds >= _CONVINCING ** (1 + (cells == 1)) and max(parts, cells) >= 3
    return _Verdict.SUMMARY if is_sure else _Verdict.DOUBTFUL


def without_total(
    grid: Grid, lines: sparse.csr_array, labels: Sequence[str], what: str
) -> np.ndarray:
    """Return which of these lines of counts to keep: all but one that is the sum of the rest."""
    sizes, sums = lines.sum(axis=1), lines.sum(axis=0)
    for at in np.flatnonzero((2 * sizes == sizes.sum()) & (sizes > 0))[::-1]:
        line, label = lines[[at]].toarray()[0], labels[at]
        if grid.keeps(label) or not np.array_equal(2 * line, sums):
            continue
        # Twenty groups that are all (5, 5, 10) are no better evidence than one.
        distinct = np.unique(np.sqrt(np.arange(len(labels)) + 2.0) @ lines, return_index=True)[1]
        cells, parts = int((line[distinct] > 0).sum()), int((sizes > 0).sum()) - 1
        is_named = names.is_total(label) or (names.is_trials(label) and min(parts, cells) > 1)
        odds = np.prod(1.0 + np.sort(line[distinct])[-10:])
        in_series = series_of(label) and [*map(series_of, labels)].count(series_of(label)) > 1
        is_placed = not in_series and (at == len(labels) - 1 or cells > 1)
        verdict = _by_odds(parts, cells, odds) if is_placed else _Verdict.PLAIN
        if is_named or verdict == _Verdict.SUMMARY:
            grid.notes.append(f"Left out the {what} {label!r}, the total of the others.")
            return np.arange(len(labels)) != at
        if verdict == _Verdict.DOUBTFUL:
            _ask(grid, what, label)
        elif is_placed and odds >= _SUSPICIOUS and parts == 2:
            grid.notes.append(f"Kept the {what} {label!r}, the sum of the other two; see --ignore.")
    return np.ones(len(labels), bool)


def drop_summary_rows(grid: Grid, of_counts: bool) -> None:
    """Leave out totals, means and the like under the table or atop it, and subtotals within it."""
    numeric = [column for column in grid.columns if column.holds_numbers][:_COLUMNS_TO_TEST]
    if not numeric or (size := len(grid.lines)) < 2:
        return
    table = np.column_stack([values_of(grid, column) for column in numeric])
    table[~(np.abs(table) < 1e100)] = np.nan
    places, dropped = np.arange(size), _subtotals(grid, np.nan_to_num(table))
    blocks = [places[start:] for start in places[1:][-_MOST_SUMMARIES:]] + [places[:1]] * (size > 2)
    for block in (block for block in blocks if block[0] not in dropped):
        others = ~np.isin(places, [*block, *dropped])
        judged = (_judged(grid, table, at, others, of_counts) for at in block)
        if (first := next(judged))[0] < _Verdict.STATISTIC:
            continue
        verdicts, labels = zip(first, *judged, strict=True)
        is_led = first[0] >= _Verdict.DOUBTFUL or _Verdict.TOTAL in verdicts
        if first[0] < _Verdict.SUMMARY and not (is_led and min(verdicts) >= _Verdict.STATISTIC):
            continue
        for at, verdict, label in zip(block, verdicts, labels, strict=True):
            if verdict >= _Verdict.STATISTIC and max(verdicts) >= _Verdict.SUMMARY:
                dropped[at] = label
            elif verdict != _Verdict.USUAL:
                _ask(grid, "row", label)
    for at, label in sorted(dropped.items()):
        left_out = f"Left out row {grid.lines[at]}"
        grid.notes.append(quoting(left_out, f", {label!r},", " as a summary; see --keep."))
    if dropped:
        grid.keep_rows(~np.isin(places, list(dropped)))


def _judged(
    grid: Grid, table: np.ndarray, at: int, others: np.ndarray, of_counts: bool
) -> tuple[_Verdict, str]:
    """How surely one row is a summary of some others, and its label."""
    words, is_usual, stands_out = [], False, False
    for column in grid.columns:
        text, above = column.texts[column.codes[at]], column.texts[column.codes[others][-200:]]
        words += [text] if (is_word := bool(text) and not is_numeral(text)) else []
        if column.holds_numbers:
            stands_out |= is_word and column is grid.columns[0]
        elif not column.is_remarks:
            series = set(map(series_of, above))
            in_series = series_of(text) in series - {""} and not names.is_total(text)
            is_usual |= in_series or (bool(text) and text in above)
            is_series = len(series) == 1 and "" not in series and len(above) > 2
            stands_out |= is_series or (not text and all(above))
    named = [word for word in words if names.is_summary(word) or names.is_statistic(word)]
    label = next(iter(named + words), place := f"row {grid.lines[at]}")
    seen = np.isfinite(table[at]) & np.isfinite(table[others]).any(axis=0)
    if is_usual or grid.keeps(label) or grid.keeps(place) or not table[at, seen].any():
        return _Verdict.USUAL, label

    row, body = table[at, seen], table[others][:, seen]
    with warnings.catch_warnings(action="ignore"):  # the sd of one number
        total, mean, sd = np.nansum(body, 0), np.nanmean(body, 0), np.nanstd(body, 0, ddof=1)
    size, unit = np.isfinite(body).sum(axis=0), np.array([last_place(x) for x in row[:, None]])
    rest = [f(body, 0) for f in (np.nanstd, np.nanmin, np.nanmax, np.nanmedian)]
    statistics = np.array([total, mean, sd, sd**2, sd / np.sqrt(size), size, *rest])
    close = np.abs(statistics - row) <= 0.501 * unit + 1e-9 * np.abs(row)
    is_match, is_statistic = close[:2].any(axis=0).all(), close.any(axis=0).all()
    is_sum, is_summary = close[0].all() and len(body) > 1, names.is_summary(label)
    sure = _Verdict.TOTAL if is_sum else _Verdict.SUMMARY
    if is_match and (is_summary or ((named or stands_out) and len(body) > 1)):
        return sure, label
    if is_summary and at and len(body) > 1 and not of_counts:
        return _Verdict.SUMMARY, label
    is_stale_total = names.is_total(label) and (row >= np.nanmax(body, 0)).all()
    is_rough_mean = stands_out and not of_counts and (np.abs(row - mean) < sd / 2).all()
    if len(body) > 1 and at and ((named and is_statistic) or is_stale_total or is_rough_mean):
        return _Verdict.DOUBTFUL, label
    # Whole counts often round to their mean by chance.
    is_weak = (of_counts or not words) and not is_sum and (unit == 1).all()
    is_placed = at or (is_sum and len(row) > 1)
    if not (is_match and is_placed) or (is_weak and not np.allclose(row, mean)):
        return _Verdict.STATISTIC if is_statistic or named else _Verdict.PLAIN, label
    # Rows near the mean are common, so such a match counts for less; so does one with no label.
    miss = np.maximum(2 * np.abs(row - mean), last_place(body) / size)
    odds = np.abs(row) / last_place(body) if is_sum else np.nan_to_num(2 * sd) / miss
    discount = 1 if is_sum and np.nanmin(body) >= 0 else 5 if is_weak and len(body) > 2 else 50
    odds = (1 + odds).clip(max=1e6).prod() / discount
    verdict = _by_odds(len(body), int((row != 0).sum()), odds)
    if is_weak and words:
        return min(verdict, _Verdict.DOUBTFUL), label
    if not words:
        is_doubtful = verdict == _Verdict.SUMMARY and at and len(body) > 2 and grid.has_header
        return _Verdict.DOUBTFUL if is_doubtful else _Verdict.STATISTIC, label
    return sure if verdict == _Verdict.SUMMARY else verdict, label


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
