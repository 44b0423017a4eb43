"""Writing files so that a failure loses nothing."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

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
        """Return the path, or refuse it. Ask before the work is done as well as after."""
        path = self.path.expanduser()
        folder = path.absolute().parent
        if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(
                f"Cannot write {path}: it is a folder, or its folder is missing or read-only."
            )
        if not path.is_file():
            return path
        is_ours, real = self.kind.holds(path), path.resolve()
        for source in filter(Path.exists, self.inputs):
            if path.samefile(source) or (source.resolve() in real.parents and not is_ours):
                raise InputError(f"Writing {path} would overwrite an input. Choose another name.")
        is_as_long = content is not None and path.stat().st_size == len(content)
        if not (self.overwrite or is_ours or (is_as_long and path.read_bytes() == content)):
            unlike = f", and is not {self.kind.name}" * bool(self.kind.name)
            raise InputError(f"{path} exists{unlike}. Choose another name, or give --overwrite.")
        if is_ours and not self.overwrite and (objection := self.kind.objection(path)):
            raise InputError(f"{path} {objection}. Choose another name, or give --overwrite.")
        return path

    def write(self, content: bytes | memoryview) -> Path:
        """Write the file, and return its path."""
        _write_atomically(path := self.checked(content), content)
        return path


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


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell)
    return f"'{cell}" if is_formula else cell


def spreadsheet_csv(frame: pd.DataFrame) -> str:
    """CSV in which a label such as `=1+1` is text to a spreadsheet, not a formula."""
    frame = with_index_shown(frame).rename(columns=_inert)
    for position in range(frame.shape[1]):
        if not pd.api.types.is_numeric_dtype(cells := frame.iloc[:, position]):
            frame.isetitem(position, cells.map(_inert))
    return frame.to_csv(index=False, lineterminator="\n")


def with_index_shown(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index is part of a table; an unnamed one is not."""
    return frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
