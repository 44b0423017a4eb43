"""What is to be read as documents, with all that a format needs to recognise it and read it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from zoo.readers.documents.tables import ColumnFlags
from zoo.readers.tables.formats import TABLES, suffix_of
from zoo.readers.tables.reader import TableReader
from zoo.readers.tables.text import read_lines, read_text

_LARGE_BYTES = 10_000_000
_CHARACTERS_SNIFFED = 1_000_000


@dataclass(frozen=True)
class Rereadable:
    """Texts that are read afresh each time that they are gone through, and so are never held."""

    read: Callable[[], Iterator[str]]

    def __iter__(self) -> Iterator[str]:
        return self.read()


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """A user's documents, not yet read.

    Attributes
    ----------
    given
        A path, or an object in memory. A JSON or Parquet file has been loaded already.
    reader, flags
        The `CorpusReader` whose options apply, and those of them that name columns.
    vocabulary
        The user's words for the ids of counts.
    fitted_words
        If these are new documents for a fit, the fit's words for those ids.
    on_disk
        Whether the corpus is to be kept out of memory.
    notes
        What has been assumed so far. Reading adds to it.
    """

    given: Any
    reader: TableReader
    flags: ColumnFlags = field(default_factory=ColumnFlags)
    vocabulary: tuple[str, ...] | None = None
    fitted_words: tuple[str, ...] | None = None
    on_disk: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def is_new(self) -> bool:
        """Whether these are new documents, to which the fit's flags apply only where they can."""
        return self.fitted_words is not None

    @property
    def is_folder(self) -> bool:
        return isinstance(self.given, Path) and self.given.is_dir()

    @property
    def is_text_file(self) -> bool:
        """Whether it is a file that no suffix marks as a table. Only such a file has `lines`."""
        is_file = isinstance(self.given, Path) and not self.is_folder
        return is_file and suffix_of(self.given) not in TABLES

    def text_of(self, path: Path) -> str:
        """Return the text of a file, in the reader's encoding."""
        return read_text(path, self.reader.encoding, self.notes, hint=self.is_new)

    @cached_property
    def lines(self) -> Iterable[str]:
        """Every line. A large file that is to be kept out of memory is read afresh each time."""
        if self.on_disk and self.given.stat().st_size > _LARGE_BYTES:
            return Rereadable(partial(read_lines, self.given, self.reader.encoding))
        return self.text_of(self.given).rstrip().split("\n")

    @cached_property
    def sample(self) -> list[str]:
        """The lines to judge the format by: all if they are in memory, or else the first."""
        return self.lines if isinstance(self.lines, list) else _first(self.lines)

    @cached_property
    def start(self) -> str:
        """How a text file begins, after any blank space. It is empty for any other source."""
        return "\n".join(_first(self.sample))[:10_000].lstrip() if self.is_text_file else ""


def _first(lines: Iterable[str]) -> list[str]:
    first = []
    characters = 0
    for line in lines:
        first.append(line)
        characters += len(line) + 1
        if characters > _CHARACTERS_SNIFFED and len(first) > 2:
            break
    return first
