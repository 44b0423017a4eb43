"""Independent tasks, run on local processes or on a Dask cluster.

A task is a picklable call that carries its own data and seed, so its result does not depend on
where it runs, and workers need no shared disk.
"""

import ctypes
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from multiprocessing import connection
from typing import Any, NamedTuple

from zoo.errors import InputError
from zoo.runtime import cluster, progress, spawning, threads, waiting

SECONDS_BETWEEN_ROLL_CALLS = 1.0
_ONE_AT_A_TIME = threading.Lock()


class Place(NamedTuple):
    """Where tasks run: on that many local cores, or through a Dask client."""

    cores: int | None = None
    client: Any = None


_place: ContextVar[Place] = ContextVar("place", default=Place())  # noqa: B039


def place() -> Place:
    """Return where tasks run, as the innermost `placed` set it."""
    return _place.get()


def cores() -> int:
    """Return how many cores may be used."""
    import joblib  # its count respects affinity and container limits

    return place().cores or joblib.cpu_count()


@contextmanager
def placed(cores: int | None = None, scheduler: Any = None) -> Iterator[None]:
    """Set where tasks run within the block. `scheduler` is a Dask address or `Client`.

    `cores` limits this process's thread pools as well.
    """
    with ExitStack() as stack:
        if cores:
            stack.enter_context(threads.limited(cores))
        if isinstance(client := scheduler, str):
            client = stack.enter_context(cluster.connect(scheduler))
        token = _place.set(Place(cores or place().cores, client or place().client))
        stack.callback(_place.reset, token)
        yield


def _alone[T](call: Callable[..., T], *shared: Any) -> T:
    """A task keeps to one core, and leaves the progress bar to whoever handed it out."""
    token = _place.set(Place(cores=1))
    try:
        with threads.limited(1), progress.hidden():
            return call(*shared)
    finally:
        _place.reset(token)


def run[T](calls: Sequence[Callable[[], T]], description: str, *, here: bool = False) -> list[T]:
    """Return the results, in order. Calls that use the workers themselves must be run `here`."""
    if here:
        return [call() for call in calls]
    results: dict[int, T] = {}
    with progress.progress(description, len(calls)) as advance:
        for index, result in as_finished(calls):
            results[index] = result
            advance(1)
    return [results[index] for index in range(len(calls))]


def as_finished[T](
    calls: Sequence[Callable[..., T]], processes: int | None = None, shared: Sequence[Any] = ()
) -> Generator[tuple[int, T]]:
    """Yield each call's place and result. The caller may append calls as results arrive.

    `shared` are the arguments of every call, which a cluster is sent just once.
    """
    processes = min(processes or cores(), len(calls))
    if place().client:
        yield from cluster.as_finished(place().client, _exclusively, calls, shared)
    elif processes > 1 and not multiprocessing.current_process().daemon:
        yield from _on_processes(calls, processes, shared)
    else:
        yield from enumerate(call(*shared) for call in calls)


def _become_worker(is_compiling: Any) -> None:
    """Leave Ctrl-C and notices to the parent, and end with it if it is killed."""

    def watch_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    waiting.report_to(is_compiling)
    threading.Thread(target=watch_parent, daemon=True).start()


def _by_value(task: bytes) -> bytes:
    """A worker that was not forked lacks what the user's script defines, so is sent that too."""
    return cluster.packed(_alone(*pickle.loads(task)))


def _on_processes[T](
    calls: Sequence[Callable[..., T]], processes: int, shared: Sequence[Any]
) -> Iterator[tuple[int, T]]:
    others = set(multiprocessing.active_children())
    futures: dict[Future[Any], int] = {}
    forks = spawning.forks()
    is_compiling = multiprocessing.RawValue(ctypes.c_bool)
    pool = ProcessPoolExecutor(processes, initializer=_become_worker, initargs=(is_compiling,))
    submitted = 0

    def submit(call: Callable[..., T]) -> Future[Any]:
        if forks:
            return pool.submit(_alone, call, *shared)
        with spawning.without_the_script():  # the pool starts its workers as tasks arrive
            return pool.submit(_by_value, cluster.packed((call, *shared)))

    try:
        while futures or submitted < len(calls):
            for index in range(submitted, len(calls)):
                futures[submit(calls[index])] = index
            submitted = len(calls)
            done = wait(futures, SECONDS_BETWEEN_ROLL_CALLS, FIRST_COMPLETED).done
            waiting.explain_if_raised(is_compiling)
            # The pool itself does not notice a worker that is killed while it sends its result.
            sentinels = [worker.sentinel for worker in pool._processes.values()]
            if not done and connection.wait(sentinels, 0):
                raise BrokenExecutor
            for future in done:
                result = future.result()
                yield futures.pop(future), result if forks else pickle.loads(result)
    except BaseException as error:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        # The pool would wait for ever for the rest of a half-sent result, unless its pipe ends.
        pool._result_queue._writer.close()  # type: ignore[attr-defined]
        if isinstance(error, BrokenExecutor):
            raise InputError("A worker was killed, perhaps for lack of memory.") from None
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _exclusively[T](call: Callable[..., T], *shared: Any) -> T:
    """Dask workers run tasks on threads, and PyMC is not safe on two at once."""
    with _ONE_AT_A_TIME:
        return _alone(call, *shared)
