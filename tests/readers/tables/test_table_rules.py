"""Each rule of the table reader, on a table that it holds for and one that it does not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.readers.grids import column, grid, rows
from zoo import InputError
from zoo.readers.tables import (
    delimited,
    formats,
    headers,
    numbers,
    selecting,
    summaries,
    surroundings,
)
from zoo.readers.tables.cells import MISSING_NUMBER
from zoo.readers.tables.memory import is_positions
from zoo.readers.tables.other_columns import other_columns
from zoo.readers.tables.reader import TableReader
from zoo.readers.tables.row_labels import Claim, claim_of
from zoo.readers.tables.rows import Rows, has_unnamed_row_labels, without_comment_mark
from zoo.readers.tables.summaries import Arithmetic, Wording
from zoo.readers.tables.totals import is_in_series
from zoo.readers.tables.verdicts import Verdict, verdict_by_odds
from zoo.readers.tables.workbooks import first_looks_like_notes

BODY = np.array([[130.0, 41], [52, 120], [94, 160]])


def test_a_format_is_one_entry(monkeypatch, write):
    slashed = formats.Format(suffixes=(".slash",), load_rows=lambda file: Rows(rows(file.text())))
    monkeypatch.setitem(formats.FORMATS, "slashed", slashed)
    path = write("a,b/1,2/3,4", "table.slash")
    assert list(TableReader().read_grid(path).column("b").cells) == ["2", "4"]
    with pytest.raises(InputError, match="--encoding does not apply"):
        TableReader(encoding="cp1251").read_grid(path)


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.XLSX", "workbook"), ("a.jsonl.gz", "JSON Lines"), ("a.txt", "delimited text")],
)
def test_format_of(name, format):
    assert formats.format_of(Path(name)) is formats.FORMATS[format]


@pytest.mark.parametrize(
    ("rule", "yes", "no"),
    [
        (delimited.is_aligned_with_spaces, ["x  y", "1  2", "3  4"], ["a b", "c d", "e f"]),
        (delimited.is_one_column_of_decimals, ["x", "1,5", "2"], ["x,y", "1,5", "2,5"]),
        (surroundings.is_ruled_line, ["---", ":--"], ["---", "3"]),
        (first_looks_like_notes, [[["Read me"]], [[1, 2]]], [[[1, 2, 3]], [[1, 2, 3, 4]]]),
        (is_positions, pd.Index([4, 2]), pd.Index([4, 2], name="year")),
        (lambda cells: column(cells).holds_numbers, "1,2,oops", "1,red,blue"),
        (lambda cells: column(cells).is_remarks, ",torn,,", "red,blue,red"),
        (lambda label: is_in_series(label, ["p1", "p2", "all"]), "p2", "all"),
        (lambda row: has_unnamed_row_labels(["x", "y"], [row, row]), ["a", 1, 2], [1, 2, ""]),
        (lambda row: surroundings.has_words_over_numbers(row, {1}), ["a", "b"], ["a", "#N/A"]),
        (lambda row: surroundings.is_units(row, {1}, MISSING_NUMBER), ["", "kg"], ["", "NA"]),
        (lambda row: surroundings.is_units(row, {1}, MISSING_NUMBER), ["a", "(m)"], ["a", "<5"]),
        (
            lambda row: surroundings.is_footer(row, row_above=["p2", 1], first_row=["p-1", 2]),
            ["Source: a survey", ""],
            ["p-3"],
        ),
        (
            summaries.is_block_of_summaries,
            [Verdict.STATISTIC, Verdict.TOTAL],
            [Verdict.STATISTIC, Verdict.SUMMARY],
        ),
        (
            lambda last: summaries.are_subtotals(np.c_[[30, 41, 71, 52, 9, last]], np.r_[2, 5]),
            61,
            62,
        ),
    ],
)
def test_a_rule_tells_two_inputs_apart(rule, yes, no):
    assert rule(yes) and not rule(no)


@pytest.mark.parametrize(
    ("text", "separator"), [("a,b\n1,2", ","), ("a,1;b\n1,5;2", ";"), ("a|b\n1|2", "|"), ("a", ",")]
)
def test_most_regular_separator(text, separator):
    assert delimited.most_regular_separator(text) == separator


@pytest.mark.parametrize(
    ("rule", "yes", "no"),
    [
        (headers.names_columns_of_numbers, "a,b/1,2/3,4", "NA,5/1,2/3,4"),
        (headers.resembles_the_rows_below, "p1,5/p2,2/p3,4", "bag,5/p2,2/p3,4"),
        (headers.is_new_words, "shape/ball/cube", "ball/ball/cube"),
        (headers.has_a_corner, "id,5,9/a,1,2", "ant,5,9/bee,1,2"),
        (headers.is_a_name_and_a_scale, "ant,1,2/bee,7,3", "ant,4,5/bee,7,3"),
        (headers.is_plain_numbers, "4,5,6/7,1,3", "1,2,3/7,1,3"),
        (headers.is_a_long_scale, "1,2,3,4,5/7,1,3,0,0", "1,2,3/7,1,3"),
    ],
)
def test_rules_for_a_header(rule, yes, no):
    def first_row(text):
        table = rows(text)
        return headers.FirstRow(table[0], table[1:], surroundings.numeric_columns(table))

    assert rule(first_row(yes)) and not rule(first_row(no))


@pytest.mark.parametrize(
    ("top", "after_comments", "after_titles"),
    [
        ("bag,x,y", 0, 0),
        ("# by me/bag,x,y", 1, 1),
        ("# by me/#bag,x,y", 1, 1),
        ("#1,5,6", 0, 0),
        ("A title/bag,x,y", 0, 1),
        ("all,size,size/bag,x,y", 0, 1),
    ],
)
def test_where_the_table_starts(top, after_comments, after_titles):
    table = rows(f"{top}/a,1,2/b,3,4/c,5,6")
    assert surroundings.end_of_comments(table, {1, 2}) == after_comments
    assert surroundings.end_of_titles(table, {1, 2}, MISSING_NUMBER) == after_titles


@pytest.mark.parametrize(("under", "end"), [("a,1", 1), (",kg", 2), ('Who,Age/{"ImportId",', 3)])
def test_end_of_header(under, end):
    assert surroundings.end_of_header(rows(f"id,x/{under}/b,2/c,3"), 0, {1}, MISSING_NUMBER) == end


def test_a_comment_mark_is_dropped_unless_it_means_number():
    assert [without_comment_mark(name) for name in ("# bag", "# n", "#1")] == ["bag", "# n", "#1"]


@pytest.mark.parametrize(
    ("text", "mark"),
    [("x;y/1,5;2", ","), ("x;y/1.234;2,5", ","), ("x;y/1.234.567;2", ","), ("x;y/1.234;2", None)],
)
def test_decimal_mark(text, mark):
    table = grid(text, ";")
    assert numbers.decimal_mark(table, table.columns[0]) == mark


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("name/a/b", Claim.NAMED_DISTINCT_WORDS),
        ("id/7/3", Claim.NAMED),
        ("x/a/b/c/d/e", Claim.VARIED_WORDS),
        ("Unnamed: 0/7/3", Claim.SAVED_INDEX),
        ("x/1/2/3/4/5", Claim.NUMBERING),
        ("x/1/2/3", Claim.NONE),
        ("x/a/b/a/b/a", Claim.NONE),
    ],
)
def test_a_claim_to_name_the_rows(text, claim):
    table = grid(text)
    assert claim_of(table, table.columns[0]) == claim


@pytest.mark.parametrize(("name", "places"), [("B", [1]), ("row 2", [0]), ("7", [1]), ("3", [])])
def test_rows_named(name, places):
    assert np.flatnonzero(selecting.rows_named(grid("x,y/5,3/7,b"), name)).tolist() == places


def test_commas_part_names_unless_a_known_one_holds_them():
    assert selecting.names_in(("a,b", "c, d"), "c, d".__eq__) == ["a", "b", "c, d"]
    assert {"-9", "-9,0", "na", "x"} <= selecting.missing_marks(["-9", "NA,x"])


@pytest.mark.parametrize(
    ("parts", "cells", "odds", "verdict"),
    [
        (3, 2, 5, Verdict.STATISTIC),
        (3, 2, 50, Verdict.DOUBTFUL),
        (3, 2, 500, Verdict.SUMMARY),
        (3, 1, 500, Verdict.DOUBTFUL),
        (2, 1, 1e9, Verdict.STATISTIC),
    ],
)
def test_verdict_by_odds(parts, cells, odds, verdict):
    assert verdict_by_odds(parts, cells, odds) == verdict


@pytest.mark.parametrize(
    ("label", "wording"),
    [
        ("p4", Wording("p4", is_usual=True, stands_out=True)),
        ("Max", Wording("Max", names_statistic=True, stands_out=True)),
        ("", Wording("row 5", has_words=False, stands_out=True)),
    ],
)
def test_wording_of(label, wording):
    table = grid(f"id,x/p1,1/p2,2/p3,3/{label},4")
    assert summaries.wording_of(table, 3, np.arange(4) < 3) == wording


@pytest.mark.parametrize(
    ("label", "row", "by_wording", "by_arithmetic"),
    [
        ("Total", [276, 321], Verdict.TOTAL, Verdict.TOTAL),
        ("Total", [270, 300], Verdict.DOUBTFUL, Verdict.PLAIN),
        ("Yhteensä", [276, 321], None, Verdict.TOTAL),
        ("Keskiarvo", [92, 107], None, Verdict.DOUBTFUL),
        ("Suurin", [130, 160], None, Verdict.STATISTIC),
    ],
)
def test_verdicts_on_a_last_row(label, row, by_wording, by_arithmetic):
    evidence = Wording(label), Arithmetic(np.array(row, float), BODY)
    place = {"is_first": False, "of_counts": True}
    assert summaries.verdict_by_wording(*evidence, **place) == by_wording
    assert summaries.verdict_by_arithmetic(*evidence, **place, has_header=True) == by_arithmetic


def test_another_column_stays_only_if_it_has_one_value_in_each_group():
    table = grid("bag,site,note/a,north,x/a,,y/b,south,z")
    for name in ("site", "note"):
        table.leave_out(table.column(name), "unused")
    others = other_columns(table, np.array([0, 0, 1])).cells
    assert {name: list(cells) for name, cells in others.items()} == {"site": ["north", "south"]}
