"""Which of a folder's files are its corpus."""

import re
from pathlib import Path

from zoo.contract.notes import quoting
from zoo.errors import InputError, legible, listed
from zoo.readers.tables.formats import suffix_of

_TEXT_SUFFIXES = {".txt", ".text", ".md", ""}
_NOT_A_DOCUMENT = re.compile("vocab|docword|readme|licen[cs]e", re.IGNORECASE)


def texts_in(folder: Path, notes: list[str]) -> dict[str, Path]:
    """Return the text files in a folder and below it, by name. Add a note on any other files."""
    files = _visible_files(folder)
    texts = _texts_among(files)
    if not texts:
        raise InputError(f"The folder {folder} holds no .txt files.")
    if others := sorted(files.keys() - texts.keys()):
        notes.append(quoting("Left out files that are not .txt or .md", f": {listed(others)}", "."))
    return texts


def chosen_over_texts(folder: Path, files_of_counts: list[Path]) -> Path | None:
    """Return the folder's file of counts, unless it has none, or has two or more documents."""
    if not files_of_counts:
        return None
    texts = _texts_among(_visible_files(folder))
    if sum(not _NOT_A_DOCUMENT.match(name) for name in texts) >= 2:
        return None
    if len(files_of_counts) > 1:
        names = listed(path.name for path in files_of_counts)
        raise InputError(f"Name one of the files of counts here: {names}.")
    return files_of_counts[0]


def _visible_files(folder: Path) -> dict[str, Path]:
    files = {}
    for path in sorted(folder.rglob("*")):
        within = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in within.parts):
            files[legible(within.as_posix())] = path
    return files


def _texts_among(files: dict[str, Path]) -> dict[str, Path]:
    return {name: path for name, path in files.items() if suffix_of(path) in _TEXT_SUFFIXES}
