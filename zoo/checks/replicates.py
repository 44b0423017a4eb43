"""Replicates of the two calibration tests: draw a truth and data from the prior, then sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from zoo.blocks.dirichlet import above_zero
from zoo.checks.agreement import mean_ess
from zoo.checks.ranks import rank
from zoo.contract import Kernel, Model, State
from zoo.inference.settings import Settings

RANKED_DRAWS = 39
_DRAWS_FOR_EACH_RANKED = 3
_LENGTHENINGS = (1, 4, 16)
_JOINT_SWEEPS = 10
_TO_NATURAL: dict[str | None, Callable[[np.ndarray], np.ndarray]] = {
    None: np.asarray,
    "log": np.exp,
    "logodds": expit,
    "simplex": lambda v: above_zero(softmax(np.append(v, -v.sum(-1, keepdims=True), -1), axis=-1)),
}


@dataclass(frozen=True, eq=False)
class Replicator:
    model: Model[Any]
    design: Any
    settings: Settings
    transforms: dict[str, str | None]
    """The name of each free variable's PyMC transform."""

    def _rng(self, test: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed or 0, test, number])

    def _probes(self, data: Any, variables: State, rng: np.random.Generator) -> list[float]:
        return [float(value) for value in self.model.probes(data, variables, rng).values()]

    def _draw(self, kernel: Kernel, state: State, rng: np.random.Generator) -> State:
        drawn = kernel.draw(state, rng, list(self.transforms))
        return {name: _TO_NATURAL[kind](drawn[name]) for name, kind in self.transforms.items()}

    def _chain(self, data: Any, longer: int, number: int, rng: np.random.Generator) -> list[State]:
        count, (tune, _, thin) = RANKED_DRAWS * _DRAWS_FOR_EACH_RANKED, self.settings.schedule
        if self.settings.sampler == "nuts":
            from zoo.inference.nuts import run_here

            seed = int(rng.integers(2**63))
            settings = replace(self.settings, chains=1, draws=count, thin=thin * longer, seed=seed)
            [(arrays, _)] = run_here(self.model, data, settings, range(1))
            return [{name: values[at] for name, values in arrays.items()} for at in range(count)]
        kernel, draws = self.model.kernel(data), []
        state = kernel.start(rng, number)
        kernel.sweep(state, rng, tune * longer)
        for _ in range(count):
            kernel.sweep(state, rng, thin * longer)
            draws.append(self._draw(kernel, state, rng))
        return draws

    def ranks(self, number: int) -> tuple[np.ndarray, bool]:
        """The truth's ranks among thinned draws, and whether those were nearly independent."""
        rng = self._rng(0, number)
        simulated = self.model.simulate(self.design, rng, None)
        for longer in _LENGTHENINGS:
            chain = self._chain(simulated.data, longer, number, rng)
            draws = np.array([self._probes(simulated.data, drawn, rng) for drawn in chain])
            if mixed := all(mean_ess(column[None]) >= RANKED_DRAWS for column in draws.T):
                break
        truth = np.array(self._probes(simulated.data, simulated.variables, rng))
        return rank(_rounded(truth), _rounded(draws[::_DRAWS_FOR_EACH_RANKED]), rng), mixed

    def before_and_after(self, number: int) -> np.ndarray:
        """The probes at the truth, and after sweeps that start there. Their laws must be equal."""
        rng = self._rng(1, number)
        simulated = self.model.simulate(self.design, rng, None)
        kernel = self.model.kernel(simulated.data)
        state = kernel.start_at(simulated.variables, rng)
        kernel.sweep(state, rng, _JOINT_SWEEPS)
        both = simulated.variables, self._draw(kernel, state, rng)
        return _rounded(np.array([self._probes(simulated.data, each, rng) for each in both]))


def _rounded(values: np.ndarray) -> np.ndarray:
    """So that values which differ only by rounding are ties."""
    fractions, powers = np.frexp(np.where(abs(values) < 1e-12, 0, values))
    return np.ldexp(fractions.round(11), powers)
