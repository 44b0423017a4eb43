"""Sampled against exact means and sds, in Monte Carlo standard errors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from zoo.checks import labels
from zoo.checks.convergence import MIN_ESS, standardised
from zoo.errors import NoExactAnswer, listed
from zoo.findings import Exact

FALSE_ALARM_RATE = 0.001
# A variance that rests on fewer effective draws than this has no trustworthy standard error.
_MIN_DRAWS_BEHIND_A_VARIANCE = 50
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Agreement:
    """How draws compare with an exact answer.

    Attributes
    ----------
    table
        Each quantity's sampled and exact mean and sd, and their gaps in standard errors.
    threshold
        The largest gap that is allowed.
    problems
        A sentence for each way in which they disagree.
    """

    table: pd.DataFrame
    threshold: float
    problems: list[str]

    @property
    def agrees(self) -> bool:
        """Whether every gap is within the threshold, on enough effective draws to tell."""
        return not self.problems

    @property
    def largest_gap(self) -> float:
        """The largest gap of a mean or an sd, in standard errors."""
        return float(self.table[["z_mean", "z_sd"]].abs().max().max())

    def __repr__(self) -> str:
        headline = (
            f"{'Agrees' if self.agrees else 'DOES NOT AGREE'} with the exact answer: the largest "
            f"gap is {self.largest_gap:.1f} standard errors, and {self.threshold:.1f} are allowed."
        )
        return "\n".join([headline, *(f"- {problem}" for problem in self.problems)])


def agreement(
    quantities: xr.Dataset, exact: Exact, false_alarm_rate: float = FALSE_ALARM_RATE
) -> Agreement:
    """Compare every quantity that has both draws and an exact value.

    Parameters
    ----------
    quantities
        Draws, each with the dimensions `chain` and `draw`.
    exact
        The oracle's means and sds, under the same names and labels.
    false_alarm_rate
        How often, at most, a right sampler is to be called wrong.
    """
    truth = labels.flat_table(exact_mean=exact.mean, exact_sd=exact.sd)
    names = labels.names(quantities)
    shared = names.isin(truth.index)
    if not shared.any():
        raise NoExactAnswer("The oracle gives none of this fit's quantities.")
    truth = truth[truth.index.isin(names)]
    if not truth.index.equals(names[shared]):
        truth = truth.loc[names[shared]]
    draws = labels.flat_draws(quantities)[shared]
    with np.errstate(all="ignore"):
        rows = [
            _compare(chains, mean, sd, exact.error)
            for chains, (mean, sd) in zip(draws, truth.to_numpy(), strict=True)
        ]
    table = truth.assign(**pd.DataFrame(rows, index=truth.index))
    table = table[["mean", "exact_mean", "z_mean", "sd", "exact_sd", "z_sd", "ess"]]

    # Bonferroni's correction, which holds however the quantities are correlated.
    tests = max(1, table[["z_mean", "z_sd"]].count().sum())
    threshold = -ndtri(false_alarm_rate / (2 * tests))
    too_few = f"Fewer than {MIN_ESS} effective draws, too few to tell, for {{}}. Raise --draws."
    # Negated, so that an undefined figure never passes.
    flagged = {
        "The mean is off for {}.": ~(table["z_mean"].abs() <= threshold),
        "The sd is off for {}.": table["z_sd"].abs() > threshold,
        too_few: ~(table["ess"] >= MIN_ESS),
    }
    problems = [text.format(listed(table.index[bad])) for text, bad in flagged.items() if bad.any()]
    return Agreement(table, float(threshold), problems)


def mean_ess(chains: np.ndarray) -> float:
    """Return the effective sample size for a mean, of draws of shape (chains, draws)."""
    from arviz_stats.base import array_stats

    if chains.shape[1] < 4 or not np.isfinite(chains).all():
        return np.nan
    return float(array_stats.ess(standardised(chains), method="mean"))


def _compare(chains: np.ndarray, mean: float, sd: float, error: float) -> dict[str, float]:
    ess = mean_ess(chains)
    # The larger sd keeps both tails safe when a quantity is dominated by rare draws.
    se = np.hypot(max(sd, chains.std()) / np.sqrt(ess), error * sd + _ROUNDING * abs(mean))
    gap = chains.mean() - mean

    squares = (chains - chains.mean()) ** 2
    relative_se = squares.std() / squares.mean() / np.sqrt(mean_ess(squares))
    if relative_se**-2 >= _MIN_DRAWS_BEHIND_A_VARIANCE and sd > _ROUNDING * abs(mean):
        # The last term is the second-order error, all that is left for a fair coin.
        z_sd = np.log(squares.mean() / sd**2) / (np.hypot(relative_se, 2 * error) + 5 / ess)
    else:
        z_sd = np.nan
    return {
        "mean": chains.mean(),
        "z_mean": gap / se if gap else 0.0,
        "sd": chains.std(),
        "z_sd": z_sd,
        "ess": ess,
    }
