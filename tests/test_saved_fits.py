import errno
import json
import os
import shutil

import numpy as np
import pytest
import xarray as xr

import zoo
from tests.helpers import QUICK, ROOT
from zoo.blocks.draws import pooled
from zoo.inference.graph import Graph


@pytest.fixture
def saved(tmp_path):
    zoo.fit("overhypotheses", **QUICK).save(path := tmp_path / "fit.nc")
    return path


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/fixtures/format-*.nc")), ids=lambda p: p.stem
)
def test_fits_saved_by_earlier_releases_open_whole(path, tmp_path):
    fit = zoo.load(path)
    means = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    assert fit.summary()["mean"][list(means)].to_dict() == pytest.approx(means)
    assert fit.settings.seed == 1 and "pymc" in json.loads(fit.idata.attrs["zoo_versions"])
    assert fit.export(tmp_path)
    if fit.settings.sampler == "gibbs":
        longer = zoo.resume(shutil.copy(path, tmp_path), draws=9, cores=1)
        assert longer.quantities.sizes["draw"] == 9


@pytest.mark.parametrize("name", ["overhypotheses", "lda"])
def test_covariates_of_format_2_keep_their_normal_prior(name):
    fit = zoo.load(ROOT / f"tests/fixtures/format-2-{name}-covariates.nc")
    graph, posterior = Graph(fit.model, fit.data), fit.idata["posterior"].dataset
    assert fit.model.effect_prior == "normal"
    now = graph.log_prior({name: pooled(posterior[name]) for name in graph.free})
    for variable, saved in fit.idata["log_prior"].data_vars.items():
        np.testing.assert_allclose(now[variable], pooled(saved), atol=1e-8)


def test_saving_over_the_file_just_loaded(saved):
    first = zoo.load(saved)
    first.save(saved)
    xr.testing.assert_identical(zoo.load(saved).idata, first.idata)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_truncated_file_is_a_plain_error(saved, share):
    os.truncate(saved, int(saved.stat().st_size * share))
    with pytest.raises(zoo.InputError, match="damaged"):
        zoo.load(saved)


def test_the_old_file_survives_a_full_disk(saved, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(zoo.InputError, match="No space left"):
        zoo.fit("overhypotheses", "mixed-bags", **QUICK).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_an_export_replaces_no_other_file(saved, write, cli):
    own = write("mine", "tables/summary.csv")
    assert "--overwrite" in cli("export", saved, own.parent).err
    assert [file.read_text() for file in own.parent.iterdir()] == ["mine"]
    assert cli("export", saved, own.parent, "--overwrite").status == 0
    assert cli("export", saved, own.parent).status == 0


def test_a_newer_format_asks_for_an_upgrade(saved):
    fit = zoo.load(saved)
    fit.idata.attrs["zoo_format"] = 99
    fit.save(saved)
    with pytest.raises(zoo.InputError, match="Upgrade"):
        zoo.load(saved)
