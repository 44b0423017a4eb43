"""Grammars, their types, and the prior over their structure."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from zoo.readers.sentences.reader import Sentence

type Symbol = int | str
"""A non-terminal's number, the start symbol being 0, or a terminal."""
type Body = tuple[Symbol, ...]
type Rule = tuple[int, Body]
type Kind = Literal["flat", "one-state", "regular", "context-free"]

LOG_2 = math.log(2)
_ROUNDS_OF_COLOURING = 6


@dataclass(frozen=True, eq=False)
class Grammar:
    names: tuple[str, ...]
    rules: tuple[Rule, ...]
    """Ordered by their left sides, of which every non-terminal has at least one."""
    weights: tuple[float, ...] | None = None

    @classmethod
    def of(cls, rules: Iterable[Rule], names: Mapping[int, str]) -> Self:
        """Renumber the non-terminals in order, naming those that `names` does not."""
        rules = sorted(rules, key=lambda rule: rule[0])
        numbers = {old: new for new, old in enumerate(dict.fromkeys(left for left, _ in rules))}
        taken = {names.get(old) for old in numbers}
        spare = (name for n in range(1, 2 * len(numbers) + 1) if (name := f"X{n}") not in taken)
        return cls(
            tuple(names.get(old) or next(spare) for old in numbers),
            tuple(
                (numbers[left], tuple(numbers[s] if isinstance(s, int) else s for s in body))
                for left, body in rules
            ),
        )

    @cached_property
    def lefts(self) -> np.ndarray:
        return np.array([left for left, _ in self.rules])

    @cached_property
    def starts(self) -> np.ndarray:
        """Non-terminal A's rules are `rules[starts[A] : starts[A + 1]]`."""
        return np.searchsorted(self.lefts, np.arange(len(self.names) + 1))

    @cached_property
    def nullable(self) -> set[Symbol]:
        return nullable(self.rules)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each rule, the sum of the values over the rules with its left side."""
        return np.add.reduceat(values, self.starts[:-1], axis=-1)[..., self.lefts]

    @cached_property
    def labels(self) -> list[str]:
        return [
            " ".join(
                [
                    self.names[left],
                    "->",
                    *(self.names[s] if isinstance(s, int) else quoted(s) for s in body),
                ]
            )
            for left, body in self.rules
        ]

    @cached_property
    def signature(self) -> frozenset[tuple[int, Body]]:
        """The same for grammars that differ only in the names and order of their rules."""
        colours = [int(left == 0) for left in range(len(self.names))]
        for _ in range(_ROUNDS_OF_COLOURING):
            rules = [
                (left, tuple(colours[s] if isinstance(s, int) else s for s in body))
                for left, body in self.rules
            ]
            colours = [
                hash(
                    (
                        colours[left],
                        frozenset(Counter(body for _, body in rules[start:stop]).items()),
                    )
                )
                for left, (start, stop) in enumerate(pairwise(self.starts))
            ]
        return frozenset((colours[left], body) for left, body in rules)

    def notation(self, terminals: int) -> Kind:
        """Return the narrowest notation that it fits, over a corpus with this many terminals."""
        bodies = [body for _, body in self.rules]
        if len(self.names) == 1 and all(body and 0 not in body for body in bodies):
            return "flat"
        if not all(map(is_regular, bodies)):
            return "context-free"
        used = Counter(body[0] for body in bodies)
        is_one_state = len(self.names) == 1 and len(bodies) == 2 * len(used) >= 2 * terminals
        return "one-state" if is_one_state else "regular"

    def kind(self, terminals: int) -> Kind:
        """Return its type: without self-embedding the language is regular (Chomsky 1959)."""
        notation = self.notation(terminals)
        is_regular_language = notation == "context-free" and not self_embeds(_wordy(self.rules))
        return "regular" if is_regular_language else notation

    def log_prior(self, terminals: int) -> float:
        """Return log P(grammar | its notation). An empty right side costs one symbol."""
        symbols = sum(len(body) or 1 for _, body in self.rules)
        sizes = len(self.names), len(self.rules), symbols, terminals
        return log_structure_prior(self.notation(terminals), *sizes)


def log_structure_prior(
    kind: Kind, nonterminals: int, rules: int, symbols: int, terminals: int
) -> float:
    """`symbols` is the total length of the right sides."""
    if kind == "flat":
        return -rules * LOG_2 - symbols * math.log(2 * terminals)
    counts = -(nonterminals + rules) * LOG_2
    if kind == "context-free":
        return counts - symbols * math.log(2 * (terminals + nonterminals))
    return counts - rules * math.log(2 * terminals) - (symbols - rules) * math.log(nonterminals)


def is_regular(body: Body) -> bool:
    return [isinstance(symbol, str) for symbol in body] in ([True], [True, False])


def descendants(rules: Collection[Rule]) -> dict[int, int]:
    """Return, for each non-terminal, a bit mask of those that can occur below it."""
    below = dict.fromkeys((left for left, _ in rules), 0)
    for left, body in rules:
        for symbol in body:
            if isinstance(symbol, int):
                below[left] |= 1 << symbol
    for middle in below:
        for left, mask in below.items():
            if mask >> middle & 1:
                below[left] = mask | below[middle]
    return below


def self_embeds(rules: Collection[Rule]) -> bool:
    """Say whether a non-terminal derives itself with symbols on both sides."""
    below, before, after = descendants(rules), set(), set()
    for left, body in rules:
        for at, symbol in enumerate(body):
            if isinstance(symbol, int) and below.get(symbol, 0) >> left & 1:
                # Non-terminals on a cycle have equal masks exactly when they derive each other.
                if at:
                    before.add(below[left])
                if at < len(body) - 1:
                    after.add(below[left])
    return bool(before & after)


def _wordy(rules: Collection[Rule]) -> list[Rule]:
    """Return the rules that some sentence can use, less the symbols that never yield a word."""

    def closure(test: Callable[[Iterable[bool]], bool]) -> set[int]:
        found: set[int] = set()
        while new := {
            left
            for left, body in rules
            if left not in found and test(isinstance(s, str) or s in found for s in body)
        }:
            found |= new
        return found

    ending = closure(all)
    rules = [rule for rule in rules if all(isinstance(s, str) or s in ending for s in rule[1])]
    wordy, reached = closure(any), descendants(rules).get(0, 0) | 1
    return [
        (left, tuple(s for s in body if isinstance(s, str) or s in wordy))
        for left, body in rules
        if reached >> left & 1
    ]


def quoted(terminal: str) -> str:
    quote = '"' if "'" in terminal else "'"
    return quote + terminal.replace(quote, 2 * quote) + quote


def unit_order(rules: Iterable[Rule]) -> list[int]:
    """Non-terminals, B before A wherever A -> B; raises `graphlib.CycleError` on a cycle."""
    needs: dict[int, list[int]] = {}
    lefts: dict[int, None] = {}
    for left, body in rules:
        lefts[left] = None
        if len(body) == 1 and isinstance(body[0], int):
            needs.setdefault(left, []).append(body[0])
    order = list(TopologicalSorter(needs).static_order()) if needs else []
    return list(dict.fromkeys(order) | lefts)


def is_proper(rules: Collection[Rule]) -> bool:
    """Say whether there is no empty rule and no cycle of unit rules."""
    try:
        unit_order(rules)
    except CycleError:
        return False
    return all(body for _, body in rules)


def nullable(rules: Collection[Rule]) -> set[Symbol]:
    """Return the non-terminals that can yield no word."""
    found: set[Symbol] = set()
    while new := {left for left, body in rules if found >= set(body)} - found:
        found |= new
    return found


def cycle(rules: Collection[Rule]) -> list[int]:
    """Return a path on which a non-terminal derives itself and no word, if there is one."""
    empty = nullable(rules)
    try:
        unit_order(
            (left, (symbol,))
            for left, body in rules
            for at, symbol in enumerate(body)
            if empty.issuperset(body[:at] + body[at + 1 :])
        )
    except CycleError as error:
        return error.args[1][::-1]
    return []


def defined(rules: Collection[Rule]) -> list[Rule]:
    """Return the rules less those that depend on a non-terminal that has none."""
    lefts = {left for left, _ in rules}
    kept = [rule for rule in rules if all(isinstance(s, str) or s in lefts for s in rule[1])]
    return kept if len(kept) == len(rules) else defined(kept)


def flat(sentences: Iterable[Sentence]) -> Grammar:
    return Grammar(("S",), tuple((0, sentence) for sentence in sentences))


def one_state(terminals: Iterable[str]) -> Grammar:
    return Grammar(("S",), tuple((0, body) for t in terminals for body in ((t, 0), (t,))))
