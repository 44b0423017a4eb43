"""What the regressions' oracles share: weighting a great many draws from the prior.

On tiny data that needs no chain and no proposal, and its error is known.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from zoo.errors import NoExactAnswer
from zoo.findings import Evidence, Exact
from zoo.priors import AnyPrior, Priors
from zoo.readers.covariates.design import Design

BATCH = 5000
"""How many draws are made at once."""

_MIN_DRAWS = 600_000
_MAX_DRAWS = 2_400_000
_MIN_EFFECTIVE_DRAWS = 2000
_ENOUGH_EFFECTIVE_DRAWS = 3000
_BATCHES_BEFORE_GIVING_UP = 10
_METHOD = "importance sampling from the prior"

type Moments = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""Each quantity's mean and mean square given each draw, with the draws on the first axis."""


def prior_draws(prior: AnyPrior, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return draws of a positive hyperparameter, or its fixed value, in that shape."""
    if not prior.has_moments:
        raise NoExactAnswer("With covariates, the oracle needs hyperpriors with a mean and an sd.")
    return np.maximum(prior.draw(rng, shape), 1e-300)


class EffectDraws(NamedTuple):
    """A batch of draws from the prior of the effects, none of which is centred.

    Attributes
    ----------
    scales
        `effect_scale` by draw and term, and any `group_scale` by draw and grouping.
    coefficients : (BATCH, columns, categories) array
    predictor : (BATCH, rows, categories) array
        What the covariates and the groups add to each row of the data.
    """

    scales: dict[str, np.ndarray]
    coefficients: np.ndarray
    predictor: np.ndarray


def effect_draws(
    design: Design,
    priors: Priors,
    degrees_of_freedom: float,
    categories: int,
    rng: np.random.Generator,
) -> EffectDraws:
    """Return a batch of draws from the prior of the effects.

    Parameters
    ----------
    design, priors
        The covariates, and the model's priors, among which are those of the scales.
    degrees_of_freedom
        Of the coefficients' Student's t; infinite if they are normal.
    categories
        The number of categories or topics that have coefficients of their own.
    rng
        The source of randomness.
    """
    scales = {}

    def drawn(name: str, term_of: np.ndarray) -> np.ndarray:
        scales[name] = prior_draws(priors[name], (BATCH, term_of[-1] + 1), rng)
        standardised = rng.normal(size=(BATCH, len(term_of), categories))
        if np.isfinite(degrees_of_freedom):  # a term's effects on one category are multivariate t
            size = (*scales[name].shape, categories)
            precisions = rng.gamma(degrees_of_freedom / 2, 2 / degrees_of_freedom, size)
            standardised /= np.sqrt(precisions)[:, term_of]
        return standardised * scales[name][:, term_of, None]

    coefficients = drawn("effect_scale", design.term_of)
    predictor = design.matrix[design.row_of] @ coefficients
    if design.groupings:
        predictor += drawn("group_scale", design.grouping_of)[:, design.level_of].sum(axis=1)
    return EffectDraws(scales, coefficients, predictor)


def coords_of_scales(design: Design) -> dict[str, dict[str, Any]]:
    """Return the scales' labels, as `importance_sampled` takes them."""
    groupings = [grouping.name for grouping in design.groupings]
    return {"effect_scale": {"term": design.terms}, "group_scale": {"grouping": groupings}}


def moments_of(**draws: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return the `Moments` of quantities that each draw determines."""
    return {name: (values, values**2) for name, values in draws.items()}


def importance_sampled(
    batch: Callable[[np.random.Generator], tuple[np.ndarray, Moments]],
    coords: Mapping[str, Mapping[str, object]],
    of: str,
) -> Exact:
    """Return the posterior, from as many batches as it takes to make its error small.

    Parameters
    ----------
    batch
        Makes `BATCH` draws from the prior, and returns their log likelihoods and moments.
    coords
        The labels of each dimension of each quantity that has any.
    of
        What the evidence is the probability of, as users are told.

    Raises
    ------
    NoExactAnswer
        As soon as it is plain that too few of the draws will carry weight.
    """
    rng = np.random.default_rng(0)
    # Of each batch: the log of its weights' sum, the same of their squares, and its averages.
    log_sums = []
    log_square_sums = []
    averages = []
    for draws in range(BATCH, _MAX_DRAWS + 1, BATCH):
        log_likelihoods, moments = batch(rng)
        log_sums.append(logsumexp(log_likelihoods))
        log_square_sums.append(logsumexp(2 * log_likelihoods))
        weights = np.exp(log_likelihoods - log_sums[-1])
        averages.append(
            {name: np.tensordot(np.array(pair), weights, (1, 0)) for name, pair in moments.items()}
        )
        effective_draws = np.exp(2 * logsumexp(log_sums) - logsumexp(log_square_sums))
        if draws >= _MIN_DRAWS and effective_draws >= _ENOUGH_EFFECTIVE_DRAWS:
            break
        is_on_course = effective_draws * _MAX_DRAWS / draws >= _MIN_EFFECTIVE_DRAWS
        if len(log_sums) >= _BATCHES_BEFORE_GIVING_UP and not is_on_course:
            raise NoExactAnswer(
                "These data say too much for the oracle, which with covariates weights draws from "
                "the prior. Sample them with `zoo fit`, and test that with `zoo calibrate`."
            )

    batch_weights = np.exp(log_sums - logsumexp(log_sums))
    mean = xr.Dataset()
    sd = xr.Dataset()
    for name in averages[0]:
        first, second = np.tensordot(batch_weights, [average[name] for average in averages], 1)
        labels = dict(coords.get(name, {}))
        mean[name] = xr.DataArray(first, labels, list(labels))
        sd[name] = xr.DataArray(np.sqrt(np.maximum(second - first**2, 0)), labels, list(labels))
    error = float(effective_draws**-0.5)
    evidence = Evidence(float(logsumexp(log_sums) - np.log(draws)), error, _METHOD, of)
    return Exact(mean=mean, sd=sd, evidence=evidence, method=_METHOD, error=error)
