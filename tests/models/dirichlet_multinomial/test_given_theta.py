"""The likelihood at a given theta."""

import json

import numpy as np
import pytest

import zoo
from zoo.inference.graph import Graph

NAME = "dirichlet-multinomial"
RED_AND_BLUE = [1, 0, 1]


@pytest.mark.parametrize(
    ("theta", "likelihood", "right"),
    [
        ("1/3,1/3,1/3", "multinomial", 2 / 9),
        ("0.2,0.7,0.1", "multinomial", 0.04),
        ("0.4,0.1,0.5", "multinomial", 0.4),
        ("0.5,0,0.5", "multinomial", 0.5),
        ("0,0.5,0.5", "multinomial", 0),
        ("0.1,0.4,0.5", "categorical", 0.05),
    ],
)
def test_the_evidence_is_the_likelihood_that_the_graph_declares(theta, likelihood, right):
    model = zoo.get(NAME, theta=theta, likelihood=likelihood)
    answer = zoo.exact(model, RED_AND_BLUE)
    assert np.exp(answer.log_evidence.value) == pytest.approx(right)
    draws = {"theta": model.given_theta(answer.data)[None]}
    [declared] = Graph(model, answer.data).log_likelihood(draws).values()
    assert np.exp(declared.sum()) == pytest.approx(right)


def test_a_fit_gives_the_likelihood_and_survives_saving(tmp_path):
    model = zoo.get(NAME, theta="0.5,0,0.5")
    zoo.fit(model, RED_AND_BLUE, seed=1, cores=1).save(tmp_path / "fit.nc")
    fit = zoo.load(tmp_path / "fit.nc")
    assert fit.log_evidence.value == pytest.approx(np.log(0.5))
    assert fit.diagnose().reportable and "is 0.5." in fit.diagnose().answer
    assert list(fit.predict([[2, 0, 0], [1, 1, 0]])["probability"]) == pytest.approx([0.25, 0])
    fit.report(tmp_path / "fit.html")


def test_the_likelihood_of_a_poor_theta_is_reportable():
    fit = zoo.fit(zoo.get(NAME, theta="0.98,0.01,0.01"), [500, 500, 500], seed=1, cores=1)
    assert fit.diagnose().reportable and fit.diagnose().fit_ok is None
    assert "exp(-" in fit.diagnose().answer


def test_compare_takes_several(cli, tmp_path):
    (path := tmp_path / "two.csv").write_text("red,green,blue\n1,0,1\n")
    over = "theta=(1/3,1/3,1/3),(0.5,0,0.5),(0,1,0)"
    shown = cli("compare", NAME, path, "--over", over, "--cores", 1, "--json")
    assert shown.status == 0
    [rows] = (value for value in json.loads(shown.out).values() if isinstance(value, list))
    assert [row["probability"] for row in rows] == pytest.approx([4 / 13, 9 / 13, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"theta": "0.5,0.2,0.1"}, "add up to 1"),
        ({"theta": "0.5,0.5"}, "each of the 3 categories"),
        ({"theta": "1/0,0,0"}, "cannot be"),
        ({"theta": "nan,0,1"}, "cannot be"),
        ({"theta": "0,0.5,0.5"}, "The likelihood is 0"),
        ({"theta": "0.5,0,0.5", "alpha": 2}, "does not apply"),
    ],
)
def test_a_theta_that_cannot_be_used_is_refused(options, message):
    with pytest.raises(zoo.InputError, match=message):
        zoo.fit(zoo.get(NAME, **options), RED_AND_BLUE)
