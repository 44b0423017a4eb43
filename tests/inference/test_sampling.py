import os
import shutil
import subprocess
import sys

import arviz as az
import numpy as np
import pymc as pm
import pytest

import zoo
from tests.helpers import QUICK, ROOT, python
from zoo.models.overhypotheses.kernel import CountKernel

DRAWS = "print(zoo.fit('overhypotheses', 'shape-bias', seed=1, draws=9, cores=2).summary().sum())"


def test_the_step_samples_an_extended_model():
    with zoo.get("overhypotheses", alpha_rate=1).build("mixed-bags") as model:
        pm.Deterministic("correlation", 1 / (1 + model["alpha"]))
        pm.Normal("weight", pm.Normal("mean_weight", 0, 1), 1, observed=[2.0])
        idata = pm.sample(step=zoo.step(), chains=2, cores=1, tune=300, random_seed=1, quiet=True)
    summary = az.summary(idata, round_to="none")
    for name, right in {"alpha": 8.407165, "mean_weight": 1}.items():
        assert summary.loc[name, "ess_bulk"] > 400
        assert abs(summary.loc[name, "mean"] - right) < 4 * summary.loc[name, "mcse_mean"]


def test_a_chain_runs_tune_plus_draws_times_thin_sweeps(monkeypatch):
    sweeps, chains = [], []
    start = CountKernel.start
    monkeypatch.setattr(CountKernel, "sweep", lambda self, state, rng, n: sweeps.append(n))
    monkeypatch.setattr(
        CountKernel, "start", lambda self, rng, n: chains.append(n) or start(self, rng, n)
    )
    zoo.fit("overhypotheses", chains=3, cores=1, tune=103, draws=7, thin=5)
    assert (sum(sweeps), chains) == (3 * (103 + 7 * 5), [0, 1, 2])


def test_an_unconverged_fit_says_so(caplog):
    zoo.fit("overhypotheses", **QUICK)
    assert "not reportable" in caplog.text


def test_loo_works():
    loo = az.loo(zoo.fit("overhypotheses", "mixed-bags", seed=1, cores=1).idata)
    assert np.isfinite(loo.elpd) and loo.n_data_points == 21
    with_an_empty_row = az.loo(
        zoo.fit("overhypotheses", [[3, 1], [0, 0], [1, 2]], **QUICK).idata, pointwise=True
    )
    assert with_an_empty_row.elpd_i[1] == pytest.approx(0, abs=1e-9)


def test_draws_do_not_depend_on_the_hash_seed_or_the_start_method():
    spawn = "import multiprocessing as mp; mp.set_start_method('spawn'); "
    first = python(f"import zoo; {DRAWS}", env=os.environ | {"PYTHONHASHSEED": "1"})
    assert first == python(f"import zoo; {spawn}{DRAWS}", env=os.environ | {"PYTHONHASHSEED": "2"})


def test_a_kernel_is_compiled_again_when_a_callee_in_another_file_changes(tmp_path):
    for folder in ("zoo", "data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    code = (
        "from zoo.numerics.hyperprior import *; print(log_hyperprior(0., CompiledPrior(cauchy=1.)))"
    )
    assert float(python(code, cwd=tmp_path)) == pytest.approx(-np.log(2))
    callee = tmp_path / "zoo/numerics/dirichlet.py"
    callee.write_text(callee.read_text().replace("larger + log_one_", "larger - log_one_"))
    assert float(python(code, cwd=tmp_path)) == pytest.approx(np.log(2))

    # It runs too where no cache folder can be made, as a file stands in the place of each.
    shutil.rmtree(cache := tmp_path / "zoo/numerics/__pycache__")
    cache.touch()
    homeless = os.environ | {"XDG_CACHE_HOME": str(cache)}
    assert float(python(code, cwd=tmp_path, env=homeless)) == pytest.approx(np.log(2))


def test_two_runs_share_a_cold_cache_from_a_read_only_install(tmp_path):
    for folder in ("zoo", "data"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__py*"))
    # Permissions do not stop root, but a file in the cache folder's place stops anyone.
    for package in (tmp_path / "zoo").rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    caches = {"XDG_CACHE_HOME": str(tmp_path), "PYTENSOR_FLAGS": f"base_compiledir={tmp_path}/pt"}
    command = [sys.executable, "-m", "zoo", "fit", "dirichlet-multinomial", "--seed=1"]
    runs = [
        subprocess.Popen(command, cwd=tmp_path, env=os.environ | caches, stdout=subprocess.PIPE)
        for _ in range(2)
    ]
    assert all(b"Converged" in run.communicate(timeout=300)[0] for run in runs)
    assert list(tmp_path.glob("numba/**/*.nbc"))
