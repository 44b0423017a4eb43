"""Keys Numba's cache on all the source that a kernel is built from.

Numba looks at a function's own file alone, so after an upgrade it would go on running a kernel
whose callees in other files have changed.
"""

import atexit
import hashlib
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(
    r"^from zoo\.((?:blocks|distributions|models)[\w.]*) import (\([^)]*|.*)", re.M
)


@cache
def _imported_by(path: Path) -> list[Path]:
    found = []
    for module, names in _IMPORT.findall(path.read_text(encoding="utf-8")):
        place = _PACKAGE.joinpath(*module.split("."))
        found += [place, *(place / name for name in re.findall(r"\w+", names))]
    return [file for place in found if (file := place.with_suffix(".py")).is_file()]


@cache
def fingerprint(path: Path) -> bytes:
    """Return a hash of a module and of all the array code that it imports, however indirectly."""
    files = [path]
    for file in files:
        files += [other for other in dict.fromkeys(_imported_by(file)) if other not in files]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class _Ours:
    _py_file: str

    @classmethod
    def from_function(cls, function: Any, file: str) -> Any:
        is_ours = _PACKAGE in Path(file).parents
        return super().from_function(function, file) if is_ours else None  # type: ignore[misc]

    def get_source_stamp(self) -> bytes:
        return fingerprint(Path(self._py_file))


@cache
def _scratch() -> str:
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="zoo-"), ignore_errors=True)
    return folder


class _Temporary(caching.InTreeCacheLocator):
    """The last resort where no cache folder can be written, which lasts for one process."""

    def get_cache_path(self) -> str:
        return str(Path(_scratch(), self.get_suitable_cache_subpath(self._py_file)))


def install() -> None:
    """Put our locators before Numba's own. They answer for this package's functions alone."""
    kinds = (
        caching.UserProvidedCacheLocator,
        caching.InTreeCacheLocator,
        caching.UserWideCacheLocator,
    )
    ours = [type(kind.__name__, (_Ours, kind), {}) for kind in (*kinds, _Temporary)]
    caching.CacheImpl._locator_classes[:0] = ours
