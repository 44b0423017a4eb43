from functools import cache
from itertools import product

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax

import zoo
from tests.helpers import CASES, QUICK, assert_estimates, density
from zoo.families.partitions.estimates import adjusted_rand_index
from zoo.models.kinds import moves
from zoo.models.kinds.cells import log_likelihoods
from zoo.models.kinds.proposals import weigh

TWO_KINDS = CASES / "two-kinds.csv"
BAGS = pd.read_csv(TWO_KINDS, index_col=0).to_numpy()
KNOWN = {"n_kinds": 2.425484, "together[1, 2]": 0.457240, "together[1, 4]": 0.339920}
PAPER = zoo.get("kinds", alpha_rate=1)
SERIAL = {"seed": 1, "cores": 1}


@cache
def two_kinds():
    return zoo.fit(PAPER, TWO_KINDS, **SERIAL)


def started(model, source, chain=0):
    data, rng = model.prepare(source), np.random.default_rng(1)
    kernel = model.kernel_for(data)
    return kernel, kernel.start(rng, chain), rng


def evidence(model, counts):
    return model.exact(model.prepare(counts)).evidence.value


def assert_mean(draws, right):
    draws = np.atleast_2d(np.asarray(draws, float))
    assert az.ess(draws) > 400
    assert abs(draws.mean() - right) < 4 * az.mcse(draws), (draws.mean(), az.mcse(draws), right)


def communities(categories, sizes, alpha=100, depth=1000):
    rng, labels = np.random.default_rng(1), np.repeat(range(len(sizes)), sizes)
    beta = rng.lognormal(0, 1, (len(sizes), categories)) / np.arange(1, categories + 1)
    theta = [rng.dirichlet(alpha * beta[k] / beta[k].sum()) for k in labels]
    return rng.multinomial(depth, theta), labels


def rand_index(one, other):
    return adjusted_rand_index(pd.crosstab(np.asarray(one), other).to_numpy())


def test_the_known_answers():
    fit = two_kinds()
    assert fit.summary()["exact_mean"][list(KNOWN)].to_dict() == pytest.approx(KNOWN, abs=1e-6)
    assert fit.log_evidence.value == pytest.approx(-24.294437, abs=1e-6)
    assert_estimates(fit, KNOWN)
    assert fit.diagnose().passes
    one_kind = zoo.get("kinds", alpha_rate=1, gamma=1e-10)
    assert evidence(one_kind, TWO_KINDS) == pytest.approx(-25.557098, abs=1e-6)
    assert (zoo.fit(one_kind, TWO_KINDS, **QUICK).quantities["n_kinds"] == 1).all()


def test_one_kind_is_overhypotheses_under_the_defaults_too():
    right = evidence(zoo.get("overhypotheses"), "shape-bias")
    assert evidence(zoo.get("kinds", gamma=1e-10), "shape-bias") == pytest.approx(right, abs=1e-5)


def test_the_graph_and_the_kernel_have_scipys_likelihood():
    model = zoo.get("kinds", truncation=3)
    kernel, _, rng = started(model, "solids-and-substances")
    data, built = kernel.data, model.build(kernel.data)
    alpha, v = rng.lognormal(1, 5, (3, 4)).clip(max=1e5), np.array([0.3, 0.6])
    beta = np.hstack([rng.dirichlet(np.ones(size), 3) for size in np.diff(data.starts)])
    a, counts, right = np.repeat(alpha, np.diff(data.starts), 1) * beta, data.dense(), 0
    for at in data.blocks.values():
        own = counts[:, at]
        right += stats.dirichlet_multinomial.logpmf(own, a[:, None, at], own.sum(axis=1))
    ours = [log_likelihoods(kernel.cells, kernel.rows, each) for each in np.log(a)]
    np.testing.assert_allclose(ours, right, atol=1e-8)
    point = {"v": v, "alpha": alpha, "beta": beta}
    point = {
        built.rvs_to_values[built[k]].name: built.rvs_to_transforms[built[k]]
        .forward(pt.as_tensor(x))
        .eval(mode="FAST_COMPILE")
        for k, x in point.items()
    }
    [logs] = density(built, [built["counts"]], sum=False)(point)
    np.testing.assert_allclose(logs, logsumexp(right.T, 1, [0.3, 0.42, 0.28]), atol=1e-8)


