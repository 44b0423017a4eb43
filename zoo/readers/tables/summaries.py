"""Finds rows of totals, means and the like, by their arithmetic and so in any language."""

import warnings
from typing import NamedTuple

import numpy as np

from zoo.contract.notes import quoting
from zoo.data.labels import is_numeral
from zoo.readers.tables import names
from zoo.readers.tables.cells import Column, Grid, series_of
from zoo.readers.tables.numbers import MAX_NUMBER, last_place, values_of
from zoo.readers.tables.verdicts import CONVINCING_ODDS, Verdict, ask_if_summary, verdict_by_odds

_MOST_SUMMARIES = 8
_COLUMNS_TO_TEST = 40
_LABELS_TO_COMPARE = 200


def drop_summary_rows(grid: Grid, *, of_counts: bool) -> None:
    """Leave out totals, means and the like under the table or atop it, and subtotals within it.

    Parameters
    ----------
    grid
        The table, which is changed in place. A doubtful row is asked about.
    of_counts
        Whether its numbers are counts, among which a row near the mean is nothing unusual.
    """
    numeric = [column for column in grid.columns if column.holds_numbers][:_COLUMNS_TO_TEST]
    if not numeric or len(grid.lines) < 2:
        return
    table = np.column_stack([values_of(grid, column) for column in numeric])
    table[~(np.abs(table) < MAX_NUMBER)] = np.nan
    places = np.arange(len(table))
    dropped = subtotals(grid, np.nan_to_num(table))
    # Summaries come in a block: the last few rows, the longest block first, or else the first row.
    blocks = [places[start:] for start in places[1:][-_MOST_SUMMARIES:]]
    if len(places) > 2:
        blocks.append(places[:1])
    for block in blocks:
        if block[0] not in dropped:
            others = ~np.isin(places, [*block, *dropped])
            dropped |= _summaries_in(grid, table, block, others, of_counts=of_counts)
    for place, label in sorted(dropped.items()):
        left_out = f"Left out row {grid.lines[place]}"
        grid.notes.append(quoting(left_out, f", {label!r},", " as a summary; see --keep."))
    if dropped:
        grid.keep_rows(~np.isin(places, list(dropped)))


def _summaries_in(
    grid: Grid, table: np.ndarray, block: np.ndarray, others: np.ndarray, *, of_counts: bool
) -> dict[int, str]:
    """Return the place and the label of each row of a block that summarises the `others`."""
    judged = []
    for place in block:
        judged.append(_judge(grid, table, place, others, of_counts=of_counts))
        if judged[0][0] < Verdict.STATISTIC:
            return {}
    verdicts = [verdict for verdict, _ in judged]
    if not is_block_of_summaries(verdicts):
        return {}
    summaries = {}
    for place, (verdict, label) in zip(block, judged, strict=True):
        if verdict >= Verdict.STATISTIC and max(verdicts) >= Verdict.SUMMARY:
            summaries[place] = label
        elif verdict != Verdict.USUAL:
            ask_if_summary(grid, "row", label)
    return summaries


def is_block_of_summaries(verdicts: list[Verdict]) -> bool:
    """Say whether a summary leads the rows, or all are statistics and one is more than that."""
    has_evidence = verdicts[0] >= Verdict.DOUBTFUL or Verdict.TOTAL in verdicts
    return verdicts[0] >= Verdict.SUMMARY or (has_evidence and min(verdicts) >= Verdict.STATISTIC)


class Wording(NamedTuple):
    """What a row's words say of it.

    Attributes
    ----------
    label
        Its word for a statistic, or else its first word, or else `row 12`.
    has_words
        Whether any cell is a word.
    names_statistic
        Whether a word is one such as Total, Mean or Max.
    is_usual
        Whether a word is in the other rows too, or is in a series with theirs.
    stands_out
        Whether it breaks their pattern: a word under ids, a label outside their series, or none.
    """

    label: str
    has_words: bool = True
    names_statistic: bool = False
    is_usual: bool = False
    stands_out: bool = False


