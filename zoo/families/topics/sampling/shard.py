"""A run of documents on its own worker, with everything that a chain holds about them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from zoo.contract import State
from zoo.families import kept
from zoo.families.topics import tables
from zoo.families.topics.assignments import document_counts, log_documents, table_counts
from zoo.families.topics.parallel import Documents
from zoo.families.topics.sweeps import count_words
from zoo.models.lda.tally import add_documents
from zoo.numerics.hashed import shifted


@dataclass(eq=False)
class Shard:
    documents: Documents
    threads: int
    state: State = field(default_factory=dict)

    def take(self, state: State) -> None:
        self.state = state

    def give_back(self) -> State:
        state, self.state = self.state, {}
        return state

    def table(self) -> tables.Table:
        counts = np.zeros((len(self.documents.weights), self.documents.topics), np.int32)
        totals = np.zeros(self.documents.topics, np.int32)
        count_words(self.documents.words, self.state["z"], counts, totals)
        return tables.packed(counts)

    def sweep(
        self, whole: tables.Table, alpha: np.ndarray, eta: float, rng: np.random.Generator
    ) -> tuple[tables.Table, np.ndarray, Any]:
        """Return the new table, the scales of the phi that was drawn, and the generator's state.

        Every shard draws the same phi for itself, since the counts are far less to send.
        """

        def counts(first: int, stop: int) -> np.ndarray:
            rows = np.zeros((stop - first, self.documents.topics), np.int32)
            tables.add_to(rows, whole, first)
            return rows

        with ThreadPoolExecutor(self.threads) as pool:
            run = pool.map if self.threads > 1 else map
            scales = self.documents.sweep(run, counts, self.state["z"], alpha, eta, rng)
        return self.table(), scales, rng.bit_generator.state

    def table_counts(self, alpha: np.ndarray, seed: np.uint64) -> np.ndarray:
        own_seed = shifted(seed, self.documents.first_token)
        return table_counts(self.documents.starts, self.state["z"], alpha, own_seed)

    def in_documents(self) -> np.ndarray:
        return document_counts(self.documents.starts, self.state["z"], self.documents.topics)

    def record(self, alpha: np.ndarray, order: np.ndarray) -> np.ndarray:
        """Tally this draw of the documents, and return their part of the log joint."""
        counts, z = self.in_documents(), self.state["z"][: self.documents.starts[-1]]
        add_documents(counts, np.atleast_2d(alpha), order, self.state["document_sums"])
        kept.offer(self.state, lambda: {"z": np.argsort(order).astype(z.dtype)[z]})
        return log_documents(counts, alpha)
