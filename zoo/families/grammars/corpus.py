"""The data of a grammar selection: sentence types, and the candidates at each level of evidence."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from zoo.contract import Data
from zoo.data.labels import inert
from zoo.families.grammars.forest import Forest
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.substrings import Substrings
from zoo.readers.sentences.reader import Sentence


class Attempt(NamedTuple):
    """One of the grammars with which a restart of the search ended.

    Attributes
    ----------
    restart
        The restart's number, from 0.
    notation, type
        Those of the grammar.
    score
        Its log prior plus a lower bound on its log evidence.
    """

    restart: int
    notation: str
    type: str
    score: float


class Level(NamedTuple):
    """A part of the corpus on which grammars are compared.

    Attributes
    ----------
    types
        How many of the most frequent sentence types it holds.
    candidates
        The grammars, by name.
    attempts
        What each restart found, if the candidates come from the search.
    """

    types: int
    candidates: dict[str, Grammar]
    attempts: tuple[Attempt, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class GrammarCorpus(Data):
    """Sentences, and the grammars that compete to explain them.

    Attributes
    ----------
    sentences
        Every type, or distinct sentence, with the most frequent first.
    tokens : (types,) int
        How often each occurs.
    levels
        From the smallest. The last is the one that is fitted.
    reading
        How the sentences were read, as a phrase.
    sampled
        The candidate whose rule probabilities are declared and sampled; empty before the search.
    given
        The grammars that the user gave, from which the search makes the candidates.
    mapping
        The category of each tag, if they came from the user's own file.
    """

    sentences: tuple[Sentence, ...]
    tokens: np.ndarray
    levels: tuple[Level, ...]
    reading: str
    sampled: str = ""
    given: dict[str, Grammar] = field(default_factory=dict)
    mapping: dict[str, str] = field(default_factory=dict)

    @property
    def fitted_sentences(self) -> tuple[Sentence, ...]:
        """The types in the last level."""
        return self.sentences[: self.levels[-1].types]

    @property
    def candidates(self) -> dict[str, Grammar]:
        """The candidates at the last level."""
        return self.levels[-1].candidates

    @property
    def grammar(self) -> Grammar:
        """The sampled candidate."""
        return self.candidates[self.sampled]

    @cached_property
    def substrings(self) -> Substrings:
        """The fitted sentences, ready for parsing."""
        return Substrings(self.fitted_sentences)

    @cached_property
    def _forests(self) -> dict[str, Forest]:
        return {}

    def forest(self, name: str) -> Forest:
        """Return that candidate's trees of the fitted sentences, which are parsed only once."""
        if name not in self._forests:
            self._forests[name] = parse(self.candidates[name], self.substrings)
        return self._forests[name]

    def holding(self, counts: Counter[Sentence], reading: str) -> Self:
        """Return other sentences, with the sampled grammar as their one candidate."""
        sentences, tokens = zip(*counts.most_common(), strict=True)
        levels = (Level(len(sentences), {self.sampled: self.grammar}),)
        return replace(
            self, sentences=sentences, tokens=np.array(tokens), levels=levels, reading=reading
        )

    def describe(self) -> str:
        text = f"{self.tokens.sum():,} sentences of {len(self.sentences):,} types"
        if self.levels[-1].types < len(self.sentences):
            text += f", of which the {self.levels[-1].types:,} most frequent are used"
        text += f", {self.reading}."
        if self.sampled:
            text += f" Rule probabilities are those of {self.sampled!r}."
        return text

    def resized(self, size: int) -> Self:
        return self.holding(Counter({max(self.sentences, key=len): size}), self.reading)

    def same_observations(self, other: Self) -> bool:
        return self.fitted_sentences == other.fitted_sentences

    def same_data(self, other: Self) -> bool:
        return self.sentences == other.sentences and np.array_equal(self.tokens, other.tokens)

    def to_text(self) -> str:
        counted = zip(self.sentences, self.tokens, strict=True)
        return "".join(f"{inert(' '.join(sentence))}\n" * count for sentence, count in counted)

    def to_dataset(self) -> xr.Dataset:
        texts = [" ".join(sentence) for sentence in self.sentences]
        grammars = [
            json.dumps([level.types, name, grammar.names, grammar.rules, grammar.weights])
            for level in self.levels
            for name, grammar in level.candidates.items()
        ]
        return xr.Dataset(
            {
                "words": ("sentence", np.array(texts, object)),
                "tokens": ("sentence", self.tokens),
                "grammars": ("grammar", np.array(grammars, object)),
            },
            attrs={
                "sampled": self.sampled,
                "reading": self.reading,
                "mapping": json.dumps(self.mapping),
                "attempts": json.dumps([level.attempts for level in self.levels]),
            },
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        by_level: dict[int, dict[str, Grammar]] = {}
        for types, name, names, rules, weights in map(json.loads, dataset["grammars"].values):
            by_level.setdefault(types, {})[name] = Grammar(
                tuple(names),
                tuple((left, tuple(body)) for left, body in rules),
                tuple(weights) if weights else None,
            )
        attempts = json.loads(dataset.attrs["attempts"])
        return cls(
            sentences=tuple(tuple(text.split(" ")) for text in dataset["words"].values.tolist()),
            tokens=dataset["tokens"].values,
            levels=tuple(
                Level(types, candidates, tuple(Attempt(*row) for row in rows))
                for (types, candidates), rows in zip(by_level.items(), attempts, strict=True)
            ),
            sampled=dataset.attrs["sampled"],
            reading=dataset.attrs["reading"],
            mapping=json.loads(dataset.attrs["mapping"]),
        )
