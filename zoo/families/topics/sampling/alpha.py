"""The update of an alpha that all documents share (Teh et al. 2006).

Given a table count for each topic and a Beta variable for each document, the topics' alphas are
independent, and each has a likelihood of gamma form.
"""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numba import njit

from zoo.contract import State
from zoo.families.topics.sampling.assignments import Assignments
from zoo.numerics.hashed import new_seed
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import AnyPrior, CompiledPrior

_TOKENS_PER_EXTRA_SWEEP = 5000
_LONGEST_PERIOD = 5


class AlphaUpdate:
    """The documents' side of a kernel. `regression.RegressionUpdate` is the one for covariates.

    Attributes
    ----------
    state_arrays
        Any arrays of its own that it keeps in the state, as `Kernel.state_arrays` describes them.
    """

    state_arrays: Mapping[str, str] = MappingProxyType({})

    def __init__(self, assignments: Assignments, prior: AnyPrior):
        self.assignments = assignments
        self.tokens = assignments.tokens
        self.prior = prior
        self.lengths = np.diff(self.tokens.starts)

    @property
    def period(self) -> int:
        """The sweeps from one update to the next. In a large corpus, one sweep changes little."""
        return min(1 + len(self.tokens.words) // _TOKENS_PER_EXTRA_SWEEP, _LONGEST_PERIOD)

    def baseline(self, state: State) -> np.ndarray:
        """Return the state's alpha, without any effect of covariates, in a shape of `values`."""
        alpha = state["alpha"]
        topics = self.tokens.topic_count
        if alpha.shape == (topics,):
            return alpha
        if alpha.ndim == 2:  # a user's expression may vary by document
            return alpha * np.ones((self.tokens.document_count, topics))
        return alpha * np.ones(topics)

    def values(self, state: State) -> np.ndarray:
        """Return the documents' prior counts, of shape (topics,) or (documents, topics)."""
        return self.baseline(state)

    def start(self, state: State, rng: np.random.Generator) -> None:
        """Add its own arrays to a first state."""

    def condition(self, state: State, variables: State) -> None:
        """Move its part of the state to these variables of the graph."""
        if self.prior.is_learned:
            state["alpha"] = np.array(variables["alpha"])

    def variables(self, state: State) -> State:
        """Return the variables of the graph that its part of the state holds."""
        return {"alpha": state["alpha"]}

    def update(self, state: State, rng: np.random.Generator) -> None:
        """Move whatever is learned, given z."""
        if self.prior.is_learned:
            tables = self.assignments.table_counts(state, new_seed(rng))
            rate = exposures(self.lengths, state["alpha"].sum(), rng).sum()
            _draw_alpha(tables, rate, state["alpha"], self.prior.compiled, rng)

    def statistics(self, state: State) -> State:
        """Return what NUTS needs to move alpha, if this does not."""
        if self.prior.is_learned:
            return {}
        return {"in_documents": self.assignments.in_documents(state)}

    def log_tensor(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        """Return the log of `values` in PyTensor, or None if NUTS has no say in them."""
        is_constant = hyper["alpha"].owner is None
        if self.prior.is_learned or is_constant:
            return None
        return np.log(hyper["alpha"] + np.zeros(self.tokens.topic_count))


def exposures(lengths: np.ndarray, alpha_totals: Any, rng: np.random.Generator) -> np.ndarray:
    """Return a draw of -log Beta(alpha total, length) for each document, or 0 if it is empty.

    Beta(a, n) is Beta(a, 1) times Beta(a + 1, n - 1) in law. This form neither underflows for a
    tiny total nor rounds for a huge one.
    """
    of_first_token = (lengths > 0) * rng.standard_exponential(len(lengths)) / alpha_totals
    of_others = rng.standard_gamma(np.maximum(lengths - 1, 0))
    return of_first_token + np.log1p(of_others / rng.standard_gamma(alpha_totals + 1, len(lengths)))


@njit(cache=True)
def _log_alpha_density(log_alpha: float, context: tuple) -> float:
    prior, tables, rate = context
    return log_hyperprior(log_alpha, prior) + tables * log_alpha - rate * math.exp(log_alpha)


@njit(cache=True)
def _draw_alpha(
    tables: np.ndarray,
    rate: float,
    alpha: np.ndarray,
    prior: CompiledPrior,
    rng: np.random.Generator,
) -> None:
    """Move each alpha in place, given its table count and the sum of the exposures."""
    for k in range(len(alpha)):
        context = (prior, tables[k], rate)
        log_alpha = slice_update(_log_alpha_density, context, math.log(alpha[k]), 2.0, rng)
        alpha[k] = max(math.exp(log_alpha), 1e-300)
