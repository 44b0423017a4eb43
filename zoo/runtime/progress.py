"""Progress for whoever is kept waiting: a bar on a terminal, and elsewhere occasional notices."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import Progress

console = Console(stderr=True)
_SECONDS_BEFORE_SHOWING = 0.5
_SECONDS_BETWEEN_REDRAWS = 0.1
_SECONDS_BEFORE_A_NOTICE = 5.0
_MOST_SECONDS_BETWEEN_NOTICES = 600.0
_LEAST_SECONDS_TO_ANNOUNCE = 10.0
_hidden = ContextVar("hidden", default=False)


@contextmanager
def hidden() -> Iterator[None]:
    """Show no progress within the block."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)


def is_shown() -> bool:
    """Say whether progress is being shown."""
    return not _hidden.get()


def _in_words(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"


def _announcer(description: str, total: float, deadline: float) -> Callable[[float], None]:
    """Return a function that counts the work done, and logs the time to go ever less often."""
    done = 0.0
    pause = _SECONDS_BEFORE_A_NOTICE
    due = time.monotonic() + pause
    first: tuple[float, float] | None = None

    def advance(amount: float) -> None:
        nonlocal done, pause, due, first
        done += amount
        now = time.monotonic()
        # The pace is taken from the end of the first piece of work, which may include compiling.
        first = first or (now, done)
        first_time, first_done = first
        if now < due or now - first_time < _SECONDS_BEFORE_A_NOTICE / 2 or done == first_done:
            return
        seconds = (total - done) * (now - first_time) / (done - first_done)
        if seconds >= _LEAST_SECONDS_TO_ANNOUNCE:
            limit = ", but --max-minutes will end it sooner" if now + seconds > deadline else ""
            logging.getLogger("zoo").warning(
                f"{description}: {done / total:.0%} done, about {_in_words(seconds)} to go{limit}."
            )
            pause = min(4 * pause, _MOST_SECONDS_BETWEEN_NOTICES)
            due = now + pause

    return advance


@contextmanager
def progress(
    description: str, total: float, deadline: float = math.inf
) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the progress by its argument.

    `deadline` is when the work will be stopped, by `time.monotonic`.
    """
    if is_shown() and not console.is_terminal:
        yield _announcer(description, total, deadline)
        return
    # No refresh thread: chains are forked while the bar is up.
    bar = Progress(
        console=console,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        disable=not is_shown(),
    )
    task = bar.add_task(description, total=total)
    redraw_at = time.monotonic() + _SECONDS_BEFORE_SHOWING

    def advance(amount: float) -> None:
        nonlocal redraw_at
        bar.advance(task, amount)
        if time.monotonic() > redraw_at:
            bar.start()
            bar.refresh()
            redraw_at = time.monotonic() + _SECONDS_BETWEEN_REDRAWS

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
