from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit

import zoo
from benchmarks import recovery_networks
from tests.helpers import CASES, ROOT
from zoo.families.networks.positions import log_likelihood_at
from zoo.priors import FAMILIES, Prior

NAME = "bayesian-mlp"
TINY = pd.read_csv(CASES / "five-points.csv")
SHORT = {"seed": 1, "cores": 1, "chains": 2, "tune": 200, "draws": 200, "thin": 1}
PRIORS = [
    "exponential(0.25)",
    "gamma(3, 2)",
    "lognormal(1, 0.5)",
    "half-cauchy(2)",
    "half-normal(3)",
    "inverse-gamma(3, 2)",
]


def linear_evidence(scales):
    """With two classes and no hidden layer, only the differences of the weights matter."""
    x, sign = stats.zscore(TINY["x"].to_numpy()), np.where(TINY["label"] == "a", 1, -1)
    # In polar coordinates and logs, where one grid serves every scale.
    angles, radii = np.linspace(0, 2 * np.pi, 400, endpoint=False), np.exp(np.arange(-18, 18, 0.05))
    scores = sign * (np.outer(np.cos(angles), x) + np.sin(angles)[:, None])
    by_radius = expit(radii[:, None, None] * scores).prod(axis=2).mean(axis=1)
    return stats.rayleigh.pdf(radii, scale=2**0.5 * np.c_[scales]) @ (by_radius * radii * 0.05)


@pytest.mark.parametrize("prior", [None, *PRIORS])
def test_the_oracle_and_the_estimated_evidence_match_quadrature(prior):
    logs = np.arange(-12, 12, 0.05) if prior else np.log([1.5])
    mass = np.exp(Prior.parse(prior).log_density(logs)) * 0.05 if prior else 1.0
    mass = mass * linear_evidence(np.exp(logs))
    options = {"hyperprior": f"prior_scale={prior}"} if prior else {"prior_scale": 1.5}
    model = zoo.get(NAME, hidden=0, effort=0.3, **options)
    answer = zoo.exact(model, TINY)
    [estimate] = model.estimate_evidences(answer.data, np.random.default_rng(1)).values()
    for evidence in (answer.log_evidence, estimate):
        assert abs(evidence.value - np.log(mass.sum())) < 4 * evidence.se < 0.3
    if prior:
        [(name, row)] = answer.summary().filter(like="prior_scale", axis=0).iterrows()
        right = np.average(logs if name.startswith("log") else np.exp(logs), weights=mass)
        assert abs(row["mean"] - right) < 2 * answer.exact.error * row["sd"]


def test_a_family_that_cannot_be_compiled_has_an_oracle_but_no_estimate_of_evidence(monkeypatch):
    plain_gamma = replace(FAMILIES["gamma"], compiled=None, in_kernels=False)
    monkeypatch.setitem(FAMILIES, "plain", plain_gamma)
    model = zoo.get(NAME, hidden=0, hyperprior="scale=plain(3, 2)")
    twin = zoo.get(NAME, hidden=0, hyperprior="scale=gamma(3, 2)")
    assert zoo.exact(model, TINY).log_evidence == zoo.exact(twin, TINY).log_evidence
    with pytest.raises(zoo.InputError, match=r"evidence cannot be estimated .* plain\(3, 2\)"):
        zoo.fit(model, TINY, **SHORT)


@pytest.mark.slow
@pytest.mark.oracle
def test_a_users_expression_for_the_scales_matches_the_oracle():
    """The user's prior and observation multiply to lognormal(0.5, 0.5), and NUTS has the scales."""
    with pm.Model():
        logs = pm.Normal("logs", 0, 0.5**0.5, shape=2)
        zoo.get(NAME, hidden=2).build(TINY, prior_scale=pm.math.exp(logs))
        pm.Normal("earlier", logs, 0.5**0.5, observed=[1.0, 1.0])
        idata = pm.sample(
            5000, tune=300, step=zoo.step(), chains=2, cores=1, random_seed=1, quiet=True
        )
    right = zoo.exact(zoo.get(NAME, hidden=2, hyperprior="scale=lognormal(0.5, 0.5)"), TINY)
    scales = np.exp(idata["posterior"]["logs"].values)
    for draws, mean in zip(scales.T, right.exact.mean["prior_scale"].values, strict=True):
        assert az.ess(draws.T) > 400 and abs(draws.mean() - mean) < 4 * az.mcse(draws.T)
    assert stats.lognorm(0.5, scale=np.exp(0.5)).mean() - mean > 4 * az.mcse(draws.T)


