"""Runs Gibbs chains through `pm.sample`, from wherever they had got to."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from zoo.contract import Model, State
from zoo.inference.chains import Chain
from zoo.inference.interrupts import passing_on_ctrl_c
from zoo.inference.settings import Settings
from zoo.inference.step import RecordingStep
from zoo.support import tasks
from zoo.support.progress import progress

type Watcher = Callable[[Callable[[], list[Chain]]], None]
"""Told whenever the chains could be saved; it calls its argument if it wants them."""

_SECONDS_A_REMOTE_TASK = 60
_LEAST_SECONDS_BETWEEN_SNAPSHOTS, _BYTES_OF_SNAPSHOT_A_SECOND = 1.0, 4e6


class _Enough(Exception):
    """Ends `pm.sample`, which would run chains that resumed at different points equally long."""


class _Collector:
    """Follows the draws as they arrive, and can give each chain as of its last snapshot."""

    def __init__(self, chains: list[Chain], names: list[str], tuning_steps: int):
        self.chains, self.names, self.tuning_steps = chains, names, tuning_steps
        self.records: list[list[State]] = [[] for _ in chains]
        self.latest: dict[int, tuple[Chain, Any, int]] = {}

    def add(self, at: int, trace: Any, report: dict[str, Any]) -> None:
        if "record" in report:
            self.records[at].append(report["record"])
        if "snapshot" in report:
            self.latest[at] = report["snapshot"], trace, len(self.records[at])

    def current(self) -> list[Chain]:
        chains = list(self.chains)
        for at, (snapshot, trace, count) in self.latest.items():
            records, draws = self.records[at][:count], chains[at].draws
            if count:
                new = {
                    name: trace.samples[name][self.tuning_steps :][:count] for name in self.names
                }
                new |= {name: np.array([record[name] for record in records]) for name in records[0]}
                draws = {k: np.concatenate([draws[k], v]) if draws else v for k, v in new.items()}
            chains[at] = replace(snapshot, draws=draws)
        return chains


def _run_here(
    model: Model[Any],
    data: Any,
    settings: Settings,
    chains: list[Chain],
    watch: Watcher | None = None,
    seconds: float = np.inf,
) -> list[Chain]:
    built, kernel, schedule = model.declare(data), model.kernel(data), settings.schedule
    size = model.chain_bytes(data, "gibbs", draws=0)
    interval = (
        _LEAST_SECONDS_BETWEEN_SNAPSHOTS + size / _BYTES_OF_SNAPSHOT_A_SECOND if watch else seconds
    )
    step = RecordingStep(
        built.free_RVs,
        kernel=kernel,
        model=built,
        chains=chains,
        schedule=schedule,
        interval=interval,
    )
    # A deterministic could depend on an untraced variable, whose value is never updated.
    names = step.traced + [
        variable.name for variable in built.deterministics if not kernel.untraced
    ]
    collector, deadline = _Collector(chains, names, step.tuning_steps), time.monotonic() + seconds
    left = sum(schedule.sweeps - chain.sweeps for chain in chains)

    with progress("Sampling", left) as advance:

        def follow(trace: Any, draw: Any) -> None:
            nonlocal left
            report = draw.stats[0]["report"]
            collector.add(draw.chain, trace, report)
            left -= report["sweeps"]
            advance(report["sweeps"])
            if not left or ("snapshot" in report and time.monotonic() > deadline):
                raise _Enough
            if watch and "snapshot" in report:
                watch(collector.current)
            report.clear()  # the trace would otherwise hold every snapshot

        with suppress(_Enough), passing_on_ctrl_c():
            pm.sample(
                schedule.draws,
                tune=step.tuning_steps,
                step=step,
                model=built,
                chains=len(chains),
                cores=settings.processes(kernel.threads),
                var_names=names,
                callback=follow,
                quiet=True,
            )
            raise KeyboardInterrupt  # the one other way for it to end
    return collector.current()


def run(
    model: Model[Any], data: Any, settings: Settings, chains: list[Chain], watch: Watcher | None
) -> list[Chain]:
    """Take every chain to the end of its schedule."""
    known = {chain.number: chain for chain in chains}

    def joined(latest: Callable[[], list[Chain]]) -> list[Chain]:
        return list((known | {chain.number: chain for chain in latest()}).values())

    while waiting := [c for c in known.values() if not c.is_finished(settings.schedule)]:
        if not tasks.place().client:
            passed_on = watch and (lambda latest: watch(partial(joined, latest)))
            return joined(partial(_run_here, model, data, settings, waiting, passed_on))
        # Short tasks bring checkpoints home, and bound what a lost worker costs.
        remotely = partial(_run_here, model, data, settings, seconds=_SECONDS_A_REMOTE_TASK)
        with progress("Sampling", len(waiting)) as advance:
            for _, [chain] in tasks.as_finished([partial(remotely, [each]) for each in waiting]):
                known[chain.number] = chain
                advance(1)
                if watch:
                    watch(partial(joined, list))
    return joined(list)
