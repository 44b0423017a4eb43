import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import zoo
from tests.helpers import CASES, QUICK, ROOT
from zoo.inference import gibbs
from zoo.runtime import cluster, tasks
from zoo.runtime.team import Team

distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]


@pytest.fixture(scope="module")
def client():
    where = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, **where) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_draws_survive_the_loss_of_a_worker(client):
    sampling, workers = {"seed": 1, "tune": 1000, "draws": 400}, client.run(os.getpid)
    killed = []

    def kill_a_busy_worker():
        deadline = time.monotonic() + 60
        while not killed and time.monotonic() < deadline:
            time.sleep(0.1)
            killed.extend(workers[address] for address, keys in client.processing().items() if keys)
        time.sleep(1)
        os.kill(killed[0], signal.SIGKILL)

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    remote = zoo.fit("dp-mixture", scheduler=client, **sampling)
    killer.join()
    assert killed[0] not in client.run(os.getpid).values()
    xr.testing.assert_equal(remote.idata, zoo.fit("dp-mixture", **sampling).idata)


def test_other_tasks_do_not_depend_on_where_they_run(client):
    def everything(**where):
        grammars = zoo.fit(zoo.get("grammar-selection", levels=[12]), **QUICK, **where)
        nuts = zoo.fit("dirichlet-multinomial", sampler="nuts", **QUICK | {"draws": 5}, **where)
        return [
            grammars.findings()["candidates"],
            nuts.summary()["mean"].to_frame(),
            zoo.compare("overhypotheses", over={"alpha_rate": [1, 2]}, **where),
            zoo.calibrate("dirichlet-multinomial", replicates=20, seed=1, **where).ranks,
        ]

    for remote, local in zip(
        everything(scheduler=client.scheduler.address), everything(), strict=True
    ):
        pd.testing.assert_frame_equal(remote, local)


