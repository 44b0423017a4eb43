"""Runs NUTS through `pm.sample`."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from zoo.contract import Model, State
from zoo.inference.interrupts import passing_on_ctrl_c
from zoo.inference.settings import Settings
from zoo.support import tasks
from zoo.support.progress import progress

type NutsChain = tuple[State, State]
"""Its variables and its sampler statistics, by draw."""

_TARGET_ACCEPT = 0.9
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "model_logp": "lp",
    "step_size": "step_size",
    "depth": "tree_depth",
    "mean_tree_accept": "acceptance_rate",
}


class Stopped(KeyboardInterrupt):
    """Ctrl-C, with what had been drawn."""

    def __init__(self, chains: list[NutsChain]):
        self.chains = chains


def _kept(trace: Any, built: pm.Model, settings: Settings) -> NutsChain:
    tune, _, thin = settings.schedule
    stop = tune + max(0, len(trace) - tune) // thin * thin
    names = [variable.name for variable in (*built.free_RVs, *built.deterministics)]
    stats = {
        ours: trace.get_sampler_stats(theirs)[tune:stop] for theirs, ours in _STATISTICS.items()
    }
    kept = {name: values[thin - 1 :: thin] for name, values in stats.items()}
    kept["diverging"] = stats["diverging"].reshape(-1, thin).any(axis=1)  # thinning hides none
    return {name: trace.samples[name][tune:stop][thin - 1 :: thin] for name in names}, kept


def run_here(model: Model[Any], data: Any, settings: Settings, numbers: range) -> list[NutsChain]:
    """Those chains, which are the same whichever others run beside them."""
    built, schedule, traces = model.declare(data), settings.schedule, {}
    # Choosing the step here also keeps PyMC from taking nutpie wherever that is installed.
    starts, step = pm.init_nuts(
        model=built,
        chains=settings.chains,
        random_seed=np.random.SeedSequence(settings.seed).generate_state(settings.chains).tolist(),
        target_accept=_TARGET_ACCEPT,
        quiet=True,
    )
    seeds = np.random.SeedSequence(settings.seed, n_children_spawned=numbers.start)
    with progress("Sampling", len(numbers) * schedule.sweeps) as advance:

        def follow(trace: Any, draw: Any) -> None:
            traces[draw.chain] = trace
            advance(1)

        try:
            with passing_on_ctrl_c(), np.errstate(all="ignore"):
                pm.sample(
                    schedule.draws * schedule.thin,
                    tune=schedule.tune,
                    step=step,
                    model=built,
                    chains=len(numbers),
                    cores=settings.processes(),
                    initvals=[starts[number] for number in numbers],
                    random_seed=np.random.default_rng(seeds),
                    nuts_sampler="pymc",
                    callback=follow,
                    quiet=True,
                    compute_convergence_checks=False,
                )
        except KeyboardInterrupt:
            raise Stopped([_kept(traces[at], built, settings) for at in sorted(traces)]) from None
    return [_kept(traces[at], built, settings) for at in sorted(traces)]


def run(model: Model[Any], data: Any, settings: Settings) -> list[NutsChain]:
    if not tasks.place().client:
        return run_here(model, data, settings, range(settings.chains))
    calls = [
        partial(run_here, model, data, settings, range(n, n + 1)) for n in range(settings.chains)
    ]
    return [chain for [chain] in tasks.run(calls, "Sampling")]


def rectangle(chains: list[NutsChain]) -> list[NutsChain]:
    """Of chains of different lengths, the most draws that equal lengths allow."""
    chains = sorted(chains, key=lambda chain: -len(chain[1]["energy"]))
    lengths = np.array([len(chain[1]["energy"]) for chain in chains])
    if not lengths.any():
        return []
    count = int((lengths * np.arange(1, len(chains) + 1)).argmax()) + 1

    def cut(arrays: State) -> State:
        return {name: values[: lengths[count - 1]] for name, values in arrays.items()}

    return [(cut(variables), cut(stats)) for variables, stats in chains[:count]]
