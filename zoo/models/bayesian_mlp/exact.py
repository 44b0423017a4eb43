"""The oracle: importance sampling from the prior, which serves only a handful of rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zoo.errors import NoExactAnswer
from zoo.findings import Evidence
from zoo.models.bayesian_mlp.network import Examples, log_probabilities, of_own_class, size

MAX_ROWS = 12
_BATCH, _MAX_BATCHES, _MAX_WEIGHTS = 50_000, 40, 200
_WANTED_ESS, _LEAST_ESS = 100_000, 10_000


class Answer(NamedTuple):
    evidence: Evidence
    mean: np.ndarray
    sd: np.ndarray
    error: float


def posterior(
    examples: Examples, hidden: int, scale: float, summarise: Callable[[np.ndarray], np.ndarray]
) -> Answer:
    """`summarise` turns log probabilities, by draw, row and class, into figures by draw."""
    refusal = NoExactAnswer(
        f"The oracle handles small networks on up to {MAX_ROWS} rows that the prior finds likely "
        "enough. Sample this with `zoo fit`."
    )
    if len(examples.classes) > MAX_ROWS or size(examples, hidden) > _MAX_WEIGHTS:
        raise refusal
    rng = np.random.default_rng(0)  # so that the reference is the same every time
    total, squares, moments = 0.0, 0.0, np.zeros(1)
    for batch in range(1, _MAX_BATCHES + 1):
        logs = log_probabilities(
            examples, hidden, rng.normal(0, scale, (_BATCH, size(examples, hidden)))
        )
        weights, figures = np.exp(of_own_class(examples, logs).sum(axis=1)), summarise(logs)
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
    return Answer(evidence, mean, np.sqrt(moments[1] / total - mean**2), 2 / np.sqrt(ess))
