"""Faults that `zoo check dp-mixture` must catch."""

import numpy as np
from numba import njit

from tests.faults import Fault
from tests.helpers import CASES

POINTS = "check", "dp-mixture", CASES / "eight-points.csv", "--draws=3000", "--thin=2"
# Under a learned base measure the oracle is an estimate, whose error hides a small fault.
STATED = *POINTS, "--prior-kappa=0.25", "--prior-scale=0.7"


def with_larger_alpha(sweep):
    def wrong(tables, hyperpriors, learns_base, z, order, alpha, *rest):
        return sweep(tables, hyperpriors, learns_base, z, order, 1.2 * alpha, *rest)

    return wrong


def always_zero(_):
    return njit(lambda log_left, log_odds, goes_left: 0.0)


def with_one_more_row(expected_break):
    @njit
    def wrong(size, rows, positions, alpha, finite):
        return expected_break(size, rows + 1, positions, alpha, finite)

    return wrong


def with_one_more_df(log_density):
    @njit
    def wrong(step, context):
        measured = context[0]
        return log_density(step, context) + np.count_nonzero(measured) * step / 2

    return wrong


FAULTS = [
    Fault(
        "prior 20% off",
        "zoo.families.mixtures.sweep:sweep",
        with_larger_alpha,
        (*STATED, "--alpha=1"),
    ),
    Fault(
        "no proposal ratio",
        "zoo.families.partitions.split_merge:log_side_probability",
        always_zero,
        STATED,
    ),
    Fault(
        "a row not removed",
        "zoo.families.partitions.sticks:expected_break",
        with_one_more_row,
        STATED,
    ),
    Fault(
        "the scale's df off by one",
        "zoo.families.mixtures.columns.measurements.base_measure:log_stretch_posterior",
        with_one_more_df,
        POINTS,
    ),
]
