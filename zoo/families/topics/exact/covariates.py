"""The oracle with covariates: topics are enumerated under each of many draws from the prior."""

import numpy as np
from scipy import sparse
from scipy.special import gammaln, logsumexp

from zoo.data.corpus import Corpus
from zoo.errors import NoExactAnswer
from zoo.families.regression import oracle
from zoo.families.topics.priors import TopicPriors
from zoo.findings import Exact
from zoo.models.lda import oracle as exact
from zoo.priors import Prior
from zoo.readers.covariates.design import Design

_MAX_WORK, _MAX_TABLES, _MAX_TOKENS = 1e8, 1500, 30


def _log_rising(log_x: np.ndarray, most: int) -> np.ndarray:
    """Return log(x (x + 1) ... (x + n - 1)) for n from 0 to `most`, along a new last axis."""
    with np.errstate(divide="ignore"):
        steps = np.logaddexp(log_x[..., None], np.log(np.arange(most)))
    return np.concatenate([np.zeros((*log_x.shape, 1)), steps.cumsum(axis=-1)], axis=-1)


def posterior(
    corpus: Corpus, design: Design, priors: TopicPriors, scale: Prior | np.ndarray, freedom: float
) -> Exact:
    topics, lengths = priors.topics, corpus.lengths
    log_tables = np.sum(gammaln(lengths + topics) - gammaln(lengths + 1) - gammaln(topics))
    is_small = (
        corpus.size <= _MAX_TOKENS
        and log_tables <= np.log(_MAX_TABLES)
        and exact.has_next_words(corpus)
    )
    if not is_small or exact.work(corpus, priors._replace(alpha=np.ones(topics))) > _MAX_WORK:
        raise NoExactAnswer(
            "With covariates, the oracle enumerates about 15 tokens in 2 topics. Sample this "
            "corpus with `zoo fit`."
        )
    if isinstance(priors.eta, Prior) and not priors.eta.has_moments:
        raise NoExactAnswer("The oracle needs hyperpriors that have a mean and an sd.")
    in_documents, logs, phi = exact.given_documents(corpus, priors)
    # Alpha sees only the counts by document and topic, so the rest is summed out beforehand.
    tables, table_of = np.unique(in_documents, axis=0, return_inverse=True)
    weights = np.exp(logs - logs.max())
    masses = np.bincount(table_of, weights)
    average = sparse.csr_array((weights / masses[table_of], (table_of, np.arange(len(logs)))))

    def given_table(values: np.ndarray) -> np.ndarray:
        return (average @ values.reshape(len(logs), -1)).reshape(-1, *values.shape[1:])

    eta, eta_variance = phi.moments[:, 2:].T
    etas = given_table(np.column_stack([eta, eta**2 + eta_variance]))
    first, second, longest = given_table(phi.first), given_table(phi.second), int(lengths.max())
    picks = (tables[..., None] == np.arange(longest + 1)).reshape(len(tables), -1).T.astype(float)

    def batch(rng: np.random.Generator) -> tuple[np.ndarray, oracle.Moments]:
        alpha = oracle.prior_draws(priors.alpha, (oracle.BATCH, topics), rng)
        scales, slopes = oracle.coefficient_draws(design, scale, freedom, topics, rng)
        log_a = np.log(alpha)[:, None] + design.matrix[design.row_of] @ slopes
        joint = _log_rising(log_a, longest).reshape(oracle.BATCH, -1) @ picks + np.log(masses)
        wholes = _log_rising(logsumexp(log_a, axis=2), longest)[:, np.arange(len(lengths)), lengths]
        top = joint.max(axis=1)
        running = np.exp(joint - top[:, None]).cumsum(axis=1)
        likelihood = np.log(running[:, -1]) + top + logs.max() - wholes.sum(axis=1)

        drawn = (running < rng.random((oracle.BATCH, 1)) * running[:, -1:]).sum(axis=1)
        shapes = np.exp(log_a.clip(-600, 600)) + tables[drawn]
        totals = shapes.sum(axis=2, keepdims=True)
        theta = shapes / totals
        pairs = theta[..., None] * (shapes[:, :, None] + np.eye(topics)) / (totals[..., None] + 1)
        found = oracle.known(effect_scale=scales, alpha_total=alpha.sum(axis=1))
        found["eta"] = etas[drawn, 0], etas[drawn, 1]
        found["next_word"] = (
            np.einsum("bdk,bwk->bdw", theta, first[drawn]),
            np.einsum("bdjk,bwjk->bdw", pairs, second[drawn]),
        )
        fixed = {"alpha_total": priors.alpha, "eta": priors.eta}
        return likelihood, {
            k: v for k, v in found.items() if isinstance(fixed.get(k, scale), Prior)
        }

    coords = {
        "effect_scale": {"term": design.terms},
        "next_word": {"document": list(corpus.documents), "word": list(corpus.words)},
    }
    return oracle.weighted(batch, coords, "the words in their order")
