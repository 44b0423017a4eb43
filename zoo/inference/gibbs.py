"""Runs Gibbs chains in short tasks, so that checkpoints, extensions and clusters are one thing."""

import copy
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from zoo.contract import Schedule, Sharded, State
from zoo.inference.chains import Chain
from zoo.inference.graph import Graph
from zoo.inference.settings import Settings
from zoo.support import spool, tasks
from zoo.support.progress import console, progress

_LEAST_SECONDS_A_TASK, _SECONDS_A_REMOTE_TASK = 1.0, 60
_BYTES_OF_STATE_A_SECOND = 4e6  # a task lasts long enough for sending its state to cost little
_TUNING_STEPS = 200


def _copied(state: State, graph: Graph) -> State:
    """A sharded kernel only reads its spooled arrays, and gathers into new ones."""
    is_sharded = isinstance(graph.gibbs.kernel, Sharded)
    return copy.deepcopy(state, {id(x): x for x in state.values() if is_sharded and spool.holds(x)})


def _advanced(
    names: list[str], schedule: Schedule, chain: Chain, seconds: float, graph: Graph
) -> Chain:
    """Return the chain after about that long, holding only the draws that it has gained."""
    gibbs, rng, sweeps = graph.gibbs, chain.rng(), chain.sweeps
    state = gibbs.start(rng, chain.number) if chain.state is None else _copied(chain.state, graph)
    gibbs.hand_over(state, {})
    size, rows = sum(array.nbytes for array in state.values()), list[State]()
    deadline = time.monotonic() + seconds * (1 + size / _BYTES_OF_STATE_A_SECOND / max(seconds, 1))
    while sweeps < schedule.sweeps and (sweeps == chain.sweeps or time.monotonic() < deadline):
        tuning = sweeps < schedule.tune
        step = min(max(schedule.thin, -(-schedule.tune // _TUNING_STEPS)), schedule.tune - sweeps)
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
    if isinstance(gibbs.kernel, Sharded):
        gibbs.kernel.gather(state)
    draws = {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}
    return Chain(chain.number, dict(rng.bit_generator.state), sweeps, state, draws)


def run(
    graph: Graph,
    settings: Settings,
    chains: list[Chain],
    watch: Callable[[list[Chain]], None] | None = None,
) -> list[Chain]:
    """Take every chain to the end of its schedule, telling `watch` whenever one has moved on."""
    schedule, chains = settings.schedule, list(chains)
    # Chains that have draws already go on with the variables that those hold.
    held = next((chain.draws for chain in chains if chain.draws), graph.free)
    names = [name for name in graph.traced("gibbs") if name in held]
    seconds = _LEAST_SECONDS_A_TASK if watch or console.is_terminal else np.inf
    seconds = _SECONDS_A_REMOTE_TASK if tasks.place().client else seconds
    team = kernel.team if isinstance(kernel := graph.gibbs.kernel, Sharded) else None
    seconds = _LEAST_SECONDS_A_TASK if team else seconds  # all that a lost shard can cost
    graph.gibbs.nuts  # noqa: B018 (compiled here, before the workers are forked)

    def task(chain: Chain) -> Callable[[Graph], Chain]:
        return partial(_advanced, names, schedule, replace(chain, draws={}), seconds)

    calls = [task(chain) for chain in chains if not chain.is_finished(schedule)]
    processes = settings.processes(kernel.threads)
    results = team.in_turn(calls, graph) if team else tasks.as_finished(calls, processes, [graph])
    left = sum(schedule.sweeps - chain.sweeps for chain in chains)
    with closing(results), progress("Sampling", left) as advance:
        for at, later in results:
            calls[at] = None  # type: ignore[call-overload]  # or it would keep an old state alive
            advance(later.sweeps - chains[later.number].sweeps)
            chains[later.number] = chains[later.number].followed_by(later)
            if not later.is_finished(schedule):
                calls.append(task(later))
            if watch:
                watch(list(chains))
    return chains
