import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zoo
from tests.helpers import CASES
from zoo.families.networks.evidence import estimate
from zoo.families.networks.examples import Examples
from zoo.priors import Fixed, Prior

TINY = pd.read_csv(CASES / "five-points.csv")


@pytest.mark.parametrize(
    ("options", "prior", "wrong_prior"),
    [
        ({"prior_scale": 1}, Fixed(1.0), Fixed(1.2)),
        ({}, Prior("exponential", (0.25,)), Prior("exponential", (0.35,))),
    ],
)
def test_estimated_evidence_is_right_and_so_is_its_error(options, prior, wrong_prior):
    model = zoo.get("bayesian-mlp", hidden=2, **options)
    right = zoo.exact(model, TINY).log_evidence
    examples = Examples.of(model.prepare(TINY))
    runs = [estimate(examples, 2, prior, 0.1, [seed]) for seed in range(30)]
    chi_square = sum((run.value - right.value) ** 2 / (run.se**2 + right.se**2) for run in runs)
    assert 0.001 < stats.chi2(30).cdf(chi_square) < 0.999
    wrong = [estimate(examples, 2, wrong_prior, 0.1, [seed]).value for seed in range(30)]
    assert abs(np.mean(wrong) - right.value) > 4 * stats.sem(wrong)
