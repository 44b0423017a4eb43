"""What is counted from z, the topic of every token.

Indices are made unsigned in these loops, because Numba checks signed ones for wrap-around.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, uint64

from zoo.families.topics.tokens import Tokens
from zoo.numerics.hashed import uniform


class Cells(NamedTuple):
    """The counts of words in topics that are not zero, in order of word.

    Attributes
    ----------
    words, topics, counts : (cells,)
        Which word, in which topic, and how many times.
    totals : (topics,)
        The number of tokens in each topic.
    """

    words: np.ndarray
    topics: np.ndarray
    counts: np.ndarray
    totals: np.ndarray


@njit(cache=True, nogil=True)
def cells_of(tokens: Tokens, z: np.ndarray) -> Cells:
    """Return the counts of words in topics, in a time that does not grow with their product."""
    by_word = tokens.by_word
    word_starts = tokens.word_starts
    words = np.empty(len(z), np.uint32)
    topics = np.empty(len(z) + 1, np.uint16)
    counts = np.empty(len(z), np.int32)
    totals = np.zeros(len(tokens.seed_totals), np.int32)
    in_topic = np.zeros(len(totals), np.int32)
    filled = uint64(0)
    stop = 0
    while stop < len(by_word):  # from one word that occurs to the next
        word = np.int64(tokens.words[by_word[stop]])
        first_cell = filled
        stop = word_starts[word + 1]
        for place in range(word_starts[word], stop):
            topic = z[by_word[uint64(place)]]
            topics[filled] = topic  # overwritten unless the topic is new, which saves a branch
            filled += uint64(in_topic[topic] == 0)
            in_topic[topic] += 1
        for cell in range(first_cell, filled):
            words[cell] = word
            counts[cell] = in_topic[topics[cell]]
            totals[topics[cell]] += counts[cell]
            in_topic[topics[cell]] = 0
    return Cells(words[:filled], topics[:filled], counts[:filled], totals)


@njit(cache=True, nogil=True)
def count_words(words: np.ndarray, z: np.ndarray, counts: np.ndarray, totals: np.ndarray) -> None:
    """Add tokens to `counts`, of shape (words, topics), and to `totals`, of shape (topics,)."""
    for token in range(len(z)):
        counts[words[token], z[token]] += 1
        totals[z[token]] += 1


@njit(cache=True, nogil=True)
def document_counts(starts: np.ndarray, z: np.ndarray, topics: int) -> np.ndarray:
    """Return the counts of tokens, of shape (documents, topics)."""
    counts = np.zeros((len(starts) - 1, topics), np.int32)
    for document in range(len(counts)):
        for token in range(starts[document], starts[document + 1]):
            counts[document, z[uint64(token)]] += 1
    return counts


@njit(cache=True, nogil=True)
def table_counts(starts: np.ndarray, z: np.ndarray, alpha: np.ndarray, seed: int) -> np.ndarray:
    """Return a draw of how many tables serve each topic, in the documents' Chinese restaurants.

    A token opens a table with probability alpha / (alpha + the earlier tokens of its document that
    have its topic). `alpha` and the result have the shape (topics,).
    """
    tables = np.zeros(len(alpha), np.int64)
    seated = np.zeros(len(alpha), np.int32)
    for document in range(len(starts) - 1):
        seated[:] = 0
        for token in range(starts[document], starts[document + 1]):
            k = z[uint64(token)]
            tables[k] += uniform(seed, token) * (alpha[k] + seated[k]) < alpha[k]
            seated[k] += 1
    return tables
