"""Gibbs sampling of the tokens' topics, and of the concentrations that were not given."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from zoo.blocks.dirichlet import log_gamma_draws, to_simplex_scale
from zoo.blocks.hashed import new_seed
from zoo.blocks.topics import sweeps as token_sweeps
from zoo.blocks.topics.assignments import (
    Tokens,
    cells_of,
    document_counts,
    draw_alpha,
    draw_eta,
    given_parameters,
)
from zoo.blocks.topics.parallel import PartiallyCollapsed
from zoo.blocks.topics.priors import Priors
from zoo.blocks.topics.sweeps import WordLists, aligned_zeros, padded
from zoo.contract import Kernel, State
from zoo.models.lda.tally import Tally

type Method = Literal["dense", "sparse", "parallel"]
type Sweep = Callable[[np.ndarray, np.ndarray, float, np.random.Generator], None]

# Uniformly random topics look like huge concentrations, which would then keep them random.
_SWEEPS_BEFORE_LEARNING_PRIORS = 30
_TOKENS_PER_PRIOR_UPDATE, _MAX_SWEEPS_PER_PRIOR_UPDATE = 5000, 5


@dataclass(frozen=True, eq=False, kw_only=True)
class TopicKernel(Kernel):
    tokens: Tokens
    priors: Priors
    method: Method
    tally: Tally
    threads: int = 1
    untraced: tuple[str, ...] = ()

    def start(self, rng: np.random.Generator, chain: int) -> State:
        priors, tokens = self.priors, self.tokens
        alpha = np.full(priors.topics, min(1, 5 / priors.topics) * rng.lognormal(0, 0.5))
        z = tokens.with_seeds(rng.integers(priors.topics, size=tokens.starts[-1], dtype=np.uint16))
        for topic, word in priors.seeds:
            places = tokens.by_word[tokens.word_starts[word] : tokens.word_starts[word + 1]]
            z[places[places < tokens.starts[-1]]] = topic
        state = self._state_at(
            z,
            alpha if priors.alpha is None else priors.alpha.copy(),
            priors.eta or rng.lognormal(np.log(0.05), 0.5),
        )
        if priors.alpha is None or priors.eta is None:
            with self._sweeper(state) as sweep:
                for _ in range(_SWEEPS_BEFORE_LEARNING_PRIORS):
                    sweep(state["z"], state["alpha"], float(state["eta"]), rng)
        return state

    def start_at(self, variables: State, rng: np.random.Generator) -> State:
        return self._state_at(*given_parameters(self.tokens, self.priors, variables, rng))

    def _state_at(self, z: np.ndarray, alpha: np.ndarray, eta: float) -> State:
        state = {"z": z, "alpha": alpha, "eta": np.array(eta), "sweeps": np.zeros((), np.int64)}
        if self.method == "sparse":  # the order of the lists affects the draws, so they are state
            cells, starts = cells_of(self.tokens, z), self._list_starts()
            lengths = np.bincount(cells.words, minlength=len(starts) - 1).astype(np.int32)
            shifts = starts[:-1] - (np.cumsum(lengths) - lengths)
            places = np.arange(len(cells.words)) + shifts[cells.words]
            state["list_lengths"] = lengths
            for name, values in (("list_topics", cells.topics), ("list_counts", cells.counts)):
                state[name] = np.zeros(starts[-1], values.dtype)
                state[name][places] = values
        return state | self.tally.empty()

    def _list_starts(self) -> np.ndarray:
        room = np.minimum(np.diff(self.tokens.word_starts), self.priors.topics) + 1
        return np.concatenate([[0], np.cumsum(room)])

    @contextmanager
    def _sweeper(self, state: State) -> Iterator[Sweep]:
        if self.method == "parallel":
            with ThreadPoolExecutor(self.threads) as pool:
                yield PartiallyCollapsed(self.tokens, pool.map if self.threads > 1 else map).sweep
            return
        starts, words = self.tokens.starts, self.tokens.words
        totals = np.zeros(self.priors.topics, np.int32)
        counts: WordLists | np.ndarray
        if self.method == "sparse":
            lists = (state[f"list_{name}"] for name in ("lengths", "topics", "counts"))
            counts, function = WordLists(self._list_starts(), *lists), token_sweeps.sparse_sweep
            totals += np.bincount(state["z"], minlength=len(totals))
        else:
            size = len(self.tokens.word_starts) - 1, padded(len(totals))
            counts, function = aligned_zeros(*size, np.int32), token_sweeps.dense_sweep
            token_sweeps.count_words(words, state["z"], counts, totals)
        run = partial(function, starts, words)
        yield lambda z, alpha, eta, rng: run(z, counts, totals, alpha, eta, new_seed(rng))

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        z, alpha, eta = state["z"], state["alpha"], state["eta"]
        period = min(1 + len(z) // _TOKENS_PER_PRIOR_UPDATE, _MAX_SWEEPS_PER_PRIOR_UPDATE)
        with self._sweeper(state) as sweep:
            for done in range(int(state["sweeps"]) + 1, int(state["sweeps"]) + sweeps + 1):
                sweep(z, alpha, float(eta), rng)
                if done % period == 0 and self.priors.alpha is None:
                    draw_alpha(self.tokens.starts, z, alpha, new_seed(rng), rng)
                if done % period == 0 and self.priors.eta is None:
                    eta[()] = draw_eta(self.tokens, z, float(eta), rng)
        state["sweeps"] += sweeps

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        drawn = {"alpha": np.log(state["alpha"]), "eta": np.log(state["eta"])}
        if "theta" in names:
            counts = document_counts(self.tokens.starts, state["z"], self.priors.topics)
            drawn["theta"] = to_simplex_scale(log_gamma_draws(rng, counts + state["alpha"]))
        if "phi" in names:
            cells = cells_of(self.tokens, state["z"])
            shapes = np.full((self.priors.topics, len(self.tokens.word_starts) - 1), state["eta"])
            shapes[cells.topics, cells.words] += cells.counts
            drawn["phi"] = to_simplex_scale(log_gamma_draws(rng, shapes))
        return drawn

    def record(self, state: State, rng: np.random.Generator) -> State:
        return self.tally.add(state, state["z"], state["alpha"], float(state["eta"]))
