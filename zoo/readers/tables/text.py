"""A file's bytes as text, whatever its encoding and its line ends, and gzipped or not."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

from zoo.contract.notes import quoting
from zoo.datasets import as_input
from zoo.errors import InputError
from zoo.runtime import spool

MAX_BYTES = 500_000_000


def read_text(
    path: Path,
    encoding: str | None = None,
    notes: list[str] | None = None,
    *,
    hint: bool = False,
) -> str:
    """Return a file's text, with each line ending in a line feed alone.

    Parameters
    ----------
    path
        A file, which is gzipped if its name ends in `.gz`.
    encoding
        If None, it is UTF-8, what a byte-order mark says, or failing those Windows-1252.
    notes
        Gains a note if an encoding other than Unicode's was guessed.
    hint
        Whether `encoding` only takes the place of Windows-1252, as a fit's does for a new file.
    """
    from bs4.dammit import UnicodeDammit

    with _as_input_errors(path, encoding):
        raw = _bytes_of(path)
        if not raw or (encoding and not hint):
            text = raw.decode(encoding or "utf-8")
            guessed = None
        else:
            decoded = UnicodeDammit(raw, user_encodings=["utf-8", encoding or "windows-1252"])
            text = decoded.unicode_markup or ""
            guessed = decoded.original_encoding
    if guessed and not guessed.startswith("utf") and notes is not None:
        accented_word = re.search(r"\w{0,12}[^\0-\x7f]\w{0,12}", text)
        if accented_word:
            quote = f", which gives {accented_word[0]!r}"
            notes.append(quoting(f"Read {path.name} as {guessed}", quote, "; see --encoding."))
    return _with_line_feeds(path, text.removeprefix("\ufeff"))


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Yield the lines of a file of any size, up to the last that is not blank.

    The encoding is UTF-8 unless it is given, since guessing would take the whole file.
    """
    encoding = encoding or "utf-8"
    blanks_held_back = 0
    with (
        _as_input_errors(path, encoding),
        _opener(path)(as_input(path), "rt", encoding=encoding, newline="\n") as file,
    ):
        text = file.readline(MAX_BYTES).removeprefix("\ufeff")
        # Each run of text is read on to the end of a line.
        while text := text + file.read(spool.RUN) + file.readline(MAX_BYTES):
            if len(text) >= MAX_BYTES:
                raise InputError(f"A line of {path} is over the limit of {MAX_BYTES // 10**6} MB.")
            for line in _with_line_feeds(path, text).removesuffix("\n").split("\n"):
                if line.strip():
                    yield from repeat("", blanks_held_back)
                    yield line
                    blanks_held_back = 0
                else:
                    blanks_held_back += 1
            text = ""


def first_bytes(path: Path) -> bytes:
    """Return enough of a file's start to tell its format by."""
    with _as_input_errors(path, None), _opener(path)(path, "rb") as file:
        return bytes(file.read(2000))


def _bytes_of(path: Path) -> bytes:
    with _opener(path)(as_input(path), "rb") as file:
        if path.stat().st_size <= MAX_BYTES:
            raw = file.read(MAX_BYTES + 1)  # a small file may unzip to far more
            if len(raw) <= MAX_BYTES:
                return raw
    raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB.")


def _opener(path: Path) -> Any:
    return gzip.open if path.suffix.lower() == ".gz" else open


@contextmanager
def _as_input_errors(path: Path, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read {path} with --encoding {encoding}: {error}.") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from None


def _with_line_feeds(path: Path, text: str) -> str:
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes. If it is text, give its --encoding.")
    return re.sub(r"\r\r\n|\r\n?", "\n", text)
