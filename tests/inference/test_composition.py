"""A model inside a user's own, and priors that the kernels have no update for."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats
from scipy.special import gammaln, softmax

import zoo
from tests.helpers import CASES, QUICK, density
from zoo.inference.sampler import Gibbs
from zoo.priors import Prior

SAMPLING = {"chains": 2, "cores": 1, "tune": 300, "random_seed": 1, "quiet": True}
TINY = CASES / "tiny.ldac"
MIXED = [[6, 1, 0], [2, 2, 3], [0, 0, 0], [9, 0, 4]]
POINTS = {"prior_mean": 0, "prior_kappa": 0.1, "prior_df": 3, "prior_scale": 1, "truncation": 6}
SLOW_ORACLE = [pytest.mark.slow, pytest.mark.oracle]
NODES = np.linspace(-4, 4.5, 35)


def assert_mean(draws, right):
    draws = np.asarray(draws)
    assert az.ess(draws) > 400
    assert abs(draws.mean() - right) < 4 * az.mcse(draws), (draws.mean(), az.mcse(draws), right)


def log_evidence(name, options, data, hyperparameter, value):
    if name == "overhypotheses":  # a prior so narrow that it is a value
        fixed = {"hyperprior": f"lognormal({np.log(value)}, 1e-5)"}
    else:
        fixed = {hyperparameter: value}
    return zoo.exact(zoo.get(name, **options | fixed), data).log_evidence.value


@pytest.mark.parametrize(
    ("name", "options", "data", "hyperparameter"),
    [
        ("lda", {"topics": 2, "eta": 0.1}, [list("aaaa"), list("bbbb"), list("aaa")], "alpha"),
        ("dp-mixture", POINTS, CASES / "eight-points.csv", "alpha"),
        ("overhypotheses", {}, [[5, 0, 0], [0, 4, 1], [6, 0, 0], [0, 0, 3]], "alpha"),
        pytest.param("lda", {"topics": 2}, TINY, "eta", marks=pytest.mark.slow),
    ],
)
def test_a_users_prior_and_observation_match_quadrature(name, options, data, hyperparameter):
    with pm.Model():
        log_a = pm.Normal("log_a", 0, 1)
        zoo.get(name, **options).build(data, **{hyperparameter: pm.math.exp(log_a)})
        pm.Normal("earlier", log_a, 1.5, observed=1.0)
        idata = pm.sample(4000, step=zoo.step(), **SAMPLING)
    own = stats.norm.logpdf(NODES) + stats.norm.logpdf(1.0, NODES, 1.5)
    evidence = np.array(
        [log_evidence(name, options, data, hyperparameter, np.exp(x)) for x in NODES]
    )
    assert_mean(draws := idata["posterior"]["log_a"], softmax(own + evidence) @ NODES)
    assert "tree_depth" in idata["sample_stats"]
    # A sampler that ignored the user's observation, or the zoo's data, would fail.
    for wrong in (stats.norm.logpdf(NODES) + evidence, own):
        with pytest.raises(AssertionError):
            assert_mean(draws, softmax(wrong) @ NODES)


def test_what_is_added_after_the_step_is_made_still_counts():
    model = zoo.get("overhypotheses", alpha_rate=1)
    with model.build("mixed-bags") as built:
        step = zoo.step()
        pm.Normal("earlier", pm.math.log(built["alpha"]), 0.3, observed=1.0)
        idata = pm.sample(1000, step=step, **SAMPLING)
    nodes = np.linspace(0.3, 2.6, 20)
    logs = nodes - np.exp(nodes) + stats.norm.logpdf(1.0, nodes, 0.3)
    logs += [log_evidence("overhypotheses", {}, "mixed-bags", "alpha", np.exp(x)) for x in nodes]
    assert_mean(idata["posterior"]["alpha"], softmax(logs) @ np.exp(nodes))

    with built, pytest.raises(zoo.InputError, match="'more' depends on beta"):
        pm.Binomial("more", 5, built["beta"][0], observed=3)
        pm.sample(10, step=step, **SAMPLING)


@pytest.mark.parametrize(
    "addition",
    [
        lambda m: pm.Potential("more", -m["beta"][0]),
        lambda m: pm.Potential("more", -m.rvs_to_values[m["beta"]].sum()),
        lambda m: pm.Binomial("more", 5, pm.Deterministic("p", m["beta"][0]), observed=3),
        lambda m: pm.Normal("more", m["beta"][0], 1),
    ],
)
def test_the_step_refuses_additions_that_change_the_kernels_target(addition):
    with zoo.get("overhypotheses").build() as model:
        addition(model)
    with pytest.raises(zoo.InputError, match="'more' depends on"):
        zoo.step(model)


def test_the_step_refuses_a_rewritten_model():
    with pytest.raises(zoo.InputError, match="very model"):
        zoo.step(pm.do(zoo.get("overhypotheses").build(), {"alpha": 1.0}))


def test_concentrations_by_document_and_by_word_match_enumeration():
    alpha, eta = np.array([[0.2, 2.0], [3.0, 0.5]]), np.array([[0.1, 1.0, 0.4], [0.9, 0.2, 0.3]])
    documents, words = np.array([0, 0, 0, 1, 1]), np.array([0, 0, 1, 1, 2])
    logs, means = [], []
    for z in np.ndindex(*[2] * 5):
        counts = np.zeros((2, 2)), np.zeros((2, 3))
        np.add.at(counts[0], (documents, z), 1)
        np.add.at(counts[1], (z, words), 1)
        rows = zip([*counts[0], *counts[1]], [*alpha, *eta], strict=True)
        logs.append(sum(_log_sequence(n, a) for n, a in rows))
        means.append(
            [(counts[0] + alpha)[0, 0] / 5.2, (counts[1] + eta)[1, 0] / (counts[1] + eta)[1].sum()]
        )
    built = zoo.get("lda", topics=2).build([list("aab"), list("bc")], alpha=alpha, eta=eta)
    gibbs, rng = Gibbs(built), np.random.default_rng(1)
    state, draws = gibbs.start(rng, 0), []
    for _ in range(8000):
        gibbs.sweep(state, rng, 1, tuning=False)
        drawn = gibbs.draw(state, rng, ["theta", "phi"])
        draws.append([drawn["theta"][0, 0], drawn["phi"][1, 0]])
    for column, right in zip(np.transpose(draws), softmax(logs) @ means, strict=True):
        assert_mean(column.reshape(2, -1), right)


def _log_sequence(counts, prior):
    return (
        (gammaln(counts + prior) - gammaln(prior)).sum()
        - gammaln((counts + prior).sum())
        + gammaln(prior.sum())
    )


def test_an_expression_must_fit():
    with pm.Model(), pytest.raises(zoo.InputError, match=r"shape \(4,\).*document by topic"):
        zoo.get("lda", topics=2).build(TINY, alpha=pm.HalfNormal("a", shape=4))
    with pytest.raises(zoo.InputError, match="Did you mean 'alpha'"):
        zoo.get("lda", topics=2).build(TINY, alpah=1)
    with pytest.raises(zoo.InputError, match="positive"):
        zoo.get("lda", topics=2).build(TINY, alpha=-1)


@pytest.mark.parametrize(
    ("text", "is_the_kernels"),
    [
        ("exponential(2)", True),
        ("gamma(3, 2)", True),
        ("lognormal(1, 2)", True),
        ("half-cauchy(5)", True),
        ("half-normal(3)", False),
        ("inverse-gamma(3, 2)", False),
        ("textbook", True),
    ],
)
def test_a_hyperprior_reaches_the_graph_and_the_sampler_that_can_take_it(text, is_the_kernels):
    built = zoo.get("overhypotheses", hyperprior=text).build(MIXED)
    point = {"alpha_log__": np.array(0.3), "beta_simplex__": np.zeros(2)}
    declared = density(built, [built["alpha"]])(point)
    assert Prior.parse(text).log_density(0.3) == pytest.approx(declared)
    assert ("alpha" in Gibbs(built).kernel_variables) == is_the_kernels


HYPERPRIORS = [
    ("lda", {"topics": 2}, TINY, ["alpha=gamma(2, 3)", "eta=lognormal(-1, 0.7)"]),
    ("dirichlet-multinomial", {}, [[9, 1, 0, 0], [4, 0, 1, 0]], ["gamma(2, 2)"]),
    ("lda", {"topics": 2}, TINY, ["alpha=half-normal(1)"]),
    ("overhypotheses", {"alpha_rate": 1}, MIXED, ["beta-prior=gamma(4, 2)"]),
    ("overhypotheses", {}, MIXED, ["half-normal(3)"]),
    ("dp-mixture", POINTS, CASES / "eight-points.csv", ["alpha=half-normal(2)"]),
    (
        "grammar-selection",
        {"grammar": CASES / "attachment.cfg"},
        CASES / "attachment.txt",
        ["gamma(3, 2)"],
    ),
]


@pytest.mark.parametrize(
    ("name", "options", "data", "priors"),
    [*HYPERPRIORS[:2], *(pytest.param(*row, marks=SLOW_ORACLE) for row in HYPERPRIORS[2:])],
)
def test_any_hyperprior_agrees_with_the_oracle(name, options, data, priors):
    model = zoo.get(name, hyperprior=priors, **options)
    fit = zoo.fit(model, data, seed=1, cores=1, chains=2, tune=300, draws=2000, thin=2)
    assert fit.check().agrees, fit.check()
    assert {"alpha", "alpha_total", "beta_prior"} & set(fit.check().table.index)


def test_a_run_with_nuts_in_it_resumes_to_the_same_draws(tmp_path):
    model = zoo.get("dirichlet-multinomial", hyperprior="gamma(2, 2)")
    zoo.fit(model, out=(path := tmp_path / "fit.nc"), **QUICK)
    longer = zoo.fit(model, **QUICK | {"draws": 90, "cores": 2})
    xr.testing.assert_equal(zoo.resume(path, draws=90, cores=1).idata, longer.idata)
    assert "diverging" in longer.idata["sample_stats"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--hyperprior", "etta=gamma(2, 1)"], "Did you mean 'eta'"),
        (["--hyperprior", "gamma(2, 1)", "--alpha", 1], "--alpha fixes"),
        (["--hyperprior", "gamma(2, 1)", "--hyperprior", "alpha=gamma(1, 1)"], "two priors"),
        (["--hyperprior", "normal(0, 1)"], "positive"),
        (["--hyperprior", "textbook"], "no proper posterior"),
        (["--hyperprior", "__import__('os')"], "no hyperprior"),
    ],
)
def test_a_bad_hyperprior_is_a_plain_error(cli, flags, message):
    status, _, err = cli("fit", "lda", TINY, "--topics", 2, *flags)
    assert status == 2 and message in err
