"""Arrays in temporary files, and ways to go through any array a run at a time.

A spooled array is an ordinary NumPy array, so any code can use it. Only code that goes by `runs`,
`spans` or `blocks` keeps it out of memory, since these let go of what has been read.
"""

import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import IO, Any
from weakref import WeakSet

import numpy as np

from zoo.errors import InputError

RUN = 2**20
"""About how many values are worked on at once."""

_maps: WeakSet[mmap.mmap] = WeakSet()


@contextmanager
def explained() -> Iterator[None]:
    """Turn a failure to write a temporary file into a plain message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot keep the corpus in the temporary folder: {error.strerror}. Set TMPDIR to a "
            "folder on a disk with more room."
        ) from None


def mapped(file: IO[bytes], dtype: Any) -> np.ndarray:
    """Return a file's content. The file has no name, and lasts as long as the array does."""
    with file:
        file.flush()
        if not file.seek(0, 2):
            return np.empty(0, dtype)
        _maps.add(content := mmap.mmap(file.fileno(), 0))
    return np.ndarray(len(content) // np.dtype(dtype).itemsize, dtype, content)


class Growing:
    """A flat array that is given in parts."""

    def __init__(self, dtype: Any, *, on_disk: bool):
        self.dtype = dtype
        self.parts = [np.empty(0, dtype)]
        with explained():
            self.file = tempfile.TemporaryFile() if on_disk else None  # noqa: SIM115

    def append(self, part: np.ndarray) -> None:
        part = np.ravel(np.asarray(part, self.dtype))
        if self.file is None:
            self.parts.append(part)
            return
        with explained():  # written, and not assigned to a map, which a full disk would crash
            self.file.write(part.data)

    def finished(self) -> np.ndarray:
        with explained():
            return mapped(self.file, self.dtype) if self.file else np.concatenate(self.parts)


def joined(parts: Iterable[np.ndarray], dtype: Any, *, on_disk: bool) -> np.ndarray:
    """Return the parts' values in one flat array."""
    whole = Growing(dtype, on_disk=on_disk)
    for part in parts:
        whole.append(part)
    return whole.finished()


def zeros(shape: tuple[int, ...], dtype: Any, *, on_disk: bool) -> np.ndarray:
    """Return an array of zeros, spooled or in memory."""
    if not on_disk:
        return np.zeros(shape, dtype)
    parts = (np.zeros(run.stop - run.start, dtype) for run in runs(math.prod(shape)))
    return joined(parts, dtype, on_disk=on_disk).reshape(shape)


def holds(array: Any) -> bool:
    """Say whether the array is spooled."""
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap) and array in _maps


def release() -> None:
    """Take every spooled array out of this process's memory. Its values stay in its file."""
    for content in list(_maps) if hasattr(mmap, "MADV_DONTNEED") else ():
        content.madvise(mmap.MADV_DONTNEED)


def _between(edges: Iterable[int]) -> Iterator[slice]:
    for start, stop in pairwise(edges):
        yield slice(start, stop)
        release()


def runs(rows: int, width: int = 1) -> Iterator[slice]:
    """Yield runs of rows that are that wide."""
    return _between([*range(0, rows, max(1, RUN // max(width, 1))), rows])


def taken(array: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return `array[places]`, a few at a time, since each read maps in the values around it."""
    return joined(
        (array[places[run]] for run in runs(len(places), 1024)), array.dtype, on_disk=False
    )


def spans(starts: np.ndarray, width: int = 1) -> Iterator[slice]:
    """Yield runs of rows that have values from these `starts`, and `width` more each."""
    running = starts + width * np.arange(len(starts))
    inner = np.searchsorted(running, np.arange(0, running[-1], RUN))
    return _between(np.union1d(inner, [len(starts) - 1]).tolist())


def blocks(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Yield indices that cover an array in the order of its values."""
    if (width := math.prod(shape[1:])) <= RUN:
        return ((run,) for run in runs(shape[0], width))
    return ((slice(at, at + 1), *rest) for at in range(shape[0]) for rest in blocks(shape[1:]))
