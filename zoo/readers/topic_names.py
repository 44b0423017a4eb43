"""The names that a user gives to the topics of a fit."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from zoo import datasets
from zoo.data.labels import clean
from zoo.errors import InputError
from zoo.readers.tables.formats import TABLES, suffix_of
from zoo.readers.tables.reader import TableReader
from zoo.readers.tables.text import read_text

_NUMBERED_LINE = re.compile(r"\s*(\d+|topic(?=\W+name\s*$))\s*(?:[,:\t]|\.\s)(.*)")


def read_topic_names(source: Any, topics: int) -> list[str]:
    """Return a name for each topic, which is empty if the user gave it none.

    Parameters
    ----------
    source
        A table with the columns `topic` and `name`, a text file with a line for each topic, a dict
        of names by number, or a list of names.
    topics
        How many the fit has.
    """
    names: dict[int, str] = {}
    for written, name in _pairs(datasets.resolve(source)):
        number = int(written) if re.fullmatch(r"\d{1,9}", str(written)) else 0
        if not 1 <= number <= topics:
            raise InputError(
                f"--topic-names names topic {str(written)[:40]!r}, and this fit's are numbered "
                f"from 1 to {topics}."
            )
        if number in names:
            raise InputError(f"--topic-names names topic {number} twice.")
        names[number] = clean(name)
    if not any(names.values()):
        raise InputError("--topic-names holds no names.")
    return [names.get(number, "") for number in range(1, topics + 1)]


def _pairs(source: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(source, Mapping):
        return source.items()
    if isinstance(source, list | tuple):
        return enumerate(source, 1)
    if isinstance(source, Path) and suffix_of(source) not in TABLES:
        lines = read_text(source).rstrip().split("\n")
        numbered = [_NUMBERED_LINE.fullmatch(line) for line in lines if line.strip()]
        if not all(numbered):
            return enumerate(lines, 1)
        return [(line[1], line[2]) for line in numbered if line and line[1] != "topic"]
    grid = TableReader(header=True).read_grid(source, fitted=("topic", "name"))
    numbers = grid.find("topic")
    names = grid.find("name")
    if not (numbers and names):
        raise InputError("As a table, --topic-names needs a first row with 'topic' and 'name'.")
    return zip(numbers.cells, names.cells, strict=True)
