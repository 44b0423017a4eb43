"""A place for a fit that cannot be written where it was meant to go."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from zoo.errors import InputError
from zoo.storage.files import Output


def _places() -> list[Path]:
    """The temporary folder comes second, because a restart may empty it."""
    import platformdirs

    return [platformdirs.user_state_path("dirichlet-zoo") / "rescued", Path(tempfile.gettempdir())]


def rescued(name: str, content: memoryview) -> Path | None:
    """Write a file that this user alone can read, and return its path; None if nowhere will do."""
    for place in _places():
        with suppress(OSError):
            place.mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix="zoo-", dir=place))
            try:
                (folder / name).touch(mode=0o600)
                return Output(folder / name, overwrite=True).write(content)
            except (InputError, OSError):
                shutil.rmtree(folder)
    return None
