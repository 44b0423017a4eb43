"""The verdict's questions about the prior and the fit, and runs that lengthen themselves."""

import numpy as np
import pytest
import xarray as xr

import zoo
from zoo.contract import Schedule
from zoo.models.overhypotheses.model import Overhypotheses

RUN = {"seed": 1, "cores": 1}


def groups(alpha, count, size, seed=1):
    rng = np.random.default_rng(seed)
    return rng.multinomial(size, rng.dirichlet(alpha * np.array([0.5, 0.3, 0.2]), count))


def test_a_prior_that_holds_the_answer_back_fails_and_is_named():
    diagnosis = zoo.fit(
        zoo.get("overhypotheses", alpha_rate=1), groups(200, 30, 1000), **RUN
    ).diagnose()
    assert diagnosis.converged and diagnosis.prior_ok is False and not diagnosis.passes
    assert '--hyperprior "alpha=' in str(diagnosis)
    diagnosis = zoo.fit(zoo.get("dirichlet-multinomial", alpha=50), [90, 10], **RUN).diagnose()
    assert diagnosis.prior_ok is False and "Change --alpha." in str(diagnosis)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("dirichlet-multinomial", [2, 0, 1]),
        ("overhypotheses", [[1, 0], [1, 1]]),
        ("overhypotheses", "bags"),
    ],
)
def test_a_prior_that_matters_because_data_are_few_is_a_note(name, data):
    diagnosis = zoo.fit(name, data, **RUN).diagnose()
    assert diagnosis.passes and diagnosis.prior_ok and "few enough" in str(diagnosis)


def test_the_default_prior_covers_a_concentration_of_200():
    fit = zoo.fit("overhypotheses", groups(200, 30, 1000), **RUN)
    assert fit.summary().loc["alpha", "lower"] < 200 < fit.summary().loc["alpha", "upper"]
    assert fit.diagnose().prior_ok and fit.diagnose().fit_ok


def test_identical_groups_predict_a_new_one_tightly(cli, tmp_path):
    fit = zoo.fit("overhypotheses", [[500_000, 500_000]] * 20, out=tmp_path / "fit.nc", **RUN)
    assert list(fit.predict().iloc[0][["probability", "sd"]]) == pytest.approx([0.5, 0], abs=1e-3)
    first = cli("predict", tmp_path / "fit.nc", 100, "--json").json["predictions"][0]
    assert first["expected"] == pytest.approx(50, abs=0.1) and first["sd"] == pytest.approx(
        5, abs=0.1
    )
    assert (first["lower"], first["upper"]) == (40, 60)  # those of Binomial(100, 0.5)


def test_a_model_that_misses_the_data_fails_in_json_and_in_print(cli):
    flags = ["fit", "dirichlet-multinomial", "bags", "--seed=1", "--cores=1"]
    found = cli(*flags, "--json").json
    assert (found["converged"], found["prior_ok"], found["fit_ok"]) == (True, True, False)
    out = cli(*flags).out
    order = [
        out.index(text)
        for text in ("Converged", "The prior", "DOES NOT DESCRIBE", "likeliest", "Posterior")
    ]
    assert order == sorted(order)


def test_groups_of_two_kinds_fail_the_predictive_checks():
    counts = np.vstack([groups(0.02, 40, 50), groups(500, 40, 50)])
    assert zoo.fit("overhypotheses", counts, **RUN).diagnose().fit_ok is False


def test_a_run_of_no_given_length_goes_on_while_that_helps(monkeypatch):
    monkeypatch.setattr(Overhypotheses, "schedule", lambda *_: Schedule(5, 150, 1))
    fit = zoo.fit("overhypotheses", "shape-bias", **RUN)
    assert fit.settings.thin > 1 and fit.settings.tune == 5 * fit.settings.thin
    lengths = {name: getattr(fit.settings, name) for name in ("tune", "thin")}
    xr.testing.assert_equal(
        fit.idata, zoo.fit("overhypotheses", "shape-bias", **RUN, **lengths).idata
    )
    assert zoo.fit("overhypotheses", "shape-bias", tune=5, **RUN).settings.thin == 1
    assert zoo.fit("overhypotheses", "shape-bias", max_minutes=1e-6, **RUN).settings.thin == 1
