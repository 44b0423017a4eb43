"""The posterior is conjugate, so each draw is independent and a sweep has nothing to do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoo.blocks.dirichlet import log_gamma_draws, to_simplex_scale
from zoo.contract import Kernel, State


@dataclass(frozen=True, eq=False)
class ConjugateKernel(Kernel):
    prior: np.ndarray
    totals: np.ndarray

    def start(self, rng: np.random.Generator, chain: int) -> State:
        return {}

    def start_at(self, variables: State, rng: np.random.Generator) -> State:
        return {}

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        pass

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        return {"theta": to_simplex_scale(log_gamma_draws(rng, self.prior + self.totals))}
