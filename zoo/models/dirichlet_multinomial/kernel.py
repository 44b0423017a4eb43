"""The posterior is conjugate, so each draw is independent and a sweep has nothing to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from zoo.contract import CollapsedKernel, State
from zoo.numerics.variates import dirichlet_draws


@dataclass(frozen=True, eq=False)
class ConjugateKernel(CollapsedKernel):
    """The prior counts are the hyperparameter `name` times `base`."""

    name: str
    value: np.ndarray
    base: np.ndarray
    totals: np.ndarray

    def start(self, rng: np.random.Generator, chain: int) -> State:
        return {self.name: self.value}

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        pass

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        pass

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        return {"theta": dirichlet_draws(rng, state[self.name] * self.base + self.totals)}

    def statistics(self, state: State) -> State:
        return {"totals": self.totals[None]}

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        from zoo.distributions.counts import log_probability

        return log_probability(statistics["totals"], np.log(hyper[self.name] * self.base)).sum()
