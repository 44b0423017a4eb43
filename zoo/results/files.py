"""Writing files so that a failure loses nothing."""

import os
import re
import secrets
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from zoo.contract import Evidence
from zoo.data import datasets
from zoo.errors import InputError


def check_writable(out: str | os.PathLike[str], source: Any = None) -> Path:
    """Refuse before the work is done, not after. `source` is what the work will read."""
    path = Path(out).expanduser()
    if path.is_dir() or not (
        path.absolute().parent.is_dir() and os.access(path.absolute().parent, os.W_OK)
    ):
        raise InputError(
            f"Cannot write {path}: it is a folder, or its folder is missing or read-only."
        )
    if (
        isinstance(source := datasets.locate(source), Path)
        and path.exists()
        and path.samefile(source)
    ):
        raise InputError(f"Writing {path} would overwrite the data.")
    return path


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """After a crash or a full disk, `path` holds the old content or the new, whole."""
    target = path.expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not an ordinary file.")
    partial = target.with_name(f".zoo-{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        partial.unlink(missing_ok=True)


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell)
    return f"'{cell}" if is_formula else cell


def spreadsheet_csv(frame: pd.DataFrame) -> str:
    """CSV in which a label such as `=1+1` is text to a spreadsheet, not a formula."""
    frame = with_index_shown(frame).rename(columns=_inert)
    for position in reversed(range(frame.shape[1])):
        if pd.api.types.is_numeric_dtype(cells := frame.iloc[:, position]):
            continue
        if any(isinstance(cell, Evidence) for cell in cells):
            errors = [getattr(cell, "se", None) for cell in cells]
            frame.insert(position + 1, f"{cells.name}_se", errors)
            frame.isetitem(position, [getattr(cell, "value", None) for cell in cells])
        else:
            frame.isetitem(position, cells.map(_inert))
    return frame.to_csv(index=False, lineterminator="\n")


def with_index_shown(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index is part of a table; an unnamed one is not."""
    return frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
