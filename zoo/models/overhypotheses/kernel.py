"""Slice sampling of each feature's alpha and beta, with theta integrated out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zoo.contract import Kernel, State
from zoo.data.counts import Counts
from zoo.families.counts import concentration, evenness
from zoo.families.counts.concentration import Tabulated
from zoo.numerics.dirichlet import above_zero
from zoo.numerics.variates import dirichlet_draws
from zoo.priors import Priors


class GroupKernel(Kernel[Any, Counts]):
    """What the kernels with and without covariates share.

    Attributes
    ----------
    alpha_prior, evenness_prior
        The priors of alpha and of `beta_prior`, as compiled code takes them.
    is_seen : (1, categories) array
        Whether any group holds each category.
    dense_counts : (groups, categories) array or None
        The counts, if draws of theta are recorded.
    """

    def __init__(self, model: Any, data: Counts, priors: Priors):
        super().__init__(model, data, priors)
        self.alpha_prior = priors["alpha"].compiled
        self.evenness_prior = priors["beta_prior"].compiled
        self.starts = data.starts
        self.is_seen = data.matrix.sum(axis=0)[None] > 0
        self.dense_counts = None
        if model.records_theta(data):
            self.dense_counts = data.dense()
            self.record_dims = {"theta": ("group", "category")}

    @classmethod
    def applies(cls, data: Counts, priors: Priors) -> bool:
        """It does not if a user gave `build` an expression for beta, or an alpha for each group."""
        shared_ndim = 1 if data.features else 0
        alpha_varies_by_group = np.ndim(priors.fixed.get("alpha", 0)) > shared_ndim
        return "beta" not in priors and not alpha_varies_by_group

    def first_hyperparameters(self, rng: np.random.Generator) -> State:
        """Return the hyperparameters that are fixed, and a start for a learned `beta_prior`."""
        state = self.priors.fixed
        if (prior := self.priors["beta_prior"]).is_learned:
            state["beta_prior"] = evenness.first_value(prior, self.data.matrix, self.starts, rng)
        return state


class CountKernel(GroupKernel):
    """The kernel without covariates; `zoo.families.counts.concentration` has its moves.

    Attributes
    ----------
    columns, tables
        Each feature's columns and its tabulated counts, under the name of its array in the state.
        That is `beta`, or with several features `beta_1`, `beta_2` and so on.
    """

    def __init__(self, model: Any, data: Counts, priors: Priors):
        super().__init__(model, data, priors)
        self.columns = {
            f"beta_{number}" if data.features else "beta": columns
            for number, columns in enumerate(data.blocks.values(), start=1)
        }
        self.tables = {
            name: Tabulated.of(data.matrix[:, columns]) for name, columns in self.columns.items()
        }
        self.state_arrays = dict.fromkeys(
            self.columns, "(the categories of one feature,): the log of its alpha * beta."
        )

    def start(self, rng: np.random.Generator, chain: int) -> State:
        state = self.first_hyperparameters(rng)
        for name, columns in self.columns.items():
            beta = rng.dirichlet(np.ones(columns.stop - columns.start))
            state[name] = np.log(beta) + rng.uniform(-3, 4)
        return state

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        state["beta_prior"] = np.array((state | variables)["beta_prior"])
        alphas = np.resize((state | variables)["alpha"], len(self.columns))
        for (name, columns), alpha in zip(self.columns.items(), alphas, strict=True):
            state[name] = np.log(alpha) + np.log(variables["beta"][columns])

    def _follow_given_alpha(self, state: State) -> None:
        """Rescale each feature's prior counts to an alpha that is fixed, or that NUTS has moved."""
        if self.alpha_prior.is_learned:
            return
        alphas = np.resize(state["alpha"], len(self.columns))
        for name, alpha in zip(self.columns, alphas, strict=True):
            shift = np.log(alpha) - np.logaddexp.reduce(state[name])
            if abs(shift) > 1e-9:  # or rounding would depend on how sweeps are split into calls
                state[name] += shift

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        self._follow_given_alpha(state)
        # Moves take turns sweep by sweep, so that the split into calls makes no difference.
        has_one_move = len(self.columns) == 1 and not self.evenness_prior.is_learned
        for sweeps_in_turn in [sweeps] if has_one_move else [1] * sweeps:
            beta_prior = np.full(self.starts[-1], state["beta_prior"])
            for name, columns in self.columns.items():
                arguments = self.tables[name], beta_prior[columns], state[name], rng, sweeps_in_turn
                if self.alpha_prior.is_learned:
                    concentration.sweep(self.alpha_prior, *arguments)
                else:
                    concentration.sweep_given_total(*arguments)
            if self.evenness_prior.is_learned:
                self._update_beta_prior(state, rng)

    def _update_beta_prior(self, state: State, rng: np.random.Generator) -> None:
        prior = self.evenness_prior
        log_a = np.concatenate([state[name] for name in self.columns])[None]
        value = float(state["beta_prior"])
        value = evenness.update(prior, value, log_a, self.is_seen, self.starts, rng)
        proposed, stretched, least_gain = evenness.stretch(prior, value, log_a, self.starts, rng)
        if self._log_likelihood(stretched[0]) - self._log_likelihood(log_a[0]) > least_gain:
            value = proposed
            log_a = stretched
        state["beta_prior"] = np.array(value)
        state |= {name: log_a[0, columns] for name, columns in self.columns.items()}

    def _log_likelihood(self, log_a: np.ndarray) -> float:
        return sum(
            concentration.log_likelihood_of_beta(self.tables[name], log_a[columns])
            for name, columns in self.columns.items()
        )

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        log_alpha = np.array([np.logaddexp.reduce(state[name]) for name in self.columns])
        log_beta = np.concatenate(
            [state[name] - total for name, total in zip(self.columns, log_alpha, strict=True)]
        )
        if not self.data.features:
            log_alpha = log_alpha.reshape(())
        return {
            "alpha": above_zero(np.exp(log_alpha)),
            "beta": above_zero(np.exp(log_beta)),
            "beta_prior": state["beta_prior"],
        }

    def record(self, state: State, rng: np.random.Generator) -> State:
        if self.dense_counts is None:
            return {}
        self._follow_given_alpha(state)
        by_feature = [
            dirichlet_draws(rng, np.exp(state[name]) + self.dense_counts[:, columns])
            for name, columns in self.columns.items()
        ]
        return {"theta": np.hstack(by_feature)}
