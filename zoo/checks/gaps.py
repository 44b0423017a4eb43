"""Single comparisons of a sampled figure with an exact one, in Monte Carlo standard errors.

Throughout, `chains` has the shape (chains, draws). Each standard error allows for autocorrelation,
and for the oracle's own `error`, which is a share of an sd. A function returns None where the draws
cannot give a standard error that is to be trusted.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from zoo.checks.convergence import mean_ess
from zoo.findings import Evidence

# A variance that rests on fewer effective draws than this has no trustworthy standard error.
_MIN_DRAWS_BEHIND_A_VARIANCE = 50
_MIN_DRAWS_IN_A_TAIL = 10
_ROUNDING = 1e-12
_ROUNDING_OF_AN_EVIDENCE = 1e-3


class Sampled(NamedTuple):
    """One quantity's draws, with their effective number and the exact mean and sd."""

    name: str
    chains: np.ndarray
    ess: float
    mean: float
    sd: float
    error: float

    @property
    def is_certain(self) -> bool:
        """Whether the exact posterior is a single value."""
        return self.sd <= _ROUNDING * abs(self.mean)


class Gap(NamedTuple):
    """One comparison.

    Attributes
    ----------
    quantity, statistic
        What is compared: a mean, sd, distribution, covariance or log evidence.
    sampled, exact, z
        The two figures, and how many standard errors the first lies above the second.
    se
        In exact sds for a mean, as a share for an sd, as a correlation for a covariance, and
        otherwise in the figure's own units.
    ess
        The effective number of draws of the quantity.
    at
        For a distribution, the figures are the probability of being at most this.
    """

    quantity: str
    statistic: str
    sampled: float
    exact: float
    z: float
    se: float
    ess: float
    at: float = np.nan


def of_mean(draws: Sampled) -> Gap:
    """Compare the mean."""
    # The larger sd keeps both tails safe when a quantity is dominated by rare draws.
    monte_carlo = max(draws.sd, draws.chains.std()) / np.sqrt(draws.ess)
    se = np.hypot(monte_carlo, draws.error * draws.sd + _ROUNDING * abs(draws.mean))
    mean = draws.chains.mean()
    z = (mean - draws.mean) / se if mean != draws.mean else 0.0
    in_sds = np.nan if draws.is_certain else se / draws.sd
    return Gap(draws.name, "mean", mean, draws.mean, z, in_sds, draws.ess)


def of_sd(draws: Sampled) -> Gap | None:
    """Compare the sd, on the scale of its log."""
    squares = (draws.chains - draws.chains.mean()) ** 2
    relative_se = squares.std() / squares.mean() / np.sqrt(mean_ess(squares))
    if draws.is_certain or not relative_se**-2 >= _MIN_DRAWS_BEHIND_A_VARIANCE:
        return None
    # The last term is the second-order error, all that is left for a fair coin.
    se = np.hypot(relative_se, 2 * draws.error) + 5 / draws.ess
    z = np.log(squares.mean() / draws.sd**2) / se
    return Gap(draws.name, "sd", draws.chains.std(), draws.sd, z, se / 2, draws.ess)


def of_probability(draws: Sampled, at: float, exact: float) -> Gap | None:
    """Compare the distribution function at one point, by a binomial likelihood ratio."""
    is_below = draws.chains <= at
    # A few visits to a tail understate how long a chain stays there, so the least ESS is taken.
    ess = np.min([mean_ess(is_below.astype(float)), draws.ess, is_below.size])
    ess = 1 / (1 / ess + draws.error**2)
    if not ess * min(exact, 1 - exact) >= _MIN_DRAWS_IN_A_TAIL:
        return None
    share = is_below.mean()
    divergence = max(0, rel_entr(share, exact) + rel_entr(1 - share, 1 - exact))
    z = np.sign(share - exact) * np.sqrt(2 * ess * divergence)
    se = np.sqrt(exact * (1 - exact) / ess)
    return Gap(draws.name, "distribution", share, exact, z, se, draws.ess, at)


def of_covariance(first: Sampled, second: Sampled, exact: float) -> Gap:
    """Compare the covariance, about the exact means."""
    products = (first.chains - first.mean) * (second.chains - second.mean)
    scale = first.sd * second.sd
    # As for a mean: the draws may have missed the rare products that make up the spread.
    monte_carlo = max(products.std(), scale) / np.sqrt(mean_ess(products))
    se = np.hypot(monte_carlo, 2 * first.error * scale)
    z = (products.mean() - exact) / se
    name = f"{first.name} with {second.name}"
    ess = min(first.ess, second.ess)
    return Gap(name, "covariance", products.mean(), exact, z, se / scale, ess)


def of_evidence(claimed: float, claimed_se: float, exact: Evidence) -> Gap:
    """Compare a log evidence."""
    se = float(np.linalg.norm([claimed_se, exact.se, _ROUNDING_OF_AN_EVIDENCE]))
    z = (claimed - exact.value) / se
    return Gap(exact.of, "log evidence", claimed, exact.value, z, se, np.inf)
