"""Runs Gibbs chains in short tasks, so that checkpoints, extensions and clusters are one thing."""

import copy
import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from zoo.contract import Schedule, State
from zoo.inference import pacing
from zoo.inference.chains import Chain
from zoo.inference.graph import Graph
from zoo.inference.sampler import Gibbs
from zoo.inference.settings import Settings
from zoo.runtime import spool, tasks
from zoo.runtime.progress import is_shown, progress

_LEAST_SECONDS_A_TASK = 1.0
_SECONDS_A_REMOTE_TASK = 60
_BYTES_OF_STATE_A_SECOND = 4e6  # a task lasts long enough for sending its state to cost little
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

    def task(chain: Chain) -> Callable[[Graph], Chain]:
        return partial(_advanced, names, schedule, replace(chain, draws={}), stop, seconds)

    calls = [task(chain) for chain in chains if chain.sweeps < stop]
    if kernel.team:
        results = kernel.team.in_turn(calls, graph)
    else:
        results = tasks.as_finished(calls, settings.processes(kernel.threads), [graph])
    sweeps_left = sum(schedule.sweeps - chain.sweeps for chain in chains)
    with closing(results), progress("Sampling", sweeps_left, deadline) as advance:
        for index, later in results:
            calls[index] = None  # type: ignore[call-overload]  # or it keeps an old state alive
            advance(later.sweeps - chains[later.number].sweeps)
            chains[later.number] = chains[later.number].followed_by(later)
            if watch:
                watch(list(chains))
            if later.sweeps < stop:
                calls.append(task(later))
            elif all(chain.sweeps >= stop for chain in chains):
                stop = next(stops, 0)
                calls += [task(chain) for chain in chains if chain.sweeps < stop]
    return chains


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
    names: list[str], schedule: Schedule, chain: Chain, stop: int, seconds: float, graph: Graph
) -> Chain:
    """Return the chain at sweep `stop` or after about that long, with only its new draws."""
    gibbs = graph.gibbs
    rng = chain.rng()
    state = gibbs.start(rng, chain.number) if chain.state is None else _copied(chain.state, gibbs)
    gibbs.hand_over(state)
    seconds_to_send = sum(array.nbytes for array in state.values()) / _BYTES_OF_STATE_A_SECOND
    deadline = time.monotonic() + seconds * (1 + seconds_to_send / max(seconds, 1))
    tuning_step = max(schedule.thin, math.ceil(schedule.tune / _TUNING_STEPS))

    sweeps = chain.sweeps
    draws: list[State] = []
    while sweeps < stop and (sweeps == chain.sweeps or time.monotonic() < deadline):
        if sweeps < schedule.tune:
            step = min(tuning_step, schedule.tune - sweeps, stop - sweeps)
            gibbs.sweep(state, rng, step, tuning=True)
        else:
            step = schedule.thin
            gibbs.sweep(state, rng, step, tuning=False)
            draws.append(gibbs.draw(state, rng, names) | gibbs.record(state, rng))
            if gibbs.nuts:
                draws[-1]["diverging"] = np.array(gibbs.nuts_stats["diverging"], np.int8)
        sweeps += step
    kept = draws[0] if draws else ()
    by_draw = {name: np.array([draw[name] for draw in draws]) for name in kept}
    generator = dict(rng.bit_generator.state)
    return Chain(chain.number, generator, sweeps, gibbs.snapshot(state), by_draw)


def _copied(state: State, gibbs: Gibbs) -> State:
    """A sharded kernel only reads the arrays that are on disk, and gathers into new ones."""
    arrays = state.values() if gibbs.kernel.team else ()
    return copy.deepcopy(state, {id(array): array for array in arrays if spool.holds(array)})
