"""Reads situations from a table with a column of utterances and a column of objects."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import regex

from zoo import datasets
from zoo.contract import Reader, announced
from zoo.data.labels import TOKEN_BREAK, revived, spelling_key
from zoo.data.situations import MAX_IN_VIEW, MAX_WORDS_SAID, Rows, Situations
from zoo.errors import InputError, listed
from zoo.options import option
from zoo.readers.documents.words import lack_spaces, normalised, segmented
from zoo.readers.tables.cells import ERROR, MISSING, Column, Grid
from zoo.readers.tables.reader import TableReader

_WORD = regex.compile(r"[\w\p{S}](?:\S*[\w\p{S}])?")
_BETWEEN_WORDS = re.compile(r"[,;!?]|\.{2,}|[\u2014\u2026\u3001\u3002]")
_BETWEEN_OBJECTS = re.compile(r"[,;|\n]")
_AROUND_A_NAME = " '\"[]"
_NOTHING_SAID = ("NA", "N/A", "#N/A", "NaN", "NULL")  # in this case only: `na` and `nan` are words
_NOTHING_IN_VIEW = MISSING | {"-", "none"}


@dataclass(frozen=True, kw_only=True)
class SituationReader(TableReader, Reader[Situations]):
    """Reads a table with a row for each utterance, and any gold lexicon."""

    utterance_column: str = option(
        "utterance", "The column that holds what was said.", metavar="NAME"
    )
    objects_column: str = option(
        "objects", "The column that lists the objects in view.", metavar="NAME"
    )
    gold: str | Path | None = option(
        None,
        "Score the fit against this table of true links, whose columns are word and object.",
        metavar="FILE",
    )

    def read(self, source: Any) -> Situations:
        data = self._situations(self.read_grid(source))
        if not data.objects:
            raise InputError("No situation has an object in view, so there is nothing to name.")
        return self._with_gold(data) if self.gold else data

    def read_new(self, source: Any, fitted: Situations) -> Situations:
        """Return the fitted situations followed by new ones."""
        grid = self.read_grid(source, (self.utterance_column, self.objects_column))
        data = self._situations(grid, fitted)
        if (data.scenes[len(fitted.rows) :] < 0).all():
            raise InputError("No new situation has an object in view, so there is nothing to name.")
        return announced(data)

    def _situations(self, grid: Grid, fitted: Situations | None = None) -> Situations:
        said = _column(grid, self.utterance_column, "--utterance-column", usual_name="utterance")
        seen = _column(grid, self.objects_column, "--objects-column", usual_name="objects")
        if said is seen:
            raise InputError("--utterance-column and --objects-column must name different columns.")
        for column in [column for column in grid.columns if column not in (said, seen)]:
            grid.leave_out(column, "only the utterances and the objects are modelled")

        utterances = utterances_in(said, set(fitted.words if fitted else ()))
        scenes = scenes_in(grid, seen, fitted.objects if fitted else ())
        _refuse_long(grid, said, utterances, MAX_WORDS_SAID, "words; split it into utterances")
        _refuse_long(grid, seen, scenes, MAX_IN_VIEW, "objects; keep those that could be meant")

        kept = [row for row, words in enumerate(utterances) if words]
        if not kept:
            raise InputError(f"The column {said} holds no words.")
        if silent := len(utterances) - len(kept):
            grid.notes.append(f"Left out {silent:,} row(s) in which nothing is said.")
        if empty := sum(not scenes[row] for row in kept):
            grid.notes.append(f"Nothing is in view in {empty:,} row(s), whose words are fillers.")
        numbers = grid.numbers
        data = Situations.of(
            [numbers[row] for row in kept],
            [utterances[row] for row in kept],
            [scenes[row] for row in kept],
            after=fitted,
        )
        return replace(data, notes=grid.all_notes())

    def _with_gold(self, data: Situations) -> Situations:
        gold = self._gold_links(data.objects)
        lacking = sorted(
            f"{word} = {obj}"
            for word, obj in gold
            if word not in data.words or obj not in data.objects
        )
        if len(lacking) == len(gold):
            raise InputError("No link of --gold has both its word and its object in the data.")
        if lacking:
            note = f"These gold links are not in the data, and count as missed: {listed(lacking)}."
            data = replace(data, notes=(*data.notes, note))
        return replace(data, gold=tuple(sorted(gold)))

    def _gold_links(self, known_objects: Collection[str]) -> set[tuple[str, str]]:
        """Return pairs of a word and an object, each spelt as it would be in the data."""
        source = datasets.resolve(self.gold)
        try:
            grid = TableReader(encoding=self.encoding).read_grid(source, ("word", "object"))
            said = map(words_in, grid.column("word").cells)
            objects = map(revived, grid.column("object").cells)
        except InputError as error:
            raise InputError(f"In --gold, which needs columns word and object: {error}") from None
        spellings = {_object_key(name): name for name in known_objects}
        return {
            (" ".join(words), spellings.get(_object_key(obj), obj))
            for words, obj in zip(said, objects, strict=True)
            if words and obj
        }


def _column(grid: Grid, name: str, flag: str, usual_name: str) -> Column:
    """New situations may use the usual name, whatever the fitted ones did."""
    column = grid.find(name) or (grid.find(usual_name) if grid.is_new else None)
    if column is None:
        names = listed(column.name for column in grid.columns)
        advice = "" if grid.is_new else f" Name the right one with {flag}."
        raise InputError(f"There is no column {name!r} among {names}.{advice}")
    is_error = column.matching(ERROR) & ~column.among(MISSING)
    if is_error.any():
        raise grid.refuse(column, is_error, "is a spreadsheet's error; correct it")
    return column


def _refuse_long(grid: Grid, column: Column, rows: Rows, limit: int, advice: str) -> None:
    is_long = np.array([len(row) > limit for row in rows])
    if is_long.any():
        raise grid.refuse(column, is_long, f"is over the limit of {limit} {advice}")


def utterances_in(said: Column, known: Collection[str]) -> list[list[str]]:
    """Return each row's words. Chinese and the like are split as documents are, unless `known`."""
    is_unspaced = not said.holds_lists and lack_spaces(said.texts)
    utterances = map(words_in, said.cells)
    if not is_unspaced:
        return list(utterances)
    return [list(filter(_WORD.fullmatch, segmented(runs, known))) for runs in utterances]


