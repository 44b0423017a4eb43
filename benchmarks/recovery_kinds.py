"""Planted kinds, none drawn from the prior, fitted with the defaults.

An answer is right if the best partition's adjusted Rand index with the truth is at least 0.9.
Coverage is of the profiles' shares of at least 1%, and of every finite alpha, for right answers.
"""

from functools import partial

import numpy as np
import pandas as pd

import zoo
from zoo.families.partitions.estimates import adjusted_rand_index

RIGHT = 0.9


def planted(rng, profiles, alphas, sizes, depth):
    """Return a table, each group's kind, and the kinds' betas and alphas."""
    beta = np.array(profiles, float) / np.sum(profiles, axis=1, keepdims=True)
    alphas = np.broadcast_to(alphas, len(beta))
    labels = np.repeat(np.arange(len(beta)), sizes)
    theta = [beta[k] if alphas[k] == np.inf else rng.dirichlet(alphas[k] * beta[k]) for k in labels]
    depths = np.ceil(depth * rng.lognormal(0, 0.3, len(labels))).astype(int)
    return rng.multinomial(depths, theta), labels, beta, alphas


def communities(rng, categories, spread, alphas, sizes, depth):
    """Each kind's profile is one long-tailed profile, times lognormal factors of its own."""
    profiles = rng.lognormal(0, spread, (len(sizes), categories)) / np.arange(1, categories + 1)
    return planted(rng, profiles, alphas, sizes, depth)


def _given(profiles, alphas, sizes, depth):
    return partial(planted, profiles=profiles, alphas=alphas, sizes=sizes, depth=depth)


def _communities(categories, spread, alphas, sizes, depth):
    settings = {"categories": categories, "spread": spread, "alphas": alphas}
    return partial(communities, **settings, sizes=sizes, depth=depth)


TRUTHS = {
    "one kind": _communities(30, 1.0, 20, [60], 200),
    "pure and mixed": _given(np.ones((2, 6)), [0.05, 50], 20, 40),
    "no overdispersion": _given([[5, 3, 2], [3, 5, 2], [3, 3, 4]], np.inf, 15, 1000),
    "huge counts": _given([[50, 30, 20], [48, 32, 20]], 50_000, 20, 1e6),
    "a rare kind": _communities(40, 1.0, 60, [95, 5], 500),
    "twelve kinds": _communities(30, 1.2, 100, [8] * 12, 300),
    "300 categories": _communities(300, 0.7, [50, 100, 300], [50, 30, 20], 1000),
}


def trials(seeds):
    for name, make in TRUTHS.items():
        for seed in seeds:
            counts, labels, beta, alphas = make(np.random.default_rng(seed))
            fit = zoo.fit("kinds", counts, seed=seed)
            tables = fit.findings()
            table = pd.crosstab(tables["groups"]["kind"].to_numpy(), labels).to_numpy()
            score = adjusted_rand_index(table)
            fitted_kinds = table.argmax(axis=0)
            covered = None
            if score >= RIGHT:
                bounds = ["lower", "upper"]
                shares = (
                    tables["profiles"][bounds].to_numpy().reshape(len(table), -1, 2)[fitted_kinds]
                )
                spreads = tables["concentrations"][bounds].to_numpy()[fitted_kinds]
                lower, upper = np.vstack([shares[beta >= 0.01], spreads[alphas < np.inf]]).T
                truth = np.r_[beta[beta >= 0.01], alphas[alphas < np.inf]]
                covered = float(np.mean((lower <= truth) & (truth <= upper)))
            yield {
                "model": "kinds",
                "truth": name,
                "seed": seed,
                "right": score >= RIGHT,
                "covered": covered,
                "passed": fit.reportable,
                "score": score,
            }
