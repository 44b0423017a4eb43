"""The oracle without covariates. Features are independent, so each is worked out by itself."""

from typing import Any

import numpy as np

from zoo.contract import Oracle
from zoo.data.counts import Counts
from zoo.errors import NoExactAnswer
from zoo.families.counts import marginal
from zoo.families.counts.prior import over_beta_prior
from zoo.families.counts.theta import labelled
from zoo.families.marginals import OnGrids
from zoo.families.oracles import COSTLY_NODES
from zoo.findings import Evidence, Exact
from zoo.priors import Prior

_QUICK_SECONDS = 1.5
_MAX_SECONDS = 60
_MAX_CELLS = 1_000_000


class CountOracle(Oracle[Any, Counts]):
    """Integrates beta out, and then alpha; `zoo.families.counts.marginal` has the method."""

    description = (
        "Stirling numbers and one quadrature: any number of categories, up to about 100,000 "
        "observations, or 20,000 if beta_prior is learned. Nested quadrature: two or three "
        "categories, counts of any size. With covariates, importance sampling: about 50 "
        "observations."
    )

    def exact(self) -> Exact:
        priors = self.model.priors(self.data)
        repeats = COSTLY_NODES if priors["beta_prior"].is_learned else 1
        if self._seconds() * repeats > _MAX_SECONDS:
            raise NoExactAnswer(
                "This table is beyond the oracle, which handles about 100,000 observations in up "
                f"to {_MAX_CELLS:,} cells, or more in two or three categories; but only 20,000 "
                "where beta's prior is learned, which --beta-prior turns off. Sample it with "
                "`zoo fit`."
            )
        return over_beta_prior(
            lambda value: self._given(priors["alpha"], value), priors["beta_prior"]
        )

    def is_quick(self) -> bool:
        is_learned = self.model.priors(self.data)["beta_prior"].is_learned
        return not is_learned and self._seconds() < _QUICK_SECONDS

    def _seconds(self) -> float:
        """Return a rough forecast of the time taken, which is the same on every machine."""
        data = self.data
        if data.cells > _MAX_CELLS:
            return np.inf
        by_feature = [marginal.seconds(data.matrix[:, columns]) for columns in data.blocks.values()]
        return 2e-6 * data.cells + sum(by_feature)

    def _given(self, alpha_prior: Prior, beta_prior: Any) -> Exact:
        data = self.data
        beta_prior = np.resize(beta_prior, len(data.categories))
        features = [
            marginal.posterior(data.matrix[:, columns], alpha_prior, beta_prior[columns])
            for columns in data.blocks.values()
        ]
        names = ["alpha"] if alpha_prior.has_moments else []
        if self.model.has_default_alpha_prior or not alpha_prior.has_moments:
            names.append("log_alpha")
        grids = [feature.grid for feature in features]
        distributions = {name: OnGrids(grids, as_log=name == "log_alpha") for name in names}
        names += ["beta", "theta"]
        means = {name: [feature.mean[name] for feature in features] for name in names}
        sds = {name: [feature.sd[name] for feature in features] for name in names}

        method = "; ".join(dict.fromkeys(feature.method for feature in features))
        error = max(1e-9, sum(feature.error for feature in features))
        log_evidence = sum(feature.log_evidence for feature in features)
        evidence = Evidence(log_evidence, error, method, "the counts, in any order")
        return Exact(
            mean=labelled(data, **means),
            sd=labelled(data, **sds),
            evidence=evidence if alpha_prior.is_proper else None,
            method=method,
            error=error,
            distributions=distributions,
        )
