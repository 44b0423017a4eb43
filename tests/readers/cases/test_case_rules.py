"""Each rule by which a table of cases is interpreted."""

import numpy as np
import pytest

from tests.readers.grids import column, grid
from zoo.readers.cases import roles
from zoo.readers.cases.dependence import dependent_columns
from zoo.readers.tables.missing_codes import likely_codes


def test_is_binary():
    assert roles.is_binary(column("0,1,NA,1.0")) and not roles.is_binary(column("0,1,2"))


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        ("id 4 9 2", "it holds ids"),
        ("y a b c d e", "nearly every cell is different"),
        ("notes a b a", "it holds remarks"),
        ("y a a a", "it is constant"),
        ("y a b a", ""),
    ],
)
def test_why_unusable(cells, why):
    table = grid("/".join(f"x,{cell}" for cell in cells.split()))
    assert roles.why_unusable(table, table.columns[1]) == why


@pytest.mark.parametrize(
    ("cells", "are_ids"),
    [("101,102,103,104", True), ("7,7,8,8,9,9,10,10", True), ("5,5,10,10,15,15,20,20", False)],
)
def test_are_like_ids(cells, are_ids):
    values = np.array(cells.split(","), float)
    assert roles.are_like_ids(column(cells), values, is_first=True) == are_ids


@pytest.mark.parametrize(("extra", "code"), [([-999], "-999"), ([50] * 3, "50"), ([50], None)])
def test_likely_code_for_missing(extra, code):
    assert likely_codes(np.array([1.2, 2.5, 3.1, 4.0, *extra])) == ([code] if code else [])


def test_a_total_is_left_out_although_it_comes_before_its_parts():
    a, b = np.random.default_rng(1).random((2, 20))
    reasons = dependent_columns({"total": a + b, "a": a, "b": b, "cm": 2.54 * a})
    assert reasons == {"total": "it follows from 'a', 'b'", "cm": "it repeats 'a' in other units"}
