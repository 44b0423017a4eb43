"""Takes Gibbs chains forward in rounds, so that they are equally long when the time is up."""

import time
from collections.abc import Iterator

from zoo.contract import Schedule

_MOST_GROWTH = 8


def rounds(schedule: Schedule, sweeps: int, deadline: float) -> Iterator[int]:
    """Yield the sweep at which each round ends, starting from `sweeps`. There is at least one.

    A round takes at most half of the time left, at the pace of the one before, or else one step:
    a sweep of the warm-up, or a draw.
    """
    steps = 1
    while sweeps < schedule.sweeps:
        began = time.monotonic()
        is_tuning = sweeps < schedule.tune
        step = 1 if is_tuning else schedule.thin
        end = schedule.tune if is_tuning else schedule.sweeps
        sweeps = min(sweeps + steps * step, end)
        yield sweeps
        now = time.monotonic()
        if now >= deadline:
            return
        growth = min(_MOST_GROWTH, (deadline - now) / 2 / max(now - began, 1e-6))
        # The pace of the warm-up says little about that of drawing.
        steps = 1 if sweeps == schedule.tune else max(1, int(steps * growth))
