"""The formats of a corpus. To add one, add an entry to `FORMATS`, at the end of this file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from zoo.data.corpus import Corpus
from zoo.errors import legible
from zoo.readers.documents import count_files, counting, folders, lines, tables, word_lists
from zoo.readers.documents.source import Rereadable, Source
from zoo.readers.documents.word_counts import as_counts
from zoo.readers.tables.formats import suffix_of
from zoo.readers.tables.reader import OF_TABLES

_COLUMN_OPTIONS = (*OF_TABLES, "text_column", "id_column", "count_column")
_TABLE_OPTIONS = (*_COLUMN_OPTIONS, "transpose")
# A folder could have a note on the encoding of each of its files.
_MAX_NOTES_ON_FILES = 5


@dataclass(frozen=True)
class Format:
    """One way in which a corpus can come.

    Attributes
    ----------
    name
        What messages call it, as in "--sheet does not apply to NAME".
    recognises
        Says whether a source is in this format, given that it is in no earlier one.
    read
        Returns every word of the documents.
    refused_options
        The reader's options that cannot be obeyed in this format.
    file_names
        If one such file can be the corpus of a folder, patterns for its name.
    """

    name: str
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Corpus]
    refused_options: tuple[str, ...] = _TABLE_OPTIONS
    file_names: tuple[str, ...] = ()


def format_of(source: Source) -> Format:
    """Return the first of `FORMATS` that recognises the source."""
    return next(format for format in FORMATS if format.recognises(source))


def read(source: Source) -> Corpus:
    """Return every word of the documents, whatever their format."""
    if source.is_folder and (file := _file_of_counts_in(source)):
        source.notes.append(f"Of the folder's files, read {file.name}.")
        source = replace(source, given=file)
    format = format_of(source)
    corpus = format.read(source)
    if not source.is_new:
        source.reader.refuse_flags(format.name, *format.refused_options)
    notes = dict.fromkeys([*source.notes[:_MAX_NOTES_ON_FILES], *corpus.notes])
    return replace(corpus, notes=tuple(notes))


# Folders.


def _file_of_counts_in(folder: Source) -> Path | None:
    formats = [format for format in FORMATS if format.file_names]
    patterns = [pattern for format in formats for pattern in format.file_names]
    candidates = {path for pattern in patterns for path in folder.given.glob(pattern)}

    def holds_counts(path: Path) -> bool:
        file = replace(folder, given=path, fitted_words=None, notes=[])
        return any(format.recognises(file) for format in formats)

    return folders.chosen_over_texts(folder.given, sorted(filter(holds_counts, candidates)))


def _read_folder(source: Source) -> Corpus:
    files = folders.texts_in(source.given, source.notes)
    texts = Rereadable(partial(map, source.text_of, files.values()))
    return counting.from_texts(
        texts if source.on_disk else list(texts),
        "read as a document a file",
        list(files),
        on_disk=source.on_disk,
    )


# Counts.


def _file_of_counts(
    name: str,
    recognises: Callable[[Source], bool],
    parse: Callable[..., sparse.csr_array],
    file_names: tuple[str, ...],
) -> Format:
    """Return a format whose words are ids. `parse` is like the readers in `count_files`."""

    def read(source: Source) -> Corpus:
        reading = f"read as {name}"
        words = source.vocabulary or source.fitted_words
        if not source.vocabulary and (beside := word_lists.vocabulary_beside(source.given)):
            words = word_lists.read_vocabulary(beside, source.reader.encoding)
            reading += f" with the words in {legible(beside.name)}"
        transpose = bool(source.reader.transpose)
        n_words = len(words) if words and not transpose else None
        counts = parse(source.lines, n_words, on_disk=source.on_disk)
        return counting.from_counts(counts, words, reading, transpose=transpose)

    return Format(name, recognises, read, _COLUMN_OPTIONS, file_names)


def _has_suffix(*suffixes: str) -> Callable[[Source], bool]:
    return lambda source: source.is_text_file and suffix_of(source.given) in suffixes


def _is_matrix(source: Source) -> bool:
    is_array = isinstance(source.given, np.ndarray) and source.given.dtype.kind in "iuf"
    return is_array or sparse.issparse(source.given)


def _read_matrix(source: Source) -> Corpus:
    return counting.from_counts(
        as_counts(source.given),
        source.vocabulary or source.fitted_words,
        "given as counts",
        transpose=bool(source.reader.transpose),
    )


# Lines.


def _has_table_options(source: Source) -> bool:
    """Say whether the user gave an option that only a table could obey."""
    return not source.is_new and any(map(source.reader.applies_to_data, _TABLE_OPTIONS))


def _fields(source: Source, text: Iterable[str]) -> list[dict[str, str]]:
    may_ask = not source.is_new and not _has_table_options(source)
    return lines.as_records(
        list(text), source.flags.text_column, is_new=source.is_new, may_ask=may_ask
    )


def _has_fields(source: Source) -> bool:
    return source.is_text_file and bool(_fields(source, source.sample))


def _read_fields(source: Source) -> Corpus:
    return _read_table(replace(source, given=_fields(source, source.lines) or source.given))


def _is_lines(source: Source) -> bool:
    if not source.is_text_file:
        return False
    return not lines.have_columns(source.sample) and not _has_table_options(source)


def _read_lines(source: Source) -> Corpus:
    return counting.from_texts(source.lines, "read as a document a line", on_disk=source.on_disk)


# Tables.


def _is_table(source: Source) -> bool:
    given = source.given
    if isinstance(given, dict):  # any other dict holds documents by their labels
        return bool(source.flags.text_column) or "text" in given
    is_records = isinstance(given, list) and bool(given) and isinstance(given[0], dict)
    return is_records or isinstance(given, Path | pd.DataFrame)


def _read_table(source: Source) -> Corpus:
    table: Any = source.given
    if isinstance(table, dict):
        is_one_record = any(np.isscalar(value) for value in table.values())
        table = [table] if is_one_record else pd.DataFrame(table)
    reader = source.reader
    known_columns = [source.flags.text_column or "text"] if source.is_new else None
    grid = reader.grid_of(table, source.notes, known_columns)
    if grid.separator and reader.header is None and not grid.find(source.flags.text_column):
        tables.refuse_text_as_header(grid)
    return tables.from_table(grid, source.flags, is_oriented=reader.transpose is not None)


FORMATS = (
    Format("a folder", lambda source: source.is_folder, _read_folder),
    _file_of_counts(
        "Matrix Market",
        lambda source: count_files.is_matrix_market(source.start),
        count_files.read_matrix_market,
        file_names=("*.mtx", "*.mm"),
    ),
    _file_of_counts(
        "UCI bag-of-words",
        lambda source: count_files.is_uci(source.start),
        count_files.read_uci,
        file_names=("docword.*",),
    ),
    _file_of_counts(
        "LDA-C",
        lambda source: count_files.is_ldac(source.start),
        count_files.read_ldac,
        file_names=("*.dat", "*.ldac", "*.lda-c"),
    ),
    # A damaged file of counts is still known by its suffix, so that it is refused and not read as
    # text.
    _file_of_counts(
        "Matrix Market",
        _has_suffix(".mtx", ".mm"),
        count_files.read_matrix_market,
        file_names=("*.mtx", "*.mm"),
    ),
    _file_of_counts(
        "LDA-C",
        _has_suffix(".ldac", ".lda-c"),
        count_files.read_ldac,
        file_names=("*.ldac", "*.lda-c"),
    ),
    Format("MALLET's lines", _has_fields, _read_fields, refused_options=()),
    Format("lines of text", _is_lines, _read_lines),
    Format("a matrix", _is_matrix, _read_matrix, refused_options=_COLUMN_OPTIONS),
    Format("a table", _is_table, _read_table, refused_options=()),
    Format(
        "a list of documents", lambda source: True, lambda source: counting.from_items(source.given)
    ),
)
"""A source is in the first format that recognises it, so the specific come before the general."""
