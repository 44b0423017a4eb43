"""The defaults on known truths, and what a fit reports."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zoo
from benchmarks import recovery_mixtures as recovery
from tests.helpers import CASES, QUICK, ROOT

NAME = "dp-mixture"
SHORT = {"cores": 1, "chains": 2, "tune": 100, "draws": 100, "thin": 2}
QUICK_TRUTHS = ["one far cluster", "a stray cell", "ten noise columns", "three kinds of counts"]


@pytest.mark.parametrize(
    "truth",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK_TRUTHS))
        for name in dict.fromkeys([*QUICK_TRUTHS, *recovery.KNOWN, "one blob, 100 x 20"])
    ],
)
def test_the_defaults_find_the_truth(truth):
    result, _, labels, fit = recovery.trial(truth, 1, **SHORT)
    assert result["score"] >= 0.9
    assert len(fit.findings()["clusters"]) == labels.max() + 1
    assert fit.diagnose().fit_ok


def test_one_blob_is_one_cluster_however_large_the_truncation():
    fit = zoo.fit(zoo.get(NAME, truncation=200), CASES / "blob-40x3.csv", seed=1, **SHORT)
    assert fit.findings()["n_clusters"]["probability"].idxmax() == 1
    assert "form 1 group (" in repr(fit.diagnose())


@pytest.mark.parametrize("pieces", [False, True])
def test_a_split_that_chance_made_in_one_blob_is_no_cluster(pieces):
    name = "one blob, 40 x 3"
    frame, _, _ = recovery.TRUTHS[name](np.random.default_rng([5, *name.encode()]))
    fit = zoo.fit(zoo.get(NAME, pieces=pieces), frame, seed=5, **SHORT | {"thin": 20})
    rows = fit.findings()["rows"]
    assert rows["cluster"].nunique() == 1 < rows["piece"].nunique()
    assert not pieces or "cannot tell" in fit.diagnose().answer


@pytest.mark.slow
def test_intervals_cover_the_parameters_of_many_clusters_and_the_truncation_grows():
    frame, labels, truth = recovery.normals(np.random.default_rng(1), 30 * np.arange(60), 8)
    fit = zoo.fit(NAME, frame, seed=1, **SHORT)
    assert fit.model.components(fit.data) > 100 and not fit.idata["posterior"]["last_used"].any()
    assert recovery.agreement(labels, fit.findings()["rows"]["cluster"]) > 0.9
    covered = recovery.coverage(fit.findings(), labels, {"mean[x0]": truth["mean[x0]"]})
    assert stats.binomtest(round(60 * covered), 60, 0.95).pvalue > 0.001
    assert np.isfinite(fit.idata["log_likelihood"]["rows"]).all()


def test_the_truncation_grows_unless_it_is_given():
    points = 30 * np.repeat(np.arange(12.0), 4) + np.random.default_rng(1).normal(size=48)
    fit = zoo.fit(zoo.get(NAME, alpha=3), points, **QUICK)
    assert fit.summarised.refit() is None
    fit.idata["posterior"]["last_used"][:] = 1
    for options, grown in [({}, 100), ({"pieces": True}, 100), ({"truncation": 50}, None)]:
        model = zoo.get(NAME, alpha=3, **options)
        larger = model.summary(model, fit.data, fit.idata).refit()
        assert (larger and larger.components(fit.data)) == grown
    fit.idata["mixture"]["cluster"][:] = 0  # one group leaves components to spare
    assert fit.model.summary(fit.model, fit.data, fit.idata).refit() is None


def test_a_finite_mixture_of_the_wrong_shape_fails_its_predictive_checks():
    frame, _, _ = recovery.TRUTHS["skewed clusters"](np.random.default_rng(1))
    fit = zoo.fit(zoo.get(NAME, clusters=2), frame, seed=1, **SHORT)
    assert fit.findings()["predictive_checks"].loc["skewness", "p"] < 0.01
    assert fit.diagnose().fit_ok is False


def test_a_finite_mixture_keeps_overlapping_components_and_is_compared_with_classes(cli, write):
    frame, labels, _ = recovery.normals(np.random.default_rng(1), [0, 30], [300, 150], 10.0)
    frame["group"] = np.array(["low", "high"])[labels]
    flags = [f"--{name}={value}" for name, value in SHORT.items()]
    table = write(frame.to_csv(index=False))
    done = cli("fit", NAME, table, "--clusters=2", "--classes=group", "--seed=1", "--json", *flags)
    found = done.json
    rows = {(row["cluster"], row["parameter"]): row for row in found["cluster_parameters"]}
    truth = {(1, "weight"): 2 / 3, (1, "mean[x0]"): 0, (2, "mean[x0]"): 30, (2, "sd[x0]"): 10}
    assert len(rows) == 6
    for key, value in truth.items():
        assert abs(rows[key]["mean"] - value) < rows[key]["upper"] - rows[key]["lower"] < 10
    clusters = [row["cluster"] for row in found["rows"]]
    assert found["agreement"][0]["value"] == pytest.approx(recovery.agreement(labels, clusters))
    assert [row["cluster_1"] + row["cluster_2"] for row in found["classes"]] == [150, 300]


def test_counts_and_ratings_are_predicted(caplog):
    rng, group = np.random.default_rng(1), np.repeat([0, 1], 100)
    frame = pd.DataFrame({"x": rng.normal(10 * group), "visits": rng.poisson(2 + 18 * group)})
    frame["stars"] = rng.integers(1, 3, 200) + 3 * group
    fit = zoo.fit(NAME, frame, **QUICK)
    new = fit.predict(pd.DataFrame({"x": [0.0, 10, 10], "stars": [None, None, 7]}))
    assert list(new["mean[visits]"]) == pytest.approx([2, 20, 20], rel=0.25)
    assert new["sd[visits]"].iloc[1] == pytest.approx(20**0.5, rel=0.25)
    assert list(new["P(stars=4)"] + new["P(stars=5)"])[:2] == pytest.approx([0, 1], abs=0.05)
    assert "Moved 1 new value(s) of 'stars'" in caplog.text
    sums = fit.findings()["density"].groupby("column")["density"].sum()
    assert list(sums[["visits", "stars"]]) == pytest.approx([1, 1], abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"counts": "x"}, "whole numbers"),
        ({"counts": "kind"}, "numeric columns"),
        ({"counts": "n", "normal": "n"}, "both"),
        ({"clusters": 2, "truncation": 3}, "give one"),
        ({"prior_df": 1}, "at least 2"),
        ({"hyperprior": "textbook"}, "no proper posterior"),
        ({"columns": "kind", "classes": "kind"}, "but the classes"),
    ],
)
def test_options_that_cannot_hold_are_refused(options, message):
    frame = pd.DataFrame({"x": [0.5, -1, 2, 7], "n": [3, 0, 9, 2], "kind": [*"abab"]})
    with pytest.raises(zoo.InputError, match=message):
        zoo.fit(zoo.get(NAME, **options), frame, **QUICK)


def test_a_fit_under_the_first_releases_defaults_keeps_them(tmp_path):
    """The figures are those that the first release gave for this file."""
    fit = zoo.load(path := ROOT / "tests/fixtures/format-1-dp-mixture-defaults.nc")
    assert fit.log_evidence.value == pytest.approx(-28.92278045)
    new = fit.predict(pd.DataFrame({"x": [None, 30], "code": [1.5, 2]}))
    assert list(new["log_density"]) == pytest.approx([-1.11176217, -2.31996374])
    assert new[["mean[x]", "sd[x]"]].iloc[0].tolist() == pytest.approx([21.05697361, 11.47148203])
    longer = zoo.resume(shutil.copy(path, tmp_path), draws=1000, cores=1)
    assert longer.log_evidence.value == fit.log_evidence.value
    assert longer.check().agrees
    assert set(longer.draws(3)["posterior"]) >= {"alpha", "v", "mu", "Sigma"}
