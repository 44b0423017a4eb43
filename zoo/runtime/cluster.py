"""Tasks on a Dask cluster.

A scheduler unpickles whatever a task names, so ours reach it as bytes, and it needs only Dask.
"""

import importlib.metadata
import logging
import pickle
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from zoo.errors import InputError
from zoo.runtime import spawning, startup, threads

POLL_SECONDS = 0.1
MOST_LOSSES = 3
"""How often one piece of work is started again after its worker has gone."""
_CONNECT_SECONDS = 5
_WORKER_SECONDS = 20
_MOST_BYTES_IN_A_GRAPH = 100_000
_LEAVE_CTRL_C_TO_THE_CLIENT = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


def _distributed(flag: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError(f"{flag} needs Dask: install dirichlet-zoo's extra 'dask'.") from None
    return distributed


def connect(address: str) -> Any:
    """Return a client of the scheduler at that address."""
    distributed = _distributed("--scheduler")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


@contextmanager
def local(workers: int) -> Iterator[Any]:
    """Yield the client of a new cluster on this machine, which admits no other client."""
    distributed = _distributed("--shards")
    try:
        keys = distributed.Security.temporary()
    except ImportError:
        raise InputError(
            "--shards needs the package cryptography, to keep other users out of its cluster: "
            "install dirichlet-zoo's extra 'dask'."
        ) from None
    with ExitStack() as stack:
        # For the cluster's whole life, since Dask replaces a worker that dies.
        stack.enter_context(spawning.without_the_script())
        stack.enter_context(threads.variables_restored())  # Dask sets its workers' in this process
        try:
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,  # or a worker is killed for using more than an equal share
                host="127.0.0.1",
                security=keys,  # or any user of this machine could have the workers run code
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
                preload=[_LEAVE_CTRL_C_TO_THE_CLIENT],
            )
        except (OSError, RuntimeError) as error:
            raise InputError(f"A local Dask cluster did not start: {error}") from None
        stack.enter_context(cluster)
        yield stack.enter_context(
            distributed.Client(cluster, set_as_default=False, direct_to_workers=True)
        )


def workers(client: Any) -> list[str]:
    """Return the workers' addresses, waiting a little while for a first one."""
    deadline = time.monotonic() + _WORKER_SECONDS
    while not (addresses := client.nthreads()):
        if time.monotonic() > deadline:
            raise InputError("The Dask scheduler has no workers.")
        time.sleep(POLL_SECONDS)
    return sorted(addresses)


@contextmanager
def explained() -> Iterator[None]:
    """Turn a cluster's failures into plain messages."""
    from distributed import KilledWorker

    try:
        yield
    except ImportError as error:
        raise InputError(
            f"A Dask worker cannot run this ({error}). Every worker needs the same release of "
            "dirichlet-zoo as this machine: install that, and restart the worker."
        ) from None
    except (OSError, CancelledError, KilledWorker) as error:
        raise InputError(f"The Dask cluster failed: {error}") from None


def packed(value: Any) -> bytes:
    """Return the value as bytes, with whatever of the user's script it refers to."""
    import cloudpickle

    return cloudpickle.dumps(value)


def submit(client: Any, *parts: Any, **options: Any) -> Any:
    """Start a call. The parts are its packed function and arguments, or futures of those.

    Every call checks its worker's copy of this package first, even on one that joins late.
    """
    source_hash = startup.SOURCE_HASH
    recorded_in = startup.__name__

    # These are nested so that they travel by value, and need nothing of the worker's copy.
    def release() -> str | None:
        try:
            return importlib.metadata.version("dirichlet-zoo")
        except importlib.metadata.PackageNotFoundError:
            return None

    ours = release()

    def zoo_task(*parts: bytes) -> Any:
        from distributed import get_worker

        importlib.import_module("zoo")
        if (theirs := release()) and ours and theirs != ours:
            raise ImportError(f"{get_worker().address} has release {theirs}, and not {ours}")
        if getattr(sys.modules.get(recorded_in), "SOURCE_HASH", None) != source_hash:
            raise ImportError(f"{get_worker().address} runs other source code of dirichlet-zoo")
        function, *arguments = map(pickle.loads, parts)
        return function(*arguments)

    return client.submit(zoo_task, *parts, pure=False, **options)


def as_finished[T](
    client: Any,
    runner: Callable[..., Any],
    calls: Sequence[Callable[..., T]],
    shared: Sequence[Any],
) -> Iterator[tuple[int, T]]:
    """Yield each call's index and `runner(call, *shared)`. The caller may append calls."""
    with closing(_Running(client, runner, calls, shared)) as running, explained():
        submitted = 0
        while running.futures or submitted < len(calls):
            for index in range(submitted, len(calls)):
                running.start(index)
            submitted = len(calls)
            yield from running.finished()


class _Running:
    """The calls that are on the cluster. What they share is sent just once, unless it is lost."""

    def __init__(
        self, client: Any, runner: Callable[..., Any], calls: Sequence[Any], shared: Sequence[Any]
    ):
        self.client = client
        self.runner = runner
        self.calls = calls
        self.shared = shared
        self.scattered: list[Any] = []
        self.futures: dict[Any, tuple[int, int]] = {}
        """Each call's index, and how often it has been lost."""

    def start(self, index: int, losses: int = 0) -> None:
        workers(self.client)
        is_there = self.scattered and all(part.status == "finished" for part in self.scattered)
        if self.shared and not is_there:
            parts = list(map(packed, self.shared))
            self.scattered = self.client.scatter(parts, broadcast=True, hash=False)
        call = packed(self.calls[index])
        if len(call) > _MOST_BYTES_IN_A_GRAPH:
            call = self.client.scatter(call, hash=False)
        self.futures[submit(self.client, packed(self.runner), call, *self.scattered)] = (
            index,
            losses,
        )

    def finished(self) -> Iterator[tuple[int, Any]]:
        """Yield the results that have arrived, or else wait a moment."""
        done = [future for future in self.futures if future.done()]
        if not done:
            time.sleep(POLL_SECONDS)
            workers(self.client)
        for future in done:
            index, losses = self.futures.pop(future)
            try:
                result = future.result()
            except CancelledError:  # Dask cannot remake scattered data that it has lost
                if losses == MOST_LOSSES:
                    raise
                self.start(index, losses + 1)
            else:
                yield index, result

    def close(self) -> None:
        for future in (*self.futures, *self.scattered):
            future.release()