def test_architectures_cannot_share_a_learned_scale():
    with pm.Model(), pytest.raises(zoo.InputError, match="once for each architecture"):
        zoo.get(NAME).build(TINY, prior_scale=2 * pm.HalfNormal("scale"))
    with pm.Model():
        built = zoo.get(NAME).build(TINY, prior_scale=2 * pm.HalfNormal("scale", shape=3))
    assert [variable.name for variable in built.free_RVs] == ["scale", "weights_0", "weights_8"]


def test_a_fit_in_format_1_keeps_its_fixed_scale_and_architectures():
    fit = zoo.load(ROOT / "tests/fixtures/format-1-bayesian-mlp.nc")
    priors = fit.model.priors(fit.data)
    assert (priors.fixed, priors.learned) == ({"prior_scale": 1}, {})
    assert fit.model.architectures == (0, 2)


@pytest.mark.parametrize(
    "truth",
    [
        "wave on [-1, 1]",
        *(pytest.param(truth, marks=pytest.mark.slow) for truth in ("noisy line", "pure noise")),
    ],
)
def test_the_defaults_find_the_truth_and_pass_it(truth):
    outcome = recovery_networks.trial(truth, 1, cores=1)
    assert outcome["right"] and outcome["passed"], outcome


def test_an_underfitted_network_fails_the_verdict_or_grows():
    x = np.random.default_rng(1).uniform(-1, 1, (120, 2))
    wave = pd.DataFrame(x).add_prefix("x").assign(label=np.sin(3 * np.pi * x[:, 0]) > 0)
    chosen = zoo.fit(zoo.get(NAME, hidden="0,8", prior_scale=1, effort=0.05), wave, **SHORT)
    assert chosen.diagnose().fit_ok is False and not chosen.reportable
    assert "Leave --prior-scale out" in repr(chosen.diagnose())
    assert chosen.model.hidden == (0, 8) and "prior_scale" not in chosen.quantities
    grown = zoo.fit(zoo.get(NAME, prior_scale=1, effort=0.05), wave, **SHORT)
    assert grown.model.hidden == (0, 32)


def test_the_evidence_asks_for_a_hidden_layer_when_no_line_separates_the_classes():
    x = np.linspace(-2, 2, 40)
    bump = pd.DataFrame({"x": x, "label": np.where(abs(x) < 1, "in", "out")})
    fit = zoo.fit(zoo.get(NAME, hidden="0,3", effort=0.3), bump, **SHORT)
    assert fit.diagnose().fit_ok and "has 3 hidden units" in fit.diagnose().answer
    assert fit.findings()["architectures"].loc[3, "probability"] > 0.99
    predicted = fit.predict(pd.DataFrame({"x": [0, 1.9, None]}))
    assert list(predicted["predicted"][:2]) == ["in", "out"] and predicted.iloc[2].isna().all()


def test_a_prior_that_holds_the_predictions_back_fails_the_verdict():
    x = np.linspace(-2, 2, 200)
    model = zoo.get(NAME, hidden=0, effort=0.05, hyperprior="prior_scale=lognormal(-3, 0.3)")
    fit = zoo.fit(model, pd.DataFrame({"x": x, "label": x > 0}), **SHORT | {"draws": 500})
    assert fit.diagnose().prior_ok is False


def test_chains_start_near_the_posterior_of_many_rows():
    """From random weights, a warm-up on so many rows can end at a network that predicts nothing."""
    model = zoo.get(NAME, hidden=8)
    penguins = pd.read_csv(ROOT / "data/penguin-species.csv")
    data = model.prepare(pd.concat([penguins] * 10, ignore_index=True))
    kernel = model.kernel_for(data, model.priors(data))
    for seed in range(4):
        state = kernel.start(np.random.default_rng(seed), seed)
        assert log_likelihood_at(kernel.networks[8], state["position_8"]) > -50


def test_the_target_must_be_clear():
    with pytest.raises(zoo.InputError, match="--target"):
        zoo.get(NAME).prepare("penguins")
    data = zoo.get(NAME, target="SPECIES").prepare()
    assert len(data.rows) == 342 and "Left out rows with missing cells: 4, 272" in data.notes[0]
