"""Files of counts whose words are ids: LDA-C, UCI bag-of-words and Matrix Market.

Each `is_...` judges by how a file starts. Each `read_...` takes the file's lines, the size of the
vocabulary if that is known, and whether to keep the counts on disk. It returns them as a sparse
matrix of documents by words.
"""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice

import numpy as np
import scipy.io
from scipy import sparse

from zoo.data.runs import runs_of, summed
from zoo.errors import InputError
from zoo.readers.documents import word_counts
from zoo.readers.documents.word_counts import MAX_SIDE, MAX_TOKENS, Row

# LDA-C: a line for each document, with its number of distinct words and then `id:count` for each.


def is_ldac(start: str) -> bool:
    return bool(re.match(r"(0\s*\n\s*)*\d+([ \t]+\d+:\S+)+[ \t]*(\n|$)", start))


def read_ldac(lines: Iterable[str], n_words: int | None, *, on_disk: bool) -> sparse.csr_array:
    rows = (
        _ldac_row(fields, line_number, n_words or MAX_SIDE)
        for line_number, fields in enumerate(map(str.split, lines), start=1)
        if fields
    )
    return word_counts.from_rows(rows, n_words or 1, on_disk=on_disk)


def _ldac_row(fields: list[str], line_number: int, n_words: int) -> Row:
    size, *pairs = fields
    if _whole_number(size, line_number, "the number of words", MAX_SIDE) != len(pairs):
        raise InputError(f"Line {line_number} announces {size} words, but has {len(pairs)}.")
    words = []
    counts = []
    for pair in pairs:
        word, _, count = pair.partition(":")
        words.append(_whole_number(word, line_number, "a word id", n_words - 1))
        counts.append(_whole_number(count, line_number, "a count", MAX_TOKENS))
    return words, counts


def _whole_number(text: str, line_number: int, meaning: str, most: int) -> int:
    try:
        value = float(text)
    except ValueError:
        value = np.nan
    if not (0 <= value <= most and value.is_integer()):
        raise InputError(
            f"Line {line_number}: {meaning} is {text!r}, not a whole number 0 to {most:,}."
        )
    return int(value)


# UCI bag-of-words: Matrix Market's coordinates, under a line for each of their three sizes.


def is_uci(start: str) -> bool:
    return bool(re.match(r"(\d+[ \t]*\n\s*){3}\d+[ \t]+\d+[ \t]+\S+", start))


def read_uci(lines: Iterable[str], n_words: int | None, *, on_disk: bool) -> sparse.csr_array:
    rest = iter(lines)
    sizes = " ".join(islice(filter(str.strip, rest), 3))
    # This header has three lines too, so that errors give the right line numbers.
    header = ["%%MatrixMarket matrix coordinate real general", "%", sizes]
    return _read_as_matrix_market(chain(header, rest), "UCI bag-of-words", on_disk=on_disk)


# Matrix Market, which SciPy parses.


def is_matrix_market(start: str) -> bool:
    return start.lower().startswith("%%matrixmarket")


def read_matrix_market(
    lines: Iterable[str], n_words: int | None, *, on_disk: bool
) -> sparse.csr_array:
    rest = dropwhile(lambda line: not line.strip(), lines)
    return _read_as_matrix_market(rest, "Matrix Market", on_disk=on_disk)


def _read_as_matrix_market(lines: Iterator[str], name: str, *, on_disk: bool) -> sparse.csr_array:
    header = []  # the banner, any comments, and the line of sizes
    for line in lines:
        header.append(line.lstrip())
        if _is_entry(header[-1]):
            break
    try:
        return _counts_under(header, lines, on_disk=on_disk)
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        sizes = " by ".join("".join(filter(_is_entry, header)).split()[:2])
        raise InputError(
            f"Cannot read this as {name}. {error} The sizes, {sizes}, end on line {len(header)}."
        ) from None


def _is_entry(line: str) -> bool:
    return bool(line.strip()) and line[0] != "%"


def _counts_under(header: list[str], lines: Iterator[str], *, on_disk: bool) -> sparse.csr_array:
    rows, columns, announced, layout, *_ = scipy.io.mminfo(io.StringIO("\n".join(header)))
    shape = rows, columns
    word_counts.refuse_shape(shape)
    parts: Iterable[sparse.csr_array]
    if layout == "coordinate":
        batch_size = word_counts.BATCH // 4 if on_disk else None
        parts = _coordinates(header, lines, shape, announced, batch_size)
    else:
        parts = [_dense(header, list(lines), announced)]
    if on_disk:
        return word_counts.from_runs(runs_of(summed(parts, shape)), columns, on_disk=True)
    [whole] = parts
    return whole


def _coordinates(
    header: list[str],
    lines: Iterator[str],
    shape: tuple[int, int],
    announced: int,
    batch_size: int | None,
) -> Iterator[sparse.csr_array]:
    """Yield at least one batch of entries, each parsed as a file with the whole one's shape."""
    entries = 0
    lines_before = 0
    while True:
        batch = list(islice(lines, batch_size))
        if lines_before and not batch:
            break
        in_batch = sum(map(_is_entry, batch))
        yield _parsed([*header[:-1], f"{shape[0]} {shape[1]} {in_batch}", *batch], lines_before)
        entries += in_batch
        lines_before += len(batch) or 1
    if entries != announced:
        raise _miscounted(header, announced, entries)


def _dense(header: list[str], body: list[str], announced: int) -> sparse.csr_array:
    entries = sum(map(_is_entry, body))
    # SciPy would allocate whatever is announced. A symmetric matrix lists only about half of that.
    if announced > 3 * entries:
        raise _miscounted(header, announced, entries)
    return _parsed([*header, *body], lines_before=0)


def _miscounted(header: list[str], announced: int, entries: int) -> InputError:
    return InputError(f"Line {len(header)} announces {announced} entries, but {entries} follow.")


def _parsed(lines: list[str], lines_before: int) -> sparse.csr_array:
    """Parse a batch. In an error, the line's number is shifted to that in the whole file."""
    try:
        matrix = scipy.io.mmread(io.StringIO("\n".join([*lines, ""])), spmatrix=False)
    except (ValueError, OverflowError) as error:
        message = re.sub(r"^Line (\d+)", lambda n: f"Line {int(n[1]) + lines_before}", str(error))
        raise ValueError(message) from None
    return word_counts.as_counts(matrix)
