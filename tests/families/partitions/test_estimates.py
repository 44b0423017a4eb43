import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import xlogy

from zoo.families.partitions import estimates

SEEDS = st.integers(0, 1000)


@settings(max_examples=15)
@given(SEEDS)
def test_the_best_partition_beats_every_draw_it_started_from(seed):
    draws = np.random.default_rng(seed).integers(3, size=(6, 7))

    def loss(labels):
        tables = [pd.crosstab(labels, z).to_numpy() for z in draws]
        return sum(xlogy(t.sum(1), t.sum(1)).sum() - 2 * xlogy(t, t).sum() for t in tables)

    best, certainty = estimates.best_partition(draws)
    assert loss(best) <= min(map(loss, draws)) + 1e-9
    assert ((certainty >= 0) & (certainty <= 1)).all()


@pytest.mark.parametrize(("share", "sizes"), [(0.7, [30, 10]), (0.95, [20, 10, 10])])
def test_a_cluster_is_reported_only_if_it_is_very_probably_apart(share, sizes):
    apart, joined = np.repeat([2, 0, 1], [20, 10, 10]), np.repeat([1, 0, 1], [20, 10, 10])
    draws = np.where(np.arange(100)[:, None] < 100 * share, apart, joined)
    pieces, _ = estimates.best_partition(draws)
    assert estimates.support(pieces, draws) == pytest.approx([1, 1, share])
    best, _ = estimates.supported_partition(pieces, draws)
    assert list(np.bincount(best)) == sizes and best[0] != best[20]


def test_the_modal_partition_sees_through_switched_labels():
    rng, truth = np.random.default_rng(1), np.repeat([0, 1, 2], [30, 20, 10])
    noisy = np.where(rng.random((200, 60)) < 0.4, rng.integers(3, size=(200, 60)), truth)
    best, _ = estimates.modal_partition(np.array([rng.permutation(3)[z] for z in noisy]))
    assert list(best) == list(truth)


@given(SEEDS, st.integers(1, 6), st.integers(1, 6))
def test_matching_shares_out_each_component_and_leaves_no_cluster_without(seed, ours, theirs):
    z, best = np.random.default_rng(seed).integers([[ours], [theirs]], size=(2, 12))
    table = estimates.overlaps(z, np.unique(best, return_inverse=True)[1], 7)
    shares = estimates.matched(table)
    assert shares.sum(axis=1) == pytest.approx(1.0 * table.any(axis=1))
    assert (shares >= 0).all() and (shares.sum(axis=0) > 1e-9).all()


@given(SEEDS)
def test_the_adjusted_rand_index_counts_pairs(seed):
    both = np.random.default_rng(seed).integers(3, size=(2, 20))
    a, b = (np.equal.outer(z, z)[np.triu_indices(20, 1)] for z in both)
    expected = a.mean() * b.mean() + (~a).mean() * (~b).mean()
    right = ((a == b).mean() - expected) / (1 - expected)
    assert estimates.adjusted_rand_index(pd.crosstab(*both).to_numpy()) == pytest.approx(right)
    assert estimates.adjusted_rand_index(np.array([[20]])) == 1
