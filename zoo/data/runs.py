"""Counts by document and word, taken apart into runs of documents and put together again."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from zoo.runtime import spool


def runs_of(counts: sparse.csr_array) -> Iterator[sparse.csr_array]:
    return (counts[rows] for rows in spool.spans(counts.indptr))


def stacked(
    runs: Iterable[sparse.csr_array], on_disk: bool, least_width: int = 0
) -> sparse.csr_array:
    """Return the runs one below another, as wide as the widest."""
    values, columns = spool.Growing(np.int64, on_disk), spool.Growing(np.int32, on_disk)
    sizes, width = [np.zeros(1, int)], least_width
    for run in runs:
        values.append(run.data)
        columns.append(run.indices)
        sizes.append(np.diff(run.indptr))
        width = max(width, run.shape[1])
    starts = np.cumsum(np.concatenate(sizes), dtype=np.int32)
    return sparse.csr_array(
        (values.finished(), columns.finished(), starts), (len(starts) - 1, width)
    )


def summed(parts: Iterable[sparse.csr_array], shape: tuple[int, int]) -> sparse.csr_array:
    """Return the parts' cells, spooled and in order of document. A cell may come more than once."""
    growing = [spool.Growing(dtype, on_disk=True) for dtype in (np.int32, np.int32, np.int64)]
    starts = np.zeros(shape[0] + 1, np.int32)
    for part in parts:
        cells = part.tocoo()
        for whole, own in zip(growing, (cells.row, cells.col, cells.data), strict=True):
            whole.append(own)
        starts += part.indptr
    rows, *given = (whole.finished() for whole in growing)
    columns, values = (spool.zeros(each.shape, each.dtype, on_disk=True) for each in given)
    free = starts[:-1].astype(int)
    for run in spool.runs(len(rows)):
        order = np.argsort(rows[run], kind="stable")
        own = rows[run][order]
        places = free[own] + np.arange(len(own)) - np.searchsorted(own, own)
        columns[places], values[places] = (each[run][order] for each in given)
        free += np.bincount(own, minlength=len(free))
    return sparse.csr_array((values, columns, starts), shape)
