"""What there is to say when `--theta` gives the proportions: how likely the data are."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from zoo import datasets
from zoo.contract import State, Summary
from zoo.data.counts import Counts, batch_size
from zoo.findings import Table
from zoo.models.dirichlet_multinomial.oracle import GivenOracle


class GivenSummary(Summary[Any, Counts]):
    """Nothing is learned, so every figure is exact and none rests on the draws."""

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """There are no checks, since the likelihood of a poor theta is as right as any."""
        return {"predictive_checks": xr.Dataset()}

    def reported(self, quantities: xr.Dataset) -> xr.Dataset:
        return quantities[[]]

    def has_independent_draws(self) -> bool:
        return True

    def tables(self) -> list[Table]:
        return [GivenOracle(self.model, self.data).table()]

    def answer(self) -> str:
        given, best = self.tables()[0].frame["log_likelihood"]
        return (
            f"The likelihood of this theta is {_from_log(given)}. The most that any theta gives "
            f"is {_from_log(best)}."
        )

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Predict the next draw; given a number, that many draws; given a table, each row."""
        theta = self.model.given_theta(self.data)
        categories = pd.Index(self.data.categories, name="category")
        size = 1 if new is None else batch_size(new)
        if size is None:
            batches = self.model.reader.read_new(datasets.resolve(new), self.data)
            sizes = batches.matrix.sum(axis=1)
            logs = stats.multinomial.logpmf(batches.dense(), sizes, theta)
            columns = {"size": sizes, "probability": np.exp(logs), "log_probability": logs}
            frame = pd.DataFrame(columns, pd.Index(batches.groups, name="batch"))
        elif size == 1:
            frame = pd.DataFrame({"probability": theta}, categories)
        else:
            sds = np.sqrt(size * theta * (1 - theta))
            frame = pd.DataFrame({"expected": size * theta, "sd": sds}, categories)
        frame.attrs["note"] = "Exact, at the given theta. The fitted counts make no difference."
        return frame


def _from_log(log_probability: float) -> str:
    """Write a probability, even one too small for a float."""
    probability = np.exp(log_probability)
    return f"{probability:.4g}" if probability > 1e-300 else f"exp({log_probability:,.1f})"
