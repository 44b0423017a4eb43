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
from zoo.findings import Concern, Departure, Table
from zoo.models.dirichlet_multinomial.oracle import SHARED
from zoo.models.dirichlet_multinomial.pairs import MADE_BY_PRIOR, Pairs, beta_marginals, pairs_of
from zoo.numerics.dirichlet import dirichlet_multinomial_log_pmf, log_multinomial_coefficients
from zoo.numerics.draws import evenly_spaced, pooled

_DRAWS_OF_PRIOR_COUNTS = 1000
_WORTH_SAYING = np.log(3)
"""A log Bayes factor below this is too weak to act on (Kass and Raftery 1995)."""


class ProportionSummary(Summary[Any, Counts]):
    """Its answers are exact if the prior counts are fixed, and from the draws if not."""

    @cached_property
    def theta(self) -> np.ndarray:
        """The draws of the proportions, of the shape (draws, categories)."""
        return pooled(self.idata["posterior"].dataset["theta"])

    @cached_property
    def prior_counts(self) -> np.ndarray:
        """Some draws of the prior counts, of the shape (draws, categories); one row if fixed."""
        name = self.model.concentration_name
        base = self.model.base_measure(self.data)
        if self._is_exact:
            return np.atleast_2d(self.model.priors(self.data).fixed[name] * base)
        draws = pooled(self.idata["posterior"].dataset[name])
        return np.outer(draws[evenly_spaced(len(draws), _DRAWS_OF_PRIOR_COUNTS)], base)

    @property
    def _is_exact(self) -> bool:
        return not self.model.hyperprior

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        checks = predictive.of_counts(
            self.data.matrix, len(self.theta), lambda draw, rows: self.theta[draw], rng
        )
        return {"predictive_checks": checks}

    def misfit(self, departure: Departure) -> str:
        if not predictive.is_large_for_counts(departure):
            return ""
        if self._pairs and (self._rows_differ or departure.statistic == "spread of groups"):
            return ""  # the replicates are of pooled rows, and the comparison does not pool them
        if len(self.data.groups) > 1:
            return (
                "The rows do not share one set of proportions, so the intervals are too narrow. "
                "`zoo fit overhypotheses` lets each row have its own."
            )
        return (
            "The prior does not suit these counts, and distorts the shares of the rare categories. "
            'Let the data choose it, with --hyperprior "alpha=lognormal(0, 4)".'
        )

    def has_independent_draws(self) -> bool:
        return self._is_exact and "sample_stats" not in self.idata

    @cached_property
    def _pairs(self) -> Pairs | None:
        return pairs_of(self.model, self.data, self.prior_counts.mean(axis=0))

    @cached_property
    def _tables(self) -> dict[str, Table]:
        tables = [self._pairs.table()] if self._pairs else []
        if self._is_exact:
            tables += self.model.oracle_for(self.data).tables(self.prior_counts[0])
        else:
            tables.append(self._estimates_from_draws())
        return {table.key: table for table in tables}

    def _estimates_from_draws(self) -> Table:
        totals = self.data.matrix.sum(axis=0)
        lower, upper = np.quantile(self.theta, [0.025, 0.975], axis=0)
        columns = {
            "count": totals,
            "prior": self.prior_counts.mean(axis=0),
            "max_likelihood": totals / (totals.sum() or np.nan),
            "mean": self.theta.mean(axis=0),
            "lower": lower,
            "upper": upper,
        }
        note = "From the draws, with central 95% intervals."
        return Table("estimates", "Estimates", self._by_category(columns), note)

    def tables(self) -> list[Table]:
        return list(self._tables.values())

    @cached_property
    def _rows_differ(self) -> bool:
        """Whether a pair of rows clearly differs, or the evidence is against one distribution."""
        if self._pairs and self._pairs.is_clear and not self._pairs.is_made_by_prior:
            return True
        if "bayes_factor" not in self._tables:
            return False
        return self._tables["bayes_factor"].frame.loc[SHARED, "log_bayes_factor"] < -_WORTH_SAYING

    def concerns(self) -> list[Concern]:
        if self._pairs and self._pairs.is_made_by_prior and self._rows_differ:
            return [Concern(MADE_BY_PRIOR, fails=True, question="prior")]
        return []

    def answer(self) -> str:
        if self._pairs and self._rows_differ:
            return self._pairs.sentences()
        if self._rows_differ:
            return (
                "The rows do not share one distribution; `zoo fit overhypotheses` says how much "
                f"they differ. With the rows pooled, the {self._next_draw()}"
            )
        if self._pairs and not self._pairs.is_made_by_prior:
            return (
                f"{self._pairs.sentences()} No difference is clear. If the rows share one "
                f"distribution, the {self._next_draw()}"
            )
        return f"The {self._next_draw()}"

    def _next_draw(self) -> str:
        estimates = self._tables["estimates"].frame
        likeliest = estimates["mean"].idxmax()
        row = estimates.loc[likeliest]
        return (
            f"likeliest next draw is {likeliest}, with probability {row['mean']:.3g} "
            f"(95% interval of its share: {row['lower']:.3g} to {row['upper']:.3g})."
        )

    def plots(self) -> Plots:
        from zoo.models.dirichlet_multinomial import plots

        estimates = self._tables["estimates"].frame
        pictures: Plots = {}
        if pairs := self._pairs:
            pictures["differences"] = lambda: plots.differences(pairs.frame)
        if len(estimates) > 1:
            pictures["simplex"] = lambda: plots.simplex(estimates)
            pictures["updating"] = lambda: plots.updating(estimates)
        return pictures | {"intervals": lambda: plots.intervals(estimates)}

    def exports(self) -> dict[str, pd.DataFrame | str]:
        return self.data.exports()

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Predict the next draw; given a number, that many draws; given a table, each row."""
        a, b = beta_marginals(self.prior_counts + self.data.matrix.sum(axis=0))
        size = 1 if new is None else batch_size(new)
        if size is None:
            batches = self.model.reader.read_new(datasets.resolve(new), self.data)
            frame = _batch_table(batches, *self._log_probabilities(batches))
            subject = "probability of each batch alone: in any order, and in a given one"
        elif size == 1:
            frame = self._by_category({"probability": (a / (a + b)).mean(axis=0)})
            subject = "probability of each category on the next draw"
        else:
            frame = self._by_category(_beta_binomial_moments(size, a, b))
            subject = f"mean and sd of each count among the next {size:,} draws"
        frame.attrs["note"] = f"The {'exact' if self._is_exact else 'estimated'} {subject}."
        return frame

    def _log_probabilities(self, batches: Counts) -> tuple[np.ndarray, np.ndarray]:
        """Return each batch's log probability in any order, and in a given one."""
        posterior_counts = self.prior_counts + self.data.matrix.sum(axis=0)
        by_draw = [dirichlet_multinomial_log_pmf(batches.matrix, row) for row in posterior_counts]
        logs = logsumexp(by_draw, axis=0) - np.log(len(by_draw))
        return logs, logs - log_multinomial_coefficients(batches.matrix)

    def _by_category(self, columns: dict[str, Any]) -> pd.DataFrame:
        return pd.DataFrame(columns, pd.Index(self.data.categories, name="category"))


def _beta_binomial_moments(size: int, a: np.ndarray, b: np.ndarray) -> dict[str, np.ndarray]:
    """Return each count's mean and sd, over the draws of a and b on the first axis."""
    total = a + b
    probability = a / total
    variance_given_draw = size * probability * b / total * (total + size) / (total + 1)
    variance = variance_given_draw.mean(axis=0) + (size * probability).var(axis=0)
    return {"expected": size * probability.mean(axis=0), "sd": np.sqrt(variance)}


def _batch_table(batches: Counts, logs: np.ndarray, logs_in_order: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "size": batches.matrix.sum(axis=1),
            "probability": np.exp(logs),
            "log_probability": logs,
            "log_probability_ordered": logs_in_order,
        },
        index=pd.Index(batches.groups, name="batch"),
    )
