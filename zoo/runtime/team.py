"""Objects that stay on Dask workers and are called together, as the shards of one chain are.

They are Dask's actors, which it neither spills to disk nor moves, and does not restore if lost.
"""

import logging
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from typing import Any

from zoo.errors import InputError
from zoo.runtime import cluster, tasks

_log = logging.getLogger("zoo")


class _WorkerLost(Exception):
    pass


class _Host:
    """Holds one member on its worker."""

    def hold(self, member: bytes) -> None:
        self.member = pickle.loads(member)

    def call(self, message: bytes) -> bytes:
        method, arguments = pickle.loads(message)
        return pickle.dumps(getattr(self.member, method)(*arguments), pickle.HIGHEST_PROTOCOL)


class Team:
    """A number of objects, each kept on a worker.

    Parameters
    ----------
    size
        How many members there are. They share workers if there are too few.
    member
        Given its number, makes a member. Each is sent once, and again only if workers change.
    """

    def __init__(self, size: int, member: Callable[[int], Any]):
        self.size = size
        self.member = member
        self._client: Any = None
        self._addresses: list[str] = []
        self._actors: list[Any] = []
        self._futures: list[Any] = []

    def in_turn[T](
        self, calls: Sequence[Callable[..., T]], *shared: Any
    ) -> Generator[tuple[int, T]]:
        """Yield each call's place and result, as `tasks.as_finished` does, but running them here.

        Only these calls may use the team. One that loses a worker is run again from its start.
        """
        if not calls:
            return
        with ExitStack() as stack:
            self._client = tasks.place().client or stack.enter_context(
                cluster.local(min(self.size, tasks.cores()))
            )
            stack.callback(self._disband)
            stack.enter_context(cluster.explained())
            for index, call in enumerate(calls):
                yield index, self._with_retries(call, shared)

    def call(self, method: str, *arguments: Any) -> Iterator[Any]:
        """Call a method of every member, and return their results in order."""
        message = pickle.dumps((method, arguments), pickle.HIGHEST_PROTOCOL)
        return map(pickle.loads, self._exchange(message))

    def deal(self, method: str, shares: Iterable[Any]) -> None:
        """Call a method of each member in turn, with a share that is made only then."""
        for number, share in enumerate(shares):
            self._exchange(pickle.dumps((method, [share]), pickle.HIGHEST_PROTOCOL), number)

    def collect(self, method: str) -> Iterator[Any]:
        """Call a method of each member in turn, as its result is asked for."""
        for number in range(self.size):
            yield pickle.loads(self._exchange(pickle.dumps((method, [])), number).pop())

    def _exchange(self, message: bytes, only: int | None = None) -> list[bytes]:
        if not self._actors:
            raise InputError(
                "Only zoo's own runs can be sharded. Here use threads, which give the same draws."
            )
        with self._watching():
            actors = self._actors if only is None else [self._actors[only]]
            return list(map(self._awaited, [actor.call(message) for actor in actors]))

    def _with_retries[T](self, call: Callable[..., T], shared: Sequence[Any]) -> T:
        for _ in range(cluster.MOST_LOSSES + 1):
            try:
                self._place()
                return call(*shared)
            except _WorkerLost:
                self._dismiss()
                _log.warning("A worker was lost, so the chain goes back to its last checkpoint.")
        raise InputError(
            "Workers keep being lost, perhaps for lack of memory. Use more workers and --shards."
        )

    def _place(self) -> None:
        """Put the members on workers, unless they are already spread as widely as they can be."""
        available = cluster.workers(self._client)
        if len({*self._addresses} & {*available}) == min(self.size, len(available)):
            return
        self._dismiss()
        self._addresses = list(islice(cycle(available), self.size))
        # An actor talks through whichever client is current when it arrives.
        with self._watching(), self._client.as_current():
            self._futures = [
                cluster.submit(self._client, cluster.packed(_Host), workers=[address], actor=True)
                for address in self._addresses
            ]
            self._actors = list(map(self._awaited, self._futures))
            for number, actor in enumerate(self._actors):
                self._awaited(actor.hold(cluster.packed(self.member(number))))

    def _awaited(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=tasks.SECONDS_BETWEEN_ROLL_CALLS)
            except TimeoutError:
                if self._has_lost_a_worker():
                    raise _WorkerLost from None

    def _has_lost_a_worker(self) -> bool:
        return not {*self._addresses} <= self._client.nthreads().keys()

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """Dask reports a lost actor in several ways, by how much it knows as yet."""
        try:
            yield
        except (OSError, CancelledError):
            raise _WorkerLost from None
        except Exception:
            if self._has_lost_a_worker():
                raise _WorkerLost from None
            raise

    def _dismiss(self) -> None:
        for future in self._futures:
            future.release()
        self._addresses = []
        self._actors = []
        self._futures = []

    def _disband(self) -> None:
        self._dismiss()
        self._client = None
