"""Counts, as the reader, the graph, the oracle and the summary know them."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, expit, gammaln, softmax, xlogy

from zoo.contract import Hyperparameter, Hyperparameters, State
from zoo.families.mixtures.columns.column_type import (
    GRID_POINTS,
    MOST_RATINGS,
    Discrete,
    Moments,
    SubsetMarginal,
    from_log_odds,
    log_odds,
)
from zoo.priors import Prior

_LARGEST_MEDIAN = 100
_LARGEST_COUNT = 2**53


class Counts(Discrete):
    """Columns of counts. In component k, column j has the mean dispersion[j] q / (1 - q)."""

    likelihood = "count"
    option = "counts"
    announced_as = "counts"
    variables = ("q",)
    parameter_dims = MappingProxyType({"q": ("component", "counted"), "dispersion": ("counted",)})
    draw_dims = MappingProxyType(
        {"count_log_odds": ("component", "counted"), "dispersion": ("counted",)}
    )

    @cached_property
    def counts(self) -> np.ndarray:
        """The cells, of shape (row, column); -1 where missing."""
        return np.nan_to_num(self.data.values[:, self.places], nan=-1).astype(np.int64, order="C")

    @cached_property
    def typical(self) -> np.ndarray:
        """Each column's mean as it was read, which sets the scale of its prior."""
        return self.data.centres[self.places]

    @staticmethod
    def suits(distinct: np.ndarray, repeats: np.ndarray) -> bool:
        rows = repeats.sum()
        median = distinct[np.searchsorted(np.cumsum(repeats), rows / 2)]
        if not _are_counts(distinct) or median > _LARGEST_MEDIAN:
            return False
        if len(distinct) <= MOST_RATINGS:
            # A scale of ratings ends abruptly, where counts trail off.
            is_plausible = len(distinct) > 3 and distinct[0] == 0 and repeats[-1] < 0.05 * rows
        else:
            is_plausible = distinct[0] <= max(1, median / 4)
        return is_plausible and _is_poisson_mixture(distinct, repeats)

    @staticmethod
    def refusal(distinct: np.ndarray) -> str:
        return "" if _are_counts(distinct) else "whole numbers from 0, not all 0"

    def nearest(self, column: int, values: np.ndarray) -> np.ndarray:
        return values.round().clip(0, _LARGEST_COUNT)

    @property
    def coords(self) -> dict[str, list[str]]:
        return {"counted": self.names}

    def hyperparameters(self, given: Mapping[str, Any]) -> dict[str, Hyperparameter]:
        dispersion = given["dispersion"] or Prior("lognormal", (3.0, 2.0))
        return {"dispersion": Hyperparameter(dispersion, dims=("counted",), in_kernel=True)}

    def declare(self, hyper: Hyperparameters, distributions: Any) -> dict[str, Any]:
        import pymc as pm

        dispersion = hyper("dispersion")
        q = pm.Beta("q", 1, 1 + dispersion / self.typical, dims=("component", "counted"))
        return {"q": q, "dispersion": dispersion}

    def simulate(self, parameters: State, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        # NumPy's own negative binomial refuses a mean past 1e18, which a wide prior can draw.
        odds = parameters["q"] / (1 - parameters["q"])
        return rng.poisson(rng.gamma(parameters["dispersion"], odds[z]).clip(max=2**52))

    def subset_marginal(self, members: np.ndarray) -> SubsetMarginal:
        counts = self.counts.clip(0)
        sums = members @ counts
        cells = members @ (self.counts >= 0)

        def log_marginal(hyper: State) -> np.ndarray:
            dispersion = hyper["dispersion"] * np.ones(len(self))
            prior_b = 1 + dispersion / self.typical
            log_coefficients = -np.log(counts + dispersion) - betaln(dispersion, counts + 1)
            log_ratio = betaln(1 + sums, prior_b + dispersion * cells) - betaln(1, prior_b)
            return (log_ratio + members @ log_coefficients).sum(axis=1)

        return log_marginal

    def from_variables(self, variables: State) -> State:
        return {
            "count_log_odds": log_odds(variables["q"]),
            "dispersion": np.full(len(self), variables["dispersion"]),
        }

    def to_variables(self, draw: State) -> State:
        return {"q": from_log_odds(draw["count_log_odds"])}

    def log_density(self, draw: State) -> np.ndarray:
        logs = np.zeros((len(self.counts), len(draw["count_log_odds"])))
        for column, counts in enumerate(self.counts.T):
            logs[counts >= 0] += _log_probabilities(draw, column, counts[counts >= 0])
        return logs

    def moments(self, draw: State) -> Moments:
        odds = np.exp(draw["count_log_odds"])
        means = draw["dispersion"] * odds
        return Moments(means, means * (1 + odds))

    def grid(self, column: int) -> np.ndarray:
        place = self.places[column]
        highest = np.nanmax(self.data.values[:, place]) + self.data.spreads[place] / 2
        return np.unique(np.linspace(0, highest, GRID_POINTS).round())

    def log_density_on(self, grids: list[np.ndarray], draw: State) -> list[np.ndarray]:
        return [_log_probabilities(draw, column, grid) for column, grid in enumerate(grids)]

    def cumulative(self, draw: State, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        one_minus_q = expit(-draw["count_log_odds"][z])

        def below(counts: np.ndarray) -> np.ndarray:
            return np.where(counts > 0, betainc(draw["dispersion"], counts.clip(1), one_minus_q), 0)

        return below(self.counts), below(self.counts + 1)

    def residual_statistics(self, residuals: np.ndarray) -> dict[str, float]:
        return {"spread of counts": residuals.std()}


def _log_probabilities(draw: State, column: int, counts: np.ndarray) -> np.ndarray:
    """Return the negative binomial's log probabilities, of shape (count, component)."""
    dispersion = draw["dispersion"][column]
    logit_q = draw["count_log_odds"][:, column]
    log_coefficients = gammaln(counts + dispersion) - gammaln(dispersion) - gammaln(counts + 1)
    logs = log_coefficients - np.outer(np.logaddexp(0, -logit_q), counts)
    return logs.T - dispersion * np.logaddexp(0, logit_q)


def _are_counts(distinct: np.ndarray) -> bool:
    return distinct[0] >= 0 and 0 < distinct[-1] < _LARGEST_COUNT and not (distinct % 1).any()


def _is_poisson_mixture(distinct: np.ndarray, repeats: np.ndarray) -> bool:
    """Say whether some mixture of Poissons fits; rounded measurements have sharper peaks."""
    from scipy.stats import poisson

    # Beyond the bulk, values are too sparse to contradict anything.
    in_bulk = distinct <= 4 * _LARGEST_MEDIAN
    counts = distinct[in_bulk, None]
    rows = repeats[in_bulk].sum()
    shares = repeats[in_bulk] / rows

    rates = np.arange(0.01, np.sqrt(counts.max()) + 0.1, 0.05) ** 2
    likelihoods = softmax(xlogy(counts, rates) - rates, axis=1)
    weights = np.full(len(rates), 1 / len(rates))
    for _ in range(300):  # EM for the nonparametric maximum likelihood
        weights *= (shares / (likelihoods @ weights)) @ likelihoods

    # Kuiper's statistic, from the two distribution functions on both sides of each step.
    empirical = np.cumsum(shares)
    after_steps = empirical - poisson.cdf(counts, rates) @ weights
    before_steps = empirical - shares - poisson.cdf(counts - 1, rates) @ weights
    return np.ptp([after_steps, before_steps]) * np.sqrt(rows) < 1.3
