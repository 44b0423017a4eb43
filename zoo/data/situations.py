"""Situations: what was said, and what was in view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo.contract import Data
from zoo.data.labels import inert
from zoo.errors import InputError

MAX_WORDS_SAID, MAX_IN_VIEW, MAX_LINKS = 100, 16, 500_000
_SITUATIONS_CALIBRATED, _WORDS_CALIBRATED, _OBJECTS_CALIBRATED = 12, 6, 4

type Rows = Sequence[Sequence[str]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Situations(Data):
    rows: tuple[str, ...]
    words: tuple[str, ...]
    objects: tuple[str, ...]
    utterances: np.ndarray
    """By situation and position: the number of the word, and -1 after the last."""
    scenes: np.ndarray
    """By situation: the numbers of the objects in view, and -1 after the last."""
    gold: tuple[tuple[str, str], ...] = ()
    """The true links, by word and object. They score a fit, and play no part in it."""

    @classmethod
    def of(cls, rows: Sequence[str], said: Rows, seen: Rows, after: Self | None = None) -> Self:
        """Return these situations, following on from any others, whose numbering they keep."""
        if after:
            old_said, old_seen = after.as_lists()
            rows, said, seen = [*after.rows, *rows], [*old_said, *said], [*old_seen, *seen]
        words, utterances = _coded(said, after.words if after else ())
        objects, scenes = _coded(seen, after.objects if after else ())
        if len(words) * len(objects) > MAX_LINKS:
            raise InputError(
                f"{len(words):,} words and {len(objects):,} objects make more than the limit of "
                f"{MAX_LINKS:,} possible links. Fit a part of the data, or merge rare objects."
            )
        return cls(
            rows=tuple(rows), words=words, objects=objects, utterances=utterances, scenes=scenes
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of a lexicon: words by objects."""
        return len(self.words), len(self.objects)

    @property
    def tokens(self) -> np.ndarray:
        """The words of all the utterances, end to end."""
        return self.utterances[self.utterances >= 0]

    def together(self) -> np.ndarray:
        """Return, by word and object, how often the one is said with the other in view."""

        def counted(codes: np.ndarray, size: int) -> sparse.csr_array:
            cells = np.nonzero(codes >= 0)[0], codes[codes >= 0]
            return sparse.csr_array((np.ones(len(cells[0]), int), cells), (len(codes), size))

        said, seen = map(counted, (self.utterances, self.scenes), self.shape)
        return (said.T @ seen).toarray()

    def as_lists(self) -> tuple[Rows, Rows]:
        """Return each situation's words, and each one's objects."""
        said = [[self.words[at] for at in row if at >= 0] for row in self.utterances.tolist()]
        return said, [[self.objects[at] for at in row if at >= 0] for row in self.scenes.tolist()]

    def resized(self, size: int) -> "Situations":
        at, rows = np.arange(size) % len(self.rows), tuple(map(str, range(1, size + 1)))
        return replace(self, rows=rows, utterances=self.utterances[at], scenes=self.scenes[at])

    def reduced(self) -> "Situations":
        """Words and objects are merged, so that few situations still bear on each link."""
        part = self.resized(min(len(self.rows), _SITUATIONS_CALIBRATED))
        said = [
            [self.words[at % _WORDS_CALIBRATED] for at in row[row >= 0]] for row in part.utterances
        ]
        seen = [
            [self.objects[at] for at in np.unique(row[row >= 0] % _OBJECTS_CALIBRATED)]
            for row in part.scenes
        ]
        return Situations.of(part.rows, said, seen) if any(seen) else part

    def describe(self) -> str:
        return (
            f"{len(self.rows):,} situations, with {len(self.tokens):,} tokens of "
            f"{len(self.words):,} words, and {len(self.objects):,} objects, of which "
            f"{(self.scenes >= 0).sum(axis=1).mean():.1f} are in view on average."
        )

    def to_text(self) -> str:
        said, seen = self.as_lists()
        end = ";" if any(" " in name for name in self.objects) else ""
        columns = {
            "utterance": [inert(" ".join(row)) for row in said],
            "objects": [inert(" ".join(name + end for name in row)) for row in seen],
        }
        return pd.DataFrame(columns).to_csv(index=False, lineterminator="\n")

    def to_dataset(self) -> xr.Dataset:
        labels = {"situation": self.rows, "word": self.words, "object": self.objects}
        return xr.Dataset(
            {
                "utterances": (("situation", "position"), self.utterances),
                "scenes": (("situation", "place"), self.scenes),
                "gold": (("gold_link", "end"), np.array(self.gold, dtype=str).reshape(-1, 2)),
            },
            coords={dim: np.array(each, dtype=str) for dim, each in labels.items()},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        return cls(
            rows=tuple(dataset["situation"].values.tolist()),
            words=tuple(dataset["word"].values.tolist()),
            objects=tuple(dataset["object"].values.tolist()),
            utterances=dataset["utterances"].values,
            scenes=dataset["scenes"].values,
            gold=tuple(map(tuple, dataset["gold"].values.tolist())),
        )

    def same_observations(self, other: Self) -> bool:
        return self.as_lists() == other.as_lists()


def _coded(rows: Rows, known: tuple[str, ...]) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the labels, the known ones first, and the rows as their numbers, padded with -1."""
    labels = (*known, *sorted({label for row in rows for label in row} - set(known)))
    numbers = {label: number for number, label in enumerate(labels)}
    codes = np.full((len(rows), max(1, *map(len, rows))), -1, np.int32)
    for coded, row in zip(codes, rows, strict=True):
        coded[: len(row)] = [numbers[label] for label in row]
    return labels, codes
