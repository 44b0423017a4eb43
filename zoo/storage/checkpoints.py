"""Saves unfinished Gibbs chains, as often as is cheap, and never in the place of other work."""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xarray as xr

from zoo.errors import InputError
from zoo.inference.chains import Chain
from zoo.storage import saved_fit
from zoo.storage.files import Output
from zoo.storage.replacing import model_in
from zoo.storage.rescue import rescued

_LEAST_SECONDS = 3.0
_SAMPLING_FOR_EACH_SECOND_SAVING = 60
_log = logging.getLogger("zoo")


def beside(path: Path) -> Path:
    """Return where a run keeps its checkpoints while `path` holds other work."""
    return path.with_name(f"{path.name}.checkpoint")


def _identity(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


class Destination:
    """The file of one run. Until the run is finished it replaces only what it has itself saved.

    Make it under `locks.claimed`. It refuses at once a file that the run may not replace.
    `resumed` is the file that the run was read from.
    """

    def __init__(self, output: Output, resumed: Path | None = None):
        self.output = output
        self.path = output.path.expanduser()
        self.replaceable: dict[Path, tuple[int, int] | None] = {}
        """The files that were found fit to replace, as they were then."""
        if resumed:
            self.replaceable[resumed] = _identity(resumed)
        for path in [self.path, *filter(model_in, [beside(self.path)])]:
            self._output(path, overwrite=output.overwrite).checked()
            self.replaceable[path] = _identity(path)
        self.ours = _identity(self.path) if resumed == self.path else None

    def _is_unchanged(self, path: Path) -> bool:
        return path in self.replaceable and self.replaceable[path] == _identity(path)

    def _output(self, path: Path, *, overwrite: bool) -> Output:
        return self.output._replace(path=path, overwrite=overwrite or self._is_unchanged(path))

    def _write(self, path: Path, content: memoryview, *, overwrite: bool = False) -> None:
        self._output(path, overwrite=overwrite).write(content)
        self.replaceable[path] = _identity(path)
        if path == self.path:
            self.ours = self.replaceable[path]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:  # as when the folder may not even be looked into
            raise InputError(f"Cannot write {self.path}: {error.strerror}.") from None

    def is_empty(self) -> bool:
        """Say whether there was no file here when the run began."""
        return not any(self.replaceable.values())

    def checkpoint(self, tree: xr.DataTree) -> Path:
        """Save unfinished work, and return where."""
        aside = beside(self.path)
        with saved_fit.encoded(tree, is_finished=False) as content, self._explained():
            is_free = _identity(self.path) in (None, self.ours)
            # `resume` looks beside the file first, so no older checkpoint may stay there.
            path = self.path if is_free and not model_in(aside) else aside
            self._write(path, content)
        return path

    def last_checkpoint(self, tree: xr.DataTree) -> Path | None:
        """Save the work of a run that is ending, elsewhere if need be, and return where."""
        try:
            return self.checkpoint(tree)
        except InputError as error:
            _log.warning(str(error))
        with suppress(InputError), saved_fit.encoded(tree, is_finished=False) as content:
            return rescued(self.path.name, content)
        return None

    def finish(self, tree: xr.DataTree) -> None:
        """Save the fit. If that fails, the error says where it was saved instead."""
        with saved_fit.encoded(tree) as content:
            try:
                with self._explained():
                    self._write(self.path, content, overwrite=self.output.overwrite)
            except InputError as error:
                if path := rescued(self.path.name, content):
                    raise InputError(f"{error} The fit is saved in {path} instead.") from None
                raise InputError(f"{error} Nor could the fit be saved anywhere else.") from None
        with suppress(OSError):
            if self._is_unchanged(beside(self.path)):
                beside(self.path).unlink()


class Checkpoints:
    """Saves a run's chains as it goes.

    As a context, it also saves the latest chains on Ctrl-C or an error.

    `tree` gives what to write for some chains. With no destination, nothing is written.
    """

    def __init__(
        self,
        destination: Destination | None,
        tree: Callable[[list[Chain]], xr.DataTree],
        chains: list[Chain],
    ):
        self.destination = destination
        self.tree = tree
        self.chains = chains
        self.due = time.monotonic() + _LEAST_SECONDS
        self.saved: Path | None = None
        self.has_warned = False
        self.seconds_saving = 0.0
        """What the latest save took."""

    def __enter__(self) -> "Checkpoints":
        if self.destination and self.destination.is_empty():
            self._save(self.destination)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.destination and kind:
            if any(chain.sweeps for chain in self.chains):
                self.saved = self.destination.last_checkpoint(self.tree(self.chains)) or self.saved
            if self.saved:
                path = self.destination.path
                _log.warning(
                    f"To carry on: zoo resume {path if self.saved == beside(path) else self.saved}"
                )

    def offer(self, chains: list[Chain]) -> None:
        """Take note of the latest chains, and save them if a checkpoint is due."""
        self.chains = chains
        if self.destination and time.monotonic() >= self.due:
            self._save(self.destination)

    def _save(self, destination: Destination) -> None:
        start = time.monotonic()
        try:
            self.saved = destination.checkpoint(self.tree(self.chains))
            self.has_warned = False
        except InputError as error:
            if not self.has_warned:
                _log.warning(f"{error} Sampling goes on, with no checkpoints until that is mended.")
            self.has_warned = True
        gc.collect()  # the tree has cycles, which would keep these states after the next ones come
        # One slow save, such as the first with its imports, does not set the interval.
        spent = time.monotonic() - start
        usual = min(spent, self.seconds_saving)
        self.seconds_saving = spent
        self.due = time.monotonic() + max(_LEAST_SECONDS, _SAMPLING_FOR_EACH_SECOND_SAVING * usual)
