"""Under default settings, no fit and no sweep is lost."""

import errno
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import arviz as az
import pytest
import xarray as xr

import zoo
from tests.helpers import QUICK, ROOT
from zoo.errors import InputError
from zoo.inference import gibbs
from zoo.inference.settings import Settings
from zoo.storage import checkpoints, files, replacing

MODEL = "dirichlet-multinomial"
SHORT = [f"--{key}={value}" for key, value in QUICK.items()]
TABLE, OTHER_TABLE = "red,blue\n3,4\n", "red,blue\n3,5\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, write):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    write(TABLE, "work/table.csv")
    write(OTHER_TABLE, "work/other.csv")
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


def fit(source="table.csv", model=MODEL, **keywords):
    return zoo.fit(model, source, **QUICK | {"out": "fit.nc"} | keywords)


def while_sampling(patch, action):
    """Call `action` whenever a chain has moved on."""
    offer = checkpoints.Checkpoints.offer
    patch.setattr(gibbs, "_LEAST_SECONDS_A_TASK", 0)
    patch.setattr(checkpoints.Checkpoints, "offer", lambda *args: (offer(*args), action()))


def interrupted(*args, then=lambda: None, **keywords):
    def interrupt():
        then()
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        while_sampling(patch, interrupt)
        fit(*args, **keywords)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_fit_of_other_data_is_replaced_only_on_request(folder, cli, monkeypatch):
    other = fit("other.csv", out=None)
    fit()
    Path("table.csv").write_text(OTHER_TABLE)  # the name is no guide
    before = contents(folder)
    with monkeypatch.context() as patch:
        patch.delattr(gibbs, "run")  # it is refused at the start
        status, _, err = cli("fit", MODEL, "table.csv", *SHORT, "--out=fit.nc")
    assert status == 2 and "other data" in err and "--overwrite" in err
    with pytest.raises(InputError, match="other data"):
        other.save("fit.nc")
    assert contents(folder) == before
    fit(overwrite=True)
    assert zoo.load("fit.nc").summary().equals(other.summary())


def may_replace(path, model, source):
    kind = replacing.fit_of(model, model.prepare(source), Settings(seed=2))
    return kind.holds(path) and not kind.objection(path)


