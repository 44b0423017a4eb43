"""What the regressions' oracles share: weighting a great many draws from the prior.

On tiny data that needs no chain and no proposal, and its error is known.
"""

from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from zoo.contract.unconverted import wrapped
from zoo.errors import NoExactAnswer
from zoo.findings import Evidence, Exact
from zoo.priors import AnyPrior
from zoo.readers.covariates.design import Design

BATCH, _LEAST_DRAWS, _MOST_DRAWS = 5000, 600_000, 2_400_000
_MIN_EFFECTIVE_DRAWS, _ENOUGH_EFFECTIVE_DRAWS = 2000, 3000
_METHOD = "importance sampling from the prior"

type Moments = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""Each quantity's mean and mean square given each draw."""


def prior_draws(prior: AnyPrior, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return draws of a positive hyperparameter, or its fixed value."""
    prior = wrapped(prior)
    if not prior.has_moments:
        raise NoExactAnswer("With covariates, the oracle needs hyperpriors with a mean and an sd.")
    return np.maximum(prior.draw(rng, shape), 1e-300)


def coefficient_draws(
    design: Design, prior: AnyPrior, freedom: float, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a batch of scales, and of coefficients by draw, column and category or topic."""
    scales = prior_draws(prior, (BATCH, len(design.terms)), rng)
    noise = rng.normal(size=(BATCH, len(design.term_of), size))
    if np.isfinite(freedom):  # a term's coefficients on one category are multivariate t
        weights = rng.gamma(freedom / 2, 2 / freedom, (*scales.shape, size))
        noise /= np.sqrt(weights)[:, design.term_of]
    return scales, noise * scales[:, design.term_of, None]


def known(**draws: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return the moments of quantities that each draw fixes."""
    return {name: (values, values**2) for name, values in draws.items()}


def weighted(
    batch: Callable[[np.random.Generator], tuple[np.ndarray, Moments]],
    coords: Mapping[str, Mapping[str, object]],
    of: str,
) -> Exact:
    """Return the posterior, given a function for a batch's log likelihoods and moments.

    `coords` holds the labelled dimensions of each quantity that has any.
    """
    rng, totals, squares, sums = np.random.default_rng(0), [], [], []
    for draws in range(BATCH, _MOST_DRAWS + 1, BATCH):
        logs, moments = batch(rng)
        totals.append(logsumexp(logs))
        squares.append(logsumexp(2 * logs))
        weights = np.exp(logs - totals[-1])
        sums.append({k: np.tensordot(np.array(v), weights, (1, 0)) for k, v in moments.items()})
        effective = np.exp(2 * logsumexp(totals) - logsumexp(squares))
        if draws >= _LEAST_DRAWS and effective >= _ENOUGH_EFFECTIVE_DRAWS:
            break
        if len(totals) >= 10 and not effective * _MOST_DRAWS / draws >= _MIN_EFFECTIVE_DRAWS:
            raise NoExactAnswer(
                "These data say too much for the oracle, which with covariates weights draws from "
                "the prior. Sample them with `zoo fit`, and test that with `zoo calibrate`."
            )
    shares, mean, sd = np.exp(totals - logsumexp(totals)), xr.Dataset(), xr.Dataset()
    for name in sums[0]:
        first, second = np.tensordot(shares, [each[name] for each in sums], 1)
        labels = dict(coords.get(name, {}))
        mean[name] = xr.DataArray(first, labels, list(labels))
        sd[name] = xr.DataArray(np.sqrt(np.maximum(second - first**2, 0)), labels, list(labels))
    error = float(effective**-0.5)
    evidence = Evidence(float(logsumexp(totals) - np.log(draws)), error, _METHOD, of)
    return Exact(mean=mean, sd=sd, evidence=evidence, method=_METHOD, error=error)
