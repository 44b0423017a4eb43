"""The one adapter from a Gibbs kernel to a PyMC step method."""

import copy
import time
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep
from pytensor.graph.traversal import ancestors

from zoo.contract import Kernel, Schedule, State
from zoo.errors import InputError, listed
from zoo.inference.chains import Chain

_TUNING_STEPS = 50  # enough for progress and checkpoints; each is a message between processes


def _position(rng: np.random.Generator) -> int:
    """PyMC does not say which chain a step is for, but spawns one generator for each, in order."""
    return (0, *getattr(rng.bit_generator.seed_seq, "spawn_key", ()))[-1]


class GibbsStep(BlockedStep):
    """Updates all the variables of a zoo model with its kernel."""

    name = "gibbs"

    def __init__(
        self, vars: list[Any], *, kernel: Kernel, model: pm.Model, thin: int = 1, **_: Any
    ):
        self.vars = [model.rvs_to_values[variable] for variable in vars]
        self.value_names = {variable.name: model.rvs_to_values[variable].name for variable in vars}
        self.kernel = kernel
        self.thin = thin
        self.tune = True

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self.state = self.kernel.start(self.rng, _position(self.rng))

    def step(self, point: State) -> tuple[State, list[dict[str, Any]]]:
        self.kernel.sweep(self.state, self.rng, 1 if self.tune else self.thin)
        return self.moved(point, list(self.value_names)), [{}]

    def moved(self, point: State, names: list[str]) -> State:
        drawn = self.kernel.draw(self.state, self.rng, names)
        # The trace reads a point by position, so the order of its keys must be kept.
        return {**point, **{self.value_names[name]: np.array(drawn[name]) for name in names}}


class RecordingStep(GibbsStep):
    """The step of `zoo.fit`. It carries chains on, and reports records and snapshots as it goes."""

    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"report": (object, [])}

    def __init__(
        self,
        vars: list[Any],
        *,
        chains: list[Chain],
        schedule: Schedule,
        interval: float,
        **kwargs: Any,
    ):
        """`interval` is the least number of seconds between snapshots."""
        super().__init__(vars, **kwargs)
        self.chains, self.schedule, self.interval = chains, schedule, interval
        self.traced = [name for name in self.value_names if name not in self.kernel.untraced]
        self.tuning_steps = min(schedule.tune, _TUNING_STEPS)

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        self.chain = self.chains[_position(rng)]
        self.rng, self.sweeps = self.chain.rng(), self.chain.sweeps
        if self.chain.state is None:
            self.state = self.kernel.start(self.rng, self.chain.number)
        else:
            self.state = copy.deepcopy(self.chain.state)
        self.snapshot_due = time.monotonic() + self.interval

    def step(self, point: State) -> tuple[State, list[dict[str, Any]]]:
        tune, _, thin = self.schedule
        if self.tune:
            sweeps = min(-(-tune // self.tuning_steps), tune - self.sweeps)
        else:
            sweeps = min(thin, self.schedule.sweeps - self.sweeps)
        if sweeps <= 0:  # a resumed chain may be ahead
            return point, [{"report": {"sweeps": 0}}]
        self.kernel.sweep(self.state, self.rng, sweeps)
        self.sweeps += sweeps
        report: dict[str, Any] = {"sweeps": sweeps}
        if not self.tune:
            point = self.moved(point, self.traced)
            report["record"] = copy.deepcopy(self.kernel.record(self.state, self.rng))
        if self.sweeps == self.schedule.sweeps or time.monotonic() > self.snapshot_due:
            generator, state = dict(self.rng.bit_generator.state), copy.deepcopy(self.state)
            report["snapshot"] = Chain(self.chain.number, generator, self.sweeps, state)
            self.snapshot_due = time.monotonic() + self.interval
        return point, [{"report": report}]


def gibbs_step(built: pm.Model | None, thin: int) -> GibbsStep:
    """The step for a model from `Model.build`, unless what was added to it changes the target."""
    built = pm.modelcontext(built)
    if not hasattr(built, "zoo_origin"):
        raise InputError("The Gibbs step needs the very model that `build` returned.")
    model, data, declared = built.zoo_origin
    if "gibbs" not in model.info.samplers:
        raise InputError(f"{model.info.name} has no gibbs sampler.")
    updated = [variable for variable in built.free_RVs if variable in declared]
    for added in [*built.basic_RVs, *built.potentials]:
        if added in declared:
            continue
        inputs = set(ancestors(added.owner.inputs if added.owner else [], built.observed_RVs))
        inputs.add(added)
        if touched := [v.name for v in updated if {v, built.rvs_to_values[v]} & inputs]:
            raise InputError(
                f"{added.name!r} depends on {listed(touched)}, which the Gibbs step would update "
                "as if it were not there, giving a wrong posterior. Sample this model with NUTS."
            )
    return GibbsStep(updated, kernel=model.kernel(data), model=built, thin=thin)
