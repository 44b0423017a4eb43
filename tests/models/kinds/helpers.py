from functools import cache

import arviz as az
import numpy as np
import pandas as pd

import zoo
from tests.helpers import CASES
from zoo.families.partitions.estimates import adjusted_rand_index

TWO_KINDS = CASES / "two-kinds.csv"
BAGS = pd.read_csv(TWO_KINDS, index_col=0).to_numpy()
PAPER = zoo.get("kinds", alpha_rate=1)
SERIAL = {"seed": 1, "cores": 1}


@cache
def two_kinds():
    return zoo.fit(PAPER, TWO_KINDS, **SERIAL)


def started(model, source, chain=0):
    data, rng = model.prepare(source), np.random.default_rng(1)
    kernel = model.kernel_for(data)
    return kernel, kernel.start(rng, chain), rng


def evidence(model, counts):
    return model.oracle_for(model.prepare(counts)).exact().evidence.value


def assert_mean(draws, right):
    draws = np.atleast_2d(np.asarray(draws, float))
    assert az.ess(draws) > 400
    assert abs(draws.mean() - right) < 4 * az.mcse(draws), (draws.mean(), az.mcse(draws), right)


def communities(categories, sizes, alpha=100, depth=1000):
    rng, labels = np.random.default_rng(1), np.repeat(range(len(sizes)), sizes)
    beta = rng.lognormal(0, 1, (len(sizes), categories)) / np.arange(1, categories + 1)
    theta = [rng.dirichlet(alpha * beta[k] / beta[k].sum()) for k in labels]
    return rng.multinomial(depth, theta), labels


def rand_index(one, other):
    return adjusted_rand_index(pd.crosstab(np.asarray(one), other).to_numpy())
