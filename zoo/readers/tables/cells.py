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

DASHES = frozenset({"-", "\u2013", "\u2014"})
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?"})
"""What stands for a missing cell, in lower case."""
MISSING_NUMBER = MISSING | DASHES | {"none", "."}
"""The same in a column of numbers, where these further marks cannot be labels."""
NO_STORED_VALUE = "(no stored value)"
ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])|=.*\(no stored value\)", re.S)
"""A spreadsheet's error, such as #DIV/0!, or a formula that was never evaluated."""

# Two of the reasons why a column is not among the data.
COVARIATE = "--covariates or --carry sets it aside"
IGNORED = "--ignore says so"


def series_of(label: str) -> str:
    """Return the series that a label is in: `p0` for p1 or p12, `A` for any letter, else ""."""
    if len(label) == 1 and label.isalpha():
        return "A"
    pattern = re.sub(r"\d+", "0", label)
    return pattern if "0" in pattern else ""


def word_count(text: str) -> int:
    """Return roughly how many words there are, in scripts without spaces too. A URL is none."""
    start = text[:2000]
    words = [word for word in start.split() if "://" not in word and any(map(str.isalpha, word))]
    unspaced_characters = len(re.findall("[\u0e00-\u0eff\u3040-\u9fff]", start))
    return max(len(words), unspaced_characters // 3)


@dataclass(frozen=True, eq=False)
class Column:
    """Cells as codes into their distinct texts, so that each text is parsed only once.

    A column equals only itself, so it can be looked for in a list or be a key.

    Attributes
    ----------
    name
        Its header, which may be empty.
    codes : (rows,)
        Each cell's place in `texts`.
    texts : (distinct cells,)
        In order of first appearance.
    levels
        Its categories in order, if the source declares it to be categorical.
    """

    name: str
    codes: np.ndarray
    texts: np.ndarray
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, cells: Any) -> "Column":
        """Return the column of an array or a Series, whose values may be of any type."""
        try:
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        except (TypeError, NotImplementedError, UnicodeError):  # lists, or half an emoji
            codes = np.arange(len(cells))
            distinct = cells
        is_categorical = isinstance(getattr(cells, "dtype", None), pd.CategoricalDtype)
        levels = tuple(map(clean, cells.dtype.categories)) if is_categorical else ()
        return cls(name, codes, distinct, levels).relabelled(map(clean, distinct))

    def relabelled(self, texts: Iterable[str]) -> "Column":
        """Return the column with these in place of its `texts`, and any that are equal merged."""
        merged, distinct = pd.factorize(np.array(list(texts), dtype=object))
        return replace(self, codes=merged[self.codes].astype(np.int32), texts=distinct)

    def select(self, rows: np.ndarray) -> "Column":
        """Return the rows that a mask or an array of positions picks."""
        codes, kept = pd.factorize(self.codes[rows])
        return replace(self, codes=codes.astype(np.int32), texts=self.texts[kept])

    def among(self, marks: frozenset[str]) -> np.ndarray:
        """Return, for each row, whether its cell in lower case is one of the marks."""
        return np.array([text.casefold() in marks for text in self.texts], bool)[self.codes]

    def matching(self, pattern: re.Pattern[str]) -> np.ndarray:
        """Return, for each row, whether its whole cell matches."""
        return np.array([bool(pattern.fullmatch(text)) for text in self.texts], bool)[self.codes]

    def __str__(self) -> str:
        return repr(self.name) if self.name else "the unnamed column"

    @property
    def cells(self) -> np.ndarray:
        """Each row's text."""
        return self.texts[self.codes]

    @property
    def repeats(self) -> bool:
        """Whether any two cells are the same."""
        return len(self.texts) < len(self.codes)

    @property
    def is_unique(self) -> bool:
        """Whether every cell is filled, and no two are the same."""
        return not self.repeats and not self.blank.any()

    @cached_property
    def blank(self) -> np.ndarray:
        """For each row, whether its cell is empty."""
        return (self.texts == "")[self.codes]

    @cached_property
    def numeric(self) -> np.ndarray:
        """For each row, whether its cell looks like a number."""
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
        """Whether any cell was a list of tokens."""
        return any(text.endswith(TOKEN_BREAK) for text in self.texts)

    @cached_property
    def words(self) -> float:
        """The mean number of words in a cell that is filled, judged on up to 500 of them."""
        filled = self.cells[~self.blank & ~self.numeric]
        sample = filled[:: len(filled) // 500 + 1]
        return float(np.mean([word_count(text) for text in sample] or [0]))

    @property
    def is_remarks(self) -> bool:
        """Whether it holds words about the rows, as opposed to their names or categories."""
        if self.holds_numbers:
            return False
        has_blanks = bool(self.blank.any())
        is_varied = 2 * (len(self.texts) - has_blanks) > int((~self.blank).sum())
        is_one_remark_or_blank = has_blanks and len(self.texts) == 2
        is_occasional_phrases = has_blanks and is_varied and self.words > 1
        is_sentences = is_varied and self.words >= 4
        return (
            names.is_remarks(self.name)
            or is_one_remark_or_blank
            or is_occasional_phrases
            or is_sentences
        )


@dataclass(eq=False)
class Grid:
    """A table whose cells are text; an empty cell is "" and nothing else is taken for missing.

    Readers change it in place as they leave rows and columns out.

    Attributes
    ----------
    columns
        Those that may still be data.
    lines : (rows,)
        The number of each row in the user's file, for messages.
    above
        How many rows of the file come before the data.
    separator
        Empty unless the table came from delimited text.
    has_header
        If not, the columns are named 1, 2, ...
    has_index
        Whether the first column is known to label the rows, as a DataFrame's index does.
    transposed
        Whether the rows were the file's columns.
    decimal
        The decimal mark, if the user gave it.
    kept
        The names of rows and columns that the user says are data, in lower case.
    is_new
        Whether these are new rows for a fit, which come with no flags of their own.
    header
        The names of all the columns, in the table's order.
    unused
        Each column that was left out, row for row beside the others, and why.
    notes
        What else the user should be told.
    """

    columns: list[Column]
    lines: np.ndarray
    above: int = 0
    separator: str = ""
    has_header: bool = True
    has_index: bool = False
    transposed: bool = False
    decimal: str | None = None
    kept: frozenset[str] = frozenset()
    is_new: bool = False
    header: tuple[str, ...] = ()
    unused: dict[Column, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def numbers(self) -> tuple[str, ...]:
        """Each row's place under the header, counting the rows that were blank or left out."""
        return tuple(map(str, (self.lines - self.above).tolist()))

    def find(self, name: str | None) -> Column | None:
        """Return the column of that exact name or, failing that, of that name in any case."""
        if name is None:
            return None
        wanted = clean(name)
        matches = [column for column in self.columns if column.name == wanted]
        if wanted and not matches:
            wanted = wanted.casefold()
            matches = [column for column in self.columns if column.name.casefold() == wanted]
        return matches[0] if len(matches) == 1 else None

    def column(self, name: str) -> Column:
        """Return the column of that name, or raise an error that says why there is none."""
        if column := self.find(name):
            return column
        if left_out := replace(self, columns=list(self.unused)).find(name):
            raise InputError(f"The column {name!r} is asked for, but {self.unused[left_out]}.")
        raise unknown("column", name, [column.name for column in self.columns])

    def flagged(self, name: str | None) -> Column | None:
        """Return the column that a flag names, if it is given. New rows need not have it."""
        return self.find(name) if name is None or self.is_new else self.column(name)

    def other_than(self, *columns: Column | None) -> list[Column]:
        """Return all the columns but these."""
        excluded = set(columns)
        return [column for column in self.columns if column not in excluded]

    def keeps(self, name: str) -> bool:
        """Say whether the user said that the row or column of this name is data."""
        return name.casefold() in self.kept

    def leave_out(self, column: Column, why: str) -> None:
        """Move a column to the unused ones. The reason follows "Left out NAME:" in a note."""
        self.columns.remove(column)
        self.unused[column] = why

    def keep_rows(self, rows: np.ndarray) -> None:
        """Drop the rows that a mask leaves out. Every `Column` is replaced by a new one."""
        self.columns = [column.select(rows) for column in self.columns]
        self.unused = {column.select(rows): why for column, why in self.unused.items()}
        self.lines = self.lines[rows]

    def name_columns(self, header: Iterable[str]) -> None:
        """Give the columns these names, in order. Every `Column` is replaced by a new one."""
        pairs = zip(self.columns, header, strict=True)
        self.columns = [replace(column, name=name) for column, name in pairs]

    def all_notes(self) -> tuple[str, ...]:
        """Return the notes, and one more for each reason why columns were left out."""
        by_reason: dict[str, list[Column]] = {}
        for column, why in self.unused.items():
            by_reason.setdefault(why, []).append(column)
        by_reason.pop(COVARIATE, None)
        left_out = [f"Left out {listed(columns, 12)}: {why}." for why, columns in by_reason.items()]
        return tuple(dict.fromkeys([*self.notes, *left_out]))

    def ask(self, question: str, flags: str) -> None:
        """Refuse to choose between two readings, and say which flags would settle it.

        New rows come with no flags, so there it adds a note and returns, and the caller goes on
        with the plainer reading.
        """
        if not self.is_new:
            raise InputError(f"{question} {flags}")
        self.notes.append(f"{question} It was read as data.")

    def refuse(self, column: Column, rows: np.ndarray, reason: str) -> InputError:
        """Return an error that quotes the first cell of a mask, and goes on with the reason."""
        row = int(np.argmax(rows))
        text = column.texts[column.codes[row]]
        shown = repr(text[:40]) if text else "the empty cell"
        if text.endswith(NO_STORED_VALUE):
            reason = (
                "is a formula that was never computed; open the workbook in a spreadsheet, "
                "recalculate it and save it"
            )
        if self.transposed:
            return InputError(f"Row {column.name!r}, column {self.lines[row]}: {shown} {reason}.")
        return InputError(f"Row {self.lines[row]}, column {column.name!r}: {shown} {reason}.")

    def labels(self, column: Column, *, exact: bool) -> Column:
        """Return labels with `Red`, `red.` and `red`, or `2.0` and `2`, spelt as the commonest.

        With `exact` they stay apart. Either way, a spreadsheet's error is refused.
        """
        errors = column.matching(ERROR) & ~column.among(MISSING)
        if errors.any():
            raise self.refuse(column, errors, "is not a label; correct it, or see --missing")
        if exact or len(set(map(spelling_key, column.texts))) == len(column.texts):
            return column
        commonest_first = column.texts[np.argsort(-np.bincount(column.codes), kind="stable")]
        spellings = {spelling_key(text): text for text in commonest_first[::-1]}
        respelt = {text: spellings[spelling_key(text)] for text in column.texts}
        changes = [f"{old!r} as {new!r}" for old, new in respelt.items() if old != new]
        self.notes.append(
            f"In {column}, read {listed(changes, 3)}; --exact-labels keeps them apart."
        )
        return column.relabelled(respelt.values())
