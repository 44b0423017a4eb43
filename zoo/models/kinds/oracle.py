"""The oracle: a sum over partitions of the product of their blocks' overhypotheses evidences."""

from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import entr, logsumexp

from zoo.data.counts import Counts
from zoo.errors import NoExactAnswer
from zoo.families.counts import stirling
from zoo.families.oracles import over_hyperparameter
from zoo.families.partitions import sums
from zoo.findings import Evidence, Exact, Table
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.quadrature import integrate
from zoo.priors import Prior, Priors

MAX_GROUPS = 12
_MAX_SECONDS, _MAX_LOG_ALPHA, _NODES = 60, 300, 400
_METHOD = "a sum over partitions, Stirling numbers and quadrature"


def pairs(data: Counts) -> list[str]:
    return [f"{one}, {other}" for one, other in combinations(data.groups, 2)]


def seconds(data: Counts, priors: Priors) -> float:
    """Return a rough forecast of the time taken, the same on every machine."""
    if (groups := len(data.groups)) > MAX_GROUPS:
        return np.inf
    each = sum(0.003 + stirling.seconds(data.matrix[:, at]) / 3 for at in data.blocks.values())
    summing = 0.005 + 4e-8 * 3**groups * groups * len(data.blocks)
    gammas, beta_priors = (
        _NODES if isinstance(priors[name], Prior) else 1 for name in ("gamma", "beta_prior")
    )
    return beta_priors * (2**groups * each + gammas * summing)


def _block(counts: np.ndarray, prior: Prior, beta_prior: np.ndarray) -> tuple[float, ...]:
    """Return one kind's log evidence in one feature, its error, and two moments of log alpha."""
    over_beta = stirling.StirlingSum(sparse.csr_array(counts), beta_prior)
    sizes = counts.sum(axis=1).astype(float)

    def log_density(nodes: np.ndarray) -> np.ndarray:
        logs = np.minimum(nodes, _MAX_LOG_ALPHA)
        cells = logsumexp(over_beta.coefficients + logs * over_beta.powers, axis=1)
        return (
            prior.log_density(nodes[:, 0]) + cells - log_multichoose_each(logs, sizes).sum(axis=1)
        )

    grid = integrate(log_density, np.zeros(1))
    logs = grid.nodes[:, 0]
    return grid.log_integral, grid.error, grid.weights @ logs, grid.weights @ logs**2


def posterior(data: Counts, priors: Priors, components: int) -> Exact:
    if seconds(data, priors) > _MAX_SECONDS:
        raise NoExactAnswer(
            f"This table is beyond the oracle, which handles up to {MAX_GROUPS} groups: fewer if "
            "they hold thousands of observations, or under --hyperprior. Sample it with `zoo fit`."
        )
    counts, shapes = data.dense(), sums.shapes_of(len(data.groups))
    given: dict[str, Any] = dict(priors)

    @cache
    def blocks(*beta_prior: float) -> np.ndarray:
        each = np.resize(beta_prior, counts.shape[1])
        found = np.zeros((len(shapes.members), len(data.blocks), 4))
        for subset, members in enumerate(shapes.members[1:] > 0, 1):
            for feature, at in enumerate(data.blocks.values()):
                found[subset, feature] = _block(counts[members, at], given["alpha"], each[at])
        return found

    def with_value(values: dict[str, Any], name: str, value: float) -> Exact:
        return at_values(values | {name: value})

    def at_values(values: dict[str, Any]) -> Exact:
        for name in ("beta_prior", "gamma"):
            if isinstance(values[name], Prior):
                return over_hyperparameter(partial(with_value, values, name), name, values[name])
        log_prior = sums.log_priors(shapes, np.ravel(values["gamma"]), components, False)[:, 0]
        return _summed(data, shapes, blocks(*np.ravel(values["beta_prior"])), log_prior)

    return at_values(given)


def _summed(data: Counts, shapes: sums.Shapes, blocks: np.ndarray, log_prior: np.ndarray) -> Exact:
    """`blocks` holds what `_block` returns, by subset of the groups and feature."""
    logs, groups, whole = blocks[..., 0].sum(axis=1), len(data.groups), shapes.parts[shapes.whole]
    log_evidence, chances, together = sums.posterior(shapes, logs, log_prior)
    if not np.isfinite(log_evidence):
        raise NoExactAnswer("These groups are too improbable under so few kinds to be summed.")

    def expected(values: np.ndarray, group: int) -> float:
        """Weighting the blocks that hold a group multiplies the evidence by the mean weight."""
        floor = values.min() - 1
        weighted = logs + shapes.members[:, group] * np.log(values - floor)
        return floor + np.exp(sums.posterior(shapes, weighted, log_prior)[0] - log_evidence)

    kinds = np.array([len(shape) for shape in whole])
    entropy = np.array([entr(np.array(shape) / groups).sum() for shape in whole])
    moments = xr.Dataset({"n_kinds": ("moment", [chances @ kinds, chances @ kinds**2])})
    moments["entropy"] = "moment", [chances @ entropy, chances @ entropy**2]
    if groups > 1:
        labels = {"moment": [1, 2], "group": list(data.groups), "feature": list(data.blocks)}
        own = [[[expected(x, g) for x in blocks[..., m].T] for g in range(groups)] for m in (2, 3)]
        log_alpha = xr.DataArray(own, labels)
        moments["log_alpha"] = log_alpha if data.features else log_alpha.isel(feature=0, drop=True)
        moments["together"] = xr.DataArray([together] * 2, {"moment": [1, 2], "pair": pairs(data)})
    mean, square = (moments.isel(moment=at, drop=True) for at in range(2))

    by_count = pd.DataFrame({"kinds": kinds, "probability": chances}).groupby("kinds").sum()
    error = max(1e-9, groups * blocks[..., 1].sum(axis=1).max())
    return Exact(
        mean=mean,
        sd=(square - mean**2).clip(0) ** 0.5,
        evidence=Evidence(log_evidence, error, _METHOD, "the counts, in any order"),
        method=_METHOD,
        error=error,
        tables=(Table("n_kinds", "Number of kinds", by_count),),
    )
