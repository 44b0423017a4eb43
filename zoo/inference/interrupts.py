"""Gets Ctrl-C past the libraries that would swallow it."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Interrupted(BaseException):
    """Ctrl-C, under a name that PyMC does not catch: it would go on to the next chain."""


@contextmanager
def passing_on_ctrl_c() -> Iterator[None]:
    """Within the block, Ctrl-C gets past PyMC and reaches the caller as `KeyboardInterrupt`."""

    def interrupt(*_: Any) -> None:
        # PyMC's forked chains inherit this handler, and end quietly only on the usual exception.
        raise Interrupted if os.getpid() == parent else KeyboardInterrupt

    parent = os.getpid()
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except Interrupted:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def recovering_ctrl_c() -> Iterator[None]:
    """Raise, at the end of the block, a Ctrl-C that landed in a finaliser.

    Python only prints an exception that is raised in one, and h5py runs a great many.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual_hook = sys.unraisablehook
    was_pressed = False

    def hook(unraisable: Any) -> None:
        nonlocal was_pressed
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            was_pressed = True
        else:
            usual_hook(unraisable)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
    if was_pressed:
        raise KeyboardInterrupt
