import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import zoo
from tests.helpers import QUICK
from zoo import registry
from zoo.api import lengthening
from zoo.inference import gibbs, nuts, pacing
from zoo.runtime import progress
from zoo.storage import checkpoints, saved_fit, sealing

GIBBS = [name for name in zoo.names() if "gibbs" in zoo.get(name).samplers()]
OFTEN = """
from zoo.__main__ import run
from zoo.inference import gibbs
from zoo.storage import checkpoints
gibbs._LEAST_SECONDS_A_TASK = checkpoints._LEAST_SECONDS = 0.05
checkpoints._SAMPLING_FOR_EACH_SECOND_SAVING = 1
run()
"""


@pytest.fixture(autouse=True)
def heeding_ctrl_c():
    """A shell starts a background job with Ctrl-C ignored, and its children inherit that."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def assert_same(one, other):
    """In every group: the draws, what was made of them, and the chains' last states."""
    xr.testing.assert_equal(one.idata, other.idata)


def start(*args):
    command = [sys.executable, "-c", OFTEN, *map(str, args)]
    return subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True)


def sweeps_saved(path):
    return (
        sum(c.sweeps for c in saved_fit.chains_of(saved_fit.read(path)[3])) if path.exists() else 0
    )


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("name", GIBBS)
def test_extending_a_fit_gives_the_draws_of_a_longer_one(name, tmp_path):
    case = registry.model_class(name).cases()[0]
    zoo.fit(case.model, case.source, out=(path := tmp_path / "fit.nc"), **QUICK)
    longer = zoo.fit(case.model, case.source, **QUICK | {"draws": 300})
    assert_same(zoo.resume(path, draws=300, cores=1), longer)
    assert_same(zoo.load(path), longer)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "length"),
    [
        ("dp-mixture", {}, {"tune": 1500, "draws": 500, "thin": 6}),
        ("lda", {"topics": 50}, {"tune": 200, "draws": 100, "thin": 5}),
    ],
)
def test_a_fit_killed_at_random_moments_resumes_to_the_same_draws(name, options, length, tmp_path):
    path, rng = tmp_path / "fit.nc", np.random.default_rng(1)
    sampling = length | {"chains": 3, "seed": 1, "cores": 2}
    whole = zoo.fit(zoo.get(name, **options), **sampling)
    args = ["fit", name, "--out", path, *(f"--{k}={v}" for k, v in (options | sampling).items())]
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        before = sweeps_saved(path)
        with start(*args) as process:
            try:
                wait_until(lambda: sweeps_saved(path) > before, process)  # noqa: B023
                time.sleep(rng.uniform(0, 0.2))
            finally:
                os.killpg(process.pid, stop)
            errors = process.communicate(timeout=60)[1]
        if stop == signal.SIGINT:
            assert (
                process.returncode == 130 and "zoo resume" in errors and "Traceback" not in errors
            )
        with pytest.raises(zoo.InputError, match="unfinished"):
            zoo.load(path)
        args = ["resume", path]
    assert_same(zoo.resume(path, cores=1), whole)
    assert list(tmp_path.iterdir()) == [path]


def test_a_full_disk_costs_only_the_draws_since_the_last_checkpoint(tmp_path, monkeypatch, cli):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    writes = []

    def fills_up(descriptor):
        writes.append(descriptor)
        if len(writes) > 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fills_up)
        patch.setattr(gibbs, "_LEAST_SECONDS_A_TASK", 0)
        patch.setattr(checkpoints, "_LEAST_SECONDS", 0)
        patch.setattr(checkpoints, "_SAMPLING_FOR_EACH_SECOND_SAVING", 0)
        flags = [f"--{key}={value}" for key, value in QUICK.items()]
        status, out, err = cli(
            "fit", "overhypotheses", "--out", path := tmp_path / "fit.nc", *flags
        )
    assert status == 2 and "No space left" in err and "Posterior" in out
    assert 0 < sweeps_saved(path) < 200
    assert_same(zoo.resume(path, cores=1), zoo.fit("overhypotheses", **QUICK))


def test_an_interrupted_nuts_run_keeps_what_it_drew(tmp_path, monkeypatch):
    import pymc as pm

    step, calls = pm.NUTS.step, []

    def interrupted(self, point):
        calls.append(None)
        if len(calls) == 2 * (20 + 40) - 5:
            signal.raise_signal(signal.SIGINT)
        return step(self, point)

    monkeypatch.setattr(pm.NUTS, "step", interrupted)
    with suppress(KeyboardInterrupt):
        zoo.fit(
            "dirichlet-multinomial",
            sampler="nuts",
            out=tmp_path / "fit.nc",
            **QUICK | {"chains": 3},
        )
    kept = zoo.load(tmp_path / "fit.nc")
    assert kept.idata["posterior"]["theta"].shape == (2, 34, 3)
    assert any("interrupted" in problem for problem in kept.diagnose().problems)


