"""Counts in groups, with columns that describe each group."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zoo.data.counts import Counts
from zoo.data.labels import clean
from zoo.errors import InputError, listed
from zoo.options import Items, option
from zoo.readers.counts import ordering
from zoo.readers.counts.reader import CountReader
from zoo.readers.covariates.design import Design, design_of
from zoo.readers.covariates.reader import CovariateReader
from zoo.readers.tables.cells import Column, Grid


@dataclass(frozen=True, kw_only=True)
class GroupCountReader(CovariateReader, CountReader):
    """Reads counts, and the covariates of each group."""

    ordered: bool | Items[str | int] | None = option(
        None,
        "Take the categories as steps of a scale, so that each covariate has one effect: a shift "
        "up or down. List them from lowest to highest, unless they are numbers or are columns in "
        "that order. By default a few consecutive whole numbers are ordered.",
        metavar="[A,B,C]",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ordered and not self.covariates:
            raise InputError("--ordered says how covariates move the shares, so give --covariates.")

    @property
    def keeps_spellings(self) -> bool:
        return self.exact_labels

    def read(self, source: Any) -> Counts:
        data = self.read_counts(source)
        if self.covariates and data.features:
            raise InputError(
                f"--covariates takes one column of categories, and found {listed(data.blocks)}. "
                "Choose one with --columns."
            )
        if self.covariates and self.ordered is None:
            data = self._by_default(data, ordering.order_of_categorical(source, data.categories))
        elif self.ordered is True:
            data = self._as_found(data, ordering.order_of_categorical(source, data.categories))
        elif self.ordered:
            data = _noted_in_order(data, list(map(clean, self.ordered)))
        return self.with_covariates(data, data.groups, data.matrix)

    def _by_default(self, data: Counts, declared: list[str] | None) -> Counts:
        """Columns that have no names are numbered, which says nothing of an order."""
        numbers = ordering.order_of_whole_numbers(data.categories)
        order = declared or (numbers if data.named_in else None)
        return _noted_in_order(data, order, "; see --no-ordered") if order else data

    def _as_found(self, data: Counts, declared: list[str] | None) -> Counts:
        order = declared or ordering.numeric_order(data.categories)
        if order is None and data.named_in == "cells":
            raise InputError(
                f"The table does not give the order of {listed(data.categories, 11)}. List them "
                "from lowest to highest, as in --ordered low,medium,high."
            )
        return _noted_in_order(data, order or list(data.categories))

    def group_of_observations(self, grid: Grid) -> Column | None:
        """With covariates and no column of groups, each observation is a group of its own."""
        if not self.covariates:
            return None
        return Column.of("row", np.array(grid.numbers, object))

    def label_of_rows(self, grid: Grid, likeliest: Column | None) -> Column | None:
        """With covariates, labels that repeat are of groups of rows, such as subjects."""
        if not self.covariates or likeliest is None or not likeliest.repeats:
            return likeliest
        grid.leave_out(likeliest, "it names groups of rows")
        return None

    def read_new(self, source: Any, fitted: Counts) -> Counts:
        return CountReader.read_new(self.carrying(fitted.others.groupings), source, fitted)

    def design(self, data: Counts) -> Design:
        """Return the design matrix of `--covariates` for these groups."""
        return design_of(self.covariates, data.others, data.groups)


def _noted_in_order(data: Counts, order: list[str], advice: str = "") -> Counts:
    note = f"Took the categories as a scale, {' < '.join(order)}, which covariates shift{advice}."
    return replace(ordering.in_order(data, order), notes=(*data.notes, note))
