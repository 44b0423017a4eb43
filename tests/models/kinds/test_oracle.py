from itertools import product

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

import zoo
from tests.helpers import QUICK, assert_estimates
from tests.models.kinds.helpers import BAGS, SERIAL, TWO_KINDS, assert_mean, evidence, two_kinds

KNOWN = {"n_kinds": 2.425484, "together[1, 2]": 0.457240, "together[1, 4]": 0.339920}


def test_the_known_answers():
    fit = two_kinds()
    assert fit.summary()["exact_mean"][list(KNOWN)].to_dict() == pytest.approx(KNOWN, abs=1e-6)
    assert fit.log_evidence.value == pytest.approx(-24.294437, abs=1e-6)
    assert_estimates(fit, KNOWN)
    assert fit.diagnose().reportable
    one_kind = zoo.get("kinds", alpha_rate=1, gamma=1e-10)
    assert evidence(one_kind, TWO_KINDS) == pytest.approx(-25.557098, abs=1e-6)
    assert (zoo.fit(one_kind, TWO_KINDS, **QUICK).quantities["n_kinds"] == 1).all()


def test_one_kind_is_overhypotheses_under_the_defaults_too():
    right = evidence(zoo.get("overhypotheses"), "shape-bias")
    assert evidence(zoo.get("kinds", gamma=1e-10), "shape-bias") == pytest.approx(right, abs=1e-5)


def test_the_oracle_refuses_a_large_table():
    with pytest.raises(zoo.InputError, match="up to 12 groups"):
        zoo.exact("kinds", np.tile(BAGS, (3, 1)))


@pytest.mark.slow
@pytest.mark.oracle
@pytest.mark.parametrize(
    "prior", ["beta_prior=gamma(3, 2)", "gamma=half-normal(2)", "half-normal(3)", "half-cauchy(2)"]
)
def test_any_hyperprior_agrees_with_the_oracle(prior):
    model = zoo.get("kinds", hyperprior=prior, truncation=4)
    fit = zoo.fit(model, BAGS[1:5], chains=2, tune=300, draws=3000, **SERIAL)
    assert fit.check().agrees, fit.check()
    assert fit.predict()["probability"].sum() == pytest.approx(1)
    np.testing.assert_allclose(fit.draws(3)["posterior"]["beta"].sum("category"), 1)


@pytest.mark.slow
@pytest.mark.oracle
def test_a_users_alpha_for_all_kinds_matches_the_sum_over_assignments():
    with pm.Model():
        log_a = pm.Normal("log_a", 0, 1)
        zoo.get("kinds", truncation=2).build(BAGS[2:5], alpha=pm.math.exp(log_a))
        idata = pm.sample(4000, step=zoo.step(), chains=2, cores=1, random_seed=1, quiet=True)
    nodes, logs = np.linspace(-4, 4.5, 18), []
    for node in nodes:
        fixed = zoo.get("overhypotheses", hyperprior=f"lognormal({node}, 1e-5)")
        terms = [
            np.log(stats.betabinom.pmf(sum(z), 3, 1, 0.5) / [1, 3, 3, 1][sum(z)])
            + sum(evidence(fixed, BAGS[2:5][np.equal(z, k)]) for k in set(z))
            for z in product([0, 1], repeat=3)
        ]
        logs.append(stats.norm.logpdf(node) + logsumexp(terms))
    assert_mean(idata["posterior"]["log_a"], softmax(logs) @ nodes)
