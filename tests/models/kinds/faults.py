from numba import njit

from tests.faults import Fault
from tests.helpers import CASES

GAMMA = 0.5  # the default
KINDS = "check", "kinds", CASES / "two-kinds.csv", "--alpha-rate=1", "--truncation=6"


def with_a_larger_gamma(sweep):
    return lambda *arguments, **keywords: sweep(*arguments, **keywords | {"gamma": 1.2 * GAMMA})


FAULTS = [
    Fault("gamma 20% off", "zoo.families.kinds.moves:sweep", with_a_larger_gamma, KINDS),
    Fault(
        "no proposal ratio",
        "zoo.families.kinds.split_merge:log_side_probability",
        lambda _: njit(lambda probability_right, goes_right: 0.0),
        KINDS,
    ),
    Fault(
        "proposal's density misstated",
        "zoo.families.kinds.proposals:draw_score",
        lambda _: njit(lambda rng: rng.standard_normal()),
        KINDS,
    ),
]
