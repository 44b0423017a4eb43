"""Topics with covariates (Mimno and McCallum 2008): a document's alpha is alpha exp(x . lambda).

Given a table count for each document and topic, and a Beta variable for each document (Teh 2006),
the likelihood of alpha and lambda is that of a Poisson regression for each topic. Documents with
the same covariates are then one row.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import njit, uint64

from zoo.contract import State
from zoo.contract.unconverted import wrapped
from zoo.families.regression.sampler import Regression, curvature_of, with_intercept
from zoo.families.regression.scales import Held, Shrinkage
from zoo.families.topics.assignments import document_counts
from zoo.models.lda.kernel import TopicKernel
from zoo.numerics.dirichlet import above_zero
from zoo.numerics.hashed import new_seed, uniform
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.variates import dirichlet_draws
from zoo.priors import CompiledPrior, Prior
from zoo.readers.covariates.design import Design

_SWEEPS_AN_UPDATE, _SWEEPS_A_STEP_OF_A_PATH = 5, 2
_NUDGE = 1e-4


@njit(cache=True)
def _tables_and_exposures(
    starts: np.ndarray,
    z: np.ndarray,
    alphas: np.ndarray,
    row_of: np.ndarray,
    seed: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return, by distinct row of covariates, the table counts and minus the Betas' logs."""
    tables, exposures = np.zeros(alphas.shape), np.zeros(len(alphas))
    seated, totals = np.zeros(alphas.shape[1], np.int32), alphas.sum(axis=1)
    for document, row in enumerate(row_of):
        length = starts[document + 1] - starts[document]
        if length:
            alpha, own = alphas[row], tables[row]
            seated[:] = 0
            for token in range(starts[document], starts[document + 1]):
                k = z[uint64(token)]
                own[k] += uniform(seed, token) * (alpha[k] + seated[k]) < alpha[k]
                seated[k] += 1
            # In this form it neither underflows for a tiny total nor rounds for a huge one.
            exposures[row] += rng.standard_exponential() / totals[row]
            if length > 1:
                odds = rng.standard_gamma(length - 1) / rng.standard_gamma(totals[row] + 1)
                exposures[row] += math.log1p(odds)
    return tables, exposures


@njit(cache=True)
def _log_priors(log_alpha: np.ndarray, prior: CompiledPrior) -> np.ndarray:
    return np.array([log_hyperprior(each, prior) for each in log_alpha])


class _Likelihood:
    def __init__(
        self, matrix: np.ndarray, tables: np.ndarray, exposures: np.ndarray, prior: CompiledPrior
    ):
        self.matrix, self.exposures, self.prior = matrix, exposures, prior
        self.seen, self.exposed = matrix.T @ tables, matrix.T * exposures
        self.curvature = curvature_of(matrix, tables)
        self.curvature[:, 0, 0] += max(prior.power, prior.precision, 1)

    def log_density(self, coefficients: np.ndarray) -> float:
        expected = np.sum(self.exposures @ np.exp(self.matrix @ coefficients))
        prior = _log_priors(coefficients[0], self.prior).sum()
        return np.vdot(self.seen, coefficients) - expected + prior

    def gradient(self, coefficients: np.ndarray) -> np.ndarray:
        found = self.seen - self.exposed @ np.exp(self.matrix @ coefficients)
        here, nudged = (_log_priors(coefficients[0] + step, self.prior) for step in (0, _NUDGE))
        found[0] += (nudged - here) / _NUDGE
        return found


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionKernel(TopicKernel):
    design: Design
    scale: Prior | np.ndarray
    freedom: float

    @cached_property
    def _shrinkage(self) -> Shrinkage:
        return Shrinkage(self.design.term_of, wrapped(self.scale).compiled, self.freedom)

    @property
    def _period(self) -> int:
        return _SWEEPS_AN_UPDATE

    def start(self, rng: np.random.Generator, chain: int) -> State:
        state, shape = super().start(rng, chain), (len(self.design.term_of), self.priors.topics)
        drawn = rng.uniform(0.05, 0.3, len(self.design.terms))
        state["effect_scale"] = drawn if isinstance(self.scale, Prior) else self.scale
        return state | {"standard": rng.normal(0, 0.3, shape)}

    def _alphas(self, state: State) -> np.ndarray:
        """Return alpha by distinct row of covariates."""
        shifts = self.design.matrix @ self._shrinkage.slopes(state)
        return above_zero(state["alpha"] * np.exp(shifts))

    def _concentrations(self, state: State) -> tuple[np.ndarray, Any]:
        alpha, eta = super()._concentrations(state)
        has_started = "standard" in state  # topics first form without covariates
        return self._alphas(state)[self.design.row_of] if has_started else alpha, eta

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        super().condition(state, variables, rng)
        state |= self._shrinkage.state_of(state | variables)

    def _regress(
        self, state: State, rng: np.random.Generator, held: Held | None = None
    ) -> Regression:
        design, prior = self.design, wrapped(self.priors.alpha).compiled
        tables, exposures = _tables_and_exposures(
            self.tokens.starts, state["z"], self._alphas(state), design.row_of, new_seed(rng), rng
        )
        likelihood = _Likelihood(with_intercept(design.matrix), tables, exposures, prior)
        log_alpha = np.log(state["alpha"]) * np.ones(self.priors.topics)
        shrinkage = self._shrinkage
        coefficients = np.vstack([log_alpha, shrinkage.slopes(state)])
        scales, local = shrinkage.scales(state), shrinkage.local(state)
        regression = Regression(shrinkage, likelihood, coefficients, scales, local, held)
        regression.update(rng, prior.is_learned)
        shrinkage.keep(state, coefficients[1:], scales, local)
        state |= {"alpha": above_zero(np.exp(coefficients[0]))} if prior.is_learned else {}
        return regression

    def _next_alpha(self, state: State, rng: np.random.Generator) -> np.ndarray:
        self._regress(state, rng)
        return self._concentrations(state)[0]

    def step_at(self, state: State, held: Held, rng: np.random.Generator) -> float:
        self._shrinkage.hold(state, held)
        with self._sweeper(state) as sweep:
            concentrations = self._concentrations(state)
            for _ in range(_SWEEPS_A_STEP_OF_A_PATH):
                sweep(state["z"], *concentrations, rng)
        return self._regress(state, rng, held).evidence_slope(held)

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        drawn = super().draw(state, rng, [name for name in names if name != "theta"])
        if "theta" in names:
            counts = document_counts(self.tokens.starts, state["z"], self.priors.topics)
            drawn["theta"] = dirichlet_draws(rng, counts + self._concentrations(state)[0])
        return drawn | self._shrinkage.variables(state)

    def record(self, state: State, rng: np.random.Generator) -> State:
        baseline = state["alpha"] * np.ones(self.priors.topics)
        return self.tally.add(state, state["z"], *self._concentrations(state), baseline)

    def statistics(self, state: State) -> State:
        found = {name: x for name, x in super().statistics(state).items() if name != "alpha"}
        counts = document_counts(self.tokens.starts, state["z"], self.priors.topics)
        return found | {"in_documents": counts, "standard": state["standard"]}

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        from zoo.distributions.counts import log_probability

        design, rest = self.design, {k: v for k, v in statistics.items() if k == "eta"}
        scales = (hyper["effect_scale"] * np.ones(len(design.terms)))[design.term_of, None]
        shifts = design.matrix[design.row_of] @ (statistics["standard"] * scales)
        own = log_probability(statistics["in_documents"], np.log(hyper["alpha"]) + shifts).sum()
        return own + super().log_marginal(hyper, rest)
