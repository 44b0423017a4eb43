"""Swaps a grid's rows and columns."""

from dataclasses import replace

import numpy as np

from zoo.errors import InputError
from zoo.readers.tables import names
from zoo.readers.tables.cells import Column, Grid, series_of
from zoo.readers.tables.row_labels import labelling_column


def transposed(grid: Grid) -> Grid:
    """Return a grid whose header is this one's row labels, and whose row labels are its header."""
    first = grid.columns[0]
    labels = first if names.is_taxon(first.name) else labelling_column(grid, grid.columns, least=1)
    places = {column: place for place, column in enumerate(grid.columns, start=1)}
    if any(column.numeric.any() for column in grid.other_than(labels)):
        for column in grid.other_than(labels):
            if not column.numeric.any():
                grid.leave_out(column, "it describes the rows that became columns")
    for column in _ids_among(grid.other_than(labels)):
        if not grid.keeps(column.name):
            grid.leave_out(column, "it identifies the rows that became columns; see --keep")
    body = grid.other_than(labels)
    if not body:
        raise InputError("The table has nothing to transpose but its labels.")
    cells = np.array([column.cells for column in body])
    header = grid.numbers if labels is None else labels.cells
    columns = [Column.of(name, cells[:, place]) for place, name in enumerate(header)]
    if grid.has_header:
        columns.insert(0, Column.of("", np.array([column.name for column in body], dtype=object)))
    return replace(
        grid,
        columns=columns,
        lines=np.array([places[column] for column in body]),
        above=int(labels is first),
        has_header=labels is not None,
        has_index=grid.has_header,
        transposed=True,
        header=(),
        unused={},
        notes=[*grid.all_notes(), "Swapped the rows and the columns."],
    )


def _ids_among(columns: list[Column]) -> list[Column]:
    """Return columns such as `taxonomy_id`, but not samples with names such as id_1."""
    ids = [column for column in columns if names.is_id(column.name) and not series_of(column.name)]
    return ids if 2 * len(ids) <= len(columns) else []
