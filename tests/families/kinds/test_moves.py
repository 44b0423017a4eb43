import numpy as np
import pytest

import zoo
from tests.models.kinds.helpers import BAGS, assert_mean, communities, rand_index, started
from zoo.families.kinds.split_merge import split_or_merge


@pytest.mark.parametrize("truncation", [3, 20])
def test_splits_and_merges_alone_have_the_exact_posterior(truncation):
    model = zoo.get("kinds", alpha_rate=1, gamma=1.5, truncation=truncation)
    kernel, state, rng = started(model, BAGS)
    arguments = kernel.cells, kernel.base(state), state["z"], state["order"], state["log_a"], 1.5
    kinds = []
    for _ in range(30_000):
        for _ in range(3):
            split_or_merge(*arguments, rng)
        kinds.append(len(set(state["z"].tolist())))
    assert_mean(kinds, right := model.oracle_for(kernel.data).exact().mean["n_kinds"].item())
    with pytest.raises(AssertionError):
        assert_mean(kinds, right + 0.15)


@pytest.mark.parametrize("kinds", [1, 12])
def test_a_chain_finds_three_kinds_in_500_categories_from_too_few_or_too_many(kinds):
    counts, labels = communities(500, [30, 20, 10])
    model, rng = zoo.get("kinds"), np.random.default_rng(1)
    kernel = model.kernel_for(model.prepare(counts))
    kernel.sweep(state := kernel.around_seeds(kinds, rng), rng, 150)
    assert rand_index(state["z"], labels) == 1
