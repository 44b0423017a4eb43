"""Groups: components are joined unless a real valley parts them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import zoo
from benchmarks import recovery_mixtures as recovery
from tests.helpers import ROOT
from zoo.families.mixtures.groups import saddles
from zoo.families.mixtures.groups.doubts import doubts
from zoo.families.mixtures.groups.space import Normals

NAME = "dp-mixture"
SHORT = {"cores": 1, "chains": 2, "tune": 100, "draws": 60, "thin": 2}


def planted(name):
    return recovery.TRUTHS[name](np.random.default_rng([1, *name.encode()]))[:2]


@pytest.fixture(scope="module")
def skewed():
    frame, labels = planted("skewed clusters")
    return frame, labels, zoo.fit(NAME, frame, seed=1, **SHORT)


@pytest.mark.parametrize("name", [name for name in recovery.SHAPED if name != "two moons"])
def test_a_group_that_is_not_normal_is_one_group(name):
    frame, labels = planted(name)
    findings = zoo.fit(NAME, frame, seed=1, **SHORT).findings()
    assert findings["n_groups"]["probability"].idxmax() == labels.max() + 1
    rows = findings["rows"]
    assert pd.crosstab(labels, rows["cluster"].to_numpy()).max(axis=1).sum() > 0.97 * len(rows)
    assert rows["piece"].nunique() > labels.max() + 1


def test_thin_curves_are_never_joined_though_each_may_be_cut():
    frame, labels = planted("two moons")
    rows = zoo.fit(NAME, frame, seed=1, **SHORT).findings()["rows"]
    assert pd.crosstab(labels, rows["cluster"].to_numpy()).max(axis=0).sum() > 0.99 * len(rows)
    assert rows["cluster"].nunique() < rows["piece"].nunique()


def test_parameters_and_predictions_are_of_whole_groups(skewed):
    frame, labels, fit = skewed
    findings = fit.findings()
    truth = {"mean[x0]": np.exp(0.7**2 / 2) + np.array([0, 20]), "weight": [0.5, 0.5]}
    assert recovery.coverage(findings, labels, truth) == 1
    assert findings["rows"]["certainty"].mean() > 0.98
    assert recovery.agreement(labels, fit.predict(frame)["cluster"]) > 0.98
    assert {"n_groups", "n_clusters", "group_weight[1]"} <= set(fit.summary().index)
    assert fit.summary().loc["n_clusters", "mean"] > 4


def test_the_pieces_are_reported_when_asked_for(skewed):
    frame, _, grouped = skewed
    fit = zoo.fit(zoo.get(NAME, pieces=True), frame, seed=1, **SHORT)
    assert len(fit.findings()["clusters"]) > 2 and "n_groups" not in fit.findings()
    assert list(fit.findings()["rows"]["piece"]) == list(grouped.findings()["rows"]["piece"])
    assert "--pieces" in grouped.diagnose().answer


def test_a_loose_group_among_many_columns_is_not_a_tight_ones_tail():
    centres = np.zeros((2, 20))
    centres[1, 0] = 9
    frame, labels, _ = recovery.normals(np.random.default_rng(1), centres, 100, [[1], [2.5]])
    fit = zoo.fit(NAME, frame, seed=1, **SHORT)
    assert recovery.agreement(labels, fit.findings()["rows"]["cluster"]) > 0.95


def test_an_earlier_fit_keeps_its_clusters():
    fit = zoo.load(ROOT / "tests/fixtures/format-3-dp-mixture.nc")
    assert fit.model.pieces and "n_groups" not in fit.findings()


@given(st.floats(0.5, 8), st.floats(-1, 1), st.floats(-1, 1), st.integers(0, 1000))
def test_a_saddle_is_the_lowest_density_between_two_normals(apart, log_sd, log_size, seed):
    """On a line the lowest point is found by a grid. The pair is then turned into three columns."""
    sds = np.array([1, np.exp(log_sd)])
    centres = np.array([0, apart * sds.mean()])
    sizes = np.array([1, np.exp(log_size)])
    line = np.log(stats.norm(centres, sds).pdf(np.linspace(*centres, 2000)[:, None]) @ sizes)
    turn = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0] * [1, 10, 0.1]
    covariances = np.array([turn @ np.diag([sd**2, 1, 1]) @ turn.T for sd in sds])
    normals = Normals(
        np.array([0, 2]),
        np.ones(2, int),
        centres[:, None] * turn[:, 0],
        np.linalg.inv(covariances),
        np.log(sizes / sds),
    )
    heights = saddles.heights(normals, np.array([0])) - np.log(2 * np.pi) / 2
    assert np.diagonal(heights) == pytest.approx(line[[0, -1]], abs=1e-4)
    depth = min(line[[0, -1]]) - line.min()
    assert -1e-4 < heights[1, 0] - line.min() < 0.1 + 0.1 * depth


def test_one_group_in_a_few_draws_is_not_reportable():
    fit = zoo.fit(NAME, planted("ratings on one scale")[0][["q0"]], seed=1, cores=1, draws=8)
    assert fit.summary().loc["n_groups", "status"] == "constant" and fit.reportable is False


def test_a_prior_that_is_too_wide_to_show_the_groups_is_not_reportable():
    frame, _ = planted("5 sds apart")
    fit = zoo.fit(zoo.get(NAME, prior_scale=1e4, prior_df=200), frame, seed=1, **SHORT)
    assert len(fit.findings()["clusters"]) == 1 and fit.diagnose().fit_ok is False
    assert "Leave out --prior-scale" in repr(fit.diagnose())


def test_three_far_galaxies_are_a_group():
    fit = zoo.fit(NAME, "galaxies", seed=1, **SHORT | {"thin": 10})
    assert list(fit.findings()["clusters"]["rows"]) == [72, 7, 3]


def test_doubtful_splits_are_named_with_their_probabilities():
    best = np.repeat([0, 1, 2], [40, 30, 20])
    merged = np.minimum(best, 1)
    divided = np.where(np.arange(90) < 15, 3, best)
    assert doubts(best, np.array([best] * 19 + [merged])) == ""
    text = doubts(best, np.array([best] * 5 + [merged] * 3 + [divided] * 2))
    assert "groups 2 and 3 are one: the probability is about 0.30" in text
    assert "group 1 is two: the probability is about 0.20" in text


def test_a_fit_with_room_for_few_whole_draws_can_still_be_reportable(monkeypatch):
    monkeypatch.setattr("zoo.models.dp_mixture.kernel._KEPT_MEGABYTES", 0.2)
    fit = zoo.fit(NAME, planted("5 sds apart")[0], seed=1, cores=1)
    weight = fit.summary().loc["group_weight[1]"]
    assert fit.reportable and 16 <= weight["ess_needed"] <= weight["ess"] < 400
