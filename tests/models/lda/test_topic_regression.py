"""`lda --covariates`. benchmarks/covariates.py measures coverage on many data sets."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import zoo
from zoo.families.topics.sampling import eta

CASE = zoo.get("lda").cases()[-1]
SHORT = {"seed": 1, "cores": 1, "chains": 4, "tune": 100, "draws": 50, "thin": 5}


def shares(year, is_left):
    logs = np.outer(year - 2000, [0.05, -0.05, 0]) + np.outer(is_left, [0, 0, 1])
    return softmax(logs, axis=1)


@cache
def planted(rows=150):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"year": rng.integers(1980, 2021, rows)})
    table["party"] = rng.choice(["centre", "left"], rows)
    words = [letter + ending for letter in "xyz" for ending in "abcdefgh"]
    theta = [rng.dirichlet(3 * row) for row in shares(table["year"], table["party"] == "left")]
    table["text"] = [" ".join(rng.choice(words, 40, p=np.repeat(mix, 8) / 8)) for mix in theta]
    return table


@cache
def fitted():
    return zoo.fit(zoo.get("lda", topics=3, covariates="year + party"), planted(), **SHORT)


def in_planted_order(frame):
    letters = fitted().findings()["topics"]["words"].str[0]
    return frame.iloc[np.argsort(frame.reset_index()["topic"].map(letters))]


def assert_near(frame, truth, widest):
    frame = in_planted_order(frame)
    width = frame["upper"] - frame["lower"]
    assert (abs(frame["mean"] - truth) < width).all() and (width < widest).all()


def test_planted_effects_are_changes_in_the_expected_shares():
    found, year, is_left = fitted().findings(), planted()["year"], planted()["party"] == "left"
    assert list(found["terms"]["matters"]) == ["yes", "yes"]
    assert list(found["effects"]) == ["topic", "mean", "lower", "upper", "status"]
    slope = (shares(year + 0.5, is_left) - shares(year - 0.5, is_left)).mean(axis=0)
    assert_near(found["effects"].loc["year"], slope, slope.max())
    gap = (shares(year, year > 0) - shares(year, year < 0)).mean(axis=0)
    assert_near(found["effects"].loc["party[left]"], gap, gap.max())
    last = found["expected_shares"].loc["year"].query("level == 'left' and value == 2020")
    assert_near(last, shares(np.array([2020]), [1])[0], 0.3)


def test_a_saved_fit_predicts_from_covariates_and_exports_them(tmp_path):
    fitted().save(tmp_path / "fit.nc")
    fit, new = zoo.load(tmp_path / "fit.nc"), pd.DataFrame({"year": [1985, 2015], "party": "left"})
    expected = fit.predict(new)
    assert_near(expected.loc[["2"]], shares(new["year"], [1, 1])[1], 0.3)
    # A document with no known word is left with what its covariates lead one to expect.
    theta = fit.predict(new.assign(text="nothing known here")).filter(regex=r"topic_\d")
    np.testing.assert_allclose(theta.to_numpy().ravel(), expected["mean"], atol=0.03)
    assert "taken as average" in fit.predict("xa xb").attrs["note"]
    with pytest.raises(zoo.InputError, match="covariate 'year'"):
        fit.predict(new[["party"]])
    fit.export(tmp_path)
    table = pd.read_csv(tmp_path / "document_topics.csv")
    assert table[["year", "party"]].equals(planted()[["year", "party"]])
    assert fit.draws(2)["posterior"]["coefficient"].shape == (1, 2, 2, 3)
    assert [len(axes.lines) for axes in fit.plot("trends")["trends"].axes] == [2, 2, 2]


def test_the_pictures_show_the_documents_plain_means():
    theta = fitted().summarised.topics["theta"].values
    figures = fitted().plot("trends", "levels")
    is_left = (planted()["party"] == "left").to_numpy()
    rings = figures["levels"].axes[0].collections[-1].get_offsets()
    np.testing.assert_allclose(
        rings[:, 0], [theta[~is_left, 0].mean(), theta[is_left, 0].mean()], 1e-5
    )
    years, means = figures["trends"].axes[0].collections[-1].get_offsets().T
    assert len(years) == is_left.sum() // 10 and (np.diff(years) > 0).all()
    assert means.mean() == pytest.approx(theta[is_left, 0].mean(), abs=0.02)


def test_the_verdict_follows_the_effects_and_the_answer_names_the_clearest():
    judged = fitted().summarised.answer_draws()["prior_effect"].mean(("chain", "draw")).to_series()
    effects = fitted().findings()["effects"].set_index("topic", append=True).loc[judged.index]
    for term in ("year", "party[left]"):  # to first order only, so the sizes differ somewhat
        assert np.corrcoef(judged[term], effects["mean"][term])[0, 1] > 0.98
    clearest = fitted().findings()["effects"].iloc[0]
    answer = fitted().summarised.answer()
    assert f"on topic {clearest['topic']} " in answer and f"{clearest['mean']:+.3g}" in answer


def test_a_topic_that_fills_a_few_documents_has_its_whole_effect():
    rng = np.random.default_rng(1)
    is_b = np.arange(200) % 2 == 1
    filled = 0.8 * (rng.random(200) < np.where(is_b, 0.35, 0.05))
    theta = np.column_stack([rng.dirichlet([0.6, 0.6], 200) * (1 - filled[:, None]), filled])
    words = [letter + ending for letter in "xyz" for ending in "abcdefgh"]
    texts = [" ".join(rng.choice(words, 40, p=np.repeat(mix, 8) / 8)) for mix in theta]
    table = pd.DataFrame({"arm": np.where(is_b, "b", "a"), "text": texts})
    findings = zoo.fit(zoo.get("lda", topics=3, covariates="arm"), table, **SHORT).findings()
    (topic,) = findings["topics"].index[findings["topics"]["words"].str[0] == "z"]
    effect = findings["effects"].set_index("topic").loc[topic]
    assert effect["mean"] == pytest.approx(filled[is_b].mean() - filled[~is_b].mean(), abs=0.02)
    assert effect["lower"] > 0.1 and findings["terms"].loc["arm", "matters"] != "no"


@pytest.mark.slow
def test_the_survey_is_reportable_by_default_in_a_small_file(real_data, tmp_path):
    model = zoo.get("lda", topics=3, covariates="treatment * pid_rep")
    fit = zoo.fit(
        model, real_data / "topics/gadarian.csv", seed=1, cores=1, out=tmp_path / "fit.nc"
    )
    assert fit.reportable and (tmp_path / "fit.nc").stat().st_size < 6e6
    effect = fit.findings()["effects"].loc["treatment"].nlargest(1, "mean").iloc[0]
    assert 0.15 < effect["lower"] < 0.27 < effect["upper"] < 0.5  # stm finds 0.27


def test_a_folder_joins_a_second_table_and_its_pieces_keep_their_columns(write):
    for name, text in zip("abcd", planted()["text"], strict=False):
        folder = write(text, f"texts/{name}.txt").parent
    facts = write("party,file\nleft,d\nright,c\nleft,b\nright,a\nright,e\n")
    model = zoo.get("lda", topics=2, covariates="party", metadata=facts, split=20)
    assert (
        list(model.prepare(folder).others.cells["party"]) == ["right", "right", "left", "left"] * 2
    )
    with pytest.raises(zoo.InputError, match="needs the column 'party'"):
        zoo.get("lda", covariates="party").prepare(folder)


def test_simulated_documents_are_read_back_with_their_covariates(write):
    model = zoo.get("lda", topics=3, covariates="year + party")
    simulated = zoo.simulate(model, planted(), size=12, seed=1).data
    again = model.prepare(write(simulated.to_text(), "simulated.txt"))
    assert list(again.lengths) == list(simulated.lengths)
    np.testing.assert_array_equal(
        model.reader.design(again).row_of, model.reader.design(simulated).row_of
    )


def test_the_oracle_with_no_effect_is_the_plain_one():
    tiny = zoo.get("lda", topics=2, covariates="year", hyperprior="effect_scale=exponential(1e6)")
    own = zoo.exact(tiny, CASE.source)
    plain = zoo.exact(zoo.get("lda", topics=2), list(CASE.source["text"]))
    error, shared = own.exact.error, own.summary().drop("effect_scale[year]")
    assert error < 0.003 and abs(own.log_evidence.value - plain.log_evidence.value) < 4 * error
    assert (
        abs(shared - plain.summary().loc[shared.index]).max(axis=1) < 8 * error * shared["sd"]
    ).all()


@pytest.mark.slow
@pytest.mark.oracle
def test_the_bayes_factor_is_the_ratio_of_the_oracles_evidences():
    texts = [["cat"] * 3, ["cat"] * 3, ["tax"] * 3, ["tax"] * 3]
    table, options = (
        pd.DataFrame({"party": list("aabb"), "text": texts}),
        {"topics": 2, "alpha": 3, "eta": 0.1},
    )
    model, plain = zoo.get("lda", covariates="party", **options), zoo.get("lda", **options)
    exact = zoo.exact(model, table).log_evidence.value - zoo.exact(plain, table).log_evidence.value
    term = zoo.fit(model, table, seed=1, cores=1, draws=300).findings()["terms"].iloc[0]
    assert abs(term["log_bayes_factor"] - exact) < 4 * term["se"] < exact


@pytest.mark.slow
@pytest.mark.oracle
def test_nuts_moves_a_scale_whose_prior_the_kernel_lacks():
    model = zoo.get("lda", topics=2, covariates="year", hyperprior="effect_scale=half-normal(1)")
    assert (
        zoo.fit(model, CASE.source, seed=1, cores=1, chains=2, tune=300, draws=3000).check().agrees
    )


@pytest.mark.slow
@pytest.mark.oracle
def test_the_jump_for_eta_matches_the_oracle(monkeypatch):
    # With covariates, the oracle cannot reach a vocabulary large enough to need the jump.
    monkeypatch.setattr(eta, "_LEAST_WORDS_PER_TOKEN", 0.1)
    model = zoo.get("lda", topics=2, alpha=1, covariates="year")
    corpus = model.prepare(CASE.source)
    assert isinstance(model.kernel_for(corpus).eta_update, eta.JumpingEtaUpdate)
    check = zoo.fit(model, corpus, seed=1, cores=1, chains=2, tune=200, draws=1500).check()
    assert check.agrees, check


@pytest.mark.slow
def test_held_out_documents_prefer_the_right_formula():
    table = planted().assign(noise=np.arange(150) % 7, text=planted()["text"].str[:11])
    model = zoo.get("lda", topics=3, seed_words=["xa,xb,xc", "ya,yb,yc", "za,zb,zc"])
    scores = zoo.compare(model, table, over={"covariates": ["year + party", "noise"]}, **SHORT)
    assert scores["value"].between(8, 30).all() and scores["value"].idxmin() == "year + party"


@pytest.mark.slow
def test_unlike_authors_make_no_effect_of_their_party_and_inform_their_new_documents():
    rng = np.random.default_rng(1)
    author = np.arange(180) // 30
    words = [letter + ending for letter in "xyz" for ending in "abcdefgh"]
    means = np.array([[6, 1, 1], [1, 3, 4], [5, 2, 1], [1, 6, 1], [3, 1, 4], [1, 2, 5]]) / 8
    theta = [rng.dirichlet(4 * row) for row in means[author]]
    table = pd.DataFrame({"party": np.where(author < 3, "a", "b")})
    table["author"] = np.array(list("pqrstu"))[author]
    table["text"] = [" ".join(rng.choice(words, 40, p=np.repeat(mix, 8) / 8)) for mix in theta]
    grouped, independent = (
        zoo.fit(zoo.get("lda", topics=3, covariates="party", ignore=ignore), table, **SHORT)
        for ignore in (None, "author")
    )

    def claims(fit):
        effects = fit.findings()["effects"]
        matters = fit.findings()["terms"].loc["party", "matters"] == "yes"
        return matters, (effects["lower"] * effects["upper"] > 0).any()

    assert claims(grouped) == (False, False) and claims(independent) == (True, True)
    new = pd.DataFrame({"party": "a", "author": ["p", "nobody"], "text": "nothing known here"})
    greatest = grouped.predict(new).filter(regex=r"topic_\d").max(axis=1).to_numpy()
    assert greatest[0] == pytest.approx(6 / 8, abs=0.12) and greatest[1] < 0.62
