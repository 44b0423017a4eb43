"""A grammar under construction, with the rule counts of one parse of the corpus.

Its score is log prior plus the log evidence of that parse, which has a closed form. An edit
rewrites rules so that the parse carries over, and can be scored without parsing again.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from graphlib import CycleError
from math import lgamma
from typing import Self

import numpy as np
from scipy.special import gammaln

from zoo.blocks.grammars.grammar import (
    Body,
    Grammar,
    Kind,
    Rule,
    Symbol,
    log_structure_prior,
    unit_order,
)

type Edit = dict[Rule, int]
"""The change in each rule's count."""


class Draft:
    def __init__(self, kind: Kind, terminals: int, alpha: float, names: dict[int, str]):
        self.kind, self.terminals, self.alpha, self.names = kind, terminals, alpha, names
        self.counts: dict[Rule, int] = {}
        self.rules_of: dict[int, dict[Rule, None]] = defaultdict(dict)
        self.rules_with: dict[Symbol, dict[Rule, None]] = defaultdict(dict)
        self.totals: Counter[int] = Counter()
        self.symbols = 0
        self.unused = max(names) + 1
        """A number that no non-terminal has had."""

    def holding(self, grammar: Grammar, uses: np.ndarray) -> Self:
        draft = type(self)(self.kind, self.terminals, self.alpha, dict(enumerate(grammar.names)))
        draft.apply({rule: round(n) for rule, n in zip(grammar.rules, uses, strict=True) if n})
        return draft

    def grammar(self) -> tuple[Grammar, np.ndarray]:
        """With each rule's count."""
        rules = sorted(self.counts, key=lambda rule: (rule[0], -self.counts[rule]))
        return Grammar.of(rules, self.names), np.array([self.counts[rule] for rule in rules], float)

    def _log_prior(self, nonterminals: int, rules: int, symbols: int) -> float:
        return log_structure_prior(self.kind, nonterminals, rules, symbols, self.terminals)

    def _log_normaliser(self, rules: int, total: int) -> float:
        return lgamma(self.alpha * rules) - lgamma(self.alpha * rules + total) if rules else 0.0

    def score(self, prior_weight: float) -> float:
        sizes = [[len(self.rules_of[left]) for left in self.totals], list(self.totals.values())]
        counts = np.array(list(self.counts.values()))
        return self.score_of(counts, np.array(sizes), self.symbols, prior_weight)

    def score_of(self, counts: np.ndarray, sizes: np.ndarray, symbols: int, weight: float) -> float:
        """Of any grammar; `sizes` holds each non-terminal's number of rules, and of uses."""
        fit = np.sum(gammaln(self.alpha + counts) - lgamma(self.alpha))
        fit += np.sum(gammaln(self.alpha * sizes[0]) - gammaln(self.alpha * sizes[0] + sizes[1]))
        return float(fit + weight * self._log_prior(sizes.shape[1], len(counts), symbols))

    def gain(self, edit: Edit, prior_weight: float) -> float:
        fit, symbols = 0.0, self.symbols
        changes: dict[int, list[int]] = {}
        for rule, change in edit.items():
            before = self.counts.get(rule, 0)
            fit += lgamma(self.alpha + before + change) - lgamma(self.alpha + before)
            appears = (before + change > 0) - (before > 0)
            symbols += appears * len(rule[1])
            own = changes.setdefault(rule[0], [0, 0])
            own[0] += appears
            own[1] += change
        nonterminals, rules = len(self.totals), len(self.counts)
        for left, (appeared, change) in changes.items():
            size, total = len(self.rules_of.get(left, ())), self.totals[left]
            fit += self._log_normaliser(size + appeared, total + change) - self._log_normaliser(
                size, total
            )
            nonterminals += (size + appeared > 0) - (size > 0)
            rules += appeared
        before_prior = self._log_prior(len(self.totals), len(self.counts), self.symbols)
        return fit + prior_weight * (self._log_prior(nonterminals, rules, symbols) - before_prior)

    def makes_a_cycle(self, edit: Edit) -> bool:
        if not any(len(body) == 1 and isinstance(body[0], int) for _, body in edit):
            return False
        units = [rule for rule in (*self.counts, *edit) if len(rule[1]) == 1]
        try:
            unit_order(r for r in units if self.counts.get(r, 0) + edit.get(r, 0))
        except CycleError:
            return True
        return False

    def apply(self, edit: Edit) -> None:
        for rule, change in edit.items():
            left, body = rule
            before = self.counts.pop(rule, 0)
            self.totals[left] += change
            self.symbols += len(body) * ((before + change > 0) - (before > 0))
            self.unused = max(self.unused, left + 1)
            for index in (self.rules_of[left], *(self.rules_with[symbol] for symbol in body)):
                if before + change:
                    index[rule] = None
                else:
                    index.pop(rule, None)
            if before + change:
                self.counts[rule] = before + change
        for left in {left for left, _ in edit if not self.totals[left]}:
            del self.totals[left]

    def rewritten(self, rules: Iterable[Rule], change: Callable[[Rule], Rule | None]) -> Edit:
        """The edit that moves each rule's count to its image. A -> A, like None, is no rule."""
        edit: Edit = defaultdict(int)
        for rule in rules:
            if (image := change(rule)) != rule:
                edit[rule] -= self.counts[rule]
                if image and image[1] != (image[0],):
                    edit[image] += self.counts[rule]
        return edit

    def containing(self, body: Body) -> list[Rule]:
        first, *others = sorted((self.rules_with[symbol] for symbol in body), key=len)
        return [rule for rule in first if all(rule in index for index in others)]
