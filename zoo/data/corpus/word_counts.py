"""LDA-C, UCI bag-of-words and Matrix Market files, and lists of words."""

import io
import re
from array import array
from collections.abc import Iterable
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
    """Return the counts. `width` is the size of the vocabulary, if there is one."""
    if format == "LDA-C":
        return _ldac(text, width)
    if format == "UCI bag-of-words":  # Matrix Market, but for its three lines of sizes
        banner = "%%MatrixMarket matrix coordinate real general\n%\n"
        text = re.sub(r"\A\s*(\d+)\s+(\d+)\s+", rf"{banner}\1 \2 ", text)
    lines = enumerate(io.StringIO(text := text.lstrip()), start=1)
    entries = ((number, line) for number, line in lines if line.strip() and line[0] != "%")
    number, sizes = next(entries, (1, ""))
    try:
        _, _, announced, layout, *_ = scipy.io.mminfo(io.StringIO(text))
        found = sum(1 for _ in entries)
        if announced != found if layout == "coordinate" else announced > 3 * found:
            raise InputError(f"Line {number} announces {announced} entries, but {found} follow.")
        return as_counts(scipy.io.mmread(io.StringIO(text), spmatrix=False))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        sizes = f"The sizes, {' by '.join(sizes.split()[:2])}, end on line {number}."
        raise InputError(f"Cannot read this as {format}. {error} {sizes}") from None


def word_list(path: Path, encoding: str | None) -> tuple[str, ...]:
    """Return the words in order of id: one a line, or in gensim's lines of id, word and count."""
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


def _ldac(text: str, width: int | None) -> sparse.csr_array:
    words, counts, starts = array("q"), array("q"), [0]
    lines = enumerate(map(str.split, io.StringIO(text)), start=1)
    for line, (size, *pairs) in ((line, fields) for line, fields in lines if fields):
        if _whole(size, line, "the number of words", 0, _MAX_SIDE) != len(pairs):
            raise InputError(f"Line {line} announces {size} words, but has {len(pairs)}.")
        for word, _, count in (pair.partition(":") for pair in pairs):
            words.append(_whole(word, line, "a word id", 0, (width or _MAX_SIDE) - 1))
            counts.append(_whole(count, line, "a count", 0, MAX_TOKENS))
        starts.append(len(words))
    shape = len(starts) - 1, width or max(words, default=0) + 1
    return as_counts(sparse.csr_array((counts, words, starts), shape))
