"""The flags of every model that takes covariates, and the reading that they need."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import quote
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from zoo import datasets
from zoo.data.columns import Columns
from zoo.data.labels import spelling_key
from zoo.errors import InputError, listed
from zoo.options import option
from zoo.readers.covariates import joining
from zoo.readers.covariates.carrying import CarryReader
from zoo.readers.covariates.clustering import dependent_groupings
from zoo.readers.covariates.design import Design, design_of
from zoo.readers.covariates.formula import (
    factors_of,
    groupings_of,
    refuse_idle_parts,
    refuse_split_names,
)
from zoo.readers.covariates.groupings import Grouping
from zoo.readers.covariates.settling import settled
from zoo.readers.tables import names
from zoo.readers.tables.cells import COVARIATE, IGNORED, Column, Grid
from zoo.readers.tables.formats import TABLES, suffix_of
from zoo.readers.tables.other_columns import other_columns
from zoo.readers.tables.reader import TableReader
from zoo.readers.tables.row_labels import labelling_column, row_labels
from zoo.readers.tables.selecting import names_in

DOCUMENT = "document"
"""The grouping of a document's pieces. Underscores follow if a column has that name."""

_WORDS_OF_A_TEXT = 3


@dataclass(frozen=True, kw_only=True)
class CovariateReader(CarryReader):
    """The base of a reader whose groups or documents may have covariates."""

    covariates: str | None = option(
        None,
        "Let the shares depend on other columns, by a formula such as 'party * spline(year)', or "
        "'treatment + (1 | subject)' if a subject has several rows.",
        metavar="FORMULA",
    )
    metadata: Path | None = option(
        None,
        "A second table with columns for --covariates or --carry, and one that names the rows.",
        metavar="FILE",
    )
    metadata_key: str | None = option(
        None, "The column of --metadata that names the rows of the data.", metavar="COLUMN"
    )
    day_first: bool | None = option(
        None, "Whether the day comes first in a covariate's dates, such as 03/04/2021."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariates is not None:
            factors_of(self.covariates)  # refuses a bad formula before any file is read

    @property
    def keeps_spellings(self) -> bool:
        """Whether labels such as Red and red stay apart."""
        return False

    @property
    def covariate_names(self) -> list[str]:
        if not self.covariates:
            return []
        return [*(factor.column for factor in factors_of(self.covariates)), *self.grouping_names]

    @property
    def grouping_names(self) -> list[str]:
        return [name for columns in groupings_of(self.covariates or "") for name in columns]

    def carrying(self, names: Sequence[str]) -> Self:
        """Return a reader that keeps these columns too: for new rows, a fit's added groupings."""
        return replace(self, carry=(*(self.carry or ()), *names)) if names else self

    def grid_of(self, loaded: Any, notes: list[str], fitted: Collection[str] | None) -> Grid:
        grid = super().grid_of(loaded, notes, fitted)
        if self.covariates and fitted is None:
            refuse_split_names(self.covariates, (column.name for column in grid.columns))
        return grid

    def second_table(self) -> Grid | None:
        if self.metadata is None:
            return None
        reader = TableReader(encoding=self.encoding, decimal=self.decimal, missing=self.missing)
        return reader.read_grid(datasets.resolve(self.metadata), fitted=())

    def with_covariates[D: Any](
        self, data: D, rows: tuple[str, ...], counts: sparse.csr_array
    ) -> D:
        """Return the data with the second table joined, having checked the formula against both.

        Parameters
        ----------
        data
            With all of its table's other columns.
        rows
            Each row's label as the user knows it. Pieces of one document have the same.
        counts : (rows, categories or words)
            They tell whether the formula lacks a group-level term.
        """
        others = data.others
        notes = list(data.notes)
        if second := self.second_table():
            joined = self._joined(second, rows, others, notes)
            cells = {**others.cells, **joined.cells}
            others = replace(others, cells=cells, levels={**others.levels, **joined.levels})
        elif self.metadata_key is not None:
            raise InputError("--metadata-key names a column of --metadata, so give that too.")
        if self.covariates is not None:
            refuse_split_names(self.covariates, others.cells)
            refuse_idle_parts(self.covariates)
            if not others:
                raise InputError(
                    f"--covariates needs the column {self.covariate_names[0]!r}, and "
                    "these data have no other columns. Give a table that has it as --metadata."
                )
            others = settled(
                others,
                factors_of(self.covariates),
                notes,
                kept=[name.casefold() for name in names_in(self.keep, others.find)],
                day_first=self.day_first,
                exact=self.keeps_spellings,
            )
            notes += design_of(self.covariates, others, rows).checked(others)
            others = self._with_documents(others, rows, notes)
            others = self._with_groupings(others, rows, counts, notes)
        elif self.day_first is not None:
            raise InputError("--day-first says how a covariate is written, so give --covariates.")
        return self.without_unused(replace(data, others=others, notes=tuple(notes)))

    def _with_documents(self, others: Columns, rows: tuple[str, ...], notes: list[str]) -> Columns:
        """Return the columns with a group-level term for the pieces of each document, if any."""
        if len(set(rows)) in (1, len(rows)):
            return others
        name = DOCUMENT
        while others.find(name):
            name += "_"
        labelled = replace(
            others, cells={**others.cells, name: np.array(rows, object)}, groupings=(name,)
        )
        documents = Grouping.of([name], labelled)
        if any(map(documents.is_same_as, design_of(self.covariates, others, rows).groupings)):
            return others
        notes.append(f"Added {documents} to --covariates, as a document's pieces are alike.")
        design_of(self.covariates, labelled, rows).checked(labelled)
        return labelled

    def _with_groupings(
        self, others: Columns, rows: tuple[str, ...], counts: sparse.csr_array, notes: list[str]
    ) -> Columns:
        """Return the columns with a group-level term for each by which the rows are dependent."""
        added = dependent_groupings(design_of(self.covariates, others, rows), others, counts)
        for grouping in added:
            notes.append(
                f"Added {grouping} to --covariates: rows with the same {grouping.name!r} are "
                f"alike, so an effect is judged against the differences among its "
                f"{len(grouping.levels):,} groups. The fit keeps that column; "
                f"--ignore {quote(grouping.name)} takes the rows as independent."
            )
        names = tuple(grouping.name for grouping in added)
        return replace(others, groupings=others.groupings + names) if added else others

    def _joined(
        self, grid: Grid, rows: Sequence[str], others: Columns, notes: list[str]
    ) -> Columns:
        """Return the second table's columns, with a row for each row of the data."""
        needed = list(map(grid.find, self.staying(grid)))
        for column in dict.fromkeys(filter(None, map(grid.find, names_in(self.ignore, grid.find)))):
            if column in needed:
                raise InputError(f"The column {column} is asked for, but {IGNORED}.")
            grid.columns.remove(column)
        if not grid.columns:
            raise InputError("--ignore leaves --metadata no column to name the rows by.")
        key, places = self._key_and_rows(grid, rows, others.key)
        grid.unused = {
            column: COVARIATE if column in needed else "" for column in grid.other_than(key)
        }
        if key and key in needed and not others.find(key.name):
            grid.unused[key] = COVARIATE
        joined = other_columns(grid).select(places)
        staying = joined.only(self.staying(joined)).cells
        for name in staying.keys() & others.cells.keys():
            if (joined.cells[name] != others.cells[name]).any():
                raise InputError(
                    f"The data and --metadata both have a column {name!r}. Rename one."
                )
        if staying:
            how = f"by {key}" if key else "in order, as neither table names its rows"
            notes.append(f"Joined {listed(staying, 8)} from --metadata, {how}.")
        if unused := [name for name in joined.cells if name not in staying]:
            notes.append(
                f"Left out {listed(unused, 8)} of --metadata; see --covariates and --carry."
            )
        return joined

    def _key_and_rows(
        self, grid: Grid, rows: Sequence[str], label: str | None
    ) -> tuple[Column | None, np.ndarray]:
        """Return the second table's key, if it has one, and its row for each row of the data."""
        exact = self.keeps_spellings
        if self.metadata_key is not None:
            key = grid.column(self.metadata_key)
            join = joining.checked(joining.join_by(key, rows, exact=exact), rows)
        elif joining.are_both_unlabelled(grid.columns, rows, label):
            return None, np.array(rows, int) - 1
        else:
            join = joining.best_join(grid.columns, rows, label, exact=exact)
        return join.key, join.rows

    def covariates_alone(
        self, source: Any, design: Design, labels: Sequence[str]
    ) -> tuple[np.ndarray, tuple[str, ...]] | None:
        """Read new rows that have covariates and no observations, for a prediction.

        Parameters
        ----------
        source
            The new data, of any kind.
        design, labels
            The fit's design, and its categories or words.

        Returns
        -------
        tuple or None
            The covariates' values by row and variable, and the rows' labels. None if the source is
            no table, or holds observations.
        """
        is_file = isinstance(source, Path) and suffix_of(source) in TABLES
        is_records = isinstance(source, list) and source and isinstance(source[0], dict)
        if isinstance(source, dict):
            source = [source] if any(map(np.isscalar, source.values())) else pd.DataFrame(source)
        elif not (is_file or is_records or isinstance(source, pd.DataFrame)):
            return None
        grid = self.read_grid(source, labels)
        known = set(map(spelling_key, labels))
        if any(holds_observations(column, known) for column in grid.columns):
            return None
        rows = row_labels(
            grid, labelling_column(grid, grid.columns, least=1) if grid.columns else None
        )
        return design.values(other_columns(grid), rows), rows


def holds_observations(column: Column, known: set[str]) -> bool:
    """Say whether a column is text, or has a fit's categories or words (by `spelling_key`)."""
    is_label = names.is_label(column.name) and column.is_unique
    is_prose = not is_label and column.words >= _WORDS_OF_A_TEXT
    if column.holds_lists or names.is_text(column.name) or is_prose:
        return True
    if column.holds_numbers:
        return spelling_key(column.name) in known
    return not is_label and not known.isdisjoint(map(spelling_key, column.texts[:100]))
