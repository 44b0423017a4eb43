"""Starts processes that do not run the user's script again, so it needs no `__main__` guard."""

import multiprocessing
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec

_lock = threading.Lock()
_replaced: list[ModuleSpec | None] = []


def forks() -> bool:
    """Whether fork is the start method in force. Asking leaves the user free to choose another."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    return (chosen or multiprocessing.get_all_start_methods()[0]) == "fork"


@contextmanager
def without_the_script() -> Iterator[None]:
    """Within the block, a new process skips the script, whichever library starts it.

    A spawned process first imports its parent's main module, unless that was run under the name
    `__main__`, as a folder's `__main__.py` is. So the script passes for one of those. Whatever it
    defines must then travel by value, as cloudpickle sends it.
    """
    script = sys.modules["__main__"]
    with _lock:  # blocks on several threads may end in any order
        _replaced.append(getattr(script, "__spec__", None))
        script.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        with _lock:
            script.__spec__ = _replaced.pop()
