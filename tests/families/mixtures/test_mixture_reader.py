"""The type that each numeric column is given, and the spreading of ties."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from zoo.families.mixtures.columns import COLUMN_TYPES
from zoo.families.mixtures.columns.collapsed import PARTS

NAME = "dp-mixture"


@pytest.mark.parametrize(
    ("column", "likelihood"),
    [
        (lambda rng: rng.normal(size=300), "normal"),
        (lambda rng: rng.normal(40, 5, 300).round(), "normal"),
        (lambda rng: rng.normal(rng.choice([5, 15, 25], 300)).round(), "normal"),
        (lambda rng: rng.choice([1, 2, 3, 11, 12, 13], 300), "normal"),
        (lambda rng: rng.integers(1, 3, 300), "ordinal"),
        (lambda rng: rng.integers(0, 11, 300), "ordinal"),
        (lambda rng: rng.choice([0.5, 1, 2, 4, 8, 16], 300), "ordinal"),
        (lambda rng: rng.poisson(1, 300), "count"),
        (lambda rng: rng.poisson(rng.choice([3, 30], 300)), "count"),
        (lambda rng: rng.negative_binomial(1, 0.02, 300), "count"),
    ],
)
def test_each_kind_of_column_gets_its_likelihood(column, likelihood):
    frame = pd.DataFrame({"x": column(np.random.default_rng(1))})
    assert zoo.get(NAME).prepare(frame).likelihoods == (likelihood,)
    for given_option in ({"normal": "x"}, {"prior_scale": 1}):
        assert zoo.get(NAME, **given_option).prepare(frame).likelihoods == ("normal",)


@given(st.lists(st.integers(-20, 20), min_size=3, max_size=60).filter(lambda x: len(set(x)) > 1))
def test_ties_are_spread_within_their_step_and_nothing_else_moves(values):
    data = zoo.get(NAME, normal="x").prepare(pd.DataFrame({"x": np.array(values) + 0.5}))
    assert len(np.unique(data.measurements.values)) == len(values)
    assert (abs(data.dither) < data.steps / 2).all()
    assert pd.Series(data.dither[:, 0]).groupby(values).mean().abs().max() < 1e-12


def test_every_column_type_has_its_part_in_the_kernel():
    assert tuple(part.column_type for part in PARTS) == COLUMN_TYPES
