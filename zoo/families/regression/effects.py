"""Draws of a regression as answers: effects, expected shares, and which terms matter."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit, softmax

from zoo.errors import listed
from zoo.families.regression.evidence import DECISIVE
from zoo.findings import Table
from zoo.numerics.draws import evenly_spaced
from zoo.readers.covariates.design import Change, Design, Scenario, set_to

_DRAWS = 800
_VALUES_AT_ONCE = 2_000_000
# An average over large data takes enough rows to fill this many cells.
_CELLS_OF_A_SHARE = 1500
_MIN_ROWS = 30
_POINTS_OF_A_TREND = 21
_POINTS_BETWEEN_KNOTS = 4
_MAX_LINES = 6

type _Setting = tuple[dict[str, object], dict[int, Change]]
"""The labels of some rows of `expected_shares`, and the changes to the variables behind them."""


@dataclass(frozen=True, eq=False)
class Effects:
    """Draws of a regression whose expected shares are softmax(intercepts + x @ coefficients).

    Each table has a `mean`, and the `lower` and `upper` ends of a central 95% interval.

    Attributes
    ----------
    design
        The covariates x.
    intercepts : (chains, draws, categories) array
    coefficients : (chains, draws, columns, categories) array
    labels
        The categories or the topics. The index's name is that of their column in each table.
    """

    design: Design
    intercepts: np.ndarray
    coefficients: np.ndarray
    labels: pd.Index

    def on_log_shares(self) -> pd.DataFrame:
        """Return the effects on the linear predictor, by term; the clearest come first."""
        contrasts = self.design.linear_contrasts.items()
        return clearest_first(
            [self._frame(contrast @ self.coefficients, term=name) for name, contrast in contrasts]
        )

    @cached_property
    def expected_shares(self) -> pd.DataFrame:
        """The shares, were every row at one `level` or `value` of a covariate, by covariate."""
        max_rows = max(_MIN_ROWS, _CELLS_OF_A_SHARE // len(self.labels))
        parts = [
            self._frame(self._weighted_shares(self.design.scenario(changes, max_rows)), **labels)
            for labels, changes in settings(self.design)
        ]
        return pd.concat(parts).set_index("covariate")

    def predicted(self, values: np.ndarray, rows: Sequence[str], name: str) -> pd.DataFrame:
        """Return the expected shares of new rows.

        Parameters
        ----------
        values : (rows, variables) array
            Their covariates, as `Design.values` gives them.
        rows, name
            Their labels, and what one of them is called, such as "document".
        """
        runs = self._shares(self.design.matrix_at(values))
        parts = [self.estimates(shares) for _, shares in runs]
        return prediction_table(parts, pd.Index(rows, name=name), self.labels)

    def estimates(self, draws: np.ndarray) -> dict[str, np.ndarray]:
        """Return the `mean`, `lower` and `upper` of draws of the shape (chains, draws, ...)."""
        mean = draws.mean(axis=(0, 1))
        bounds = np.quantile(draws, [0.025, 0.975], axis=(0, 1))
        return {"mean": mean, "lower": bounds[0], "upper": bounds[1]}

    @cached_property
    def _thinned(self) -> tuple[np.ndarray, np.ndarray]:
        chains, draws = self.intercepts.shape[:2]
        kept = evenly_spaced(draws, math.ceil(_DRAWS / chains))
        return self.intercepts[:, kept], self.coefficients[:, kept]

    def _shares(self, matrix: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield runs of rows, with their shares by chain, draw, row and category."""
        intercepts, coefficients = self._thinned
        rows_at_once = max(1, _VALUES_AT_ONCE // intercepts.size)
        for start in range(0, len(matrix), rows_at_once):
            rows = slice(start, start + rows_at_once)
            yield rows, softmax(intercepts[:, :, None] + matrix[rows] @ coefficients, axis=-1)

    def _weighted_shares(self, scenario: Scenario) -> np.ndarray:
        parts = (scenario.weights[rows] @ shares for rows, shares in self._shares(scenario.matrix))
        return sum(parts, np.zeros(1))

    def _frame(self, draws: np.ndarray, **labels: object) -> pd.DataFrame:
        return pd.DataFrame(labels | {self.labels.name: self.labels} | self.estimates(draws))


def clearest_first(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Join tables of effects, by `term`. Those that are largest beside their errors come first."""
    frame = pd.concat(parts, ignore_index=True)
    clarity = (frame["mean"] / (frame["upper"] - frame["lower"])).abs().fillna(0)
    return frame.iloc[np.argsort(-clarity.round(9), kind="stable")].set_index("term")


def shares_table(shares: pd.DataFrame) -> Table:
    """Return `expected_shares`, to which a model may have added columns, as a finding."""
    note = (
        "Estimated means and 95% intervals, were every row at that level or value, with its "
        "other covariates as they are."
    )
    return Table("expected_shares", "Expected shares", shares, note, rows_shown=0)


def prediction_table(
    parts: list[dict[str, np.ndarray]], rows: pd.Index, labels: pd.Index
) -> pd.DataFrame:
    """Join the estimates of successive runs of new rows, by row and label. Both have names."""
    columns = {key: np.concatenate([part[key] for part in parts]).ravel() for key in parts[0]}
    frame = pd.DataFrame(columns, pd.MultiIndex.from_product([rows, labels]))
    frame.attrs["note"] = (
        f"The estimated share that is expected of each {labels.name} with these "
        f"covariates, and its 95% interval. One {rows.name} varies around it."
    )
    return frame


def settings(design: Design) -> Iterator[_Setting]:
    """Yield each level of each categorical covariate, and points along each numeric one."""
    columns = [variable.factor.column for variable in design.variables]
    for place, (column, variable) in enumerate(zip(columns, design.variables, strict=True)):
        for code, level in enumerate(variable.levels):
            yield {"covariate": column, "level": level, "value": np.nan}, {place: set_to(code)}
        if not variable.levels and column not in columns[:place]:
            yield from _trend_settings(design, place)


def _trend_settings(design: Design, place: int) -> Iterator[_Setting]:
    """Yield points along one number, in a line for each level of the first covariate with few."""
    variables = design.variables
    column = variables[place].factor.column
    # A formula may use one column twice, as in `dose + log(dose)`, and both must move together.
    uses = {
        other: variable
        for other, variable in enumerate(variables)
        if variable.factor.column == column and not variable.levels
    }
    count = max(_POINTS_OF_A_TREND, _POINTS_BETWEEN_KNOTS * (len(variables[place].knots) - 1) + 1)
    for level, values, at_level in _lines(design):
        seen = np.unique(variables[place].natural(values[:, place]))
        points = seen if len(seen) <= 2 else np.linspace(seen[0], seen[-1], count)
        for point in points:
            changes = {other: set_to(use.transformed(point)) for other, use in uses.items()}
            yield {"covariate": column, "level": level, "value": point}, changes | at_level


def _lines(design: Design) -> list[tuple[str, np.ndarray, dict[int, Change]]]:
    """Return each line's level, the distinct covariates at that level, and the change to it."""
    values = design.distinct
    place = line_variable(design)
    if place is None:
        return [("", values, {})]
    return [
        (level, values[values[:, place] == code], {place: set_to(code)})
        for code, level in enumerate(design.variables[place].levels)
    ]


def line_variable(design: Design) -> int | None:
    """Return the place of the first covariate with so few levels that a trend is drawn for each."""
    counts = (len(variable.levels) for variable in design.variables)
    return next((place for place, count in enumerate(counts) if 0 < count <= _MAX_LINES), None)


def terms_table(idata: xr.DataTree) -> Table:
    """Return each term's scale and, if the fit has `term_evidence`, whether the term matters."""
    title = "Does each term matter?"
    scales = idata["posterior"].dataset["effect_scale"]
    frame = scales.median(("chain", "draw")).to_pandas().to_frame("scale")
    note = "The scale is the typical size of a term's effects on the log of a share. "
    if "term_evidence" not in idata:
        note += "Under these hyperpriors there is no Bayes factor."
        return Table("terms", title, _with_groupings(frame, idata), note, rows_shown=30)

    evidence = idata["term_evidence"].dataset
    log_factor = evidence["log_bayes_factor"].values
    se = evidence["se"].values
    has_no_small_effects = evidence["log_best_factor"].values < DECISIVE
    is_bound = np.isnan(se)
    is_present = is_bound | (log_factor - 2 * se > DECISIVE)
    is_absent = (log_factor + 2 * se < -DECISIVE) & has_no_small_effects
    frame = frame.assign(
        log_bayes_factor=log_factor,
        se=se,
        figure=np.where(is_bound, "lower bound", "estimate"),
        probability=expit(log_factor),
        matters=np.select([is_present, is_absent], ["yes", "no"], "unclear"),
    )
    note += (
        "The Bayes factor is against the same model without the term, estimated by path "
        "sampling; the probability is from even odds. Yes and no need a factor of 10, beyond "
        "twice the error, and no needs smaller effects not to be favoured by as much."
    )
    if is_bound.any():
        note += " A lower bound is from a short run, which was enough to settle the matter."
    return Table("terms", title, _with_groupings(frame, idata), note, rows_shown=30)


def _with_groupings(terms: pd.DataFrame, idata: xr.DataTree) -> pd.DataFrame:
    """Add each group-level term's scale. Those terms are allowed for, and not judged."""
    posterior = idata["posterior"].dataset
    if "group_scale" not in posterior:
        return terms
    scales = posterior["group_scale"].median(("chain", "draw")).to_pandas()
    groupings = scales.rename(index="(1 | {})".format).rename_axis("term").to_frame("scale")
    return pd.concat([terms, groupings]).fillna({"figure": "", "matters": ""})


def verdict_on_terms(terms: pd.DataFrame) -> str:
    """Return sentences on which terms matter, given the frame of `terms_table`."""
    if "matters" not in terms:
        return ""
    templates = {
        "yes": "The shares change with {}.",
        "no": "The data favour no effect of {}.",
        "unclear": "The data do not settle whether {} has an effect.",
    }
    sentences = []
    for verdict, template in templates.items():
        names = terms.index[terms["matters"] == verdict]
        if len(names):
            sentences.append(template.format(listed(names)))
    return " ".join(sentences)
