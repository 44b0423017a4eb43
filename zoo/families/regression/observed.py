"""Plain means of the rows' shares, to be drawn beside what a regression expects."""

import numpy as np
import pandas as pd

from zoo.families.regression.effects import line_variable
from zoo.readers.covariates.design import Design

_MAX_BINS = 24
_ROWS_OF_A_BIN = 10


def observed_means(design: Design, shares: pd.DataFrame) -> pd.DataFrame:
    """Return the mean shares at each level, and in bins along each number.

    Parameters
    ----------
    design
        The rows' covariates.
    shares : (rows, categories)
        Its columns' name is that of the categories' column in the result.

    Returns
    -------
    DataFrame
        As `Effects.expected_shares`, with no intervals. A bin's `value` is its rows' mean.
    """
    values = design.distinct[design.row_of]

    def levels_of(place: int | None) -> np.ndarray:
        if place is None:
            return np.full(len(values), "")
        return np.array(design.variables[place].levels)[values[:, place].astype(int)]

    parts = {}
    for place, variable in enumerate(design.variables):
        if variable.levels:
            rows = pd.DataFrame({"level": levels_of(place), "value": np.nan, "bin": 0})
        else:
            numbers = variable.natural(values[:, place])
            rows = pd.DataFrame({"level": levels_of(line_variable(design)), "value": numbers})
            rows["bin"] = rows.groupby("level")["value"].transform(_bins)
        keys = [rows["level"].to_numpy(), rows["bin"].to_numpy()]
        means = shares.groupby(keys).mean()
        means.index = pd.MultiIndex.from_frame(
            rows.groupby(keys).agg({"level": "first", "value": "mean"})
        )
        parts[variable.factor.column, bool(variable.levels)] = means.stack().rename("mean")
    frame = pd.concat(parts, names=["covariate", "has_levels"]).reset_index()
    return frame.drop(columns="has_levels").set_index("covariate")


def _bins(numbers: pd.Series) -> pd.Series:
    """Return bins of about equal counts. Equal numbers stay together, and a few have one each."""
    count = np.clip(len(numbers) // _ROWS_OF_A_BIN, 2, _MAX_BINS)
    if numbers.nunique() <= count:
        return numbers.rank(method="dense")
    return np.ceil(numbers.rank(pct=True) * count)
