"""Counts in groups, with columns that describe each group."""

from dataclasses import dataclass
from typing import Any

from zoo.data.counts import Counts
from zoo.errors import InputError, listed
from zoo.readers.counts.reader import CountReader
from zoo.readers.covariates.design import Design, design_of
from zoo.readers.covariates.reader import CovariateReader


@dataclass(frozen=True, kw_only=True)
class GroupCountReader(CovariateReader, CountReader):
    """Reads counts, and the covariates of each group."""

    def read(self, source: Any) -> Counts:
        data = self.read_counts(source)
        if self.covariates and data.features:
            raise InputError(
                f"--covariates takes one column of categories, and found {listed(data.blocks)}. "
                "Choose one with --columns."
            )
        return self.with_covariates(data, data.groups, data.matrix)

    def design(self, data: Counts) -> Design:
        """Return the design matrix of `--covariates` for these groups."""
        return design_of(self.covariates, data.others, data.groups)