@given(
    st.lists(st.lists(st.sampled_from([0, 0, 1, 2, 7, 10**6]), min_size=3, max_size=3), min_size=1),
    st.sampled_from([1e-6, 0.1, 1, 1e4]),
    st.sampled_from(["lognormal(2, 4)", "exponential(1e-6)", "gamma(0.1, 9)", "half-cauchy(1)"]),
)
def test_a_proposal_has_the_same_weight_when_it_is_weighed_again(counts, beta_prior, prior):
    model = zoo.get("kinds", beta_prior=beta_prior, hyperprior=prior)
    kernel, state, rng = started(model, np.array([[1, 1, 0], *counts[:20]]))
    arguments = kernel.cells, kernel._base(state), kernel.rows[1:], 0, np.zeros(3)
    fresh = weigh(*arguments, True, rng)
    assert np.isfinite(fresh) and weigh(*arguments, False, rng) == pytest.approx(fresh, abs=1e-4)


@pytest.mark.parametrize("groups", [1, 8])
def test_proposals_estimate_a_kinds_evidence_closely_in_200_categories(groups):
    counts, _ = communities(200, [groups], depth=150)
    kernel, state, rng = started(zoo.get("kinds"), counts)
    arguments = kernel.cells, kernel._base(state), kernel.rows, 0, np.zeros(200), True, rng
    logs = np.array([weigh(*arguments) for _ in range(2000)])
    ratios = np.exp(logs - evidence(zoo.get("overhypotheses"), counts))
    assert_mean(ratios, 1)
    assert ratios.std() < 0.6


@pytest.mark.parametrize("truncation", [3, 20])
def test_splits_and_merges_alone_have_the_exact_posterior(truncation):
    model = zoo.get("kinds", alpha_rate=1, gamma=1.5, truncation=truncation)
    kernel, state, rng = started(model, BAGS)
    arguments = kernel.cells, kernel._base(state), state["z"], state["order"], state["log_a"], 1.5
    kinds = []
    for _ in range(30_000):
        for _ in range(3):
            moves.split_or_merge(*arguments, rng)
        kinds.append(len(set(state["z"].tolist())))
    assert_mean(kinds, right := model.exact(kernel.data).mean["n_kinds"].item())
    with pytest.raises(AssertionError):
        assert_mean(kinds, right + 0.15)


@pytest.mark.parametrize("kinds", [1, 12])
def test_a_chain_finds_three_kinds_in_500_categories_from_too_few_or_too_many(kinds):
    counts, labels = communities(500, [30, 20, 10])
    model, rng = zoo.get("kinds"), np.random.default_rng(1)
    kernel = model.kernel_for(model.prepare(counts))
    kernel.sweep(state := kernel._around_seeds(kinds, rng), rng, 150)
    assert rand_index(state["z"], labels) == 1


def test_solids_are_named_by_shape_and_substances_by_material():
    fit = zoo.fit("kinds", thin=2, **SERIAL)
    found = fit.findings()
    assert fit.diagnose().passes and "kinds of 6 and 6 groups" in fit.diagnose().answer
    assert found["groups"].reset_index().columns.tolist() == ["group", "kind", "certainty"]
    assert found["groups"]["kind"].tolist() == [1] * 6 + [2] * 6
    alpha = found["concentrations"]
    assert alpha["upper"][1, "shape"] < 1 < alpha["lower"][1, "material"]
    assert alpha["upper"][2, "material"] < 1 < alpha["lower"][2, "shape"]
    telling = found["telling_categories"].index.tolist()
    assert telling == [(1, "solidity, solid"), (2, "solidity, non-solid")]
    chance = fit.predict("solids-and-substances-exemplars")["probability"]
    assert chance["blicket", "shape, star"] > 0.7 > 0.4 > chance["blicket", "material, wax"]
    assert chance["stoff", "material, wax"] > 0.7 > 0.4 > chance["stoff", "shape, star"]


@pytest.mark.parametrize("seen", [(0, 0, 0), (3, 0, 0), (30, 25, 0)])
def test_predictions_are_ratios_of_evidences(seen):
    table = two_kinds().predict(
        pd.DataFrame([seen], columns=["red", "green", "blue"]) if any(seen) else None
    )
    logs = [evidence(PAPER, np.vstack([BAGS, seen + one])) for one in np.eye(3, dtype=int)]
    right = softmax(logs + np.log1p(seen))  # less the multinomial coefficients
    assert (abs(table["probability"] - right) < 4 * table["mcse"]).all()
    assert table["mcse"].max() < 0.01
    np.testing.assert_allclose(table.filter(like="kind").sum(axis=1), 1)


