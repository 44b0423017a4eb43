"""Mixtures with known truths, none drawn from the prior, fitted with the defaults.

An answer is right if the best partition's adjusted Rand index with the truth is at least 0.9.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd

import zoo
from zoo.families.partitions.estimates import adjusted_rand_index

RIGHT = 0.9


def normals(rng, centres, sizes, sds=1.0):
    """Return a table, each row's cluster, and the true parameters by name and cluster."""
    centres = np.array(centres, float).reshape(len(centres), -1)
    labels = np.repeat(np.arange(len(centres)), sizes)
    sds = np.broadcast_to(sds, centres.shape)
    frame = pd.DataFrame(rng.normal(centres[labels], sds[labels])).add_prefix("x")
    truth = {f"mean[{name}]": centres[:, j] for j, name in enumerate(frame)}
    return frame, labels, truth | {f"sd[{name}]": sds[:, j] for j, name in enumerate(frame)}


def _at(centres, sizes, sds=1.0):
    return partial(normals, centres=centres, sizes=sizes, sds=sds)


def _changed(base, change, *, keeps_truth=True):
    def make(rng):
        frame, labels, truth = base(rng)
        return change(frame, rng), labels, truth if keeps_truth else {}

    return make


def _stray(rng):
    frame, labels, truth = normals(rng, [[0, 0], [10, 0], [0, 10]], 100)
    frame.iloc[0, 0], labels[0] = 9999, 3
    return frame, labels, truth


def _shares(rng):
    frame, labels, _ = normals(rng, [[20, 40], [40, 20]], 60, 2.0)
    return frame.assign(rest=100 - frame.sum(axis=1)), labels, {}


def _counts(rng, means, size, dispersion=1e6):
    means, labels = np.array(means, float), np.repeat(np.arange(len(means)), size)
    frame = pd.DataFrame(rng.poisson(rng.gamma(dispersion, means[labels] / dispersion)))
    truth = {f"mean[n{j}]": column for j, column in enumerate(means.T)}
    return frame.add_prefix("n"), labels, truth


def _ratings(rng, probabilities, columns, size):
    probabilities, labels = np.array(probabilities), np.repeat(np.arange(len(probabilities)), size)
    cells = [
        rng.choice(probabilities.shape[1], (size, columns), p=each) + 1 for each in probabilities
    ]
    means = probabilities @ np.arange(1, probabilities.shape[1] + 1)
    frame = pd.DataFrame(np.vstack(cells)).add_prefix("q")
    return frame, labels, {f"mean[{name}]": means for name in frame}


def _shaped(rng, noise, centres, size):
    """Groups that are not normal."""
    labels = np.repeat(np.arange(len(centres)), size)
    points = np.array(centres, float)[labels]
    return pd.DataFrame(points + noise(rng, points.shape)).add_prefix("x"), labels, {}


def _moons(rng):
    labels = np.repeat([0, 1], 200)
    angles = rng.uniform(0, np.pi, len(labels))
    arcs = np.column_stack([np.cos(angles), np.sin(angles)])
    points = np.where(labels[:, None], [1, 0.5] - arcs, arcs) + rng.normal(0, 0.08, arcs.shape)
    return pd.DataFrame(points).add_prefix("x"), labels, {}


def _on_one_scale(rng):
    """One group, whose five columns are all the same trait."""
    frame = pd.DataFrame(rng.normal(size=(300, 1)).repeat(5, axis=1)).add_prefix("q")
    return frame, np.zeros(300, int), {}


def _tilted(rng):
    frame, labels, _ = normals(rng, [[0, 0], [0, 8], [0, 16]], 80, [10, 1])
    return frame @ np.array([[0.6, 0.8], [-0.8, 0.6]]), labels, {}


