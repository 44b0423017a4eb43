"""A run of documents on its own worker, with everything that a chain holds about them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from zoo.contract import State
from zoo.families.topics.counts import count_words, document_counts, table_counts
from zoo.families.topics.sampling import packing, tally
from zoo.families.topics.sampling.parallel import Documents, on_threads
from zoo.numerics.hashed import shifted


@dataclass(eq=False)
class Shard:
    """One member of the team in `sharded`, which calls these methods by name.

    Attributes
    ----------
    documents, threads
        What it sweeps, and on how many threads.
    state
        Its part of the state of the chain whose turn it is.
    """

    documents: Documents
    threads: int
    state: State = field(default_factory=dict)

    def take(self, state: State) -> None:
        self.state = state

    def give_back(self) -> State:
        state = self.state
        self.state = {}
        return state

    def word_counts(self) -> packing.Packed:
        """Return the counts of its own tokens by word and topic."""
        topics = self.documents.topics
        counts = np.zeros((len(self.documents.word_starts) - 1, topics), np.int32)
        count_words(self.documents.words, self.state["z"], counts, np.zeros(topics, np.int32))
        return packing.packed(counts)

    def sweep(
        self, corpus_counts: packing.Packed, alpha: np.ndarray, eta: float, rng: np.random.Generator
    ) -> tuple[packing.Packed, np.ndarray, Any]:
        """Sweep its documents, given the whole corpus's counts by word and topic.

        Every shard draws the same phi for itself, since the counts are far less to send.

        Returns
        -------
        counts
            Its new `word_counts`.
        scales : (topics,)
            Those that normalised phi, which show whether the shards did draw the same one.
        generator
            The state of `rng` afterwards.
        """

        def counts_of_words(first: int, stop: int) -> np.ndarray:
            counts = np.zeros((stop - first, self.documents.topics), np.int32)
            packing.add_to(counts, corpus_counts, first)
            return counts

        with on_threads(self.threads) as run:
            scales = self.documents.sweep(run, counts_of_words, self.state["z"], alpha, eta, rng)
        return self.word_counts(), scales, rng.bit_generator.state

    def table_counts(self, alpha: np.ndarray, seed: np.uint64) -> np.ndarray:
        seed = shifted(seed, self.documents.first_token)
        return table_counts(self.documents.starts, self.state["z"], alpha, seed)

    def in_documents(self) -> np.ndarray:
        return document_counts(self.documents.starts, self.state["z"], self.documents.topics)

    def tally_documents(self, alpha: np.ndarray, order: np.ndarray) -> np.ndarray:
        return tally.add_documents(self.state, self.documents.starts, alpha, order)
