"""Files that list words: vocabularies, and stop words."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from zoo.data.labels import clean
from zoo.errors import InputError, listed
from zoo.readers.tables.text import read_text

_GENSIM_LINE = re.compile(r"(?P<id>\d{1,9})\t(?P<word>[^\t]+)(\t\d+)?\s*")
_COUNT_AT_END = re.compile(r"\t\d+\s*$")
_COMMENT = re.compile(r"(^|(?<=\s))[|#].*|\|\s.*", re.MULTILINE)


def read_vocabulary(path: Path, encoding: str | None) -> tuple[str, ...]:
    """Return the words in order of id, from a file with a word a line or gensim's dictionary."""
    lines = read_text(path, encoding, hint=True).rstrip().split("\n")
    lines = _gensim_words(lines, path) or lines
    words = [clean(_COUNT_AT_END.sub("", line)) for line in lines]
    if "" in words:
        raise InputError(f"Line {words.index('') + 1} of {path} is blank, which would shift ids.")
    return distinct(words)


def _gensim_words(lines: list[str], path: Path) -> list[str]:
    """Return the words of lines of id, word and count, or nothing if the lines are not such."""
    body = lines[1:] if lines[0].strip().isdecimal() else lines  # under the number of documents
    matches = [_GENSIM_LINE.fullmatch(line) for line in body]
    if not matches or not all(matches):
        return []
    words = {int(match["id"]): match["word"] for match in matches if match}
    first_id = min(*words, 1)
    if sorted(words) != list(range(first_id, first_id + len(matches))):
        raise InputError(f"The ids in {path} have gaps or repeats, so some have no one word.")
    return [words[number] for number in sorted(words)]


def distinct(words: Iterable[str]) -> tuple[str, ...]:
    """Return a vocabulary, or refuse one that repeats a word."""
    index = pd.Index(words)
    if index.has_duplicates:
        raise InputError(f"The vocabulary repeats {listed(index[index.duplicated()])}.")
    return tuple(index)


def vocabulary_beside(path: Path) -> Path | None:
    """Return the vocabulary of a file of counts, if its folder has one under a usual name."""
    name = path.name.removesuffix(".gz")
    usual_names = [
        f"{Path(name).stem}.vocab",
        f"{name}.vocab",
        name.replace("docword", "vocab"),
        "vocab.txt",
    ]
    candidates = [path.with_name(usual) for usual in usual_names if usual != name]
    return next(filter(Path.is_file, candidates), None)


def read_stop_list(path: Path, encoding: str | None) -> str:
    """Return a file of stop words without its comments, which start at `|` (Snowball) or `#`."""
    return _COMMENT.sub("", read_text(path, encoding, hint=True))