def test_the_truncation_grows_and_a_large_beta_is_left_out():
    counts, labels = communities(500, [4] * 6, alpha=3000, depth=20_000)
    sampling = QUICK | {"tune": 10, "draws": 20}
    fit = zoo.fit(zoo.get("kinds", gamma=0.1, min_truncation=2), counts, **sampling)
    assert fit.idata["posterior"].sizes["component"] > 6 and "beta" not in fit.idata["posterior"]
    assert rand_index(fit.findings()["groups"]["kind"], labels) == 1
    theirs = pm.compute_log_likelihood(
        fit.draws(2),
        model=fit.model.build(fit.data),
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )
    kept = fit.idata["kinds"]["beta"].values.reshape(-1, *fit.idata["kinds"]["beta"].shape[2:])
    drawn, is_empty = fit.draws(len(kept))["posterior"]["beta"].values[0], ~kept.any(axis=-1)
    np.testing.assert_array_equal(drawn[~is_empty], kept[~is_empty])
    assert is_empty.any() and len(np.unique(drawn[is_empty][:, 0])) == is_empty.sum()
    assert stats.kstest(drawn[is_empty][:, 0], stats.beta(1, 499).cdf).pvalue > 0.001
    ours = fit.idata["log_likelihood"]["counts"]
    np.testing.assert_allclose(theirs["log_likelihood"]["counts"][0, 0], ours[0, 0], rtol=1e-8)


def test_a_truncation_that_binds_fails_the_verdict():
    verdict = zoo.fit(zoo.get("kinds", truncation=2), BAGS, **QUICK).diagnose()
    assert any("Raise --truncation" in problem for problem in verdict.problems)


@pytest.mark.parametrize("counts", [[[3, 1, 0]], [[0, 0, 0], [2, 5, 0], [10**9, 10**9, 1]]])
def test_awkward_tables(counts):
    fit = zoo.fit(zoo.get("kinds", keep_theta=True, show_category="2"), counts, **QUICK)
    assert np.isfinite(fit.summary()["mean"]).all() and "theta" in fit.quantities
    assert all(figure.axes for figure in fit.plot("heat_map", "profiles", "joint").values())
    assert fit.predict()["probability"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "counts", "message"),
    [
        ({"gamma": 0}, BAGS, "--gamma cannot be"),
        ({"gamma": 2, "hyperprior": "gamma=exponential(1)"}, BAGS, "give one"),
        ({"alpha_rate": 1, "hyperprior": "gamma(2, 1)"}, BAGS, "give one"),
        ({"hyperprior": "textbook"}, BAGS, "no proper posterior"),
        ({"beta_prior": (1, 2)}, BAGS, "2 values, for 3 categories"),
        ({"show_category": "mauve"}, BAGS, "mauve"),
        ({}, BAGS * 10**10, "up to 1e.11 observations"),
        ({"truncation": 2000}, np.ones((2, 1001), int), "the limit is 2,000,000"),
    ],
)
def test_bad_input_is_refused(options, counts, message):
    with pytest.raises(zoo.InputError, match=message):
        zoo.fit(zoo.get("kinds", **options), counts, **QUICK)


def test_the_oracle_refuses_a_large_table():
    with pytest.raises(zoo.InputError, match="up to 12 groups"):
        zoo.exact("kinds", np.tile(BAGS, (3, 1)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "prior", ["beta_prior=gamma(3, 2)", "gamma=half-normal(2)", "half-normal(3)", "half-cauchy(2)"]
)
def test_any_hyperprior_agrees_with_the_oracle(prior):
    model = zoo.get("kinds", hyperprior=prior, truncation=4)
    fit = zoo.fit(model, BAGS[1:5], chains=2, tune=300, draws=3000, **SERIAL)
    assert fit.check().agrees, fit.check()
    assert fit.predict()["probability"].sum() == pytest.approx(1)


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_twins_converge_to_two_kinds(real_data):
    fit = zoo.fit(zoo.get("kinds", transpose=True), real_data / "counts/twins.csv", seed=1)
    assert fit.diagnose().converged and len(fit.findings()["kinds"]) == 2
