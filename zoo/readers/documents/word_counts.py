"""LDA-C, UCI bag-of-words and Matrix Market files, and lists of words."""

import io
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from zoo.data.labels import clean
from zoo.data.runs import runs_of, stacked, summed
from zoo.errors import InputError, listed
from zoo.readers.tables.grids import read_text, suffix_of
from zoo.runtime import spool

type Row = tuple[list[int], list[int]]
"""A document's word ids, and their counts."""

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


def read_counts(
    lines: Iterable[str], format: str, width: int | None, on_disk: bool
) -> sparse.csr_array:
    """Return the counts. `width` is the size of the vocabulary, if there is one."""
    if format == "LDA-C":
        return from_rows(_ldac(lines, width), on_disk, width or 1)
    rest: Iterator[str] = dropwhile(lambda line: not line.strip(), lines)
    header = []
    if format == "UCI bag-of-words":  # Matrix Market, but for its three lines of sizes
        sizes = " ".join(islice(filter(str.strip, rest), 3))
        rest = chain(["%%MatrixMarket matrix coordinate real general", "%", sizes], rest)
    for line in rest:
        header.append(line.lstrip())
        if _is_entry(header[-1]):
            break
    try:
        return _matrix_market(header, rest, on_disk)
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        sizes = " by ".join("".join(filter(_is_entry, header)).split()[:2])
        raise InputError(
            f"Cannot read this as {format}. {error} The sizes, {sizes}, end on line {len(header)}."
        ) from None


def _is_entry(line: str) -> bool:
    return bool(line.strip()) and line[0] != "%"


def _matrix_market(header: list[str], lines: Iterator[str], on_disk: bool) -> sparse.csr_array:
    """Coordinates are read in batches, each as a file of its own with the whole one's shape."""
    rows, columns, announced, layout, *_ = scipy.io.mminfo(io.StringIO("\n".join(header)))
    _refuse_shape((rows, columns))

    def parts() -> Iterator[sparse.csr_array]:
        found = before = 0
        size = spool.RUN // 4 if on_disk and layout == "coordinate" else None
        while (batch := list(islice(lines, size))) or not before:
            found += (own := sum(map(_is_entry, batch)))
            if layout != "coordinate" and announced > 3 * found:
                break
            sizes = f"{rows} {columns} {own}" if layout == "coordinate" else header[-1]
            text = io.StringIO("\n".join([*header[:-1], sizes, *batch, ""]))
            try:
                yield as_counts(scipy.io.mmread(text, spmatrix=False))
            except (ValueError, OverflowError) as error:
                error.args = (_renumbered(str(error), before),)
                raise
            before += len(batch) or 1
        if announced != found if layout == "coordinate" else announced > 3 * found:
            raise InputError(
                f"Line {len(header)} announces {announced} entries, but {found} follow."
            )

    if not on_disk:
        [whole] = parts()
        return whole
    return _within_limits(runs_of(summed(parts(), (rows, columns))), on_disk, columns)


def _renumbered(message: str, shift: int) -> str:
    return re.sub(r"^Line (\d+)", lambda found: f"Line {int(found[1]) + shift}", message)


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


def _refuse_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or max(shape) > _MAX_SIDE:
        raise InputError(f"Counts must be documents by words, at most {_MAX_SIDE:,} of each.")


def _refuse_size(tokens: float) -> None:
    if tokens > MAX_TOKENS:
        raise InputError(f"The corpus is over the limit of {MAX_TOKENS:,} tokens.")


def as_counts(matrix: Any) -> sparse.csr_array:
    _refuse_shape(matrix.shape)
    matrix = sparse.csr_array(matrix)
    values = matrix.data.astype(float)
    if not (np.isfinite(values).all() and (values >= 0).all() and (values % 1 == 0).all()):
        raise InputError("Word counts must be whole numbers, 0 or more; tf-idf weights are not.")
    _refuse_size(values.sum())
    matrix = matrix.astype(np.int64)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _within_limits(runs: Iterable[Any], on_disk: bool, least_width: int) -> sparse.csr_array:
    def checked() -> Iterator[sparse.csr_array]:
        documents = tokens = 0
        for run in map(as_counts, runs):
            _refuse_shape((documents := documents + run.shape[0], run.shape[1]))
            _refuse_size(tokens := tokens + run.data.sum())
            yield run

    return stacked(checked(), on_disk, least_width)


def from_rows(rows: Iterable[Row], on_disk: bool, least_width: int = 0) -> sparse.csr_array:
    """Return the counts of documents that come one by one. A word may repeat within one."""

    def runs(rest: Iterator[Row]) -> Iterator[sparse.csr_array]:
        for first in rest:
            words, counts, starts = array("q"), array("q"), [0]
            for own_words, own_counts in chain([first], rest):
                words.extend(own_words)
                counts.extend(own_counts)
                starts.append(len(words))
                if len(words) + len(starts) > spool.RUN:
                    break
            shape = len(starts) - 1, np.max(words, initial=-1) + 1
            yield sparse.csr_array((counts, words, starts), shape)

    return _within_limits(runs(iter(rows)), on_disk, least_width)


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


def _ldac(lines: Iterable[str], width: int | None) -> Iterator[Row]:
    numbered = enumerate(map(str.split, lines), start=1)
    for line, (size, *pairs) in ((line, fields) for line, fields in numbered if fields):
        if _whole(size, line, "the number of words", 0, _MAX_SIDE) != len(pairs):
            raise InputError(f"Line {line} announces {size} words, but has {len(pairs)}.")
        words, counts = [], []
        for word, _, count in (pair.partition(":") for pair in pairs):
            words.append(_whole(word, line, "a word id", 0, (width or _MAX_SIDE) - 1))
            counts.append(_whole(count, line, "a count", 0, MAX_TOKENS))
        yield words, counts
