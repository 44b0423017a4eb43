"""What follows from z, the topic of every token: counts, the log joint, and the priors' updates."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numba import njit, uint64

from zoo.contract import State
from zoo.data.corpus import Corpus
from zoo.families.topics.priors import TopicPriors
from zoo.numerics.hashed import uniform
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior
from zoo.runtime import spool

_COARSE, _FINE = 2.0**-16, 2.0**-44


class Tokens(NamedTuple):
    """A seed word's extra prior count is that many fixed tokens after the last document."""

    starts: np.ndarray
    words: np.ndarray
    by_word: np.ndarray
    """The tokens of word w are `by_word[word_starts[w] : word_starts[w + 1]]`."""
    word_starts: np.ndarray
    seed_z: np.ndarray
    seed_totals: np.ndarray
    seed_weight: int

    @classmethod
    def of(cls, corpus: Corpus, priors: TopicPriors) -> Self:
        outline = cls.outline(corpus, priors)
        return outline._replace(by_word=np.argsort(outline.words, kind="stable").astype(np.uint32))

    @classmethod
    def outline(cls, corpus: Corpus, priors: TopicPriors) -> Self:
        """Return them with `by_word` left empty, so that a spooled corpus stays on its disk."""
        (starts, words), (seed_z, seed_words) = corpus.tokens(), priors.seed_tokens
        if len(seed_words):
            own = (words[run] for run in spool.runs(len(words)))
            words = spool.joined(chain(own, [seed_words]), np.uint32, corpus.on_disk)
        frequencies = corpus.frequencies + np.bincount(seed_words, None, len(corpus.words))
        return cls(
            starts,
            words,
            np.empty(0, np.uint32),
            np.concatenate([[0], np.cumsum(frequencies)]),
            seed_z,
            np.bincount(seed_z, minlength=priors.topics),
            priors.seed_weight,
        )

    def with_seeds(self, z: np.ndarray) -> np.ndarray:
        return np.concatenate([z.astype(np.uint16), self.seed_z])

    def runs(self, z: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the words and topics of the documents' tokens, and then of the fixed ones."""
        for run in spool.runs(len(z)):
            yield self.words[run], z[run].astype(np.uint16)
        yield self.words[len(z) :], self.seed_z


def given_parameters(tokens: Tokens, variables: State, rng: np.random.Generator) -> np.ndarray:
    """Return a draw of z given theta and phi."""
    documents = np.repeat(np.arange(len(tokens.starts) - 1), np.diff(tokens.starts))
    logs = np.log(variables["phi"]).T[tokens.words[: len(documents)]]
    if "theta" in variables:
        logs += np.log(variables["theta"])[documents]
    return tokens.with_seeds((logs + rng.gumbel(size=logs.shape)).argmax(axis=1))


class Cells(NamedTuple):
    """The non-zero counts of words in topics, word by word, and each topic's total."""

    words: np.ndarray
    topics: np.ndarray
    counts: np.ndarray
    totals: np.ndarray


@njit(cache=True, nogil=True)
def cells_of(tokens: Tokens, z: np.ndarray) -> Cells:
    by_word, word_starts, topic_count = tokens.by_word, tokens.word_starts, len(tokens.seed_totals)
    words, topics = np.empty(len(z), np.uint32), np.empty(len(z) + 1, np.uint16)
    counts, totals = np.empty(len(z), np.int32), np.zeros(topic_count, np.int32)
    seen, found = np.zeros(topic_count, np.int32), uint64(0)
    stop = 0
    while stop < len(by_word):  # from one word that occurs to the next
        word = np.int64(tokens.words[by_word[stop]])
        first, stop = found, word_starts[word + 1]
        for at in range(word_starts[word], stop):
            topic = z[by_word[uint64(at)]]
            topics[found] = topic
            found += uint64(seen[topic] == 0)
            seen[topic] += 1
        for at in range(first, found):
            words[at], counts[at] = word, seen[topics[at]]
            totals[topics[at]] += counts[at]
            seen[topics[at]] = 0
    return Cells(words[:found], topics[:found], counts[:found], totals)


@njit(cache=True, nogil=True)
def document_counts(starts: np.ndarray, z: np.ndarray, topics: int) -> np.ndarray:
    counts = np.zeros((len(starts) - 1, topics), np.int32)
    for document in range(len(counts)):
        for token in range(starts[document], starts[document + 1]):
            counts[document, z[uint64(token)]] += 1
    return counts


@njit(cache=True)
def _word_terms(tokens: Tokens, cells: Cells) -> tuple:
    """All that p(words | z, eta) depends on: how often each count occurs, less the seeds alone."""
    repeats = np.bincount(cells.counts)
    if len(tokens.seed_z):
        repeats[tokens.seed_weight] -= len(tokens.seed_z) // tokens.seed_weight
    counts = np.flatnonzero(repeats)
    return counts, repeats[counts], cells.totals, tokens.seed_totals, len(tokens.word_starts) - 1


@njit(cache=True)
def _log_words(eta: float, terms: tuple) -> float:
    counts, repeats, totals, seed_totals, words = terms
    total = -repeats.sum() * math.lgamma(eta)
    for at in range(len(counts)):
        total += repeats[at] * math.lgamma(eta + counts[at])
    for k in range(len(totals)):
        total -= math.lgamma(words * eta + totals[k]) - math.lgamma(words * eta + seed_totals[k])
    return total


@njit(cache=True)
def log_words(tokens: Tokens, cells: Cells, eta: float) -> float:
    """Return log p(words | z, eta)."""
    return _log_words(eta, _word_terms(tokens, cells))


@njit(cache=True, nogil=True)
def log_documents(in_documents: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return log p(z | alpha) as a coarse and a fine part.

    Each part is on a grid where sums are exact, so shards' parts add up to the same last bit.
    """
    parts, alphas = np.zeros(2), np.atleast_2d(alpha)
    log_gammas = np.array([math.lgamma(value) for value in alphas[0]])
    for document, row in enumerate(in_documents):
        own = alphas[min(document, len(alphas) - 1)]
        alpha_sum = own.sum()
        term = math.lgamma(alpha_sum) - math.lgamma(alpha_sum + row.sum())
        for k in range(len(own)):
            if row[k]:
                log_gamma = log_gammas[k] if len(alphas) == 1 else math.lgamma(own[k])
                term += math.lgamma(own[k] + row[k]) - log_gamma
        coarse = np.rint(term / _COARSE) * _COARSE
        parts[0] += coarse
        parts[1] += np.rint((term - coarse) / _FINE) * _FINE
    return parts


def log_joint(
    tokens: Tokens, cells: Cells, in_documents: np.ndarray, alpha: np.ndarray, eta: float
) -> float:
    """log p(words, z | alpha, eta), with theta and phi integrated out."""
    return log_words(tokens, cells, eta) + log_documents(in_documents, alpha).sum()


@njit(cache=True)
def _log_eta_density(log_eta: float, context: tuple) -> float:
    return log_hyperprior(log_eta, context[0]) + _log_words(math.exp(log_eta), context[1])


@njit(cache=True)
def draw_eta(
    tokens: Tokens, cells: Cells, eta: float, prior: CompiledPrior, rng: np.random.Generator
) -> float:
    context = prior, _word_terms(tokens, cells)
    return math.exp(slice_update(_log_eta_density, context, math.log(eta), 2.0, rng))


@njit(cache=True)
def _log_alpha_density(log_alpha: float, context: tuple) -> float:
    prior, tables, rate = context
    return log_hyperprior(log_alpha, prior) + tables * log_alpha - rate * math.exp(log_alpha)


@njit(cache=True, nogil=True)
def table_counts(starts: np.ndarray, z: np.ndarray, alpha: np.ndarray, seed: int) -> np.ndarray:
    """Return a draw of how many tables serve each topic, in the documents' Chinese restaurants."""
    tables, seated = np.zeros(len(alpha), np.int64), np.zeros(len(alpha), np.int32)
    for document in range(len(starts) - 1):
        seated[:] = 0
        for token in range(starts[document], starts[document + 1]):
            k = z[uint64(token)]
            tables[k] += uniform(seed, token) * (alpha[k] + seated[k]) < alpha[k]
            seated[k] += 1
    return tables


@njit(cache=True)
def draw_alpha(
    starts: np.ndarray,
    tables: np.ndarray,
    alpha: np.ndarray,
    prior: CompiledPrior,
    rng: np.random.Generator,
) -> None:
    """Given table counts and a Beta variable for each document, the alphas are apart (Teh 2006)."""
    rate, alpha_sum = 0.0, alpha.sum()
    for document in range(len(starts) - 1):
        length = starts[document + 1] - starts[document]
        if length:
            # Beta(a, n) is Beta(a + 1, n - 1) times Beta(a, 1) in law; the second would underflow.
            rate += rng.standard_exponential() / alpha_sum
            if length > 1:
                rate -= math.log(rng.beta(alpha_sum + 1, length - 1))
    for k in range(len(alpha)):
        context = prior, tables[k], rate
        log_alpha = slice_update(_log_alpha_density, context, math.log(alpha[k]), 2.0, rng)
        alpha[k] = max(math.exp(log_alpha), 1e-300)
