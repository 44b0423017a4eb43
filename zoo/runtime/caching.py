"""Keeps Numba's compiled code, ours and PyTensor's, so that a bad file costs only a compilation.

Numba's own cache looks at a function's file alone, so it would go on running a kernel whose callees
in other files have changed. It also trusts its files, and writes an index apart from the code that
the index names. Here one file holds one compiled signature, with a checksum, and there is no index.
"""

import glob
import hashlib
import inspect
import pickle
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.types.containers import BaseTuple

from zoo.runtime import folders
from zoo.runtime.sources import PACKAGE, fingerprint

_CHECKSUM_BYTES = 32
_MOST_SECONDS_TO_WAIT = 90
"""For another process that is compiling the same function, since it may have been suspended."""


def _checksum(content: bytes) -> bytes:
    """Another release of Numba fails it too, so never unpickles what it cannot read."""
    return hashlib.sha256(numba.__version__.encode() + content).digest()


def _described(part: Any) -> str:
    """Numba's name for a named tuple omits its fields, whose order is compiled in."""
    if isinstance(part, tuple | BaseTuple):
        return f"{getattr(part, 'fields', '')}({', '.join(map(_described, part))})"
    return str(part)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock

    with FileLock(path, timeout=_MOST_SECONDS_TO_WAIT):
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


class _Files:
    """One function's compiled signatures. It stands in for Numba's `IndexDataCacheFile`."""

    def __init__(self, folder: Path, function: str):
        self.folder = folder
        self.function = function

    def _path(self, key: Any) -> Path:
        signature = hashlib.sha256(f"{key}{_described(key)}".encode()).hexdigest()[:16]
        return self.folder / f"{self.function}.{signature}.nbc"

    def load(self, key: Any) -> Any:
        stored = self._path(key).read_bytes()
        content = stored[_CHECKSUM_BYTES:]
        if stored[:_CHECKSUM_BYTES] != _checksum(content):
            return None
        try:
            stored_key, code = pickle.loads(content)
        except Exception:  # it may name a class that has since been moved, renamed or changed
            return None
        return code if stored_key == key else None

    def save(self, key: Any, code: Any) -> None:
        content = serialize.dumps((key, code))
        path = self._path(key)
        unfinished = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}")
        try:
            unfinished.write_bytes(_checksum(content) + content)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)

    def flush(self) -> None:
        for path in self.folder.glob(f"{glob.escape(self.function)}.*.nbc"):
            path.unlink(missing_ok=True)


class _OurFiles(_Files):
    """Their names hold the fingerprint of the source, so other source never finds them."""

    def __init__(self, folder: Path, function: str, module: Path):
        self.module = module.stem
        self.fingerprint = fingerprint(module)
        self.locks: ExitStack | None = None
        super().__init__(folder, f"{function}.{self.fingerprint}")

    def load(self, key: Any) -> Any:
        path = self._path(key)
        if self.locks is not None and not path.exists():
            with suppress(OSError):  # a timeout too: without the lock, work is merely repeated
                self.locks.enter_context(_locked(path.with_suffix(".lock")))
        return super().load(key)

    def save(self, key: Any, code: Any) -> None:
        for path in self.folder.glob(f"{self.module}.*.nb[ci]*"):
            if self.fingerprint not in path.name:
                with suppress(OSError):
                    path.unlink()
        super().save(key, code)


class _Temporary(caching.InTreeCacheLocator):
    """The last resort where no cache folder can be written, which lasts for one process."""

    @classmethod
    def from_function(cls, function: Any, file: str) -> Any:
        return super().from_function(function, file) if PACKAGE in Path(file).parents else None

    def get_cache_path(self) -> str:
        return str(folders.scratch() / self.get_suitable_cache_subpath(self._py_file))


def is_ours(function: Any) -> bool:
    """Say whether a compiled function is one of this package's that are cached."""
    return isinstance(getattr(function._cache, "_cache_file", None), _OurFiles)


@contextmanager
def taking_turns(function: Any) -> Iterator[None]:
    """Within the block, one process compiles this function of ours, and others wait to load it."""
    files = function._cache._cache_file
    with ExitStack() as files.locks:
        try:
            yield
        finally:
            files.locks = None


@cache
def install() -> None:
    """Take over the caches of our functions and PyTensor's. Other packages keep Numba's own."""
    numbas_init = caching.Cache.__init__

    def init(self: Any, function: Any) -> None:
        numbas_init(self, function)
        module = Path(inspect.getfile(function))
        folder = Path(self.cache_path)
        if PACKAGE in module.parents:
            self._cache_file = _OurFiles(folder, self._impl.filename_base, module)
        elif type(self._impl.locator).__module__.startswith("pytensor."):
            self._cache_file = _Files(folder, self._impl.filename_base)
        else:
            return
        # Numba loads and saves within this. A missing file or a full disk is no reason to stop.
        self._guard_against_spurious_io_errors = partial(suppress, OSError)

    caching.Cache.__init__ = init
    caching.CacheImpl._locator_classes.append(_Temporary)
