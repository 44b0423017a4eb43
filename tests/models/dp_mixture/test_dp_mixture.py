import itertools

import numpy as np
import pandas as pd
import pytensor
import pytest
from scipy import integrate, stats
from scipy.special import logsumexp

import zoo
from tests.helpers import CASES, QUICK, assert_estimates, density
from zoo.checks.calibration import joint_z_scores
from zoo.families.mixtures.components import Components
from zoo.families.partitions import sticks
from zoo.inference.graph import Graph
from zoo.models.dp_mixture import crp

NAME = "dp-mixture"
EIGHT = {"alpha": 1, "prior_mean": 0, "prior_kappa": 0.1, "prior_df": 3, "prior_scale": 1}
# Every kind of column, with missing cells in no order.
TANGLED = pd.DataFrame(
    {
        "x": [0.1, None, 2.0, 2.5, None, 0.1, 1.7],
        "y": [1.0, 0.5, None, -1.0, None, 0.2, -0.4],
        "z": [None, 0.3, None, 0.8, None, 1.9, 1.1],
        "visits": [0, 3, 20, None, 1, 2, 0],
        "stars": [1, 5, 5, 1, None, 1, 1],
        "kind": ["a", "b", "b", None, "c", "a", "b"],
    }
)
COMPLETE = (
    TANGLED.drop(columns="z")
    .iloc[[0, 5, 6, 0, 6, 5]]
    .assign(x=[0.1, 0.4, 2.0, 2.5, 1.2, -1], y=[1, 0.5, 0.7, -1, 0, 3], stars=[1, 5, 5, 1, 1, 5])
    .reset_index(drop=True)
)


@pytest.mark.parametrize(
    ("truncation", "means", "evidence"),
    [
        (
            None,
            {"n_clusters": 3.253014, "together[1, 2]": 0.781963, "together[1, 4]": 0.152706},
            -16.881984,
        ),
        (3, {"n_clusters": 2.712937}, -16.901126),
    ],
)
def test_eight_points(truncation, means, evidence):
    model = zoo.get(NAME, truncation=truncation, **EIGHT)
    fit = zoo.fit(model, CASES / "eight-points.csv", seed=1, cores=1)
    assert fit.summary()["exact_mean"][list(means)].to_dict() == pytest.approx(means, abs=1e-6)
    assert fit.log_evidence.value == pytest.approx(evidence, abs=1e-6)
    assert_estimates(fit, means)
    assert fit.check().agrees
    if truncation is None:
        three = zoo.exact(model, fit.data).findings()["n_clusters"].loc[3, "probability"]
        assert three == pytest.approx(0.506446, abs=1e-6)
        assert fit.diagnose().converged
        together = model.co_clustering(fit.idata)
        assert abs(together.loc["1", "2"] - 0.781963) < 4 * (0.78 * 0.22 / 1000) ** 0.5


def test_six_items_as_the_rational_model(write):
    fit = zoo.fit(zoo.get(NAME, alpha=7 / 3), CASES / "six-items.csv", seed=1, cores=1)
    assert fit.summary().loc["n_clusters", "exact_mean"] == pytest.approx(4.058873, abs=1e-6)
    assert fit.log_evidence.value == pytest.approx(-21.925444, abs=1e-6)
    predicted = fit.predict(write("f1,f2,f3,f4\nyes,yes,yes,yes\nno,yes,no,yes\nno,no,no,no\n"))
    right = [0.556313, 0.510400, 0.425381]
    assert list(predicted["exact_P(label=yes)"]) == pytest.approx(right, abs=1e-6)
    # A probability's sd is at most 0.5, and 1,000 independent draws are kept.
    assert list(predicted["P(label=yes)"]) == pytest.approx(right, abs=4 * 0.5 / 1000**0.5)
    assert (
        abs(predicted["log_density"] - predicted["exact_log_density"]) < 4 * predicted["mcse"]
    ).all()
    assert predicted.filter(regex="^cluster_|new_").sum(axis=1).to_numpy() == pytest.approx(1)


