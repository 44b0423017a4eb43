"""The example plug-ins, installed as a user's package would be, through the real command."""

import os
import subprocess
import sys
import tomllib

import pytest

import zoo
from tests.helpers import ROOT
from zoo import registry

EXAMPLES = ROOT / "examples"


def install(name, folder):
    """Write the package's metadata into a folder, and return what must be on Python's path."""
    project = tomllib.loads((EXAMPLES / name / "pyproject.toml").read_text())["project"]
    target = project["entry-points"]["zoo.models"][name]
    metadata = folder / f"{project['name'].replace('-', '_')}-0.1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0.1.0\n")
    (metadata / "entry_points.txt").write_text(f"[zoo.models]\n{name} = {target}\n")
    return [str(folder), str(EXAMPLES / name)]


@pytest.fixture
def installed(name, tmp_path, monkeypatch):
    for folder in install(name, tmp_path):
        monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(tmp_path)
    registry._entries.cache_clear()
    yield
    registry._entries.cache_clear()


def test_a_model_with_an_oracle_takes_under_30_lines():
    assert len((EXAMPLES / "gamma-poisson/zoo_gamma_poisson.py").read_text().splitlines()) < 30


@pytest.mark.parametrize(
    ("name", "values", "flags", "quantity", "mean"),
    [
        ("gamma-poisson", [0, 1, 0, 0, 1, 0], [], "rate", 4 / 7),
        ("normal-mean", [1.5, 2.5, 0.2], ["--prior-sd", 1], "mu", 4.2 / 4),
    ],
)
def test_every_command_takes_a_plug_in(installed, cli, write, name, values, flags, quantity, mean):
    def run(*args):
        outcome = cli(*args)
        assert outcome.status == 0, outcome.out + outcome.err
        return outcome.out

    path = write("\n".join(map(str, ["x", *values])))
    problem = [name, path, *flags]
    assert name in run("list")
    assert quantity in run("show", name) + run("exact", *problem)
    run("check", *problem, "--seed", 1, "--cores", 1)
    run("fit", *problem, "--seed", 1, "--cores", 1, "--out", "fit.nc")
    fit = zoo.load("fit.nc")
    assert fit.data.values.ravel().tolist() == values
    estimate = fit.summary().loc[quantity]
    assert estimate["ess"] > 400 and abs(estimate["mean"] - mean) < 4 * estimate["mcse"]
    run("report", "fit.nc", "--out", "report.html")
    assert quantity in path.with_name("report.html").read_text(encoding="utf-8")
    simulated = write(run("simulate", *problem, "--seed", 1), "simulated.csv")
    assert len(fit.model.prepare(simulated).rows) == len(values)


@pytest.mark.parametrize("name", ["normal-mean"])
def test_a_plug_in_can_learn_its_hyperparameter(installed, name):
    model = zoo.get(name, hyperprior="prior_sd=gamma(4, 2)")
    [run] = zoo.check(model, [1.5, 2.5, 0.2], sampler="gibbs", seed=1, cores=1).runs
    assert run.agreement.agrees, run.agreement


def test_a_model_in_another_package_meets_the_contract(tmp_path):
    folders = [*install("normal-mean", tmp_path), str(ROOT)]
    tests = ["tests/contract/test_contract.py", "tests/contract/test_graphs.py"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-n0", "-q", *tests, "-k", "normal-mean"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout  # with no such model, none is selected and it is 5
