"""Extends an oracle for a fixed hyperparameter to a learned one, by quadrature over its log."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from zoo.errors import NoExactAnswer
from zoo.families.marginals import OnGrids, mixed
from zoo.findings import Distribution, Evidence, Exact
from zoo.numerics.quadrature import Quadrature, integrate, integrate_sparingly
from zoo.priors import AnyPrior, Prior

COSTLY_NODES = 50
"""About how many values `over_hyperparameter` tries if each is costly."""
_MIN_LOG = -200
_MAX_LOG = 45
_NEGLIGIBLE = 300
"""The oracle is not asked about values whose log prior density is this far below the peak."""


def over_hyperparameter(
    exact_at: Callable[[Any], Exact],
    name: str,
    prior: AnyPrior,
    *,
    is_costly: bool = False,
    as_log: bool = False,
) -> Exact:
    """Return the mixture of the posteriors at each value, weighted by prior times evidence.

    Parameters
    ----------
    exact_at
        Returns the exact answer, with its evidence, at one value of the hyperparameter.
    name
        The name of the hyperparameter, which is one positive number.
    prior
        Its prior. If it is `Fixed`, the answer is just that at its value.
    is_costly
        Whether to try few values, which needs a posterior with one peak.
    as_log
        Whether to give the hyperparameter's log even if its prior has a mean and an sd.

    Returns
    -------
    Exact
        A learned hyperparameter is among its quantities, as `log_NAME` if its prior has no mean or
        sd. The tables of the answers at each value are not carried over.
    """
    if not prior.is_learned:
        return exact_at(prior.value)
    exact_at_log = cache(lambda log_value: exact_at(np.exp(log_value)))
    grid = _posterior_of_log(exact_at_log, name, prior, is_costly=is_costly)
    log_values = grid.nodes[:, 0]
    answers = [exact_at_log(log_value) for log_value in log_values]

    means = xr.concat([answer.mean for answer in answers], "node")
    sds = xr.concat([answer.sd for answer in answers], "node")
    is_logged = as_log or not prior.has_moments
    label = f"log_{name}" if is_logged else name
    means[label] = ("node", log_values if is_logged else np.exp(log_values))
    sds[label] = 0.0
    weights = xr.DataArray(grid.weights, dims="node")
    mean = means.weighted(weights).mean("node")
    sd = (sds**2 + (means - mean) ** 2).weighted(weights).mean("node") ** 0.5

    likeliest = answers[grid.weights.argmax()]
    assert likeliest.evidence
    method = f"{likeliest.method}, and quadrature over {name}"
    error = grid.error + likeliest.error
    evidence = Evidence(grid.log_integral, error, method, likeliest.evidence.of)

    distributions: dict[str, Distribution] = {
        label: OnGrids([(log_values, grid.weights)], as_log=is_logged)
    }
    for quantity in likeliest.distributions:
        if mixture := mixed([answer.distributions[quantity] for answer in answers], grid.weights):
            distributions[quantity] = mixture
    return Exact(
        mean=mean, sd=sd, evidence=evidence, method=method, error=error, distributions=distributions
    )


def _posterior_of_log(
    exact_at_log: Callable[[float], Exact], name: str, prior: Prior, *, is_costly: bool
) -> Quadrature:
    scan = np.arange(_MIN_LOG, _MAX_LOG, 0.01)
    log_priors = prior.log_density(scan)
    least_log_prior = log_priors.max() - _NEGLIGIBLE

    def log_joint(log_value: float) -> float:
        log_prior = prior.log_density(log_value)
        if not _MIN_LOG < log_value < _MAX_LOG or log_prior < least_log_prior:
            return -np.inf
        evidence = exact_at_log(log_value).evidence
        if evidence is None:
            raise NoExactAnswer(f"The oracle cannot learn {name} beside an improper prior.")
        return log_prior + evidence.value

    prior_mode = scan[[log_priors.argmax()]]
    if is_costly:
        return integrate_sparingly(log_joint, prior_mode.item())
    return integrate(lambda nodes: np.array([log_joint(node) for node in nodes[:, 0]]), prior_mode)
