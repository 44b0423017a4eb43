import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import softmax

import zoo
from tests.helpers import QUICK
from tests.models.kinds.helpers import (
    BAGS,
    PAPER,
    SERIAL,
    communities,
    evidence,
    rand_index,
    two_kinds,
)


def test_solids_are_named_by_shape_and_substances_by_material():
    fit = zoo.fit("kinds", thin=2, **SERIAL)
    tables = fit.findings()
    assert fit.diagnose().reportable and "kinds of 6 and 6 groups" in fit.diagnose().answer
    assert tables["groups"].reset_index().columns.tolist() == ["group", "kind", "certainty"]
    assert tables["groups"]["kind"].tolist() == [1] * 6 + [2] * 6
    alpha = tables["concentrations"]
    assert alpha["upper"][1, "shape"] < 1 < alpha["lower"][1, "material"]
    assert alpha["upper"][2, "material"] < 1 < alpha["lower"][2, "shape"]
    telling = tables["telling_categories"].index.tolist()
    assert telling == [(1, "solidity, solid"), (2, "solidity, non-solid")]
    probability = fit.predict("solids-and-substances-exemplars")["probability"]
    assert (
        probability["blicket", "shape, star"] > 0.7 > 0.4 > probability["blicket", "material, wax"]
    )
    assert probability["stoff", "material, wax"] > 0.7 > 0.4 > probability["stoff", "shape, star"]


@pytest.mark.parametrize("seen", [(0, 0, 0), (3, 0, 0), (30, 25, 0)])
def test_predictions_are_ratios_of_evidences(seen):
    table = two_kinds().predict(
        pd.DataFrame([seen], columns=["red", "green", "blue"]) if any(seen) else None
    )
    logs = [evidence(PAPER, np.vstack([BAGS, seen + one])) for one in np.eye(3, dtype=int)]
    right = softmax(logs + np.log1p(seen))  # less the multinomial coefficients
    assert (abs(table["probability"] - right) < 4 * table["mcse"]).all()
    assert table["mcse"].max() < 0.01
    np.testing.assert_allclose(table.filter(like="kind").sum(axis=1), 1)


def test_the_truncation_grows_and_a_large_beta_is_left_out():
    counts, labels = communities(500, [4] * 6, alpha=3000, depth=20_000)
    sampling = QUICK | {"chains": 1, "tune": 10, "draws": 40}
    fit = zoo.fit(zoo.get("kinds", gamma=0.1, min_truncation=2), counts, **sampling)
    assert fit.idata["posterior"].sizes["component"] > 6 and "beta" not in fit.idata["posterior"]
    assert rand_index(fit.findings()["groups"]["kind"], labels) == 1
    theirs = pm.compute_log_likelihood(
        fit.draws(2),
        model=fit.model.build(fit.data),
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )
    kept = fit.idata["kinds"]["beta"].values.reshape(-1, *fit.idata["kinds"]["beta"].shape[2:])
    drawn, is_empty = fit.draws(len(kept))["posterior"]["beta"].values[0], ~kept.any(axis=-1)
    np.testing.assert_array_equal(drawn[~is_empty], kept[~is_empty])
    assert is_empty.any() and len(np.unique(drawn[is_empty][:, 0])) == is_empty.sum()
    learned = fit.idata["kinds"]["beta_prior"].values.ravel()[np.nonzero(is_empty)[0]]
    ranks = stats.beta(learned, 499 * learned).cdf(drawn[is_empty][:, 0])
    assert stats.kstest(ranks, "uniform").pvalue > 0.001
    ours = fit.idata["log_likelihood"]["counts"]
    np.testing.assert_allclose(theirs["log_likelihood"]["counts"][0, 0], ours[0, 0], rtol=1e-8)


def test_a_truncation_that_binds_fails_the_verdict():
    verdict = zoo.fit(zoo.get("kinds", truncation=2), BAGS, **QUICK).diagnose()
    assert any("give --truncation 4" in problem for problem in verdict.problems)


@pytest.mark.parametrize("counts", [[[3, 1, 0]], [[0, 0, 0], [2, 5, 0], [10**9, 10**9, 1]]])
def test_awkward_tables(counts):
    fit = zoo.fit(zoo.get("kinds", keep_theta=True, show_category="2"), counts, **QUICK)
    assert np.isfinite(fit.summary()["mean"]).all() and "theta" in fit.quantities
    assert all(figure.axes for figure in fit.plot("heat_map", "profiles", "joint").values())
    assert fit.predict()["probability"].sum() == pytest.approx(1)


@pytest.mark.slow
def test_the_twins_converge_to_two_kinds_under_a_flat_prior(real_data):
    model = zoo.get("kinds", transpose=True, beta_prior=1)
    fit = zoo.fit(model, real_data / "counts/twins.csv", seed=1)
    assert fit.diagnose().converged and len(fit.findings()["kinds"]) == 2


@pytest.mark.slow
def test_the_twins_have_four_kinds_under_a_learned_prior(real_data):
    fit = zoo.fit(zoo.get("kinds", transpose=True), real_data / "counts/twins.csv", seed=1)
    assert len(fit.findings()["kinds"]) == 4
