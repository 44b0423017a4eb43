"""Explains the wait when a kernel is compiled, which happens once for each installation."""

import multiprocessing
from typing import Any

from numba.core import event

from zoo.cli.printing import notice


class _FirstCompilation(event.Listener):
    def __init__(self) -> None:
        self.unsaid = multiprocessing.Semaphore(1)  # shared with the chains that are forked

    def on_start(self, started: Any) -> None:
        is_ours = started.data["dispatcher"].py_func.__module__.startswith("zoo.")
        if is_ours and self.unsaid.acquire(block=False):
            notice("Compiling, which takes up to a minute the first time.", "dim")

    def on_end(self, ended: Any) -> None:
        pass


def explain_compiling() -> None:
    event.register("numba:compile", _FirstCompilation())
