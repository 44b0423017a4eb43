"""The compiled sweeps, and the start's merging."""

from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats

import zoo
from zoo.checks.convergence import mean_ess
from zoo.families.topics.counts import count_words
from zoo.families.topics.sampling import abreast, parallel, sweeps
from zoo.families.topics.sampling.merging import merged_labels
from zoo.families.topics.sampling.sweeps import aligned_zeros
from zoo.families.topics.tokens import Tokens
from zoo.numerics.hashed import new_seed


@pytest.fixture(scope="module")
def many_documents():
    """They share words, and some are empty."""
    rng = np.random.default_rng(1)
    counts = rng.multinomial(rng.integers(0, 12, 60), rng.dirichlet(np.full(30, 0.5), 60))
    model = zoo.get("lda", topics=3)
    return model.kernel_for(model.prepare(counts)).tokens


def test_the_sweep_abreast_matches_the_plain_one_beyond_the_oracles_reach(many_documents):
    tokens, rng = many_documents, np.random.default_rng(1)
    alpha, z = np.array([0.2, 0.5, 1.5]), rng.integers(3, size=len(tokens.words), dtype=np.uint16)

    def means_and_errors(sweep):
        draws = np.empty((30_000, len(z)), np.uint16)
        for draw in draws:
            sweep()
            draw[:] = z
        pairs = (draws[:, 1:] == draws[:, :-1], np.diff(draws[:, tokens.by_word]) == 0)
        chains = np.array([x[500:].sum(axis=1) for x in (draws == 0, draws == 1, *pairs)], float)
        ess = np.array([mean_ess(chain[None]) for chain in chains])
        assert ess.min() > 400
        return chains.mean(axis=1), chains.std(axis=1) / np.sqrt(ess)

    counts, totals = np.zeros((len(tokens.word_starts) - 1, 3), np.int32), np.zeros(3, np.int32)
    count_words(tokens.words, z, counts, totals)
    plainly = tokens.starts, tokens.words, z, counts, totals, alpha, np.full(counts.T.shape, 0.7)
    plain, plain_errors = means_and_errors(lambda: sweeps.general_sweep(*plainly, new_seed(rng)))
    # The chain that is judged has another beside it, under other priors.
    sweeper = abreast.Abreast(tokens, [z.copy(), z], 3)
    for eta, agrees in ((0.7, True), (0.77, False)):
        sweep = partial(sweeper.sweep, [alpha[::-1], alpha], [0.1, eta], rng.spawn(2), 1)
        ours, errors = means_and_errors(sweep)
        assert (abs(ours - plain) < 4 * np.hypot(errors, plain_errors)).all() == agrees


def test_wide_counts_give_the_draws_of_narrow_ones(many_documents, monkeypatch):
    tokens, results = many_documents, []
    for kind in (np.uint16, np.int32):
        monkeypatch.setattr(abreast, "_is_narrow", lambda _, kind=kind: kind is np.uint16)
        results.append(np.arange(len(tokens.words), dtype=np.uint16) % 3)
        sweeper = abreast.Abreast(tokens, results[-1:], 3)
        sweeper.sweep([np.ones(3)], [0.1], [np.random.default_rng(1)], 1)
        assert sweeper.counted.by_word.dtype == kind
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("counts", [[[39_999, 1], [40_000, 0]], [[40_000, 40_000]]])
def test_a_word_or_a_document_may_have_more_tokens_than_16_bits_hold(counts):
    model = zoo.get("lda", topics=1)
    tokens = model.kernel_for(model.prepare(np.array(counts))).tokens
    sweeper = abreast.Abreast(tokens, [np.zeros(tokens.size, np.uint16)], 1)
    assert [table.sum() for table in sweeper.counts_of(0)] == [80_000, 80_000]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    counts=arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 9)),
    topics=st.integers(1, 192),
    chains=st.integers(1, 16),
    prior=st.sampled_from([1e-6, 0.1, 1e6]),
)
def test_sweeping_abreast_keeps_every_chains_counts(counts, topics, chains, prior):
    assume(np.count_nonzero(counts.sum(axis=0)) > 1)
    model = zoo.get("lda", topics=topics)
    corpus = model.prepare(counts)
    tokens = Tokens.of(corpus, model.topic_priors(corpus))
    rng = np.random.default_rng(1)
    zs = rng.integers(topics, size=(chains, tokens.size), dtype=np.uint16)
    sweeper = abreast.Abreast(tokens, zs, topics)
    sweeper.sweep([np.full(topics, prior)] * chains, [prior] * chains, rng.spawn(chains), 3)
    documents = np.repeat(np.arange(tokens.document_count), np.diff(tokens.starts))
    for chain, z in enumerate(zs):
        for kept, columns in zip(sweeper.counts_of(chain), (tokens.words, documents), strict=True):
            expected = np.zeros_like(kept)
            np.add.at(expected, (z, columns), 1)
            np.testing.assert_array_equal(kept, expected)


@pytest.mark.parametrize("eta", [0.01, 0.6, 2.0])
def test_the_parallel_samplers_gamma_draws(eta):
    weights, rng = aligned_zeros(9000, 16, np.float32), np.random.default_rng(1)
    parallel._draw_weights(np.zeros((8998, 16), np.int32), eta, 2, weights, np.uint64(1), rng)
    edges = np.r_[0, stats.gamma(eta).ppf([0.7, 0.8, 0.9, 0.97, 0.99, 0.999]), np.inf]
    expected = np.diff(stats.gamma(eta).cdf(edges)) * weights[2:].size
    assert stats.chisquare(np.histogram(weights[2:], edges)[0], expected).pvalue > 0.001


def test_merging_rejoins_the_halves_of_a_topic():
    by_word = np.array([[9, 8, 0, 0], [0, 0, 7, 9], [8, 9, 0, 1], [0, 0, 9, 8]], np.int32)
    assert merged_labels(by_word, by_word.copy(), 2, 0.1, 0.1).tolist() == [0, 1, 0, 1]