def test_the_restaurant_process():
    assert crp.expected_clusters(100, 1) == pytest.approx(5.187378, abs=1e-6)
    assert crp.seating_probabilities([3, 1], 2) == pytest.approx([3 / 6, 1 / 6, 2 / 6])
    rng = np.random.default_rng(1)
    counts = [crp.simulate(100, 1, rng).max() + 1 for _ in range(2000)]
    assert abs(np.mean(counts) - 5.187378) < 4 * stats.sem(counts)
    fit = zoo.fit(zoo.get(NAME, alpha=1), pd.DataFrame({"same": ["a"] * 100}), seed=1, cores=1)
    assert_estimates(fit, {"n_clusters": 5.187378})


def test_the_declared_density_is_scipys():
    graph = Graph(model := zoo.get(NAME, truncation=3, counts="visits"), model.prepare(TANGLED))
    data, at = graph.data, graph.simulate(np.random.default_rng(1))[0]
    assert data.likelihoods == ("normal", "normal", "normal", "count", "ordinal")
    np.testing.assert_array_equal(graph.observed["rows"][:, :5], TANGLED.iloc[:, :5])
    draws = {name: value[None] for name, value in at.items()}

    weights = np.append(at["v"], 1) * np.append(1, np.cumprod(1 - at["v"]))
    right = np.tile(np.log(weights), (7, 1))
    for row, k in np.ndindex(right.shape):
        x, visits = data.measurements.values[row], TANGLED["visits"][row]
        if (seen := ~np.isnan(x)).any():
            normal = stats.multivariate_normal(
                at["mu"][k, seen], at["Sigma"][k][np.ix_(seen, seen)]
            )
            right[row, k] += normal.logpdf(x[seen])
        if not np.isnan(visits):
            right[row, k] += stats.nbinom(at["dispersion"][0], 1 - at["q"][k, 0]).logpmf(visits)
        for name in (f"stars={TANGLED['stars'][row]:.0f}", f"kind={TANGLED['kind'][row]}"):
            if name in data.coords["level"]:
                right[row, k] += np.log(at["p"][k, data.coords["level"].index(name)])
    assert graph.log_likelihood(draws)["rows"][0] == pytest.approx(logsumexp(right, axis=1))
    assert Components.from_variables(data, at).log_joint(data) == pytest.approx(right)

    prior, wishart = (
        graph.log_prior(draws),
        stats.invwishart(float(at["prior_df"]), np.diag(at["prior_scale"])),
    )
    for k, (mu, sigma) in enumerate(zip(at["mu"], at["Sigma"], strict=True)):
        assert prior["Sigma"][0, k] == pytest.approx(wishart.logpdf(sigma))
        normal = stats.multivariate_normal(at["prior_mean"], sigma / at["prior_kappa"])
        assert prior["mu"][0, k] == pytest.approx(normal.logpdf(mu))


@pytest.mark.slow
def test_the_declared_gradient():
    built, rng = (
        zoo.get(NAME, truncation=3, counts="visits").build(TANGLED),
        np.random.default_rng(1),
    )
    logp, slope = density(built), density(built, gradient=True)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        point = {k: v + rng.normal(0, 0.3, v.shape) for k, v in built.initial_point().items()}
    point = {value.name: np.asarray(point[value.name]) for value in built.value_vars}
    slopes = np.split(slope(point), np.cumsum([value.size for value in point.values()]))
    for (name, value), own in zip(point.items(), slopes, strict=False):
        step = 1e-6 * rng.normal(size=value.shape)
        rise = logp(point | {name: np.asarray(value + step)}) - logp(
            point | {name: np.asarray(value - step)}
        )
        assert rise / 2 == pytest.approx(own @ step.ravel(), rel=1e-4), name


