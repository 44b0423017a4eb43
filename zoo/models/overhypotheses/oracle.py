"""The oracle: with beta integrated out, one quadrature over log alpha remains for each feature."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from zoo.data.counts import Counts
from zoo.errors import NoExactAnswer
from zoo.families.counts import stirling
from zoo.findings import Evidence, Exact
from zoo.models.overhypotheses import direct
from zoo.models.overhypotheses.shrinkage import labelled, theta_mean, theta_sd
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.quadrature import integrate
from zoo.priors import Prior

_MAX_SECONDS = 40
_MAX_LOG_ALPHA = 300
_MAX_CELLS = 1_000_000


class _Answer(NamedTuple):
    mean: dict[str, np.ndarray]
    sd: dict[str, np.ndarray]
    log_evidence: float
    error: float
    method: str


def seconds(data: Counts) -> float:
    """A rough forecast of the time taken, the same on every machine."""
    if data.cells > _MAX_CELLS:
        return np.inf
    blocks = [data.matrix[:, block] for block in data.blocks.values()]
    return 2e-6 * data.cells + sum(min(stirling.seconds(b), direct.seconds(b)) for b in blocks)


def refuse_if_slow(data: Counts, repeats: int = 1) -> None:
    if seconds(data) * repeats > _MAX_SECONDS:
        raise NoExactAnswer(
            "This table is beyond the oracle, which handles about 100,000 observations in up to "
            f"{_MAX_CELLS:,} cells, or more in two or three categories. Sample it with `zoo fit`."
        )


def posterior(data: Counts, prior: Prior, beta_prior: np.ndarray, with_log: bool) -> Exact:
    """Return the exact posterior. Of alpha it has the log too if asked, or alone if it must."""
    refuse_if_slow(data)
    answers = [_feature(data.matrix[:, at], prior, beta_prior[at]) for at in data.blocks.values()]
    names = ["alpha"] * prior.has_moments + ["log_alpha"] * (with_log or not prior.has_moments)
    names += ["beta", "theta"]
    method = "; ".join(dict.fromkeys(answer.method for answer in answers))
    error = max(1e-9, sum(answer.error for answer in answers))
    log_evidence = sum(answer.log_evidence for answer in answers)
    evidence = Evidence(log_evidence, error, method, "the counts, in any order")
    return Exact(
        mean=labelled(data, **{name: [each.mean[name] for each in answers] for name in names}),
        sd=labelled(data, **{name: [each.sd[name] for each in answers] for name in names}),
        evidence=evidence if prior.is_proper else None,
        method=method,
        error=error,
    )


def _feature(counts: sparse.csr_array, prior: Prior, beta_prior: np.ndarray) -> _Answer:
    by_stirling = stirling.seconds(counts) <= direct.seconds(counts)
    over_beta = (stirling.StirlingSum if by_stirling else direct.DirectSum)(counts, beta_prior)
    sizes, repeats = np.unique(counts.sum(axis=1).astype(float), return_counts=True)

    def log_density(log_alpha: float) -> float:
        if log_alpha > _MAX_LOG_ALPHA:
            return -np.inf
        groups = log_multichoose_each(log_alpha, sizes) @ repeats
        return prior.log_density(log_alpha) + over_beta.log_cells(log_alpha) - groups

    grid = integrate(lambda nodes: np.array([log_density(x) for x in nodes[:, 0]]), np.zeros(1))
    log_alpha, weights = grid.nodes[:, 0], grid.weights
    alpha = np.exp(log_alpha)
    beta, beta_squared = over_beta.beta_moments(log_alpha, weights)

    scales = {"alpha": alpha} if prior.has_moments else {}
    scales["log_alpha"] = log_alpha
    dense = counts.toarray()
    mean = {
        **{name: weights @ values for name, values in scales.items()},
        "beta": weights @ beta,
        "theta": theta_mean(dense, alpha, weights, beta),
    }
    sd = {
        **{name: np.sqrt(weights @ (x - mean[name]) ** 2) for name, x in scales.items()},
        "beta": np.sqrt(np.maximum(weights @ beta_squared - mean["beta"] ** 2, 0)),
        "theta": theta_sd(dense, alpha, weights, beta, beta_squared),
    }
    return _Answer(mean, sd, grid.log_integral, grid.error + over_beta.error, over_beta.method)