_TWO, _THREE = _at([[0, 0], [8, 8]], 100), _at([[0, 0], [10, 0], [0, 10]], 100)
KNOWN = {
    "one far cluster": _at([[0, 0], [10, 10], [300, 300]], 100),
    "a stray cell": _stray,
    "40 on a grid": _at([[20 * a, 20 * b] for a in range(8) for b in range(5)], 20),
    "one blob, 40 x 3": _at([[0, 0, 0]], 40),
    "ten noise columns": _at([[0] * 12, [8, 8] + [0] * 10], 100),
    "a column coded 1/2": _changed(_TWO, lambda x, rng: x.assign(sex=rng.integers(1, 3, len(x)))),
    "shares of 100": _shares,
    "one Poisson(1)": partial(_counts, means=[[1, 1, 1]], size=200),
    "one set of ratings": partial(_ratings, probabilities=[[0.2] * 5], columns=3, size=200),
}
OTHERS = {
    "one blob, 1,000 x 1": _at([0], 1000),
    "one blob, 100 x 20": _at([[0] * 20], 100),
    "two of ten rows": _at([[0, 0], [8, 8]], 10),
    "ten on a line": _at(10 * np.arange(10), 30),
    "5 sds apart": _at([[0, 0], [5, 0]], 150),
    "sizes 500, 50 and 8": _at([[0, 0], [10, 0], [0, 10]], [500, 50, 8]),
    "sds 0.1, 1 and 10": _at([[0, 0], [10, 0], [0, 70]], 80, [[0.1], [1], [10]]),
    "units of 1e-6 and 1e6": _at([[0, 0], [8e-6, 8e6]], 60, [1e-6, 1e6]),
    "long and tilted": _tilted,
    "five in 20 columns": _at(7 * np.eye(5, 20), 40),
    "30 noise columns": _at([[0] * 32, [8, 8] + [0] * 30], 75),
    "a fifth missing": _changed(
        _at(8 * np.eye(3, 6) + 8 * np.eye(3, 6, 3), 60),
        lambda x, rng: x.mask(rng.random(x.shape) < 0.2),
    ),
    "rounded to the sd": _changed(_THREE, lambda x, _: x.round(), keeps_truth=False),
    "unrelated categories": _changed(
        _TWO, lambda x, rng: x.assign(**{c: rng.choice([*"abcd"], len(x)) for c in "pqr"})
    ),
    "unrelated counts": _changed(
        _TWO, lambda x, rng: x.assign(n=rng.negative_binomial(2, 0.2, len(x)))
    ),
    "overdispersed counts": partial(_counts, means=[[10, 3, 30]], size=300, dispersion=1.5),
    "three kinds of counts": partial(_counts, means=[[1, 12, 3], [12, 1, 3], [8, 8, 25]], size=70),
    "two kinds of raters": partial(
        _ratings,
        probabilities=[[0.4, 0.35, 0.15, 0.07, 0.03], [0.03, 0.07, 0.15, 0.35, 0.4]],
        columns=8,
        size=100,
    ),
}
SHAPED = {
    "skewed clusters": partial(
        _shaped, noise=lambda rng, s: rng.lognormal(0, 0.7, s), centres=[[0, 0], [20, 20]], size=200
    ),
    "heavy tails": partial(
        _shaped, noise=lambda rng, s: rng.standard_t(3, s), centres=[[0, 0], [20, 20]], size=200
    ),
    "one flat cluster": partial(
        _shaped, noise=lambda rng, s: rng.random(s), centres=[[0, 0]], size=400
    ),
    "one skewed group": partial(
        _shaped, noise=lambda rng, s: rng.lognormal(0, 0.8, s), centres=[[0, 0, 0]], size=300
    ),
    "one heavy-tailed group": partial(
        _shaped, noise=lambda rng, s: rng.standard_t(3, s), centres=[[0, 0]], size=400
    ),
    "two moons": _moons,
    "ratings on one scale": _changed(
        _on_one_scale, lambda x, rng: (3 + x + rng.normal(0, 0.6, x.shape)).round().clip(1, 5)
    ),
    "counts on one scale": _changed(
        _on_one_scale, lambda x, rng: np.exp(1.5 + 0.7 * x).apply(rng.poisson)
    ),
}
TRUTHS = KNOWN | OTHERS | SHAPED


def agreement(labels, clusters):
    return adjusted_rand_index(pd.crosstab(labels, np.asarray(clusters)).to_numpy())


def coverage(findings, labels, truth):
    """Return the share of the true parameters that lie in their cluster's 95% interval."""
    table = findings["cluster_parameters"].set_index("parameter", append=True)
    nearest = pd.crosstab(labels, findings["rows"]["cluster"].to_numpy()).idxmax(axis=1)
    hits = [
        table.loc[(nearest[k], name), "lower"] <= value <= table.loc[(nearest[k], name), "upper"]
        for name, values in truth.items()
        for k, value in enumerate(values)
    ]
    return float(np.mean(hits)) if hits else None


def peer(frame):
    """Return scikit-learn's clusters, on standardised columns with missing cells at the mean."""
    from sklearn.mixture import BayesianGaussianMixture

    x = pd.get_dummies(frame, dtype=float)
    x = ((x - x.mean()) / x.std()).fillna(0).to_numpy()
    # Its own default, but for a ridge, without which columns that depend on each other crash it.
    prior = np.atleast_2d(np.cov(x.T)) + 1e-3 * np.eye(x.shape[1])
    mixture = BayesianGaussianMixture(
        n_components=min(50, len(x)), covariance_prior=prior, max_iter=500, random_state=1
    )
    with warnings.catch_warnings(action="ignore"):
        return mixture.fit_predict(x)


def trial(name, seed, **sampling):
    frame, labels, truth = TRUTHS[name](np.random.default_rng([seed, *name.encode()]))
    fit = zoo.fit("dp-mixture", frame, seed=seed, **sampling)
    findings = fit.findings()
    score = agreement(labels, findings["rows"]["cluster"])
    result = {
        "model": "dp-mixture",
        "truth": name,
        "seed": seed,
        "right": score >= RIGHT,
        "covered": coverage(findings, labels, truth),
        "passed": fit.reportable,
        "score": score,
    }
    return result, frame, labels, fit


def trials(seeds, names=TRUTHS, **sampling):
    for seed in seeds:
        for name in names:
            result, frame, labels, _ = trial(name, seed, **sampling)
            yield result | {"peer": agreement(labels, peer(frame))}
