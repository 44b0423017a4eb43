"""Rows in groups, ratings, patchy categories and long tails, under `--covariates`."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import zoo
from tests.helpers import CASES, density
from zoo.data.counts import Counts
from zoo.families.counts.ordered import OrderedLikelihood
from zoo.families.counts.regression import CountLikelihood

NAME = "overhypotheses"
SHORT = {"seed": 1, "cores": 1, "chains": 2, "tune": 100, "draws": 200, "thin": 1}
SCALE = "strongly disagree,disagree,neutral,agree,strongly agree"


@pytest.mark.parametrize("ordered", [False, True])
def test_the_graph_is_the_story_and_the_kernel_has_its_likelihood(ordered):
    table = pd.read_csv(CASES / "nested.csv").assign(visitor=list("uvvuuv"))
    model = zoo.get(NAME, covariates="mown + (1 | site) + (1 | visitor)", ordered=ordered)
    data = model.prepare(table)
    built = model.build(data)
    names = ["beta", "coefficient", "group_effect"]
    natural = built.compile_fn(
        built.replace_rvs_by_values([built[name] for name in names]),
        inputs=built.value_vars,
        mode="FAST_COMPILE",
        on_unused_input="ignore",
    )
    in_graph = density(built, [built["counts"]])
    scores = np.array([-0.5, 0, 0.5])
    likelihood = CountLikelihood(model.kernel_for(data).cells, 3.0, np.ones(3))
    if ordered:
        likelihood = OrderedLikelihood(likelihood, scores)
    design = model.reader.design(data)
    rng = np.random.default_rng(1)
    gaps = []
    for _ in range(3):
        point = {k: rng.normal(size=v.shape) for k, v in built.initial_point().items()}
        point["alpha_log__"] = np.log(3.0)
        beta, coefficients, effects = natural(point)
        by_level = dict(zip(built.coords["level"], effects, strict=True))
        logs = design.matrix[design.row_of] @ coefficients
        for column in ("site", "visitor"):
            logs += [by_level[f"{column}[{level}]"] for level in table[column]]
        shares = softmax(np.log(beta) + logs * (scores if ordered else 1), axis=1)
        counts = data.dense()
        story = stats.dirichlet_multinomial.logpmf(counts, 3 * shares, counts.sum(1)).sum()
        assert in_graph(point) == pytest.approx(story)

        position = np.vstack([np.log(beta)[:, None] if ordered else np.log(beta), coefficients])
        position = np.vstack([position, effects])
        gaps.append(likelihood.log_density(position) - np.log(beta).sum() - story)
        step = 1e-5 * rng.normal(size=position.shape)
        rise = likelihood.log_density(position + step) - likelihood.log_density(position - step)
        assert np.vdot(likelihood.gradient(position), step) == pytest.approx(rise / 2, rel=1e-2)
    assert np.ptp(gaps) < 1e-9


@pytest.mark.slow
@pytest.mark.oracle
@pytest.mark.parametrize("ordered", [False, True])
def test_the_bayes_factor_beside_groups_is_the_ratio_of_the_oracles_evidences(ordered):
    table = pd.read_csv(CASES / "nested.csv")
    model = zoo.get(NAME, covariates="mown + (1 | site)", alpha_rate=0.2, ordered=ordered)
    without = model.with_options(hyperprior="effect_scale=exponential(1e6)")
    exact = zoo.exact(model, table).log_evidence.value
    exact -= zoo.exact(without, table).log_evidence.value
    term = zoo.fit(model, table, seed=1, cores=1, draws=300).findings()["terms"].loc["mown"]
    assert abs(term["log_bayes_factor"] - exact) < 4 * term["se"] + 0.03 and term["se"] < 0.25


@cache
def repeated():
    return zoo.fit(zoo.get(NAME, covariates="treatment"), CASES / "repeated.csv", **SHORT)


def test_ten_rows_a_subject_make_no_false_effect():
    findings = repeated().findings()
    assert findings["terms"].loc["treatment", "matters"] != "yes"
    assert 0.25 < findings["terms"].loc["(1 | subject)", "scale"] < 0.75
    assert (findings["effects"]["lower"] * findings["effects"]["upper"] < 0).all()


def test_a_saved_fit_keeps_its_added_term_and_predicts_for_old_and_new_subjects(tmp_path):
    repeated().save(tmp_path / "fit.nc")
    fit = zoo.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(fit.findings()["terms"], repeated().findings()["terms"])
    table = pd.read_csv(CASES / "repeated.csv")
    counts = table.query("subject == 's00'").filter(regex=r"c\d").sum()
    typical = fit.predict({"treatment": "A"})["mean"].to_numpy()

    def theta(**columns):
        new = pd.DataFrame([{"treatment": "A", "c0": 1, "c1": 0} | columns])
        return fit.predict(new)

    known = theta(subject="s00")
    stranger = theta(subject="s99")
    own = (counts / counts.sum()).to_numpy()
    assert abs(known["probability"] - own).max() < 0.04 < abs(typical - own).max()
    # A stranger's one observation, of c0, tells of its own effect too.
    moves = stranger["probability"].to_numpy() - typical
    assert moves[0] > 0.03 and (moves[1:] < 0).all() and abs(moves[1:]).max() < 0.05
    assert stranger["sd"].mean() > 1.2 * known["sd"].mean()
    np.testing.assert_array_equal(theta()["probability"], stranger["probability"])


def test_a_fit_that_was_saved_without_a_group_term_gains_none():
    """The reader adds terms, and loading must not, though the fit carries the column."""
    model = zoo.get(NAME, covariates="treatment", carry="subject")
    dataset = model.prepare(CASES / "repeated.csv").to_dataset()
    assert model.reader.design(Counts.from_dataset(dataset)).groupings
    as_before = Counts.from_dataset(dataset.drop_vars("other_groupings"))
    assert "subject" in as_before.others.cells and not model.reader.design(as_before).groupings


def test_a_shift_in_ratings_is_found_given_the_order(tmp_path):
    model = zoo.get(NAME, covariates="arm", ordered=SCALE)
    zoo.fit(model, CASES / "likert.csv", **SHORT).save(tmp_path / "fit.nc")
    fit = zoo.load(tmp_path / "fit.nc")
    assert fit.findings()["terms"].loc["arm", "log_bayes_factor"] > 2
    [(_, effect)] = fit.findings()["effects"].iterrows()
    assert 0 < effect["lower"] < 0.25 < effect["upper"] < 0.5
    assert "towards strongly agree" in fit.summarised.answer()


def test_ratings_in_no_known_order_are_never_said_not_to_change():
    fit = zoo.fit(zoo.get(NAME, covariates="arm"), CASES / "likert.csv", **SHORT)
    assert fit.findings()["terms"].loc["arm", "matters"] == "unclear"
    assert "--ordered" in fit.summarised.answer()


@pytest.mark.slow
def test_no_shuffled_covariate_matters_to_the_mites_and_a_real_one_does(real_data):
    counts = pd.read_csv(real_data / "counts/mite.csv", index_col=0)
    water = pd.read_csv(real_data / "counts/mite-environment.csv")["WatrCont"].to_numpy()
    rng = np.random.default_rng(1)
    model = zoo.get(NAME, covariates="x")
    columns = [water, *(rng.permutation(water) for _ in range(8))]
    fits = (zoo.fit(model, counts.assign(x=x), **SHORT) for x in columns)
    terms = pd.concat(fit.findings()["terms"] for fit in fits)
    assert list(terms["matters"] == "yes") == [True] + 8 * [False]
    assert terms["log_bayes_factor"].iloc[1:].max() > np.log(10)  # which alone would mislead


@pytest.mark.slow
def test_effects_on_rare_categories_lie_in_their_intervals():
    rng = np.random.default_rng(1)
    is_b = np.arange(60) % 2
    truth = np.resize([0.8, -0.8] + [0] * 8, 150)
    shares = softmax(rng.normal(0, 2.5, 150) + np.outer(is_b, truth), axis=1)
    theta = [rng.dirichlet(25 * row) for row in shares]
    table = pd.DataFrame(rng.multinomial(200, theta)).add_prefix("sp")
    model = zoo.get(NAME, covariates="site", transpose=False)
    fit = zoo.fit(model, table.assign(site=np.array(["a", "b"])[is_b]), **SHORT)

    reported = fit.findings()["effects"].set_index("category").loc[table.columns]
    draws = fit.quantities["effect"].isel(contrast=0)
    lower, upper = draws.quantile([0.025, 0.975], ("chain", "draw")).values
    is_real = truth != 0
    assert np.mean(((reported["lower"] < truth) & (truth < reported["upper"]))[is_real]) >= 0.9
    assert np.mean(((lower < truth) & (truth < upper))[is_real]) < 0.9  # the posterior's alone
