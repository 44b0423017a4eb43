"""What the migrations give an `lda` fit of an earlier release."""

import pytest

import zoo
from tests.helpers import CASES, ROOT
from zoo.families.topics.summaries.status import instability
from zoo.models.lda import kernel as lda_kernel

TINY = CASES / "tiny.ldac"


def test_fits_of_format_1_gain_statuses_and_still_predict():
    for path in ROOT.glob("tests/fixtures/format-1*lda*.nc"):
        fit = zoo.load(path)
        assert set(fit.findings()["topics"]["status"]) <= {"reliable", "unstable", "empty"}
        new = fit.predict([list(fit.data.words[:2])]).filter(like="topic_")
        assert new.sum(axis=1).item() == pytest.approx(1)
    assert path


def test_fits_of_format_1_claim_no_bounds_that_they_did_not_record():
    fit = zoo.load(ROOT / "tests/fixtures/format-1-lda.nc")
    assert fit.summarised.exports()["document_topics_upper.csv"].isna().all(axis=None)
    topic = fit.summarised.topics.sel(topic=1).assign(twin=0)
    assert instability(fit.data, topic) == "its words vary from chain to chain"


@pytest.mark.parametrize(("topics", "has_lists"), [(60, False), (200, True)])
def test_only_the_sparse_sweeper_resumes_with_lists(topics, has_lists, tmp_path, monkeypatch):
    with monkeypatch.context() as as_released:
        as_released.setattr(lda_kernel, "_SPARSE_FROM_TOPICS", 49)
        model = zoo.get("lda", topics=topics, alpha=0.1, eta=0.1)
        fit = zoo.fit(model, TINY, seed=1, cores=1, chains=1, tune=2, draws=4)
    fit.idata.attrs["zoo_format"] = 3
    fit.save(tmp_path / "fit.nc")
    chain = zoo.load(tmp_path / "fit.nc").idata["zoo_chains/0"]
    assert ("state_list_counts" in chain) == has_lists
    assert "state_z" in chain