def wording_of(grid: Grid, place: int, others: np.ndarray) -> Wording:
    """Return the wording of the row at a place, as against the rows in the mask `others`."""
    words = []
    is_usual = False
    stands_out = False
    for column in grid.columns:
        text = column.texts[column.codes[place]]
        is_word = bool(text) and not is_numeral(text)
        if is_word:
            words.append(text)
        if not text and column is grid.columns[0] and not column.blank[others].any():
            is_named = bool(column.name) and names.is_label(column.name)
            stands_out |= is_named or not column.holds_numbers
        if column.holds_numbers:
            stands_out |= is_word and column is grid.columns[0]
        elif not column.is_remarks:
            labels = column.texts[column.codes[others][-_LABELS_TO_COMPARE:]]
            series = set(map(series_of, labels))
            is_in_series = series_of(text) in series - {""} and not names.is_total(text)
            is_usual |= is_in_series or (bool(text) and text in labels)
            are_one_series = len(series) == 1 and "" not in series and len(labels) > 2
            stands_out |= are_one_series or (not text and all(labels))
    statistics = [word for word in words if names.is_summary(word) or names.is_statistic(word)]
    return Wording(
        label=[*statistics, *words, f"row {grid.lines[place]}"][0],
        has_words=bool(words),
        names_statistic=bool(statistics),
        is_usual=is_usual,
        stands_out=stands_out,
    )


class Arithmetic:
    """How a row's numbers compare with statistics of the other rows, up to their rounding.

    Parameters
    ----------
    row : (columns,)
        The numbers that might be a summary.
    body : (other rows, columns)
        NaN where missing.

    Attributes
    ----------
    mean, sd, size : (columns,)
        Of the body's numbers.
    is_whole
        Whether the row has only whole numbers.
    is_sum, is_sum_or_mean, is_statistic
        Whether every cell is its column's sum; its sum or mean; or any common statistic of it.
    """

    def __init__(self, row: np.ndarray, body: np.ndarray):
        self.row = row
        self.body = body
        self.size = np.isfinite(body).sum(axis=0)
        with warnings.catch_warnings(action="ignore"):  # the sd of one number
            self.mean = np.nanmean(body, axis=0)
            self.sd = np.nanstd(body, axis=0, ddof=1)
        units = np.array([last_place(cell) for cell in row[:, None]])
        tolerance = 0.501 * units + 1e-9 * np.abs(row)

        def equals(statistic: np.ndarray) -> np.ndarray:
            return np.abs(statistic - row) <= tolerance

        sums = equals(np.nansum(body, axis=0))
        sums_or_means = sums | equals(self.mean)
        rarer = [self.sd, self.sd**2, self.sd / np.sqrt(self.size), self.size]
        rarer += [find(body, axis=0) for find in (np.nanstd, np.nanmin, np.nanmax, np.nanmedian)]
        self.is_whole = bool((units == 1).all())
        self.is_sum = bool(sums.all()) and len(body) > 1
        self.is_sum_or_mean = bool(sums_or_means.all())
        self.is_statistic = bool((sums_or_means | equals(np.array(rarer)).any(axis=0)).all())

    @property
    def verdict_if_sure(self) -> Verdict:
        """The verdict on the row, once it is known to be no data."""
        return Verdict.TOTAL if self.is_sum else Verdict.SUMMARY

    def odds(self, *, is_rounded_mean: bool) -> float:
        """Return the odds against an accident, for a row that matches the sum or the mean."""
        unit = last_place(self.body)
        if self.is_sum:
            by_column = np.abs(self.row) / unit
        else:
            miss = np.maximum(2 * np.abs(self.row - self.mean), unit / self.size)
            by_column = np.nan_to_num(2 * self.sd) / miss
        # Rows near the mean are common, and so are rows near a sum whose terms cancel.
        if self.is_sum and np.nanmin(self.body) >= 0:
            discount = 1
        elif is_rounded_mean and len(self.body) > 2:
            discount = 5
        else:
            discount = 50
        return (1 + by_column).clip(max=1e6).prod() / discount


def _judge(
    grid: Grid, table: np.ndarray, place: int, others: np.ndarray, *, of_counts: bool
) -> tuple[Verdict, str]:
    """Return how surely one row is a summary of some others, and its label."""
    wording = wording_of(grid, place, others)
    is_kept = grid.keeps(wording.label) or grid.keeps(f"row {grid.lines[place]}")
    comparable = np.isfinite(table[place]) & np.isfinite(table[others]).any(axis=0)
    if wording.is_usual or is_kept or not table[place, comparable].any():
        return Verdict.USUAL, wording.label
    arithmetic = Arithmetic(table[place, comparable], table[others][:, comparable])
    is_first = place == 0
    verdict = verdict_by_wording(wording, arithmetic, is_first=is_first, of_counts=of_counts)
    if verdict is None:
        verdict = verdict_by_arithmetic(
            wording, arithmetic, is_first=is_first, of_counts=of_counts, has_header=grid.has_header
        )
    return verdict, wording.label


