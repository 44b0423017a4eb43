"""Text, tables and JSON on standard output; notices on standard error."""

import logging
import re
from typing import Any, Literal

import pandas as pd
import rich.box
import rich.table
from pydantic_core import to_json
from rich.console import Console
from rich.text import Text

from zoo.errors import legible
from zoo.results.formatting import cell, holds_figures, with_index_shown
from zoo.runtime import progress

_NARROWEST_LABEL = 12


def _plain(text: str, style: str = "") -> Text:
    """Users' text is neither Rich markup nor a terminal's escape sequence."""
    visible = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
    return Text(legible(visible), style=style)


def say(text: str = "", style: str = "") -> None:
    """Print part of a result, on standard output."""
    Console().print(_plain(text, style))


def notice(text: str, style: str = "") -> None:
    """Print something that is not the result, on standard error."""
    progress.console.print(_plain(text, style), soft_wrap=not progress.console.is_terminal)


class NoticeHandler(logging.Handler):
    """Prints each notice once, though `compare` reads the data for every setting."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.seen:
            self.seen.add(message)
            notice(f"Note: {message}", "yellow")


def table(frame: pd.DataFrame, title: str = "", note: str = "", rows: int | None = None) -> None:
    """Print the first `rows` rows, and as many columns as the terminal has room for."""
    console = Console()
    shown = with_index_shown(frame.iloc[:rows])
    gap = 2 if shown.shape[1] < 7 else 1
    grid = rich.table.Table(
        box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, gap - 1, 0, 0)
    )
    columns: list[list[Text]] = []
    room = console.width + gap
    for name, values in shown.items():
        cells = [_plain(cell(value, str(name))) for value in values]
        numeric = holds_figures(values)
        heading = _plain(str(name).replace("_", " ") if numeric else str(name))
        width = max([1, *(text.cell_len for text in cells), *map(len, heading.plain.split())])
        # Numbers keep their width, so that long labels are what wraps.
        room -= gap + (width if numeric else min(width, _NARROWEST_LABEL))
        if room < 0 and columns:
            break
        justify: Literal["right", "left"] = "right" if numeric else "left"
        grid.add_column(heading, justify=justify, overflow="fold", width=width if numeric else None)
        columns.append(cells)
    for row in zip(*columns, strict=True):
        grid.add_row(*row)
    if title:
        say()
        say(title, "bold")
    console.print(grid)
    if len(shown) < len(frame):
        say(f"... and {len(frame) - len(shown):,} more rows; --all or --json shows them.", "dim")
    if len(columns) < shown.shape[1]:
        say(f"... and {shown.shape[1] - len(columns):,} more columns; --json shows them.", "dim")
    if note:
        say(note, "dim")


def _jsonable(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return with_index_shown(value).to_dict("records")
    return None if value is pd.NA else value.tolist()


def by_row(frame: pd.DataFrame) -> dict[str, Any]:
    """Return each row as a dict, under its label."""
    return dict(zip(frame.index, frame.to_dict("records"), strict=True))


def with_legible_text(value: Any) -> Any:
    """Return the value with every file's name in it spelt so that it can be written."""
    if isinstance(value, dict):
        return {key: with_legible_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_legible_text(item) for item in value]
    return legible(value) if isinstance(value, str) else value


def as_json(value: Any) -> None:
    """Print strict JSON, with null for whatever is undefined or infinite."""
    value = with_legible_text(value)
    text = to_json(value, indent=1, ensure_ascii=True, inf_nan_mode="null", fallback=_jsonable)
    print(text.decode())
