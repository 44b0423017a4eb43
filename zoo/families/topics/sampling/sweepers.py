"""Sweepers: each redraws the topic of every token, given alpha and eta.

All leave the same distribution invariant, and differ in where they are quick.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import MappingProxyType
from typing import Any

import numpy as np

from zoo.contract import State
from zoo.families.topics.counts import cells_of, count_words
from zoo.families.topics.sampling.abreast import Abreast, most_chains
from zoo.families.topics.sampling.parallel import PartiallyCollapsed, on_threads
from zoo.families.topics.sampling.sweeps import WordLists, general_sweep, sparse_sweep
from zoo.families.topics.tokens import Tokens
from zoo.numerics.hashed import new_seed

type Sweeps = Callable[
    [Sequence[np.ndarray], Sequence[Any], Sequence[np.random.Generator], int], None
]
"""Given each chain's alpha, eta and generator, makes that many sweeps of each in place.

Alpha has the shape (topics,) or (documents, topics). Eta is a float, except for `GeneralSweeper`.
"""
type Sweep = Callable[[np.ndarray, Any, np.random.Generator], None]
"""The same, for one sweep of one chain."""


class Sweeper(ABC):
    """A way to sweep the `z` of chains' states.

    Attributes
    ----------
    state_arrays
        Any arrays of its own that it keeps in the state, as `Kernel.state_arrays` describes them.
    chains_abreast
        The most chains that it is worth giving at once.
    """

    state_arrays: Mapping[str, str] = MappingProxyType({})
    chains_abreast = 1

    @abstractmethod
    def sweeping(self, states: Sequence[State]) -> AbstractContextManager[Sweeps]:
        """Prepare for some sweeps. Within the block, nothing else may change z."""

    def reset(self, state: State) -> None:  # noqa: B027 (most have no arrays)
        """Make its own arrays in the state, after something else has set z."""


class AbreastSweeper(Sweeper):
    """Collapsed Gibbs on several chains at once. It is the quickest unless topics are many."""

    def __init__(self, tokens: Tokens):
        self.tokens = tokens
        self.chains_abreast = most_chains(tokens)

    @contextmanager
    def sweeping(self, states: Sequence[State]) -> Iterator[Sweeps]:
        yield Abreast(self.tokens, [state["z"] for state in states], self.tokens.topic_count).sweep


class OneChainSweeper(Sweeper):
    """A sweeper that takes chains in turn. Most need only `sweeping_one`."""

    @abstractmethod
    def sweeping_one(self, state: State) -> AbstractContextManager[Sweep]:
        """Do `sweeping` for one chain."""

    @contextmanager
    def sweeping(self, states: Sequence[State]) -> Iterator[Sweeps]:
        def sweep_all(
            alphas: Sequence[np.ndarray],
            etas: Sequence[Any],
            rngs: Sequence[np.random.Generator],
            sweeps: int,
        ) -> None:
            for sweep, alpha, eta, rng in zip(by_chain, alphas, etas, rngs, strict=True):
                for _ in range(sweeps):
                    sweep(alpha, eta, rng)

        with ExitStack() as stack:
            by_chain = [stack.enter_context(self.sweeping_one(state)) for state in states]
            yield sweep_all


class SparseSweeper(OneChainSweeper):
    """Collapsed Gibbs that lists the topics of each word, for when most counts are zero.

    The order within the lists affects the draws, so they are part of the state.
    """

    state_arrays = MappingProxyType(
        {
            "list_lengths": "(words,): how many topics each word is in.",
            "list_topics": "(places,): those topics, word after word, with room to spare.",
            "list_counts": "(places,): the word's count in each of them.",
        }
    )

    def __init__(self, tokens: Tokens):
        self.tokens = tokens
        room = np.minimum(np.diff(tokens.word_starts), tokens.topic_count) + 1
        self.list_starts = np.concatenate([[0], np.cumsum(room)])

    def reset(self, state: State) -> None:
        cells = cells_of(self.tokens, state["z"])
        lengths = np.bincount(cells.words, minlength=self.tokens.vocabulary_size).astype(np.int32)
        first_cells = np.cumsum(lengths) - lengths
        places = np.arange(len(cells.words)) + (self.list_starts[:-1] - first_cells)[cells.words]
        state["list_lengths"] = lengths
        for name, values in (("list_topics", cells.topics), ("list_counts", cells.counts)):
            state[name] = np.zeros(self.list_starts[-1], values.dtype)
            state[name][places] = values

    @contextmanager
    def sweeping_one(self, state: State) -> Iterator[Sweep]:
        tokens = self.tokens
        z = state["z"]
        lists = WordLists(
            self.list_starts, state["list_lengths"], state["list_topics"], state["list_counts"]
        )
        totals = np.bincount(z, minlength=tokens.topic_count).astype(np.int32)
        yield lambda alpha, eta, rng: sparse_sweep(
            tokens.starts, tokens.words, z, lists, totals, alpha, eta, new_seed(rng)
        )


class GeneralSweeper(OneChainSweeper):
    """Textbook collapsed Gibbs. It alone takes an eta of shape (topics, words), and no other."""

    def __init__(self, tokens: Tokens):
        self.tokens = tokens

    @contextmanager
    def sweeping_one(self, state: State) -> Iterator[Sweep]:
        tokens = self.tokens
        z = state["z"]
        counts = np.zeros((tokens.vocabulary_size, tokens.topic_count), np.int32)
        totals = np.zeros(tokens.topic_count, np.int32)
        count_words(tokens.words, z, counts, totals)
        yield lambda alpha, eta, rng: general_sweep(
            tokens.starts, tokens.words, z, counts, totals, alpha, eta, new_seed(rng)
        )


class ThreadedSweeper(OneChainSweeper):
    """The partially collapsed sweep, on threads. Its draws do not depend on how many."""

    def __init__(self, tokens: Tokens, threads: int):
        self.tokens = tokens
        self.threads = threads

    @contextmanager
    def sweeping_one(self, state: State) -> Iterator[Sweep]:
        with on_threads(self.threads) as run:
            yield PartiallyCollapsed(self.tokens, state["z"], run).sweep
