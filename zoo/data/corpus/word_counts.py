"""Files of word counts: LDA-C, UCI bag-of-words and Matrix Market, and the words that name their ids."""

import io
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from zoo.data.tables.cells import clean
from zoo.data.tables.grids import read_text, suffix_of
from zoo.errors import InputError, listed

MAX_TOKENS = 500_000_000
_MAX_SIDE = 10_000_000
_SUFFIXES = {".ldac": "LDA-C", ".lda-c": "LDA-C", ".mtx": "Matrix Market", ".mm": "Matrix Market"}

type Lines = Iterator[tuple[int, list[str]]]


def format_of(path: Path, text: str) -> str | None:
    """The format of a file of counts, or None for any other file."""
    start = text[:10_000].lstrip()
    if start.lower().startswith("%%matrixmarket"):
        return "Matrix Market"
    if re.match(r"(\d+[ \t]*\n\s*){3}\d+[ \t]+\d+[ \t]+\S+", start):
        return "UCI bag-of-words"
    if re.match(r"(0\s*\n\s*)*\d+([ \t]+\d+:\S+)+[ \t]*(\n|$)", start):
        return "LDA-C"
    return _SUFFIXES.get(suffix_of(path))


def read_counts(text: str, format: str, width: int | None) -> sparse.csr_array:
    """`width` is the size of the vocabulary, if there is one."""
    lines = ((n, fields) for n, line in enumerate(io.StringIO(text), 1) if (fields := line.split()))
    if format == "LDA-C":
        return _ldac(lines, width)
    if format == "UCI bag-of-words":
        return _coordinates([(n, fields[0]) for n, fields in islice(lines, 3)], lines, width)
    if not re.match(
        r"\s*%%matrixmarket\s+matrix\s+coordinate\s+(integer|real)\s+general", text, re.I
    ):
        try:  # dense, symmetric and pattern matrices are rare and small
            return as_counts(scipy.io.mmread(io.StringIO(text.lstrip()), spmatrix=False))
        except ValueError as error:
            raise InputError(f"Cannot read this as Matrix Market: {error}") from None
    body = (line for line in lines if not line[1][0].startswith("%"))
    line, sizes = next(body, (1, []))
    if len(sizes) != 3:
        raise InputError(f"Line {line}: expected the numbers of documents, words and entries.")
    return _coordinates([(line, size) for size in sizes], body, width)


def word_list(path: Path, encoding: str | None) -> tuple[str, ...]:
    """Return a vocabulary in order of id: a word a line, or gensim's lines of id, word and count."""
    lines = read_text(path, encoding, hint=True).rstrip().split("\n")
    body = lines[lines[0].strip().isdecimal() :]
    rows = [re.fullmatch(r"(\d{1,9})\t([^\t]+)(\t\d+)?\s*", line) for line in body]
    if rows and all(rows):
        by_id = {int(row[1]): row[2] for row in rows if row}
        if sorted(by_id) != list(range(min(*by_id, 1), min(*by_id, 1) + len(rows))):
            raise InputError(f"The ids in {path} have gaps or repeats, so some have no one word.")
        lines = [by_id[number] for number in sorted(by_id)]
    words = [clean(re.sub(r"\t\d+\s*$", "", line)) for line in lines]
    if "" in words:
        raise InputError(f"Line {words.index('') + 1} of {path} is blank, which would shift ids.")
    return distinct(words)


def distinct(words: Iterable[str]) -> tuple[str, ...]:
    index = pd.Index(words)
    if index.has_duplicates:
        raise InputError(f"The vocabulary repeats {listed(index[index.duplicated()])}.")
    return tuple(index)


def vocabulary_beside(path: Path) -> Path | None:
    name = path.name.removesuffix(".gz")
    names = [f"{Path(name).stem}.vocab", f"{name}.vocab", name.replace("docword", "vocab")]
    found = [path.with_name(each) for each in [*names, "vocab.txt"] if each != name]
    return next(filter(Path.is_file, found), None)


def stop_list(path: Path, encoding: str | None) -> str:
    """Return a file of stop words without its comments, which start at `|` (Snowball) or `#`."""
    return re.sub(r"(?m)(^|(?<=\s))[|#].*|\|\s.*", "", read_text(path, encoding, hint=True))


def as_counts(matrix: Any) -> sparse.csr_array:
    if matrix.ndim != 2 or max(matrix.shape) > _MAX_SIDE:
        raise InputError(f"Counts must be documents by words, at most {_MAX_SIDE:,} of each.")
    matrix = sparse.csr_array(matrix)
    values = matrix.data.astype(float)
    if not (np.isfinite(values).all() and (values >= 0).all() and (values % 1 == 0).all()):
        raise InputError("Word counts must be whole numbers, 0 or more; tf-idf weights are not.")
    if values.sum() > MAX_TOKENS:
        raise InputError(f"The corpus is over the limit of {MAX_TOKENS:,} tokens.")
    matrix = matrix.astype(np.int64)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _whole(text: str, line: int, what: str, least: int, most: int) -> int:
    try:
        value = float(text)
    except ValueError:
        value = np.nan
    if not (least <= value <= most and value.is_integer()):
        raise InputError(
            f"Line {line}: {what} is {text!r}, not a whole number {least} to {most:,}."
        )
    return int(value)


def _ldac(lines: Lines, width: int | None) -> sparse.csr_array:
    words, counts, starts = array("q"), array("q"), [0]
    for line, (size, *pairs) in lines:
        if _whole(size, line, "the number of words", 0, _MAX_SIDE) != len(pairs):
            raise InputError(f"Line {line} announces {size} words, but has {len(pairs)}.")
        for word, _, count in (pair.partition(":") for pair in pairs):
            words.append(_whole(word, line, "a word id", 0, (width or _MAX_SIDE) - 1))
            counts.append(_whole(count, line, "a count", 0, MAX_TOKENS))
        starts.append(len(words))
    shape = len(starts) - 1, width or max(words, default=0) + 1
    return as_counts(sparse.csr_array((counts, words, starts), shape))


def _coordinates(
    header: list[tuple[int, str]], lines: Lines, width: int | None
) -> sparse.csr_array:
    documents, words = (_whole(size, line, "a size", 1, _MAX_SIDE) for line, size in header[:2])
    if width is not None and words != width:
        raise InputError(
            f"Line {header[1][0]} announces {words} words; the vocabulary has {width}."
        )
    document_id, word_id = (
        f"the {kind} id, by the size on line {line},"
        for kind, (line, _) in zip(("document", "word"), header, strict=False)
    )
    rows, columns, counts = array("q"), array("q"), array("q")
    for line, fields in lines:
        if len(fields) != 3:
            raise InputError(f"Line {line}: expected a document, a word and a count.")
        rows.append(_whole(fields[0], line, document_id, 1, documents) - 1)
        columns.append(_whole(fields[1], line, word_id, 1, words) - 1)
        counts.append(_whole(fields[2], line, "the count", 0, MAX_TOKENS))
    line, entries = header[2]
    if entries != str(len(counts)):
        raise InputError(f"Line {line} announces {entries} entries, but {len(counts)} follow.")
    return as_counts(sparse.coo_array((counts, (rows, columns)), (documents, words)))
