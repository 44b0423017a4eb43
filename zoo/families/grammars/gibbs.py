"""Gibbs sampling that alternates between the rule probabilities and the sentences' trees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zoo.contract import CollapsedKernel, State
from zoo.families.grammars import variational
from zoo.families.grammars.forest import Forest
from zoo.families.grammars.inside import compiled, inside, sample_uses
from zoo.families.grammars.problem import Problem
from zoo.numerics.dirichlet import above_zero, log_add

_MODES_TRIED, _WIDENING = 4, 4


@compiled
def draw_log_rules(starts: np.ndarray, shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Logs of a Dirichlet draw for each non-terminal."""
    logs = np.empty(len(shapes))
    for left in range(len(starts) - 1):
        total = -np.inf
        for rule in range(starts[left], starts[left + 1]):
            logs[rule] = np.log(rng.standard_gamma(shapes[rule] + 1))
            logs[rule] -= rng.standard_exponential() / shapes[rule]
            total = log_add(total, logs[rule])
        logs[starts[left] : starts[left + 1]] -= total
    return logs


@compiled
def _sweep(
    forest: Forest,
    counts: np.ndarray,
    starts: np.ndarray,
    alpha: np.ndarray,
    uses: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    shares = np.empty(len(forest.edges))
    for _ in range(sweeps):
        inside(forest, draw_log_rules(starts, alpha + uses, rng), shares)
        uses[:] = sample_uses(forest, shares, counts, len(uses), rng)


@dataclass(frozen=True, eq=False)
class TreeKernel(CollapsedKernel):
    """The state holds how often the trees use each rule, and alpha."""

    problem: Problem
    starts_high: bool = False
    """A searched grammar has many modes of no mass, which would trap a chain from anywhere."""

    def _sweep(self, state: State, alpha: Any, rng: np.random.Generator, sweeps: int) -> None:
        forest, counts, starts = (
            self.problem.forest,
            self.problem.counts,
            self.problem.grammar.starts,
        )
        _sweep(forest, counts, starts, alpha * np.ones(starts[-1]), state["uses"], sweeps, rng)

    def start(self, rng: np.random.Generator, chain: int) -> State:
        """Return trees under rule probabilities drawn uniformly, or widely about a high mode."""
        uses = np.zeros(len(self.problem.grammar.rules), np.int64)
        if self.starts_high:
            problem = replace(self.problem, alpha=float(np.mean(self.problem.alpha)))
            modes = variational.optima(problem, rng, _MODES_TRIED)
            chosen = max(modes, key=lambda mode: mode.value / 2 + rng.gumbel())
            uses += (chosen.uses / _WIDENING).astype(np.int64)
        self._sweep(state := {"uses": uses, "alpha": np.array(self.problem.alpha)}, 1.0, rng, 1)
        return state

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        problem, shares = self.problem, np.empty(len(self.problem.forest.edges))
        inside(problem.forest, logs := np.log(variables["theta"]), shares)
        state["uses"] = sample_uses(problem.forest, shares, problem.counts, len(logs), rng)

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        if self.problem.is_ambiguous:
            self._sweep(state, state["alpha"], rng, sweeps)

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        logs = draw_log_rules(self.problem.grammar.starts, state["alpha"] + state["uses"], rng)
        return {"theta": above_zero(np.exp(logs))}

    def statistics(self, state: State) -> State:
        return {"uses": state["uses"][None].copy()}

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        from zoo.distributions.counts import log_probability

        starts = self.problem.grammar.starts
        log_alpha = np.log(hyper["alpha"] * np.ones(starts[-1]))
        return log_probability(statistics["uses"], log_alpha, starts).sum()
