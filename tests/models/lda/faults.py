"""Faults to plant in LDA's kernel."""

import numpy as np
from numba import njit

from tests.faults import Fault
from tests.helpers import CASES

SAMPLING = ("--topics=2", "--chains=4", "--draws=4000", "--thin=2")
TINY = ("check", "lda", CASES / "tiny.ldac", *SAMPLING)
FIXED = (*TINY, "--alpha=0.5", "--eta=0.3")
SHARED = ("check", "lda", CASES / "shared-words.ldac", *SAMPLING, "--alpha=1", "--eta=0.5")
MANY_WORDS = ("check", "lda", CASES / "many-words.ldac", *SAMPLING, "--alpha=1")
MANY_WORDS += ("--thin=5", "--draws=15000")  # each draw follows a jump, before sweeps can mend it
THREADS = (*FIXED, "--threads=1")
STICKY = (*TINY, "--alpha=0.1", "--eta=0.5", "--threads=1", "--thin=5")
DATED = ("check", "lda", CASES / "dated.csv", "--topics=2", "--covariates=year")
DATED += ("--stop-words=none", "--draws=2000")
# The oracle cannot reach the number of topics from which the sparse sweeper is used.
SPARSE = (("zoo.models.lda.kernel:_SPARSE_FROM_TOPICS", 1),)


def part(name):
    return f"zoo.families.topics.sampling.{name}"


def larger_exposures(right):
    return lambda self, matrix, tables, exposures, prior: right(
        self, matrix, tables, 1.2 * exposures, prior
    )


def one_coefficient_fewer(right):
    def wrong(scale, context, rng):
        prior, squares, count, degrees_of_freedom = context
        return right(scale, (prior, squares, count - 1, degrees_of_freedom), rng)

    return wrong


def larger_vocabulary(right):
    """The jump reads only the length of `word_starts`, for the sum of eta."""

    def wrong(tokens, *rest):
        word_starts = np.zeros(round(1.2 * tokens.vocabulary_size) + 1, int)
        return right(tokens._replace(word_starts=word_starts), *rest)

    return wrong


def larger_eta(right):
    return lambda self, alphas, etas, *rest: right(self, alphas, 1.2 * np.array(etas), *rest)


def without_jacobian(right):
    return lambda statistics, eta, prior, rng: right(
        statistics, eta, prior._replace(power=prior.power - 1), rng
    )


def token_left_in_count(_):
    return njit(lambda counts, row, old_row: counts)


def total_one_more(right):
    return njit(lambda weights, place, count, total: right(weights, place, count, total + 1))


def document_one_more(right):
    return njit(lambda weights, place, count, total: right(weights, place, count + 1, total))


def smoothing_twice(right):
    return njit(lambda eta, factors: right(2 * eta, factors))


def token_not_removed(right):
    return njit(lambda count, prior, factor: right(count + 1, prior, factor))


def larger_alpha(right):
    return lambda self, alpha, eta, rng: right(self, 1.2 * alpha, eta, rng)


def not_normalised(right):
    return lambda sums: right(np.ones_like(sums))


def counts_of_the_first_sweep(right):
    def wrong(self, first, stop):
        return vars(self).setdefault(f"stale from {first}", right(self, first, stop))

    return wrong


FAULTS = [
    Fault(
        "exposures 20% off", part("regression:_PoissonLikelihood.__init__"), larger_exposures, DATED
    ),
    Fault(
        "a scale given too few coefficients",
        "zoo.families.regression.scales:_drawn_scale",
        one_coefficient_fewer,
        DATED,
    ),
    Fault("a jump's prior 20% off", part("eta:_jump"), larger_vocabulary, MANY_WORDS),
    Fault("prior 20% off", part("abreast:Abreast.sweep"), larger_eta, FIXED),
    Fault("a count not removed", part("abreast:_without_token"), token_left_in_count, FIXED),
    Fault("no Jacobian", part("eta:_draw_eta"), without_jacobian, TINY),
    Fault("stale totals", part("abreast:_factor"), total_one_more, FIXED),
    Fault("a document's counts stale", part("abreast:_factor"), document_one_more, SHARED),
    Fault("one random number for a run", part("abreast:_SHIFTS"), np.zeros_like, FIXED),
    Fault(
        "sparse: smoothing counted twice",
        part("sweeps:_weight_of_smoothing"),
        smoothing_twice,
        FIXED,
        SPARSE,
    ),
    Fault(
        "sparse: a count not removed",
        part("sweeps:_weight_of_staying"),
        token_not_removed,
        FIXED,
        SPARSE,
    ),
    Fault(
        "threads: prior 20% off",
        part("parallel:PartiallyCollapsed.sweep"),
        larger_alpha,
        (*THREADS, "--draws=10000"),
    ),
    Fault(
        "threads: a count not removed",
        part("sweeps:_factor_without_token"),
        token_not_removed,
        THREADS,
    ),
    Fault("threads: topics not normalised", part("parallel:_normalisers"), not_normalised, THREADS),
    Fault(
        "threads: stale phi",
        part("parallel:PartiallyCollapsed._counts_of_words"),
        counts_of_the_first_sweep,
        STICKY,
    ),
]