@pytest.mark.parametrize("components", [{"truncation": 2}, {"clusters": 2}])
def test_the_collapsed_densities_sum_to_the_oracles_evidence(components):
    """The kernel's own, and that which NUTS moves hyperparameters by, which lacks a term in z."""
    constants = []
    for a, b in [(1.7, 0.4), (0.3, 2.5)]:
        fixed = dict.fromkeys(["alpha", "prior_kappa", "dispersion", "prior_mean"], a)
        fixed |= dict.fromkeys(["rating_prior", "feature_prior", "prior_scale"], b)
        model = zoo.get(NAME, prior_df=3 + a, **fixed, **components)
        data = zoo.get(NAME, counts="visits").prepare(COMPLETE)
        kernel = model.kernel_for(data)
        state = kernel.start(np.random.default_rng(1), 0)
        inputs = {
            k: pytensor.tensor.constant(v).type(k) for k, v in kernel.statistics(state).items()
        }
        marginal = kernel.log_marginal(kernel.priors.fixed, inputs)
        marginal = pytensor.function([*inputs.values()], marginal, mode="FAST_COMPILE")
        ours, theirs = [], []
        for z in map(np.array, itertools.product(range(2), repeat=6)):
            state["z"] = z
            prior = sticks.log_prior(np.bincount(z, minlength=2), np.arange(2), a, kernel.finite)
            ours.append(kernel.record(state, np.random.default_rng(1))["partition_fit"] + prior)
            theirs.append(marginal(**kernel.statistics(state)))
        evidence = zoo.exact(model, data).log_evidence.value
        left_out = 6 * np.log(b)
        assert logsumexp(ours) - left_out == pytest.approx(evidence)
        constants.append(np.array(theirs) - ours + left_out)
    assert constants[0] == pytest.approx(constants[1])


def test_the_oracles_estimate_is_within_its_error_of_quadrature():
    def exact(**options):
        return zoo.exact(zoo.get(NAME, **EIGHT | options), CASES / "eight-points.csv")

    logs = np.linspace(-14, 2, 81)
    answers = [exact(prior_kappa=max(kappa, 1e-6)) for kappa in np.exp(logs)]
    weights = stats.gamma(2, scale=0.1).pdf(np.exp(logs)) * np.exp(logs)
    weights *= np.exp([answer.log_evidence.value for answer in answers])
    means = [answer.summary().loc["n_clusters", "mean"] for answer in answers]
    found = exact(prior_kappa=None, hyperprior="kappa=gamma(2, 10)")
    assert 0 < found.log_evidence.se < 0.01
    gap = found.log_evidence.value - np.log(integrate.trapezoid(weights, logs))
    assert abs(gap) < 4 * found.log_evidence.se
    mean = found.summary().loc["n_clusters", "mean"]
    assert mean == pytest.approx(np.average(means, weights=weights), abs=2e-3)


@pytest.mark.parametrize(
    "table", ["every kind", pytest.param("penguins", marks=[pytest.mark.slow, pytest.mark.oracle])]
)
def test_the_defaults_agree_with_the_oracle(table):
    model = zoo.get(NAME, counts="visits" if table == "every kind" else None)
    data = model.prepare().select(range(0, 340, 29)) if table == "penguins" else COMPLETE
    fit = zoo.fit(model, data, seed=1, cores=1, draws=500)
    assert fit.check().agrees, fit.check()


def test_sweeps_keep_the_joint_distribution_of_every_hyperparameter():
    """Geweke's test, with wide priors replaced so that seven rows can move each of them."""
    priors = ["kappa=gamma(2, 4)", "df=gamma(8, 1)", "scale=gamma(3, 1)", "mean=normal(0, 2)"]
    model = zoo.get(
        NAME, truncation=4, counts="visits", hyperprior=[*priors, "dispersion=gamma(3, 1)"]
    )
    graph, rng, pairs = Graph(model, model.prepare(TANGLED)), np.random.default_rng(1), []
    priors = model.priors(graph.data)
    for _ in range(1000):
        truth, observed = graph.simulate(rng)
        kernel = model.kernel_for(model.with_observations(graph.data, observed), priors)
        kernel.condition(state := kernel.start(rng, 0), truth, rng)
        kernel.sweep(state, rng, 20)
        both = truth, kernel.draw(state, rng, graph.free)
        pairs.append([np.concatenate([x[name].ravel()[:3] for name in graph.free]) for x in both])
    scores = joint_z_scores(np.array(pairs))
    assert abs(scores).max() < stats.norm.isf(0.001 / 2 / scores.size)


