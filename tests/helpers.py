import subprocess
import sys
from pathlib import Path

from pytensor.compile import Mode
from pytensor.graph import RewriteDatabaseQuery

from zoo import registry

CASES = Path(__file__).parent / "cases"
ROOT = Path(__file__).parent.parent
QUICK = {"seed": 1, "cores": 1, "chains": 2, "tune": 20, "draws": 40}


def first_case(name):
    case = registry.model_class(name).cases()[0]
    return case.model, case.model.search(case.model.prepare(case.source))


def to_simplex_scale(logs):
    """PyMC's unconstrained coordinates of the probabilities that are proportional to exp(logs)."""
    return (logs - logs.mean(axis=-1, keepdims=True))[..., :-1]


def assert_estimates(fit, expected, min_ess=400):
    """Each mean is within four Monte Carlo standard errors, on enough effective draws."""
    summary = fit.summary()
    for name, value in expected.items():
        row = summary.loc[name]
        assert row["ess"] >= min_ess, row
        assert abs(row["mean"] - value) < 4 * row["mcse"], (row, value)


def python(code, **kwargs):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **kwargs
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def density(built, *args, gradient=False, **kwargs):
    """The model's log density with PyTensor's usual rewrites, but run without compiling."""
    compile = built.compile_dlogp if gradient else built.compile_logp
    return compile(
        *args,
        mode=Mode(
            "py", RewriteDatabaseQuery(["fast_run"], exclude=["fusion", "cxx_only", "inplace"])
        ),
        **kwargs,
    )
