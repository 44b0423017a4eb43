"""What is counted from z, the topic of every token.

Indices are made unsigned in these loops, because Numba checks signed ones for wrap-around. The
arrays are made outside the loops, since Numba takes longer to compile `np.zeros` than a loop.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, uint64

from zoo.families.topics.tokens import Tokens
from zoo.numerics.hashed import uniform

_MOST_CELLS_A_TOKEN = 2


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


def cells_of(tokens: Tokens, z: np.ndarray) -> Cells:
    """Return the counts of words in topics, in a time that does not grow with their product."""
    if tokens.vocabulary_size * tokens.topic_count > _MOST_CELLS_A_TOKEN * len(z):
        return _cells_word_by_word(tokens, z)
    counts = np.zeros((tokens.vocabulary_size, tokens.topic_count), np.int32)
    totals = np.zeros(tokens.topic_count, np.int32)
    count_words(tokens.words, z, counts, totals)
    return cells_in(counts, totals)


def cells_in(counts: np.ndarray, totals: np.ndarray) -> Cells:
    """Return the cells of counts of shape (words, topics), given the sums of their columns."""
    places = np.flatnonzero(counts > 0)
    words = places // len(totals)
    topics = places - words * len(totals)
    return Cells(words.astype(np.uint32), topics.astype(np.uint16), counts.take(places), totals)


@njit(cache=True, nogil=True)
def _cells_word_by_word(tokens: Tokens, z: np.ndarray) -> Cells:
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


def document_counts(starts: np.ndarray, z: np.ndarray, topics: int) -> np.ndarray:
    """Return the counts of tokens, of shape (documents, topics)."""
    counts = np.zeros((len(starts) - 1, topics), np.int32)
    _count_documents(starts, z, counts)
    return counts


@njit(cache=True, nogil=True)
def _count_documents(starts: np.ndarray, z: np.ndarray, counts: np.ndarray) -> None:
    for document in range(len(counts)):
        for token in range(starts[document], starts[document + 1]):
            counts[document, z[uint64(token)]] += 1


def table_counts(
    starts: np.ndarray, z: np.ndarray, alpha: np.ndarray, seed: np.uint64
) -> np.ndarray:
    """Return a draw of how many tables serve each topic, in the documents' Chinese restaurants.

    `alpha` and the result have the shape (topics,).
    """
    tables = np.zeros((1, len(alpha)), np.int64)
    add_tables(starts, z, alpha[None], np.zeros(len(starts) - 1, np.int64), seed, tables)
    return tables[0]


def add_tables(
    starts: np.ndarray,
    z: np.ndarray,
    alphas: np.ndarray,
    row_of: np.ndarray,
    seed: np.uint64,
    tables: np.ndarray,
) -> None:
    """Add a draw of each document's table counts to its row of `tables`.

    A token opens a table with probability alpha / (alpha + the earlier tokens of its document that
    have its topic). `alphas` and `tables` have the shape (rows, topics), and `row_of` (documents,).
    """
    _seat(starts, z, alphas, row_of, seed, tables, np.zeros(alphas.shape[1], np.int32))


@njit(cache=True, nogil=True)
def _seat(
    starts: np.ndarray,
    z: np.ndarray,
    alphas: np.ndarray,
    row_of: np.ndarray,
    seed: int,
    tables: np.ndarray,
    seated: np.ndarray,
) -> None:
    for document in range(len(row_of)):
        row = uint64(row_of[document])
        for k in range(len(seated)):
            seated[k] = 0
        for token in range(starts[document], starts[document + 1]):
            k = z[uint64(token)]
            alpha = alphas[row, k]
            tables[row, k] += uniform(seed, token) * (alpha + seated[k]) < alpha
            seated[k] += 1
