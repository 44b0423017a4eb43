"""Extends an oracle for a fixed hyperparameter to a learned one, by quadrature over its log."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from zoo.errors import NoExactAnswer
from zoo.findings import Evidence, Exact
from zoo.numerics.quadrature import integrate
from zoo.priors import AnyPrior

_LOG_RANGE, _NEGLIGIBLE = (-200, 45), 300


def over_hyperparameter(exact_at: Callable[[Any], Exact], name: str, prior: AnyPrior) -> Exact:
    """Return the mixture of the posteriors at each value, weighted by prior times evidence."""
    if not prior.is_learned:
        return exact_at(prior.value)
    given = cache(lambda log_value: exact_at(np.exp(log_value)))

    def log_density(log_value: float) -> float:
        log_prior = prior.log_density(log_value)
        if not _LOG_RANGE[0] < log_value < _LOG_RANGE[1] or log_prior < peak - _NEGLIGIBLE:
            return -np.inf
        if (evidence := given(log_value).evidence) is None:
            raise NoExactAnswer(f"The oracle cannot learn {name} beside an improper prior.")
        return log_prior + evidence.value

    scan = np.arange(*_LOG_RANGE, 0.01)
    mode, peak = scan[prior.log_density(scan).argmax()], prior.log_density(scan).max()
    grid = integrate(lambda nodes: np.array([log_density(x) for x in nodes[:, 0]]), mode[None])
    logs, weights = grid.nodes[:, 0], xr.DataArray(grid.weights, dims="node")
    parts, label = [given(x) for x in logs], name if prior.has_moments else f"log_{name}"
    means, sds = (xr.concat([getattr(p, key) for p in parts], "node") for key in ("mean", "sd"))
    means[label], sds[label] = ("node", np.exp(logs) if prior.has_moments else logs), 0.0
    mean = means.weighted(weights).mean("node")
    sd = (sds**2 + (means - mean) ** 2).weighted(weights).mean("node") ** 0.5
    likeliest = parts[grid.weights.argmax()]
    assert likeliest.evidence
    method, error = f"{likeliest.method}, and quadrature over {name}", grid.error + likeliest.error
    evidence = Evidence(grid.log_integral, error, method, likeliest.evidence.of)
    return Exact(mean=mean, sd=sd, evidence=evidence, method=method, error=error)
