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
from zoo.inference.settings import Settings
from zoo.runtime import spool, tasks
from zoo.runtime.progress import is_shown, progress

_LEAST_SECONDS_A_TASK, _SECONDS_A_REMOTE_TASK = 1.0, 60
_BYTES_OF_STATE_A_SECOND = 4e6  # a task lasts long enough for sending its state to cost little
_TUNING_STEPS = 200
_PROVISIONAL_DRAWS = 4  # the fewest that have an R-hat


def _copied(state: State, graph: Graph) -> State:
    """A sharded kernel only reads its spooled arrays, and gathers into new ones."""
    is_sharded = graph.gibbs.kernel.team is not None
    return copy.deepcopy(state, {id(x): x for x in state.values() if is_sharded and spool.holds(x)})


def _advanced(
    names: list[str], schedule: Schedule, chain: Chain, stop: int, seconds: float, graph: Graph
) -> Chain:
    """Return the chain at sweep `stop` or after about that long, with only its new draws."""
    gibbs, rng, sweeps = graph.gibbs, chain.rng(), chain.sweeps
    state = gibbs.start(rng, chain.number) if chain.state is None else _copied(chain.state, graph)
    gibbs.hand_over(state, {})
    size, rows = sum(array.nbytes for array in state.values()), list[State]()
    deadline = time.monotonic() + seconds * (1 + size / _BYTES_OF_STATE_A_SECOND / max(seconds, 1))
    while sweeps < stop and (sweeps == chain.sweeps or time.monotonic() < deadline):
        tuning = sweeps < schedule.tune
        step = max(schedule.thin, -(-schedule.tune // _TUNING_STEPS))
        step = min(step, schedule.tune - sweeps, stop - sweeps)
        gibbs.sweep(state, rng, step := step if tuning else schedule.thin, tuning)
        sweeps += step
        if not tuning:
            row = gibbs.draw(state, rng, names) | gibbs.kernel.record(state, rng)
            row |= (
                {"diverging": np.array(gibbs.statistics["diverging"], np.int8)}
                if gibbs.nuts
                else {}
            )
            rows.append({name: np.array(value) for name, value in row.items()})
    state = gibbs.snapshot(state)
    draws = {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}
    return Chain(chain.number, dict(rng.bit_generator.state), sweeps, state, draws)


def run(
    graph: Graph,
    settings: Settings,
    chains: list[Chain],
    watch: Callable[[list[Chain]], None] | None = None,
    deadline: float = math.inf,
) -> list[Chain]:
    """Take every chain to the end of its schedule, telling `watch` whenever one has moved on.

    At the `deadline`, by `time.monotonic`, the chains stop where they are. They are equally long
    then, unless one began further on than the others have come.
    """
    schedule, chains = settings.schedule, list(chains)
    # Chains that have draws already go on with the variables that those hold.
    held = next((chain.draws for chain in chains if chain.draws), graph.free)
    names = [name for name in graph.traced("gibbs") if name in held]
    seconds = _LEAST_SECONDS_A_TASK if watch or is_shown() else np.inf
    seconds = _SECONDS_A_REMOTE_TASK if tasks.place().client else seconds
    kernel = graph.gibbs.kernel
    team = kernel.team
    seconds = _LEAST_SECONDS_A_TASK if team else seconds  # all that a lost shard can cost
    graph.gibbs.nuts  # noqa: B018 (compiled here, before the workers are forked)

    stops = iter([schedule.sweeps])
    if deadline < math.inf:
        stops = pacing.rounds(schedule, min(chain.sweeps for chain in chains), deadline)
    stop = next(stops, 0)

    def task(chain: Chain) -> Callable[[Graph], Chain]:
        return partial(_advanced, names, schedule, replace(chain, draws={}), stop, seconds)

    calls = [task(chain) for chain in chains if chain.sweeps < stop]
    processes = settings.processes(kernel.threads)
    results = team.in_turn(calls, graph) if team else tasks.as_finished(calls, processes, [graph])
    left = sum(schedule.sweeps - chain.sweeps for chain in chains)
    with closing(results), progress("Sampling", left, deadline) as advance:
        for at, later in results:
            calls[at] = None  # type: ignore[call-overload]  # or it would keep an old state alive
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
