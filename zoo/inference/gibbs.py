"""Runs Gibbs chains in short tasks, so that checkpoints, extensions and clusters are one thing."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from itertools import batched

import numpy as np

from zoo.contract import Schedule, State
from zoo.inference import pacing
from zoo.inference.assembly import stacked
from zoo.inference.chains import Chain
from zoo.inference.graph import Graph
from zoo.inference.sampler import Gibbs
from zoo.inference.settings import Settings
from zoo.runtime import spool, tasks, threads
from zoo.runtime.progress import is_shown, progress

_LEAST_SECONDS_A_TASK = 1.0
_SECONDS_A_REMOTE_TASK = 60
_BYTES_OF_STATE_A_SECOND = 4e6  # a task lasts long enough for sending its state to cost little
_CHAINS_A_REMOTE_TASK = 4  # where a kernel takes chains abreast, fewer are little quicker
_TUNING_STEPS = 200
_PROVISIONAL_DRAWS = 4  # the fewest that have an R-hat


def run(
    graph: Graph,
    settings: Settings,
    chains: list[Chain],
    watch: Callable[[list[Chain]], None] | None = None,
    deadline: float = math.inf,
) -> list[Chain]:
    """Return the chains, taken to the end of their schedule.

    Parameters
    ----------
    graph, settings
        What is sampled, and for how long.
    chains
        New chains, or ones to carry on from.
    watch
        It is given all the chains whenever one has moved on.
    deadline
        When the chains stop where they are, by `time.monotonic`. They are equally long then,
        unless one began further on than the others have come.
    """
    schedule = settings.schedule
    chains = list(chains)
    # Chains that have draws already go on with the variables that those hold.
    held = next((chain.draws for chain in chains if chain.draws), graph.traced("gibbs"))
    names = [name for name in graph.free if name in held]
    kernel = graph.gibbs.kernel
    seconds = _seconds_a_task(is_watched=bool(watch), is_sharded=bool(kernel.team))
    graph.gibbs.nuts  # noqa: B018 (compiled here, before the workers are forked)

    # All chains reach one stop before any goes on to the next.
    stops = iter([schedule.sweeps])
    if deadline < math.inf:
        stops = pacing.rounds(schedule, min(chain.sweeps for chain in chains), deadline)
    stop = next(stops, 0)

    processes, most_abreast = _division(graph.gibbs, settings)

    def tasks_for(some: list[Chain]) -> list[Callable[[Graph], list[Chain]]]:
        behind = [replace(chain, draws={}) for chain in some if chain.sweeps < stop]
        groups = _groups(behind, most_abreast)
        return [partial(_advanced, names, schedule, group, stop, seconds) for group in groups]

    calls = tasks_for(chains)
    if kernel.team:
        results = kernel.team.in_turn(calls, graph)
    else:
        results = tasks.as_finished(calls, processes, [graph])
    sweeps_left = sum(schedule.sweeps - chain.sweeps for chain in chains)
    # BLAS rounds differently on each number of threads, and workers have one each.
    one_thread = threads.limited(1) if kernel.spreads_chains else nullcontext()
    with one_thread, closing(results), progress("Sampling", sweeps_left, deadline) as advance:
        for index, group in results:
            calls[index] = None  # type: ignore[call-overload]  # or it keeps old states alive
            advance(sum(later.sweeps - chains[later.number].sweeps for later in group))
            for later in group:
                chains[later.number] = chains[later.number].followed_by(later)
            if watch:
                watch(list(chains))
            calls += tasks_for(group)
            if all(chain.sweeps >= stop for chain in chains):
                stop = next(stops, 0)
                calls += tasks_for(chains)
    return chains


def _division(gibbs: Gibbs, settings: Settings) -> tuple[int, int]:
    """Return how many local processes there are, and the most chains that one task takes."""
    kernel = gibbs.kernel
    chains = settings.schedule.chains
    processes = settings.processes(kernel.threads)
    if gibbs.nuts:  # it moves one chain at a time
        return processes, 1
    if tasks.place().client:
        return processes, min(_CHAINS_A_REMOTE_TASK, kernel.chains_abreast)
    if kernel.spreads_chains:
        return 1, chains
    return processes, min(math.ceil(chains / processes), kernel.chains_abreast)


def _groups(chains: list[Chain], most: int) -> Iterator[list[Chain]]:
    """Yield groups of chains that have come equally far. Which are together changes no draw."""
    alike = defaultdict(list)
    for chain in chains:
        alike[chain.sweeps, chain.state is None].append(chain)
    for level in alike.values():
        yield from map(list, batched(level, most))


def presentable(graph: Graph, settings: Settings, chains: list[Chain]) -> list[Chain]:
    """Return equally long chains with draws, to make a fit of a run that may have ended early.

    A state sums up all of its chain's draws, so a longer chain can be left out but not trimmed.
    If none has ended its warm-up, copies take a few draws from where they stand.
    """
    if drawing := [chain for chain in chains if chain.draws]:
        lengths = [chain.sweeps - settings.schedule.tune for chain in drawing]
        best = max(lengths, key=lambda length: length * lengths.count(length))
        return [chain for chain, length in zip(drawing, lengths, strict=True) if length == best]
    brief = replace(settings, tune=0, thin=1, draws=_PROVISIONAL_DRAWS)
    # A chain at sweep 0 keeps the state that it is given.
    return run(graph, brief, [replace(chain, sweeps=0) for chain in chains])


def _seconds_a_task(*, is_watched: bool, is_sharded: bool) -> float:
    if is_sharded:
        return _LEAST_SECONDS_A_TASK  # all that a lost shard can cost
    if tasks.place().client:
        return _SECONDS_A_REMOTE_TASK
    return _LEAST_SECONDS_A_TASK if is_watched or is_shown() else math.inf


def _advanced(
    names: list[str],
    schedule: Schedule,
    chains: list[Chain],
    stop: int,
    seconds: float,
    graph: Graph,
) -> list[Chain]:
    """Return the chains at sweep `stop` or after about that long, with only their new draws."""
    gibbs = graph.gibbs
    rngs = [chain.rng() for chain in chains]
    states = [_copied(chain.state, gibbs) for chain in chains if chain.state is not None]
    for state in states:
        gibbs.hand_over(state)
    states = states or gibbs.start_abreast(rngs, [chain.number for chain in chains])
    seconds_to_send = sum(array.nbytes for array in states[0].values()) / _BYTES_OF_STATE_A_SECOND
    deadline = time.monotonic() + seconds * (1 + seconds_to_send / max(seconds, 1))
    tuning_step = max(schedule.thin, math.ceil(schedule.tune / _TUNING_STEPS))

    sweeps = chains[0].sweeps
    draws: list[list[State]] = [[] for _ in chains]
    while sweeps < stop and (sweeps == chains[0].sweeps or time.monotonic() < deadline):
        if sweeps < schedule.tune:
            step = min(tuning_step, schedule.tune - sweeps, stop - sweeps)
            gibbs.sweep_abreast(states, rngs, step, tuning=True)
        else:
            step = schedule.thin
            gibbs.sweep_abreast(states, rngs, step, tuning=False)
            for of_chain, state, rng in zip(draws, states, rngs, strict=True):
                of_chain.append(_draw(gibbs, state, rng, names))
        sweeps += step

    advanced = []
    for chain, rng, state, of_chain in zip(chains, rngs, states, draws, strict=True):
        generator = dict(rng.bit_generator.state)
        by_name = stacked(of_chain) if of_chain else {}
        advanced.append(Chain(chain.number, generator, sweeps, gibbs.snapshot(state), by_name))
    return advanced


def _draw(gibbs: Gibbs, state: State, rng: np.random.Generator, names: list[str]) -> State:
    draw = gibbs.draw(state, rng, names) | gibbs.record(state, rng)
    if gibbs.nuts:
        draw["diverging"] = np.array(gibbs.nuts_stats["diverging"], np.int8)
    return draw


def _copied(state: State, gibbs: Gibbs) -> State:
    """A sharded kernel only reads the arrays that are on disk, and gathers into new ones."""
    arrays = state.values() if gibbs.kernel.team else ()
    return copy.deepcopy(state, {id(array): array for array in arrays if spool.holds(array)})
