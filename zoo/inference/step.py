"""The one adapter from a Gibbs kernel to a PyMC step method."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep
from pytensor.graph.traversal import ancestors

from zoo.contract import Kernel, State
from zoo.errors import InputError, listed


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
        # PyMC does not say which chain this is, but spawns one generator for each, in order.
        spawn_key = getattr(self.rng.bit_generator.seed_seq, "spawn_key", ())
        self.chain = spawn_key[-1] if spawn_key else 0
        self.state = self.kernel.start(self.rng, self.chain)

    def step(self, point: State) -> tuple[State, list[dict[str, Any]]]:
        self.kernel.sweep(self.state, self.rng, 1 if self.tune else self.thin)
        return self.moved(point, list(self.value_names)), [{}]

    def moved(self, point: State, names: list[str]) -> State:
        drawn = self.kernel.draw(self.state, self.rng, names)
        # The trace reads a point by position, so the order of its keys must be kept.
        return {**point, **{self.value_names[name]: np.array(drawn[name]) for name in names}}


class RecordingStep(GibbsStep):
    """The step of `zoo.fit`. It tunes in blocks and reports the kernel's records as a statistic."""

    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"report": (object, [])}

    def __init__(self, vars: list[Any], *, tuning_blocks: list[int], **kwargs: Any):
        super().__init__(vars, **kwargs)
        self.tuning_blocks = tuning_blocks
        self.traced = [name for name in self.value_names if name not in self.kernel.untraced]

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self.blocks_left = list(self.tuning_blocks)
        self.draws_left = draws

    def step(self, point: State) -> tuple[State, list[dict[str, Any]]]:
        report: dict[str, Any] = {"sweeps": self.blocks_left.pop() if self.tune else self.thin}
        self.kernel.sweep(self.state, self.rng, report["sweeps"])
        if not self.tune:
            point = self.moved(point, self.traced)
            record = self.kernel.record(self.state, self.rng)
            report["record"] = {name: np.array(value) for name, value in record.items()}
            self.draws_left -= 1
            if not self.draws_left:
                report["state"] = self.state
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
