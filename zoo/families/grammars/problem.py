"""One grammar, parsed against one corpus: what every calculation starts from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from zoo.families.grammars.forest import Forest
from zoo.families.grammars.grammar import Grammar
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.quadrature import prior_grid
from zoo.priors import Prior

_SPACING = 0.05  # of the grid over log alpha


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

    def by_alpha(self, prior: Prior, uses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a grid of alphas, and prior times `log_marginal` by alpha and row of `uses`."""
        starts, totals = self.grammar.starts, np.add.reduceat(uses, self.grammar.starts[:-1], 1)
        used, widest = int((uses > 0).sum(axis=1).max()), int(np.diff(starts).max())
        alphas, log_weights = prior_grid(prior, _SPACING, used, widest)
        logs = [
            log_multichoose_each(log_alpha, uses).sum(axis=1)
            - log_multichoose_each(log_alpha + np.log(np.diff(starts)), totals).sum(axis=1)
            for log_alpha in np.log(alphas)
        ]
        orders = gammaln(totals + 1).sum(axis=1) - gammaln(uses + 1).sum(axis=1)
        return alphas, log_weights[:, None] + logs - orders

    def over_alpha(
        self, prior: Prior, uses: np.ndarray, log_ways: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's log mass with alpha integrated out, and the rules' posterior mean."""
        alphas, logs = self.by_alpha(prior, uses)
        pairs = zip(alphas, softmax(logs + log_ways), strict=True)
        mean = sum(shares @ replace(self, alpha=alpha).mean_rules(uses) for alpha, shares in pairs)
        return logsumexp(logs, axis=0) + log_ways, np.asarray(mean)

    def mean_rules(self, uses: np.ndarray) -> np.ndarray:
        return (self.alpha + uses) / self.grammar.totals(self.alpha + uses)
