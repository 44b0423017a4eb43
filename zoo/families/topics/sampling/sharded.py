"""The partially collapsed sampler with its documents on Dask workers. Its draws are unchanged.

A chain's first sweep sends each shard its part of the state, and `gather` brings the parts back.
In between, the state has the sum of the shards' counts by word and topic in their place.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from zoo.contract import State
from zoo.errors import InputError
from zoo.families import kept
from zoo.families.topics import tables
from zoo.families.topics.assignments import Cells, log_words
from zoo.families.topics.parallel import Documents
from zoo.models.lda.kernel import Sweep, TopicKernel
from zoo.models.lda.shard import Shard
from zoo.runtime import spool
from zoo.runtime.team import Team

_SUM = "sum_of_shards"
_DIVIDED = ("z", "kept_z", "document_sums")


@dataclass(frozen=True, eq=False, kw_only=True)
class ShardedKernel(TopicKernel):
    """Its `tokens` are only an outline, and are read a shard at a time."""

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
        spool.release()
        span, (first, stop) = self._spans[number], self._edges[number : number + 2]
        starts, words = self.tokens.starts[first : stop + 1] - span.start, self.tokens.words[span]
        topics = self.priors.topics
        return Shard(
            Documents(starts, words, self.tokens.word_starts, topics, span.start), self.threads
        )

    def _places(self) -> Iterator[dict[str, Any]]:
        """Yield each shard's place in those arrays of the state that are divided."""
        for span, rows in zip(self._spans, starmap(slice, pairwise(self._edges)), strict=True):
            yield dict(zip(_DIVIDED, (span, (slice(None), span), rows), strict=True))
            spool.release()

    def _scatter(self, state: State) -> None:
        wholes = {name: state.pop(name) for name in _DIVIDED}
        counters = {name: state[name] for name in ("offered", "stride")}
        parts = ({k: wholes[k][at] for k, at in own.items()} | counters for own in self._places())
        self.team.deal("take", parts)
        state["z"] = wholes["z"][:0].copy()
        self._sum(state, self.team.call("table"))

    def gather(self, state: State) -> None:
        z = spool.zeros(self.tokens.words.shape, np.uint16, spool.holds(self.tokens.words))
        wholes = self.tally.by_document() | {"z": z}
        for own, part in zip(self._places(), self.team.collect("give_back"), strict=True):
            for name, at in own.items():
                wholes[name][at] = part.pop(name)
        state |= wholes
        del state[_SUM]

    def _sum(self, state: State, parts: Iterable[tables.Table]) -> None:
        state[_SUM] = np.zeros((len(self.tokens.word_starts) - 1, self.priors.topics), np.int32)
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