def test_an_unreachable_scheduler_is_a_plain_error(cli, monkeypatch):
    monkeypatch.setattr(zoo.runtime.cluster, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        status, _, err = cli("fit", "overhypotheses", "--scheduler", address)
    assert status == 2 and f"No Dask scheduler answers at {address}" in err


def sharded_and_threaded(**options):
    return zoo.get("lda", shards=3, **options), zoo.get("lda", threads=1, **options)


@pytest.fixture(scope="module")
def counts():
    counts = np.random.default_rng(1).poisson(0.4, (60, 150))
    counts[[0, 20, -1]] = counts[:, 10:40] = 0
    return counts


SHORT = {"seed": 1, "chains": 2, "tune": 4, "draws": 20, "thin": 2}
SEEDED = {"topics": 19, "seed_words": ["w3,w5"], "memory": 0.02}  # two vectors, and four kept draws


def test_shards_draw_what_threads_do_and_resume(client, counts, tmp_path):
    sharded, threaded = sharded_and_threaded(**SEEDED)
    path, expected = tmp_path / "fit.nc", zoo.fit(threaded, counts, cores=1, **SHORT)
    zoo.fit(sharded, counts, scheduler=client, out=path, **SHORT | {"draws": 5})
    fit = zoo.resume(path, scheduler=client, draws=20)
    xr.testing.assert_equal(fit.idata, expected.idata)
    assert fit.predict(counts[:3]).equals(expected.predict(counts[:3]))
    assert fit.draws(2)["posterior"]["theta"].shape[-2:] == (60, 19)


def test_a_local_cluster_admits_no_client_without_its_keys():
    with cluster.local(1) as own:
        assert own.submit(abs, -1).result() == 1
        with pytest.raises(OSError):
            distributed.Client(own.scheduler.address.replace("tls:", "tcp:"), timeout=1)


def test_more_shards_than_documents_with_every_draw_kept(client):
    sharded, threaded = sharded_and_threaded(topics=3)
    texts = [list("aab"), list("bc")]
    fit = zoo.fit(sharded, texts, scheduler=client, **SHORT)
    assert "theta" in fit.idata["posterior"]
    xr.testing.assert_equal(fit.idata, zoo.fit(threaded, texts, cores=1, **SHORT).idata)


def test_sharded_fits_are_compared_in_turn(client, counts):
    sharded, threaded = sharded_and_threaded(alpha=0.5, eta=0.5)
    flags = {"over": {"topics": [2, 3]}, **SHORT | {"chains": 1, "draws": 4}}
    pd.testing.assert_frame_equal(
        zoo.compare(sharded, counts, scheduler=client, **flags),
        zoo.compare(threaded, counts, cores=1, **flags),
    )


def test_a_lost_shard_costs_one_interval(client, counts, monkeypatch, caplog):
    sharded, threaded = sharded_and_threaded(topics=4, alpha=0.5, eta=0.5)
    call, sweeps = Team.call, []

    def kill_a_worker_once(team, method, *arguments):
        sweeps.extend([method] * (method == "sweep"))
        if method == "sweep" and len(sweeps) == 20:
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
        return call(team, method, *arguments)

    monkeypatch.setattr(Team, "call", kill_a_worker_once)
    monkeypatch.setattr(gibbs, "_LEAST_SECONDS_A_TASK", 0)  # an interval is then one draw
    fit = zoo.fit(sharded, counts, scheduler=client, **SHORT)
    assert "A worker was lost" in caplog.text and len(sweeps) == 2 * 44 + 2
    xr.testing.assert_equal(fit.idata, zoo.fit(threaded, counts, cores=1, **SHORT).idata)


def test_data_are_sent_once_and_again_if_they_are_lost(client, monkeypatch, tmp_path):
    scatter, sent, large = client.scatter, [], bytes(10**6)

    def die_once(own, shared):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return len(own + shared)

    monkeypatch.setattr(client, "scatter", lambda x, **k: sent.append(1) or scatter(x, **k))
    with tasks.placed(scheduler=client):
        assert dict(tasks.as_finished([len] * 4, shared=[large])) == dict.fromkeys(range(4), 10**6)
        assert len(sent) == 1
        client.wait_for_workers(2)
        assert list(tasks.as_finished([partial(die_once, large)], shared=[b"!"])) == [
            (0, 10**6 + 1)
        ]


WITHOUT_THE_PACKAGE = """
import sys
sys.modules["zoo"] = None
from distributed import LocalCluster
with LocalCluster(
    n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
) as cluster:
    print(cluster.scheduler_address, flush=True)
    input()
    cluster.scale(0)
    input()
"""


def test_only_the_workers_need_the_package(cli):
    flags = "fit", "lda", CASES / "tiny.ldac", "--topics=2", "--chains=1", "--tune=2", "--draws=5"
    program, pipe = [sys.executable, "-c", WITHOUT_THE_PACKAGE], subprocess.PIPE
    with subprocess.Popen(program, stdin=pipe, stdout=pipe, text=True) as bare:
        address = bare.stdout.readline().strip()
        for more in ([], ["--shards=2"]):
            status, _, err = cli(*flags, *more, "--scheduler", address)
            assert status == 2 and "Every worker needs" in " ".join(err.split())
        print(file=bare.stdin, flush=True)
        with distributed.Client(address, set_as_default=False) as client:
            while client.nthreads():
                time.sleep(0.1)

            async def with_a_worker_that_has_it():
                async with distributed.Worker(address, host="127.0.0.1", nthreads=1):
                    for more in ([], ["--shards=2"]):
                        done = await asyncio.to_thread(cli, *flags, *more, "--scheduler", address)
                        assert done.status == 0 and "Posterior" in done.out, done.err

            asyncio.run(with_a_worker_that_has_it())
        print(file=bare.stdin, flush=True)


@pytest.fixture
def scheduler():
    with (
        distributed.LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as empty,
        distributed.Client(empty, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def worker_from(folder, client):
    """A worker that finds the package, and its release, in that folder before any other."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
    command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
    command += ["--dashboard-address=127.0.0.1:0"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as worker:
        try:
            client.wait_for_workers(1, timeout=60)
            yield
        finally:
            worker.kill()
    while client.nthreads():
        time.sleep(0.1)


@pytest.mark.parametrize("difference", ["source", "release", "no check of its own"])
def test_a_worker_with_another_copy_of_the_package_is_refused(difference, scheduler, tmp_path):
    for folder in ("zoo", "data"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.nbc"))
    if difference == "source":
        with (tmp_path / "zoo/errors.py").open("a") as module:
            module.write("EDITED = True\n")
    elif difference == "release":
        (record := tmp_path / "dirichlet_zoo-0.0.1.dist-info").mkdir()
        (record / "METADATA").write_text("Name: dirichlet-zoo\nVersion: 0.0.1\n")
    else:
        (tmp_path / "zoo/__init__.py").write_text("")
    message = "has release 0.0.1" if difference == "release" else "runs other source code"
    with tasks.placed(scheduler=scheduler), worker_from(tmp_path, scheduler):
        with pytest.raises(zoo.InputError, match=message):
            tasks.run([int], "Working")
        with pytest.raises(zoo.InputError, match=message):
            list(Team(2, str).in_turn([int]))


def test_a_worker_that_joins_late_is_checked_too(scheduler, tmp_path):
    for folder in ("zoo", "data"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.nbc"))
    calls = [int]
    with tasks.placed(scheduler=scheduler):
        results = tasks.as_finished(calls)
        with worker_from(tmp_path, scheduler):
            assert next(results) == (0, 0)  # the same source in another place is welcome
        (tmp_path / "zoo/added.py").write_text("")
        calls.append(int)
        with worker_from(tmp_path, scheduler), pytest.raises(zoo.InputError, match="other source"):
            next(results)


def test_a_script_needs_no_guard_for_a_local_cluster(tmp_path):
    (script := tmp_path / "script.py").write_text("""
import os
print("started", flush=True)
from zoo.runtime.team import Team
os.environ["OPENBLAS_NUM_THREADS"] = "3"
team = Team(2, str)
print(*team.in_turn([lambda: list(team.call("zfill", 2))]), os.environ["OPENBLAS_NUM_THREADS"])
""")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert done.stdout == "started\n(0, ['00', '01']) 3\n", done.stderr


def test_shards_without_cryptography_are_a_plain_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography", None)
    with pytest.raises(zoo.InputError, match="needs the package cryptography"):
        list(Team(2, str).in_turn([int]))
