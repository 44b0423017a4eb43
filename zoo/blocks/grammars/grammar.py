"""Grammars, their types, and the prior over their structure."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from zoo.data.sequences.sentences import Sentence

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

    def kind(self, terminals: int) -> Kind:
        """The narrowest type that it fits, over a corpus with this many terminals."""
        bodies = [body for _, body in self.rules]
        if len(self.names) == 1 and not any(0 in body for body in bodies):
            return "flat"
        if not all(map(is_regular, bodies)):
            return "context-free"
        used = Counter(body[0] for body in bodies)
        is_one_state = len(self.names) == 1 and len(bodies) == 2 * len(used) >= 2 * terminals
        return "one-state" if is_one_state else "regular"

    def log_prior(self, terminals: int) -> float:
        """log P(grammar | its type)."""
        symbols = sum(len(body) for _, body in self.rules)
        sizes = len(self.names), len(self.rules), symbols, terminals
        return log_structure_prior(self.kind(terminals), *sizes)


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
    return isinstance(body[0], str) and len(body) <= 2 and all(isinstance(s, int) for s in body[1:])


def quoted(terminal: str) -> str:
    quote = '"' if "'" in terminal else "'"
    return quote + terminal.replace(quote, 2 * quote) + quote


def unit_order(rules: Iterable[Rule]) -> list[int]:
    """Non-terminals, B before A wherever A -> B; raises `graphlib.CycleError` on a cycle."""
    needs: dict[int, list[int]] = {}
    for left, body in rules:
        needs.setdefault(left, []).extend(s for s in body if len(body) == 1 and isinstance(s, int))
    return list(TopologicalSorter(needs).static_order())


def flat(sentences: Iterable[Sentence]) -> Grammar:
    return Grammar(("S",), tuple((0, sentence) for sentence in sentences))


def one_state(terminals: Iterable[str]) -> Grammar:
    return Grammar(("S",), tuple((0, body) for t in terminals for body in ((t, 0), (t,))))
