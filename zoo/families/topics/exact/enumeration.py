"""The oracle: a sum over every way of sharing each document's words among the topics.

Given those counts, theta and phi are independent Dirichlets. A learned concentration is
integrated by the trapezoid rule over its logarithm.
"""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.special import gammaln, logsumexp, softmax

from zoo.data.corpus import Corpus
from zoo.errors import NoExactAnswer
from zoo.families.topics.priors import TopicPriors
from zoo.findings import Evidence, Exact
from zoo.numerics.quadrature import prior_grid
from zoo.priors import Prior
from zoo.runtime import spool

_MAX_NEXT_WORDS = 200
_MAX_WORK = 3e8
_CHUNK = 1_000_000


class _Grid(NamedTuple):
    values: np.ndarray
    """By node and component."""
    log_weights: np.ndarray


class _Side(NamedTuple):
    """Posterior expectations given each configuration's counts, on the side of theta or of phi."""

    log_probability: np.ndarray
    moments: np.ndarray
    """Mean and variance of this side's log joint, then of its total concentration."""
    first: np.ndarray
    """By configuration, document or word, and topic."""
    second: np.ndarray
    """By configuration, document or word, and two topics."""


def _spacing(corpus: Corpus) -> float:
    return min(0.45, 1.5 / math.sqrt(corpus.size))


