from numba import njit

from tests.faults import Fault
from tests.helpers import CASES

GAMMA = 0.5  # the default
KINDS = "check", "kinds", CASES / "two-kinds.csv", "--alpha-rate=1", "--truncation=6"
LONG_TAIL = "check", "kinds", CASES / "long-tail.csv", "--alpha-rate=.1", "--truncation=6"


def with_a_higher_beta_prior(sweep):
    def wrong(*arguments, evenness_prior, **keywords):
        higher = evenness_prior._replace(centre=evenness_prior.centre + 2)
        return sweep(*arguments, evenness_prior=higher, **keywords)

    return wrong


def with_a_larger_gamma(sweep):
    return lambda *arguments, **keywords: sweep(*arguments, **keywords | {"gamma": 1.2 * GAMMA})


FAULTS = [
    Fault(
        "beta_prior's prior one sd off",
        "zoo.families.kinds.moves:sweep",
        with_a_higher_beta_prior,
        LONG_TAIL,
    ),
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