@pytest.mark.parametrize(
    ("name", "content", "first", "second"),
    [
        (MODEL, TABLE, {}, {"strength": 6}),
        ("lda", "text,party\nred cats,a\nblue dogs,b\nred dogs,a\n", {"topics": 2}, {"topics": 3}),
        (
            "lda",
            "text,party\nred cats,a\nblue dogs,b\nred dogs,a\n",
            {"topics": 2, "text_column": "text"},
            {"topics": 2, "text_column": "text", "covariates": "party"},
        ),
        ("overhypotheses", "bag,site,a,b\nx,n,3,4\ny,s,1,5\nz,n,2,2\n", {}, {"covariates": "site"}),
        ("dp-mixture", "x\n1.5\n2.5\n7.1\n8.3\n", {}, {"clusters": 2}),
        ("grammar-selection", "N V\nN V N\nN\n", {"restarts": 1}, {"levels": 2}),
    ],
)
def test_other_options_leave_the_data_the_same(name, content, first, second, write):
    source = write(content, "data.csv" if "," in content else "data.txt")
    saved = zoo.get(name, **first).prepare(source)
    assert zoo.get(name, **second).prepare(source).same_data(saved)
    source.write_text(content + content.splitlines()[-1].replace("z", "w") + "\n")
    assert not zoo.get(name, **first).prepare(source).same_data(saved)


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/fixtures/*.nc")), ids=lambda p: p.stem)
def test_a_fit_of_an_earlier_format_is_known_by_its_data(path):
    old = zoo.load(path)
    assert may_replace(path, old.model, old.data)


def test_a_fit_that_cannot_be_read_is_kept():
    newer = fit()
    newer.idata.attrs["zoo_format"] = 99
    newer.save("fit.nc")
    with pytest.raises(InputError, match="cannot be read"):
        fit()


@pytest.mark.parametrize("beside_a_fit", [False, True])
def test_an_unfinished_run_gives_way_only_to_itself(beside_a_fit, folder):
    if beside_a_fit:
        fit(seed=5)
    interrupted()
    before = contents(folder)
    stronger = zoo.get(MODEL, strength=6)
    for change in [{"draws": 20}, {"seed": None}, {"source": "other.csv"}, {"model": stronger}]:
        with pytest.raises(InputError, match="other data" if "source" in change else "zoo resume"):
            fit(**change)
    assert contents(folder) == before
    fit()
    assert set(contents(folder)) == {"table.csv", "other.csv", "fit.nc"}


def test_saving_spares_an_unfinished_run():
    interrupted()
    with pytest.raises(InputError, match="zoo resume"):
        fit(out=None, draws=20).save("fit.nc")


def test_resuming_spares_a_finished_fit_of_other_data(folder):
    fit("other.csv")
    interrupted(overwrite=True)
    before = contents(folder)
    with pytest.raises(InputError, match=r"other data.*fit\.nc\.checkpoint"):
        zoo.resume("fit.nc")
    assert contents(folder) == before
    assert zoo.resume("fit.nc", overwrite=True, cores=1).data.source == "table.csv"


def test_a_second_run_to_one_file_is_refused(folder):
    finished = fit(out=None)

    def others():
        for other in (fit, lambda: zoo.resume("fit.nc"), lambda: finished.save("fit.nc")):
            with pytest.raises(InputError, match="Another run is writing"):
                other()
        finished.save("another.nc")  # its clearing up must spare the lock
        with pytest.raises(InputError, match="Another run is writing"):
            fit(overwrite=True)

    interrupted(then=others)
    assert not list(folder.glob(".*"))


KILLED_WITH_A_WORKER_LEFT = """
import os, signal, sys
from pathlib import Path
from zoo.storage import locks
with locks.claimed(Path("fit.nc")):
    if os.fork():
        os.kill(os.getpid(), signal.SIGKILL)
    print("forked", flush=True)
    sys.stdin.read()
    os._exit(0)
"""


def test_a_lock_ends_with_its_process_though_a_worker_lives_on(folder):
    program, pipe = [sys.executable, "-c", KILLED_WITH_A_WORKER_LEFT], subprocess.PIPE
    with subprocess.Popen(program, stdin=pipe, stdout=pipe) as process:
        assert process.stdout.readline() and process.wait() == -signal.SIGKILL
        fit()
    assert not list(folder.glob(".*"))


def test_one_slow_save_does_not_set_the_interval(monkeypatch):
    clock, saves = SimpleNamespace(now=0), []
    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def checkpoint(tree):
        clock.now += 0.01 if saves else 2
        saves.append(clock.now)

    destination = SimpleNamespace(checkpoint=checkpoint, is_empty=lambda: True)
    with checkpoints.Checkpoints(destination, lambda chains: None, []) as saving:
        for _ in range(27):
            clock.now += 1
            saving.offer([])
    assert len(saves) >= 7


@pytest.fixture
def fill_the_disk(folder, monkeypatch):
    """Return a function after which the working folder takes no more."""
    write = files._write_atomically

    def full(path, content):
        if path.absolute().parent == folder:
            raise InputError(f"Cannot write {path}: {os.strerror(errno.ENOSPC)}.")
        write(path, content)

    return lambda: monkeypatch.setattr(files, "_write_atomically", full)


@pytest.mark.parametrize("failure", ["full", "removed"])
def test_a_fit_whose_last_save_fails_is_rescued(
    failure, folder, fill_the_disk, monkeypatch, caplog
):
    monkeypatch.setattr(checkpoints, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_SAMPLING_FOR_EACH_SECOND_SAVING", 0)
    failures = {"full": fill_the_disk, "removed": lambda: shutil.rmtree(folder, ignore_errors=True)}
    while_sampling(monkeypatch, failures[failure])
    with pytest.raises(InputError, match="is saved in") as error:
        fit(out=folder / "fit.nc", tune=0, draws=5)
    monkeypatch.chdir(folder.parent)
    assert sum("no checkpoints" in message for message in caplog.messages) == 1
    path = Path(re.search(r"saved in (.*) instead", str(error.value))[1])
    assert path.stat().st_mode & 0o077 == path.parent.stat().st_mode & 0o077 == 0
    xr.testing.assert_equal(zoo.load(path).idata, error.value.fit.idata)


def test_an_interrupted_run_that_cannot_be_saved_is_rescued(fill_the_disk, caplog):
    interrupted(then=fill_the_disk)
    path = caplog.messages[-1].removeprefix("To carry on: zoo resume ")
    assert "rescued" in path
    xr.testing.assert_equal(zoo.resume(path, cores=1).idata, fit(out=None).idata)


def test_a_fit_that_arviz_has_open_is_still_a_fit():
    fit()
    with az.from_netcdf("fit.nc") as opened:
        assert opened["posterior"]["theta"].values.size
        fit(model=zoo.get(MODEL, strength=6), draws=20)
        assert zoo.load("fit.nc").settings.draws == 20
        assert zoo.resume("fit.nc", draws=30, cores=1).settings.draws == 30
