"""Runs NUTS through `pm.sample`."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from zoo.contract import State
from zoo.distributions.compiled import interpreting
from zoo.inference.graph import Graph
from zoo.inference.interrupts import passing_on_ctrl_c
from zoo.inference.settings import Settings
from zoo.support import tasks
from zoo.support.progress import progress
from zoo.support.spawning import without_the_script

type NutsChain = tuple[State, State]
"""Its variables and its sampler statistics, by draw."""

TARGET_ACCEPT = 0.9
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


def _kept(trace: Any, graph: Graph, settings: Settings) -> NutsChain:
    tune, thin = settings.schedule.tune, settings.schedule.thin
    stop = tune + max(0, len(trace) - tune) // thin * thin
    stats = {
        ours: trace.get_sampler_stats(theirs)[tune:stop].reshape(-1, thin)
        for theirs, ours in _STATISTICS.items()
        if theirs in trace.stat_names
    }
    # Thinning hides no divergence.
    kept = {k: v.any(axis=1) if k == "diverging" else v[:, -1] for k, v in stats.items()}
    return {name: trace.samples[name][tune:stop][thin - 1 :: thin] for name in graph.free}, kept


def run_here(graph: Graph, settings: Settings, numbers: range) -> list[NutsChain]:
    """Return those chains, which are the same whichever others run beside them."""
    built, schedule, traces = graph.built, settings.schedule, {}
    starts: list[Any] = [None] * schedule.chains
    step = None  # PyMC has its own steps for discrete variables
    if not built.discrete_value_vars:
        starts, step = pm.init_nuts(
            model=built,
            chains=schedule.chains,
            random_seed=np.random.SeedSequence(settings.seed).generate_state(len(starts)).tolist(),
            target_accept=TARGET_ACCEPT,
            quiet=True,
        )
        # PyMC takes no unconstrained start for a variable whose transform depends on others.
        with interpreting():
            natural = pm.compile(built.value_vars, built.replace_rvs_by_values(built.free_RVs))
        starts = [dict(zip(graph.free, natural(**start), strict=True)) for start in starts]
    seeds = np.random.SeedSequence(settings.seed, n_children_spawned=numbers.start)
    with progress("Sampling", len(numbers) * schedule.sweeps) as advance:

        def follow(trace: Any, draw: Any) -> None:
            traces[draw.chain] = trace
            advance(1)

        try:
            with passing_on_ctrl_c(), np.errstate(all="ignore"), without_the_script():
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
                    var_names=graph.free,
                    callback=follow,
                    quiet=True,
                    compute_convergence_checks=False,
                )
        except KeyboardInterrupt:
            raise Stopped([_kept(traces[at], graph, settings) for at in sorted(traces)]) from None
    return [_kept(traces[at], graph, settings) for at in sorted(traces)]


def run(graph: Graph, settings: Settings) -> list[NutsChain]:
    numbers = range(settings.schedule.chains)
    if not tasks.place().client:
        return run_here(graph, settings, numbers)
    calls = [partial(run_here, graph, settings, range(n, n + 1)) for n in numbers]
    return [chain for [chain] in tasks.run(calls, "Sampling")]


def rectangle(chains: list[NutsChain]) -> list[NutsChain]:
    """Return, from chains of different lengths, the most draws that equal lengths allow."""
    chains = sorted(chains, key=lambda chain: -len(next(iter(chain[0].values()))))
    lengths = np.array([len(next(iter(variables.values()))) for variables, _ in chains])
    if not lengths.any():
        return []
    count = int((lengths * np.arange(1, len(chains) + 1)).argmax()) + 1

    def cut(arrays: State) -> State:
        return {name: values[: lengths[count - 1]] for name, values in arrays.items()}

    return [(cut(variables), cut(stats)) for variables, stats in chains[:count]]
