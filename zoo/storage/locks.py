"""Locks that end with their process, and the clearing of what a killed writer left."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from zoo.errors import InputError

_HIDDEN_NAME = re.compile(r"\.zoo-[0-9a-f]{8,16}\.(lock|partial)")
_SECONDS_TO_WAIT = 1.0  # `_clear_abandoned` holds other writers' locks for a moment


def _remove(path: Path) -> None:
    with suppress(OSError):  # the folder may have become read-only
        path.unlink()


@contextmanager
def _holding(path: Path, seconds: float) -> Iterator[None]:
    """filelock keeps the lock from forked children, and never takes a removed file for a lock."""
    from filelock import FileLock

    with FileLock(path, timeout=seconds):
        try:
            yield
        finally:
            _remove(path)


@contextmanager
def _guarded(lock: Path, target: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            if lock.parent.is_dir():  # or filelock would make it
                stack.enter_context(_holding(lock, _SECONDS_TO_WAIT))
        except TimeoutError:
            raise InputError(
                f"Another run is writing {target}. Wait for it to end, or choose another name."
            ) from None
        except OSError:
            pass  # If the folder cannot be written, the write itself will say why.
        yield


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Keep other runs from this fit and its `.checkpoint`, or refuse if one has them already."""
    target = Path(os.path.realpath(str(path.expanduser()).removesuffix(".checkpoint")))
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    with _guarded(target.with_name(f".zoo-{digest}.lock"), path):
        yield


@contextmanager
def partial_file(target: Path) -> Iterator[Path]:
    """Yield a hidden name beside the target. If we are killed, the next writer there clears it."""
    _clear_abandoned(target.parent)
    partial = target.with_name(f".zoo-{secrets.token_hex(4)}.partial")
    with _guarded(partial.with_suffix(".lock"), target):
        try:
            yield partial
        finally:
            _remove(partial)


def _clear_abandoned(folder: Path) -> None:
    for path in list(folder.glob(".zoo-*")):
        if _HIDDEN_NAME.fullmatch(path.name):
            # A lock that can be had has no living owner.
            with suppress(TimeoutError, OSError), _holding(path.with_suffix(".lock"), seconds=0):
                _remove(path.with_suffix(".partial"))
