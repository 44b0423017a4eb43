"""`overhypotheses --covariates`. benchmarks/covariates.py measures coverage on many data sets."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymc.distributions.transforms import ZeroSumTransform
from scipy import stats
from scipy.special import gammaln, softmax

import zoo
from tests.helpers import density
from zoo.families.regression import scales
from zoo.models.overhypotheses import regression_kernel
from zoo.numerics.dirichlet import log_multichoose_each

NAME = "overhypotheses"
CASE = zoo.get(NAME).cases()[-1]
STEPS = np.array([1, -1, 0, 0])


def planted(rows=80):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"dose": rng.gamma(2, 0.01, rows), "site": np.resize(list("aab"), rows)})
    table["noise"] = rng.normal(2000, 30, rows)
    logs = np.outer(table["dose"], 40 * STEPS) + np.outer(table["site"] == "b", STEPS[::-1])
    theta = [rng.dirichlet(25 * shares) for shares in softmax(logs, axis=1)]
    return table.join(pd.DataFrame(rng.multinomial(200, theta), columns=list("wxyz")))


@cache
def fitted():
    model = zoo.get(NAME, covariates="dose + site + noise")
    return zoo.fit(model, planted(), seed=1, cores=1, chains=2, tune=100, draws=400, thin=1)


@given(st.floats(-200, 200), st.lists(st.integers(1, 10**5), min_size=1, max_size=40))
def test_the_kernels_sums_at_any_concentration(log_a, counts):
    counts, ones = np.array(counts, float), np.ones(len(counts))

    def reference(shift):
        return np.sum(log_multichoose_each(log_a + shift, counts) + gammaln(counts + 1))

    own = regression_kernel._log_rising(ones, counts, np.exp(log_a))
    assert own == pytest.approx(reference(0), rel=1e-11, abs=1e-8)
    [slope] = regression_kernel._slopes(ones[:1], np.zeros(len(counts), int), counts, np.exp(log_a))
    assert slope == pytest.approx((reference(1e-2) - reference(-1e-2)) / 2e-2, rel=1e-3)


def test_the_graph_is_the_story_and_the_kernel_has_its_likelihood():
    model, rng = CASE.model, np.random.default_rng(1)
    data = model.prepare(CASE.source)
    built, design, gaps = model.build(data), model.reader.design(data), []
    likelihood = regression_kernel._Likelihood(model.kernel_for(data), 3.0, np.ones(3))
    for _ in range(3):
        point = {k: rng.normal(size=v.shape) for k, v in built.initial_point().items()}
        point["alpha_log__"] = np.log(3.0)
        natural = built.replace_rvs_by_values([built["beta"], built["coefficient"]])
        beta, slopes = built.compile_fn(
            natural, inputs=built.value_vars, mode="FAST_COMPILE", on_unused_input="ignore"
        )(point)
        shares = softmax(np.log(beta) + design.matrix[design.row_of] @ slopes, axis=1)
        story = stats.dirichlet_multinomial.logpmf(
            data.dense(), 3 * shares, data.dense().sum(1)
        ).sum()
        assert density(built, [built["counts"]])(point) == pytest.approx(story)
        own = likelihood.log_density(np.vstack([np.log(beta), slopes])) - np.log(beta).sum()
        gaps.append(own - story)
    assert np.ptp(gaps) < 1e-9


@pytest.mark.parametrize("prior", ["student-t", "normal"])
@pytest.mark.parametrize("name", [NAME, "lda"])
def test_the_graphs_prior_is_the_story(name, prior):
    model, source = zoo.get(name).cases()[-1][1:]
    model, rng = replace(model, effect_prior=prior), np.random.default_rng(1)
    built, design = model.build(data := model.prepare(source)), model.reader.design(data)
    point = {k: rng.normal(size=v.shape) for k, v in built.initial_point().items()}
    standard, local = (
        point["coefficient_standardised__"],
        np.ones((len(design.terms), 3 if name == NAME else 2)),
    )
    if prior == "student-t":
        local = 1.5 * np.exp(point["local_variance_relative__"])
        story = np.sum(stats.invgamma.logpdf(local, 1.5, scale=1.5) + np.log(local))
        assert density(built, [built["local_variance"]])(point) == pytest.approx(story)
    # The rows of `axes` are what NUTS's coordinates stand for. Those of counts ignore a shift.
    axes = np.eye(2)
    if name == NAME:
        axes = ZeroSumTransform([-1]).backward(pt.as_tensor(axes)).eval(mode="FAST_COMPILE")
    story = sum(
        stats.multivariate_normal.logpdf(row, cov=axes * own @ axes.T)
        for row, own in zip(standard, local[design.term_of], strict=True)
    )
    assert density(built, [built["coefficient"]])(point) == pytest.approx(story)


def test_the_kernels_have_the_storys_prior():
    model, rng = CASE.model, np.random.default_rng(1)
    data, own, gaps = model.prepare(CASE.source), rng.normal(size=(2, 5)), []
    shrinkage = model.kernel_for(data).shrinkage
    context = shrinkage.prior, np.sum(own**2, axis=0), own.size, shrinkage.freedom
    for x in (0.05, 0.4, 3.0):
        free = stats.multivariate_t.logpdf(own.T, shape=x**2 * np.eye(2), df=3).sum()
        free += stats.gamma.logpdf(x, 6, scale=1 / 6) + np.log(x)
        capped = stats.norm.logpdf(own[:, 0], 0, (1 / x + 0.7) ** -0.5).sum()
        capped += stats.invgamma.logpdf(x, 1.5, scale=1.5) + np.log(x)
        at_a_cap = 3 + np.sum(own[:, 0] ** 2), 2, 3.0, 0.7
        gaps.append(
            (
                scales._log_scale_density.py_func(np.log(x), context) - free,
                scales._log_capped_density.py_func(np.log(x), at_a_cap) - capped,
            )
        )
    assert np.ptp(gaps, axis=0).max() < 1e-9


@pytest.mark.slow
@pytest.mark.parametrize("prior", ["student-t", "normal"])
def test_each_bayes_factor_is_the_ratio_of_the_oracles_evidences(prior):
    model = replace(CASE.model, effect_prior=prior)

    def evidence(formula, without):
        table = pd.DataFrame(CASE.source).drop(columns=without)
        return zoo.exact(replace(model, covariates=formula), table).log_evidence.value

    whole = evidence("site + depth", [])
    exact = [whole - evidence("depth", "site"), whole - evidence("site", "depth")]
    terms = zoo.fit(model, CASE.source, seed=1, cores=1, draws=300).findings()["terms"]
    assert (abs(terms["log_bayes_factor"] - exact) < 4 * terms["se"] + 0.03).all()
    assert (terms["se"] < 0.25).all()


@pytest.mark.slow
def test_nuts_moves_a_scale_whose_prior_the_kernel_lacks():
    model = zoo.get(
        NAME, covariates="site + depth", alpha_rate=0.2, hyperprior="effect_scale=half-normal(2)"
    )
    fit = zoo.fit(model, CASE.source, seed=1, cores=1, chains=2, draws=2000)
    assert fit.check().agrees and "matters" not in fit.findings()["terms"]


def test_planted_effects_are_found_and_noise_is_not():
    found = fitted().findings()
    assert found["terms"]["matters"].to_dict() == {"dose": "yes", "site": "yes", "noise": "no"}
    effects = found["effects"].set_index("category", append=True)
    for term, truth in {"dose": 40 * STEPS, "site[b]": STEPS[::-1], "noise": 0 * STEPS}.items():
        own = effects.loc[term].loc[list("wxyz")]
        width = own["upper"] - own["lower"]
        assert (abs(own["mean"] - truth) < width).all() and (width < max(*truth, 0.02)).all()
    assert fitted().summary().filter(like="effect[", axis=0)["ess"].min() > 100
    shares = found["expected_shares"].loc["site"].query("level == 'b'")
    truth = softmax(np.outer(planted()["dose"], 40 * STEPS) + STEPS[::-1], axis=1).mean(axis=0)
    assert (abs(shares["mean"] - truth) < shares["upper"] - shares["lower"]).all()


def two_groups(effects, rows, concentration):
    rng, is_b = np.random.default_rng(1), np.arange(rows) % 2
    theta = [rng.dirichlet(concentration * p) for p in softmax(np.outer(is_b, effects), axis=1)]
    counts = pd.DataFrame(rng.multinomial(5 * concentration, theta)).add_prefix("sp")
    return counts.assign(site=np.array(["a", "b"])[is_b])


@pytest.mark.slow
@pytest.mark.parametrize(("prior", "is_covered"), [("student-t", True), ("normal", False)])
def test_one_large_effect_is_not_shrunk_by_fifty_null_ones(prior, is_covered):
    model = zoo.get(NAME, covariates="site", effect_prior=prior)
    table = two_groups(1.2 * np.eye(51)[0], rows=60, concentration=40)
    fit = zoo.fit(model, table, seed=1, cores=1, chains=2, tune=100, draws=400, thin=1)
    row = fit.summary().loc["effect[site[b], sp0]"]
    assert row["ess"] > 100 and (abs(row["mean"] - 1.2 * 50 / 51) < 3 * row["sd"]) == is_covered
    assert fit.findings()["terms"].loc["site", "matters"] != "no"


@pytest.mark.slow
def test_effects_far_smaller_than_the_prior_expects_are_not_called_absent():
    table = two_groups(np.resize([0.02, -0.02], 6), rows=200, concentration=2000)
    fit = zoo.fit(
        zoo.get(NAME, covariates="site"),
        table,
        seed=1,
        cores=1,
        chains=2,
        tune=100,
        draws=300,
        thin=1,
    )
    term = fit.findings()["terms"].loc["site"]
    assert term["log_bayes_factor"] + 2 * term["se"] < -np.log(10) and term["matters"] == "unclear"
    assert fit.diagnose().prior_ok


def test_predictions_and_pictures_of_a_saved_fit(tmp_path, write, cli):
    fitted().save(path := tmp_path / "fit.nc")
    fit, new = zoo.load(path), {"dose": 0.03, "site": "b", "noise": 2000}
    truth = softmax(0.03 * 40 * STEPS + STEPS[::-1])
    shares = fit.predict(new)
    assert (abs(shares["mean"] - truth) < shares["upper"] - shares["lower"]).all()
    theta = fit.predict(pd.DataFrame([new | {"w": 0, "x": 10}]))["probability"]
    assert list(theta) == pytest.approx((25 * truth + [0, 10, 0, 0]) / 35, abs=0.08)

    assert "'site' has the level 'q'" in cli("predict", path, write("dose,site,noise\n0,q,1\n")).err
    assert "covariate 'noise'" in cli("predict", path, write("dose,site\n0,a\n")).err
    effects = fit.findings()["effects"].reset_index()
    assert list(effects) == ["term", "category", "mean", "lower", "upper"]
    assert {"effects", "trends", "trends-2", "levels"} == fit.summarised.plots().keys()
    assert len(fit.plot("effects", "trends", "levels")["trends"].axes) == 4


def test_huge_and_empty_rows():
    table = planted(30)
    table[list("wxyz")] *= 10**9
    table.loc[0, list("wxyz")] = 0
    model = zoo.get(NAME, covariates="dose + site", ignore="noise")
    fit = zoo.fit(model, table, seed=1, cores=1, chains=1, tune=100, draws=300, thin=1)
    row = fit.summary().loc["effect[dose, w]"]
    assert row["ess"] > 50 and abs(row["mean"] - 40) < 4 * row["sd"] < 40


def test_management_changes_the_dune_meadows(real_data):
    model = zoo.get(NAME, covariates="Management")
    fit = zoo.fit(model, real_data / "counts/dune.csv", seed=1, cores=1, chains=2, draws=200)
    assert fit.findings()["terms"].loc["Management", "matters"] == "yes"
