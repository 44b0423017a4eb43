"""Limits the thread pools of BLAS, OpenMP and Arrow."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pyarrow
from threadpoolctl import ThreadpoolController

_VARIABLES = {
    "openmp": "OMP_NUM_THREADS",
    "openblas": "OPENBLAS_NUM_THREADS",
    "mkl": "MKL_NUM_THREADS",
    "blis": "BLIS_NUM_THREADS",
    "accelerate": "VECLIB_MAXIMUM_THREADS",
}


def _asked_of(library: str) -> int | None:
    """Return the threads that the environment gives a library when it is loaded."""
    for variable in (_VARIABLES.get(library, ""), _VARIABLES["openmp"]):
        if (value := os.environ.get(variable, "")).isdecimal() and int(value):
            return int(value)
    return None


@contextmanager
def variables_restored() -> Iterator[None]:
    """Undo whatever the block does to the environment's limits on threads."""
    before = {variable: os.environ.get(variable) for variable in _VARIABLES.values()}
    try:
        yield
    finally:
        for variable, value in before.items():
            if value is None:
                os.environ.pop(variable, None)
            else:
                os.environ[variable] = value


@contextmanager
def limited(threads: int) -> Iterator[None]:
    """Within the block no pool has more threads than that, and a lower limit stays.

    A library that is loaded meanwhile reads the limit from the environment, and afterwards gets
    the threads that it would have had.
    """
    loaded = ThreadpoolController().lib_controllers

    def release_the_newly_loaded() -> None:
        known = {library.filepath for library in loaded}
        for library in ThreadpoolController().lib_controllers:
            if library.filepath not in known:
                import joblib  # its count respects affinity and container limits

                library.set_num_threads(_asked_of(library.internal_api) or joblib.cpu_count())

    with ExitStack() as stack:
        pools = [(library.num_threads, library.set_num_threads) for library in loaded]
        for size, resize in [*pools, (pyarrow.cpu_count(), pyarrow.set_cpu_count)]:
            if size and size > threads:
                resize(threads)
                stack.callback(resize, size)
        stack.callback(release_the_newly_loaded)
        stack.enter_context(variables_restored())
        os.environ |= {
            variable: str(min(threads, _asked_of(library) or threads))
            for library, variable in _VARIABLES.items()
        }
        yield
