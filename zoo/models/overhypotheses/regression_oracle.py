"""The oracle with covariates: the likelihood of each of many draws from the prior."""

from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from zoo.data.counts import Counts
from zoo.errors import NoExactAnswer
from zoo.families.regression import oracle
from zoo.findings import Exact
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.priors import Prior, Priors
from zoo.readers.covariates.design import Design

_MAX_CELLS = 60


def posterior(data: Counts, design: Design, priors: Priors, freedom: float, is_wide: bool) -> Exact:
    """Under the wide prior, alpha's mean rests on too few draws, so its log is given instead."""
    if data.cells > _MAX_CELLS:
        raise NoExactAnswer(
            f"With covariates, the oracle handles up to {_MAX_CELLS} cells of small counts. Sample "
            "this table with `zoo fit`."
        )
    counts, size = data.dense().astype(float), len(data.categories)
    sizes, contrasts = counts.sum(axis=1), np.array(list(design.linear_contrasts.values()))

    def batch(rng: np.random.Generator) -> tuple[np.ndarray, oracle.Moments]:
        alpha = oracle.prior_draws(priors["alpha"], (oracle.BATCH,), rng)
        is_learned = isinstance(priors["beta_prior"], Prior)
        shapes = oracle.prior_draws(
            priors["beta_prior"], (oracle.BATCH, 1 if is_learned else size), rng
        )
        logs = (
            np.log(rng.gamma(shapes + np.ones(size)))
            + np.log(rng.random((oracle.BATCH, size))) / shapes
        )
        scales, slopes = oracle.coefficient_draws(
            design, priors["effect_scale"], freedom, size, rng
        )
        slopes -= slopes.mean(axis=2, keepdims=True)
        log_beta = log_softmax(logs[:, None] + design.matrix[design.row_of] @ slopes, axis=2)
        log_a = np.log(alpha)[:, None, None] + log_beta
        likelihood = log_multichoose_each(log_a, counts).sum(axis=(1, 2))
        likelihood -= log_multichoose_each(np.log(alpha)[:, None], sizes).sum(axis=1)

        totals = (alpha[:, None] + sizes)[..., None]
        theta = (np.exp(log_a) + counts) / totals
        found = oracle.known(**({"log_alpha": np.log(alpha)} if is_wide else {"alpha": alpha}))
        found |= oracle.known(beta=softmax(logs, axis=1), effect_scale=scales)
        found |= oracle.known(
            effect=contrasts @ slopes, **({"beta_prior": shapes[:, 0]} if is_learned else {})
        )
        return likelihood, found | {"theta": (theta, theta**2 + theta * (1 - theta) / (totals + 1))}

    category: dict[str, Any] = {"category": list(data.categories)}
    coords = {
        "beta": category,
        "effect_scale": {"term": design.terms},
        "effect": {"contrast": list(design.linear_contrasts)} | category,
        "theta": {"group": list(data.groups)} | category,
    }
    return oracle.weighted(batch, coords, "the counts, in any order")
