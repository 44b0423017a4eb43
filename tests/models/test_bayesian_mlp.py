import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit

import zoo
from tests.helpers import density
from zoo.models.bayesian_mlp import evidence, network
from zoo.models.bayesian_mlp.network import Examples

NAME = "bayesian-mlp"
TINY = pd.DataFrame({"x": [-1.5, -0.4, 0.1, 0.6, 1.8], "label": list("abbba")})


@pytest.mark.parametrize("hidden", [0, 3])
def test_the_compiled_likelihood_and_its_gradient_are_the_declared_ones(hidden):
    model = zoo.get(NAME, hidden=hidden, target="class")
    data = model.prepare(TINY.assign(**{"class": list("pqrpq")}))
    built, examples = model.build(data), Examples.of(data)
    weights = np.random.default_rng(1).normal(size=network.size(examples, hidden))
    value, gradient = evidence.log_likelihood(examples, hidden, weights)
    point = {f"weights_{hidden}": weights}
    assert density(built)(point) == pytest.approx(value + stats.norm.logpdf(weights).sum())
    assert density(built, gradient=True)(point) == pytest.approx(gradient - weights)


def test_the_oracle_matches_quadrature():
    """With two classes and no hidden layer, only the differences of the weights matter."""
    x, sign = stats.zscore(TINY["x"]), np.where(TINY["label"] == "a", 1, -1)

    def integrand(slope, bias):
        return (
            expit(sign * (slope * x + bias)).prod() * np.exp(-(slope**2 + bias**2) / 4) / 4 / np.pi
        )

    right = np.log(integrate.dblquad(integrand, -12, 12, -12, 12)[0])
    found = zoo.exact(zoo.get(NAME, hidden=0), TINY).log_evidence
    assert abs(found.value - right) < 4 * found.se < 0.02


def test_estimated_evidence_is_right_and_so_is_its_error():
    model = zoo.get(NAME, hidden=2)
    right, examples = zoo.exact(model, TINY).log_evidence, Examples.of(model.prepare(TINY))
    estimates = [evidence.estimate(examples, 2, 1.0, 0.05, [seed]) for seed in range(30)]
    squares = sum(
        (each.value - right.value) ** 2 / (each.se**2 + right.se**2) for each in estimates
    )
    assert 0.001 < stats.chi2(30).cdf(squares) < 0.999
    too_wide = [evidence.estimate(examples, 2, 1.2, 0.05, [seed]).value for seed in range(30)]
    assert abs(np.mean(too_wide) - right.value) > 4 * stats.sem(too_wide)


def test_the_evidence_asks_for_a_hidden_layer_when_no_line_separates_the_classes():
    x = np.linspace(-2, 2, 40)
    bump = pd.DataFrame({"x": x, "label": np.where(abs(x) < 1, "in", "out")})
    fit = zoo.fit(
        zoo.get(NAME, hidden="0,3", effort=0.3),
        bump,
        seed=1,
        cores=1,
        chains=2,
        tune=300,
        draws=300,
    )
    assert fit.findings()["architectures"].loc[3, "probability"] > 0.99
    predicted = fit.predict(pd.DataFrame({"x": [0, 1.9, None]}))
    assert list(predicted["predicted"][:2]) == ["in", "out"] and predicted.iloc[2].isna().all()


def test_the_target_must_be_clear():
    with pytest.raises(zoo.InputError, match="--target"):
        zoo.get(NAME).prepare("penguins")
    data = zoo.get(NAME, target="SPECIES").prepare()
    assert len(data.rows) == 342 and "Left out rows with missing cells: 4, 272" in data.notes[0]
