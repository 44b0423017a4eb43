"""The sentences on which a climb scores its grammars."""

from collections.abc import Sequence

import numpy as np

from zoo.families.grammars.substrings import Substrings
from zoo.readers.sentences.reader import Sentence


class TrainingSet:
    """Sentences, with the tables that every grammar tried on them shares.

    Attributes
    ----------
    sentences, substrings
        The sentence types, as given and ready for parsing.
    counts : (sentences,) float
        How many times each counts.
    alpha
        The prior count of each rule.
    terminals
        The distinct words, sorted.
    coded
        Each sentence as an array of its words' places in `terminals`.
    lengths : (sentences,) int
        The number of words in each.
    """

    def __init__(self, sentences: Sequence[Sentence], counts: np.ndarray, alpha: float):
        self.sentences = sentences
        self.substrings = Substrings(sentences)
        self.counts = counts.astype(float)
        self.alpha = alpha
        codes = self.substrings.terminals
        self.terminals = list(codes)
        self.coded = [np.array([codes[word] for word in sentence]) for sentence in sentences]
        self.lengths = np.array([len(sentence) for sentence in sentences])

    def subset(self, rows: np.ndarray) -> "TrainingSet":
        """Return the sentences with these numbers."""
        return TrainingSet([self.sentences[row] for row in rows], self.counts[rows], self.alpha)
