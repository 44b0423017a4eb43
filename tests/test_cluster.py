import os
import signal
import socket
import threading
import time

import pandas as pd
import pytest
import xarray as xr

import zoo
from tests.helpers import QUICK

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
    monkeypatch.setattr(zoo.support.cluster, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        status, _, err = cli("fit", "overhypotheses", "--scheduler", address)
    assert status == 2 and f"No Dask scheduler answers at {address}" in err
