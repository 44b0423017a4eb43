"""Chooses the reader for a corpus: a folder, lines, a table, a file of counts, or a list."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from zoo.data.corpus import Corpus
from zoo.data.counts import numbered
from zoo.data.labels import clean
from zoo.errors import InputError, legible, listed
from zoo.options import option
from zoo.readers.covariates.carrying import CarryOptions
from zoo.readers.documents import counting, tables, word_counts
from zoo.readers.tables import grids
from zoo.readers.tables.cells import series_of, word_count
from zoo.readers.tables.reader import OF_TABLES
from zoo.runtime.notes import quoting

type Words = tuple[str, ...] | None

_COUNT_FILES = ("*.dat", "*.ldac", "*.lda-c", "*.mtx", "*.mm", "docword.*")
_TEXT_SUFFIXES = {".txt", ".text", ".md", ""}
_OF_COLUMNS = (*OF_TABLES, "text_column", "id_column", "count_column")
_LARGE_BYTES, _CHARACTERS_SNIFFED = 10_000_000, 1_000_000


@dataclass(frozen=True)
class _Again:
    """Texts that are read afresh each time that they are gone through."""

    texts: Callable[[], Iterator[str]]

    def __iter__(self) -> Iterator[str]:
        return self.texts()


class _Lines(NamedTuple):
    every: Iterable[str]
    first: list[str]
    """All of them, unless the file is read a run at a time."""
    format: str | None


def _first(lines: Iterable[str]) -> list[str]:
    """Return enough lines to tell the format by."""
    found, size = [], 0
    for line in lines:
        found.append(line)
        if (size := size + len(line) + 1) > _CHARACTERS_SNIFFED and len(found) > 2:
            break
    return found


@dataclass(frozen=True, kw_only=True)
class DocumentReader(CarryOptions):
    text_column: str | None = option(None, "The column or field with the text.", metavar="NAME")
    id_column: str | None = option(None, "The column that names the documents.", metavar="NAME")
    count_column: str | None = option(None, "The counts of a tidy table.", metavar="NAME")

    def naming_columns(self) -> tuple[str | None, ...]:
        return (self.id_column,)

    def read_documents(
        self, source: Any, words: Words, fitted: Words = None, on_disk: bool = False
    ) -> Corpus:
        """Return every word of the documents. `words` name ids; `fitted` marks new documents.

        With `on_disk`, a folder or a large file of lines is never in memory all at once.
        """
        notes: list[str] = []
        is_new = fitted is not None

        def text_of(path: Path) -> str:
            return grids.read_text(path, self.encoding, notes, is_new)

        from_texts = partial(counting.from_texts, on_disk=on_disk)

        def taken(what: str, corpus: Corpus, *also: str) -> Corpus:
            self.refuse_flags(what, *([] if is_new else [*_OF_COLUMNS, *also]))
            return replace(corpus, notes=tuple(dict.fromkeys([*notes[:5], *corpus.notes])))

        source = self.loaded(source, notes, is_new)
        if isinstance(source, Path) and source.is_dir():
            files = _files_in(source, notes, lambda path: self._lines(path, [], on_disk).format)
            if isinstance(files, dict):
                texts = _Again(partial(map, text_of, files.values()))
                corpus = from_texts(
                    texts if on_disk else list(texts), "read as a document a file", list(files)
                )
                return taken("a folder", corpus, "transpose")
            source = files
        if isinstance(source, Path) and grids.suffix_of(source) not in grids.TABLES:
            lines, first, format = self._lines(source, notes, on_disk, is_new)
            if format:
                beside = None if words else word_counts.vocabulary_beside(source)
                words = word_counts.word_list(beside, self.encoding) if beside else words or fitted
                width = len(words) if words and not self.transpose else None
                counts = word_counts.read_counts(lines, format, width, on_disk)
                named = f" with the words in {legible(beside.name)}" if beside else ""
                return taken(format, self._from_counts(counts, words, f"read as {format}{named}"))
            if fields := self._fields(first, is_new):
                source = fields if first is lines else self._fields(list(lines), is_new) or source
            elif not _has_columns(first) and (is_new or not self._names_columns()):
                corpus = from_texts(lines, "read as a document a line")
                return taken("lines of text", corpus, "transpose")
        is_array = isinstance(source, np.ndarray) and source.dtype.kind in "iuf"
        if is_array or sparse.issparse(source):
            counts = word_counts.as_counts(source)
            return taken("a matrix", self._from_counts(counts, words or fitted, "given as counts"))
        if isinstance(source, dict) and (self.text_column or "text" in source):
            is_record = any(np.isscalar(value) for value in source.values())
            source = [source] if is_record else pd.DataFrame(source)
        is_records = isinstance(source, list) and source and isinstance(source[0], dict)
        if not (is_records or isinstance(source, Path | pd.DataFrame)):
            return taken("a list of documents", _from_items(source), "transpose")
        grid = self.grid_of(source, notes, [self.text_column or "text"] if is_new else None)
        if grid.separator and self.header is None and not grid.find(self.text_column):
            tables.refuse_text_as_header(grid)
        columns = self.text_column, self.id_column, self.count_column
        return tables.from_table(grid, *columns, is_oriented=self.transpose is not None)

    def _lines(self, path: Path, notes: list[str], on_disk: bool, is_new: bool = False) -> _Lines:
        lines: Iterable[str] = _Again(partial(grids.read_lines, path, self.encoding))
        if on_disk and path.stat().st_size > _LARGE_BYTES:
            first = _first(lines)
        else:
            lines = first = grids.read_text(path, self.encoding, notes, is_new).rstrip().split("\n")
        return _Lines(lines, first, word_counts.format_of(path, "\n".join(_first(first))))

    def _names_columns(self) -> bool:
        return any(self.applies_to_data(name) for name in (*_OF_COLUMNS, "transpose"))

    def _fields(self, lines: list[str], is_new: bool) -> list[dict[str, str]]:
        """MALLET's lines, `name label text` with spaces between them, as records."""
        rows = [line.split(maxsplit=2) for line in lines if line.strip()]
        if len(rows) < 2 or any(len(row) < 3 for row in rows) or any("\t" in x for x in lines):
            return []
        ids = {row[0] for row in rows}
        series, *other_series = {series_of(name) for name in ids}
        is_named = len(ids) == len(rows) and not other_series and word_count(series) > 0
        is_named = is_named and len(series) > 1 and series_of(rows[0][1]) != series
        if self.text_column in ("1", "2", "3") and (is_named or not is_new):
            split = (line.split(maxsplit=int(self.text_column) - 1) for line in lines)
            return [dict(zip("123", fields, strict=False)) for fields in split]
        if is_named and not is_new and not self._names_columns():
            raise InputError(
                f"Each line starts with a name, such as {rows[0][0]!r}. Give --text-column 3 if a "
                "label and the text follow, as for MALLET; 2 if the text does; or 1 if it is text."
            )
        return []

    def _from_counts(self, counts: sparse.csr_array, words: Words, reading: str) -> Corpus:
        counts = word_counts.as_counts(counts.T) if self.transpose else counts
        if words and len(words) != counts.shape[1]:
            raise InputError(
                f"The counts have {counts.shape[1]} words, the vocabulary {len(words)}. If each "
                "row is a word, give --transpose."
            )
        words = words or numbered(counts.shape[1], "w")
        rows = numbered(counts.shape[0])
        return Corpus(counts=counts, documents=rows, words=words, reading=reading)


