"""The Gibbs sampler of the sampled candidate's rule probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np

from zoo.contract import CollapsedKernel, State
from zoo.families.grammars import gibbs
from zoo.families.grammars.corpus import GrammarCorpus
from zoo.families.grammars.problem import Problem
from zoo.numerics.dirichlet import above_zero
from zoo.priors import Priors


class TreeKernel(CollapsedKernel[Any, GrammarCorpus]):
    """Alternates between the rule probabilities and the trees. NUTS updates a learned alpha."""

    state_arrays = MappingProxyType(
        {"uses": "(rules,) int: how many times the sentences' current trees use each rule"}
    )

    def __init__(self, model: Any, data: GrammarCorpus, priors: Priors):
        super().__init__(model, data, priors)
        self.problem: Problem = model.problem(data)

    def start(self, rng: np.random.Generator, chain: int) -> State:
        """Return trees under rule probabilities drawn uniformly, or widely about a high mode."""
        alpha = self.priors.fixed["alpha"]
        if self.data.levels[-1].attempts:
            # A searched grammar has many modes of no mass, which would trap a chain from anywhere.
            uses = gibbs.uses_near_a_mode(replace(self.problem, alpha=float(alpha.mean())), rng)
        else:
            uses = np.zeros(len(self.problem.grammar.rules), np.int64)
        gibbs.redraw_trees(self.problem, 1.0, uses, rng, sweeps=1)
        return {"uses": uses, "alpha": alpha.copy()}

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        state["uses"] = gibbs.uses_given(self.problem, variables["theta"], rng)

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        if self.problem.is_ambiguous:
            gibbs.redraw_trees(self.problem, state["alpha"], state["uses"], rng, sweeps)

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        concentrations = state["alpha"] + state["uses"]
        logs = gibbs.draw_log_probabilities(self.problem.grammar.starts, concentrations, rng)
        return {"theta": above_zero(np.exp(logs))}

    def statistics(self, state: State) -> State:
        return {"uses": state["uses"][None].copy()}

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        from zoo.distributions.counts import log_probability

        grammar = self.problem.grammar
        log_alpha = np.log(hyper["alpha"] * np.ones(len(grammar.rules)))
        return log_probability(statistics["uses"], log_alpha, grammar.starts).sum()
