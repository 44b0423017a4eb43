import errno
import os
import pickle

import arviz as az
import h5py
import numpy as np
import pytest
import xarray as xr

import zoo
from tests.helpers import QUICK, first_case
from zoo.inference import assembly
from zoo.inference.graph import Graph
from zoo.runtime import spool
from zoo.storage import saved_fit


@pytest.fixture
def saved(tmp_path):
    zoo.fit("overhypotheses", **QUICK).save(path := tmp_path / "fit.nc")
    return path


def test_saving_over_the_file_just_loaded(saved):
    first = zoo.load(saved)
    first.save(saved)
    xr.testing.assert_identical(zoo.load(saved).idata, first.idata)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_truncated_file_is_a_plain_error(saved, share):
    os.truncate(saved, int(saved.stat().st_size * share))
    with pytest.raises(zoo.InputError, match="damaged"):
        zoo.load(saved)


@pytest.fixture(params=["finished", "checkpoint", "spooled"])
def content(request):
    fit = zoo.fit("overhypotheses", **QUICK)
    if request.param == "checkpoint":
        chains = saved_fit.chains_of(fit.idata)
        tree = saved_fit.stamped(xr.DataTree(), fit.model, fit.data, fit.settings, chains)
        return bytes(saved_fit.encoded(tree, is_finished=False))
    if request.param == "spooled":
        # Zeros in place of -1 leave a Fletcher checksum as it was.
        codes = spool.joined([np.full(500, -1)], np.int32, on_disk=True)
        fit.idata["mine"] = xr.Dataset({"codes": ("x", codes)})
    return bytes(saved_fit.encoded(fit.idata))


def test_a_file_with_zeros_anywhere_is_refused_or_reads_the_same(content, write):
    whole = saved_fit.read(write(content, "fit.nc"))[3]
    stretches = [(start, 512) for start in range(0, len(content), 509)]
    stretches += [(start, 9000) for start in range(0, len(content), 4099)]
    stretches += [(len(content) - size, size) for size in (1, 18, 19, 4096)]
    stretches += [(start, 1) for start in range(48)]
    for start, size in stretches:
        damaged = (content[:start] + bytes(size) + content[start + size :])[: len(content)]
        if damaged == content:
            continue
        try:
            opened = saved_fit.read(write(damaged, "fit.nc"))[3]
        except zoo.InputError as error:
            assert "damaged" in str(error)
        else:
            xr.testing.assert_identical(opened, whole)


def test_other_readers_get_a_checksum_on_every_array_of_numbers(content, write):
    checked = {}

    def visit(name, node):
        is_array = isinstance(node, h5py.Dataset) and node.dtype.kind in "biuf" and node.ndim
        if is_array and node.id.get_storage_size():  # a bare dimension stores nothing
            checked[name] = node.fletcher32

    with h5py.File(write(content, "fit.nc")) as file:
        file.visititems(visit)
    assert checked["zoo_data/count"] and all(checked.values())


def test_a_fit_that_another_program_added_to_is_not_called_damaged(saved):
    xr.Dataset({"x": ("y", [1, 2])}).to_netcdf(saved, mode="a", group="mine", engine="h5netcdf")
    assert zoo.load(saved).idata["mine/x"].values.tolist() == [1, 2]


def test_the_old_file_survives_a_full_disk(saved, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(zoo.InputError, match="No space left"):
        zoo.fit("overhypotheses", "mixed-bags", **QUICK).save(saved, overwrite=True)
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


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(assembly, "_POINTWISE_VALUES_STORED", 0)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize("name", ["overhypotheses", "lda"])
def test_a_large_log_likelihood_is_left_out_and_comes_back(name, tmp_path, monkeypatch):
    expected = zoo.fit(*first_case(name), **QUICK).idata
    monkeypatch.setattr(assembly, "_POINTWISE_VALUES_STORED", 0)
    fit = zoo.fit(*first_case(name), **QUICK)
    with monkeypatch.context() as unneeded:
        unneeded.delattr(Graph, "log_likelihood")
        fit.save(path := tmp_path / "fit.nc")
        (loaded := zoo.load(path)).save(path)
        assert loaded.summary().equals(fit.summary()) and len(loaded.predict())
    assert az.loo(loaded.idata).elpd == az.loo(expected).elpd
    loaded.save(path)
    with az.from_netcdf(path) as plain:
        assert "log_likelihood" not in plain.children
    loaded.idata.to_netcdf(whole := tmp_path / "whole.nc")
    with az.from_netcdf(whole) as plain:
        for tree in (plain, zoo.load(path).idata, pickle.loads(pickle.dumps(fit)).idata):
            xr.testing.assert_equal(tree["log_likelihood"], expected["log_likelihood"])


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize("edit", ["write", "assign", "reorder", "add", "thin the posterior"])
def test_a_log_likelihood_that_no_longer_follows_from_the_draws_is_saved(edit, tmp_path):
    fit = zoo.fit("dirichlet-multinomial", [[3, 1], [0, 5]], **QUICK)
    idata, logs = fit.idata, fit.idata["log_likelihood"].to_dataset()
    match edit:
        case "write":
            idata["log_likelihood/counts"].values[0, 0] = 7
        case "assign":
            idata["log_likelihood/counts"][0, 0] = 7
        case "reorder":
            idata["log_likelihood"] = logs.isel(group=[1, 0])
        case "add":
            idata["log_likelihood"] = logs.assign(total=logs["counts"].sum("group"))
        case _:
            idata["posterior"] = idata["posterior"].to_dataset().isel(draw=[0, 2])
    fit.save(path := tmp_path / "fit.nc")
    loaded = zoo.load(path).idata["log_likelihood"]
    xr.testing.assert_equal(loaded, idata["log_likelihood"])
    assert (loaded["counts"][0, 0] == 7).all() == (edit in ("write", "assign"))


@pytest.mark.parametrize(("name", "group"), [("kinds", "kinds"), ("dp-mixture", "mixture")])
def test_whole_draws_are_saved_once(name, group, tmp_path):
    fit = zoo.fit(*first_case(name), **QUICK, out=(path := tmp_path / "fit.nc"))
    with xr.open_datatree(path) as file:
        assert "z" in file[group] and "state_kept_z" not in file["zoo_chains/1"]
    loaded = zoo.load(path).idata
    xr.testing.assert_identical(loaded["zoo_chains"], fit.idata["zoo_chains"])


def test_what_compresses_is_compressed_and_noise_is_not(saved):
    fit, noise = zoo.load(saved), np.random.default_rng(1).random(100_000)
    fit.idata["mine"] = xr.Dataset({"noise": ("x", noise), "rare": ("x", noise * (noise < 0.01))})
    fit.save(saved)
    with xr.open_datatree(saved) as file:
        assert {k: v.encoding["zlib"] for k, v in file["mine"].items()} == {
            "noise": False,
            "rare": True,
        }
