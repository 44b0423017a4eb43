"""Each family's entry agrees with itself, and an entry is all that a new family needs."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

import zoo
from tests.helpers import assert_estimates, density
from zoo.numerics.hyperprior import log_hyperprior
from zoo.priors import FAMILIES, Family, Fixed, Prior, Priors

POSITIVE = [name for name, family in FAMILIES.items() if family.support == "positive"]
PROPER = [name for name, family in FAMILIES.items() if family.scipy]


def example(name):
    return Prior(name, (3.0, 2.0)[: len(FAMILIES[name].parameters)])


def declared(prior):
    with pm.Model() as built:
        prior.variable("x")
    return built


@pytest.mark.parametrize("name", POSITIVE)
def test_the_graph_the_oracles_and_the_kernels_have_one_density(name):
    prior = example(name)
    logp = density(declared(prior))
    for log_value in (-5.0, 0.3, 2.0):
        in_graph = logp({"x_log__": np.array(log_value)})
        assert prior.log_density(log_value) == pytest.approx(in_graph)
        assert log_hyperprior(log_value, prior.compiled) == pytest.approx(in_graph)


@pytest.mark.parametrize("name", PROPER)
def test_quantiles_and_draws_are_of_the_declared_distribution(name):
    prior = example(name)
    scores = np.array([-2.0, 0.1, 1.5])
    values = prior.at_normal_scores(scores)
    log_cdf = pm.logcdf(declared(prior)["x"], values).eval(mode="FAST_COMPILE")
    np.testing.assert_allclose(np.exp(log_cdf), ndtr(scores), rtol=1e-6)
    draws = prior.draw(np.random.default_rng(1), (20_000, 1))
    standard_errors = np.sqrt(ndtr(scores) * ndtr(-scores) / len(draws))
    assert (abs((draws < values).mean(axis=0) - ndtr(scores)) < 4 * standard_errors).all()


@given(st.floats(0.01, 50), st.floats(-8, 8))
def test_a_truncated_prior_stays_above_its_bound(lower, score):
    prior = Prior("lognormal", (1.0, 2.0), lower)
    assert prior.at_normal_scores(np.array(score)) >= lower * (1 - 1e-9)
    assert prior.draw(np.random.default_rng(1), (5,)).min() > lower


def test_priors_divide_into_the_learned_and_the_fixed():
    priors = Priors(alpha=example("gamma"), eta=Fixed([1, 2]))
    assert priors.learned == {"alpha": example("gamma")}
    np.testing.assert_equal(priors.fixed, {"eta": [1.0, 2.0]})
    assert priors["eta"].element(1).draw(None, (3,)).tolist() == [2, 2, 2]


def test_one_entry_gives_a_new_family_to_the_flag_the_sampler_and_the_oracle(monkeypatch):
    weibull = Family(
        parameters=("SHAPE", "SCALE"),
        pymc=lambda pm: pm.Weibull,
        scipy=lambda stats, shape, scale: stats.weibull_min(shape, scale=scale),
        log_density=lambda x, shape, scale: (
            np.log(shape)
            + shape * (x - np.log(scale))
            - np.exp(np.minimum(shape * (x - np.log(scale)), 700))
        ),
    )
    monkeypatch.setitem(FAMILIES, "weibull", weibull)
    model = zoo.get("dirichlet-multinomial", hyperprior="weibull(2, 3)")
    exact = zoo.exact(model, [[9, 1, 0, 0]]).summary()["mean"]
    fit = zoo.fit(model, [[9, 1, 0, 0]], seed=1, cores=1, chains=2, tune=300, draws=1000)
    assert_estimates(fit, {"alpha": exact["alpha"]})
