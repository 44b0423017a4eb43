"""Runs NUTS through `pm.sample`."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from zoo.contract import State
from zoo.inference.graph import Graph
from zoo.inference.interrupts import passing_on_ctrl_c
from zoo.inference.settings import Settings
from zoo.runtime import tasks
from zoo.runtime.interpreting import interpreting
from zoo.runtime.progress import progress
from zoo.runtime.spawning import without_the_script

type NutsChain = tuple[State, State]
"""Its variables and its sampler statistics, by draw."""

TARGET_ACCEPT = 0.9
_FEWEST_ITERATIONS = 8  # of a chain that is cut short; the later half of them have an R-hat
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


class _OutOfTime(Exception):
    """Ends `pm.sample` from its callback."""


def _kept(trace: Any, graph: Graph, settings: Settings) -> NutsChain:
    return _after(trace, graph, settings.schedule.tune, settings.schedule.thin)


def _kept_or_warm_up(trace: Any, graph: Graph, settings: Settings) -> NutsChain:
    """A chain with no draw gives the later half of its iterations, marked `in_warm_up`."""
    if len(trace) >= settings.schedule.tune + settings.schedule.thin:
        return _kept(trace, graph, settings)
    variables, stats = _after(trace, graph, tune=len(trace) // 2, thin=1)
    return variables, stats | {"in_warm_up": np.ones(len(trace) - len(trace) // 2, bool)}


def is_warm_up(chain: NutsChain) -> bool:
    return "in_warm_up" in chain[1]


def _after(trace: Any, graph: Graph, tune: int, thin: int) -> NutsChain:
    stop = tune + max(0, len(trace) - tune) // thin * thin
    stats = {
        ours: trace.get_sampler_stats(theirs)[tune:stop].reshape(-1, thin)
        for theirs, ours in _STATISTICS.items()
        if theirs in trace.stat_names
    }
    # Thinning hides no divergence.
    kept = {k: v.any(axis=1) if k == "diverging" else v[:, -1] for k, v in stats.items()}
    return {name: trace.samples[name][tune:stop][thin - 1 :: thin] for name in graph.free}, kept


def run_here(
    graph: Graph, settings: Settings, numbers: range, seconds: float = math.inf
) -> list[NutsChain]:
    """Return those chains, which are the same whichever others run beside them.

    PyMC cannot pause a chain, so chains that must take turns get equal shares of the `seconds`.
    """
    deadline = time.monotonic() + seconds
    built, schedule, traces = graph.built, settings.schedule, dict[int, Any]()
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
    at_once = len(numbers) if seconds == math.inf else settings.processes()
    turns = [numbers[first : first + at_once] for first in range(0, len(numbers), at_once)]
    untuned = step and step.sampling_state

    def take_turn(numbers: range, turns_left: int, advance: Callable[[float], None]) -> None:
        seeds = np.random.SeedSequence(settings.seed, n_children_spawned=numbers.start)
        end: float | None = None

        def follow(trace: Any, draw: Any) -> None:
            nonlocal end
            traces[numbers[draw.chain]] = trace
            advance(1)
            now = time.monotonic()
            end = end or now + (deadline - now) / turns_left  # from when compiling is over
            if now > end and all(len(traces.get(n, ())) >= _FEWEST_ITERATIONS for n in numbers):
                raise _OutOfTime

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
        except _OutOfTime:
            pass
        except KeyboardInterrupt:
            raise Stopped([_kept(traces[at], graph, settings) for at in sorted(traces)]) from None

    with progress("Sampling", len(numbers) * schedule.sweeps, deadline) as advance:
        for taken, turn in enumerate(turns):
            if step and taken:
                step.sampling_state = untuned
            take_turn(turn, len(turns) - taken, advance)
    return [_kept_or_warm_up(traces[number], graph, settings) for number in sorted(traces)]


def run(graph: Graph, settings: Settings, deadline: float = math.inf) -> list[NutsChain]:
    """Return equally long chains, which are short if the `deadline` (`time.monotonic`) came."""
    numbers, seconds = range(settings.schedule.chains), deadline - time.monotonic()
    if client := tasks.place().client:
        seconds /= math.ceil(len(numbers) / max(1, len(client.nthreads())))
        calls = [partial(run_here, graph, settings, range(n, n + 1), seconds) for n in numbers]
        chains = [chain for [chain] in tasks.run(calls, "Sampling")]
    else:
        chains = run_here(graph, settings, numbers, seconds)
    return rectangle([chain for chain in chains if not is_warm_up(chain)] or chains)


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
