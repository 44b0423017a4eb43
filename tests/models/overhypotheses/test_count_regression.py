"""`overhypotheses --covariates`. benchmarks/covariates.py measures coverage on many data sets."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import zoo
from tests.helpers import density
from zoo.families.counts.regression import CountLikelihood

NAME = "overhypotheses"
CASE = zoo.get(NAME).cases()[-1]
STEPS = np.array([1, -1, 0, 0])
# A saved fit may have the normal prior, which no flag gives.
PRIORS = {
    "student-t": {},
    "normal": {"local_variances": False, "hyperprior": "effect_scale=exponential(1)"},
}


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


def test_the_graph_is_the_story_and_the_kernel_has_its_likelihood():
    model, rng = CASE.model, np.random.default_rng(1)
    data = model.prepare(CASE.source)
    built, design, gaps = model.build(data), model.reader.design(data), []
    likelihood = CountLikelihood(model.kernel_for(data).cells, 3.0, np.ones(3))
    for _ in range(3):
        point = {k: rng.normal(size=v.shape) for k, v in built.initial_point().items()}
        point["alpha_log__"] = np.log(3.0)
        natural = built.replace_rvs_by_values([built["beta"], built["coefficient"]])
        beta, coefficients = built.compile_fn(
            natural, inputs=built.value_vars, mode="FAST_COMPILE", on_unused_input="ignore"
        )(point)
        shares = softmax(np.log(beta) + design.matrix[design.row_of] @ coefficients, axis=1)
        story = stats.dirichlet_multinomial.logpmf(
            data.dense(), 3 * shares, data.dense().sum(1)
        ).sum()
        assert density(built, [built["counts"]])(point) == pytest.approx(story)
        in_kernel = (
            likelihood.log_density(np.vstack([np.log(beta), coefficients])) - np.log(beta).sum()
        )
        gaps.append(in_kernel - story)
    assert np.ptp(gaps) < 1e-9


@pytest.mark.slow
@pytest.mark.oracle
@pytest.mark.parametrize("prior", PRIORS)
def test_each_bayes_factor_is_the_ratio_of_the_oracles_evidences(prior, monkeypatch):
    model = CASE.model.with_options(**PRIORS[prior])

    def evidence(formula, without):
        table = pd.DataFrame(CASE.source).drop(columns=without)
        return zoo.exact(model.with_options(covariates=formula), table).log_evidence.value

    whole = evidence("site + depth", [])
    exact = [whole - evidence("depth", "site"), whole - evidence("site", "depth")]

    def errors_if_right():
        terms = zoo.fit(model, CASE.source, seed=1, cores=1, draws=300).findings()["terms"]
        assert (abs(terms["log_bayes_factor"] - exact) < 4 * terms["se"] + 0.03).all()
        return terms["se"]

    errors_if_right()
    # By default the trips end once the verdict is plain, which is too soon for a sharp test.
    monkeypatch.setattr("zoo.families.regression.evidence._is_settled", lambda evidence: False)
    assert (errors_if_right() < 0.25).all()


@pytest.mark.slow
@pytest.mark.oracle
def test_nuts_moves_a_scale_whose_prior_the_kernel_lacks():
    model = zoo.get(
        NAME, covariates="site + depth", alpha_rate=0.2, hyperprior="effect_scale=half-normal(1)"
    )
    fit = zoo.fit(model, CASE.source, seed=1, cores=1, chains=2, draws=2000)
    assert fit.check().agrees and "matters" not in fit.findings()["terms"]


def test_planted_effects_are_found_and_noise_is_not():
    findings = fitted().findings()
    assert findings["terms"]["matters"].to_dict() == {"dose": "yes", "site": "yes", "noise": "no"}
    effects = findings["effects"].set_index("category", append=True)
    for term, truth in {"dose": 40 * STEPS, "site[b]": STEPS[::-1], "noise": 0 * STEPS}.items():
        rows = effects.loc[term].loc[list("wxyz")]
        width = rows["upper"] - rows["lower"]
        assert (abs(rows["mean"] - truth) < width).all() and (width < max(*truth, 0.02)).all()
    assert fitted().summary().filter(like="effect[", axis=0)["ess"].min() > 100
    shares = findings["expected_shares"].loc["site"].query("level == 'b'")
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
    model = zoo.get(NAME, covariates="site", **PRIORS[prior])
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
