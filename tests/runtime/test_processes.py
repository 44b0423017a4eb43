"""How workers are started, and how many threads a call may use."""

import os
import re
import subprocess
import sys

import pyarrow
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import zoo
from tests.helpers import QUICK, ROOT, python
from zoo.cli.views import View
from zoo.inference import gibbs
from zoo.runtime import tasks


def run_script(code, method, folder):
    """Return what a script with no guard prints, having checked that it ran just once."""
    start = f"import multiprocessing\nmultiprocessing.set_start_method({method!r}, force=True)\n"
    (script := folder / "script.py").write_text(f"print('started', flush=True)\n{start}{code}")
    done = subprocess.run(
        [sys.executable, script], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert done.stdout.count("started") == 1
    return done.stdout.removeprefix("started").strip()


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_what_a_script_defines_travels_to_workers_and_back(method, tmp_path):
    code = """
import os
from dataclasses import dataclass
from zoo.runtime import tasks

@dataclass
class Answer:
    process: int

def answer():
    return Answer(os.getpid())

for _, result in tasks.as_finished([answer, answer], 2):
    print(isinstance(result, Answer) and result.process != os.getpid(), __spec__)
"""
    assert run_script(code, method, tmp_path) == "True None\nTrue None"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_the_readmes_example_and_nuts_need_no_guard(method, tmp_path):
    example = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[0]
    nuts = QUICK | {"sampler": "nuts", "cores": 2, "draws": 5}
    code = f"{example}print(zoo.fit('dirichlet-multinomial', **{nuts}).summary().to_csv())"
    expected = zoo.fit("dirichlet-multinomial", **nuts).summary().to_csv().strip()
    assert run_script(code, method, tmp_path) == expected
    assert (tmp_path / "report.html").is_file()


def pools():
    return {library["num_threads"] for library in threadpool_info()} | {pyarrow.cpu_count()}


def test_cores_limits_a_fits_threads_and_the_users_limits_come_back(monkeypatch):
    run, seen = gibbs.run, []
    monkeypatch.setattr(gibbs, "run", lambda *args: seen.append(pools()) or run(*args))
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    with threadpool_limits(3):
        before = pools()
        zoo.fit("dirichlet-multinomial", **QUICK)
        assert seen == [{1}] and pools() == before
    assert os.environ["OMP_NUM_THREADS"] == "3" and "MKL_NUM_THREADS" not in os.environ


def test_the_command_keeps_the_limit_while_it_prints(cli, monkeypatch):
    seen = []
    monkeypatch.setattr(View, "comparison", lambda *_: seen.append(pools()))
    with threadpool_limits(3):
        done = cli("compare", "dirichlet-multinomial", "--over", "alpha=1,2", "--cores", 1)
    assert seen == [{1}], done.err


def test_cores_raises_no_limit():
    with threadpool_limits(1), tasks.placed(cores=4):
        assert {library["num_threads"] for library in threadpool_info()} == {1}


@pytest.mark.skipif(os.cpu_count() == 1, reason="one thread is then the default")
def test_a_library_that_is_loaded_within_the_call_is_limited_and_then_released():
    code = """
import sys, types
sys.modules["zoo"] = package = types.ModuleType("zoo")  # or importing it would load SciPy's BLAS
package.__path__ = ["zoo"]
from threadpoolctl import threadpool_info
from zoo.runtime import threads
with threads.limited(1):
    before = len(threadpool_info())
    import scipy.linalg
    print(len(threadpool_info()) > before, {pool["num_threads"] for pool in threadpool_info()})
print({pool["num_threads"] for pool in threadpool_info()})
"""
    limits = {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    assert python(code, cwd=ROOT, env=os.environ | limits) == "True {1}\n{2}\n"
