"""Faults in the sampler of trees and rule probabilities, which the real commands must catch."""

import numpy as np
from numba import njit

from tests.faults import Fault
from tests.helpers import CASES

ATTACHMENT = "grammar-selection", CASES / "attachment.txt", "--grammar", CASES / "attachment.cfg"
CHECK = "check", *ATTACHMENT, "--draws=10000"
CALIBRATE = "calibrate", *ATTACHMENT, "--replicates=40"
KERNEL = "zoo.models.grammar_selection.kernel:TreeKernel"
GIBBS = "zoo.families.grammars.gibbs"


def with_a_larger_prior(draw):
    def wrong(self, state, rng, names):
        return draw(self, state | {"alpha": 1.2 * state["alpha"]}, rng, names)

    return wrong


def doing_nothing(sweep):
    return lambda self, state, rng, sweeps: None


def ignoring_the_counts(redraw_trees):
    """Each sweep then forgets the one before, so only the last needs to be made."""

    def wrong(problem, alpha, uses, rng, sweeps):
        uses[:] = 0
        redraw_trees(problem, alpha, uses, rng, 1)

    return wrong


def with_a_larger_shape(draw_log_gamma):
    @njit
    def wrong(shape, rng):
        return np.log(rng.standard_gamma(shape + 2)) - rng.standard_exponential() / shape

    return wrong


FAULTS = [
    Fault("prior 20% off", f"{KERNEL}.draw", with_a_larger_prior, CHECK),
    Fault("trees never redrawn", f"{KERNEL}.sweep", doing_nothing, CHECK),
    Fault("stale counts", f"{GIBBS}:redraw_trees", ignoring_the_counts, CHECK),
    Fault("shapes off by one", f"{GIBBS}:_draw_log_gamma", with_a_larger_shape, CALIBRATE),
]
