"""Going through arrays a run of rows at a time, so that one on disk never fills the memory.

A large corpus is spooled: it lies in temporary files, as does whatever else grows with its tokens.
Such arrays are ordinary NumPy arrays, and the functions here work alike on those in memory.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from zoo.runtime import spool


def in_runs(array: np.ndarray) -> Iterator[slice]:
    """Yield slices that cover an array's first axis. Each run leaves memory when it is done."""
    return spool.runs(len(array), math.prod(array.shape[1:]))


def values_at(array: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return `array[places]` of a flat array, without bringing the rest of it into memory."""
    return spool.taken(array, places)


def runs_of(counts: sparse.csr_array) -> Iterator[sparse.csr_array]:
    """Yield the counts of successive runs of documents, each of shape (documents, words)."""
    return (counts[rows] for rows in spool.spans(counts.indptr))


def stacked(
    runs: Iterable[sparse.csr_array],
    *,
    on_disk: bool,
    least_width: int = 0,
) -> sparse.csr_array:
    """Return runs of documents one below another.

    Parameters
    ----------
    runs
        Counts, each of shape (documents, words). Later ones may have more words.
    on_disk
        Whether to spool the result.
    least_width
        The result is as wide as this, or as the widest run.
    """
    values = spool.Growing(np.int64, on_disk=on_disk)
    columns = spool.Growing(np.int32, on_disk=on_disk)
    row_sizes = [np.zeros(1, int)]
    width = least_width
    for run in runs:
        values.append(run.data)
        columns.append(run.indices)
        row_sizes.append(np.diff(run.indptr))
        width = max(width, run.shape[1])
    starts = np.cumsum(np.concatenate(row_sizes), dtype=np.int32)
    return sparse.csr_array(
        (values.finished(), columns.finished(), starts), (len(starts) - 1, width)
    )


def summed(parts: Iterable[sparse.csr_array], shape: tuple[int, int]) -> sparse.csr_array:
    """Return the sum of matrices of one shape, spooled. It may store a cell more than once."""
    growing = [spool.Growing(dtype, on_disk=True) for dtype in (np.int32, np.int32, np.int64)]
    starts = np.zeros(shape[0] + 1, np.int32)
    for part in parts:
        cells = part.tocoo()
        for whole, addition in zip(growing, (cells.row, cells.col, cells.data), strict=True):
            whole.append(addition)
        starts += part.indptr
    rows, columns, values = (whole.finished() for whole in growing)

    # A counting sort by row, which needs only one run of the cells at a time.
    sorted_columns = spool.zeros(columns.shape, columns.dtype, on_disk=True)
    sorted_values = spool.zeros(values.shape, values.dtype, on_disk=True)
    next_free = starts[:-1].astype(int)
    for run in in_runs(rows):
        order = np.argsort(rows[run], kind="stable")
        run_rows = rows[run][order]
        rank_in_row = np.arange(len(run_rows)) - np.searchsorted(run_rows, run_rows)
        places = next_free[run_rows] + rank_in_row
        sorted_columns[places] = columns[run][order]
        sorted_values[places] = values[run][order]
        next_free += np.bincount(run_rows, minlength=len(next_free))
    return sparse.csr_array((sorted_values, sorted_columns, starts), shape)
