"""The oracle with covariates: topics are enumerated under each of many draws from the prior.

Alpha sees only the table of counts by document and topic. So all else is summed out once for each
such table, and a draw of alpha and the coefficients need only weigh the tables.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from zoo.data.corpus import Corpus
from zoo.errors import NoExactAnswer
from zoo.families.regression import oracle
from zoo.families.topics.exact import enumeration
from zoo.families.topics.next_words import has_next_words
from zoo.families.topics.priors import TopicPriors
from zoo.findings import Exact
from zoo.priors import Fixed, Priors
from zoo.readers.covariates.design import Design

_MOST_WORK = 1e8
_MOST_TABLES = 1500
_MOST_TOKENS = 30


class _Tables(NamedTuple):
    """Every table of counts by document and topic, with the topics' side averaged given each.

    Attributes
    ----------
    counts : (tables, documents, topics)
    log_weights : (tables,)
        The log of the sum of p(words | z) over the z that have the table.
    eta : (tables, 2)
        Its mean and its mean square.
    phi_means, phi_products
        As in `enumeration.Side`, by table.
    """

    counts: np.ndarray
    log_weights: np.ndarray
    eta: np.ndarray
    phi_means: np.ndarray
    phi_products: np.ndarray


def posterior(
    corpus: Corpus,
    design: Design,
    priors: TopicPriors,
    scale_priors: Priors,
    degrees_of_freedom: float,
) -> Exact:
    """Return the mean and sd of the quantities, and the evidence, with their Monte Carlo error.

    Parameters
    ----------
    corpus, design
        The documents and their covariates.
    priors, scale_priors
        Of theta and phi, and of the terms' scales.
    degrees_of_freedom
        Of the coefficients' Student's t.
    """
    _refuse_if_large(corpus, priors)
    enumeration.require_moments(priors.eta)
    topics = priors.topics
    lengths = corpus.lengths
    longest = int(lengths.max())
    tables = _tables(corpus, priors)
    # Multiplying by this picks, for each table, the entry for every cell's count, and sums them.
    is_count = tables.counts[..., None] == np.arange(longest + 1)
    picker = is_count.reshape(len(is_count), -1).T.astype(float)
    prior_of = {**scale_priors, "alpha_total": priors.alpha, "eta": priors.eta}

    def batch(rng: np.random.Generator) -> tuple[np.ndarray, oracle.Moments]:
        alpha = oracle.prior_draws(priors.alpha, (oracle.BATCH, topics), rng)
        scales, _, predictor = oracle.effect_draws(
            design, scale_priors, degrees_of_freedom, topics, rng
        )
        # By draw, document and topic.
        log_alphas = np.log(alpha)[:, None] + predictor

        # Each document's counts are Dirichlet-multinomial: rising factorials over one for the sum.
        log_numerators = _log_rising(log_alphas, longest).reshape(oracle.BATCH, -1) @ picker
        log_rising_totals = _log_rising(logsumexp(log_alphas, axis=2), longest)
        log_denominator = log_rising_totals[:, np.arange(len(lengths)), lengths].sum(axis=1)
        by_table = log_numerators + tables.log_weights
        highest = by_table.max(axis=1)
        running = np.exp(by_table - highest[:, None]).cumsum(axis=1)
        log_likelihood = np.log(running[:, -1]) + highest - log_denominator

        drawn = (running < rng.random((oracle.BATCH, 1)) * running[:, -1:]).sum(axis=1)
        moments = oracle.moments_of(**scales, alpha_total=alpha.sum(axis=1))
        moments["eta"] = (tables.eta[drawn, 0], tables.eta[drawn, 1])
        moments = {name: pair for name, pair in moments.items() if prior_of[name].is_learned}
        moments["next_word"] = _next_word_moments(tables, drawn, log_alphas)
        return log_likelihood, moments

    coords = {
        **oracle.coords_of_scales(design),
        "next_word": {"document": list(corpus.documents), "word": list(corpus.words)},
    }
    return oracle.importance_sampled(batch, coords, "the words in their order")


def _refuse_if_large(corpus: Corpus, priors: TopicPriors) -> None:
    is_small = (
        corpus.size <= _MOST_TOKENS
        and enumeration.log_sharings(corpus.lengths, priors.topics) <= np.log(_MOST_TABLES)
        and has_next_words(corpus)
    )
    # Alpha is drawn here, so it needs no grid.
    if not is_small or enumeration.work(corpus, priors._replace(alpha=Fixed(1))) > _MOST_WORK:
        raise NoExactAnswer(
            "With covariates, the oracle enumerates about 15 tokens in 2 topics. Sample this "
            "corpus with `zoo fit`."
        )


def _tables(corpus: Corpus, priors: TopicPriors) -> _Tables:
    in_documents, log_weights, phi = enumeration.without_theta(corpus, priors)
    counts, table_of = np.unique(in_documents, axis=0, return_inverse=True)
    weights = np.exp(log_weights - log_weights.max())
    table_weights = np.bincount(table_of, weights)
    average = sparse.csr_array(
        (weights / table_weights[table_of], (table_of, np.arange(len(weights))))
    )

    def given_table(values: np.ndarray) -> np.ndarray:
        return (average @ values.reshape(len(weights), -1)).reshape(-1, *values.shape[1:])

    eta, eta_variance = phi.concentration.T
    return _Tables(
        counts=counts,
        log_weights=np.log(table_weights) + log_weights.max(),
        eta=given_table(np.column_stack([eta, eta**2 + eta_variance])),
        phi_means=given_table(phi.means),
        phi_products=given_table(phi.products),
    )


def _next_word_moments(
    tables: _Tables, drawn: np.ndarray, log_alphas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the mean square of theta @ phi, given each draw's table and alphas."""
    shapes = np.exp(log_alphas.clip(-600, 600)) + tables.counts[drawn]
    totals = shapes.sum(axis=2, keepdims=True)
    theta = shapes / totals
    with_one_more = shapes[:, :, None] + np.eye(shapes.shape[2])
    products = theta[..., None] * with_one_more / (totals[..., None] + 1)
    return (
        np.einsum("bdk,bwk->bdw", theta, tables.phi_means[drawn]),
        np.einsum("bdjk,bwjk->bdw", products, tables.phi_products[drawn]),
    )


def _log_rising(log_x: np.ndarray, most: int) -> np.ndarray:
    """Return log(x (x + 1) ... (x + n - 1)) for n from 0 to `most`, along a new last axis."""
    with np.errstate(divide="ignore"):
        steps = np.logaddexp(log_x[..., None], np.log(np.arange(most)))
    return np.concatenate([np.zeros((*log_x.shape, 1)), steps.cumsum(axis=-1)], axis=-1)
