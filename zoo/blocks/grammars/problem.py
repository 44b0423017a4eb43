"""One grammar, parsed against one corpus: what every calculation starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from zoo.blocks.grammars.forest import Forest
from zoo.blocks.grammars.grammar import Grammar


@dataclass(frozen=True, eq=False)
class Problem:
    grammar: Grammar
    forest: Forest
    counts: np.ndarray
    """How many times each sentence counts."""
    alpha: float

    @property
    def covers(self) -> bool:
        return bool((self.forest.roots >= 0).all())

    @cached_property
    def is_ambiguous(self) -> bool:
        return bool((np.diff(self.forest.starts) > 1).any())

    @property
    def sweep_cost(self) -> int:
        """In visits to an edge."""
        return len(self.forest.edges) + 40 * len(self.grammar.rules)

    def log_marginal(self, uses: np.ndarray) -> np.ndarray:
        """Of trees with these uses of each rule, the rule probabilities integrated out."""
        starts = self.grammar.starts
        masses = self.alpha * np.diff(starts)
        rules = (gammaln(self.alpha + uses) - gammaln(self.alpha)).sum(axis=-1)
        totals = np.add.reduceat(uses, starts[:-1], axis=-1)
        return rules - (gammaln(masses + totals) - gammaln(masses)).sum(axis=-1)

    def mean_rules(self, uses: np.ndarray) -> np.ndarray:
        return (self.alpha + uses) / self.grammar.totals(self.alpha + uses)
