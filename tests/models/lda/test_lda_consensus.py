"""A fit's consensus topics, their statuses and intervals, and the check for too few of them."""

import numpy as np
import pytest
from scipy import stats

import zoo
from benchmarks.recovery_topics import DESIGNS, Design, planted
from tests.helpers import QUICK
from tests.models.lda.helpers import passing_through

SHORT = {"seed": 1, "cores": 1, "chains": 8, "tune": 150, "draws": 20}
FOUR_THEMES = [list(words * 10) for words in ("ab", "cd", "ef", "gh") for _ in range(10)]


def corpus_of(design, seed=1):
    return planted(design, np.random.default_rng(seed))[0]


def test_labels_that_swap_within_and_between_chains_are_aligned():
    model = zoo.get("lda", topics=4, alpha=0.01, eta=0.01)
    theme = (corpus := model.prepare(FOUR_THEMES)).tokens()[1] // 2
    fit = passing_through(model, corpus, [[theme, 3 - theme] * 2, [(theme + 1) % 4] * 4])
    assert np.sort(fit.idata["topics"]["phi"])[:, -2:] == pytest.approx(0.5, abs=1e-3)
    assert "4 of 4 topics are reliable, holding 100%" in fit.diagnose().answer


def test_merged_and_split_topics_are_named_and_blur_nothing():
    model = zoo.get("lda", topics=4, alpha=0.01, eta=0.01)
    words = (corpus := model.prepare(FOUR_THEMES)).tokens()[1]
    right, wrong = words // 2, np.array([0, 0, 0, 0, 1, 2, 3, 3])[words]  # ab+cd, e, f, gh
    fit = passing_through(model, corpus, [[right] * 16] * 3 + [[wrong] * 16])
    assert np.sort(fit.idata["topics"]["phi"])[:, -2:] == pytest.approx(0.5, abs=0.05)

    found = fit.findings()
    number = {min(text.split()[:2]): k for k, text in found["topics"]["words"].items()}
    assert found["topics"].loc[number["g"], "status"] == "reliable"
    topics = fit.idata["topics"].to_dataset()
    assert topics["merged_with"].sel(topic=number["a"]).values.tolist() == [0, 0, 0, number["c"]]
    assert topics["is_split"].sel(topic=number["e"]).values.tolist() == [0, 0, 0, 1]
    assert "merges with topic" in " ".join(found["unstable_topics"]["across chains"])
    widths = found["topic_quality"].eval("share_upper - share_lower")
    assert widths[number["g"]] < 0.02 and widths[number["e"]] > 0.2

    verdict = fit.diagnose()
    assert "different modes" in str(verdict) and not verdict.converged
    assert not verdict.needs_more_draws and "--tune" not in str(verdict)


def test_with_one_mode_the_intervals_are_the_posteriors():
    counts = np.array([[3, 7, 0]])
    top = zoo.fit(zoo.get("lda", topics=1, eta=0.5), counts, **QUICK).findings()["top_words"]
    shapes = np.array([7.5, 3.5, 0.5])
    exact = stats.beta(shapes, 11.5 - shapes).interval(0.95)
    assert pytest.approx(np.array(exact), abs=1e-4) == top[["lower", "upper"]].to_numpy().T


@pytest.mark.parametrize("name", ["4 topics fitted with 15", "5 topics fitted with 20"])
def test_spare_topics_are_not_reliable(name):
    design = DESIGNS[name]._replace(documents=200)
    fit = zoo.fit(zoo.get("lda", topics=design.fitted), corpus_of(design), **SHORT | {"tune": 400})
    status = fit.findings()["topics"]["status"]
    assert list(status.index[status == "reliable"]) == list(range(1, design.topics + 1))
    assert (status == "empty").sum() > design.topics and fit.diagnose().fit_ok


@pytest.mark.slow
def test_planted_topics_converge():
    fit = zoo.fit(zoo.get("lda", topics=4), corpus_of(Design(4, 4, 150)), seed=1, cores=1)
    assert fit.diagnose().converged and fit.diagnose().fit_ok


def test_copies_of_one_topic_are_not_reliable():
    noise = np.random.default_rng(1).multinomial(40, np.full(30, 1 / 30), 20)
    fit = zoo.fit(zoo.get("lda", topics=3, alpha=5, eta=20), noise, **SHORT)
    assert fit.diagnose().answer.startswith("No topic is reliable")
    assert "hardly differs" in fit.findings()["unstable_topics"].iloc[0, 0]


def test_too_few_topics_fail_the_predictive_check():
    verdict = zoo.fit(zoo.get("lda", topics=3), corpus_of(Design(4, 3)), **SHORT).diagnose()
    assert verdict.fit_ok is False and "--topics 6" in str(verdict)


def test_pieces_are_summed_back_to_their_documents(tmp_path):
    texts = {"pets": "cat dog " * 30, "both": "cat dog " * 30 + "tax vote " * 10, "none": ""}
    model = zoo.get("lda", topics=2, split=20, alpha=0.1, eta=0.1)
    zoo.fit(model, texts, out=tmp_path / "fit.nc", **QUICK | {"tune": 200})
    fit = zoo.load(tmp_path / "fit.nc")
    for table in (fit.predict(), fit.predict(texts)):
        assert table["tokens"].to_dict() == {"pets": 60, "both": 80, "none": 0}
        assert list(table["topic_1"]) == pytest.approx([1, 0.75, 0.5], abs=0.01)
    files = fit.summarised.exports()
    assert list(files["document_topics_upper.csv"].index) == list(texts)
    assert len(files["piece_topics.csv"]) == 8
