"""Sparse counts by document and word, checked to be whole numbers and within the limits."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from zoo.data.runs import stacked
from zoo.errors import InputError

type Row = tuple[list[int], list[int]]
"""A document's word ids, and their counts."""

MAX_TOKENS = 500_000_000
MAX_SIDE = 10_000_000
"""The most documents, and the most words."""
BATCH = 2**20
"""About how many values are parsed before they are stored."""


def refuse_shape(shape: tuple[int, ...]) -> None:
    """Refuse counts that are not a matrix, or that have too many documents or words."""
    if len(shape) != 2 or max(shape) > MAX_SIDE:
        raise InputError(f"Counts must be documents by words, at most {MAX_SIDE:,} of each.")


def _refuse_size(tokens: float) -> None:
    if tokens > MAX_TOKENS:
        raise InputError(f"The corpus is over the limit of {MAX_TOKENS:,} tokens.")


def as_counts(matrix: Any) -> sparse.csr_array:
    """Return a dense or sparse matrix as a `Corpus` holds it, or refuse one that is not counts."""
    refuse_shape(matrix.shape)
    matrix = sparse.csr_array(matrix)
    values = matrix.data.astype(float)
    if not (np.isfinite(values).all() and (values >= 0).all() and (values % 1 == 0).all()):
        raise InputError("Word counts must be whole numbers, 0 or more; tf-idf weights are not.")
    _refuse_size(values.sum())
    matrix = matrix.astype(np.int64)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def from_runs(runs: Iterable[Any], min_words: int, *, on_disk: bool) -> sparse.csr_array:
    """Stack runs of documents, refusing the corpus as soon as it passes a limit."""

    def checked() -> Iterator[sparse.csr_array]:
        documents = tokens = 0
        for run in map(as_counts, runs):
            documents += run.shape[0]
            tokens += run.data.sum()
            refuse_shape((documents, run.shape[1]))
            _refuse_size(tokens)
            yield run

    return stacked(checked(), on_disk=on_disk, least_width=min_words)


def from_rows(rows: Iterable[Row], min_words: int = 0, *, on_disk: bool) -> sparse.csr_array:
    """Return the counts of documents that come one by one. A word may repeat within one."""
    return from_runs(_batched(iter(rows)), min_words, on_disk=on_disk)


def _batched(rows: Iterator[Row]) -> Iterator[sparse.csr_array]:
    for first in rows:
        words = array("q")
        counts = array("q")
        starts = [0]
        for row_words, row_counts in chain([first], rows):
            words.extend(row_words)
            counts.extend(row_counts)
            starts.append(len(words))
            if len(words) + len(starts) > BATCH:
                break
        shape = len(starts) - 1, np.max(words, initial=-1) + 1
        yield sparse.csr_array((counts, words, starts), shape)
