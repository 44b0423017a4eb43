"""The flags of every model that takes covariates, and the reading that they need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zoo import datasets
from zoo.data.columns import Columns
from zoo.data.labels import spelling_key
from zoo.errors import InputError, listed
from zoo.options import option
from zoo.readers.covariates.carrying import CarryOptions
from zoo.readers.covariates.design import Design, design_of
from zoo.readers.covariates.formula import factors_of
from zoo.readers.tables import names
from zoo.readers.tables.cells import COVARIATE, IGNORED, Column, Grid
from zoo.readers.tables.formats import TABLES, suffix_of
from zoo.readers.tables.other_columns import other_columns
from zoo.readers.tables.reader import TableReader
from zoo.readers.tables.row_labels import row_labels, row_names
from zoo.readers.tables.selecting import names_in

_WORDS_OF_A_TEXT = 3


@dataclass(frozen=True, kw_only=True)
class CovariateReader(CarryOptions):
    covariates: str | None = option(
        None, "Let shares depend on columns, as in 'party * spline(year)'.", metavar="FORMULA"
    )
    metadata: Path | None = option(
        None, "A second table of columns, joined by the rows' names.", metavar="FILE"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariates is not None:
            factors_of(self.covariates)

    @property
    def covariate_names(self) -> list[str]:
        return [factor.column for factor in factors_of(self.covariates)] if self.covariates else []

    def second_table(self) -> Grid | None:
        if self.metadata is None:
            return None
        reader = TableReader(encoding=self.encoding, decimal=self.decimal, missing=self.missing)
        return reader.read_grid(datasets.resolve(self.metadata), fitted=())

    def with_covariates[D: Any](self, data: D, rows: tuple[str, ...]) -> D:
        """Return the data with the second table joined, having checked the formula against both."""
        others, notes = data.others, list(data.notes)
        if second := self.second_table():
            others = Columns({**others.cells, **self._joined(second, rows, others, notes).cells})
        if self.covariates is not None:
            if not others:
                raise InputError(
                    f"--covariates needs the column {self.covariate_names[0]!r}, and "
                    "these data have no other columns. Give a table that has it as --metadata."
                )
            notes += design_of(self.covariates, others, rows).checked()
        return self.without_unused(replace(data, others=others, notes=tuple(notes)))

    def _joined(self, grid: Grid, rows: Sequence[str], own: Columns, notes: list[str]) -> Columns:
        """Return the second table's columns, by the one of them that holds most rows' names."""
        needed = list(map(grid.find, self.staying(grid)))
        for column in dict.fromkeys(filter(None, map(grid.find, names_in(self.ignore, grid.find)))):
            if column in needed:
                raise InputError(f"The column {column} is asked for, but {IGNORED}.")
            grid.columns.remove(column)
        if not grid.columns:
            raise InputError("--ignore leaves --metadata no column to name the rows by.")
        spellings = [rows, [row.rpartition(".")[0] or row for row in rows]]  # files, less .txt
        spellings += [[row.rpartition("/")[2] for row in each] for each in spellings]

        def places(column: Column, spelt: Sequence[str]) -> np.ndarray:
            return pd.Index(column.texts).get_indexer(pd.Index(spelt))

        pairs = [(column, spelt) for column in grid.columns for spelt in spellings]
        claims = [(len(set(places(c, s)) - {-1}), names.is_label(c.name)) for c, s in pairs]
        (key, spelt), *rivals = [
            p for p, own in zip(pairs, claims, strict=True) if own == max(claims)
        ]
        found = places(key, spelt)
        if (found < 0).any():
            absent = listed(row for row, at in zip(rows, found, strict=True) if at < 0)
            raise InputError(
                f"--metadata needs a column that names every row of the data. The nearest, {key}, "
                f"lacks {absent}."
            )
        if (twice := np.isin(key.codes, found) & pd.Index(key.codes).duplicated()).any():
            raise InputError(f"In --metadata, {key} has {key.cells[twice.argmax()]!r} twice.")
        for rival, other in rivals:  # as when rows are numbered, and so are ranks
            if rival.is_unique and key.is_unique and (places(rival, other) != found).any():
                raise InputError(
                    f"In --metadata, both {key} and {rival} could name the rows. Call the right "
                    "one id."
                )
        grid.unused = {c: COVARIATE * (c in needed) for c in grid.columns if c is not key}
        line_of = np.zeros(len(key.texts), int)
        line_of[key.codes] = np.arange(len(key.codes))
        joined = other_columns(grid).select(line_of[found])
        staying = joined.only(self.staying(joined)).cells
        for name in staying.keys() & own.cells.keys():
            if (joined.cells[name] != own.cells[name]).any():
                raise InputError(
                    f"The data and --metadata both have a column {name!r}. Rename one."
                )
        if staying:
            notes.append(f"Joined {listed(staying, 8)} from --metadata, by {key}.")
        if unused := [name for name in joined.cells if name not in staying]:
            notes.append(
                f"Left out {listed(unused, 8)} of --metadata; see --covariates and --carry."
            )
        return joined

    def covariates_alone(
        self, source: Any, design: Design, labels: Sequence[str]
    ) -> tuple[np.ndarray, tuple[str, ...]] | None:
        """Return the covariates' values and the rows' names, if a table holds no observations.

        It holds some if it has a column of text, or any of the fit's categories or words.
        """
        is_file = isinstance(source, Path) and suffix_of(source) in TABLES
        is_records = isinstance(source, list) and source and isinstance(source[0], dict)
        if isinstance(source, dict):
            source = [source] if any(map(np.isscalar, source.values())) else pd.DataFrame(source)
        elif not (is_file or is_records or isinstance(source, pd.DataFrame)):
            return None
        grid, known = self.read_grid(source, labels), set(map(spelling_key, labels))
        for column in grid.columns:
            is_label = names.is_label(column.name) and column.is_unique
            texts = [column.name] if column.holds_numbers else column.texts[: 100 * (not is_label)]
            is_text = column.holds_lists or names.is_text(column.name)
            is_text |= not is_label and column.words >= _WORDS_OF_A_TEXT
            if is_text or known.intersection(map(spelling_key, texts)):
                return None
        rows = row_labels(grid, row_names(grid, grid.columns, least=1) if grid.columns else None)
        return design.values(other_columns(grid), rows), rows
