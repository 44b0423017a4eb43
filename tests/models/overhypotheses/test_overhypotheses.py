import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import gammaln

import zoo
from tests.helpers import CASES, QUICK, assert_estimates, density, to_simplex_scale
from zoo.families.counts import concentration, new_groups
from zoo.inference.sampler import Gibbs

NAME = "overhypotheses"
PAPER = zoo.get(NAME, alpha_rate=1)
MIXED = np.array([[6, 1, 0], [2, 2, 3], [0, 0, 0], [40, 0, 4]])


def assert_case(path, means, evidence, digits=6):
    fit = zoo.fit(PAPER, path, seed=1, cores=1)
    assert fit.summary()["exact_mean"][list(means)].to_dict() == pytest.approx(means, abs=1e-6)
    assert fit.log_evidence.value == pytest.approx(evidence, abs=10**-digits)
    assert fit.diagnose().converged and fit.check().agrees
    assert_estimates(fit, means, min_ess=1000)
    return fit


def test_pure_and_mixed_bags():
    names = ["alpha", "beta[black]", "theta[21, black]"]
    for file, means, evidence in [
        ("pure-bags.csv", [0.028401, 0.521729, 0.987139], -19.443513),
        ("mixed-bags.csv", [8.407165, 0.503736, 0.560427], -56.803845),
    ]:
        assert_case(CASES / file, dict(zip(names, means, strict=True)), evidence)


def test_dative_verbs(real_data):
    means = {"alpha": 1.534990, "beta[NP]": 0.565284, "theta[give, NP]": 0.846082}
    assert_case(real_data / "counts/dative-verbs.csv", means, -150.704813)


def test_verb_frames_with_theta_averaged(real_data):
    fit = assert_case(real_data / "counts/verb-frames.csv", {"alpha": 2.815139}, -3467.4928, 4)
    theta = fit.summary().query("status == 'averaged'")
    assert len(theta) == 589 * 19
    allowed = stats.t(19).isf(0.0005 / len(theta))
    assert ((theta["mean"] - theta["exact_mean"]).abs() < allowed * theta["mcse"]).all()


def test_rat_tumours_under_the_textbook_hyperprior(real_data):
    model = zoo.get(NAME, hyperprior="textbook")
    fit = zoo.fit(model, real_data / "counts/rat-tumours.csv", seed=1, cores=1)
    exact = fit.summary()["exact_mean"]
    assert exact["log_alpha"] == pytest.approx(2.756, abs=5e-4)
    assert exact["theta[71, tumour]"] == pytest.approx(0.2109, abs=5e-5)
    log_odds = -np.diff(np.log(fit.idata["posterior"]["beta"].values))[..., 0]
    assert abs(log_odds.mean() + 1.784) < 4 * az.mcse(log_odds) + 5e-4
    assert fit.check().agrees and fit.log_evidence is None


@pytest.mark.parametrize(
    "hyperprior", ["exponential(2)", "gamma(3, 2)", "lognormal(1, 2)", "half-cauchy(5)", "textbook"]
)
def test_the_kernel_slices_the_declared_density(hyperprior):
    model = zoo.get(NAME, hyperprior=hyperprior, beta_prior=(0.5, 1, 3))
    data = model.prepare(MIXED)
    logp, kernel = density(model.build(data)), model.kernel_for(data)
    table, sizes, prior = kernel.tables["beta"], MIXED.sum(axis=1), np.array([0.5, 1, 3])
    constant = np.log(3) + gammaln(4.5) - gammaln([0.5, 1, 3]).sum()  # Jacobian and Dirichlet
    log_a, gaps = np.array([0.3, -1.0, 0.8]), []
    for log_a[1] in (-8, -1, 0.5, 4):
        log_alpha = np.logaddexp.reduce(log_a)
        log_beta, alpha = log_a - log_alpha, np.exp(log_alpha)
        declared = logp({"alpha_log__": log_alpha, "beta_simplex__": to_simplex_scale(log_a)})
        sliced = concentration.log_alpha_density(log_alpha, (table, kernel.alpha_prior, log_beta))
        assert sliced + prior @ log_beta + constant == pytest.approx(declared)

        auxiliary = stats.beta.logpdf(0.3, alpha, sizes[sizes > 0]).sum()
        others, decay = np.logaddexp(0.3, 0.8), np.log(-3 * np.log(0.3))
        context = (table, kernel.alpha_prior, 1, others, decay, 1.0, 4.5)
        gaps.append(concentration.log_category_density(log_a[1], context) - declared - auxiliary)
    assert np.ptp(gaps) < 1e-9

    gaps = []
    for odds in (-6.0, -1.0, 2.5):  # the first two categories share a total of 1
        log_a[:2] = -np.logaddexp(0, [-odds, odds])
        point = {
            "alpha_log__": np.logaddexp.reduce(log_a),
            "beta_simplex__": to_simplex_scale(log_a),
        }
        gaps.append(concentration.log_pair_density(odds, (table, prior, 0, 1, 0.0)) - logp(point))
    assert np.ptp(gaps) < 1e-9


