"""Slice sampling of each feature's alpha and beta, with theta integrated out."""

from collections.abc import Sequence

import numpy as np

from zoo.contract import Kernel, State
from zoo.contract.unconverted import wrapped
from zoo.data.counts import Counts
from zoo.families.counts import concentration
from zoo.families.counts.concentration import Tabulated
from zoo.numerics.dirichlet import above_zero
from zoo.numerics.variates import dirichlet_draws
from zoo.priors import Prior, Priors


class CountKernel(Kernel):
    """The state holds log(alpha * beta) of each feature, under `beta` or `beta_1`, `beta_2`..."""

    def __init__(self, data: Counts, priors: Priors, keeps_theta: bool):
        names = [f"beta_{n + 1}" for n in range(len(data.blocks))] if data.features else ["beta"]
        self.columns = dict(zip(names, data.blocks.values(), strict=True))
        self.tables = {k: Tabulated.of(data.matrix[:, at]) for k, at in self.columns.items()}
        self.prior = wrapped(priors["alpha"]).compiled
        self.handed = {k: v for k, v in priors.items() if not isinstance(v, Prior)}
        self.shape = (len(names),) if data.features else ()
        self.size = len(data.categories)
        self.counts = data.dense() if keeps_theta else None
        self.record_dims = {"theta": ("group", "category")} if keeps_theta else {}

    def start(self, rng: np.random.Generator, chain: int) -> State:
        return self.handed | {
            name: np.log(rng.dirichlet(np.ones(at.stop - at.start))) + rng.uniform(-3, 4)
            for name, at in self.columns.items()
        }

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        alphas = np.resize((state | variables)["alpha"], len(self.columns))
        for (name, at), alpha in zip(self.columns.items(), alphas, strict=True):
            state[name] = np.log(alpha) + np.log(variables["beta"][at])

    def _rescale(self, state: State) -> None:
        if not self.prior.is_learned:
            alphas = np.resize(state["alpha"], len(self.columns))
            for name, alpha in zip(self.columns, alphas, strict=True):
                if abs(shift := np.log(alpha) - np.logaddexp.reduce(state[name])) > 1e-9:
                    state[name] += shift

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        self._rescale(state)
        beta_prior = np.resize(state["beta_prior"], self.size)
        # Features take turns sweep by sweep, so that the split into calls makes no difference.
        calls, each = (1, sweeps) if len(self.columns) == 1 else (sweeps, 1)
        for _ in range(calls):
            for name, at in self.columns.items():
                arguments = self.tables[name], beta_prior[at], state[name], rng, each
                if self.prior.is_learned:
                    concentration.sweep(self.prior, *arguments)
                else:
                    concentration.sweep_given_total(*arguments)

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        totals = np.array([np.logaddexp.reduce(state[name]) for name in self.columns])
        logs = [state[name] - total for name, total in zip(self.columns, totals, strict=True)]
        drawn = {"alpha": totals.reshape(self.shape), "beta": np.concatenate(logs)}
        return {name: above_zero(np.exp(value)) for name, value in drawn.items()}

    def record(self, state: State, rng: np.random.Generator) -> State:
        if self.counts is None:
            return {}
        self._rescale(state)
        shapes = [np.exp(state[name]) + self.counts[:, at] for name, at in self.columns.items()]
        return {"theta": np.hstack([dirichlet_draws(rng, each) for each in shapes])}
