"""`lda` as a user meets it: planted topics, predictions, exports and refusals."""

import json

import numpy as np
import pytest
from pytensor.graph.traversal import ancestors
from scipy import stats
from scipy.optimize import linear_sum_assignment

import zoo
from tests.helpers import CASES, QUICK

TINY = CASES / "tiny.ldac"
TWO_KINDS = [list("ab" * 5)] * 10 + [list("cd" * 5)] * 10


@pytest.fixture(scope="module")
def bars():
    grid, rng = np.arange(25).reshape(5, 5), np.random.default_rng(1)
    phi = np.array([np.isin(np.arange(25), bar) / 5 for bar in [*grid, *grid.T]])
    theta = rng.dirichlet(np.full(10, 0.2), 400)
    return phi, theta, rng.multinomial(60, theta @ phi)


def test_the_bars_are_recovered_and_aligned(bars):
    phi, theta, counts = bars
    fit = zoo.fit(zoo.get("lda", topics=10), counts, seed=1, cores=1, chains=4, tune=300, draws=100)
    overlap = np.minimum(phi[:, None], fit.idata["topics"]["phi"].values).sum(axis=2)
    assert overlap[linear_sum_assignment(-overlap)].min() > 0.9
    assert (fit.findings()["topics"]["status"] == "reliable").all()
    top = fit.findings()["top_words"].groupby("topic").head(5)
    covered = ((top["lower"] < 0.2) & (top["upper"] > 0.2)).sum()
    assert stats.binomtest(covered, len(top), 0.95, "less").pvalue > 0.01
    files, truth = fit.summarised.exports(), theta[:, overlap.argmax(axis=0)]
    lower, upper = (files[f"document_topics_{end}.csv"].to_numpy() for end in ("lower", "upper"))
    covered = ((lower <= truth) & (truth <= upper)).sum()
    assert stats.binomtest(covered, truth.size, 0.95, "less").pvalue > 0.01
    assert (upper - lower).mean() < 0.2


def test_a_short_run_is_still_climbing():
    fit = zoo.fit(zoo.get("lda", alpha=0.1, eta=0.01), **QUICK | {"tune": 0, "thin": 1})
    assert any("still climbing" in problem for problem in fit.diagnose().problems)


def test_perplexity_and_new_documents():
    one = zoo.fit(zoo.get("lda", topics=1, eta=0.01), TWO_KINDS, **QUICK)
    assert one.predict(TWO_KINDS[:1]).attrs["perplexity"] == pytest.approx(4)
    two = zoo.fit(zoo.get("lda", topics=2, alpha=0.01, eta=0.01), [*TWO_KINDS, []], **QUICK)
    alone = two.predict(TWO_KINDS[:1]).attrs["perplexity"]
    assert 2 < alone < 2.05
    assert two.predict(TWO_KINDS[:1] * 100).attrs["perplexity"] == pytest.approx(alone)

    new = two.predict(["a b zebra zebra"]).iloc[0]
    assert (new["tokens"], new["unseen"]) == (2, 2)
    assert new["topic_1"] + new["topic_2"] == pytest.approx(1)
    empty = two.predict().loc["21"]
    assert empty["empty"] and empty["topic_1"] == pytest.approx(0.5)


def test_coherence_leaves_out_pairs_with_a_missing_word(write):
    reference = write("a b\na b\nc\na c\n", "reference.txt")
    model = zoo.get("lda", topics=1, reference=reference)
    zoo.fit(model, [["a", "b", "zebra"]], out=(path := reference.with_name("fit.nc")), **QUICK)
    reference.unlink()
    row = zoo.resume(path, draws=50, cores=1).findings()["topic_quality"].loc[1]
    assert (row["coherence"], row["pairs_left_out"]) == (pytest.approx(np.log2(4 / 3)), 2)


def test_seed_words_anchor_topics_and_exports_are_whole(tmp_path):
    model = zoo.get("lda", seed_words=["Health,care", "soviet"])
    fit = zoo.fit(model, **QUICK | {"draws": 10})
    assert "insurance" in fit.findings()["topics"].loc[1, "words"]
    fit.export(tmp_path)
    inputs = json.loads((tmp_path / "pyldavis.json").read_text())
    assert np.sum(inputs["topic_term_dists"], axis=1) == pytest.approx(1)
    assert len(inputs["doc_topic_dists"]) == len(inputs["doc_lengths"]) == 1700
    assert inputs["sort_topics"] is False


def test_what_is_too_large_is_refused_before_sampling():
    wide = np.eye(3, 50_000)
    with pytest.raises(zoo.InputError, match=r"80\.\d GB"):
        zoo.fit(zoo.get("lda", topics=50, keep_draws=True), wide, draws=1000)
    with pytest.raises(zoo.InputError, match=r"limited.*--sampler gibbs"):
        zoo.fit("lda", sampler="nuts")
    with pytest.raises(zoo.NoExactAnswer):
        zoo.exact("lda")


def test_the_graph_does_not_grow_with_the_corpus():
    small, large = (zoo.get("lda").build(data) for data in (TINY, None))
    assert len(list(ancestors([large.logp()]))) <= len(list(ancestors([small.logp()])))
