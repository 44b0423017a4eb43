"""The kernel with covariates: a Dirichlet-multinomial regression, with theta integrated out.

Shares do not change when a row of coefficients is shifted. Within a sweep the rows are free to
shift, which makes the categories' priors independent, and draws are centred afterwards. Ordered
categories have one coefficient in each row, and no such freedom.
"""

from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from zoo.contract import State
from zoo.data.counts import Counts
from zoo.families.counts import evenness
from zoo.families.counts.ordered import OrderedLikelihood
from zoo.families.counts.regression import Cells, CountLikelihood
from zoo.families.regression.prior import scores
from zoo.families.regression.sampler import Likelihood, Regression
from zoo.families.regression.scales import STATE_ARRAYS, Held, Shrinkage
from zoo.models.overhypotheses.kernel import GroupKernel
from zoo.numerics.dirichlet import above_zero
from zoo.numerics.variates import dirichlet_draws, log_gamma_draws
from zoo.priors import Priors


class RegressionKernel(GroupKernel):
    """A sweep moves alpha, draws each row's shift, and then moves the coefficients and scales."""

    state_arrays = MappingProxyType(
        {"log_beta": "(categories,): the log of the shares at average covariates.", **STATE_ARRAYS}
    )
    trips_abreast = 1

    def __init__(self, model: Any, data: Counts, priors: Priors):
        super().__init__(model, data, priors)
        design = model.reader.design(data)
        self.cells = Cells(data.matrix, design)
        self.shrinkage = Shrinkage.of(design, priors, model.degrees_of_freedom)
        self.scores = scores(len(data.categories)) if data.is_ordered else None

    def start(self, rng: np.random.Generator, chain: int) -> State:
        categories = len(self.data.categories)
        log_totals = np.log(self.data.matrix.sum(axis=0) + 1.0) + rng.normal(0, 0.3, categories)
        return {
            "alpha": np.array(rng.lognormal(2, 1)),
            "log_beta": log_totals - np.logaddexp.reduce(log_totals),
            **self.shrinkage.start(categories if self.scores is None else 1, 0.5, rng),
        } | self.first_hyperparameters(rng)

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        if "alpha" in variables:
            state["alpha"] = np.array(variables["alpha"])
        state |= self.shrinkage.state_of(state | variables)
        state["log_beta"] = np.log(variables["beta"])
        state["beta_prior"] = np.array((state | variables)["beta_prior"])

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        for _ in range(sweeps):
            self._step(state, rng)

    def step_at(self, states: list[State], held: Held, rng: np.random.Generator) -> list[float]:
        """Take a step of `zoo.families.regression.evidence.Path`."""
        for state in states:
            self.shrinkage.hold(state, held)
        return [self._step(state, rng, held).evidence_slope(held) for state in states]

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        return self.shrinkage.variables(state, self._in_graph(state)) | {
            "alpha": state["alpha"],
            "beta": above_zero(np.exp(state["log_beta"])),
            "beta_prior": state["beta_prior"],
        }

    def record(self, state: State, rng: np.random.Generator) -> State:
        if self.dense_counts is None:
            return {}
        shares = self.cells.shares(self._coefficients(state)).T[self.cells.predictor.row_of]
        return {"theta": dirichlet_draws(rng, state["alpha"] * shares + self.dense_counts)}

    def _in_graph(self, state: State) -> np.ndarray:
        """Return the coefficients and the groups' effects, centred unless they are shifts."""
        coefficients = self.shrinkage.coefficients(state)
        if self.scores is not None:
            return coefficients
        return coefficients - coefficients.mean(axis=1, keepdims=True)

    def _coefficients(self, state: State) -> np.ndarray:
        """Return log beta as the intercepts, and below it each category's coefficients."""
        below = self._in_graph(state)
        return np.vstack([state["log_beta"], below if self.scores is None else below * self.scores])

    def _update_beta_prior(self, state: State, rng: np.random.Generator) -> None:
        """Update `beta_prior` given beta, and then together with the unseen categories' shares.

        Each of those has its own effects, so the likelihood must approve a new division of them.
        """

        def updated(is_seen: np.ndarray) -> State:
            log_beta = state["log_beta"][None].copy()
            value = float(state["beta_prior"])
            value = evenness.update(self.evenness_prior, value, log_beta, is_seen, self.starts, rng)
            return {"beta_prior": np.array(value), "log_beta": log_beta[0]}

        state |= updated(np.ones_like(self.is_seen))
        if self.is_seen.all():
            return
        proposal = updated(self.is_seen)
        # With no prior counts, the intercepts' prior is the same for any shares that sum to 1.
        likelihood = CountLikelihood(self.cells, state["alpha"].item(), np.zeros(self.starts[-1]))
        gain = likelihood.log_density(self._coefficients(state | proposal))
        gain -= likelihood.log_density(self._coefficients(state))
        if gain > -rng.standard_exponential():
            state |= proposal

    def _step(self, state: State, rng: np.random.Generator, held: Held | None = None) -> Regression:
        if self.evenness_prior.is_learned:
            self._update_beta_prior(state, rng)
        shrinkage = self.shrinkage
        coefficients = self._coefficients(state)
        scales = shrinkage.scales(state)
        local = shrinkage.local(state)
        beta_prior = state["beta_prior"] * np.ones(len(self.data.categories))
        if self.alpha_prior.is_learned:
            alpha = self.cells.next_alpha(
                float(state["alpha"]), self.alpha_prior, coefficients, rng
            )
            state["alpha"] = np.array(alpha)

        # The data say nothing of a shift in any row, so each is drawn from its prior.
        coefficients[0] += log_gamma_draws(rng, np.asarray(beta_prior.sum()))
        counts = CountLikelihood(self.cells, state["alpha"].item(), beta_prior)
        likelihood: Likelihood = counts
        if self.scores is None:
            precisions = shrinkage.precisions(scales, local, held)
            shift_mean, shift_sd = _shift_prior(coefficients[1:], precisions)
            coefficients[1:] -= rng.normal(shift_mean, shift_sd)[:, None]
        else:
            likelihood = OrderedLikelihood(counts, self.scores)
            coefficients = np.vstack([coefficients[0, :, None], self._in_graph(state)])

        regression = Regression(shrinkage, likelihood, coefficients, scales, local, held)
        regression.update(rng)
        intercepts, rest = np.split(coefficients, [-len(shrinkage.term_of)])
        state["log_beta"] = intercepts.ravel() - np.logaddexp.reduce(intercepts.ravel())
        shrinkage.store(state, rest, scales, local)
        return regression


def _shift_prior(centred: np.ndarray, precisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and sd of what is taken from each row of centred coefficients."""
    total_precisions = precisions.sum(axis=1)
    return np.vecdot(precisions, centred) / total_precisions, total_precisions**-0.5
