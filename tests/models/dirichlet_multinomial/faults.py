from tests.faults import Fault

POSTERIOR = "zoo.models.dirichlet_multinomial.kernel:ConjugateKernel.posterior_counts"
MARBLES = "check", "dirichlet-multinomial", "marbles", "--alpha=3", "--draws=10000"
CALIBRATION = "calibrate", "dirichlet-multinomial", "--alpha=2", "--replicates=100"


def stronger_prior(right):
    return lambda kernel, state: right(kernel, {"alpha": 1.2 * state["alpha"]})


def one_count_fewer(right):
    return lambda kernel, state: right(kernel, state) - (kernel.totals == 5)


def all_one_fewer(right):
    return lambda kernel, state: right(kernel, state) - 1


FAULTS = [
    Fault("prior 20% off", POSTERIOR, stronger_prior, MARBLES),
    Fault("a count left out", POSTERIOR, one_count_fewer, MARBLES),
    Fault("shapes off by one", POSTERIOR, all_one_fewer, CALIBRATION),
]
