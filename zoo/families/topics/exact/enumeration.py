"""The oracle: a sum over every way of sharing each document's words among the topics.

Each way is a configuration. Given its counts, theta and phi are independent Dirichlets, so each
side is dealt with alone. A learned concentration is integrated by the trapezoid rule over its log.
"""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.special import gammaln, logsumexp, softmax

from zoo.data.corpus import Corpus
from zoo.data.runs import in_runs
from zoo.errors import NoExactAnswer
from zoo.families.topics.next_words import has_next_words
from zoo.families.topics.priors import TopicPriors
from zoo.findings import Evidence, Exact
from zoo.numerics.quadrature import prior_grid
from zoo.priors import AnyPrior

_MOST_WORK = 3e8
_VALUES_AT_ONCE = 1_000_000
_QUADRATURE_ERROR = 1e-5  # a bound that the tests hold against a finer grid


class _Grid(NamedTuple):
    values: np.ndarray
    """The concentration, of shape (nodes, components)."""
    log_weights: np.ndarray


class Side(NamedTuple):
    """What each configuration implies for theta, or for phi, with its concentration integrated.

    An item is a document for theta, and a word for phi.

    Attributes
    ----------
    log_probability : (configurations,)
        Of any one z with these counts for theta, and of the words given that z for phi.
    log_joint, concentration : (configurations, 2)
        The mean and the variance of this side's term in the log joint, and of the sum of alpha or
        of eta itself.
    means : (configurations, items, topics)
    products : (configurations, items, topics, topics)
        The mean product of two topics' values.
    """

    log_probability: np.ndarray
    log_joint: np.ndarray
    concentration: np.ndarray
    means: np.ndarray
    products: np.ndarray


def posterior(corpus: Corpus, priors: TopicPriors) -> Exact:
    """Return the mean and sd of LDA's quantities, and the evidence."""
    if work(corpus, priors) > _MOST_WORK:
        raise NoExactAnswer(
            "This corpus is beyond the oracle, which enumerates about 20 tokens in 2 topics or 12 "
            "in 3, and fewer when it must learn alpha. Sample it with `zoo fit`."
        )
    require_moments(priors.alpha, priors.eta)
    in_documents, log_weights, phi = without_theta(corpus, priors)
    alphas = _grid(priors.alpha, priors.topics, corpus)
    theta = _side(in_documents, alphas, 0.0, rows_are_topics=False)
    log_weights = log_weights + theta.log_probability
    weights = softmax(log_weights)

    given_counts = {"log_joint": theta.log_joint + phi.log_joint}
    if priors.alpha.is_learned:
        given_counts["alpha_total"] = theta.concentration
    if priors.eta.is_learned:
        given_counts["eta"] = phi.concentration
    mean = xr.Dataset()
    sd = xr.Dataset()
    for name, moments in given_counts.items():
        means, variances = moments.T
        overall = weights @ means
        mean[name] = overall
        sd[name] = np.sqrt(weights @ (variances + (means - overall) ** 2))
    if has_next_words(corpus):
        coords = {"document": list(corpus.documents), "word": list(corpus.words)}
        first = np.einsum("c,cdk,cwk->dw", weights, theta.means, phi.means, optimize=True)
        second = np.einsum("c,cdjk,cwjk->dw", weights, theta.products, phi.products, optimize=True)
        mean["next_word"] = xr.DataArray(first, coords)
        sd["next_word"] = xr.DataArray(np.sqrt(np.maximum(second - first**2, 0)), coords)

    integrates = priors.alpha.is_learned or priors.eta.is_learned
    method = "enumeration and quadrature" if integrates else "enumeration"
    error = _QUADRATURE_ERROR if integrates else 0.0
    evidence = Evidence(float(logsumexp(log_weights)), error, method, "the words in their order")
    return Exact(mean=mean, sd=sd, evidence=evidence, method=method, error=error)


def require_moments(*priors: AnyPrior) -> None:
    """Raise `NoExactAnswer` unless these concentrations have a posterior mean and sd."""
    if not all(prior.has_moments for prior in priors):
        raise NoExactAnswer("The oracle needs hyperpriors that have a mean and an sd.")


def without_theta(corpus: Corpus, priors: TopicPriors) -> tuple[np.ndarray, np.ndarray, Side]:
    """Enumerate the configurations, and do all that does not depend on alpha.

    Returns
    -------
    in_documents : (configurations, documents, topics)
        The counts of tokens.
    log_weights : (configurations,)
        The log of how many z have these counts, plus log p(words | z).
    phi
        The side of the topics.
    """
    in_documents, in_topics, log_ways = _configurations(corpus, priors.topics)
    etas = _grid(priors.eta, 1, corpus, len(corpus.words))
    phi = _side(in_topics, etas, priors.seed_counts(len(corpus.words)), rows_are_topics=True)
    return in_documents, log_ways + phi.log_probability, phi


def log_sharings(counts: np.ndarray, topics: int) -> float:
    """Return the log of the number of ways to share every one of these counts among the topics."""
    return np.sum(gammaln(counts + topics) - gammaln(counts + 1) - gammaln(topics))


