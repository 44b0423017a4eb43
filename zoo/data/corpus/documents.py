"""Documents as text or tokens: from folders, lines, tables and JSON Lines, to counts of words."""

import json
from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from zoo.data.corpus.corpus import Corpus
from zoo.data.corpus.word_counts import as_counts
from zoo.data.corpus.words import splitter_for
from zoo.data.counts.counts import numbered
from zoo.data.tables.grids import Grid, read_text
from zoo.errors import InputError, listed, unknown

_TEXT_NAMES = ("text", "body", "content", "document", "abstract")
_TEXT_SUFFIXES = {".txt", ".text", ".md", ""}
_EXCERPT_LENGTH = 300


def counted(documents: Iterable[Iterable[str]]) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """Return the counts by document and word, and the words in alphabetical order."""
    ids: dict[str, int] = {}
    tokens, starts = array("i"), [0]
    for document in documents:
        tokens.extend(ids.setdefault(word, len(ids)) for word in document)
        starts.append(len(tokens))
    words = sorted(ids)
    ranks = np.argsort([ids[word] for word in words])
    cells = np.ones(len(tokens), np.int32), ranks[np.asarray(tokens)], starts
    return as_counts(sparse.csr_array(cells, (len(starts) - 1, len(words)))), tuple(words)


def excerpt(text: str) -> str:
    start = " ".join(text[:_EXCERPT_LENGTH].replace("\0", " ").split())
    return start.encode(errors="replace").decode()


def from_tokens(documents: Iterable[Iterable[str]], reading: str) -> Corpus:
    texts = tuple(map(tuple, documents))
    counts, words = counted(texts)
    labels = numbered(len(texts))
    return Corpus(counts=counts, documents=labels, words=words, texts=texts, reading=reading)


def from_texts(
    texts: Sequence[str], reading: str, labels: Sequence[str] = (), notes: Sequence[str] = ()
) -> Corpus:
    counts, words = counted(map(splitter_for(texts), texts))
    return Corpus(
        counts=counts,
        documents=tuple(labels) or numbered(len(texts)),
        words=words,
        texts=tuple(texts),
        excerpts=tuple(map(excerpt, texts)),
        reading=reading,
        notes=tuple(notes),
    )


def from_lines(text: str) -> Corpus:
    """Blank lines are empty documents, so that a document's number is its line's."""
    return from_texts(text.rstrip().split("\n"), "read as a document a line")


def from_folder(folder: Path) -> Corpus:
    files = {
        path.relative_to(folder).as_posix(): path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    }
    labels = [name for name, path in files.items() if path.suffix.lower() in _TEXT_SUFFIXES]
    if not labels:
        raise InputError(f"The folder {folder} holds no .txt files.")
    others = sorted(files.keys() - labels)
    notes = [f"Left out files that are not .txt or .md: {listed(others)}."] if others else []
    texts = [read_text(files[name]) for name in labels]
    return from_texts(texts, "read as a document a file", labels, notes)


def _text_field(lengths: dict[str, float], wanted: str | None) -> str:
    """The field asked for; or one with a usual name; or one far longer than the rest."""
    by_name = {name.casefold(): name for name in lengths}
    if wanted is not None:
        if wanted.casefold() not in by_name:
            raise unknown("column", wanted, lengths)
        return wanted if wanted in lengths else by_name[wanted.casefold()]
    longest, *others = sorted(lengths, key=lengths.__getitem__, reverse=True)
    if "text" in by_name:
        return by_name["text"]
    if longest.casefold() in _TEXT_NAMES or not others or lengths[longest] > 2 * lengths[others[0]]:
        return longest
    raise InputError(f"Which of {listed(lengths)} holds the text? Give --text-column.")


def _labels(values: Sequence[str]) -> Sequence[str]:
    return values if all(values) and len(set(values)) == len(values) else ()


def from_grid(grid: Grid, wanted: str | None) -> Corpus:
    lengths = {column.name: float(sum(map(len, column.cells))) for column in grid.columns}
    column = grid.column(_text_field(lengths, wanted))
    if wanted is None and grid.separator and len(column.name.split()) > 2:
        raise InputError("The first row looks like a document. Add a header, such as: text")
    first = grid.columns[0]
    labels = () if first is column or not (first.name or grid.has_index) else list(first.cells)
    reading = f"read from the column {column.name!r}"
    return from_texts(list(column.cells), reading, _labels(labels), grid.notes)


def from_json_lines(text: str, wanted: str | None) -> Corpus:
    records = {}
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            if line.strip():
                records[number] = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"Line {number} is not one JSON object: {error}") from None
        if not isinstance(records.get(number, {}), dict):
            raise InputError(f"Line {number} is not one JSON object.")
    lengths: dict[str, float] = {}
    for record in records.values():
        for name, value in record.items():
            if isinstance(value, str):
                lengths[name] = lengths.get(name, 0) + len(value)
    if not lengths:
        raise InputError("No line has a field that holds text.")
    field = _text_field(lengths, wanted)
    for number, record in records.items():
        if field not in record or not isinstance(record[field], str | None):
            raise InputError(f"Line {number} has no text in {field!r}.")
    texts = [record[field] or "" for record in records.values()]
    labels = [str(record.get("id", "")) for record in records.values()]
    return from_texts(texts, f"read from the field {field!r}", _labels(labels))
