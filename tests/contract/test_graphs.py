"""Every model's graph is generative, and its fits work with PyMC and ArviZ as they are."""

import logging
from functools import cache

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr

import zoo
from tests.helpers import CASES, first_case

# PyTensor's interpreter runs the same graphs as its compiler, and sooner.
INTERPRETED = {"compile_kwargs": {"mode": "FAST_COMPILE"}}


@cache
def fitted(name):
    return zoo.fit(*first_case(name), seed=1, cores=1, chains=2, tune=100, draws=100)


@pytest.mark.parametrize(
    "how", [INTERPRETED, pytest.param({}, marks=pytest.mark.slow)], ids=["interpreted", "compiled"]
)
@pytest.mark.parametrize("name", [name for name in zoo.names() if zoo.get(name).cases()])
def test_pymc_and_arviz_work_as_their_users_expect(name, how, caplog):
    fit = fitted(name)
    built, idata = fit.model.build(fit.data), fit.idata.copy()
    free, observed = ({v.name for v in each} for each in (built.free_RVs, built.observed_RVs))
    assert free <= set(idata["posterior"]) and free <= set(idata["log_prior"])

    prior = pm.sample_prior_predictive(20, model=built, random_seed=1, **how)
    with caplog.at_level(logging.INFO, "pymc"):
        pm.sample_posterior_predictive(
            idata, built, extend_inferencedata=True, random_seed=1, progressbar=False, **how
        )
    assert f"Sampling: [{', '.join(sorted(observed))}]" in caplog.text  # and no free variable
    theirs = pm.compute_log_likelihood(
        fit.idata.copy().drop_nodes("log_likelihood"), model=built, progressbar=False, **how
    )
    for variable, ours in fit.idata["log_likelihood"].data_vars.items():
        np.testing.assert_allclose(ours, theirs["log_likelihood"][variable], atol=1e-8)
        seen = idata["observed_data"][variable]
        assert len(np.unique(seen)) > 1 and ours.shape[2:] == seen.shape[: ours.ndim - 2]
        for replicas in (prior["prior_predictive"], idata["posterior_predictive"]):
            assert replicas[variable].shape[2:] == seen.shape
            assert (replicas[variable] != replicas[variable][0, 0]).any()
    for group in ("log_likelihood", "log_prior", "posterior_predictive"):
        xr.testing.assert_equal(idata[group].dataset["draw"], idata["posterior"].dataset["draw"])

    [variable] = fit.idata["log_likelihood"].data_vars
    assert np.isfinite(az.loo(fit.idata).elpd)
    # ArviZ wants a weight for every cell of an observation that has several.
    replicas = idata["posterior_predictive"].dataset[[variable]]
    idata["log_likelihood"] = idata["log_likelihood"].to_dataset().broadcast_like(replicas)
    pit = az.loo_pit(idata, var_names=variable)[variable]
    assert ((pit >= 0) & (pit <= 1)).all()
    first = built.free_RVs[0].name
    assert np.isfinite(az.psense_summary(fit.idata, var_names=[first])["likelihood"]).any()

    draws = fit.draws(7)["posterior"]
    assert free <= set(draws) and (draws.sizes["chain"], draws.sizes["draw"]) == (1, 7)


@pytest.mark.parametrize(("name", "lacking"), [("lda", "phi"), ("dp-mixture", "v")])
def test_draws_hold_what_a_large_posterior_leaves_out(name, lacking):
    rng = np.random.default_rng(1)
    if name == "lda":
        model, data = zoo.get(name, topics=2), np.kron(np.eye(2), rng.poisson(2, (10, 1100)))
    else:
        model, data = zoo.get(name, truncation=900), rng.normal(size=(40, 2)) + [[0], [9]] * 20
    fit = zoo.fit(model, data, seed=1, cores=1, chains=2, tune=50, draws=20)
    assert lacking not in fit.idata["posterior"]
    built = model.build(fit.data)
    fitted = pm.compute_log_likelihood(fit.draws(10), model=built, progressbar=False, **INTERPRETED)
    prior = pm.sample_prior_predictive(10, model=built, random_seed=1, **INTERPRETED)
    at_random = xr.DataTree.from_dict({"posterior": prior["prior"].to_dataset()})
    at_random = pm.compute_log_likelihood(at_random, model=built, progressbar=False, **INTERPRETED)
    [totals, others] = (
        each["log_likelihood"].to_dataset().to_dataarray().values.reshape(10, -1).sum(axis=1)
        for each in (fitted, at_random)
    )
    assert totals.min() > others.max()


def test_counting_tokens_leaves_out_one_token_at_a_time():
    model = zoo.get("grammar-selection", grammar=CASES / "attachment.cfg", count="tokens")
    fit = zoo.fit(model, {"n v n": 3, "n v": 2}, seed=1, cores=1, chains=2, tune=10, draws=20)
    logs = fit.idata["log_likelihood"]["sentences"]
    assert logs.sizes["sentence"] == fit.idata["observed_data"].sizes["sentence"] == 5
    assert (logs[..., 0] == logs[..., 2]).all() and (logs[..., 0] != logs[..., 3]).all()
