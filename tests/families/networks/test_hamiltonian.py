import numpy as np
import pandas as pd
import pytest
from numba import njit
from scipy import optimize, stats

import zoo
from tests.helpers import CASES, density
from zoo.families.networks import hamiltonian, network, positions
from zoo.families.networks.examples import Examples
from zoo.families.networks.likelihood import Network
from zoo.priors import Prior

TINY = pd.read_csv(CASES / "five-points.csv")


@pytest.mark.parametrize(
    ("hidden", "prior"),
    [
        (0, "exponential(0.25)"),
        (3, "exponential(0.25)"),
        (3, "lognormal(1, 0.5)"),
        (3, "half-normal(3)"),
    ],
)
def test_the_compiled_density_and_its_gradient_are_the_declared_ones(hidden, prior):
    model = zoo.get("bayesian-mlp", hidden=hidden, target="class", hyperprior=f"scale={prior}")
    data = model.prepare(TINY.assign(**{"class": list("pqrpq")}))
    examples = Examples.of(data)
    logp = density(model.build(data))
    weights = network.weight_count(examples, hidden)
    arguments = Network.of(examples, hidden), Prior.parse(prior).compiled, 1.0

    def declared(position):
        standardised, logs = np.split(position, [weights])
        return logp({f"weights_{hidden}_standardised__": standardised, "prior_scale_log__": logs})

    gaps = []
    for position in np.random.default_rng(1).normal(size=(3, weights + len(model.layers))):
        gradient = np.zeros(len(position))
        gaps.append(positions.log_density(*arguments, position, gradient) - declared(position))
    assert np.ptp(gaps) < 1e-9
    assert gradient == pytest.approx(optimize.approx_fprime(position, declared, 1e-7), abs=1e-3)


def test_the_hamiltonian_move_alone_keeps_the_prior(monkeypatch):
    """In a whole sweep the slice updates hide a fault in this move's treatment of the scales."""
    examples = Examples.of(zoo.get("bayesian-mlp").prepare(TINY))
    two_units = Network.of(examples, 2)
    prior = Prior.parse("exponential(0.25)").compiled
    replicates = 20_000
    weights = network.weight_count(examples, 2)

    def largest_drift(move):
        rng = np.random.default_rng(1)
        scales = rng.exponential(4, (replicates, 2))
        before = np.hstack([rng.standard_normal((replicates, weights)), np.log(scales)])
        after = before.copy()
        for position in after:
            for _ in range(3):
                move(two_units, prior, 0.0, position, 1.0, 64, rng)
        assert (after != before).all(axis=1).mean() > 0.9
        drift = np.hstack([after - before, after**2 - before**2])
        return np.abs(drift.mean(axis=0) / stats.sem(drift)).max()

    assert largest_drift(hamiltonian.hamiltonian_move) < 4
    monkeypatch.setattr(hamiltonian, "tether_energy", njit(lambda offset: 0.0))
    faulty = njit(hamiltonian.hamiltonian_move.py_func)  # compiled afresh, and never cached
    assert largest_drift(faulty) > 4