def work(corpus: Corpus, priors: TopicPriors) -> float:
    """Return roughly how many numbers the enumeration touches."""
    topics = priors.topics
    documents, words = corpus.counts.shape
    cells = corpus.counts.data
    log_configurations = sum(log_sharings(cells[run], topics) for run in in_runs(cells))
    log_document_tables = log_sharings(corpus.lengths, topics)
    alpha_nodes = len(_axis(priors.alpha, corpus)[0])
    eta_nodes = len(_axis(priors.eta, corpus, words)[0])
    results = 5 * (documents + words) * topics**2
    if has_next_words(corpus):
        results += documents * words
    logs = [
        log_configurations + math.log(results),
        log_configurations + math.log(words * topics**2 * eta_nodes),
        log_document_tables + math.log(documents * topics**2) + topics * math.log(alpha_nodes),
    ]
    return math.exp(min(700, logsumexp(logs)))


def _spacing(corpus: Corpus) -> float:
    return min(0.45, 1.5 / math.sqrt(corpus.size))


def _axis(prior: AnyPrior, corpus: Corpus, words: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and log weights for one component of a concentration."""
    if not prior.is_learned:
        return np.ones(1), np.zeros(1)
    return prior_grid(prior, _spacing(corpus), corpus.size, words)


def _grid(prior: AnyPrior, components: int, corpus: Corpus, words: int = 1) -> _Grid:
    if not prior.is_learned:
        return _Grid(prior.value.reshape(1, -1), np.zeros(1))
    values, log_weights = _axis(prior, corpus, words)
    nodes = np.indices([len(values)] * components).reshape(components, -1).T
    return _Grid(values[nodes], log_weights[nodes].sum(axis=1))


def _configurations(corpus: Corpus, topics: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the counts by document and topic, by topic and word, and the log number of such z."""
    log_ways: np.ndarray = np.zeros(1)
    if topics == 1:
        return corpus.lengths[None, :, None], corpus.counts.sum(axis=0)[None, None], log_ways
    in_documents: np.ndarray = np.zeros((1, len(corpus.documents), topics), np.int32)
    in_topics: np.ndarray = np.zeros((1, topics, len(corpus.words)), np.int32)
    cells = corpus.counts.tocoo()
    for document, word, count in zip(cells.row, cells.col, cells.data, strict=True):
        # Pair every configuration so far with every way of sharing this cell's count.
        cuts = np.array(list(combinations_with_replacement(range(count + 1), topics - 1)))
        shares = np.diff(cuts, prepend=0, append=count)
        tiled = np.tile(shares, (len(log_ways), 1)).astype(np.int32)
        in_documents = np.repeat(in_documents, len(shares), axis=0)
        in_topics = np.repeat(in_topics, len(shares), axis=0)
        log_ways = np.repeat(log_ways, len(shares))
        in_documents[:, document] += tiled
        in_topics[:, :, word] += tiled
        log_ways += gammaln(count + 1) - gammaln(tiled + 1).sum(axis=1)
    return in_documents, in_topics, log_ways


def _side(
    tables: np.ndarray, grid: _Grid, extra: np.ndarray | float, *, rows_are_topics: bool
) -> Side:
    """Return the side whose counts are `tables`, of shape (configurations, rows, columns).

    Each row is Dirichlet, with the grid's concentration plus `extra`. Many configurations have the
    same table, which is worked out once.
    """
    distinct, table_of = np.unique(tables.reshape(len(tables), -1), axis=0, return_inverse=True)
    distinct = distinct.reshape(-1, *tables.shape[1:])
    prior = np.broadcast_to(grid.values[:, None] + extra, (len(grid.values), *tables.shape[1:]))
    batches = min(len(distinct), 1 + len(distinct) * prior.size // _VALUES_AT_ONCE)
    parts = [
        _integrated(counts, prior, grid, rows_are_topics=rows_are_topics)
        for counts in np.array_split(distinct, batches)
    ]
    return Side(*(np.concatenate(arrays)[table_of] for arrays in zip(*parts, strict=True)))


def _integrated(
    counts: np.ndarray, prior: np.ndarray, grid: _Grid, *, rows_are_topics: bool
) -> Side:
    shapes = counts[:, None] + prior  # by table, node, row and column
    totals = shapes.sum(axis=3, keepdims=True)
    logs = (gammaln(shapes) - gammaln(prior)).sum(axis=(2, 3))
    logs -= (gammaln(totals[..., 0]) - gammaln(prior.sum(axis=2))).sum(axis=2)
    weights = softmax(logs + grid.log_weights, axis=1)

    def mean_and_variance(values: np.ndarray) -> np.ndarray:
        mean = (weights * values).sum(axis=1)
        return np.column_stack([mean, (weights * (values - mean[:, None]) ** 2).sum(axis=1)])

    means = shapes / totals
    squares = shapes * (shapes + 1) / (totals * (totals + 1))
    if rows_are_topics:  # different topics are independent
        means = means.swapaxes(2, 3)
        squares = squares.swapaxes(2, 3)
        partners = means
    else:  # they are parts of one Dirichlet
        partners = shapes / (totals + 1)
    products = np.einsum("tn,tnij,tnik->tijk", weights, means, partners)
    diagonal = np.einsum("tijj->tij", products)  # a view
    diagonal[...] = np.einsum("tn,tnij->tij", weights, squares)
    return Side(
        log_probability=logsumexp(logs + grid.log_weights, axis=1),
        log_joint=mean_and_variance(logs),
        concentration=mean_and_variance(grid.values.sum(axis=1)),
        means=np.einsum("tn,tnij->tij", weights, means),
        products=products,
    )
