"""The compiled sweeps, and the start's merging."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import zoo
from zoo.checks.convergence import mean_ess
from zoo.families.topics.counts import count_words
from zoo.families.topics.sampling import interleaved, parallel, sweeps
from zoo.families.topics.sampling.merging import merged_labels
from zoo.families.topics.sampling.sweeps import aligned_zeros
from zoo.numerics.hashed import new_seed


@pytest.fixture(scope="module")
def many_documents():
    """They outnumber the slots, share words, and have totals large enough for tight bounds."""
    rng = np.random.default_rng(1)
    counts = rng.multinomial(rng.integers(0, 12, 60), rng.dirichlet(np.full(30, 0.5), 60))
    model = zoo.get("lda", topics=3)
    return model.kernel_for(model.prepare(counts)).tokens


def test_the_interleaved_sweep_matches_the_plain_one_beyond_the_oracles_reach(many_documents):
    tokens, rng = many_documents, np.random.default_rng(1)
    alpha, z = np.array([0.2, 0.5, 1.5]), rng.integers(3, size=len(tokens.words), dtype=np.uint16)

    def means_and_errors(sweep):
        draws = np.empty((30_000, len(z)), np.uint16)
        for draw in draws:
            sweep(new_seed(rng))
            draw[:] = z
        pairs = (draws[:, 1:] == draws[:, :-1], np.diff(draws[:, tokens.by_word]) == 0)
        chains = np.array([x[500:].sum(axis=1) for x in (draws == 0, draws == 1, *pairs)], float)
        ess = np.array([mean_ess(chain[None]) for chain in chains])
        assert ess.min() > 400
        return chains.mean(axis=1), chains.std(axis=1) / np.sqrt(ess)

    counts, totals = np.zeros((len(tokens.word_starts) - 1, 3), np.int32), np.zeros(3, np.int32)
    count_words(tokens.words, z, counts, totals)
    given = tokens.starts, tokens.words, z, counts, totals, alpha, np.full(counts.T.shape, 0.7)
    plain, plain_errors = means_and_errors(partial(sweeps.general_sweep, *given))
    sweeper = interleaved.Interleaved(tokens, z, 3)
    for eta, agrees in ((0.7, True), (0.77, False)):
        ours, errors = means_and_errors(partial(sweeper.sweep, alpha, eta))
        assert (abs(ours - plain) < 4 * np.hypot(errors, plain_errors)).all() == agrees


def test_wide_counts_give_the_draws_of_narrow_ones(many_documents):
    tokens, results = many_documents, []
    common = tokens._replace(word_starts=tokens.word_starts * 2**16)
    for own, kind in ((tokens, np.uint16), (common, np.int32)):
        results.append(np.arange(len(tokens.words), dtype=np.uint16) % 3)
        sweeper = interleaved.Interleaved(own, results[-1], 3)
        sweeper.sweep(np.ones(3), 0.1, np.uint64(1))
        assert sweeper.counts.dtype == kind
    np.testing.assert_array_equal(*results)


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
