"""Runs NUTS through `pm.sample`, keeping what it drew if time runs out or Ctrl-C is pressed."""

import math
import time
from collections.abc import Callable
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from zoo.contract import State
from zoo.inference.graph import Graph
from zoo.inference.interrupts import passing_on_ctrl_c
from zoo.inference.nuts_update import TARGET_ACCEPT
from zoo.inference.settings import Settings
from zoo.runtime import tasks
from zoo.runtime.interpreting import interpreting
from zoo.runtime.progress import progress
from zoo.runtime.spawning import without_the_script

_FEWEST_ITERATIONS = 8  # of a chain that is cut short; the later half of them have an R-hat
_ARVIZ_NAMES = {
    "diverging": "diverging",
    "energy": "energy",
    "model_logp": "lp",
    "step_size": "step_size",
    "depth": "tree_depth",
    "mean_tree_accept": "acceptance_rate",
}


class NutsChain(NamedTuple):
    """One chain's free variables and sampler statistics, with draws on their first axes."""

    variables: State
    stats: State

    @property
    def length(self) -> int:
        return len(next(iter(self.variables.values())))

    @property
    def is_warm_up(self) -> bool:
        """Whether its draws are from the warm-up, because time ran out there."""
        return "in_warm_up" in self.stats

    def cut_to(self, length: int) -> "NutsChain":
        variables = {name: values[:length] for name, values in self.variables.items()}
        return NutsChain(variables, {name: values[:length] for name, values in self.stats.items()})


class Stopped(KeyboardInterrupt):
    """Ctrl-C, with what had been drawn."""

    def __init__(self, chains: list[NutsChain]):
        self.chains = chains


class _OutOfTime(Exception):
    """Ends `pm.sample` from its callback."""


def run(graph: Graph, settings: Settings, deadline: float = math.inf) -> list[NutsChain]:
    """Return equally long chains, which are short if the `deadline` (`time.monotonic`) came."""
    numbers = range(settings.schedule.chains)
    seconds = deadline - time.monotonic()
    if client := tasks.place().client:
        seconds /= math.ceil(len(numbers) / max(1, len(client.nthreads())))
        calls = [partial(run_here, graph, settings, range(n, n + 1), seconds) for n in numbers]
        chains = [chain for [chain] in tasks.run(calls, "Sampling")]
    else:
        chains = run_here(graph, settings, numbers, seconds)
    return equally_long([chain for chain in chains if not chain.is_warm_up] or chains)


def equally_long(chains: list[NutsChain]) -> list[NutsChain]:
    """Return, from chains of different lengths, the most draws that equal lengths allow."""
    chains = sorted(chains, key=lambda chain: -chain.length)
    lengths = np.array([chain.length for chain in chains])
    if not lengths.any():
        return []
    count = int((lengths * np.arange(1, len(chains) + 1)).argmax()) + 1
    return [chain.cut_to(lengths[count - 1]) for chain in chains[:count]]


def run_here(
    graph: Graph, settings: Settings, numbers: range, seconds: float = math.inf
) -> list[NutsChain]:
    """Return those chains, which are the same whichever others run beside them.

    PyMC cannot pause a chain, so chains that must take turns get equal shares of the `seconds`.
    """
    deadline = time.monotonic() + seconds
    sampling = _Sampling(graph, settings, deadline)
    at_once = len(numbers) if seconds == math.inf else settings.processes()
    turns = list(batched(numbers, at_once))
    with progress("Sampling", len(numbers) * settings.schedule.sweeps, deadline) as advance:
        for taken, turn in enumerate(turns):
            sampling.take_turn(turn, len(turns) - taken, advance)
    return [sampling.draws_or_warm_up(number) for number in sorted(sampling.traces)]


