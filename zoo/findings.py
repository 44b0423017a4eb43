"""The values in which models and oracles give their answers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import xarray as xr

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


@dataclass(frozen=True)
class Evidence:
    """A log marginal likelihood, with its standard or numerical error."""

    value: float
    se: float
    method: str
    of: str = "the ordered data"


@dataclass(frozen=True)
class Score:
    """What `zoo compare` ranks one setting by."""

    value: float
    se: float
    method: str
    measure: str = "log evidence"
    higher_is_better: bool = True
    converged: bool | None = None
    """Of the fit behind the score, if there was one; `zoo.compare` fills it in."""
    pointwise: np.ndarray | None = None
    """A figure for each held-out observation, with `value` for their mean.

    Settings are scored on the same observations, so these give the errors of their differences.
    """
    figures: Mapping[str, Any] = field(default_factory=dict)
    """Further columns to show beside the score."""


@dataclass(frozen=True, eq=False)
class Table:
    """A finding. It is printed under its title, and is `key` in JSON and `key.csv` in an export.

    A named index is shown as the first column. A cell may hold an `Evidence`, which is shown
    with its error.
    """

    key: str
    title: str
    frame: pd.DataFrame
    note: str = ""
    rows_shown: int = 12
    """In a terminal; with 0 the table is for JSON, exports and plots."""
    headings: Mapping[Any, str] | None = None
    """With these, a report folds the rows away under one heading for each value of the index."""

    def plain(self) -> pd.DataFrame:
        """Return the frame with each column of `Evidence` as numbers, then `COLUMN_se`."""
        frame = self.frame.copy()
        for at in reversed(range(frame.shape[1])):
            cells = frame.iloc[:, at]
            if cells.dtype == object and any(isinstance(cell, Evidence) for cell in cells):
                frame.insert(at + 1, f"{cells.name}_se", [c.se if c else math.nan for c in cells])
                frame.isetitem(at, [cell.value if cell else math.nan for cell in cells])
        return frame


@dataclass(frozen=True, eq=False, kw_only=True)
class Exact:
    """An oracle's answer.

    Attributes
    ----------
    mean, sd
        The posterior mean and sd of the quantities, with their names, dimensions and labels. A
        dict of numbers will do.
    evidence
        The log marginal likelihood, if the oracle has it. `zoo compare` needs it.
    method
        How the answer was found, to follow the word "by".
    error
        The estimated numerical error of the means and sds, as a share of each sd.
    tables
        Any further findings.
    """

    mean: xr.Dataset
    sd: xr.Dataset
    evidence: Evidence | None = None
    method: str = "closed form"
    error: float = 0.0
    tables: tuple[Table, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", xr.Dataset().assign(self.mean))
        object.__setattr__(self, "sd", xr.Dataset().assign(self.sd))


class Averages(NamedTuple):
    """Estimates of quantities too numerous for their draws to be kept."""

    mean: xr.Dataset
    sd: xr.Dataset
    mcse: xr.Dataset


class Concern(NamedTuple):
    """A model's own addition to the verdict; the message says what to do about it."""

    message: str
    fails: bool
    question: Literal["sampler", "prior", "fit"] = "sampler"
    """Which of the verdict's three questions it bears on."""
    longer_helps: bool | None = None
    """Whether a longer run could mend it. False also silences the advice to run longer."""
    headline: str = ""
    """If it fails, this replaces the usual headline of its question, as too sweeping."""