def words_in(cell: str) -> list[str]:
    """Return words in lower case, without punctuation at their ends. A list is kept as it is."""
    if cell.endswith(TOKEN_BREAK):
        return cell.split(TOKEN_BREAK)[:-1]
    if cell in _NOTHING_SAID:
        return []
    return _WORD.findall(_BETWEEN_WORDS.sub(" ", normalised(revived(cell))))


def objects_in(cell: str, known: Collection[str] = (), *, is_punctuated: bool) -> list[str]:
    """Return the names in a cell. A list is kept as it is.

    They are split at punctuation if the column `is_punctuated`, and otherwise at spaces, unless the
    whole cell is one of the `known` names, which are in lower case.
    """
    if cell.endswith(TOKEN_BREAK):
        return list(filter(None, cell.split(TOKEN_BREAK)))
    cell = revived(cell)
    if cell.casefold() in _NOTHING_IN_VIEW:
        return []
    keeps_spaces = is_punctuated or cell.casefold() in known
    parts = _BETWEEN_OBJECTS.split(cell) if keeps_spaces else cell.split()
    return list(filter(None, (" ".join(part.split()).strip(_AROUND_A_NAME) for part in parts)))


def has_punctuation(grid: Grid, column: Column) -> bool:
    """Say whether any row has punctuation between objects. Refuse it if more have only spaces."""
    is_punctuated = np.array([bool(_BETWEEN_OBJECTS.search(cell)) for cell in column.cells])
    if not is_punctuated.any():
        return False
    is_spaced = np.array([" " in cell for cell in column.cells]) & ~is_punctuated
    if is_spaced.sum() > is_punctuated.sum() and not column.holds_lists:
        reason = (
            "has punctuation between objects, but more rows have only spaces. Use spaces in every "
            "row or, if names hold spaces, end every name with a semicolon"
        )
        raise grid.refuse(column, is_punctuated, reason)
    return True


def made_of_other_names(names: Collection[str]) -> str | None:
    """Return the first name, such as `BALL DOG`, whose every word is a name by itself."""
    folded = {name.casefold() for name in names}
    spaced = (name for name in names if " " in name)
    return next((name for name in spaced if folded.issuperset(name.casefold().split())), None)


def _object_key(name: str) -> str:
    return spelling_key(name).casefold()


def scenes_in(grid: Grid, column: Column, fitted_objects: tuple[str, ...]) -> list[list[str]]:
    """Return each row's distinct objects, each spelt as it first was, or was when fitted."""
    is_punctuated = has_punctuation(grid, column)
    spellings = {_object_key(name): name for name in fitted_objects}
    known = {name.casefold() for name in fitted_objects}
    scenes = []
    for cell in column.cells:
        names = objects_in(cell, known, is_punctuated=is_punctuated)
        respelt = (spellings.setdefault(_object_key(name), name) for name in names)
        scenes.append(list(dict.fromkeys(respelt)))
    if doubtful := made_of_other_names(spellings.values()):
        grid.notes.append(
            f"Read {doubtful!r} as one object, since some rows of {column} separate objects with "
            "punctuation. If it is several, separate them in the same way in every row."
        )
    return scenes
