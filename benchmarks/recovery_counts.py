"""Planted tables of counts, for `recovery.py`."""

import numpy as np

import zoo

# Groups, observations in each, categories, and alpha.
GROUPED = {
    "alpha 200, 30 groups of 1,000": (30, 1000, 3, 200),
    "alpha 0.05, 40 groups of 20": (40, 20, 4, 0.05),
    "alpha 3, 6 groups of 8": (6, 8, 2, 3),
    "alpha 5,000, 15 groups of 100,000": (15, 100_000, 3, 5000),
    "alpha 20, 60 groups, 80 categories": (60, 300, 80, 20),
    "20 identical groups of a million": (20, 1_000_000, 2, np.inf),
}
# The same, for shares that are lognormal with the sd below, so that most categories are never seen.
LONG_TAILED = {"alpha 30, 25 groups, a long tail of 600": (25, 1000, 600, 30)}
_SD_OF_LOG_SHARES = 2.5
# Observations and categories.
SINGLE = {"20 draws of 3": (20, 3), "a million draws of 50": (1_000_000, 50)}
_WRONG_BY_SDS = 4


def zipf(size):
    weights = 1 / np.arange(1, size + 1)
    return weights / weights.sum()


def long_tail(size, rng):
    weights = np.sort(rng.lognormal(0, _SD_OF_LOG_SHARES, size))[::-1]
    return weights / weights.sum()


def judged(fit, truth):
    """An answer is wrong if the truth is far outside what the posterior allows."""
    rows = fit.summary().loc[list(truth)].assign(truth=list(truth.values()))
    gaps = (rows["mean"] - rows["truth"]).abs() / rows["sd"]
    covered = rows["truth"].between(rows["lower"], rows["upper"])
    scores = {"right": gaps.max() < _WRONG_BY_SDS, "covered": covered.mean()}
    return {"model": fit.model.info.name, **scores, "passed": fit.reportable}


def trials(seeds, grouped=GROUPED, single=SINGLE, long_tailed=LONG_TAILED):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        for name, (groups, size, categories, alpha) in (grouped | long_tailed).items():
            beta = long_tail(categories, rng) if name in long_tailed else zipf(categories)
            theta = beta if np.isinf(alpha) else rng.dirichlet(alpha * beta, groups)
            fit = zoo.fit(
                "overhypotheses", rng.multinomial(size, theta, groups), seed=seed, cores=1
            )
            truth = {"beta[1]": beta[0]}
            if np.isfinite(alpha):
                is_logged = fit.model.has_default_alpha_prior
                truth |= {"log_alpha": np.log(alpha)} if is_logged else {"alpha": alpha}
            yield judged(fit, truth) | {"truth": name, "seed": seed}
        for name, (size, categories) in single.items():
            theta = zipf(categories)
            counts = rng.multinomial(size, theta)
            fit = zoo.fit("dirichlet-multinomial", counts, seed=seed, cores=1)
            truth = {f"theta[{k + 1}]": theta[k] for k in (0, categories - 1)}
            yield judged(fit, truth) | {"truth": name, "seed": seed}