@pytest.mark.slow
@pytest.mark.oracle
def test_nuts_can_update_every_hyperparameter_beside_the_kernel():
    """None of these priors is one that the kernel compiles."""
    names = ["alpha", "kappa", "scale", "dispersion", "rating_prior", "feature_prior"]
    priors = [*(f"{name}=inverse-gamma(6, 6)" for name in names), "df=inverse-gamma(9, 50)"]
    priors.append("mean=half-normal(1)")
    model = zoo.get(NAME, truncation=4, counts="visits", hyperprior=priors)
    fit = zoo.fit(model, COMPLETE, seed=1, cores=1, thin=2, tune=300, draws=600)
    assert fit.check().agrees, fit.check()
    assert set(fit.draws(5)["posterior"]) >= {"prior_mean", "feature_prior", "q", "p", "Sigma"}


@pytest.mark.parametrize(
    "name",
    [
        "galaxies",
        pytest.param("old-faithful", marks=pytest.mark.slow),
        pytest.param("penguins", marks=pytest.mark.slow),
        pytest.param("mixture/house-votes.csv", marks=pytest.mark.slow),
    ],
)
def test_default_fits_converge(name, request):
    is_file = name.endswith(".csv")
    source = request.getfixturevalue("real_data") / name if is_file else name
    fit = zoo.fit(zoo.get(NAME, ignore=["Class"] if is_file else None), source, seed=1)
    assert fit.diagnose().converged and fit.diagnose().prior_ok, fit.diagnose()


def test_the_partition_does_not_depend_on_the_units():
    rng = np.random.default_rng(1)
    points = rng.normal(size=(40, 2)) + np.repeat([[0], [12]], 20, axis=0)
    for unit in (1e-6, 1, 1e6):
        fit = zoo.fit(NAME, points * unit, **QUICK)
        assert list(fit.findings()["rows"]["cluster"]) == [1] * 20 + [2] * 20
    new = fit.predict(np.array([[12e6, np.nan], [1e8, -1e8]]))
    assert new["cluster_2"].iloc[0] > 0.95 and new["new_cluster"].iloc[1] > 0.5
    assert abs(new["mean[2]"].iloc[0] - 12e6) < 2 * new["sd[2]"].iloc[0]
    curve = fit.findings()["density"].loc["1"]
    assert np.trapezoid(curve["density"], curve["value"]) == pytest.approx(1, abs=0.03)


def test_duplicate_rows_and_redundant_columns():
    x = np.tile([1.0, 2, 3, 7, 9], 8)
    frame = pd.DataFrame({"x": x, "flat": 5.0, "again": x, "inches": x * 2.54})
    fit = zoo.fit(NAME, frame, **QUICK)
    assert fit.data.numeric == ("x",)
    assert [note.split("'")[1] for note in fit.data.notes] == ["flat", "again", "inches", "x"]
    frame["x"] += np.random.default_rng(1).normal(0, 0.1, 40)
    frame["again"] = frame["x"]
    kept = zoo.fit(zoo.get(NAME, columns=list(frame)), frame, **QUICK)
    assert np.isfinite(kept.predict()["log_density"]).all()


def test_extreme_concentrations():
    model = zoo.get(NAME, alpha=0.05, truncation=30)
    data = model.prepare(CASES / "eight-points.csv")
    short = zoo.fit(model, data, **QUICK)
    for group in ("log_likelihood", "log_prior"):
        assert all(np.isfinite(values).all() for values in short.idata[group].values())
    tight = zoo.fit(zoo.get(NAME, alpha=10, truncation=5), data, seed=1, cores=1)
    assert "--truncation" in tight.diagnose().problems[0]
    assert tight.check().agrees


def test_nuts_has_a_gradient_where_a_break_rounds_to_one():
    """Under a small alpha most breaks do, so without it that tail of alpha would be cut off."""
    built = zoo.get(NAME, truncation=3, alpha=0.01).build("six-items")
    point = built.initial_point() | {"v_logodds__": np.array([50.0, 600.0])}
    gradient = density(built, [built["v"]], gradient=True)(point)
    assert gradient == pytest.approx([-0.01, -0.01])
