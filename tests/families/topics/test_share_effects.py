"""The regression of proportions that are given, so that no sampler is involved."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import zoo
from zoo.families.regression.observed import observed_means
from zoo.families.topics.summaries.scatter import Proportions
from zoo.families.topics.summaries.share_effects import ShareEffects
from zoo.families.topics.summaries.share_regression import ShareRegression


def design_of(formula, **columns):
    model = zoo.get("overhypotheses", covariates=formula)
    return model.reader.design(model.prepare(pd.DataFrame(columns).assign(moss=1, fern=2)))


def effects_of(design, *by_chain, groupings=()):
    """Each of `by_chain` is the first of two topics' proportions, in all of a chain's draws."""
    thetas = [np.column_stack([first, 1 - first]) for first in by_chain]
    draws = [Proportions(chain, theta, 0 * theta) for chain, theta in enumerate(thetas)] * 2
    matrix = design.matrix[design.row_of]
    regression = ShareRegression(matrix, np.mean(thetas, axis=0), draws, groupings)
    return ShareEffects(design, regression, pd.Index([1, 2], name="topic"))


def first_effect(design, *by_chain, **options):
    return effects_of(design, *by_chain, **options).on_shares().query("topic == 1").iloc[0]


def bursts(rng, probability):
    return 0.001 + rng.beta(8, 2, len(probability)) * (rng.random(len(probability)) < probability)


IS_B = np.arange(120) >= 60
ARMS = design_of("arm", arm=np.where(IS_B, "b", "a"))
DAY = np.arange(365.0)
DAYS = design_of("spline(day, 8)", day=DAY)


def test_two_arms_get_the_t_interval_of_their_means():
    share = np.random.default_rng(1).beta(2, np.where(IS_B, 2, 3))
    effect = first_effect(ARMS, share)
    interval = stats.ttest_ind(share[IS_B], share[~IS_B]).confidence_interval()
    assert (effect["lower"], effect["upper"]) == pytest.approx(interval, abs=0.002)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.floats(-3, 2), st.floats(-3, 2))
def test_each_level_gets_its_documents_mean_however_they_are_spread(seed, log_a, log_b):
    share = np.random.default_rng(seed).beta(10 ** np.where(IS_B, log_b, log_a), 1)
    shares = effects_of(ARMS, share).expected_shares.query("topic == 1")
    np.testing.assert_allclose(shares["mean"], [share[~IS_B].mean(), share[IS_B].mean()], atol=2e-3)
    assert shares["mean"].between(shares["lower"], shares["upper"]).all()
    assert shares["lower"].min() >= 0 and shares["upper"].max() <= 1


def test_chains_that_disagree_widen_the_interval_as_students_t_does():
    gaps = np.array([0.1, 0.2, 0.3, 0.4])
    effect = first_effect(ARMS, *(0.3 + gap * IS_B for gap in gaps))
    # That is the interval for a fifth chain's gap.
    margin = stats.t(3).isf(0.025) * gaps.std(ddof=1) * np.sqrt(1 + 1 / 4)
    assert effect["mean"] == pytest.approx(0.25, abs=0.002)
    assert effect["upper"] - effect["mean"] == pytest.approx(margin, rel=0.03)


@pytest.mark.slow
def test_a_few_sources_make_no_false_effect_unless_they_are_ignored():
    rng = np.random.default_rng(1)
    source = np.arange(120) // 20
    false_effects = np.zeros(2, int)
    for _ in range(150):
        mean = expit(rng.normal(0, 0.7, 6))[source]
        share = rng.beta(4 * mean, 4 * (1 - mean))
        effects = first_effect(ARMS, share, groupings=[source]), first_effect(ARMS, share)
        false_effects += [effect["lower"] * effect["upper"] > 0 for effect in effects]
    allowed = stats.binom(150, 0.05).isf(0.005)
    assert 0 < false_effects[0] <= allowed < false_effects[1] / 3


def test_a_spike_is_summed_up_by_its_range_and_its_peak():
    probability = 0.05 + 0.75 * np.exp(-(((DAY - 180) / 45) ** 2))
    effect = first_effect(DAYS, bursts(np.random.default_rng(1), probability))
    assert effect.name == "range over day"
    assert 0.25 < effect["lower"] < 0.8 * 0.75 < effect["upper"]
    assert abs(effect["peak"] - 180) < 20 and abs(effect["trough"] - 180) > 60


def test_a_flat_curve_has_no_clear_range():
    rng = np.random.default_rng(1)
    lowers = [first_effect(DAYS, bursts(rng, np.full(365, 0.2)))["lower"] for _ in range(20)]
    assert np.count_nonzero(lowers) <= stats.binom(20, 0.05).isf(0.005)


def test_only_an_effect_on_the_named_topics_shows():
    noise = np.resize([-0.1, 0.1], 120)
    effects = effects_of(ARMS, 0.3 + 0.2 * IS_B + noise)
    assert effects.terms_that_show(np.array([1])) == ["arm"]
    assert effects.terms_that_show(np.array([])) == []
    assert effects_of(ARMS, 0.3 + noise).terms_that_show(np.array([1, 2])) == []


def test_bins_have_their_rows_means_and_keep_equal_numbers_together():
    shares = pd.DataFrame({1: DAY / 365}).rename_axis(columns="topic")
    means = observed_means(DAYS, shares)
    assert len(means) == 24
    np.testing.assert_allclose(means["mean"], means["value"] / 365)
    doses = observed_means(design_of("dose", dose=DAY // 100), shares)
    np.testing.assert_allclose(doses["mean"], shares[1].groupby(DAY // 100).mean())
