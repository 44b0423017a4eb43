"""The consensus, intervals, coherence and predictive check, on plain arrays."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

from zoo.families.topics.summaries import intervals, quality, subtopics
from zoo.families.topics.summaries.consensus import consensus, overlap


@settings(max_examples=20)
@given(st.integers(1, 6), st.integers(1, 4), st.integers(0, 1000))
def test_chains_that_agree_give_their_aligned_mean(topics, chains, seed):
    rng = np.random.default_rng(seed)
    truth = rng.dirichlet(np.full(60, 0.3), topics)
    own = 0.97 * truth + 0.03 * rng.dirichlet(np.ones(60), (chains, topics))
    shuffled = np.array([rng.permutation(chain) for chain in own], np.float32)
    found = consensus(shuffled, np.full((chains, topics), 1 / topics), np.zeros(topics))
    assert overlap(found.phi[:, None], own.mean(axis=0)).max(axis=0) == pytest.approx(1, abs=1e-4)


def test_topics_with_different_priors_are_never_matched():
    phi = np.array([[0.9, 0.1], [0.1, 0.9]], np.float32)
    found = consensus(np.array([phi, phi[::-1]]), np.full((2, 2), 0.5), np.arange(2))
    assert found.orders.tolist() == [[0, 1], [0, 1]] and found.phi == pytest.approx(0.5, abs=1e-3)


@given(st.floats(0, 1), st.floats(0, 1))
def test_an_interval_holds_its_estimate(mean, sd):
    lower, upper = intervals.bounds(np.array(mean), np.array(sd))
    assert 0 <= lower <= mean <= upper <= 1


def test_words_that_are_in_every_document_are_not_coherent():
    everywhere = sparse.csr_array([[1, 1, 1, 1], [1, 1, 0, 0]])
    assert list(quality.coherence(np.array([[0, 1], [2, 3]]), everywhere, 2)[0]) == [0, 1]


def test_the_checks_p_values_are_uniform_where_lda_is_true():
    rng, ranks = np.random.default_rng(1), []
    for _ in range(150):
        z = np.concatenate([rng.choice(3, 20, p=p) for p in rng.dirichlet(np.full(3, 0.3), 30)])
        words = (rng.zipf(1.5, len(z)) + 5 * z) % 25
        observed, replicated = subtopics.check(np.arange(31) * 20, words, z, 9, rng)
        ranks.append(np.sum(replicated < observed))
    assert stats.chisquare(np.bincount(ranks, minlength=10)).pvalue > 0.01
