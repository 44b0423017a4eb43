"""One network's posterior, by importance sampling from the prior. It serves a handful of rows."""

from typing import NamedTuple

import numpy as np

from zoo.errors import NoExactAnswer
from zoo.families.networks import network, quantities
from zoo.families.networks.examples import Examples
from zoo.findings import Evidence
from zoo.priors import AnyPrior

MAX_ROWS = 12
METHOD = "importance sampling from the prior"

_MAX_WEIGHTS = 200
_BATCH_SIZE = 50_000
_MAX_BATCHES = 40
_WANTED_ESS = 100_000
_MIN_ESS = 10_000
_OUT_OF_REACH = (
    f"The oracle handles small networks on up to {MAX_ROWS} rows that the prior finds likely "
    "enough. Sample this with `zoo fit`."
)


class Moment(NamedTuple):
    """The posterior means, or the posterior sds, of one network.

    Attributes
    ----------
    figures : (figures,)
        Those of `quantities.figures`.
    scales : (layers,)
        Those of the scales, or of their logs if their prior has no mean or sd.
    """

    figures: np.ndarray
    scales: np.ndarray


class Posterior(NamedTuple):
    """One network's evidence and moments. `error` is that of the moments, as a share of an sd."""

    evidence: Evidence
    mean: Moment
    sd: Moment
    error: float


def posterior(examples: Examples, hidden: int, prior: AnyPrior) -> Posterior:
    """Return the posterior of one architecture.

    Parameters
    ----------
    examples, hidden
        The data, and the number of hidden units.
    prior
        The prior of each layer's scale, or its fixed value.

    Raises
    ------
    NoExactAnswer
        If the problem is too large, or as soon as too few draws are seen to fit the data.
    """
    if len(examples.classes) > MAX_ROWS or network.weight_count(examples, hidden) > _MAX_WEIGHTS:
        raise NoExactAnswer(_OUT_OF_REACH)
    rng = np.random.default_rng(0)  # so that the reference is the same every time
    total = 0.0
    total_of_squares = 0.0
    weighted_sums = np.zeros(1)
    for batch in range(1, _MAX_BATCHES + 1):
        likelihoods, values = _draw_batch(examples, hidden, prior, rng)
        total += likelihoods.sum()
        total_of_squares += likelihoods @ likelihoods
        weighted_sums = weighted_sums + np.array([likelihoods @ values, likelihoods @ values**2])
        ess = total**2 / total_of_squares
        if not ess / batch * _MAX_BATCHES >= _MIN_ESS:  # also true of NaN
            raise NoExactAnswer(_OUT_OF_REACH)
        if ess >= _WANTED_ESS:
            break

    draws = batch * _BATCH_SIZE
    evidence = Evidence(
        value=float(np.log(total / draws)),
        se=float(np.sqrt(1 / ess - 1 / draws)),
        method=METHOD,
        of="the classes, given the inputs",
    )
    mean, mean_square = weighted_sums / total
    sd = np.sqrt(np.maximum(mean_square - mean**2, 0))
    scales_start = [-len(network.layer_names(hidden))]
    return Posterior(
        evidence,
        mean=Moment(*np.split(mean, scales_start)),
        sd=Moment(*np.split(sd, scales_start)),
        error=2 / np.sqrt(ess),
    )


def _draw_batch(
    examples: Examples, hidden: int, prior: AnyPrior, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the likelihoods of draws from the prior, and each one's figures and then scales."""
    scales = network.draw_scales(prior, hidden, _BATCH_SIZE, rng)
    weights = rng.normal(0, scales[:, network.layer_of_weights(examples, hidden)])
    log_by_class = network.log_probabilities(examples, hidden, weights)
    likelihoods = np.exp(network.of_own_class(examples, log_by_class).sum(axis=1))
    reported_scales = scales if prior.has_moments else np.log(scales)
    return likelihoods, np.hstack([quantities.figures(examples, log_by_class), reported_scales])
