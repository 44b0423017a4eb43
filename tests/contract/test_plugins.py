import os
import subprocess
import sys
import tomllib

from tests.helpers import ROOT

PACKAGE = ROOT / "examples/normal-mean"


def test_a_model_in_another_package_appears_and_meets_the_contract(tmp_path):
    project = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]
    [(name, target)] = project["entry-points"]["zoo.models"].items()
    (installed := tmp_path / "zoo_normal_mean-0.1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: zoo-normal-mean\nVersion: 0.1.0\n")
    (installed / "entry_points.txt").write_text(f"[zoo.models]\n{name} = {target}\n")
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-n0",
            "-q",
            "tests/contract/test_contract.py",
            "tests/contract/test_graphs.py",
            "-k",
            name,
        ],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [tmp_path, PACKAGE]))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout  # with no such model, none is selected and it is 5
