"""The data of a grammar selection: sentence types, and the candidates at each level of evidence."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from zoo.contract import Data
from zoo.data.labels import inert
from zoo.families.grammars.forest import Forest, Substrings, parse
from zoo.families.grammars.grammar import Grammar
from zoo.readers.sentences.reader import Sentence


class Attempt(NamedTuple):
    """A grammar with which a restart of the search ended."""

    restart: int
    notation: str
    type: str
    score: float
    """The log prior plus a lower bound on the log evidence."""


class Level(NamedTuple):
    types: int
    """How many of the most frequent sentence types it holds."""
    candidates: dict[str, Grammar]
    attempts: tuple[Attempt, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class GrammarCorpus(Data):
    sentences: tuple[Sentence, ...]
    """Every type in the corpus, the most frequent first."""
    tokens: np.ndarray
    levels: tuple[Level, ...]
    """From the smallest. The last is the one that is fitted."""
    reading: str
    sampled: str = ""
    """The candidate whose rule probabilities are declared and sampled; empty before the search."""
    given: dict[str, Grammar] = field(default_factory=dict)
    """The grammars that were read, from which the search makes the candidates."""
    mapping: dict[str, str] = field(default_factory=dict)
    """The categories of tags, if they came from the user's own file."""

    @property
    def candidates(self) -> dict[str, Grammar]:
        return self.levels[-1].candidates

    @property
    def grammar(self) -> Grammar:
        return self.candidates[self.sampled]

    @cached_property
    def substrings(self) -> Substrings:
        return Substrings(self.sentences[: self.levels[-1].types])

    @cached_property
    def _forests(self) -> dict[str, Forest]:
        return {}

    def forest(self, name: str) -> Forest:
        if name not in self._forests:
            self._forests[name] = parse(self.candidates[name], self.substrings)
        return self._forests[name]

    def describe(self) -> str:
        used, types = self.levels[-1].types, len(self.sentences)
        part = f", of which the {used:,} most frequent are used" if used < types else ""
        rules = f" Rule probabilities are those of {self.sampled!r}." * bool(self.sampled)
        return f"{self.tokens.sum():,} sentences of {types:,} types{part}, {self.reading}.{rules}"

    @property
    def words(self) -> list[str]:
        """The sampled grammar's terminals, by whose places the graph knows them."""
        return sorted({s for _, body in self.grammar.rules for s in body if isinstance(s, str)})

    def holding(self, counts: Counter[Sentence], reading: str) -> Self:
        """Return other sentences, with the sampled grammar as their one candidate."""
        sentences, tokens = zip(*counts.most_common(), strict=True)
        levels = (Level(len(sentences), {self.sampled: self.grammar}),)
        return replace(
            self, sentences=sentences, tokens=np.array(tokens), levels=levels, reading=reading
        )

    def resized(self, size: int) -> Self:
        return self.holding(Counter({max(self.sentences, key=len): size}), self.reading)

    def same_observations(self, other: Self) -> bool:
        mine, theirs = (corpus.sentences[: corpus.levels[-1].types] for corpus in (self, other))
        return mine == theirs

    def same_data(self, other: Self) -> bool:
        return self.sentences == other.sentences and np.array_equal(self.tokens, other.tokens)

    def to_text(self) -> str:
        pairs = zip(self.sentences, self.tokens, strict=True)
        return "".join(f"{inert(' '.join(sentence))}\n" * count for sentence, count in pairs)

    def to_dataset(self) -> xr.Dataset:
        grammars = [
            json.dumps([level.types, name, grammar.names, grammar.rules, grammar.weights])
            for level in self.levels
            for name, grammar in level.candidates.items()
        ]
        attempts = json.dumps([level.attempts for level in self.levels])
        return xr.Dataset(
            {
                "words": ("sentence", np.array([" ".join(s) for s in self.sentences], object)),
                "tokens": ("sentence", self.tokens),
                "grammars": ("grammar", np.array(grammars, object)),
            },
            attrs={
                "sampled": self.sampled,
                "reading": self.reading,
                "mapping": json.dumps(self.mapping),
                "attempts": attempts,
            },
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        levels: dict[int, dict[str, Any]] = {}
        for types, name, names, rules, weights in map(json.loads, dataset["grammars"].values):
            rules = tuple((left, tuple(body)) for left, body in rules)
            grammar = Grammar(tuple(names), rules, weights and tuple(weights))
            levels.setdefault(types, {})[name] = grammar
        attempts = json.loads(dataset.attrs.get("attempts", "null")) or [()] * len(levels)
        return cls(
            sentences=tuple(tuple(words.split(" ")) for words in dataset["words"].values.tolist()),
            tokens=dataset["tokens"].values,
            levels=tuple(
                Level(*level, tuple(Attempt(*each) for each in own))
                for level, own in zip(levels.items(), attempts, strict=True)
            ),
            sampled=dataset.attrs["sampled"],
            reading=dataset.attrs["reading"],
            mapping=json.loads(dataset.attrs.get("mapping", "{}")),
        )
