"""The oracle with covariates: the likelihood of each of many draws from the prior."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from zoo.contract import Oracle
from zoo.data.counts import Counts
from zoo.errors import NoExactAnswer
from zoo.families.regression import oracle
from zoo.families.regression.oracle import BATCH
from zoo.findings import Exact
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.priors import Priors
from zoo.readers.covariates.design import Design

_MAX_CELLS = 60


class RegressionOracle(Oracle[Any, Counts]):
    """Weights draws of everything but theta, whose moments given each draw are known."""

    description = "Importance sampling from the prior: about 50 observations."

    def exact(self) -> Exact:
        if self.data.cells > _MAX_CELLS:
            raise NoExactAnswer(
                f"With covariates, the oracle handles up to {_MAX_CELLS} cells of small counts. "
                "Sample this table with `zoo fit`."
            )
        design = self.model.reader.design(self.data)
        category: dict[str, Any] = {"category": list(self.data.categories)}
        coords = {
            "beta": category,
            **oracle.coords_of_scales(design),
            "effect": {"contrast": list(design.linear_contrasts)}
            | ({"direction": ["upwards"]} if self.data.is_ordered else category),
            "theta": {"group": list(self.data.groups)} | category,
        }
        batch = partial(self._batch, design, self.model.priors(self.data))
        return oracle.importance_sampled(batch, coords, "the counts, in any order")

    def _batch(
        self, design: Design, priors: Priors, rng: np.random.Generator
    ) -> tuple[np.ndarray, oracle.Moments]:
        """Return the log likelihoods and the moments of a batch of draws from the prior."""
        counts = self.data.dense().astype(float)
        sizes = counts.sum(axis=1)
        categories = counts.shape[1]
        learns_beta_prior = priors["beta_prior"].is_learned

        alpha = oracle.prior_draws(priors["alpha"], (BATCH,), rng)
        shape = (BATCH, 1 if learns_beta_prior else categories)
        beta_prior = oracle.prior_draws(priors["beta_prior"], shape, rng)
        # Gamma(s) is Gamma(s + 1) U^(1 / s), whose log does not underflow when s is small.
        intercepts = np.log(rng.gamma(beta_prior + np.ones(categories)))
        intercepts += np.log(rng.random((BATCH, categories))) / beta_prior
        is_ordered = self.data.is_ordered
        scales, coefficients, predictor = oracle.effect_draws(
            design, priors, self.model.degrees_of_freedom, 1 if is_ordered else categories, rng
        )
        if is_ordered:  # each category takes one more step than the last; the softmax centres them
            coefficients /= categories - 1
            predictor = predictor * np.arange(categories) / (categories - 1)
        else:
            coefficients -= coefficients.mean(axis=2, keepdims=True)

        predictor += intercepts[:, None]
        log_a = np.log(alpha)[:, None, None] + log_softmax(predictor, axis=2)
        log_likelihoods = log_multichoose_each(log_a, counts).sum(axis=(1, 2))
        log_likelihoods -= log_multichoose_each(np.log(alpha)[:, None], sizes).sum(axis=1)

        # Under the default prior, alpha's mean rests on too few draws, so its log is given instead.
        is_logged = self.model.has_default_alpha_prior
        draws = {"log_alpha": np.log(alpha)} if is_logged else {"alpha": alpha}
        draws["beta"] = softmax(intercepts, axis=1)
        draws |= scales
        draws["effect"] = np.array(list(design.linear_contrasts.values())) @ coefficients
        if learns_beta_prior:
            draws["beta_prior"] = beta_prior[:, 0]
        totals = (alpha[:, None] + sizes)[..., None]
        theta = (np.exp(log_a) + counts) / totals
        theta_squared = theta**2 + theta * (1 - theta) / (totals + 1)
        return log_likelihoods, oracle.moments_of(**draws) | {"theta": (theta, theta_squared)}
