"""All that a kernel asks of z besides sweeping it, for a chain that is held in one process."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from zoo.contract import State
from zoo.families.topics import counts
from zoo.families.topics.sampling import tally
from zoo.families.topics.tokens import Tokens


class Assignments:
    """Counts the z of a chain's state. `sharded.Shards` gives the same answers from workers."""

    def __init__(self, tokens: Tokens):
        self.tokens = tokens

    def cells(self, state: State) -> counts.Cells:
        """Return the counts of words in topics, the seed words' fixed tokens included."""
        return counts.cells_of(self.tokens, state["z"])

    def in_topics(self, state: State) -> np.ndarray:
        """Return the same counts as an array of shape (topics, words)."""
        cells = self.cells(state)
        dense = np.zeros((self.tokens.topic_count, self.tokens.vocabulary_size), np.int32)
        dense[cells.topics, cells.words] = cells.counts
        return dense

    def in_documents(self, state: State) -> np.ndarray:
        """Return the counts of tokens, of shape (documents, topics)."""
        return counts.document_counts(self.tokens.starts, state["z"], self.tokens.topic_count)

    def table_counts(self, state: State, seed: np.uint64) -> np.ndarray:
        """Return a draw of `counts.table_counts` under the state's alpha, of shape (topics,)."""
        return counts.table_counts(self.tokens.starts, state["z"], state["alpha"], seed)

    def tally_documents(
        self, state: State, alpha: np.ndarray, order: np.ndarray, priors: np.ndarray
    ) -> float:
        """Do `tally.add_documents`, with `priors` kept beside z, and return log p(z | alpha)."""
        return tally.add_documents(state, self.tokens.starts, alpha, order, priors=priors).sum()

    def gather(self, state: State) -> None:
        """Bring back into the state any part of it that is held elsewhere."""

    @contextmanager
    def gathered(self, state: State) -> Iterator[None]:
        """Within the block `state["z"]` is whole, and may be changed."""
        yield


def given_parameters(tokens: Tokens, variables: State, rng: np.random.Generator) -> np.ndarray:
    """Return a draw of z given `phi` and, if there are several topics, `theta`."""
    logs = np.log(variables["phi"]).T[tokens.words[: tokens.size]]
    if "theta" in variables:
        documents = np.repeat(np.arange(tokens.document_count), np.diff(tokens.starts))
        logs += np.log(variables["theta"])[documents]
    return tokens.with_seeds((logs + rng.gumbel(size=logs.shape)).argmax(axis=1))
