"""The partially collapsed sampler with its documents on Dask workers. Its draws are unchanged.

A chain's first sweep sends each shard its part of the state, and `gather` brings the parts back.
In between, the state has the sum of the shards' counts by word and topic in their place.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from zoo.blocks import kept
from zoo.blocks.topics import tables
from zoo.blocks.topics.assignments import Cells, Tokens, log_words
from zoo.blocks.topics.parallel import Documents
from zoo.contract import State
from zoo.data.corpus.corpus import Corpus
from zoo.errors import InputError
from zoo.models.lda import starting
from zoo.models.lda.kernel import Sweep, TopicKernel
from zoo.models.lda.shard import Shard
from zoo.support.team import Team

_SUM = "sum_of_shards"
_AXES = {"z": 0, "kept_z": 1, "document_sums": 0}


@dataclass(frozen=True, eq=False, kw_only=True)
class ShardedKernel(TopicKernel):
    """Its `tokens` are only an outline: a shard's own are made as it is sent."""

    corpus: Corpus
    shards: int

    @cached_property
    def _edges(self) -> np.ndarray:
        """The documents at which shards of about equal numbers of tokens start and end."""
        starts = self.tokens.starts
        inner = np.searchsorted(starts, np.arange(1, self.shards) * starts[-1] / self.shards)
        return np.unique([0, *inner, len(starts) - 1])

    @cached_property
    def _spans(self) -> list[slice]:
        """Each shard's tokens. The last shard also has the fixed tokens of the seed words."""
        firsts = self.tokens.starts[self._edges[:-1]].tolist()
        return [slice(*ends) for ends in pairwise([*firsts, None])]

    @cached_property
    def team(self) -> Team:
        return Team(len(self._spans), self._shard)

    def _shard(self, number: int) -> Shard:
        rows, first = np.arange(*self._edges[number : number + 2]), self._spans[number].start
        starts, words = self.corpus.select(rows).tokens()
        if number == len(self._spans) - 1:
            words = np.concatenate([words, self.priors.seed_tokens[1]])
        documents = Documents(starts, words, self.tokens.word_starts, self.priors.topics, first)
        return Shard(documents, self.threads)

    def _first_z(self, rng: np.random.Generator) -> np.ndarray:
        if not starting.may_read_words(self.corpus.size, priors := self.tally.priors):
            return super()._first_z(rng)
        return starting.assignments(Tokens.of(self.corpus, priors), priors, rng)

    def _scatter(self, state: State) -> None:
        z, kept_z, sums = (state.pop(name) for name in _AXES)
        counters = {name: state[name] for name in ("offered", "stride")}
        parts = (
            {"z": z[span], "kept_z": kept_z[:, span], "document_sums": sums[first:stop]} | counters
            for span, (first, stop) in zip(self._spans, pairwise(self._edges), strict=True)
        )
        self.team.deal("take", parts)
        state["z"] = z[:0].copy()
        self._sum(state, self.team.call("table"))

    def gather(self, state: State) -> None:
        parts = list(self.team.call("give_back"))
        for name, axis in _AXES.items():
            state[name] = np.concatenate([part.pop(name) for part in parts], axis)
        del state[_SUM]

    def _sum(self, state: State, parts: Iterable[tables.Table]) -> None:
        state[_SUM] = np.zeros((len(self.corpus.words), self.priors.topics), np.int32)
        for table in parts:
            tables.add_to(state[_SUM], table, 0)

    @contextmanager
    def _sweeper(self, state: State) -> Iterator[Sweep]:
        def sweep(_: np.ndarray, alpha: np.ndarray, eta: Any, rng: np.random.Generator) -> None:
            replies = self.team.call("sweep", tables.packed(state[_SUM]), alpha, eta, rng)
            parts, scales, generators = zip(*replies, strict=True)
            if not np.allclose(scales, scales[0], rtol=1e-6, atol=0):
                raise InputError(
                    "The workers drew different topics from one seed. Give them all the same "
                    "releases of dirichlet-zoo, NumPy and Numba."
                )
            rng.bit_generator.state = generators[0]
            self._sum(state, parts)

        if _SUM not in state:
            self._scatter(state)
        yield sweep

    def _cells(self, state: State) -> Cells:
        return tables.cells_in(state[_SUM])

    def _in_documents(self, state: State) -> np.ndarray:
        return np.concatenate(list(self.team.call("in_documents")))

    def _table_counts(self, state: State, seed: np.uint64) -> np.ndarray:
        return np.sum(list(self.team.call("table_counts", state["alpha"], seed)), axis=0)

    def record(self, state: State, rng: np.random.Generator) -> State:
        cells, (alpha, eta) = self._cells(state), self._concentrations(state)
        order = self.tally.add_words(state, cells, eta)
        kept.offer(state, lambda: {"priors": np.append(alpha[order], eta)})
        of_documents = np.sum(list(self.team.call("record", alpha, order)), axis=0).sum()
        joint = log_words(self.tokens, cells, eta) + of_documents
        return {"log_joint": np.array(joint), "order": order}
