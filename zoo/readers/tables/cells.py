"""A table as columns of text, with a record of what was left out of it and why."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from zoo.data.labels import NUMERAL, TOKEN_BREAK, clean, spelling_key
from zoo.errors import InputError, listed, unknown
from zoo.readers.tables import names

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?"})
MISSING_NUMBER = MISSING | {"none", "-", ".", "\u2013", "\u2014"}
COVARIATE, IGNORED = "--covariates or --carry sets it aside", "--ignore says so"
"""Two of the reasons why a column is not among the data."""
ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])|=.*\(no stored value\)", re.S)


def series_of(label: str) -> str:
    """Return what p1 and p12, or A and B, have in common, and nothing for a plain word."""
    pattern = re.sub(r"\d+", "0", label)
    return "A" if len(label) == 1 and label.isalpha() else pattern if "0" in pattern else ""


def word_count(text: str) -> int:
    """Return roughly how many words there are, in scripts without spaces too. A URL is none."""
    words = [word for word in text[:2000].split() if "://" not in word]
    unspaced = len(re.findall("[\u0e00-\u0eff\u3040-\u9fff]", text[:2000]))
    return max(sum(any(map(str.isalpha, word)) for word in words), unspaced // 3)


@dataclass(frozen=True, eq=False)
class Column:
    """Cells as codes into their distinct texts, so that each text is parsed only once."""

    name: str
    codes: np.ndarray
    texts: np.ndarray

    @classmethod
    def of(cls, name: str, cells: Any) -> "Column":
        try:
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        except (TypeError, NotImplementedError):  # lists cannot be hashed
            codes, distinct = np.arange(len(cells)), cells
        return cls(name, codes, distinct).relabelled(map(clean, distinct))

    def relabelled(self, texts: Iterable[str]) -> "Column":
        merged, distinct = pd.factorize(np.array(list(texts), dtype=object))
        return Column(self.name, merged[self.codes].astype(np.int32), distinct)

    def select(self, rows: np.ndarray) -> "Column":
        codes, kept = pd.factorize(self.codes[rows])
        return Column(self.name, codes.astype(np.int32), self.texts[kept])

    def among(self, marks: frozenset[str]) -> np.ndarray:
        return np.array([text.casefold() in marks for text in self.texts], bool)[self.codes]

    def matching(self, pattern: re.Pattern[str]) -> np.ndarray:
        return np.array([bool(pattern.fullmatch(text)) for text in self.texts], bool)[self.codes]

    def __str__(self) -> str:
        return repr(self.name) if self.name else "the unnamed column"

    @property
    def cells(self) -> np.ndarray:
        return self.texts[self.codes]

    @property
    def repeats(self) -> bool:
        return len(self.texts) < len(self.codes)

    @property
    def is_unique(self) -> bool:
        return not self.repeats and not self.blank.any()

    @cached_property
    def blank(self) -> np.ndarray:
        return (self.texts == "")[self.codes]

    @cached_property
    def numeric(self) -> np.ndarray:
        return self.matching(NUMERAL)

    @cached_property
    def holds_numbers(self) -> bool:
        """True if half the filled cells do: the rest are then mistakes to report, not labels."""
        if (self.numeric | self.blank).all():
            return True
        numbers = self.numeric | self.matching(ERROR)
        gaps = self.among(MISSING_NUMBER) & ~numbers if numbers.any() else self.blank
        return bool(2 * numbers.sum() >= (~gaps).sum())

    @property
    def holds_lists(self) -> bool:
        return any(text.endswith(TOKEN_BREAK) for text in self.texts)

    @cached_property
    def words(self) -> float:
        """The mean number of words in a cell that is filled."""
        sample = self.cells[~self.blank & ~self.numeric]
        return float(np.mean([*map(word_count, sample[:: len(sample) // 500 + 1])] or [0]))

    @property
    def is_remarks(self) -> bool:
        """Whether it holds words about the rows, as opposed to their names or categories."""
        filled = int((~self.blank).sum())
        varied = 2 * (len(self.texts) - self.blank.any()) > filled
        sparse = self.blank.any() and (len(self.texts) == 2 or (varied and self.words > 1))
        return not self.holds_numbers and bool(
            names.is_remarks(self.name) or sparse or (varied and self.words >= 4)
        )


@dataclass(eq=False)
class Grid:
    """A table whose cells are text; an empty cell is "" and nothing else is taken for missing."""

    columns: list[Column]
    lines: np.ndarray
    """The number of each row in the user's file, for messages."""
    above: int = 0
    """How many rows of the file come before the data."""
    separator: str = ""
    """Empty unless the table came from delimited text."""
    has_header: bool = True
    """If not, the columns are named 1, 2, ..."""
    has_index: bool = False
    """Whether the first column is known to label the rows, as a DataFrame's index does."""
    transposed: bool = False
    decimal: str | None = None
    kept: frozenset[str] = frozenset()
    """Rows and columns that the user says are data, in lower case."""
    is_new: bool = False
    """Whether these are new rows for a fit, which come with no flags of their own."""
    unused: dict[Column, str] = field(default_factory=dict)
    """Each column that was left out, row for row beside the others, and why."""
    notes: list[str] = field(default_factory=list)

    @property
    def numbers(self) -> tuple[str, ...]:
        """Each row's place under the header, counting the rows that were blank or left out."""
        return tuple(map(str, (self.lines - self.above).tolist()))

    def find(self, name: str | None) -> Column | None:
        """Return the column of that exact name or, failing that, of that name in any case."""
        wanted = None if name is None else clean(name)
        matches = [c for c in self.columns if c.name == wanted] or [
            c for c in self.columns if wanted and c.name.casefold() == wanted.casefold()
        ]
        return matches[0] if len(matches) == 1 else None

    def column(self, name: str) -> Column:
        if found := self.find(name):
            return found
        if left_out := replace(self, columns=list(self.unused)).find(name):
            raise InputError(f"The column {name!r} is asked for, but {self.unused[left_out]}.")
        raise unknown("column", name, [column.name for column in self.columns])

    def flagged(self, name: str | None) -> Column | None:
        """Return the column that a flag names. New rows need not have it."""
        return self.find(name) if name is None or self.is_new else self.column(name)

    def keeps(self, name: str) -> bool:
        return name.casefold() in self.kept

    def leave_out(self, column: Column, why: str) -> None:
        self.columns.remove(column)
        self.unused[column] = why

    def is_covariate(self, column: Column) -> bool:
        return self.unused.get(column) == COVARIATE

    def travelling(self) -> list[Column]:
        """Return the columns that are not the data, but stay with its rows."""
        return [column for column, why in self.unused.items() if column.name and why != IGNORED]

    def keep_rows(self, rows: np.ndarray) -> None:
        self.columns = [column.select(rows) for column in self.columns]
        self.unused = {column.select(rows): why for column, why in self.unused.items()}
        self.lines = self.lines[rows]

    def all_notes(self) -> tuple[str, ...]:
        reasons: dict[str, list[Column]] = {}
        for column, why in self.unused.items():
            reasons.setdefault(why, []).append(column)
        reasons.pop(COVARIATE, None)
        left_out = [f"Left out {listed(each, 12)}: {why}." for why, each in reasons.items()]
        return tuple(dict.fromkeys([*self.notes, *left_out]))

    def ask(self, question: str, flags: str) -> None:
        """Refuse to choose between two readings. In new rows, the plainer one is taken."""
        if not self.is_new:
            raise InputError(f"{question} {flags}")
        self.notes.append(f"{question} It was read as data.")

    def refuse(self, column: Column, rows: np.ndarray, reason: str) -> InputError:
        """Return an error that names the first of the flagged rows."""
        row = int(np.argmax(rows))
        text = column.texts[column.codes[row]]
        shown = repr(text[:40]) if text else "the empty cell"
        place = [self.lines[row], repr(column.name)][:: -1 if self.transposed else 1]
        return InputError(f"Row {place[0]}, column {place[1]}: {shown} {reason}.")

    def labels(self, column: Column, exact: bool) -> Column:
        """Return labels with `Red`, `red.` and `red`, or `2.0` and `2`, as the commonest."""
        if (broken := column.matching(ERROR) & ~column.among(MISSING)).any():
            raise self.refuse(column, broken, "is not a label; correct it, or see --missing")
        keys = column.relabelled(map(str if exact else spelling_key, column.texts))
        if len(keys.texts) == len(column.texts):
            return column
        commonest = column.texts[np.argsort(-np.bincount(column.codes), kind="stable")]
        spellings = {spelling_key(text): text for text in commonest[::-1]}
        new = {text: spellings[spelling_key(text)] for text in column.texts}
        changes = listed((f"{a!r} as {b!r}" for a, b in new.items() if a != b), 3)
        self.notes.append(f"In {column}, read {changes}; --exact-labels keeps them apart.")
        return column.relabelled(new.values())
