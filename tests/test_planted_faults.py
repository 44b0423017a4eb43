"""The real command must catch each fault that is planted in a kernel.

The same command must pass without the fault, or catching it would show nothing.
"""

import json
import pkgutil
import subprocess
import sys

import pytest

from tests.faults import faults_of
from tests.helpers import ROOT

MODELS = sorted(
    path.parent.name.replace("_", "-") for path in ROOT.glob("tests/models/*/faults.py")
)
FAULTS = [(model, *numbered) for model in MODELS for numbered in enumerate(faults_of(model))]
CONTROLS = {(fault.command, fault.setting): (model, n, fault) for model, n, fault in FAULTS[::-1]}


def each(faults):
    named = [pytest.param(*row, id=f"{row[0]}: {row[2].name}") for row in faults]
    return pytest.mark.parametrize(("model", "number", "fault"), named)


def run(model, number, role):
    program = [sys.executable, "-m", "tests.faults", model, str(number), role]
    return subprocess.run(program, cwd=ROOT, capture_output=True, text=True, timeout=600)


# The controls come first, since they leave the right kernels compiled.
@pytest.mark.slow
@each(CONTROLS.values())
def test_the_command_passes_without_the_fault(model, number, fault):
    done = run(model, number, "control")
    assert done.returncode == 0, done.stdout[:2000] + done.stderr


@pytest.mark.slow
@each(FAULTS)
def test_the_fault_is_caught(model, number, fault, request):
    done = run(model, number, "planted")
    assert "Traceback" not in done.stderr, done.stderr
    verdict = json.loads(done.stdout)
    if fault.missed:
        request.applymarker(pytest.mark.xfail(reason=fault.missed, strict=True))
    assert done.returncode == 1, done.stdout[:2000]
    problems = " ".join(verdict.get("problems") or verdict["runs"][0]["problems"])
    assert any(sign in problems for sign in ("is off", "not uniform", "joint distribution"))


def test_every_built_in_model_has_faults_that_name_its_parts():
    assert len(MODELS) == len(list(ROOT.glob("zoo/models/*/model.py")))
    for _, _, fault in FAULTS:
        assert pkgutil.resolve_name(fault.part) is not None, fault
