"""Gibbs sampling that alternates between the rule probabilities and the sentences' trees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoo.blocks.dirichlet import above_zero, log_add
from zoo.blocks.grammars.forest import Forest
from zoo.blocks.grammars.grammar import Grammar
from zoo.blocks.grammars.inside import compiled, inside, sample_uses
from zoo.blocks.grammars.problem import Problem
from zoo.contract import Kernel, State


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
    alpha: float,
    uses: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    shares = np.empty(len(forest.edges))
    for _ in range(sweeps):
        inside(forest, draw_log_rules(starts, alpha + uses, rng), shares)
        uses[:] = sample_uses(forest, shares, counts, len(uses), rng)


@compiled
def stick_log_odds(starts: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """For every rule but a non-terminal's last: its log odds against the rules after it."""
    odds = np.empty(len(logs) - len(starts) + 1)
    for left in range(len(starts) - 1):
        later = logs[starts[left + 1] - 1]
        for rule in range(starts[left + 1] - 2, starts[left] - 1, -1):
            odds[rule - left], later = logs[rule] - later, log_add(later, logs[rule])
    return odds


def log_rules(grammar: Grammar, sticks: np.ndarray) -> np.ndarray:
    """The rules' log probabilities, from the share that each takes of what earlier ones leave."""
    taken, passed = np.zeros((2, len(grammar.rules)))
    free = np.delete(np.arange(len(taken)), grammar.starts[1:] - 1)
    taken[free], passed[free + 1] = np.log(above_zero([sticks, 1 - sticks]))
    return taken + (running := np.cumsum(passed)) - running[grammar.starts[grammar.lefts]]


@dataclass(frozen=True, eq=False)
class TreeKernel(Kernel):
    problem: Problem

    def start(self, rng: np.random.Generator, chain: int) -> State:
        """From trees under rule probabilities drawn uniformly."""
        problem, uses = self.problem, np.zeros(len(self.problem.grammar.rules), np.int64)
        _sweep(problem.forest, problem.counts, problem.grammar.starts, 1.0, uses, 1, rng)
        return {"uses": uses}

    def start_at(self, variables: State, rng: np.random.Generator) -> State:
        problem, shares = self.problem, np.empty(len(self.problem.forest.edges))
        logs = log_rules(problem.grammar, variables["sticks"])
        inside(problem.forest, logs, shares)
        return {"uses": sample_uses(problem.forest, shares, problem.counts, len(logs), rng)}

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        problem, starts = self.problem, self.problem.grammar.starts
        if problem.is_ambiguous:
            _sweep(
                problem.forest, problem.counts, starts, problem.alpha, state["uses"], sweeps, rng
            )

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        starts = self.problem.grammar.starts
        logs = draw_log_rules(starts, self.problem.alpha + state["uses"], rng)
        return {"sticks": stick_log_odds(starts, logs)}
