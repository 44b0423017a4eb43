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

_LOG_ALPHA_SPACING = 0.05
_EDGE_VISITS_A_RULE = 40
"""What it costs to draw one rule's probability."""


@dataclass(frozen=True, eq=False)
class Problem:
    """A grammar, its trees of some sentences, and a Dirichlet prior on its rule probabilities.

    Attributes
    ----------
    grammar, forest
        The rules, and every tree that they give the sentences.
    counts : (sentences,)
        How many times each sentence counts.
    alpha
        The prior count of each rule.
    """

    grammar: Grammar
    forest: Forest
    counts: np.ndarray
    alpha: float

    @property
    def covers(self) -> bool:
        """Whether every sentence has a tree."""
        return bool((self.forest.roots >= 0).all())

    @cached_property
    def is_ambiguous(self) -> bool:
        """Whether any sentence has two trees."""
        return bool((np.diff(self.forest.starts) > 1).any())

    @property
    def sweep_cost(self) -> int:
        """The work of one Gibbs sweep, in visits to an edge."""
        return len(self.forest.edges) + _EDGE_VISITS_A_RULE * len(self.grammar.rules)

    @property
    def prior_mean(self) -> np.ndarray:
        """Equal probabilities for each non-terminal's rules, of shape (rules,)."""
        return self.mean_given(np.zeros(len(self.grammar.rules)))

    def mean_given(self, uses: np.ndarray) -> np.ndarray:
        """Return the mean rule probabilities given the uses; both have the shape (..., rules)."""
        return (self.alpha + uses) / self.grammar.totals(self.alpha + uses)

    def log_marginal(self, uses: np.ndarray) -> np.ndarray:
        """Return the log probability of some trees, with the rule probabilities integrated out.

        `uses` has the shape (..., rules), and the result has the shape (...).
        """
        starts = self.grammar.starts
        prior_totals = self.alpha * np.diff(starts)
        totals = np.add.reduceat(uses, starts[:-1], axis=-1)
        of_rules = (gammaln(self.alpha + uses) - gammaln(self.alpha)).sum(axis=-1)
        return of_rules - (gammaln(prior_totals + totals) - gammaln(prior_totals)).sum(axis=-1)

    def by_alpha(self, prior: Prior, uses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Evaluate `log_marginal` on a quadrature grid over alpha.

        Parameters
        ----------
        prior
            The prior of alpha.
        uses : (parses, rules)
            The uses in each of several joint parses of the corpus.

        Returns
        -------
        alphas : (nodes,)
            The grid.
        log_masses : (nodes, parses)
            The node's log prior weight, plus the parse's `log_marginal` there.
        """
        sizes = np.diff(self.grammar.starts)
        totals = np.add.reduceat(uses, self.grammar.starts[:-1], 1)
        rules_used = int((uses > 0).sum(axis=1).max())
        alphas, log_weights = prior_grid(prior, _LOG_ALPHA_SPACING, rules_used, int(sizes.max()))
        of_counts = [
            log_multichoose_each(log_alpha, uses).sum(axis=1)
            - log_multichoose_each(log_alpha + np.log(sizes), totals).sum(axis=1)
            for log_alpha in np.log(alphas)
        ]
        # Those are the probabilities of the counts in any order, and a parse has just one order.
        log_orders = gammaln(totals + 1).sum(axis=1) - gammaln(uses + 1).sum(axis=1)
        return alphas, log_weights[:, None] + of_counts - log_orders

    def over_alpha(
        self, prior: Prior, uses: np.ndarray, log_weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Integrate alpha out of a weighted set of joint parses.

        Parameters
        ----------
        prior, uses
            As in `by_alpha`.
        log_weights : (parses,)
            The log of a factor for each row of `uses`, such as how many parses it stands for.

        Returns
        -------
        log_masses : (parses,)
            Each row's log weight, plus its log probability with alpha integrated out.
        mean : (rules,)
            The posterior mean of the rule probabilities.
        """
        alphas, log_masses = self.by_alpha(prior, uses)
        posterior = softmax(log_masses + log_weights)
        mean = sum(
            probabilities @ replace(self, alpha=alpha).mean_given(uses)
            for alpha, probabilities in zip(alphas, posterior, strict=True)
        )
        return logsumexp(log_masses, axis=0) + log_weights, np.asarray(mean)
