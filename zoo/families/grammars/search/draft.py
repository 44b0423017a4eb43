"""A grammar under construction, with each rule's expected uses in the corpus.

An edit rewrites rules so that the trees carry over. Its gain can then be forecast from the counts
alone, without parsing again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from math import lgamma

from zoo.families.grammars.grammar import Kind, log_structure_prior
from zoo.families.grammars.rules import Body, Rule, Symbol, Uses

type Edit = dict[Rule, float]
"""The change in each rule's uses. A rule that is left with none is dropped."""

_ROUNDING = 1e-7  # fewer uses than this are none


class Draft:
    """A grammar that is edited in place.

    Attributes
    ----------
    notation, terminals, alpha
        The notation whose prior it is scored under, the number of distinct words in the corpus,
        and the prior count of each rule.
    uses
        The rules, with their uses.
    rules_of, rules_with
        The rules with each left side, and with each symbol in their bodies. They are dicts, and
        not sets, because their order must be the same in every run.
    totals
        Each non-terminal's uses.
    symbols
        The total length of the bodies.
    unused
        A number that no non-terminal has had.
    """

    def __init__(self, uses: Uses, notation: Kind, terminals: int, alpha: float):
        self.notation = notation
        self.terminals = terminals
        self.alpha = alpha
        self.uses: Uses = {}
        self.rules_of: dict[int, dict[Rule, None]] = defaultdict(dict)
        self.rules_with: dict[Symbol, dict[Rule, None]] = defaultdict(dict)
        self.totals: dict[int, float] = {}
        self.symbols = 0
        self.unused = 0
        self.apply(uses)

    def _log_prior(self, nonterminals: int, rules: int, symbols: int) -> float:
        return log_structure_prior(self.notation, nonterminals, rules, symbols, self.terminals)

    def _log_normaliser(self, rules: int, total: float) -> float:
        return lgamma(self.alpha * rules) - lgamma(self.alpha * rules + total) if rules else 0.0

    def gain(self, edit: Edit, prior_weight: float) -> float:
        """Return the change in the trees' log evidence, plus `prior_weight` times the prior's."""
        evidence_gain = 0.0
        symbols = self.symbols
        by_left: dict[int, tuple[int, float]] = {}  # the change in its rules, and in its uses
        for rule, change in edit.items():
            before = self.uses.get(rule, 0)
            evidence_gain += lgamma(self.alpha + before + change) - lgamma(self.alpha + before)
            added = (before + change > _ROUNDING) - (before > 0)  # -1 if the rule is dropped
            symbols += added * len(rule[1])
            more_rules, more_uses = by_left.get(rule[0], (0, 0))
            by_left[rule[0]] = more_rules + added, more_uses + change

        nonterminals = len(self.totals)
        rules = len(self.uses)
        old_log_prior = self._log_prior(nonterminals, rules, self.symbols)
        for left, (more_rules, more_uses) in by_left.items():
            size = len(self.rules_of.get(left, ()))
            total = self.totals.get(left, 0)
            evidence_gain += self._log_normaliser(size + more_rules, total + more_uses)
            evidence_gain -= self._log_normaliser(size, total)
            nonterminals += (size + more_rules > 0) - (size > 0)
            rules += more_rules
        prior_gain = self._log_prior(nonterminals, rules, symbols) - old_log_prior
        return evidence_gain + prior_weight * prior_gain

    def after(self, edit: Edit) -> list[Rule]:
        """Return the rules that there would be after the edit."""
        uses = self.uses
        return [rule for rule in uses | edit if uses.get(rule, 0) + edit.get(rule, 0) > _ROUNDING]

    def apply(self, edit: Edit) -> None:
        """Make the edit."""
        for rule, change in edit.items():
            left, body = rule
            before = self.uses.pop(rule, 0)
            stays = before + change > _ROUNDING
            self.totals[left] = self.totals.get(left, 0) + change
            self.symbols += len(body) * (stays - (before > 0))
            self.unused = max(self.unused, left + 1)
            for index in (self.rules_of[left], *(self.rules_with[symbol] for symbol in body)):
                if stays:
                    index[rule] = None
                else:
                    index.pop(rule, None)
            if stays:
                self.uses[rule] = before + change
        for left in {left for left, _ in edit if not self.rules_of[left]}:
            del self.totals[left]

    def rewritten(self, rules: Iterable[Rule], rewrite: Callable[[Rule], Rule]) -> Edit:
        """Return the edit that moves each rule's uses to its rewriting, unless that is A -> A."""
        edit: Edit = defaultdict(float)
        for rule in rules:
            new_rule = rewrite(rule)
            if new_rule != rule:
                edit[rule] -= self.uses[rule]
                if new_rule[1] != (new_rule[0],):
                    edit[new_rule] += self.uses[rule]
        return edit

    def containing(self, symbols: Body) -> list[Rule]:
        """Return the rules whose bodies have all these symbols, in any order."""
        fewest, *others = sorted((self.rules_with[symbol] for symbol in symbols), key=len)
        return [rule for rule in fewest if all(rule in index for index in others)]