class _Sampling:
    """One or more calls of `pm.sample`, whose traces are held so that an early end loses none."""

    def __init__(self, graph: Graph, settings: Settings, deadline: float):
        self.graph = graph
        self.settings = settings
        self.deadline = deadline
        self.traces: dict[int, Any] = {}
        self.starts, self.step = _starts_and_step(graph, settings)
        self.untuned = self.step and self.step.sampling_state

    def take_turn(
        self, numbers: tuple[int, ...], turns_left: int, advance: Callable[[float], None]
    ) -> None:
        """Run these chains to their end, or for their share of the time that is left."""
        schedule = self.settings.schedule
        seeds = np.random.SeedSequence(self.settings.seed, n_children_spawned=numbers[0])
        if self.step and self.traces:
            self.step.sampling_state = self.untuned
        end: float | None = None

        def follow(trace: Any, draw: Any) -> None:
            nonlocal end
            self.traces[numbers[draw.chain]] = trace
            advance(1)
            now = time.monotonic()
            end = end or now + (self.deadline - now) / turns_left  # from when compiling is over
            lengths = (len(self.traces.get(number, ())) for number in numbers)
            if now > end and min(lengths) >= _FEWEST_ITERATIONS:
                raise _OutOfTime

        try:
            with passing_on_ctrl_c(), np.errstate(all="ignore"), without_the_script():
                pm.sample(
                    schedule.draws * schedule.thin,
                    tune=schedule.tune,
                    step=self.step,
                    model=self.graph.built,
                    chains=len(numbers),
                    cores=self.settings.processes(),
                    initvals=[self.starts[number] for number in numbers],
                    random_seed=np.random.default_rng(seeds),
                    nuts_sampler="pymc",
                    var_names=self.graph.free,
                    callback=follow,
                    quiet=True,
                    compute_convergence_checks=False,
                )
        except _OutOfTime:
            pass
        except KeyboardInterrupt:
            chains = [self._after(n, schedule.tune, schedule.thin) for n in sorted(self.traces)]
            raise Stopped(chains) from None

    def draws_or_warm_up(self, number: int) -> NutsChain:
        """Return a chain's draws. One with none gives the later half of its iterations."""
        schedule = self.settings.schedule
        iterations = len(self.traces[number])
        if iterations >= schedule.tune + schedule.thin:
            return self._after(number, schedule.tune, schedule.thin)
        chain = self._after(number, tune=iterations // 2, thin=1)
        chain.stats["in_warm_up"] = np.ones(chain.length, bool)
        return chain

    def _after(self, number: int, tune: int, thin: int) -> NutsChain:
        trace = self.traces[number]
        stop = tune + max(0, len(trace) - tune) // thin * thin
        stats = {}
        for in_pymc, name in _ARVIZ_NAMES.items():
            if in_pymc in trace.stat_names:
                by_draw = trace.get_sampler_stats(in_pymc)[tune:stop].reshape(-1, thin)
                # Thinning hides no divergence.
                stats[name] = by_draw.any(axis=1) if name == "diverging" else by_draw[:, -1]
        kept = slice(tune + thin - 1, stop, thin)
        return NutsChain({name: trace.samples[name][kept] for name in self.graph.free}, stats)


def initialised(built: pm.Model, seeds: list[int]) -> tuple[list[Any], Any]:
    """Return an unconstrained start for each seed, and PyMC's NUTS step."""
    return pm.init_nuts(
        model=built,
        chains=len(seeds),
        random_seed=seeds,
        target_accept=TARGET_ACCEPT,
        compile_kwargs={"trust_input": True},  # or the position's type is checked at every leap
        quiet=True,
    )


def _starts_and_step(graph: Graph, settings: Settings) -> tuple[list[Any], Any]:
    """Return every chain's start, and the step. With discrete variables, PyMC chooses both."""
    built = graph.built
    chains = settings.schedule.chains
    if built.discrete_value_vars:
        return [None] * chains, None
    seeds = np.random.SeedSequence(settings.seed).generate_state(chains).tolist()
    starts, step = initialised(built, seeds)
    # PyMC takes no unconstrained start for a variable whose transform depends on others.
    with interpreting():
        natural = pm.compile(built.value_vars, built.replace_rvs_by_values(built.free_RVs))
    return [dict(zip(graph.free, natural(**start), strict=True)) for start in starts], step
