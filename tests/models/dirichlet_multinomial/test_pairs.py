import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import zoo

NAME = "dirichlet-multinomial"
ARMS = pd.DataFrame({"arm": ["A", "B"], "left": [9000, 8700], "bought": [1000, 1300]})


def fitted(source, **options):
    return zoo.fit(zoo.get(NAME, **options), source, seed=1, cores=1)


def pairs(source, **options):
    return zoo.exact(zoo.get(NAME, **options), source).findings().get("pairs")


def test_two_arms_are_compared_and_not_pooled():
    fit = fitted(ARMS)
    line = fit.findings()["pairs"].loc["bought", "A", "B"]
    assert [line["difference"], line["sd"]] == pytest.approx([0.0300, 0.0045], abs=5e-5)
    assert line["p_B_higher"] > 0.9999
    diagnosis = fit.diagnose()
    assert "bought is 0.13 in B and 0.1 in A" in diagnosis.answer
    assert "over 0.999" in diagnosis.answer and "0.885" not in diagnosis.answer
    assert diagnosis.reportable


def test_the_estimates_match_quadrature_within_their_stated_error():
    line = pairs([[1, 11], [4, 5]], alpha=(0.5, 2)).iloc[0]
    first = stats.beta(1.5, 13)
    second = stats.beta(4.5, 7)

    def below(bound):
        return integrate.quad(lambda share: first.pdf(share) * second.cdf(bound(share)), 0, 1)[0]

    found = [
        below(lambda share: share),
        *(below(lambda share, end=end: share + line[end]) for end in ("lower", "upper")),
        *(
            below(lambda share, end=end: share * line[end])
            for end in ("ratio", "ratio_lower", "ratio_upper")
        ),
    ]
    stated = np.array([1 - line["p_B_higher"], 0.025, 0.975, 0.5, 0.025, 0.975])
    assert (abs(found - stated) < 4 * np.sqrt(stated * (1 - stated) / 100_000)).all()
    assert line["sd"] == pytest.approx(np.hypot(first.std(), second.std()))


def test_successes_are_the_outcome_even_if_they_are_the_commoner():
    table = pd.DataFrame({"arm": ["old", "new"], "cured": [70, 85], "patients": [100, 100]})
    assert pairs(table, trials="patients").index[0] == ("cured", "old", "new")


def test_which_rows_and_categories_are_compared():
    assert pairs([[3, 4], [0, 0]]) is None and pairs([[3, 4]] * 7) is None
    assert len(pairs([[3, 4], [0, 0], [5, 1], [2, 2]])) == 6
    many = np.full((2, 500), 20)
    many[1, 321] = 90
    table = pairs(many)
    assert len(table) == 60 and table.index[0] == ("322", "1", "2")


@pytest.mark.parametrize(
    ("counts", "alpha"), [([[5, 0], [9, 0]], 1e-6), ([[10**12, 3], [10**12, 9]], 1)]
)
def test_extreme_tables_give_finite_figures(counts, alpha):
    assert np.isfinite(pairs(counts, alpha=alpha)).all(axis=None)


@pytest.mark.parametrize(
    ("counts", "says", "reportable"),
    [
        ([[30, 70], [33, 67]], "No difference is clear. If the rows share one", True),
        ([[40, 0, 0], [0, 35, 1], [2, 0, 50]], "the clearest of 9 comparisons", True),
        ([[40, 0], [0, 40]] * 4, "The rows do not share one distribution", False),
    ],
)
def test_a_comparison_is_reportable_and_pooling_unlike_rows_is_not(counts, says, reportable):
    diagnosis = fitted(counts).diagnose()
    assert says in diagnosis.answer and diagnosis.reportable is reportable


def test_a_difference_that_only_the_prior_makes_is_not_the_answer():
    shares = np.r_[0.5, np.full(199, 0.5 / 199)]
    counts = np.random.default_rng(1).multinomial([60, 20_000], shares)
    fit = fitted(counts)
    assert "difference of" not in fit.diagnose().answer
    assert "Lower --alpha" in fit.tables[0].note


def test_visitors_are_not_taken_for_an_outcome():
    table = pd.DataFrame({"arm": ["A", "B"], "converted": [1000, 1300], "visitors": 10_000})
    with pytest.raises(zoo.InputError, match="--trials visitors"):
        zoo.get("dirichlet-multinomial").prepare(table)
