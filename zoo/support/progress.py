"""Progress bars on standard error, shown only to a person who is kept waiting."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import Progress

console = Console(stderr=True)
_SECONDS_BEFORE_SHOWING = 0.5
_SECONDS_BETWEEN_REDRAWS = 0.1
_hidden = ContextVar("hidden", default=False)


@contextmanager
def hidden() -> Iterator[None]:
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar by its argument."""
    # No refresh thread: chains are forked while the bar is up.
    bar = Progress(
        console=console,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        disable=_hidden.get() or not console.is_terminal,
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
