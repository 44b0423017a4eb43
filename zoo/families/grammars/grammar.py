"""A grammar, its type, and the prior over its structure."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from zoo.families.grammars.rules import (
    Body,
    Rule,
    Symbol,
    Uses,
    is_regular,
    nullable,
    self_embeds,
    useful,
)
from zoo.readers.sentences.reader import Sentence

type Kind = Literal["flat", "one-state", "regular", "context-free"]
"""A grammar's notation, or its type."""

_LOG_2 = math.log(2)
_ROUNDS_OF_COLOURING = 6


def _renumbered(body: Body, numbers: Mapping[int, int] | Sequence[int]) -> Body:
    return tuple([numbers[symbol] if isinstance(symbol, int) else symbol for symbol in body])


def _quoted(terminal: str) -> str:
    quote = '"' if "'" in terminal else "'"
    return quote + terminal.replace(quote, 2 * quote) + quote


@dataclass(frozen=True, eq=False)
class Grammar:
    """A context-free grammar.

    Attributes
    ----------
    names
        The name of each non-terminal, the start symbol first.
    rules
        In the order of their left sides. Every non-terminal has at least one.
    weights
        Each rule's probability given its left side, if a file or the search gave them.
    """

    names: tuple[str, ...]
    rules: tuple[Rule, ...]
    weights: tuple[float, ...] | None = None

    @classmethod
    def of(cls, rules: Iterable[Rule], names: Mapping[int, str]) -> Self:
        """Return the grammar with these rules, its non-terminals renumbered from 0 without gaps.

        Parameters
        ----------
        rules
            In any order, which is kept among those with one left side.
        names
            Names by the old numbers. The other non-terminals are called X1, X2 and so on.
        """
        rules = sorted(rules, key=lambda rule: rule[0])
        numbers = {old: new for new, old in enumerate(dict.fromkeys(left for left, _ in rules))}
        taken = {names.get(old) for old in numbers}
        defaults = (f"X{number}" for number in range(1, 2 * len(numbers) + 1))
        spare = (name for name in defaults if name not in taken)
        return cls(
            tuple(names.get(old) or next(spare) for old in numbers),
            tuple((numbers[left], _renumbered(body, numbers)) for left, body in rules),
        )

    @classmethod
    def from_uses(cls, uses: Uses, names: Mapping[int, str]) -> Self:
        """Return the grammar that is weighted by relative frequency, the commonest rules first."""
        rules = sorted(uses, key=lambda rule: (rule[0], -uses[rule]))
        grammar = cls.of(rules, names)
        counts = np.array([uses[rule] for rule in rules])
        return replace(grammar, weights=tuple((counts / grammar.totals(counts)).tolist()))

    @cached_property
    def lefts(self) -> np.ndarray:
        """Each rule's left side, of shape (rules,)."""
        return np.array([left for left, _ in self.rules])

    @cached_property
    def starts(self) -> np.ndarray:
        """Non-terminal A's rules are `rules[starts[A] : starts[A + 1]]`."""
        return np.searchsorted(self.lefts, np.arange(len(self.names) + 1))

    @cached_property
    def nullable(self) -> set[Symbol]:
        """The non-terminals that can derive the empty string."""
        return nullable(self.rules)

    @cached_property
    def terminals(self) -> list[str]:
        """The terminals in its rules, sorted."""
        symbols = {symbol for _, body in self.rules for symbol in body}
        return sorted(symbol for symbol in symbols if isinstance(symbol, str))

    @cached_property
    def labels(self) -> list[str]:
        """Each rule as text, such as `NP -> 'det' N`."""

        def written(symbol: Symbol) -> str:
            return self.names[symbol] if isinstance(symbol, int) else _quoted(symbol)

        return [" ".join([written(left), "->", *map(written, body)]) for left, body in self.rules]

    @cached_property
    def signature(self) -> frozenset[Rule]:
        """A value that is equal for grammars which differ only in names and in the rules' order.

        Each non-terminal is known by a colour, which is refined several times to a hash of its
        rules, as in the Weisfeiler-Leman test of graph isomorphism.
        """
        colours = [int(left == 0) for left in range(len(self.names))]
        for _ in range(_ROUNDS_OF_COLOURING):
            bodies = [_renumbered(body, colours) for _, body in self.rules]
            colours = [
                hash((colour, frozenset(Counter(bodies[start:stop]).items())))
                for colour, (start, stop) in zip(colours, pairwise(self.starts), strict=True)
            ]
        lefts = [colours[left] for left, _ in self.rules]
        return frozenset(zip(lefts, bodies, strict=True))

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Return, for each rule, the sum of `values` over the rules with its left side.

        Both `values` and the result have the shape (..., rules).
        """
        return np.add.reduceat(values, self.starts[:-1], axis=-1)[..., self.lefts]

    def notation(self, terminals: int) -> Kind:
        """Return the narrowest notation that it fits, over a corpus with this many terminals."""
        bodies = [body for _, body in self.rules]
        if len(self.names) == 1 and all(body and 0 not in body for body in bodies):
            return "flat"
        if not all(map(is_regular, bodies)):
            return "context-free"
        first_words = {body[0] for body in bodies}
        has_every_rule = len(bodies) == 2 * len(first_words) >= 2 * terminals
        return "one-state" if len(self.names) == 1 and has_every_rule else "regular"

    def kind(self, terminals: int) -> Kind:
        """Return its type: without self-embedding the language is regular (Chomsky 1959)."""
        notation = self.notation(terminals)
        is_regular_language = notation == "context-free" and not self_embeds(useful(self.rules))
        return "regular" if is_regular_language else notation

    def log_prior(self, terminals: int) -> float:
        """Return log P(grammar | its notation). An empty right side costs one symbol."""
        symbols = sum(len(body) or 1 for _, body in self.rules)
        notation = self.notation(terminals)
        return log_structure_prior(notation, len(self.names), len(self.rules), symbols, terminals)


def log_structure_prior(
    notation: Kind, nonterminals: int, rules: int, symbols: int, terminals: int
) -> float:
    """Return the log prior of any grammar of this size; docs/models/grammar-selection.md has why.

    Parameters
    ----------
    notation
        The form of its rules.
    nonterminals, rules
        How many it has.
    symbols
        The total length of its right sides.
    terminals
        The number of distinct words in the corpus.
    """
    if notation == "flat":
        return -rules * _LOG_2 - symbols * math.log(2 * terminals)
    of_sizes = -(nonterminals + rules) * _LOG_2
    if notation == "context-free":
        return of_sizes - symbols * math.log(2 * (terminals + nonterminals))
    return of_sizes - rules * math.log(2 * terminals) - (symbols - rules) * math.log(nonterminals)


def flat(sentences: Iterable[Sentence]) -> Grammar:
    """Return the grammar that lists the sentences, with one rule for each."""
    return Grammar(("S",), tuple((0, sentence) for sentence in sentences))


def one_state(terminals: Iterable[str]) -> Grammar:
    """Return the grammar in which any word may follow any other."""
    return Grammar(("S",), tuple((0, body) for word in terminals for body in ((word, 0), (word,))))
