import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

from zoo.checks import convergence
from zoo.checks.agreement import agreement
from zoo.checks.diagnostics import Diagnosis
from zoo.contract import Schedule
from zoo.findings import Exact

NOISE = np.random.default_rng(1).normal(size=(4, 1000))


def draws(**chains):
    return xr.Dataset({name: (("chain", "draw"), values) for name, values in chains.items()})


def diagnose(quantities):
    table = convergence.table(quantities).assign(reported=True)
    length = Schedule(draws=quantities.sizes["draw"], chains=quantities.sizes["chain"])
    return Diagnosis(table, 0, convergence.concerns(table, length, advise_longer=True))


def truth(mean, sd):
    return Exact(mean=xr.Dataset({"x": mean}), sd=xr.Dataset({"x": sd}), evidence=None, method="")


@pytest.mark.parametrize(
    ("chains", "status", "converged"),
    [
        (NOISE * 1e-30, "ok", True),
        (np.ones((4, 1000)), "constant", True),
        (np.repeat([[1.0], [1], [2], [2]], 1000, axis=1), "failed", False),
        (NOISE + np.array([[0], [0], [0], [3]]), "failed", False),
        (NOISE.cumsum(axis=1), "failed", False),
        (np.where(NOISE > 3, np.nan, NOISE), "failed", False),
        (np.full((4, 1000), np.inf), "failed", False),
    ],
)
def test_verdicts(chains, status, converged):
    diagnosis = diagnose(draws(x=chains, y=NOISE))
    assert (diagnosis.table.loc["x", "status"], diagnosis.converged) == (status, converged)


def test_what_cannot_be_judged_does_not_pass():
    [notice] = diagnose(draws(x=NOISE[:1], y=NOISE[1:2])).problems
    assert "One chain" in notice
    assert "constant" in diagnose(draws(x=np.ones((4, 100)))).problems[0]
    assert not diagnose(draws(x=NOISE[:, :2])).converged


@pytest.mark.parametrize(
    ("chains", "problem"),
    [(NOISE + 0.1, "mean is off"), (NOISE * 1.1, "sd is off"), (NOISE[:, :50], "too few")],
)
def test_slightly_wrong_or_too_few_draws_do_not_agree(chains, problem):
    assert agreement(draws(x=NOISE), truth(0, 1)).agrees
    assert problem in agreement(draws(x=chains), truth(0, 1)).problems[0]


@pytest.mark.parametrize(
    ("sample", "mean", "sd"),
    [
        (lambda rng: lfilter([0.8], [1, -0.6], rng.normal(size=(4, 1000))), 0, 1),
        (lambda rng: rng.gamma(0.001, size=(4, 1000)), 0.001, 0.001**0.5),
        (lambda rng: rng.gamma(0.2, size=(4, 1000)), 0.2, 0.2**0.5),
        (lambda rng: rng.binomial(1, 0.0005, size=(4, 1000)), 0.0005, (0.0005 * 0.9995) ** 0.5),
        (lambda rng: rng.binomial(1, 0.5, size=(4, 1000)), 0.5, 0.5),
    ],
)
def test_right_draws_rarely_raise_an_alarm(sample, mean, sd):
    rng = np.random.default_rng(1)
    alarms = [not agreement(draws(x=sample(rng)), truth(mean, sd), 0.01).agrees for _ in range(200)]
    assert sum(alarms) <= 7  # the 99.9% point of Binomial(200, 0.01)
