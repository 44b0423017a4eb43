"""Finds categories that hold others, as `Bacteria` holds `Bacteria|Firmicutes`."""

import re
from shlex import quote

import numpy as np

from zoo.errors import listed
from zoo.readers.tables.cells import Column, Grid
from zoo.readers.tables.numbers import bounded_values_of


def leave_out_higher_ranks(grid: Grid, columns: list[Column]) -> None:
    """Leave out each of these columns that sums those below it, and ask if it may hold them."""

    def counts(column: Column) -> np.ndarray:
        return np.nan_to_num(bounded_values_of(grid, column))

    surplus = {
        parent: counts(parent) - sum(map(counts, children))
        for parent, children in _children_of(columns).items()
    }
    # A taxon with less than its children counts only the reads that went no further down.
    if any((rest < 0).any() for rest in surplus.values()):
        return
    parents = [parent for parent in surplus if not grid.keeps(parent.name)]
    if doubtful := [parent.name for parent in parents if surplus[parent].any()]:
        named = quote(",".join(doubtful))
        grid.ask(
            f"The ranks may be nested, so that {listed(doubtful, 3)} would count the same reads "
            "as the ranks below.",
            f"Give --ignore {named} if so, or --keep with the same names if not.",
        )
    for parent in parents:
        if not surplus[parent].any():
            grid.leave_out(parent, "the ranks below it count the same reads; see --keep")


def _children_of(columns: list[Column]) -> dict[Column, list[Column]]:
    by_lineage = {
        tuple(re.split(r"\s*[|;]\s*", column.name.rstrip("|; "))): column
        for column in columns
        if column.holds_numbers
    }
    children: dict[Column, list[Column]] = {}
    for lineage, column in by_lineage.items():
        above = (by_lineage.get(lineage[:depth]) for depth in range(len(lineage) - 1, 0, -1))
        if parent := next(filter(None, above), None):
            children.setdefault(parent, []).append(column)
    return children
