"""Writing files so that a failure loses nothing."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from zoo.errors import InputError
from zoo.runtime import spool
from zoo.storage import locks


class Kind(NamedTuple):
    """A kind of file that we write."""

    name: str
    holds: Callable[[Path], bool]
    """Whether a file is one of this kind that we wrote."""
    objection: Callable[[Path], str] = lambda path: ""
    """Why such a file must be kept even so, in words that follow its name; empty if it need not."""


UNMARKED = Kind("", lambda path: False)
"""Tables and data, in which nothing tells ours from a user's."""


class Output(NamedTuple):
    """A file to write. This is the one rule on what may be replaced.

    An input never is. Without `overwrite`, only a file of the same kind that we wrote is, and
    only if the kind has no objection.
    """

    path: Path
    kind: Kind = UNMARKED
    overwrite: bool = False
    inputs: Sequence[Path] = ()

    def checked(self, content: bytes | memoryview | None = None) -> Path:
        """Return the path, or refuse it. Ask before the work is done as well as after.

        A file that already holds this very `content` may always be written again.
        """
        path = self.path.expanduser()
        folder = path.absolute().parent
        if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(
                f"Cannot write {path}: it is a folder, or its folder is missing or read-only."
            )
        if not path.is_file():
            return path
        is_ours = self.kind.holds(path)
        for source in filter(Path.exists, self.inputs):
            is_in_source = source.resolve() in path.resolve().parents
            if path.samefile(source) or (is_in_source and not is_ours):
                raise InputError(f"Writing {path} would overwrite an input. Choose another name.")
        if self.overwrite:
            return path
        if is_ours:
            objection = self.kind.objection(path)
        elif content is not None and _holds(path, content):
            objection = ""
        else:
            objection = f"exists, and is not {self.kind.name}" if self.kind.name else "exists"
        if objection:
            raise InputError(f"{path} {objection}. Choose another name, or give --overwrite.")
        return path

    def write(self, content: bytes | memoryview) -> Path:
        """Write the file, and return its path."""
        path = self.checked(content)
        _write_atomically(path, content)
        return path


def _holds(path: Path, content: bytes | memoryview) -> bool:
    return path.stat().st_size == len(content) and path.read_bytes() == content


def _write_atomically(path: Path, content: bytes | memoryview) -> None:
    """After a crash or a full disk, `path` holds the old content or the new, whole."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not an ordinary file.")
    try:
        with locks.partial_file(target) as partial:
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                for run in spool.runs(len(content)):
                    file.write(content[run])
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