def test_ctrl_c_in_a_finaliser_during_a_save_stops_the_run(tmp_path, monkeypatch):
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def interrupted_once(file):
        monkeypatch.undo()
        Finalised()
        sealing.seal(file)

    monkeypatch.setattr(sealing, "seal", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        zoo.fit("overhypotheses", out=tmp_path / "fit.nc", **QUICK)


def test_workers_can_be_stopped_while_they_send_their_results():
    code = """
import time
from functools import partial
from zoo.runtime import tasks
for pause in range(12):
    results = tasks.as_finished([partial(bytes, 10**7)] * 20, 2)
    next(results)
    time.sleep(pause / 500)
    results.close()
print("stopped")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert done.stdout.split() == [b"stopped"], done.stderr


def test_a_worker_killed_while_it_sends_its_result_is_a_plain_error():
    code = """
import os, signal
from multiprocessing.connection import Connection
from zoo import InputError
from zoo.runtime import tasks

def send_half(self, data):
    os.write(self.fileno(), data[: len(data) // 2])
    if len(data) > 4:  # the four bytes of the length go first
        os.kill(os.getpid(), signal.SIGKILL)
    os.write(self.fileno(), data[2:])

def doomed():
    Connection._send = send_half
    return bytes(10**5)

try:
    list(tasks.as_finished([doomed, int], 2))
except InputError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert b"A worker was killed" in done.stdout, done.stderr


def test_an_interrupted_extension_leaves_the_finished_fit(tmp_path, monkeypatch):
    def interrupt(self, latest):
        offer(self, latest)
        if latest[0].sweeps > 20 + 2 * 60:
            raise KeyboardInterrupt

    path, offer = tmp_path / "fit.nc", checkpoints.Checkpoints.offer
    short = zoo.fit("overhypotheses", out=path, **QUICK)
    for total in (50, 100):  # short of the interrupted chain, and beyond it
        short.save(path)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(gibbs, "_LEAST_SECONDS_A_TASK", 0)
            patch.setattr(checkpoints.Checkpoints, "offer", interrupt)
            zoo.resume(path, draws=100_000, cores=1)
        assert zoo.load(path).summary().equals(short.summary())
        longer = zoo.fit("overhypotheses", **QUICK | {"draws": total})
        assert_same(zoo.resume(path, draws=total, cores=1), longer)


def test_until_converged():
    fit = zoo.fit("overhypotheses", until_converged=True, **QUICK)
    assert fit.diagnose().converged and fit.settings.draws > QUICK["draws"]
    assert_same(fit, zoo.fit("overhypotheses", **QUICK | {"draws": fit.settings.draws}))
    spent = zoo.fit("overhypotheses", until_converged=True, max_minutes=1e-6, **QUICK)
    assert spent.settings.draws == QUICK["draws"] and not spent.diagnose().converged


def test_resume_refuses_to_change_or_shorten_a_fit(tmp_path, cli):
    zoo.fit("dirichlet-multinomial", out=(path := tmp_path / "fit.nc"), **QUICK)
    assert "40 already" in cli("resume", path, "--draws", 10).err
    assert "is finished" in cli("resume", path).err
    with pytest.raises(zoo.InputError, match="keeps its seed"):
        zoo.resume(path, seed=2)


@pytest.fixture
def ticking(monkeypatch):
    """A clock for time limits, on which each look takes a second."""
    clock = SimpleNamespace(monotonic=count().__next__)
    for module in (lengthening, nuts, pacing):
        monkeypatch.setattr(module, "time", clock)


def problems(fit):
    return " ".join(fit.diagnose().problems)


@pytest.mark.parametrize("name", GIBBS)
@pytest.mark.parametrize(("seconds", "stage"), [(1, "before its warm-up ended"), (15, "of 2 x 90")])
def test_a_time_limit_leaves_a_fit_that_resumes(name, seconds, stage, tmp_path, ticking):
    case, sampling = registry.model_class(name).cases()[0], QUICK | {"tune": 5, "draws": 90}
    path = tmp_path / "fit.nc"
    zoo.fit(case.model, case.source, out=path, max_minutes=seconds / 60, **sampling)
    cut = zoo.load(path)
    assert "cut short" in problems(cut) and stage in problems(cut)
    assert cut.idata["posterior"].sizes["chain"] == 2 and cut.all_tables()
    assert_same(resumed := zoo.resume(path, cores=1), zoo.fit(case.model, case.source, **sampling))
    assert "cut short" not in problems(resumed)


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
def test_a_time_limit_that_is_not_reached_changes_no_draw(sampler, cores):
    sampling = QUICK | {"sampler": sampler, "chains": 3, "cores": cores}
    limited = zoo.fit("dirichlet-multinomial", max_minutes=1000, **sampling)
    assert_same(limited, zoo.fit("dirichlet-multinomial", **sampling))


@pytest.mark.parametrize(("tune", "stage"), [(20, "of 2 x 100,000"), (100_000, "warm-up ended")])
def test_a_time_limit_ends_nuts_with_every_chain(tune, stage, ticking):
    sampling = QUICK | {"sampler": "nuts", "tune": tune, "draws": 100_000}
    fit = zoo.fit("dirichlet-multinomial", max_minutes=3, **sampling)
    sizes = fit.idata["posterior"].sizes
    assert sizes["chain"] == 2 and 20 < sizes["draw"] < 180 and stage in problems(fit)


def test_a_time_limit_ends_a_resumed_run_whose_chains_are_uneven(tmp_path, monkeypatch, ticking):
    def interrupt(self, latest):
        offer(self, latest)
        raise KeyboardInterrupt

    path, offer = tmp_path / "fit.nc", checkpoints.Checkpoints.offer
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(gibbs, "_LEAST_SECONDS_A_TASK", np.inf)  # so the first chain is finished
        patch.setattr(checkpoints.Checkpoints, "offer", interrupt)
        zoo.fit("overhypotheses", out=path, **QUICK)
    assert "at 1 x 40 draws" in problems(zoo.resume(path, max_minutes=1e-6, cores=1))
    assert_same(zoo.resume(path, cores=1), zoo.fit("overhypotheses", **QUICK))


def test_the_expected_time_is_shown_without_a_terminal(monkeypatch, caplog):
    clock = SimpleNamespace(monotonic=count().__next__)
    monkeypatch.setattr(progress, "time", clock)
    for total in (8, 600):  # seconds
        with progress.progress("Sampling", total) as advance:
            for _ in range(total):
                advance(1)
    assert caplog.messages[0] == "Sampling: 1% done, about 10 minutes to go."
    assert len(caplog.messages) == 4
