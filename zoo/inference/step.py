"""A model's Gibbs kernel as a step method, for a user's own `pm.sample`."""

from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep

from zoo.contract import State
from zoo.inference.sampler import Gibbs


class GibbsStep(BlockedStep):
    """Runs the kernel on the assignments, and NUTS on the model's other continuous variables."""

    name = "gibbs"

    def __init__(self, vars: Any = None, *, model: pm.Model, thin: int = 1, **_: Any):
        self.model, self.thin, self.tune = model, thin, True
        self._plan()

    def _terms(self) -> list[Any]:
        return [*self.model.basic_RVs, *self.model.potentials]

    def _plan(self) -> None:
        self.gibbs, self.planned_for = Gibbs(self.model), self._terms()
        self.stats_dtypes_shapes = dict(pm.NUTS.stats_dtypes_shapes) if self.gibbs.nuts else {}
        self.stats_dtypes = [{name: dtype for name, (dtype, _) in self.stats_dtypes_shapes.items()}]

    @property
    def vars(self) -> list[Any]:
        """`pm.sample` asks for these first, so whatever the model has gained is in the plan."""
        if self._terms() != self.planned_for:
            self._plan()
        return [self.model.rvs_to_values[v] for v in (*self.gibbs.own.values(), *self.gibbs.others)]

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self.state: State | None = None
        if self.gibbs.nuts:
            self.gibbs.nuts.divergences = 0

    def step(self, point: State) -> tuple[State, list[dict[str, Any]]]:
        if self.state is None:
            # PyMC does not say which chain this is, but spawns a generator for each, in order.
            chain = (0, *getattr(self.rng.bit_generator.seed_seq, "spawn_key", ()))[-1]
            self.state = self.gibbs.start(self.rng, chain, point)
        self.gibbs.hand_over(self.state, point)
        self.gibbs.sweep(self.state, self.rng, 1 if self.tune else self.thin, self.tune, point)
        # The trace reads a point by position, so the order of its keys must be kept.
        point = point | self.gibbs.position(self.state)
        point |= self.gibbs.values(self.state, self.rng, tuple(self.gibbs.own), point)
        return point, [self.gibbs.statistics]
