"""Tables, checks and predictions of one distribution over categories."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from zoo import datasets
from zoo.contract import Plots, State, Summary
from zoo.data.counts import Counts, batch_size
from zoo.families import predictive
from zoo.findings import Table
from zoo.models.dirichlet_multinomial import oracle
from zoo.numerics.dirichlet import dirichlet_multinomial_log_pmf, log_multinomial_coefficients
from zoo.numerics.draws import evenly_spaced, pooled

_PRIOR_DRAWS = 1000


class ProportionSummary(Summary[Any, Counts]):
    @cached_property
    def theta(self) -> np.ndarray:
        return pooled(self.idata["posterior"].dataset["theta"])

    @cached_property
    def prior_counts(self) -> np.ndarray:
        """By draw and category: one row if they are fixed."""
        if not self.model.hyperprior:
            return np.atleast_2d(
                self.model.bare_priors(self.data)[self.model.scale] * self.model.shares(self.data)
            )
        scales = pooled(self.idata["posterior"].dataset[self.model.scale])
        return np.outer(
            scales[evenly_spaced(len(scales), _PRIOR_DRAWS)], self.model.shares(self.data)
        )

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        advice = "If the groups differ, fit overhypotheses; if not, weaken the prior."
        checks = predictive.of_counts(
            self.data.matrix, len(self.theta), lambda at, _: self.theta[at], rng, advice
        )
        return {"predictive_checks": checks}

    @cached_property
    def _tables(self) -> list[Table]:
        if not self.model.hyperprior:
            return list(self.model.exact(self.data).tables)
        totals, (lower, upper) = (
            self.data.matrix.sum(axis=0),
            np.quantile(self.theta, [0.025, 0.975], axis=0),
        )
        columns = {"count": totals, "prior": self.prior_counts.mean(axis=0)}
        columns |= {"max_likelihood": totals / (totals.sum() or np.nan)}
        columns |= {"mean": self.theta.mean(axis=0), "lower": lower, "upper": upper}
        frame = pd.DataFrame(columns, pd.Index(self.data.categories, name="category"))
        return [
            Table("estimates", "Estimates", frame, "From the draws, with central 95% intervals.")
        ]

    def tables(self) -> list[Table]:
        return self._tables

    def has_independent_draws(self) -> bool:
        return not self.model.hyperprior and "sample_stats" not in self.idata

    def answer(self) -> str:
        estimates = self._tables[0].frame
        row = estimates.loc[name := estimates["mean"].idxmax()]
        return (
            f"The likeliest next draw is {name}, with chance {row['mean']:.3g} (95% interval of "
            f"its share: {row['lower']:.3g} to {row['upper']:.3g})."
        )

    def plots(self) -> Plots:
        from zoo.models.dirichlet_multinomial import plots

        estimates = self._tables[0].frame
        return {
            "simplex": lambda: plots.simplex(estimates, self.theta),
            "intervals": lambda: plots.intervals(estimates),
        }

    def exports(self) -> dict[str, pd.DataFrame | str]:
        return self.data.exports()

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """With nothing, the next draw; with a number, a batch that large; or a table of batches."""
        kind = "estimated" if self.model.hyperprior else "exact"
        marginals = np.array([oracle.marginals(self.data, prior) for prior in self.prior_counts])
        own, rest = marginals.swapaxes(0, 1)
        if (size := 1 if new is None else batch_size(new)) is None:
            batches = self.model.reader.read_new(datasets.resolve(new), self.data)
            return _batch_probabilities(own, batches, kind)
        total, index = own + rest, pd.Index(self.data.categories, name="category")
        chance = own / total
        if size == 1:
            frame = pd.DataFrame({"probability": chance.mean(axis=0)}, index)
            frame.attrs["note"] = f"The {kind} chance of each category on the next draw."
            return frame
        within = size * chance * rest / total * (total + size) / (total + 1)
        sd = np.sqrt(within.mean(axis=0) + (size * chance).var(axis=0))
        frame = pd.DataFrame({"expected": size * chance.mean(axis=0), "sd": sd}, index)
        frame.attrs["note"] = f"The {kind} mean and sd of each count among the next {size:,} draws."
        return frame


def _batch_probabilities(shapes: np.ndarray, new: Counts, kind: str) -> pd.DataFrame:
    by_draw = [dirichlet_multinomial_log_pmf(new.matrix, row) for row in shapes]
    logs = logsumexp(by_draw, axis=0) - np.log(len(shapes))
    frame = pd.DataFrame(
        {
            "size": new.matrix.sum(axis=1),
            "probability": np.exp(logs),
            "log_probability": logs,
            "log_probability_ordered": logs - log_multinomial_coefficients(new.matrix),
        },
        index=pd.Index(new.groups, name="batch"),
    )
    frame.attrs["note"] = (
        f"The {kind} chance of each batch alone: in any order, and in a given one."
    )
    return frame
