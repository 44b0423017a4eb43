"""Tells the user, once, that the wait is for compiling. Workers leave that to their parent."""

import logging
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numba.core import event

logger = logging.getLogger("zoo.compiling")
_SECONDS_IN_A_MOMENT = 1.5
_seconds_so_far = 0.0
_parents_flag: Any = None


@cache
def _explain() -> None:
    """Say what the wait is, unless this process has already."""
    logger.warning(
        "Compiling the model for this machine, which can take half a minute. "
        "The result is kept, so later runs skip this."
    )


def report_to(flag: Any) -> None:
    """Have this worker raise a flag in shared memory, and say nothing itself."""
    global _parents_flag
    _parents_flag = flag


def explain_if_raised(flag: Any) -> None:
    """Speak for the workers that were given this flag."""
    if flag.value:
        _explain()


class _Clock(event.Listener):
    """Is read as each function in a kernel is compiled, which is often enough to need no thread."""

    def __init__(self) -> None:
        self.last_read = time.monotonic()

    def on_start(self, started: Any) -> None:
        pass

    def on_end(self, ended: Any) -> None:
        global _seconds_so_far
        now = time.monotonic()
        _seconds_so_far += now - self.last_read
        self.last_read = now
        if _seconds_so_far < _SECONDS_IN_A_MOMENT:
            return
        if _parents_flag is not None:
            _parents_flag.value = True
        elif multiprocessing.parent_process() is None:
            _explain()


@contextmanager
def explained() -> Iterator[None]:
    """Count whatever the block compiles towards the wait."""
    with event.install_listener("numba:compile", _Clock()):
        yield
