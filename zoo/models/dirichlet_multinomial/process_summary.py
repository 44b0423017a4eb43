"""Tables, checks and predictions under `--new-categories`, where the bag is a Dirichlet process."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import gammaln, logsumexp

from zoo.contract import Plots, State
from zoo.data.counts import Counts
from zoo.findings import Concern
from zoo.models.dirichlet_multinomial.summary import ProportionSummary
from zoo.numerics.dirichlet import log_multichoose_each, log_multinomial_coefficients

_MOST_SDS = 4
_HARMLESS_FACTOR = 1.25


class ProcessSummary(ProportionSummary):
    """The last category stands for all that are unseen, and has the whole prior count, alpha."""

    @property
    def _probability_of_new(self) -> float:
        alpha = self.prior_counts[:, -1]
        return float(np.mean(alpha / (alpha + self.data.matrix.sum())))

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """The usual checks do not apply: the data have no empty category, and replicates do."""
        return {"predictive_checks": xr.Dataset()}

    def concerns(self) -> list[Concern]:
        """Check the answer against Good and Turing's, the share of the draws that are singletons.

        Given alpha, the number of singletons is nearly Poisson, and its mean is nearly the number
        of draws times the probability of a new category.
        """
        totals = self.data.matrix.sum(axis=0)
        singletons = int((totals == 1).sum())
        expected = totals.sum() * self._probability_of_new
        sds = 2 * abs(np.sqrt(singletons) - np.sqrt(expected))
        if sds < _MOST_SDS or 1 / _HARMLESS_FACTOR < singletons / expected < _HARMLESS_FACTOR:
            return [Concern("", fails=False, question="fit")]
        advice = "No Dirichlet process has a tail like that of these counts."
        if self._is_exact:
            advice = 'Let the data choose alpha, with --hyperprior "alpha=lognormal(0, 4)".'
        message = (
            f"{singletons:,} categories were seen just once, where the fit expects about "
            f"{expected:,.1f}, so the probability of a new one is far off. {advice}"
        )
        return [Concern(message, fails=True, question="fit")]

    def answer(self) -> str:
        pooled = "With the rows pooled, the" if len(self.data.groups) > 1 else "The"
        return (
            f"{pooled} next draw is of a category never seen before with probability "
            f"{self._probability_of_new:.3g}. The {self._next_draw()}"
        )

    def plots(self) -> Plots:
        """A process has no density on the triangle."""
        return {"intervals": super().plots()["intervals"]}

    def _log_probabilities(self, batches: Counts) -> tuple[np.ndarray, np.ndarray]:
        """Seat each batch by the Chinese restaurant process. New categories' names do not count."""
        totals = self.data.matrix.sum(axis=0)[:-1]
        counts = batches.dense()
        old, new = np.hsplit(counts, [len(totals)])
        alpha = self.prior_counts[:, -1:]
        repeats = (gammaln(totals + old) - gammaln(totals)).sum(axis=1)
        repeats += gammaln(new.clip(1)).sum(axis=1)
        sizes = counts.sum(axis=1).astype(float)
        log_rising = log_multichoose_each(np.log(alpha + totals.sum()), sizes) + gammaln(sizes + 1)
        by_draw = np.count_nonzero(new, axis=1) * np.log(alpha) - log_rising
        in_order = repeats + logsumexp(by_draw, axis=0) - np.log(len(alpha))
        # Without their names, new categories of one size can stand in for each other.
        swaps = [gammaln(pd.Series(row[row > 0]).value_counts() + 1).sum() for row in new]
        return in_order + log_multinomial_coefficients(batches.matrix) - swaps, in_order
