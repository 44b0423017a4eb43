"""Replicates of the two calibration tests: draw a truth and data from the prior, then sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from zoo.checks import foreign, labels
from zoo.checks.convergence import mean_ess
from zoo.checks.ranks import rank
from zoo.contract import State
from zoo.errors import InputError
from zoo.inference.assembly import stacked, unstacked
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


class Ranked(NamedTuple):
    """One truth's rank among thinned draws by statistic, and whether those were independent."""

    ranks: pd.Series
    has_mixed: bool


@dataclass(frozen=True, eq=False)
class Replicator:
    """Makes replicates by number, each with its own random numbers, so any worker can make any.

    Attributes
    ----------
    graph
        On the data whose shape every replicate has.
    settings
        The sampler, its warm-up and thinning, and the seed.
    users_sampler
        A user's sampler, to run in place of the model's.
    """

    graph: Graph
    settings: Settings
    users_sampler: Callable[[Any, int], Any] | None = None

    def ranks(self, numbers: Sequence[int]) -> list[Ranked]:
        """Return those replicates of simulation-based calibration."""
        return [self._ranked(number) for number in numbers]

    def before_and_after(self, numbers: Sequence[int]) -> list[np.ndarray]:
        """Return those replicates of Geweke's test.

        Each has the shape (2, statistics): at a truth, and after sweeps that start there.
        """
        draws = []
        log_likelihoods = []
        for number in numbers:
            rng = self._rng(1, number)
            truth = drawn_from_prior(self.graph, rng)
            gibbs = self.graph.gibbs.on(truth.data)
            state = gibbs.start(rng, 0)
            gibbs.condition(state, truth.variables, rng)
            before = truth.variables | gibbs.record(state, rng)
            gibbs.sweep(state, rng, _GEWEKE_SWEEPS, tuning=False)
            after = gibbs.draw(state, rng, self.graph.free) | gibbs.record(state, rng)
            draws += [before, after]
            log_likelihoods.append(self._log_likelihood(truth, [before, after]))
        statistics = self._statistics(draws, np.concatenate(log_likelihoods))
        return np.split(statistics.to_numpy(), len(numbers))

    def _rng(self, test: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed or 0, test, number])

    def _ranked(self, number: int) -> Ranked:
        rng = self._rng(0, number)
        truth = drawn_from_prior(self.graph, rng)
        at_truth = truth.recorded([truth.variables], rng)
        for lengthening in (1,) if self.users_sampler else _LENGTHENINGS:
            draws = at_truth + self._chain(truth, lengthening, number, rng)
            statistics = self._statistics(draws, self._log_likelihood(truth, draws))
            sampled = statistics.to_numpy()[1:]
            has_mixed = all(mean_ess(column[None]) >= RANKED_DRAWS for column in sampled.T)
            if has_mixed:
                break
        ranks = rank(statistics.to_numpy()[0], sampled[::_DRAWS_FOR_EACH_RANKED], rng)
        return Ranked(pd.Series(ranks, statistics.columns), has_mixed)

    def _chain(
        self, truth: Drawn, lengthening: int, number: int, rng: np.random.Generator
    ) -> list[State]:
        count = RANKED_DRAWS * _DRAWS_FOR_EACH_RANKED
        if self.users_sampler:
            graph = Graph(self.graph.model, truth.data)
            return truth.recorded(_users_draws(self.users_sampler, graph, count, rng), rng)
        schedule = self.settings.schedule
        if self.settings.sampler == "nuts":
            schedule = schedule._replace(draws=count, thin=schedule.thin * lengthening)
            return truth.recorded(reusable(self.graph).nuts(truth, schedule, rng), rng)
        if self.graph.gibbs.nuts_variables:
            gibbs = reusable(self.graph).gibbs(truth)
        else:
            gibbs = self.graph.gibbs.on(truth.data)
        state = gibbs.start(rng, number)
        gibbs.sweep(state, rng, schedule.tune * lengthening, tuning=True)
        draws = []
        for _ in range(count):
            gibbs.sweep(state, rng, schedule.thin * lengthening, tuning=False)
            draws.append(gibbs.draw(state, rng, self.graph.free) | gibbs.record(state, rng))
        return draws

    def _log_likelihood(self, truth: Drawn, draws: Sequence[State]) -> np.ndarray:
        terms = self.graph.log_likelihood_of(stacked(draws), truth.observed).values()
        return sum((term.reshape(len(draws), -1).sum(axis=1) for term in terms), np.zeros(1))

    def _statistics(self, draws: Sequence[State], log_likelihood: np.ndarray) -> pd.DataFrame:
        """Return, by draw, a few elements of each quantity, and the log likelihood."""
        quantities = quantities_of(self.graph, draws)
        columns = {}
        for name in quantities:
            elements = labels.names(quantities[[name]])
            values = labels.flat_draws(quantities[[name]])
            for index in evenly_spaced(len(elements), _ELEMENTS_TESTED):
                columns[elements[index]] = values[index, 0]
        return pd.DataFrame(columns | {"log_likelihood": log_likelihood}).transform(_rounded)


def _users_draws(
    sampler: Callable[[Any, int], Any], graph: Graph, count: int, rng: np.random.Generator
) -> list[State]:
    """Return that many of a user's draws, spread evenly over their chains."""
    posterior = foreign.drawn_by(sampler, graph, int(rng.integers(2**31)))
    variables = foreign.free_variables(graph, posterior)
    if impossible := foreign.outside_support(graph, variables):
        raise InputError(f"Impossible draws cannot be ranked. {' '.join(impossible)}")
    draws = [draw for chain in foreign.as_chains(graph, variables) for draw in unstacked(chain)]
    if len(draws) < count:
        raise InputError(f"Calibration needs {count} draws or more, and got {len(draws)}.")
    return [draws[index] for index in evenly_spaced(len(draws), count)]


def _rounded(values: pd.Series) -> np.ndarray:
    """Return them such that values which differ only by rounding are ties."""
    fractions, powers = np.frexp(np.where(abs(values) < 1e-12, 0, values))
    return np.ldexp(fractions.round(11), powers)
