"""Gibbs sampling of the tokens' topics, and of the concentrations that were not given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from zoo.contract import CollapsedKernel, State
from zoo.contract.unconverted import wrapped
from zoo.families.topics import sweeps as token_sweeps
from zoo.families.topics.assignments import (
    Cells,
    Tokens,
    cells_of,
    document_counts,
    draw_alpha,
    draw_eta,
    given_parameters,
    table_counts,
)
from zoo.families.topics.interleaved import Interleaved
from zoo.families.topics.parallel import PartiallyCollapsed
from zoo.families.topics.priors import TopicPriors
from zoo.families.topics.sweeps import WordLists
from zoo.models.lda import starting
from zoo.models.lda.tally import Tally
from zoo.numerics.hashed import new_seed
from zoo.numerics.variates import dirichlet_draws
from zoo.priors import CompiledPrior, Prior

type Method = Literal["dense", "sparse", "parallel", "general"]
type Sweep = Callable[[np.ndarray, np.ndarray, Any, np.random.Generator], None]

_TOKENS_PER_PRIOR_UPDATE, _MAX_SWEEPS_PER_PRIOR_UPDATE = 5000, 5


@dataclass(frozen=True, eq=False, kw_only=True)
class TopicKernel(CollapsedKernel):
    tokens: Tokens
    priors: TopicPriors
    method: Method
    tally: Tally
    threads: int = 1
    optional: tuple[str, ...] = ()
    record_dims = MappingProxyType({"order": ("topic",)})

    @cached_property
    def _learned(self) -> dict[str, CompiledPrior]:
        priors = {"alpha": self.priors.alpha, "eta": self.priors.eta}
        return {name: wrapped(p).compiled for name, p in priors.items() if isinstance(p, Prior)}

    def start(self, rng: np.random.Generator, chain: int) -> State:
        priors = self.priors
        typical, held = starting.alpha_and_sweeps(self.tokens, priors.topics)
        alpha = np.full(priors.topics, typical * rng.lognormal(0, 0.25))
        z = starting.assignments(self.tokens, self.tally.priors, rng)
        eta = np.array(rng.lognormal(np.log(0.05), 0.5))
        state = self._holding(z) | self.tally.empty() | {"sweeps": np.zeros((), np.int64)}
        state["alpha"] = alpha if isinstance(priors.alpha, Prior) else priors.alpha
        state["eta"] = eta if isinstance(priors.eta, Prior) else priors.eta
        if self._learned:
            with self._sweeper(state) as sweep:
                for _ in range(held):
                    sweep(z, *self._concentrations(state), rng)
        return state

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        state |= self._holding(given_parameters(self.tokens, variables, rng))
        state |= {name: np.array(variables[name]) for name in self._learned}

    def _concentrations(self, state: State) -> tuple[np.ndarray, Any]:
        """Return alpha and eta in the shapes that the sweeps take."""
        alpha, eta, topics = state["alpha"], state["eta"], self.priors.topics
        documents, words = len(self.tokens.starts) - 1, len(self.tokens.word_starts) - 1
        if alpha.shape != (topics,):
            alpha = alpha * np.ones((documents, topics) if alpha.ndim == 2 else topics)
        return alpha, eta * np.ones((topics, words)) if eta.ndim else float(eta)

    def _holding(self, z: np.ndarray) -> State:
        state = {"z": z}
        if self.method == "sparse":  # the order of the lists affects the draws, so they are state
            cells, starts = cells_of(self.tokens, z), self._list_starts
            lengths = np.bincount(cells.words, minlength=len(starts) - 1).astype(np.int32)
            shifts = starts[:-1] - (np.cumsum(lengths) - lengths)
            places = np.arange(len(cells.words)) + shifts[cells.words]
            state["list_lengths"] = lengths
            for name, values in (("list_topics", cells.topics), ("list_counts", cells.counts)):
                state[name] = np.zeros(starts[-1], values.dtype)
                state[name][places] = values
        return state

    @cached_property
    def _list_starts(self) -> np.ndarray:
        room = np.minimum(np.diff(self.tokens.word_starts), self.priors.topics) + 1
        return np.concatenate([[0], np.cumsum(room)])

    @contextmanager
    def _sweeper(self, state: State) -> Iterator[Sweep]:
        if self.method == "parallel":
            with ThreadPoolExecutor(self.threads) as pool:
                yield PartiallyCollapsed(self.tokens, pool.map if self.threads > 1 else map).sweep
            return
        if self.method == "dense" and "list_lengths" not in state:
            interleaved = Interleaved(self.tokens, state["z"], self.priors.topics)
            yield lambda z, alpha, eta, rng: interleaved.sweep(alpha, eta, new_seed(rng))
            return
        starts, words = self.tokens.starts, self.tokens.words
        totals = np.zeros(self.priors.topics, np.int32)
        counts: WordLists | np.ndarray
        if self.method == "general":
            counts = np.zeros((len(self.tokens.word_starts) - 1, len(totals)), np.int32)
            token_sweeps.count_words(words, state["z"], counts, totals)
            function = token_sweeps.general_sweep
        else:  # a chain that has lists keeps them current, whichever sweep a new one would use
            lists = (state[f"list_{name}"] for name in ("lengths", "topics", "counts"))
            counts, function = WordLists(self._list_starts, *lists), token_sweeps.sparse_sweep
            totals += np.bincount(state["z"], minlength=len(totals))
        run = partial(function, starts, words)
        yield lambda z, alpha, eta, rng: run(z, counts, totals, alpha, eta, new_seed(rng))

    @property
    def _period(self) -> int:
        """The sweeps between updates of the concentrations."""
        size = int(self.tokens.word_starts[-1])
        return min(1 + size // _TOKENS_PER_PRIOR_UPDATE, _MAX_SWEEPS_PER_PRIOR_UPDATE)

    def _next_alpha(self, state: State, rng: np.random.Generator) -> np.ndarray:
        """Update alpha if it is learned, and return it as the sweeps take it."""
        if prior := self._learned.get("alpha"):
            tables = self._table_counts(state, new_seed(rng))
            draw_alpha(self.tokens.starts, tables, state["alpha"], prior, rng)
        return self._concentrations(state)[0]

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        z, learned, (alpha, eta) = state["z"], self._learned, self._concentrations(state)
        period = self._period
        with self._sweeper(state) as sweep:
            for done in range(int(state["sweeps"]) + 1, int(state["sweeps"]) + sweeps + 1):
                sweep(z, alpha, eta, rng)
                if done % period == 0:
                    alpha = self._next_alpha(state, rng)
                if done % period == 0 and "eta" in learned:
                    cells = self._cells(state)
                    state["eta"][()] = eta = draw_eta(self.tokens, cells, eta, learned["eta"], rng)
        state["sweeps"] += sweeps

    def _cells(self, state: State) -> Cells:
        return cells_of(self.tokens, state["z"])

    def _table_counts(self, state: State, seed: np.uint64) -> np.ndarray:
        return table_counts(self.tokens.starts, state["z"], state["alpha"], seed)

    def _in_documents(self, state: State) -> np.ndarray:
        return document_counts(self.tokens.starts, state["z"], self.priors.topics)

    def _in_topics(self, state: State) -> np.ndarray:
        """Return the counts by topic and word, the seed words' extra prior counts included."""
        cells = self._cells(state)
        counts = np.zeros((self.priors.topics, len(self.tokens.word_starts) - 1), np.int32)
        counts[cells.topics, cells.words] = cells.counts
        return counts

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        drawn = {"alpha": state["alpha"], "eta": state["eta"]}
        if "theta" in names:
            drawn["theta"] = dirichlet_draws(rng, self._in_documents(state) + state["alpha"])
        if "phi" in names:
            drawn["phi"] = dirichlet_draws(rng, self._in_topics(state) + state["eta"])
        return drawn

    def record(self, state: State, rng: np.random.Generator) -> State:
        return self.tally.add(state, state["z"], *self._concentrations(state))

    def statistics(self, state: State) -> State:
        found = {}
        if "alpha" not in self._learned:
            found["alpha"] = self._in_documents(state)
        if "eta" not in self._learned:
            found["eta"] = self._in_topics(state)
            found["eta"][*self.priors.seeds.T] -= self.priors.seed_weight
        return found

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        """Each concentration's counts are Dirichlet-multinomial."""
        from zoo.distributions.counts import log_probability

        words, total = len(self.tokens.word_starts) - 1, 0
        extra = {"alpha": np.zeros(self.priors.topics), "eta": np.zeros(words)}
        extra |= {"eta": self.priors.seed_counts(words)} if len(self.priors.seeds) else {}
        for name, counts in statistics.items():
            if hyper[name].owner:  # a constant has none
                total += log_probability(counts, np.log(hyper[name] + extra[name])).sum()
        return total
