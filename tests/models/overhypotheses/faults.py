import numpy as np
from numba import njit

from tests.faults import Fault
from tests.helpers import CASES

BAGS = "check", "overhypotheses", CASES / "mixed-bags.csv", "--alpha-rate=1", "--draws=3000"
SHAPES = "check", "overhypotheses", "shape-bias", "--alpha-rate=1"
LONG_TAIL = "check", "overhypotheses", CASES / "long-tail.csv", "--alpha-rate=.1", "--draws=9000"
PLOTS = "check", "overhypotheses", CASES / "plots.csv", "--covariates=site+depth", "--alpha-rate=.2"
# A scale and its coefficients move together mostly where the scale is small.
SMALL_SCALES = *PLOTS, "--hyperprior=effect_scale=exponential(1)"
SITES = "check", "overhypotheses", CASES / "nested.csv", "--covariates=mown+(1|site)"
SITES += ("--alpha-rate=.2",)
SHIFT_PRIOR = "zoo.models.overhypotheses.regression_kernel:_shift_prior"


def no_correction(right):
    return lambda expansion, old, new: 0.0


def narrower_shifts(right):
    def wrong(centred, precisions):
        mean, sd = right(centred, precisions)
        return mean, sd / centred.shape[1] ** 0.5

    return wrong


def shifts_about_zero(right):
    def wrong(centred, precisions):
        mean, sd = right(centred, precisions)
        return 0 * mean, sd

    return wrong


def one_column_fewer(right):
    return lambda spreads, columns, *rest: right(spreads, columns - 1, *rest)


def scale_without_jacobian(right):
    def wrong(shrinkage, term, scales, local):
        return right(shrinkage, term, scales, local) - np.log(scales[term])

    return wrong


def greater_rate(right):
    def wrong(kernel, *arguments):
        right(kernel, *arguments)
        kernel.alpha_prior = kernel.alpha_prior._replace(rate=1.2 * kernel.alpha_prior.rate)

    return wrong


def no_prior_total(right):
    @njit
    def wrong(log_a, context):
        table, prior, k, log_others, log_decay, prior_count, _ = context
        return right(log_a, (table, prior, k, log_others, log_decay, prior_count, 0.0))

    return wrong


def totals_not_rescaled(right):
    @njit
    def wrong(log_a, log_tails, log_factor):
        log_a += log_factor

    return wrong


FAULTS = [
    Fault(
        "a scale's move uncorrected",
        "zoo.families.regression.sampler:_Expansion.log_proposal_ratio",
        no_correction,
        SMALL_SCALES,
    ),
    Fault("shifts too small", SHIFT_PRIOR, narrower_shifts, PLOTS),
    Fault(
        "local variances given too few coefficients",
        "zoo.families.regression.scales:_drawn_local",
        one_column_fewer,
        PLOTS,
    ),
    Fault("shifts that ignore the local variances", SHIFT_PRIOR, shifts_about_zero, PLOTS),
    Fault(
        "groups' effects stretched with no Jacobian",
        "zoo.families.regression.scales:Shrinkage.log_prior",
        scale_without_jacobian,
        SITES,
    ),
    Fault(
        "a scale's steps half as wide again",
        "zoo.families.regression.prior:scores",
        lambda right: lambda categories: 1.5 * right(categories),
        (*SITES, "--ordered"),
    ),
    Fault(
        "prior 20% off", "zoo.models.overhypotheses.kernel:CountKernel.__init__", greater_rate, BAGS
    ),
    Fault(
        "no Jacobian",
        "zoo.families.counts.concentration:log_category_density",
        no_prior_total,
        BAGS,
    ),
    Fault(
        "stale totals", "zoo.families.counts.concentration:_rescale", totals_not_rescaled, SHAPES
    ),
    Fault(
        "the unseen not divided afresh",
        "zoo.families.counts.evenness:divide_unseen",
        lambda _: njit(lambda value, log_a, is_seen, rng: None),
        LONG_TAIL,
    ),
    Fault(
        "a stretch with no Jacobian",
        "zoo.families.counts.evenness:log_jacobian",
        lambda _: njit(lambda factor, categories: 0.0),
        LONG_TAIL,
    ),
]
