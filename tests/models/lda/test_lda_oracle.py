"""The oracle's quadrature, against finer and plainer ones."""

import itertools

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import gammaln

import zoo
from tests.helpers import CASES
from zoo.families.topics.exact import enumeration

TINY = CASES / "tiny.ldac"


def test_the_oracles_quadrature_is_within_its_stated_error(monkeypatch):
    usual = zoo.exact(zoo.get("lda", topics=2), TINY)
    monkeypatch.setattr(enumeration, "_spacing", lambda corpus: 0.1)
    fine = zoo.exact(zoo.get("lda", topics=2), TINY)
    assert abs(usual.log_evidence.value - fine.log_evidence.value) < usual.log_evidence.se
    gaps = (usual.summary() - fine.summary()).div(fine.summary()["sd"], axis=0)
    assert gaps.abs().max().max() < usual.exact.error


def test_the_oracle_follows_a_large_learned_eta():
    counts = np.full((1, 200), 300)
    etas = np.linspace(1, 400, 2000)
    logs = stats.dirichlet_multinomial.logpmf(counts, np.outer(etas, np.ones(200)), 60_000) - etas
    found = zoo.exact(zoo.get("lda", topics=1), counts).summary().loc["eta", "mean"]
    assert found == pytest.approx(np.average(etas, weights=np.exp(logs - logs.max())))


@pytest.mark.parametrize("words", [3, 4, 12, 100, 1000, 20_000])
def test_the_oracle_integrates_eta_over_any_number_of_words(words):
    """Against every z and a fine, even grid. Eta's posterior lies near one over the words."""
    etas, logs = np.exp(np.arange(-40, 5, 0.01)), []
    for z in itertools.product((0, 1), repeat=6):
        in_topics, in_documents = np.zeros((2, 3, 1)), np.zeros((2, 2))
        np.add.at(in_topics, (z, [0, 0, 1, 1, 1, 2]), 1)
        np.add.at(in_documents, ([0, 0, 0, 1, 1, 1], z), 1)
        own = (gammaln(in_topics + etas) - gammaln(etas)).sum(axis=1)
        own -= gammaln(in_topics.sum(axis=1) + words * etas) - gammaln(words * etas)
        logs.append(own.sum(axis=0) + gammaln(in_documents + 1).sum() - 2 * gammaln(5))
    weights = 0.01 * np.exp(np.array(logs) - etas) * etas
    counts = sparse.csr_array(([2, 1, 2, 1], [0, 1, 1, words - 1], [0, 2, 4]))
    model = zoo.get("lda", topics=2, alpha=1)
    found = model.oracle_for(model.prepare(counts)).exact()
    assert found.evidence.value == pytest.approx(np.log(weights.sum()), abs=1e-5)
    mean = (weights * logs).sum() / weights.sum()
    assert float(found.mean["log_joint"]) == pytest.approx(mean, abs=1e-4)
