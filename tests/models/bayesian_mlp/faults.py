"""Faults planted in the networks' sampler; see tests/faults.py."""

from numba import njit

from tests.faults import Fault
from tests.helpers import CASES

FIVE = "check", "bayesian-mlp", CASES / "five-points.csv", "--hidden=0,2", "--thin=3"
LONG_FIVE = *FIVE, "--draws=12000"


def with_one_weight_fewer(log_density):
    @njit
    def wrong(shift, context):
        prior, log_scale, weight_count, sum_of_squares = context
        return log_density(shift, (prior, log_scale, weight_count - 1, sum_of_squares))

    return wrong


FAULTS = [
    Fault(
        "a weight left out",
        "zoo.families.networks.scales:log_density_given_weights",
        with_one_weight_fewer,
        FIVE,
    ),
    Fault(
        "weights not rescaled",
        "zoo.families.networks.scales:restandardised",
        lambda _: njit(lambda standardised, shift: standardised),
        LONG_FIVE,
    ),
    Fault(
        "a term of the energy left out",
        "zoo.families.networks.hamiltonian:tether_energy",
        lambda _: njit(lambda offset: 0.0),
        LONG_FIVE,
    ),
]
