"""Situations: what was said, and what was in view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo.contract import Data
from zoo.data.labels import inert
from zoo.errors import InputError

MAX_WORDS_SAID = 100
MAX_IN_VIEW = 16
MAX_LINKS = 500_000
# The size to which `reduced` cuts the data.
_REDUCED_SITUATIONS = 12
_REDUCED_WORDS = 6
_REDUCED_OBJECTS = 4

type Rows = Sequence[Sequence[str]]
"""For each situation, its words or its objects."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Situations(Data):
    """Utterances, each with the objects that were in view when it was said.

    Attributes
    ----------
    rows, words, objects
        The labels of the situations, of the words and of the objects.
    utterances : (situations, positions)
        The number of each word, padded with -1.
    scenes : (situations, places)
        The number of each object in view, padded with -1.
    gold
        The true links, as pairs of a word and an object. They score a fit, and play no part in it.
    """

    rows: tuple[str, ...]
    words: tuple[str, ...]
    objects: tuple[str, ...]
    utterances: np.ndarray
    scenes: np.ndarray
    gold: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, rows: Sequence[str], said: Rows, seen: Rows, after: Self | None = None) -> Self:
        """Return situations whose words and objects are given as text.

        Parameters
        ----------
        rows, said, seen
            Each situation's label, words and objects.
        after
            Situations to put before these. Their words and objects keep their numbers.
        """
        if after:
            said_before, seen_before = after.as_lists()
            rows = [*after.rows, *rows]
            said = [*said_before, *said]
            seen = [*seen_before, *seen]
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
    def coords(self) -> dict[str, Any]:
        return {
            "word": self.words,
            "object": self.objects,
            "situation": self.rows,
            "position": range(self.utterances.shape[1]),
        }

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of a lexicon: words by objects."""
        return len(self.words), len(self.objects)

    @property
    def tokens(self) -> np.ndarray:
        """The words of all the utterances, end to end."""
        return self.utterances[self.utterances >= 0]

    def together(self) -> np.ndarray:
        """Return how often each word is said with each object in view, as (words, objects)."""
        said = _counted(self.utterances, len(self.words))
        seen = _counted(self.scenes, len(self.objects))
        return (said.T @ seen).toarray()

    def as_lists(self) -> tuple[Rows, Rows]:
        """Return each situation's words, and each one's objects."""
        return _decoded(self.utterances, self.words), _decoded(self.scenes, self.objects)

    def resized(self, size: int) -> "Situations":
        taken = np.arange(size) % len(self.rows)
        rows = tuple(map(str, range(1, size + 1)))
        return replace(
            self, rows=rows, utterances=self.utterances[taken], scenes=self.scenes[taken]
        )

    def reduced(self) -> "Situations":
        """Merge words and objects too, so that a few situations still bear on each link."""
        part = self.resized(min(len(self.rows), _REDUCED_SITUATIONS))
        said = [
            [self.words[word] for word in utterance[utterance >= 0] % _REDUCED_WORDS]
            for utterance in part.utterances
        ]
        seen = [
            [self.objects[obj] for obj in np.unique(scene[scene >= 0] % _REDUCED_OBJECTS)]
            for scene in part.scenes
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
        # If a name holds a space, the reader needs punctuation to tell where each one ends.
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
            coords={dim: np.array(names, dtype=str) for dim, names in labels.items()},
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


def _decoded(codes: np.ndarray, labels: tuple[str, ...]) -> Rows:
    return [[labels[code] for code in row if code >= 0] for row in codes.tolist()]


def _counted(codes: np.ndarray, n_labels: int) -> sparse.csr_array:
    """Return how often each label comes in each row."""
    rows = np.nonzero(codes >= 0)[0]
    ones = np.ones(len(rows), int)
    return sparse.csr_array((ones, (rows, codes[codes >= 0])), (len(codes), n_labels))
