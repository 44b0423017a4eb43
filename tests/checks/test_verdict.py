"""Whether an answer is reportable, the details below that, and runs that lengthen themselves."""

import dataclasses
import re
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import zoo
from zoo.contract import Schedule
from zoo.inference.sampler import Gibbs
from zoo.models.overhypotheses.model import Overhypotheses
from zoo.models.overhypotheses.summary import CountSummary

RUN = {"seed": 1, "cores": 1}


def groups(alpha, count, size, seed=1):
    rng = np.random.default_rng(seed)
    return rng.multinomial(size, rng.dirichlet(alpha * np.array([0.5, 0.3, 0.2]), count))


@pytest.mark.parametrize(
    ("name", "options", "data", "says"),
    [
        ("overhypotheses", {"alpha_rate": 1}, groups(200, 30, 1000), "call for a larger value"),
        ("dirichlet-multinomial", {"alpha": 50}, [90, 10], "and no --alpha"),
    ],
)
def test_a_prior_that_holds_the_answer_back_fails_and_the_advice_mends_it(
    name, options, data, says
):
    diagnosis = zoo.fit(zoo.get(name, **options), data, **RUN).diagnose()
    assert diagnosis.converged and diagnosis.prior_ok is False and diagnosis.reportable is False
    assert says in str(diagnosis)
    [advised] = re.findall('--hyperprior "(.*?)"', str(diagnosis))
    assert zoo.fit(zoo.get(name, hyperprior=advised), data, **RUN).reportable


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
    assert diagnosis.reportable and diagnosis.prior_ok and "few enough" in str(diagnosis)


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


def test_a_misfit_leads_the_output_and_the_report_and_sets_the_exit_status(cli, tmp_path):
    path = tmp_path / "fit.nc"
    table = tmp_path / "table.csv"
    pd.DataFrame(groups(1, 30, 50), columns=list("abc")).to_csv(table, index=False)
    flags = ["fit", "dirichlet-multinomial", table, "--seed=1", "--cores=1", "--out", path]
    keys = "reportable", "converged", "prior_ok", "fit_ok"
    assert list(map(cli(*flags, "--json").json.get, keys)) == [False, True, True, False]
    status, out, _ = cli("diagnose", path)
    assert status == 1 and out.startswith("This answer is not reportable")
    page = zoo.load(path)._repr_html_()
    for text in (out, page):
        order = [
            text.index(part) for part in ("reportable", "too narrow", "likeliest", "Converged")
        ]
        assert order == sorted(order)


def test_a_misfit_that_is_sure_but_small_is_a_note():
    diagnosis = zoo.fit("dirichlet-multinomial", groups(300, 3000, 50), **RUN).diagnose()
    assert diagnosis.reportable and diagnosis.fit_ok
    assert "not so as to bear on the answer" in str(diagnosis)


def test_a_divergence_makes_a_fit_unreportable():
    fit = zoo.fit("dirichlet-multinomial", **RUN)
    fit.idata["sample_stats"] = xr.Dataset({"diverging": (("chain", "draw"), np.eye(4, 1000) > 0)})
    diagnosis = dataclasses.replace(fit).diagnose()
    assert diagnosis.reportable is False and "diverged in 4 draws" in diagnosis.problems[0]


def test_one_chain_cannot_tell():
    assert zoo.fit("overhypotheses", chains=1, **RUN).reportable is None


def test_groups_of_two_kinds_fail_the_predictive_checks():
    counts = np.vstack([groups(0.02, 40, 50), groups(500, 40, 50)])
    assert zoo.fit("overhypotheses", counts, **RUN).diagnose().fit_ok is False


def test_a_run_of_no_given_length_carries_its_chains_on(monkeypatch):
    monkeypatch.setattr(Overhypotheses, "schedule", lambda *_: Schedule(50, first_draws=60))
    start = Mock(side_effect=Gibbs.start_abreast)
    monkeypatch.setattr(Gibbs, "start_abreast", lambda *args: start(*args))
    fit = zoo.fit("overhypotheses", "shape-bias", **RUN)
    assert fit.reportable and fit.settings.draws > 60 and start.call_count == 4
    asked_for = zoo.fit("overhypotheses", "shape-bias", **RUN, draws=fit.settings.draws)
    xr.testing.assert_equal(fit.idata, asked_for.idata)
    assert zoo.fit("overhypotheses", "shape-bias", tune=5, **RUN).settings.draws == 1000
    assert zoo.fit("overhypotheses", "shape-bias", max_minutes=1e-6, **RUN).settings.draws == 60


def test_a_nuisance_neither_fails_a_fit_nor_lengthens_it(monkeypatch):
    quantities = Overhypotheses.quantities

    def with_a_stuck_one(self, data, idata):
        usual = quantities(self, data, idata)
        return usual.assign(stuck=usual["chain"] + np.tanh(usual["alpha"]) / 10)

    monkeypatch.setattr(Overhypotheses, "quantities", with_a_stuck_one)
    assert zoo.fit("overhypotheses", **RUN).reportable is False
    monkeypatch.setattr(CountSummary, "reported", lambda _, draws: draws.drop_vars("stuck"))
    fit = zoo.fit("overhypotheses", **RUN)
    assert fit.reportable and not fit.diagnose().converged and fit.settings.draws == 1000


def test_the_advised_length_is_enough():
    short = zoo.fit("overhypotheses", "shape-bias", draws=40, thin=1, **RUN).diagnose()
    lengths = {name: int(n) for name, n in re.findall(r"--(tune|draws|thin) (\d+)", str(short))}
    assert short.reportable is False and len(lengths) == 3
    assert zoo.fit("overhypotheses", "shape-bias", **lengths, **RUN).reportable
