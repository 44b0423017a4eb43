"""Tables of how the documents' topic proportions go with their covariates."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from zoo.families.regression.effects import clearest_first, prediction_table, settings
from zoo.families.topics.summaries.intervals import bounds
from zoo.families.topics.summaries.share_regression import TAIL, Linearised, ShareRegression
from zoo.readers.covariates.design import Design

_ROWS_AVERAGED = 1000
_VALUES_AT_ONCE = 2_000_000
_POINTS_OF_A_CURVE = 101


@dataclass(frozen=True, eq=False)
class ShareEffects:
    """Each table has a `mean`, and the `lower` and `upper` ends of a 95% interval.

    Attributes
    ----------
    design, regression
        The documents' covariates, and the regression of their proportions on them.
    topics
        The topics' numbers, in an index named `topic`.
    """

    design: Design
    regression: ShareRegression
    topics: pd.Index

    def on_shares(self) -> pd.DataFrame:
        """Return the effects, averaged over the documents, by term; the clearest come first.

        A term with a spline is a curve. Its effect is the curve's range, and two more columns give
        the covariate's value at the curve's `peak` and at its `trough`.
        """
        return clearest_first(list(self._by_term.values()))

    def terms_that_show(self, topics: np.ndarray) -> list[str]:
        """Return the terms with an effect on one of these topics, by Bonferroni's rule."""
        shown = []
        for term, frame in self._by_term.items():
            effects = frame[frame["topic"].isin(topics)]
            bonferroni = ndtri(TAIL / max(len(effects), 1)) / ndtri(TAIL)
            if (effects["mean"].abs() > bonferroni * (effects["upper"] - effects["mean"])).any():
                shown.append(term)
        return shown

    @cached_property
    def _by_term(self) -> dict[str, pd.DataFrame]:
        frames = {}
        for name, term in zip(self.design.terms, self.design.members, strict=True):
            splines = [place for place in term if self.design.variables[place].knots]
            parts = self._ranges(term, splines[0]) if splines else self._differences(term)
            frames[name] = pd.concat(parts)
        return frames

    @cached_property
    def expected_shares(self) -> pd.DataFrame:
        """The shares, were every document at one `level` or `value` of a covariate."""
        parts = []
        for labels, changes in settings(self.design):
            shares = self.regression.of_scenarios([self.design.scenario(changes, _ROWS_AVERAGED)])
            parts.append(pd.DataFrame(labels | {"topic": self.topics} | self._estimates(shares)))
        return pd.concat(parts).set_index("covariate")

    def predicted(self, values: np.ndarray, documents: Sequence[str]) -> pd.DataFrame:
        """Return the expected shares of new documents, whose covariates `Design.values` gave."""
        matrix = self.design.matrix_at(values)
        rows_at_once = max(1, _VALUES_AT_ONCE // self.regression.width)
        parts = [
            self._estimates(self.regression.at_rows(matrix[start : start + rows_at_once]))
            for start in range(0, len(matrix), rows_at_once)
        ]
        return prediction_table(parts, pd.Index(documents, name="document"), self.topics)

    def _estimates(self, shares: Linearised) -> dict[str, np.ndarray]:
        """A share's interval is a Beta distribution's, which leans away from 0 and 1."""
        sd = self.regression.margin(shares.gradient) / ndtri(1 - TAIL)
        lower, upper = bounds(shares.mean.ravel(), sd.ravel())
        return {"mean": shares.mean.ravel(), "lower": lower, "upper": upper}

    def _frame(self, term: str, mean: np.ndarray, margin: np.ndarray) -> pd.DataFrame:
        columns = {"mean": mean, "lower": mean - margin, "upper": mean + margin}
        return pd.DataFrame({"term": term, "topic": self.topics} | columns)

    def _differences(self, term: list[int]) -> Iterator[pd.DataFrame]:
        for name, scenario in self.design.contrasts_of(term, _ROWS_AVERAGED):
            effect = self.regression.of_scenarios([scenario])
            yield self._frame(name, effect.mean[0], self.regression.margin(effect.gradient)[0])

    def _ranges(self, term: list[int], spline: int) -> Iterator[pd.DataFrame]:
        """Yield the range of each of a term's curves along the variable in the place `spline`."""
        knots = self.design.variables[spline].knots
        points, step = np.linspace(knots[0], knots[-1], _POINTS_OF_A_CURVE, retstep=True)
        rounded = points.round(-math.floor(math.log10(step)))  # no finer than they can tell
        at_points = [
            dict(self.design.contrasts_of(term, _ROWS_AVERAGED, {spline: point}))
            for point in points
        ]
        # The peak and the trough are picked for being far apart, from about this many pairs.
        pairs = math.comb(len(knots), 2)
        every = np.arange(len(self.topics))
        for name in at_points[0]:
            curve = self.regression.of_scenarios(scenarios[name] for scenarios in at_points)
            peak = curve.mean.argmax(axis=0)
            trough = curve.mean.argmin(axis=0)
            gradient = curve.gradient[peak, every] - curve.gradient[trough, every]
            margin = self.regression.margin(gradient[None], pairs)[0]
            frame = self._frame(f"range over {name}", np.ptp(curve.mean, axis=0), margin)
            yield frame.assign(
                lower=frame["lower"].clip(0), peak=rounded[peak], trough=rounded[trough]
            )
