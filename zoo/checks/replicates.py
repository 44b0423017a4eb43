"""Replicates of the two calibration tests: draw a truth and data from the prior, then sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from zoo.checks import labels
from zoo.checks.agreement import mean_ess
from zoo.checks.ranks import rank
from zoo.contract import State
from zoo.inference.assembly import stacked
from zoo.inference.graph import Graph
from zoo.inference.reusing import reusable
from zoo.inference.settings import Settings
from zoo.inference.simulation import Drawn, drawn_from_prior, quantities_of
from zoo.numerics.draws import evenly_spaced

RANKED_DRAWS = 39
_DRAWS_FOR_EACH_RANKED = 3
_LENGTHENINGS = (1, 4, 16)
_GEWEKE_SWEEPS = 10
_ELEMENTS_TESTED = 4


@dataclass(frozen=True, eq=False)
class Replicator:
    graph: Graph
    """On the data whose shape every replicate has."""
    settings: Settings

    def _rng(self, test: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed or 0, test, number])

    def _log_likelihood(self, truth: Drawn, draws: Sequence[State]) -> np.ndarray:
        terms = self.graph.log_likelihood_of(stacked(draws), truth.observed).values()
        return sum((term.reshape(len(draws), -1).sum(axis=1) for term in terms), np.zeros(1))

    def _statistics(self, draws: Sequence[State], log_likelihood: np.ndarray) -> pd.DataFrame:
        """Return, by draw, a few elements of each quantity, and the log likelihood."""
        quantities, columns = quantities_of(self.graph, draws), dict[str, np.ndarray]()
        for name in quantities:
            names, values = labels.names(quantities[[name]]), labels.flat_draws(quantities[[name]])
            columns |= {
                names[at]: values[at, 0] for at in evenly_spaced(len(names), _ELEMENTS_TESTED)
            }
        return pd.DataFrame(columns | {"log_likelihood": log_likelihood}).transform(_rounded)

    def _chain(
        self, truth: Drawn, longer: int, number: int, rng: np.random.Generator
    ) -> list[State]:
        count, schedule = RANKED_DRAWS * _DRAWS_FOR_EACH_RANKED, self.settings.schedule
        if self.settings.sampler == "nuts":
            schedule = schedule._replace(draws=count, thin=schedule.thin * longer)
            return truth.recorded(reusable(self.graph).nuts(truth, schedule, rng), rng)
        gibbs, draws = self.graph.gibbs, []
        gibbs = reusable(self.graph).gibbs(truth) if gibbs.others else gibbs.on(truth.data)
        state = gibbs.start(rng, number)
        gibbs.sweep(state, rng, schedule.tune * longer, tuning=True)
        for _ in range(count):
            gibbs.sweep(state, rng, schedule.thin * longer, tuning=False)
            draws.append(self._draw(gibbs, state, rng))
        return draws

    def _draw(self, gibbs: Any, state: State, rng: np.random.Generator) -> State:
        row = gibbs.draw(state, rng, self.graph.free) | gibbs.kernel.record(state, rng)
        return {name: np.array(value) for name, value in row.items()}

    def ranks(self, numbers: Sequence[int]) -> list[tuple[pd.Series, bool]]:
        """Return each truth's ranks among thinned draws, and whether those were independent."""
        return [self._ranks(self._rng(0, number), number) for number in numbers]

    def _ranks(self, rng: np.random.Generator, number: int) -> tuple[pd.Series, bool]:
        truth = drawn_from_prior(self.graph, rng)
        first = truth.recorded([truth.variables], rng)
        for longer in _LENGTHENINGS:
            draws = first + self._chain(truth, longer, number, rng)
            found = self._statistics(draws, self._log_likelihood(truth, draws))
            true, sampled = found.to_numpy()[0], found.to_numpy()[1:]
            if mixed := all(mean_ess(column[None]) >= RANKED_DRAWS for column in sampled.T):
                break
        return pd.Series(rank(true, sampled[::_DRAWS_FOR_EACH_RANKED], rng), found.columns), mixed

    def before_and_after(self, numbers: Sequence[int]) -> list[np.ndarray]:
        """Return the statistics at each truth, and after sweeps that start there."""
        draws, logs = [], []
        for number in numbers:
            truth = drawn_from_prior(self.graph, rng := self._rng(1, number))
            gibbs = self.graph.gibbs.on(truth.data)
            gibbs.conditioned(state := gibbs.start(rng, 0), truth.variables, rng)
            records = gibbs.kernel.record(state, rng)
            draws.append(truth.variables | {k: np.array(v) for k, v in records.items()})
            gibbs.sweep(state, rng, _GEWEKE_SWEEPS, tuning=False)
            draws.append(self._draw(gibbs, state, rng))
            logs.append(self._log_likelihood(truth, draws[-2:]))
        return np.split(self._statistics(draws, np.concatenate(logs)).to_numpy(), len(numbers))


def _rounded(values: pd.Series) -> np.ndarray:
    """Return them such that values which differ only by rounding are ties."""
    fractions, powers = np.frexp(np.where(abs(values) < 1e-12, 0, values))
    return np.ldexp(fractions.round(11), powers)