def verdict_by_wording(
    wording: Wording, arithmetic: Arithmetic, *, is_first: bool, of_counts: bool
) -> Verdict | None:
    """Judge a row whose label marks it out. Return None if the label settles nothing."""
    row = arithmetic.row
    has_several_others = len(arithmetic.body) > 1
    is_called_summary = names.is_summary(wording.label)
    is_marked = (wording.names_statistic or wording.stands_out) and has_several_others
    if arithmetic.is_sum_or_mean and (is_called_summary or is_marked):
        return arithmetic.verdict_if_sure
    if is_first or not has_several_others:
        return None
    if is_called_summary and not of_counts:
        return Verdict.SUMMARY
    is_named_statistic = wording.names_statistic and arithmetic.is_statistic
    is_largest = (row >= np.nanmax(arithmetic.body, axis=0)).all()
    is_stale_total = names.is_total(wording.label) and is_largest
    is_central = (np.abs(row - arithmetic.mean) < arithmetic.sd / 2).all()
    is_rough_mean = wording.stands_out and not of_counts and is_central
    return Verdict.DOUBTFUL if is_named_statistic or is_stale_total or is_rough_mean else None


def verdict_by_arithmetic(
    wording: Wording, arithmetic: Arithmetic, *, is_first: bool, of_counts: bool, has_header: bool
) -> Verdict:
    """Judge a row whose label gives no hint, by the odds against its numbers' matching."""
    row = arithmetic.row
    parts = len(arithmetic.body)
    # Whole numbers often round to their mean by accident, so they must equal it exactly.
    is_rounded_mean = (
        (of_counts or not wording.has_words) and arithmetic.is_whole and not arithmetic.is_sum
    )
    is_exact_enough = not is_rounded_mean or np.allclose(row, arithmetic.mean)
    is_placed = not is_first or (arithmetic.is_sum and len(row) > 1)
    if not (arithmetic.is_sum_or_mean and is_placed and is_exact_enough):
        is_statistic = arithmetic.is_statistic or wording.names_statistic
        return Verdict.STATISTIC if is_statistic else Verdict.PLAIN
    odds = arithmetic.odds(is_rounded_mean=is_rounded_mean)
    verdict = verdict_by_odds(parts, int((row != 0).sum()), odds)
    if not wording.has_words:  # a row with no label at all is never left out unasked
        is_doubtful = verdict == Verdict.SUMMARY and not is_first and parts > 2 and has_header
        return Verdict.DOUBTFUL if is_doubtful else Verdict.STATISTIC
    if is_rounded_mean:
        return min(verdict, Verdict.DOUBTFUL)
    return arithmetic.verdict_if_sure if verdict == Verdict.SUMMARY else verdict


def subtotals(grid: Grid, table: np.ndarray) -> dict[int, str]:
    """Return the place and label of rows that share a word, and each sum the rows since the last.

    `table` holds the grid's numbers by row and column, with 0 for a missing one.
    """
    for column in grid.columns:
        for marked in () if column.holds_numbers else _rows_sharing_a_last_word(column):
            for rows in (marked, marked[:-1]):  # the last may be the grand total
                labels = column.cells[rows]
                if are_subtotals(table, rows) and not any(map(grid.keeps, labels)):
                    return dict(zip(rows.tolist(), labels, strict=True))
    return {}


def _rows_sharing_a_last_word(column: Column) -> list[np.ndarray]:
    """For each word in the last two labels, return the places of the rows that have it."""
    words = dict.fromkeys(word for text in column.cells[-2:] for word in text.split()[:3])
    return [
        np.flatnonzero(np.array([word in text for text in column.texts])[column.codes])
        for word in words
        if not series_of(word)
    ]


def are_subtotals(table: np.ndarray, rows: np.ndarray) -> bool:
    """Say whether each of these rows, beyond accident, sums two or more since the one before."""
    starts = np.r_[0, rows[:-1] + 1]
    if len(rows) < 2 or (rows - starts).min() < 2:
        return False
    sums = np.add.reduceat(table[: rows[-1] + 1], starts) - table[rows]
    are_sums = (np.isclose(sums, table[rows]) | (table[rows] == 0)).all()
    odds = np.prod(1 + np.unique(np.abs(table[rows]))[-9:].clip(max=1e6))
    return bool(are_sums and odds >= 10 * CONVINCING_ODDS)
