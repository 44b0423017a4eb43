import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, xlogy

import zoo
from tests.helpers import CASES, QUICK, assert_estimates, density
from zoo.models.dp_mixture import clusters, crp, partition, sticks
from zoo.models.dp_mixture.components import level_ids

NAME = "dp-mixture"
EIGHT = {"alpha": 1, "prior_mean": 0, "prior_kappa": 0.1, "prior_df": 3, "prior_scale": 1}
TANGLED = pd.DataFrame(
    {
        "x": [0.1, None, 2.0, 2.5, None],
        "y": [1.0, 0.5, None, -1.0, None],
        "z": [None, 0.3, None, 0.8, None],
        "kind": ["a", "b", "b", None, "c"],
    }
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


def test_the_declared_density_with_any_pattern_of_missing_cells():
    model = zoo.get(NAME, truncation=3, prior_df=6, prior_kappa=0.5)
    data = model.prepare(TANGLED)
    built, kernel, rng = model.build(data), model.kernel(data), np.random.default_rng(1)
    variables = zoo.simulate(model, data, seed=1).variables
    components = kernel.given_parameters(variables, rng)[0]
    drawn = components.to_variables(kernel.groups, 0.5) | {"alpha": np.log(variables["alpha"])}
    point = {built.rvs_to_values[v].name: drawn[v.name] for v in built.free_RVs}
    declared = density(built, built.observed_RVs, sum=False)(point)[0]

    (means, roots), unit = components.moments(), np.sqrt(kernel.priors.scale)
    right = np.tile(components.log_weights, (5, 1))
    for row, k in np.ndindex(right.shape):
        if (seen := ~np.isnan(data.values[row])).any():
            covariance = (roots[k].T @ roots[k] * np.outer(unit, unit))[np.ix_(seen, seen)]
            centre = (data.centres + unit * means[k])[seen]
            right[row, k] += stats.multivariate_normal(centre, covariance).logpdf(
                data.values[row, seen]
            )
        right[row, k] += components.log_levels[k, data.codes[row, 0]] * (data.codes[row, 0] >= 0)
    assert declared == pytest.approx(logsumexp(right, axis=1))
    ours = components.given(kernel.priors.standardised(data), level_ids(data)).log_joint
    assert ours + kernel.priors.log_jacobians(data)[:, None] == pytest.approx(right)


def test_the_kernels_collapsed_density_sums_to_the_oracles_evidence():
    model = zoo.get(NAME, alpha=1.7, truncation=3)
    data = model.prepare(
        pd.DataFrame({"x": [0, 1, 5, 2.0], "y": [3, 1, 2, 0.0], "c": list("aabc")})
    )
    kernel, terms = model.kernel(data), []
    for z in map(np.array, itertools.product(range(3), repeat=4)):
        found = clusters.build(kernel.rows, kernel.values, z, 3)
        fit = sum(clusters.log_marginal(kernel.rows, found, k) for k in range(3))
        terms.append(fit + sticks.log_prior(found.sizes, np.arange(3), 1.7))
    evidence = logsumexp(terms) + kernel.priors.log_jacobians(data).sum()
    assert evidence == pytest.approx(zoo.exact(model, data).log_evidence.value)


def test_twelve_rows_at_the_default_truncation_with_alpha_learned():
    data = zoo.get(NAME).prepare().select(np.arange(0, 340, 29))
    assert len(data.rows) == 12
    assert zoo.fit(NAME, data, seed=1, cores=1).check().agrees


@pytest.mark.parametrize(
    "name",
    [
        "galaxies",
        "old-faithful",
        "penguins",
        pytest.param("mixture/house-votes.csv", marks=pytest.mark.slow),
    ],
)
def test_default_fits_converge(name, request):
    is_file = name.endswith(".csv")
    source = request.getfixturevalue("real_data") / name if is_file else name
    fit = zoo.fit(zoo.get(NAME, ignore=["Class"] if is_file else None), source, seed=1)
    assert fit.diagnose().converged, fit.diagnose()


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
    x = np.repeat([1.0, 2, 3, 7, 9], 8)
    frame = pd.DataFrame({"x": x, "flat": 5.0, "again": x, "inches": x * 2.54})
    fit = zoo.fit(NAME, frame, **QUICK)
    assert fit.data.numeric == ("x",)
    assert [note.split("'")[1] for note in fit.data.notes] == ["flat", "again", "inches"]
    kept = zoo.fit(zoo.get(NAME, columns=list(frame)), frame, **QUICK)
    assert np.isfinite(kept.predict()["log_density"]).all()


def test_extreme_concentrations():
    model = zoo.get(NAME, alpha=0.05, truncation=30)
    data = model.prepare(CASES / "eight-points.csv")
    built, kernel, rng = model.build(data), model.kernel(data), np.random.default_rng(1)
    logp, state = density(built), kernel.start(rng, 0)
    for _ in range(50):
        drawn = kernel.draw(state, rng, ["v"])
        assert np.isfinite(
            logp({built.rvs_to_values[v].name: drawn[v.name] for v in built.free_RVs})
        )
    tight = zoo.fit(zoo.get(NAME, alpha=10, truncation=5), data, seed=1, cores=1)
    assert "--truncation" in tight.diagnose().problems[0]
    assert tight.check().agrees


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_the_best_partition_beats_every_draw_it_started_from(seed):
    draws = np.random.default_rng(seed).integers(3, size=(6, 7))

    def loss(labels):
        tables = [pd.crosstab(labels, z).to_numpy() for z in draws]
        return sum(xlogy(t.sum(1), t.sum(1)).sum() - 2 * xlogy(t, t).sum() for t in tables)

    best, certainty = partition.best_partition(draws)
    assert loss(best) <= min(map(loss, draws)) + 1e-9
    assert ((certainty >= 0) & (certainty <= 1)).all()
