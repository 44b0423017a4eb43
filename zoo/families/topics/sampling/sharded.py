"""The partially collapsed sampler with its documents on Dask workers.

Its draws are those of `ThreadedSweeper`. A chain's first sweep sends each shard its part of the
state, and `gather` brings the parts back. In between, the state has in their place the sum of the
shards' counts by word and topic.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np

from zoo.contract import State
from zoo.data.corpus import Corpus
from zoo.errors import InputError
from zoo.families import kept
from zoo.families.topics.counts import Cells, cells_in
from zoo.families.topics.sampling import packing
from zoo.families.topics.sampling.assignments import Assignments
from zoo.families.topics.sampling.parallel import Documents
from zoo.families.topics.sampling.shard import Shard
from zoo.families.topics.sampling.sweepers import OneChainSweeper, Sweep
from zoo.families.topics.sampling.tally import Tally
from zoo.families.topics.tokens import Tokens
from zoo.runtime.team import Team

_SUM = "sum_of_shards"


class Shards(Assignments):
    """Assignments that are divided among workers, in runs of about equal numbers of tokens.

    Parameters
    ----------
    corpus, tokens
        What is being fitted. The tokens need only be an outline, and are read a shard at a time.
    tally
        It makes the arrays into which the shards' parts are gathered.
    count, threads
        How many shards there are at most, and the threads of each.
    """

    def __init__(self, corpus: Corpus, tokens: Tokens, tally: Tally, count: int, threads: int):
        super().__init__(tokens)
        self.corpus = corpus
        self.tally = tally
        self.threads = threads
        inner = np.searchsorted(tokens.starts, np.arange(1, count) * tokens.size / count)
        edges = np.unique([0, *inner, tokens.document_count])
        self._document_runs = [slice(*ends) for ends in pairwise(edges)]
        # The last shard runs to the very end, and so has the seed words' fixed tokens.
        first_tokens = tokens.starts[edges[:-1]].tolist()
        self._token_runs = [slice(*ends) for ends in pairwise([*first_tokens, None])]
        self.team = Team(len(self._token_runs), self._shard)

    def _shard(self, number: int) -> Shard:
        self.corpus.unload()  # the shard before this one has been sent
        rows = self._document_runs[number]
        run = self._token_runs[number]
        documents = Documents(
            starts=self.tokens.starts[rows.start : rows.stop + 1] - run.start,
            words=self.tokens.words[run],
            word_starts=self.tokens.word_starts,
            topics=self.tokens.topic_count,
            first_token=run.start,
        )
        return Shard(documents, self.threads)

    def _places(self) -> Iterator[dict[str, Any]]:
        """Yield each shard's index into those arrays of the state that are divided."""
        for run, rows in zip(self._token_runs, self._document_runs, strict=True):
            yield {"z": run, "kept_z": (slice(None), run), "document_sums": rows}
            self.corpus.unload()

    def scatter(self, state: State) -> None:
        """Send each shard its part of the state, unless they have them."""
        if _SUM in state:
            return
        wholes = {name: state.pop(name) for name in ("z", "kept_z", "document_sums")}
        counters = {name: state[name] for name in ("offered", "stride")}
        parts = (
            {name: wholes[name][place] for name, place in places.items()} | counters
            for places in self._places()
        )
        self.team.deal("take", parts)
        self.set_counts(state, self.team.call("word_counts"))

    def gather(self, state: State) -> None:
        if _SUM not in state:
            return
        wholes = self.tally.empty_for_documents()
        wholes["z"] = self.corpus.zeros(self.tokens.words.shape, np.uint16)
        for places, part in zip(self._places(), self.team.collect("give_back"), strict=True):
            for name, place in places.items():
                wholes[name][place] = part.pop(name)
        state |= wholes
        del state[_SUM]

    @contextmanager
    def gathered(self, state: State) -> Iterator[None]:
        self.gather(state)
        yield
        self.scatter(state)

    def set_counts(self, state: State, parts: Iterable[packing.Packed]) -> None:
        """Put in the state the sum of the shards' counts by word and topic."""
        state[_SUM] = np.zeros((self.tokens.vocabulary_size, self.tokens.topic_count), np.int32)
        for part in parts:
            packing.add_to(state[_SUM], part, 0)

    def cells(self, state: State) -> Cells:
        return cells_in(state[_SUM], state[_SUM].sum(axis=0, dtype=np.int32))

    def in_documents(self, state: State) -> np.ndarray:
        return np.concatenate(list(self.team.call("in_documents")))

    def table_counts(self, state: State, seed: np.uint64) -> np.ndarray:
        return np.sum(list(self.team.call("table_counts", state["alpha"], seed)), axis=0)

    def tally_documents(
        self, state: State, alpha: np.ndarray, order: np.ndarray, priors: np.ndarray
    ) -> float:
        kept.offer(state, lambda: {"priors": priors})
        parts = list(self.team.call("tally_documents", alpha, order))
        return np.sum(parts, axis=0).sum()


class ShardedSweeper(OneChainSweeper):
    """Has every shard sweep its own documents. Only counts by word and topic travel."""

    def __init__(self, shards: Shards):
        self.shards = shards

    @contextmanager
    def sweeping_one(self, state: State) -> Iterator[Sweep]:
        def sweep(alpha: np.ndarray, eta: float, rng: np.random.Generator) -> None:
            replies = self.shards.team.call("sweep", packing.packed(state[_SUM]), alpha, eta, rng)
            counts, scales, generators = zip(*replies, strict=True)
            if not np.allclose(scales, scales[0], rtol=1e-6, atol=0):
                raise InputError(
                    "The workers drew different topics from one seed. Give them all the same "
                    "releases of dirichlet-zoo, NumPy and Numba."
                )
            rng.bit_generator.state = generators[0]
            self.shards.set_counts(state, counts)

        self.shards.scatter(state)
        yield sweep
