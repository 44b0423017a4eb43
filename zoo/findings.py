"""The values in which models and oracles give their answers."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import xarray as xr

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


@dataclass(frozen=True)
class Evidence:
    """A log marginal likelihood.

    Attributes
    ----------
    value, se
        The figure, and its standard or numerical error.
    method
        How it was found, to follow the word "by".
    of
        What it is the probability of, since that differs between models by a constant.
    """

    value: float
    se: float
    method: str
    of: str = "the ordered data"


@dataclass(frozen=True)
class Score:
    """What `zoo compare` ranks one setting by.

    Attributes
    ----------
    value, se, method
        The figure, its standard error, and how it was found.
    measure, higher_is_better
        What the figure is.
    converged
        Of the fit behind the score, if there was one; `zoo.compare` fills it in.
    pointwise
        A figure for each held-out observation, with `value` for their mean. Settings are scored on
        the same observations, so these give the errors of their differences.
    figures
        Further columns to show beside the score.
    merit, merit_rule
        If the score alone should not choose: what to rank settings by, highest first, and a
        clause that follows "which" to say what the first one does.
    is_ample
        Whether the fit left some of this setting unused, so that no more of it could help.
    """

    value: float
    se: float
    method: str
    measure: str = "log evidence"
    higher_is_better: bool = True
    converged: bool | None = None
    pointwise: np.ndarray | None = None
    figures: Mapping[str, Any] = field(default_factory=dict)
    merit: tuple[float, ...] = ()
    merit_rule: str = ""
    is_ample: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """A table of findings.

    Attributes
    ----------
    key
        Its name in JSON and in `findings()`; an export writes it to `KEY.csv`.
    title, note
        What is printed above it, and below it.
    frame
        A named index is shown as the first column. A cell may hold an `Evidence`.
    rows_shown
        How many a terminal shows. With 0, the table is only for JSON, exports and plots.
    headings
        With these, a report folds the rows away under one heading for each value of the index.
    """

    key: str
    title: str
    frame: pd.DataFrame
    note: str = ""
    rows_shown: int = 12
    headings: Mapping[Any, str] | None = None

    def plain(self) -> pd.DataFrame:
        """Return the frame with each column of `Evidence` as numbers, then `COLUMN_se`."""
        frame = self.frame.copy()
        for index in reversed(range(frame.shape[1])):
            cells = frame.iloc[:, index]
            if cells.dtype == object and any(isinstance(cell, Evidence) for cell in cells):
                errors = [cell.se if cell else math.nan for cell in cells]
                frame.insert(index + 1, f"{cells.name}_se", errors)
                frame.isetitem(index, [cell.value if cell else math.nan for cell in cells])
        return frame


class Distribution(ABC):
    """A quantity's whole posterior. Its elements are in the order in which its mean is stored."""

    @abstractmethod
    def steps(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return points near these quantiles, and the exact probability of being at most each.

        Both have the shape (levels, elements).
        """

    def covariance(self, first: int, second: int) -> float | None:
        """Return the covariance of two different elements, if it is known."""
        return None

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray | None:
        """Return independent draws, of the shape (count, elements), if they can be made."""
        return None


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
    distributions
        For those quantities of which more is known than the mean and sd.
    """

    mean: xr.Dataset
    sd: xr.Dataset
    evidence: Evidence | None = None
    method: str = "closed form"
    error: float = 0.0
    tables: tuple[Table, ...] = ()
    distributions: Mapping[str, Distribution] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", xr.Dataset().assign(self.mean))
        object.__setattr__(self, "sd", xr.Dataset().assign(self.sd))


class Averages(NamedTuple):
    """Estimates of quantities too numerous for their draws to be kept."""

    mean: xr.Dataset
    sd: xr.Dataset
    mcse: xr.Dataset


class Concern(NamedTuple):
    """An addition to the verdict.

    Attributes
    ----------
    message
        What is the matter, what that means for the answer, and the flags that would help, with
        values. If it is empty, the question was only judged.
    fails
        Whether it makes the verdict on its question bad. If not, it is a note.
    question
        Which of the verdict's three questions it belongs to.
    longer_helps
        Whether a longer run could mend it. False also silences the advice to run longer.
    bears_on_answer
        Whether its failure makes the fit unreportable; None if that cannot be told.
    reason
        A clause for the verdict's first sentence, in place of the usual one of its question.
    """

    message: str
    fails: bool
    question: Literal["sampler", "prior", "fit"] = "sampler"
    longer_helps: bool | None = None
    bears_on_answer: bool | None = True
    reason: str = ""


class Departure(NamedTuple):
    """A statistic of the data that lies further than chance allows from those that a fit simulates.

    Attributes
    ----------
    statistic
        Its name.
    observed
        Its value in the data.
    lower, upper
        The central 95% of its values in the simulated data sets.
    """

    statistic: str
    observed: float
    lower: float
    upper: float

    @property
    def nearest(self) -> float:
        """The end of the simulated range that is nearer to the data."""
        return self.upper if self.observed > (self.lower + self.upper) / 2 else self.lower

    @property
    def excess(self) -> float:
        """How far the data are above the simulated range; negative if they are below it."""
        return self.observed - self.nearest

    @property
    def ratio(self) -> float:
        """The data's value over the nearer end of the simulated range."""
        return self.observed / self.nearest if self.nearest else math.inf

    def is_beyond(self, factor: float) -> bool:
        """Say whether the data are outside the range by more than this factor, on either side."""
        return not 1 / factor <= self.ratio <= factor
