"""The kernels' sparse algebra against a design matrix with a column for every level."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from zoo.data.columns import Columns
from zoo.families.regression.predictor import Predictor, Whitening
from zoo.readers.covariates.design import Design

FORMULAS = ["x", "x + (1 | a)", "x + (1 | a/b)", "x + (1 | a) + (1 | b) + (1 | c)"]
ROWS = 25
CATEGORIES = 3


@given(st.sampled_from(FORMULAS), st.integers(0, 10**6), st.sampled_from([0, 1]))
def test_the_predictor_and_its_whitening_are_those_of_the_full_matrix(formula, seed, first_row):
    rng = np.random.default_rng(seed)
    levels = {"x": 4, "a": 3, "b": 4, "c": 6}
    cells = {name: rng.integers(size, size=ROWS).astype(str) for name, size in levels.items()}
    columns = Columns({name: values.astype(object) for name, values in cells.items()})
    design = Design(formula, columns, list(map(str, range(ROWS))))
    predictor = Predictor(design)
    indicators = [np.eye(len(grouping.levels))[grouping.codes] for grouping in design.groupings]
    full = np.column_stack([np.ones(ROWS), design.matrix[design.row_of], *indicators])
    size = full.shape[1]

    coefficients = rng.normal(size=(size, CATEGORIES))
    assert_allclose(predictor(coefficients).T[predictor.row_of], full @ coefficients, atol=1e-12)

    weights = rng.exponential(size=(CATEGORIES, ROWS))
    by_distinct_row = weights @ np.eye(predictor.rows)[predictor.row_of]
    assert_allclose(predictor.gradient(by_distinct_row), full.T @ weights.T, atol=1e-10)

    added = rng.uniform(0.5, 2, coefficients.shape)
    whitening = Whitening(predictor.curvature(by_distinct_row), added, first_row)
    expected = np.zeros_like(coefficients)
    for k in range(CATEGORIES):
        mass = (full.T * weights[k]) @ full + np.diag(added[:, k])
        moving = np.s_[first_row:]
        expected[moving, k] = np.linalg.solve(mass[moving, moving], coefficients[moving, k])
    assert_allclose(whitening.velocity(whitening.force(coefficients)), expected, atol=1e-9)
