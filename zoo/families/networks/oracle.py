"""The oracle: importance sampling from the prior, which serves only a handful of rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zoo.errors import NoExactAnswer
from zoo.findings import Evidence
from zoo.models.bayesian_mlp import network
from zoo.models.bayesian_mlp.network import Examples, log_probabilities, of_own_class, size
from zoo.priors import Prior

MAX_ROWS = 12
_BATCH, _MAX_BATCHES, _MAX_WEIGHTS = 50_000, 40, 200
_WANTED_ESS, _LEAST_ESS = 100_000, 10_000


class Answer(NamedTuple):
    evidence: Evidence
    mean: np.ndarray
    sd: np.ndarray
    error: float


def posterior(
    examples: Examples,
    hidden: int,
    scale: Prior | np.ndarray,
    summarise: Callable[[np.ndarray], np.ndarray],
) -> Answer:
    """Return the moments of some figures, followed by those of each layer's scale (or log).

    `summarise` turns log probabilities, by draw, row and class, into those figures by draw.
    """
    refusal = NoExactAnswer(
        f"The oracle handles small networks on up to {MAX_ROWS} rows that the prior finds likely "
        "enough. Sample this with `zoo fit`."
    )
    if len(examples.classes) > MAX_ROWS or size(examples, hidden) > _MAX_WEIGHTS:
        raise refusal
    rng = np.random.default_rng(0)  # so that the reference is the same every time
    as_logs = isinstance(scale, Prior) and not scale.has_moments
    total, squares, moments = 0.0, 0.0, np.zeros(1)
    for batch in range(1, _MAX_BATCHES + 1):
        scales = network.scales_from_prior(scale, hidden, _BATCH, rng)
        drawn = rng.normal(0, scales[:, network.layer_of_weights(examples, hidden)])
        logs = log_probabilities(examples, hidden, drawn)
        weights = np.exp(of_own_class(examples, logs).sum(axis=1))
        figures = np.hstack([summarise(logs), np.log(scales) if as_logs else scales])
        total, squares = total + weights.sum(), squares + weights @ weights
        moments = moments + np.array([weights @ figures, weights @ figures**2])
        ess = total**2 / squares
        if not ess / batch * _MAX_BATCHES >= _LEAST_ESS:
            raise refusal
        if ess >= _WANTED_ESS:
            break
    draws, mean = batch * _BATCH, moments[0] / total
    method, of = "importance sampling from the prior", "the classes, given the inputs"
    evidence = Evidence(
        float(np.log(total / draws)), float(np.sqrt(1 / ess - 1 / draws)), method, of
    )
    sd = np.sqrt(np.maximum(moments[1] / total - mean**2, 0))
    return Answer(evidence, mean, sd, 2 / np.sqrt(ess))
