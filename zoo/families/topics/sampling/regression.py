"""The update of alpha under covariates (Mimno and McCallum 2008).

A document's prior counts are alpha * exp(x @ coefficient). Given a table count for each document
and topic, and a Beta variable for each document (Teh et al. 2006), the likelihood of alpha and the
coefficients is that of a Poisson regression for each topic. The table counts are its responses and
minus the Betas' logs its exposures. Documents alike in covariates and levels are one row.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numba import njit

from zoo.contract import State
from zoo.families.regression.predictor import Predictor
from zoo.families.regression.sampler import Regression
from zoo.families.regression.scales import STATE_ARRAYS, Held, Shrinkage
from zoo.families.topics.counts import add_tables
from zoo.families.topics.sampling.alpha import AlphaUpdate, exposures
from zoo.families.topics.sampling.assignments import Assignments
from zoo.numerics.dirichlet import above_zero
from zoo.numerics.hashed import new_seed
from zoo.numerics.hyperprior import log_hyperprior
from zoo.priors import CompiledPrior, Priors
from zoo.readers.covariates.design import Design

_PERIOD = 5
_FINITE_DIFFERENCE = 1e-4


class RegressionUpdate(AlphaUpdate):
    """Moves alpha, the coefficients and their scales.

    Parameters
    ----------
    assignments
        They must be held in this process.
    priors
        The kernel's, among which are those of alpha and of the terms' scales.
    design
        The documents' covariates.
    degrees_of_freedom
        Of the coefficients' Student's t.
    """

    state_arrays = MappingProxyType(STATE_ARRAYS)

    def __init__(
        self, assignments: Assignments, priors: Priors, design: Design, degrees_of_freedom: float
    ):
        super().__init__(assignments, priors["alpha"])
        self.design = design
        self.predictor = Predictor(design)
        self.shrinkage = Shrinkage.of(design, priors, degrees_of_freedom)

    @property
    def period(self) -> int:
        return _PERIOD

    def _by_row(self, state: State) -> np.ndarray:
        """Return the prior counts, of shape (distinct rows of covariates, topics)."""
        coefficients = self.shrinkage.coefficients(state)
        shifts = self.predictor(np.vstack([np.zeros(coefficients.shape[1]), coefficients]))
        return above_zero(state["alpha"] * np.exp(shifts.T, order="C"))

    def values(self, state: State) -> np.ndarray:
        return self._by_row(state)[self.predictor.row_of]

    def start(self, state: State, rng: np.random.Generator) -> None:
        # A scale that is fixed is in the state already.
        state |= self.shrinkage.start(self.tokens.topic_count, 0.3, rng) | state

    def condition(self, state: State, variables: State) -> None:
        super().condition(state, variables)
        state |= self.shrinkage.state_of(state | variables)

    def variables(self, state: State) -> State:
        coefficients = self.shrinkage.coefficients(state)
        return super().variables(state) | self.shrinkage.variables(state, coefficients)

    def update(self, state: State, rng: np.random.Generator) -> None:
        self.regress(state, rng)

    def regress(
        self, state: State, rng: np.random.Generator, held: Held | None = None
    ) -> Regression:
        """Make one update, and return its sampler. A term may be `held` on the way to zero."""
        row_of = self.predictor.row_of
        shrinkage = self.shrinkage
        alphas = self._by_row(state)
        tables = np.zeros(alphas.shape, np.int64)
        add_tables(self.tokens.starts, state["z"], alphas, row_of, new_seed(rng), tables)
        by_document = exposures(self.lengths, alphas.sum(axis=1)[row_of], rng)
        by_row = np.bincount(row_of, by_document, len(alphas))
        likelihood = _PoissonLikelihood(
            self.predictor, tables.astype(float), by_row, self.prior.compiled
        )
        intercepts = np.log(self.baseline(state))
        coefficients = np.vstack([intercepts, shrinkage.coefficients(state)])
        scales = shrinkage.scales(state)
        local = shrinkage.local(state)

        regression = Regression(shrinkage, likelihood, coefficients, scales, local, held)
        regression.update(rng, moves_intercepts=self.prior.is_learned)
        shrinkage.store(state, coefficients[1:], scales, local)
        if self.prior.is_learned:
            state["alpha"] = above_zero(np.exp(coefficients[0]))
        return regression

    def statistics(self, state: State) -> State:
        return {"in_documents": self.assignments.in_documents(state), "standard": state["standard"]}

    def log_tensor(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        design = self.design
        columns = len(design.term_of)
        scales = (hyper["effect_scale"] * np.ones(len(design.terms)))[design.term_of, None]
        shifts = design.matrix[design.row_of] @ (statistics["standard"][:columns] * scales)
        for grouping, levels in enumerate(design.level_of):
            scale = (hyper["group_scale"] * np.ones(len(design.groupings)))[grouping]
            shifts += scale * statistics["standard"][columns + levels]
        return np.log(hyper["alpha"]) + shifts


class _PoissonLikelihood:
    """A `Likelihood` of a predictor's coefficients, whose first row is log alpha.

    Parameters
    ----------
    predictor
    tables : (rows, topics)
    exposures : (rows,)
    prior
        Of alpha.
    """

    def __init__(
        self, predictor: Predictor, tables: np.ndarray, exposures: np.ndarray, prior: CompiledPrior
    ):
        self.predictor = predictor
        self.exposures = exposures
        self.prior = prior
        self.observed = predictor.gradient(tables.T)
        self.curvature = predictor.curvature(tables.T)
        self.curvature.dense[:, 0, 0] += max(prior.power, prior.precision, 1)

    def _expected(self, coefficients: np.ndarray) -> np.ndarray:
        return self.exposures * np.exp(self.predictor(coefficients))

    def log_density(self, coefficients: np.ndarray) -> float:
        log_prior = _log_priors(coefficients[0], self.prior).sum()
        return np.vdot(self.observed, coefficients) - self._expected(coefficients).sum() + log_prior

    def gradient(self, coefficients: np.ndarray) -> np.ndarray:
        gradient = self.observed - self.predictor.gradient(self._expected(coefficients))
        # The gradient only shapes proposals, so a finite difference leaves the sampler exact.
        here = _log_priors(coefficients[0], self.prior)
        nudged = _log_priors(coefficients[0] + _FINITE_DIFFERENCE, self.prior)
        gradient[0] += (nudged - here) / _FINITE_DIFFERENCE
        return gradient


@njit(cache=True)
def _log_priors(log_alpha: np.ndarray, prior: CompiledPrior) -> np.ndarray:
    return np.array([log_hyperprior(value, prior) for value in log_alpha])
