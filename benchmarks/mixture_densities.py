"""The DP mixture's densities and sweeps, beside scikit-learn's and the textbook PyMC model's."""

import logging
import sys
import tempfile
import time

import arviz as az
import numpy as np
import pandas as pd
from measure import ZOO, real_data, run
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture

import zoo
from zoo import datasets
from zoo.inference import gibbs

MODEL = zoo.get("dp-mixture")


def table(name):
    return pd.read_csv(datasets.get(name).location).dropna().reset_index(drop=True)


def variational(rows):
    """On standardised columns, since its answer depends on the units; the best of five starts."""
    centre, spread = rows.mean(), rows.std()
    peer = BayesianGaussianMixture(n_components=30, max_iter=2000, n_init=5, random_state=1)
    peer.fit((rows - centre) / spread)

    def log_density(new):
        # Its own score_samples is a bound; the mixture it reports gives a true, higher density.
        parts = zip(peer.weights_, peer.means_, peer.covariances_, strict=True)
        logs = [
            np.log(w) + multivariate_normal(m, c).logpdf((new - centre) / spread)
            for w, m, c in parts
        ]
        return np.logaddexp.reduce(logs) - np.log(spread).sum()

    return peer.predict((rows - centre) / spread), log_density


def quality():
    votes = pd.read_csv(real_data() / "mixture/house-votes.csv")
    sets = {name: (table(name), None) for name in ("galaxies", "old-faithful")}
    sets["penguins"] = table("penguins"), table("penguin-species")["species"]
    sets["house votes"] = votes.drop(columns="Class"), votes["Class"]
    for name, (rows, labels) in sets.items():
        fit, numeric = zoo.fit(MODEL, rows, seed=1), name != "house votes"
        print(name, fit.diagnose().headline)
        if labels is not None:
            ours = adjusted_rand_score(labels, fit.findings()["rows"]["cluster"])
            theirs = adjusted_rand_score(labels, variational(rows)[0]) if numeric else np.nan
            print(f"  adjusted Rand index {ours:.3f}; scikit-learn {theirs:.3f}")
        ours, theirs = [], []
        for test in np.array_split(np.random.default_rng(1).permutation(len(rows)), 5):
            known, new = rows.drop(test), rows.iloc[test]
            ours += list(
                zoo.fit(MODEL, known, seed=1, chains=2, tune=200, draws=128, thin=4).predict(new)[
                    "log_density"
                ]
            )
            theirs += list(variational(known)[1](new)) if numeric else [np.nan] * len(new)
        gaps = pd.Series(ours) - theirs
        print(
            f"  held-out log density a row {np.mean(ours):.3f}; "
            f"scikit-learn {np.mean(theirs):.3f}; "
            f"difference {gaps.mean():.3f} ± {gaps.sem():.3f}"
        )


def speed():
    import pymc as pm
    import pytensor.tensor as pt

    waiting = table("old-faithful")[["waiting"]]
    x = ((waiting - waiting.mean()) / waiting.std()).to_numpy().ravel()
    with pm.Model():
        alpha = pm.Gamma("alpha", 1, 1)
        v = pm.Beta("v", 1, alpha, shape=30)
        weights = v * pt.concatenate([[1], pt.cumprod(1 - v)[:-1]])
        tau, scale = pm.Gamma("tau", 1, 1, shape=30), pm.Gamma("scale", 10, 1, shape=30)
        mu = pm.Normal("mu", 0, tau=scale * tau, shape=30)
        pm.NormalMixture("x", weights / weights.sum(), mu, tau=scale * tau, observed=x)
        idata = pm.sample(chains=4, cores=2, random_seed=1, quiet=True)
    seconds, ess = idata["posterior"].attrs["sampling_time"], az.ess(idata)["alpha"].item()
    diverged = idata["sample_stats"]["diverging"].sum().item()
    print(f"PyMC: ESS of alpha {ess:.0f} in {seconds:.0f} s, {diverged} divergences")
    zoo.fit(MODEL, waiting, draws=5)  # compiles
    sampling, run_chains = [], gibbs.run

    def timed(*args):
        start = time.perf_counter()
        chains = run_chains(*args)
        sampling.append(time.perf_counter() - start)
        return chains

    gibbs.run, start = timed, time.perf_counter()
    ours = zoo.fit(MODEL, waiting, seed=1, cores=2).summary().loc["alpha", "ess"]
    for name, spent in {"sampling": sampling[0], "whole fit": time.perf_counter() - start}.items():
        print(
            f"zoo, {name}: {ours:.0f} in {spent:.1f} s: {ours / spent / (ess / seconds):.0f} times"
        )


def scale():
    rng = np.random.default_rng(1)
    points = (
        rng.normal(size=(100_000, 10)) + 3 * rng.normal(size=(6, 10))[rng.integers(6, size=100_000)]
    )
    for rows in (10_000, 100_000):
        kernel = MODEL.kernel_for(MODEL.prepare(points[:rows]))
        kernel.sweep(state := kernel.start(rng, 3), rng, 30)
        start = time.process_time()
        kernel.sweep(state, rng, 30)
        print(
            f"{rows:,} rows: {(time.process_time() - start) / 30 / rows * 1e6:.2f} µs a row a sweep"
        )
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(points).add_prefix("x").to_csv(f"{folder}/rows.csv", index=False)
        big = run(
            *ZOO,
            "fit",
            "dp-mixture",
            f"{folder}/rows.csv",
            "--seed=1",
            "--out",
            f"{folder}/fit.nc",
            memory=True,
        )
    print(f"100,000 x 10, saved: {big.seconds:.0f} s, {big.megabytes:.0f} MB\n{big.output[:2000]}")


if __name__ == "__main__":
    logging.getLogger("zoo").setLevel(logging.ERROR)
    for part in sys.argv[1:] or ["quality", "speed", "scale"]:
        globals()[part]()
