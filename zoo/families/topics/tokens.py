"""A corpus as the flat arrays that compiled code takes."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from zoo.data.corpus import Corpus
from zoo.data.runs import in_runs
from zoo.families.topics.priors import TopicPriors


class Tokens(NamedTuple):
    """The documents' tokens, and after them the fixed tokens of the seed words.

    A seed word's extra prior count is that many tokens which belong to no document and never change
    their topic. So the sweeps need know nothing of seed words.

    Attributes
    ----------
    starts : (documents + 1,)
        Document d has the tokens from `starts[d]` to `starts[d + 1]`.
    words : (tokens,)
        The word of each token.
    by_word : (tokens,)
        The tokens of word w are `by_word[word_starts[w] : word_starts[w + 1]]`.
    word_starts : (words + 1,)
        The running total of the words' frequencies.
    seed_z : (fixed tokens,)
        The topic of each fixed token.
    seed_totals : (topics,)
        How many fixed tokens each topic has.
    seed_weight
        How many each seed word has.
    """

    starts: np.ndarray
    words: np.ndarray
    by_word: np.ndarray
    word_starts: np.ndarray
    seed_z: np.ndarray
    seed_totals: np.ndarray
    seed_weight: int

    @classmethod
    def of(cls, corpus: Corpus, priors: TopicPriors) -> Self:
        """Return the tokens with their index by word, which takes the whole corpus into memory."""
        outline = cls.outline(corpus, priors)
        return outline._replace(by_word=np.argsort(outline.words, kind="stable").astype(np.uint32))

    @classmethod
    def outline(cls, corpus: Corpus, priors: TopicPriors) -> Self:
        """Return the tokens with `by_word` left empty, so that a corpus on disk stays there."""
        starts, words = corpus.tokens()
        seed_z, seed_words = priors.seed_tokens
        if len(seed_words):
            in_documents = (words[run] for run in in_runs(words))
            words = corpus.joined(chain(in_documents, [seed_words]), np.uint32)
        frequencies = corpus.frequencies + np.bincount(seed_words, minlength=len(corpus.words))
        return cls(
            starts=starts,
            words=words,
            by_word=np.empty(0, np.uint32),
            word_starts=np.concatenate([[0], np.cumsum(frequencies)]),
            seed_z=seed_z,
            seed_totals=np.bincount(seed_z, minlength=priors.topics),
            seed_weight=priors.seed_weight,
        )

    @property
    def size(self) -> int:
        """The number of tokens in the documents, which leaves out the fixed ones."""
        return int(self.starts[-1])

    @property
    def document_count(self) -> int:
        return len(self.starts) - 1

    @property
    def vocabulary_size(self) -> int:
        return len(self.word_starts) - 1

    @property
    def topic_count(self) -> int:
        return len(self.seed_totals)

    def with_seeds(self, z: np.ndarray) -> np.ndarray:
        """Return the topics of the documents' tokens, followed by those of the fixed ones."""
        return np.concatenate([z.astype(np.uint16), self.seed_z])

    def runs(self, z: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the words and topics of runs of the documents' tokens, then of the fixed ones."""
        for run in in_runs(z):
            yield self.words[run], z[run].astype(np.uint16)
        yield self.words[len(z) :], self.seed_z
