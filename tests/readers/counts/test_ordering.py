"""Which tables are read as ratings, and in what order."""

import json

import numpy as np
import pandas as pd
import pytest

import zoo
from tests.helpers import CASES

WORDS = ["low", "medium", "high"]


def answers(values):
    return pd.DataFrame({"id": list("abcdefghijkl"), "arm": list("AB") * 6, "answer": values})


def read(source, **options):
    return zoo.get("overhypotheses", covariates="arm", **options).prepare(source)


def wide(names):
    counts = pd.DataFrame([[3, 1, 0], [2, 2, 5], [4, 0, 1], [1, 3, 3]], columns=names)
    return counts.assign(arm=list("ABAB"))


def test_whole_numbers_are_a_scale_by_default():
    table = answers([10, 8, 9] * 4)
    data = read(table, layout="observations")
    assert data.is_ordered and data.categories == ("8", "9", "10")
    assert not read(table, layout="observations", ordered=False).is_ordered
    assert not read(answers([1, 2, 7] * 4), layout="observations").is_ordered


def test_an_ordered_categorical_keeps_its_order_and_its_unused_step():
    values = ["high", "low"] * 6
    data = read(answers(pd.Categorical(values, WORDS, ordered=True)))
    assert data.is_ordered and list(data.categories) == WORDS
    assert list(data.matrix.sum(axis=0)) == [6, 0, 6]
    assert not read(answers(pd.Categorical(values, WORDS))).is_ordered


def test_columns_are_taken_as_they_stand_or_as_listed():
    assert not read(wide(WORDS)).is_ordered
    as_they_stand = read(wide(WORDS), ordered=True)
    reverse = read(wide(WORDS), ordered="high,medium,low")
    assert list(as_they_stand.categories) == WORDS == list(reverse.categories[::-1])
    np.testing.assert_array_equal(reverse.dense(), as_they_stand.dense()[:, ::-1])


@pytest.mark.parametrize(
    ("ordered", "message"),
    [(True, "does not give the order"), ("low,high", "lacks"), ("low,low,medium,high", "twice")],
)
def test_refusals(ordered, message):
    with pytest.raises(zoo.InputError, match=message):
        read(answers(WORDS * 4), ordered=ordered)


def test_the_flag_needs_covariates(cli):
    assert "give --covariates" in cli("fit", "overhypotheses", "bags", "--ordered").err


@pytest.mark.parametrize(("flag", "is_ordered"), [("--ordered", True), ("--no-ordered", False)])
def test_the_flag_stands_alone_or_is_negated(cli, flag, is_ordered):
    short = "--chains=1", "--tune=5", "--draws=10", "--json"
    done = cli("fit", "overhypotheses", CASES / "nested.csv", flag, "--covariates=mown", *short)
    assert json.loads(done.out)["options"]["ordered"] is is_ordered
