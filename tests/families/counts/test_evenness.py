"""Learning `beta_prior`, in each of the three kernels that do."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zoo
from tests.helpers import CASES, density, to_simplex_scale
from zoo.families.counts import evenness
from zoo.families.counts.prior import BETA_PRIOR
from zoo.inference.sampler import Gibbs

LONG_TAIL = pd.read_csv(CASES / "long-tail.csv", index_col=0).to_numpy()
EVEN = np.random.default_rng(1).multinomial(60, np.full(24, 1 / 24), 4)
LEARNED = "beta_prior=gamma(2, 2)"
SLOW = [pytest.mark.slow, pytest.mark.oracle]


@pytest.mark.parametrize("name", ["overhypotheses", "kinds"])
def test_it_is_learned_in_the_kernel_from_twenty_categories_unless_it_is_given(name):
    def prior(source, **options):
        model = zoo.get(name, **options)
        return model.priors(model.prepare(source))["beta_prior"]

    assert prior(LONG_TAIL[:, :20]) == BETA_PRIOR
    for fixed in (prior(LONG_TAIL[:, :19]), prior(LONG_TAIL, beta_prior=1), prior("shape-bias")):
        assert (fixed.value == 1).all()
    gibbs = Gibbs(zoo.get(name).build(LONG_TAIL))
    assert "beta_prior" in gibbs.kernel_variables and not gibbs.nuts_variables
    with pytest.raises(zoo.InputError, match="give one"):
        prior(LONG_TAIL, beta_prior=1, hyperprior=LEARNED)


def test_the_update_slices_the_declared_density_with_the_unseen_merged():
    model = zoo.get("overhypotheses")
    logp = density(model.build(LONG_TAIL))
    log_a = np.random.default_rng(1).normal(0, 2, (1, 24))
    beta = np.exp(log_a[0]) / np.exp(log_a).sum()
    is_seen = LONG_TAIL.any(axis=0)
    unseen_shares = beta[~is_seen] / beta[~is_seen].sum()

    def sliced(log_value, seen):
        context = evenness.statistics(BETA_PRIOR.compiled, log_a, seen[None], np.array([0, 24]))
        return evenness.log_density(log_value, context)

    gaps = []
    for log_value in (-5.0, -1.0, 0.3, 4.0):
        point = {"alpha_log__": 1.0, "beta_simplex__": to_simplex_scale(log_a[0])}
        declared = logp(point | {"beta_prior_log__": log_value})
        division = stats.dirichlet.logpdf(unseen_shares, [np.exp(log_value)] * len(unseen_shares))
        whole = sliced(log_value, np.ones(24, bool))
        gaps.append([whole - declared, sliced(log_value, is_seen) + division - declared])
    assert np.ptp(gaps, axis=0).max() < 1e-8


@pytest.mark.parametrize(
    ("name", "options", "source"),
    [
        ("overhypotheses", {"alpha_rate": 0.1}, LONG_TAIL),
        pytest.param("overhypotheses", {"alpha_rate": 0.01}, EVEN, marks=SLOW),
        pytest.param(
            "overhypotheses", {"alpha_rate": 1, "hyperprior": LEARNED}, "shape-bias", marks=SLOW
        ),
        pytest.param(
            "overhypotheses",
            {"alpha_rate": 0.2, "hyperprior": LEARNED, "covariates": "site"},
            # Small enough for an oracle that weights draws from the prior.
            pd.read_csv(CASES / "plots.csv", nrows=4).drop(columns="depth").assign(rush=0, sedge=0),
            marks=SLOW,
        ),
        pytest.param("kinds", {"gamma": 20, "truncation": 4}, LONG_TAIL, marks=SLOW),
        pytest.param(
            "kinds", {"hyperprior": "half-normal(9)"}, LONG_TAIL[:3], marks=pytest.mark.slow
        ),
    ],
)
def test_each_kernel_agrees_with_its_oracle(name, options, source):
    agreement = zoo.fit(zoo.get(name, **options), source, seed=1, cores=1, draws=1000).check()
    assert agreement.agrees, agreement
    assert {"beta_prior", "log_beta_prior"} & set(agreement.table.index)


@pytest.mark.parametrize("name", ["overhypotheses", "kinds"])
def test_how_sweeps_are_split_makes_no_difference(name):
    model = zoo.get(name)
    kernel = model.kernel_for(model.prepare(LONG_TAIL))

    def run(splits):
        rng = np.random.default_rng(1)
        state = kernel.start(rng, 1)
        for sweeps in splits:
            kernel.sweep(state, rng, sweeps)
        return kernel.draw(state, rng, ["alpha", "beta", "beta_prior"])

    np.testing.assert_equal(run([6]), run([1, 2, 3]))


def test_a_long_tail_no_longer_starves_the_commonest_category():
    rng = np.random.default_rng(1)
    beta = rng.lognormal(0, 2.5, 600)
    beta /= beta.sum()
    counts = rng.multinomial(1000, rng.dirichlet(30 * beta, 25))

    def found_over_true(**options):
        model = zoo.get("overhypotheses", **options)
        kernel = model.kernel_for(model.prepare(counts))
        state = kernel.start(rng, 0)
        shares = []
        for _ in range(150):
            kernel.sweep(state, rng, 1)
            shares.append(kernel.draw(state, rng, ["beta"])["beta"][beta.argmax()])
        return np.mean(shares[50:]) / beta.max()

    assert found_over_true(beta_prior=1) < 0.5
    assert 0.75 < found_over_true() < 1.25  # the posterior's sd is about a tenth
