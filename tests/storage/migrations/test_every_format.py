"""Fits that every release saved open whole, and carry on under the priors that they had."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import zoo
from tests.helpers import ROOT
from zoo.storage import saved_fit
from zoo.storage.migrations import FORMAT_VERSION

FIXTURES = sorted(ROOT.glob("tests/fixtures/format-*.nc"))
RESUMABLE = [path for path in FIXTURES if path.with_suffix(".posterior.json").exists()]
FALSE_ALARM_RATE = 0.001


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


@each(FIXTURES)
def test_a_fit_opens_whole(path, tmp_path):
    fit = zoo.load(path)
    means = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    assert fit.summary()["mean"][list(means)].to_dict() == pytest.approx(means)
    assert fit.settings.seed == 1 and "pymc" in saved_fit.versions_of(fit.idata)
    assert fit.export(tmp_path)
    assert (fit.settings.sampler == "gibbs") == (path in RESUMABLE)
    if path in RESUMABLE:
        longer = zoo.resume(shutil.copy(path, tmp_path), draws=9, cores=1)
        assert longer.quantities.sizes["draw"] == 9


def test_todays_format_has_a_fixture_of_every_model():
    today = {path.stem for path in FIXTURES}
    assert {f"format-{FORMAT_VERSION}-{name}" for name in zoo.names()} <= today


def disagreements_on_resuming(path, folder):
    """The quantities whose means are not those that the fit's own release gave on resuming it."""
    recorded = json.loads(path.with_suffix(".posterior.json").read_text(encoding="utf-8"))
    saved = pd.DataFrame(recorded["quantities"], index=["mean", "mcse", "ess"]).T
    resumed = zoo.resume(shutil.copy(path, folder), draws=recorded["draws"], cores=1)
    now = resumed.summary().loc[saved.index]
    assert min(saved["ess"].min(), now["ess"].min()) >= 400
    gaps = (now["mean"] - saved["mean"]) / np.hypot(now["mcse"], saved["mcse"])
    allowed = -ndtri(FALSE_ALARM_RATE / 2 / len(gaps) / len(RESUMABLE))
    return gaps[~(gaps.abs() < allowed)].to_dict()


@pytest.mark.slow
@pytest.mark.oracle
@each(RESUMABLE)
def test_a_resumed_fit_has_its_saved_posterior(path, tmp_path):
    assert not disagreements_on_resuming(path, tmp_path)


@pytest.mark.slow
@pytest.mark.oracle
def test_a_migration_that_left_a_prior_a_fifth_off_would_be_seen(tmp_path, monkeypatch):
    def wrongly(idata, options):
        migrate(idata, options)
        options["alpha_rate"] *= 1.2

    migrate = saved_fit.migrate
    monkeypatch.setattr(saved_fit, "migrate", wrongly)
    path = ROOT / "tests/fixtures/format-1-overhypotheses.nc"
    assert "alpha[colour]" in disagreements_on_resuming(path, tmp_path)
