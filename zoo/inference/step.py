"""A model's Gibbs kernel as a step method, for a user's own `pm.sample`."""

from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep

from zoo.contract import State
from zoo.inference.nuts_update import position
from zoo.inference.sampler import Gibbs


class GibbsStep(BlockedStep):
    """Runs the kernel on the assignments, and NUTS on the model's other continuous variables."""

    name = "gibbs"

    def __init__(self, vars: Any = None, *, model: pm.Model, thin: int = 1, **_: Any):
        self.model = model
        self.thin = thin
        self.tune = True
        self._plan()

    def _terms(self) -> list[Any]:
        return [*self.model.basic_RVs, *self.model.potentials]

    def _plan(self) -> None:
        self.gibbs = Gibbs(self.model)
        self.planned_for = self._terms()
        self.stats_dtypes_shapes = dict(pm.NUTS.stats_dtypes_shapes) if self.gibbs.nuts else {}
        self.stats_dtypes = [{name: dtype for name, (dtype, _) in self.stats_dtypes_shapes.items()}]

    @property
    def vars(self) -> list[Any]:
        """`pm.sample` asks for these first, so whatever the model has gained is in the plan."""
        if self._terms() != self.planned_for:
            self._plan()
        variables = (*self.gibbs.kernel_variables.values(), *self.gibbs.nuts_variables)
        return [self.model.rvs_to_values[variable] for variable in variables]

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self.state: State | None = None
        if self.gibbs.nuts:
            self.gibbs.nuts.step.divergences = 0

    def step(self, point: State) -> tuple[State, list[dict[str, Any]]]:
        gibbs = self.gibbs
        if self.state is None:
            # PyMC does not say which chain this is, but spawns a generator for each, in order.
            spawn_key = getattr(self.rng.bit_generator.seed_seq, "spawn_key", ())
            self.state = gibbs.start(self.rng, spawn_key[-1] if spawn_key else 0, point)
        gibbs.hand_over(self.state, point)
        sweeps = 1 if self.tune else self.thin
        gibbs.sweep(self.state, self.rng, sweeps, tuning=self.tune, point=point)
        # The trace reads a point by position, so the order of its keys must be kept.
        point = point | position(self.state)
        names = tuple(gibbs.kernel_variables)
        point |= gibbs.draw_unconstrained(self.state, self.rng, names, point)
        return point, [gibbs.nuts_stats]
