"""The rules by which a second table is joined, and new rows are told from observations."""

import pytest

from tests.readers.grids import grid
from zoo.readers.covariates.joining import best_join
from zoo.readers.covariates.reader import holds_observations


@pytest.mark.parametrize("rows", [("a", "b"), ("a.txt", "b.txt"), ("old/a.txt", "new/b.txt")])
def test_the_join_is_by_the_column_that_names_the_rows(rows):
    join = best_join(grid("site,file/a,c/north,b/south,a").columns, rows)
    assert (join.key.name, join.rows.tolist()) == ("file", [2, 1])


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("Red/3/4", True),
        ("x/red/red", True),
        ("text/a/b", True),
        ("dose/3/4", False),
        ("id/red/b", False),
    ],
)
def test_holds_observations(text, holds):
    assert holds_observations(grid(text).columns[0], {"red"}) == holds
