import numpy as np
import pytest
from scipy import stats

import zoo
from tests.helpers import CASES, density, to_simplex_scale
from zoo.numerics.variates import log_gamma_draws

NAME = "dirichlet-multinomial"


def exact(data, **options):
    return zoo.exact(zoo.get(NAME, **options), data)


def test_marbles():
    answer = exact(CASES / "marbles.csv")
    assert list(answer.summary()["mean"]) == pytest.approx([2 / 13, 5 / 13, 6 / 13])
    assert list(answer.summary()["sd"]) == pytest.approx(stats.dirichlet([2, 5, 6]).var() ** 0.5)
    assert answer.log_evidence.value == pytest.approx(-4.189655, abs=1e-6)
    ordered = exact("marbles", likelihood="categorical")
    assert ordered.log_evidence.value == pytest.approx(-11.328522, abs=1e-6)
    red = answer.findings()["estimates"].loc["red"]
    assert [red["lower"], red["upper"]] == pytest.approx(stats.beta(2, 11).interval(0.95))


@pytest.mark.parametrize(
    ("likelihood", "expected"),
    [
        ("multinomial", {(1, 1, 1): 2 / 9, (2, 7, 1): 0.04, (4, 1, 5): 0.4, (5, 1e-200, 5): 0.5}),
        ("categorical", {(1, 4, 5): 0.05}),
    ],
)
def test_the_declared_likelihood_of_one_red_and_one_blue(likelihood, expected):
    built = zoo.get(NAME, likelihood=likelihood).build([1, 0, 1])
    logp = density(built, built.observed_RVs)
    for weights, right in expected.items():
        point = {"theta_simplex__": to_simplex_scale(np.log(weights))}
        assert np.exp(logp(point)) == pytest.approx(right)
    assert list(exact([1, 0, 1]).findings()["estimates"]["max_likelihood"]) == [0.5, 0, 0.5]


def test_the_kernel_draws_from_the_declared_density_even_where_theta_underflows():
    model = zoo.get(NAME, alpha=0.001)
    data = model.prepare([5, 0, 0])
    logp, kernel = density(model.build(data)), model.kernel_for(data)
    shapes = kernel.posterior_counts(kernel.start(np.random.default_rng(1), 0))
    gaps = []
    for logs in log_gamma_draws(np.random.default_rng(1), np.tile(shapes, (200, 1))):
        logs -= np.logaddexp.reduce(logs)
        gaps.append(logp({"theta_simplex__": to_simplex_scale(logs)}) - logs @ shapes)
    assert np.ptp(gaps) < 1e-8

    fit = zoo.fit(model, data, seed=1, cores=1)
    assert list(fit.summary()["exact_mean"]) == pytest.approx([0.9996, 0.0002, 0.0002], abs=1e-6)
    assert np.isfinite(np.log(fit.idata["posterior"]["theta"])).all()
    assert fit.check().agrees


def test_the_unseen_mass_among_1000_categories():
    counts = np.r_[np.arange(1, 31), np.zeros(970)]
    fit = zoo.fit(zoo.get(NAME, alpha=0.01), counts, seed=1, cores=1)
    unseen = fit.idata["posterior"]["theta"].values[..., 30:].sum(axis=-1)
    right = stats.beta(9.7, 465.3)
    assert abs(unseen.mean() - right.mean()) < 4 * right.std() / unseen.size**0.5
    assert fit.diagnose().converged


@pytest.mark.parametrize("alpha", [1e12, 1e15, 1e18])
def test_huge_priors_keep_their_evidence(alpha):
    assert exact([3, 7], alpha=alpha).log_evidence.value == pytest.approx(-2.143980, abs=1e-6)


def test_a_huge_count_keeps_its_evidence():
    assert exact([10**12, 3]).log_evidence.value == pytest.approx(-np.log(10**12 + 4), abs=1e-9)


def test_three_ways_to_give_a_prior():
    assert exact("marbles", alpha=2).summary().equals(exact("marbles", strength=6).summary())
    by_base = exact("marbles", strength=8, base="1,1,2").summary()
    assert by_base.equals(exact("marbles", alpha=np.array([2, 2, 4])).summary())


def test_the_bayes_factor_and_empty_rows():
    answer = exact([[2, 0], [0, 0], [0, 2]])
    table = answer.findings()["bayes_factor"]
    between = np.exp(zoo.exact("overhypotheses", [[2, 0], [0, 2]]).log_evidence.value)
    assert list(np.exp(table["log_evidence"])) == pytest.approx([1 / 30, 1 / 9, between])
    assert answer.log_evidence.value == pytest.approx(exact([[2, 0], [0, 2]]).log_evidence.value)


@pytest.mark.parametrize("size", [30, 10**9])
def test_the_bayes_factor_finds_rows_that_vary_around_a_mean(size):
    rng = np.random.default_rng(1)
    mean = np.array([0.7, 0.2, 0.05, 0.05])
    for row, theta in enumerate(
        [[mean] * 40, rng.dirichlet([1] * 4, 40), rng.dirichlet(8 * mean, 40)]
    ):
        table = exact(rng.multinomial(size, theta)).findings()["bayes_factor"]
        assert table["probability"].argmax() == row


def test_predictions_and_a_failed_predictive_check(write):
    fit = zoo.fit(NAME, "bags", seed=1, cores=1)
    assert fit.findings()["predictive_checks"].loc["spread of groups", "p"] < 0.01
    assert fit.predict().loc["black", "probability"] == pytest.approx(202 / 403)
    batch = stats.betabinom(10, 202, 201)
    assert list(fit.predict(10).loc["black"]) == pytest.approx([batch.mean(), batch.std()])
    assert fit.predict(write("white,black\n7,3\n"))["probability"].item() == pytest.approx(
        batch.pmf(3)
    )
    with pytest.raises(zoo.InputError, match="no category green"):
        fit.predict({"black": 1, "green": 2})