@pytest.mark.parametrize(
    "counts", [[[10**9, 3], [4, 9], [0, 2]], [[10**9, 10**9]] * 3, [[0, 0], [0, 0]], [[1, 0, 0]]]
)
def test_extreme_tables(counts):
    assert zoo.fit(NAME, counts, seed=1, cores=1).check().agrees


def test_an_empty_row_and_an_unseen_category_are_kept():
    full, without = zoo.exact(NAME, MIXED), zoo.exact(NAME, MIXED[[0, 1, 3]])
    assert full.log_evidence.value == pytest.approx(without.log_evidence.value)
    means = full.summary()["mean"]
    assert means["theta[3, 1]"] == pytest.approx(means["beta[1]"])
    assert zoo.exact(NAME, [[3, 1, 0]]).summary().loc["beta[3]", "mean"] > 0


def test_the_oracle_refuses_a_large_table_and_an_improper_posterior():
    with pytest.raises(zoo.NoExactAnswer, match="beyond the oracle"):
        zoo.exact(NAME, np.full((5, 5), 10**9))
    with pytest.raises(zoo.InputError, match=r"No group holds two categories.*no proper posterior"):
        zoo.fit(zoo.get(NAME, hyperprior="textbook"), "bags")


def test_an_unknown_category_to_show_is_refused_before_sampling():
    with pytest.raises(zoo.InputError, match="mauve"):
        zoo.get(NAME, show_category="mauve").prepare("bags")


@pytest.mark.parametrize(
    ("source", "given", "kernel_moves"),
    [
        (MIXED, {"alpha": 2.0}, {"beta"}),
        (MIXED, {"alpha": [1.0, 2.0, 3.0, 4.0]}, set()),
        (MIXED, {"beta": [0.2, 0.3, 0.5]}, set()),
        ("shape-bias", {"alpha": [1.0, 2.0, 3.0]}, {"beta"}),
    ],
)
def test_nuts_takes_over_from_a_given_beta_or_an_alpha_for_each_group(source, given, kernel_moves):
    with pm.Model() as built:
        zoo.get(NAME).build(source, **given)
    assert Gibbs(built).kernel_variables.keys() == kernel_moves


def test_many_new_groups_are_each_predicted_as_if_alone(monkeypatch):
    fit = zoo.fit(NAME, MIXED, **QUICK)
    new = [[0, 3, 0], [9, 9, 1], [0, 0, 0], [0, 3, 0], [10**9, 0, 2], [1, 1, 1], [2, 0, 0]]
    alone = np.concatenate([fit.predict([row]).to_numpy() for row in new])
    monkeypatch.setattr(new_groups, "_WEIGHTS_AT_ONCE", 250)
    np.testing.assert_allclose(fit.predict(new), alone, rtol=1e-6, atol=1e-14)


def test_predicting_a_new_group_equals_fitting_it():
    fit = zoo.fit(PAPER, MIXED, seed=1, cores=1)
    predicted = fit.predict([[0, 3, 0]])
    right = zoo.exact(PAPER, [*MIXED, [0, 3, 0]]).summary()["mean"].iloc[-3:].to_numpy()
    assert (abs(predicted["probability"] - right) < 4 * predicted["mcse"]).all()
    assert predicted["mcse"].max() < 0.003

    posterior = fit.idata["posterior"].to_dataset().isel(chain=1, draw=5)
    a = (posterior["alpha"] * posterior["beta"]).values
    right = [stats.dirichlet_multinomial.logpmf(row, a, row.sum()) for row in MIXED]
    stored = fit.idata["log_likelihood"]["counts"].values[1, 5]
    assert stored == pytest.approx(right, abs=1e-10)  # the empty row's 0 is stored untied


def test_the_shape_bias():
    fit = zoo.fit(PAPER, "shape-bias", seed=1, cores=1)

    def choices(probability, exemplar):
        odds = [probability(f"{f}, {exemplar}") / probability(f"{f}, 10") for f in fit.data.blocks]
        return np.array(odds) / sum(odds)

    new = fit.predict("shape-bias-exemplar")["probability"]["blicket"]
    novel = choices(new.get, 9)
    trained = choices(lambda value: fit.summary().loc[f"theta[dax, {value}]", "exact_mean"], 1)
    assert trained[0] > novel[0] > 0.5 > max(novel[1:])
