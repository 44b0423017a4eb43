import numpy as np
import pandas as pd
import pytest
from numba import njit
from scipy import optimize, stats

import zoo
from tests.helpers import CASES, density
from zoo.checks.convergence import mean_ess
from zoo.families.networks import hamiltonian, network, positions
from zoo.families.networks.examples import Examples
from zoo.families.networks.likelihood import Network
from zoo.priors import Fixed, Prior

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
    compiled = Network.of(examples, hidden)
    arguments = compiled, Prior.parse(prior).compiled, 1.0

    def declared(position):
        standardised, logs = np.split(position, [weights])
        return logp({f"weights_{hidden}_standardised__": standardised, "prior_scale_log__": logs})

    gaps = []
    for position in np.random.default_rng(1).normal(size=(3, weights + len(model.layers))):
        gradient = np.zeros(len(position))
        log_prior, rough = positions.rough_density(*arguments, position, gradient)
        log_likelihood = positions.log_likelihood_at(compiled, position)
        assert rough == pytest.approx(log_likelihood, abs=1e-3)
        gaps.append(log_prior + log_likelihood - declared(position))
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


def test_the_move_is_exact_however_badly_it_is_steered():
    """Here the rows in single precision have other inputs, which no rounding could do."""
    examples = Examples.of(zoo.get("bayesian-mlp").prepare(TINY))
    right = Network.of(examples, 0)
    wrong = Network.of(examples._replace(inputs=0.5 * examples.inputs), 0)
    rng = np.random.default_rng(1)
    weights = rng.normal(size=(200_000, 4))
    by_row = network.of_own_class(examples, network.log_probabilities(examples, 0, weights))
    likelihoods = np.exp(by_row.sum(axis=1))
    exact = np.average((weights[:, 0] - weights[:, 1]) ** 2, weights=likelihoods)

    def gap(sampled):
        position = np.zeros(5)
        squares = np.empty((1, 10_000))
        for draw in range(squares.size):
            hamiltonian.hamiltonian_move(sampled, Fixed.compiled, 1.0, position, 1.0, 64, rng)
            squares[0, draw] = (position[0] - position[1]) ** 2
        assert mean_ess(squares) > 1000
        return abs(squares.mean() - exact) / squares.std() * np.sqrt(mean_ess(squares))

    assert gap(right._replace(rough=wrong.rough)) < 4 < gap(wrong)