def _line(
    prior: Prior | np.ndarray, corpus: Corpus, words: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(prior, Prior):
        return np.ones(1), np.zeros(1)
    return prior_grid(prior, _spacing(corpus), corpus.size, words)


def _grid(prior: Prior | np.ndarray, dimensions: int, corpus: Corpus, words: int = 1) -> _Grid:
    if not isinstance(prior, Prior):
        return _Grid(prior.reshape(1, -1), np.zeros(1))
    values, log_weights = _line(prior, corpus, words)
    nodes = np.indices([len(values)] * dimensions).reshape(dimensions, -1).T
    return _Grid(values[nodes], log_weights[nodes].sum(axis=1))


def work(corpus: Corpus, priors: TopicPriors) -> float:
    """Roughly how many numbers the enumeration touches."""
    topics = priors.topics
    runs = (corpus.counts.data[run] for run in spool.runs(corpus.counts.nnz))
    alphas = math.log(len(_line(priors.alpha, corpus)[0]))
    etas = math.log(len(_line(priors.eta, corpus, len(corpus.words))[0]))
    ways = sum(np.sum(gammaln(n + topics) - gammaln(n + 1) - gammaln(topics)) for n in runs)
    documents, words = corpus.counts.shape
    by_document = np.sum(
        gammaln(corpus.lengths + topics) - gammaln(corpus.lengths + 1) - gammaln(topics)
    )
    logs = [
        ways
        + math.log(
            5 * (documents + words) * topics**2 + has_next_words(corpus) * documents * words
        ),
        ways + math.log(words * topics**2) + etas,
        by_document + math.log(documents * topics**2) + alphas * topics,
    ]
    return math.exp(min(700, logsumexp(logs)))


def has_next_words(corpus: Corpus) -> bool:
    return math.prod(corpus.counts.shape) <= _MAX_NEXT_WORDS


def _configurations(corpus: Corpus, topics: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts by document and topic, by topic and word, and the log number of such z."""
    in_documents: np.ndarray = np.zeros((1, len(corpus.documents), topics), np.int32)
    in_topics: np.ndarray = np.zeros((1, topics, len(corpus.words)), np.int32)
    log_ways: np.ndarray = np.zeros(1)
    if topics == 1:
        return corpus.lengths[None, :, None], corpus.counts.sum(axis=0)[None, None], log_ways
    cells = corpus.counts.tocoo()
    for document, word, count in zip(cells.row, cells.col, cells.data, strict=True):
        cuts = np.array(list(combinations_with_replacement(range(count + 1), topics - 1)))
        shares = np.diff(cuts, prepend=0, append=count)
        tiled = np.tile(shares, (len(log_ways), 1)).astype(np.int32)
        in_documents, in_topics, log_ways = (
            np.repeat(array, len(shares), axis=0) for array in (in_documents, in_topics, log_ways)
        )
        in_documents[:, document] += tiled
        in_topics[:, :, word] += tiled
        log_ways += gammaln(count + 1) - gammaln(tiled + 1).sum(axis=1)
    return in_documents, in_topics, log_ways


def _side(
    tables: np.ndarray, grid: _Grid, extra: np.ndarray | float, rows_are_topics: bool
) -> _Side:
    distinct, table_of = np.unique(tables.reshape(len(tables), -1), axis=0, return_inverse=True)
    distinct = distinct.reshape(-1, *tables.shape[1:])
    prior = np.broadcast_to(grid.values[:, None] + extra, (len(grid.values), *tables.shape[1:]))
    parts = []
    for counts in np.array_split(
        distinct, min(len(distinct), 1 + len(distinct) * prior.size // _CHUNK)
    ):
        shapes = counts[:, None] + prior  # by table, node, row and column
        totals = shapes.sum(axis=3, keepdims=True)
        logs = (gammaln(shapes) - gammaln(prior)).sum(axis=(2, 3))
        logs -= (gammaln(totals[..., 0]) - gammaln(prior.sum(axis=2))).sum(axis=2)
        weights = softmax(logs + grid.log_weights, axis=1)

        moments = []
        for values in (logs, grid.values.sum(axis=1)):
            mean = (weights * values).sum(axis=1)
            moments += [mean, (weights * (values - mean[:, None]) ** 2).sum(axis=1)]
        means, squares = shapes / totals, shapes * (shapes + 1) / (totals * (totals + 1))
        if rows_are_topics:  # different topics are independent
            means, squares = means.swapaxes(2, 3), squares.swapaxes(2, 3)
            partners = means
        else:
            partners = shapes / (totals + 1)
        second = np.einsum("tn,tnij,tnik->tijk", weights, means, partners)
        np.einsum("tijj->tij", second)[...] = np.einsum("tn,tnij->tij", weights, squares)
        first = np.einsum("tn,tnij->tij", weights, means)
        parts.append(
            (logsumexp(logs + grid.log_weights, axis=1), np.stack(moments, 1), first, second)
        )
    return _Side(*(np.concatenate(arrays)[table_of] for arrays in zip(*parts, strict=True)))


def given_documents(corpus: Corpus, priors: TopicPriors) -> tuple[np.ndarray, np.ndarray, _Side]:
    """Return each configuration's counts by document, log weight but for theta, and phi's side."""
    in_documents, in_topics, log_ways = _configurations(corpus, priors.topics)
    seeds = priors.seed_counts(len(corpus.words))
    etas = _grid(priors.eta, 1, corpus, len(corpus.words))
    phi = _side(in_topics, etas, seeds, rows_are_topics=True)
    return in_documents, log_ways + phi.log_probability, phi


def posterior(corpus: Corpus, priors: TopicPriors) -> Exact:
    if work(corpus, priors) > _MAX_WORK:
        raise NoExactAnswer(
            "This corpus is beyond the oracle, which enumerates about 20 tokens in 2 topics or 12 "
            "in 3, and fewer when it must learn alpha. Sample it with `zoo fit`."
        )
    alpha, eta = priors.alpha, priors.eta
    learned = [prior for prior in (alpha, eta) if isinstance(prior, Prior)]
    if not all(prior.has_moments for prior in learned):
        raise NoExactAnswer("The oracle needs hyperpriors that have a mean and an sd.")
    in_documents, logs, phi = given_documents(corpus, priors)
    theta = _side(in_documents, _grid(alpha, priors.topics, corpus), 0.0, rows_are_topics=False)
    logs = logs + theta.log_probability
    weights = softmax(logs)

    mean, sd = xr.Dataset(), xr.Dataset()
    given_z = {"log_joint": (theta.moments + phi.moments)[:, :2]}
    given_z |= {"alpha_total": theta.moments[:, 2:]} if isinstance(alpha, Prior) else {}
    given_z |= {"eta": phi.moments[:, 2:]} if isinstance(eta, Prior) else {}
    for name, moments in given_z.items():
        mean[name] = centre = weights @ moments[:, 0]
        sd[name] = np.sqrt(weights @ (moments[:, 1] + (moments[:, 0] - centre) ** 2))
    if has_next_words(corpus):
        coords = {"document": list(corpus.documents), "word": list(corpus.words)}
        first = np.einsum("c,cdk,cwk->dw", weights, theta.first, phi.first, optimize=True)
        second = np.einsum("c,cdjk,cwjk->dw", weights, theta.second, phi.second, optimize=True)
        mean["next_word"] = xr.DataArray(first, coords)
        sd["next_word"] = xr.DataArray(np.sqrt(np.maximum(second - first**2, 0)), coords)

    method = "enumeration and quadrature" if learned else "enumeration"
    error = 1e-5 * bool(learned)  # a bound that the tests hold against a finer grid
    evidence = Evidence(float(logsumexp(logs)), error, method, "the words in their order")
    return Exact(mean=mean, sd=sd, evidence=evidence, method=method, error=error)