def _has_columns(lines: list[str]) -> bool:
    """Whether most lines have an id or a label, set off by a tab or as in `doc1,text`."""
    lines = [line.strip() for line in lines[: grids.ROWS_TO_SNIFF] if line.strip()]
    found = [x for x in lines if re.search(r"^[^ \t]+ ?\t|\t[^ \t]+$|^[\w.-]*\d[,;][^\s\d]", x)]
    is_mixed = any(re.search(r" |(^|\t)\d+(\t|$)", line) for line in found)  # not only tokens
    return is_mixed and len(found) >= max(2, len(lines) / 2)


def _files_in(
    folder: Path, notes: list[str], holds_counts: Callable[[Path], Any]
) -> dict[str, Path] | Path:
    """The folder's texts by name or, if it is not a folder of texts, its one file of counts."""
    files = {
        legible(path.relative_to(folder).as_posix()): path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    }
    texts = {name: path for name, path in files.items() if grids.suffix_of(path) in _TEXT_SUFFIXES}
    found = {path for pattern in _COUNT_FILES for path in folder.glob(pattern)}
    counts = sorted(path for path in found if holds_counts(path))
    prose = [name for name in texts if not re.match("(?i)vocab|docword|readme|licen[cs]e", name)]
    if len(counts) > 1 and len(prose) < 2:
        raise InputError(f"Name one of the files of counts here: {listed(p.name for p in counts)}.")
    if counts and len(prose) < 2:
        notes.append(f"Of the folder's files, read {counts[0].name}.")
        return counts[0]
    if not texts:
        raise InputError(f"The folder {folder} holds no .txt files.")
    if others := sorted(files.keys() - texts.keys()):
        notes.append(quoting("Left out files that are not .txt or .md", f": {listed(others)}", "."))
    return texts


def _from_items(source: Any) -> Corpus:
    labels = [clean(label) for label in source] if isinstance(source, dict) else ()
    source = source.values() if isinstance(source, dict) else source
    items = list(source) if isinstance(source, Iterable) and not np.isscalar(source) else [source]
    absent = [
        item is None or item is pd.NA or (isinstance(item, float) and item != item)
        for item in items
    ]
    items = ["" if gap else item for item, gap in zip(items, absent, strict=True)]
    if all(isinstance(item, str) for item in items):
        return counting.from_texts(items, "given as texts", labels)
    for item in items:
        is_list = isinstance(item, list | tuple | np.ndarray) or item == ""
        if not is_list or not all(isinstance(token, str) for token in item):
            raise InputError("Give texts, lists of words, or counts as an array or sparse matrix.")
    corpus = counting.from_tokens((filter(None, map(clean, d)) for d in items), "given as tokens")
    return replace(corpus, documents=tuple(labels) or corpus.documents)
