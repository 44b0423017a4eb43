from numba import njit

from tests.faults import Fault
from tests.helpers import CASES

SCENES = "check", "word-learning", CASES / "six-scenes.csv", "--draws=3000"
PAPER = *SCENES, "--link-cost=1", "--referential=0.6", "--kappa=0.2"


def with_a_larger_ratio(right):
    return njit(lambda guesses, word, obj, n_links: right(guesses, word, obj, n_links) + 0.2)


def with_no_ratio(right):
    return njit(lambda chain, obj, guesses, rng: (right(chain, obj, guesses, rng)[0], 0.0))


FAULTS = [
    Fault(
        "prior 20% off",
        "zoo.models.word_learning.kernel:_link_costs",
        lambda right: lambda state: 1.2 * right(state),
        PAPER,
    ),
    Fault(
        "no Hastings ratio for a swap",
        "zoo.families.lexicons.moves:_log_swap_ratio",
        lambda right: njit(lambda old_probability, new_probability: 0.0),
        PAPER,
    ),
    Fault(
        "a new name dilutes no other",
        "zoo.families.lexicons.sources:_log_dilution",
        lambda right: njit(lambda times_named, names, step: 0.0),
        SCENES,
    ),
    Fault(
        "Hastings ratio of adding 20% off",
        "zoo.families.lexicons.moves:_log_addition_ratio",
        with_a_larger_ratio,
        PAPER,
    ),
    Fault(
        "no Hastings ratio for a renaming",
        "zoo.families.lexicons.moves:_propose_renaming",
        with_no_ratio,
        PAPER,
    ),
]
