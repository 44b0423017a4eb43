"""Reads situations from a table with a column of utterances and a column of objects."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import regex

from zoo import datasets
from zoo.contract import Reader, announced
from zoo.data.labels import TOKEN_BREAK, revived
from zoo.data.situations import MAX_IN_VIEW, MAX_WORDS_SAID, Situations
from zoo.errors import InputError, listed
from zoo.options import option
from zoo.readers.documents.words import normalised
from zoo.readers.tables.cells import ERROR, MISSING, Column, Grid
from zoo.readers.tables.reader import TableReader

_WORD = regex.compile(r"[\w\p{S}](?:\S*[\w\p{S}])?")
_BETWEEN_WORDS, _BETWEEN_OBJECTS = (
    re.compile(r"[,;!?]|\.{2,}|[\u2014\u2026]"),
    re.compile(r"[,;|\n]"),
)
_QUOTES = " '\"[]"


@dataclass(frozen=True, kw_only=True)
class SituationReader(TableReader, Reader[Situations]):
    utterance_column: str = option("utterance", "The column of what was said.", metavar="NAME")
    objects_column: str = option("objects", "The column of the objects in view.", metavar="NAME")
    gold: str | Path | None = option(
        None, "Score the fit against this table of true links: word and object.", metavar="FILE"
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
        said = _column(grid, self.utterance_column, "--utterance-column", "utterance")
        seen = _column(grid, self.objects_column, "--objects-column", "objects")
        if said is seen:
            raise InputError("--utterance-column and --objects-column must name different columns.")
        for column in [c for c in grid.columns if c not in (said, seen)]:
            grid.leave_out(column, "only the utterances and the objects are modelled")
        utterances = list(map(_words, said.cells))
        scenes = _scenes(grid, seen, fitted.objects if fitted else ())
        for column, rows, most, what in (
            (said, utterances, MAX_WORDS_SAID, "words; split it into utterances"),
            (seen, scenes, MAX_IN_VIEW, "objects; keep those that could be meant"),
        ):
            if (is_long := np.array([len(row) > most for row in rows])).any():
                raise grid.refuse(column, is_long, f"is over the limit of {most} {what}")
        if not (kept := [at for at, words in enumerate(utterances) if words]):
            raise InputError(f"The column {said} holds no words.")
        if silent := len(utterances) - len(kept):
            grid.notes.append(f"Left out {silent:,} row(s) in which nothing is said.")
        if empty := sum(not scenes[at] for at in kept):
            grid.notes.append(f"Nothing is in view in {empty:,} row(s), whose words are fillers.")
        parts: list[Any] = [[x[at] for at in kept] for x in (grid.numbers, utterances, scenes)]
        data = Situations.of(parts[0], parts[1], parts[2], after=fitted)
        return replace(data, notes=grid.all_notes())

    def _with_gold(self, data: Situations) -> Situations:
        source = datasets.resolve(self.gold)
        try:
            grid = TableReader(encoding=self.encoding).read_grid(source, ("word", "object"))
            words, objects = grid.column("word").cells, grid.column("object").cells
        except InputError as error:
            raise InputError(f"In --gold, which needs columns word and object: {error}") from None
        known = {name.casefold(): name for name in data.objects}
        pairs = zip(map(_words, words), map(revived, objects), strict=True)
        gold = {(" ".join(w), known.get(o.casefold(), o)) for w, o in pairs if w and o}
        lacking = sorted(
            f"{w} = {o}" for w, o in gold if w not in data.words or o not in data.objects
        )
        if len(lacking) == len(gold):
            raise InputError("No link of --gold has both its word and its object in the data.")
        note = f"These gold links are not in the data, and count as missed: {listed(lacking)}."
        return replace(data, gold=tuple(sorted(gold)), notes=data.notes + (note,) * bool(lacking))


def _column(grid: Grid, name: str, flag: str, usual: str) -> Column:
    """New situations may use the usual name, whatever the fitted ones did."""
    column = grid.find(name) or (grid.find(usual) if grid.is_new else None)
    if column is None:
        names = listed(column.name for column in grid.columns)
        advice = "" if grid.is_new else f" Name the right one with {flag}."
        raise InputError(f"There is no column {name!r} among {names}.{advice}")
    if (is_broken := column.matching(ERROR) & ~column.among(MISSING)).any():
        raise grid.refuse(column, is_broken, "is a spreadsheet's error; correct it")
    return column


def _words(cell: str) -> list[str]:
    """Return words in lower case, without punctuation at their ends. A list is kept as it is."""
    if cell.endswith(TOKEN_BREAK):
        return cell.split(TOKEN_BREAK)[:-1]
    if cell in ("NA", "N/A", "#N/A", "NaN", "NULL"):  # but `na` and `nan` are words
        return []
    return _WORD.findall(_BETWEEN_WORDS.sub(" ", normalised(revived(cell))))


def _scenes(grid: Grid, column: Column, known: tuple[str, ...]) -> list[list[str]]:
    """Return each row's objects. If any row has a separator, a space is part of a name."""
    is_separated = np.array([bool(_BETWEEN_OBJECTS.search(cell)) for cell in column.cells])
    is_spaced = np.array([" " in cell for cell in column.cells]) & ~is_separated
    if (has_separators := is_separated.any()) and is_spaced.sum() > is_separated.sum():
        reason = (
            "has punctuation between objects, but more rows have only spaces. Use spaces in every "
            "row or, if names hold spaces, end every name with a semicolon"
        )
        if not column.holds_lists:
            raise grid.refuse(column, is_separated, reason)
    spellings = {name.casefold(): name for name in known}

    def objects(cell: str) -> list[str]:
        if cell.endswith(TOKEN_BREAK):
            names = cell.split(TOKEN_BREAK)
        elif (cell := revived(cell)).casefold() in MISSING | {"-", "none"}:
            names = []
        else:
            is_split = has_separators or cell.casefold() in fitted
            parts = _BETWEEN_OBJECTS.split(cell) if is_split else cell.split()
            names = [" ".join(part.split()).strip(_QUOTES) for part in parts]
        return list(dict.fromkeys(spellings.setdefault(x.casefold(), x) for x in names if x))

    fitted = set(spellings)
    scenes = list(map(objects, column.cells))
    for name in spellings.values():
        if " " in name and all(part in spellings for part in name.casefold().split()):
            grid.notes.append(
                f"Read {name!r} as one object, since some rows of {column} separate objects with "
                "punctuation. If it is several, separate them in the same way in every row."
            )
            break
    return scenes
