"""A grammar under construction, with each rule's expected uses in the corpus.

An edit rewrites rules so that the trees carry over. Its gain can then be foreseen from the counts
alone, without parsing again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from math import lgamma

from zoo.families.grammars.grammar import Body, Kind, Rule, Symbol, log_structure_prior

type Uses = dict[Rule, float]
type Edit = dict[Rule, float]
"""The change in each rule's count."""

_NONE = 1e-7  # a count this small is rounding


class Draft:
    def __init__(self, uses: Uses, notation: Kind, terminals: int, alpha: float):
        self.notation, self.terminals, self.alpha = notation, terminals, alpha
        self.counts: Uses = {}
        self.rules_of: dict[int, dict[Rule, None]] = defaultdict(dict)
        self.rules_with: dict[Symbol, dict[Rule, None]] = defaultdict(dict)
        self.totals: dict[int, float] = {}
        self.symbols = 0
        self.unused = 0
        """A number that no non-terminal has had."""
        self.apply(uses)

    def _log_prior(self, nonterminals: int, rules: int, symbols: int) -> float:
        return log_structure_prior(self.notation, nonterminals, rules, symbols, self.terminals)

    def _log_normaliser(self, rules: int, total: float) -> float:
        return lgamma(self.alpha * rules) - lgamma(self.alpha * rules + total) if rules else 0.0

    def gain(self, edit: Edit, prior_weight: float) -> float:
        """Return the change in the weighted log prior plus the log evidence of the trees."""
        fit, symbols = 0.0, self.symbols
        changes: dict[int, tuple[int, float]] = {}
        for rule, change in edit.items():
            before = self.counts.get(rule, 0)
            fit += lgamma(self.alpha + before + change) - lgamma(self.alpha + before)
            appears = (before + change > _NONE) - (before > 0)
            symbols += appears * len(rule[1])
            appeared, total = changes.get(rule[0], (0, 0))
            changes[rule[0]] = appeared + appears, total + change
        nonterminals, rules = len(self.totals), len(self.counts)
        for left, (appeared, change) in changes.items():
            size, total = len(self.rules_of.get(left, ())), self.totals.get(left, 0)
            fit += self._log_normaliser(size + appeared, total + change)
            fit -= self._log_normaliser(size, total)
            nonterminals += (size + appeared > 0) - (size > 0)
            rules += appeared
        before_prior = self._log_prior(len(self.totals), len(self.counts), self.symbols)
        return fit + prior_weight * (self._log_prior(nonterminals, rules, symbols) - before_prior)

    def after(self, edit: Edit) -> list[Rule]:
        """Return the rules that there would be."""
        counts = self.counts
        return [r for r in counts | edit if counts.get(r, 0) + edit.get(r, 0) > _NONE]

    def apply(self, edit: Edit) -> None:
        for rule, change in edit.items():
            left, body = rule
            before = self.counts.pop(rule, 0)
            stays = before + change > _NONE
            self.totals[left] = self.totals.get(left, 0) + change
            self.symbols += len(body) * (stays - (before > 0))
            self.unused = max(self.unused, left + 1)
            for index in (self.rules_of[left], *(self.rules_with[symbol] for symbol in body)):
                if stays:
                    index[rule] = None
                else:
                    index.pop(rule, None)
            if stays:
                self.counts[rule] = before + change
        for left in {left for left, _ in edit if not self.rules_of[left]}:
            del self.totals[left]

    def rewritten(self, rules: Iterable[Rule], change: Callable[[Rule], Rule | None]) -> Edit:
        """Return the edit that moves each rule's count to its image. A -> A is no rule."""
        edit: Edit = defaultdict(float)
        for rule in rules:
            if (image := change(rule)) != rule:
                edit[rule] -= self.counts[rule]
                if image and image[1] != (image[0],):
                    edit[image] += self.counts[rule]
        return edit

    def containing(self, body: Body) -> list[Rule]:
        first, *others = sorted((self.rules_with[symbol] for symbol in body), key=len)
        return [rule for rule in first if all(rule in index for index in others)]
