import numpy as np
import pytest

import zoo
from zoo import registry
from zoo.checks import ranks
from zoo.checks.calibration import joint_z_scores

SAMPLERS = [
    (name, sampler) for name in zoo.names() for sampler in registry.model_class(name).samplers()
]


@pytest.mark.parametrize("name", [name for name, sampler in SAMPLERS if sampler == "gibbs"])
def test_every_kernel_calibrates_on_its_first_case(name):
    case = registry.model_class(name).cases()[0]
    found = zoo.calibrate(case.model, case.source, replicates=40, seed=1, cores=1)
    assert found.calibrated, found.table
    assert "log_likelihood" in found.table.index and found.unmixed <= 2


@pytest.mark.slow
@pytest.mark.parametrize(("name", "sampler"), SAMPLERS)
def test_every_sampler_calibrates(name, sampler):
    """Gibbs on the default data; NUTS, which compiles for every replicate, on the first case."""
    case = registry.model_class(name).cases()[0]
    problem = (name, None) if sampler == "gibbs" else (case.model, case.source)
    found = zoo.calibrate(
        *problem, sampler=sampler, seed=1, replicates=200 if sampler == "gibbs" else 50
    )
    assert found.calibrated, found.table


def test_the_band_holds_uniform_ranks_with_ties_and_catches_shifted_ones():
    rng, band = np.random.default_rng(1), ranks.band(200, 40, 0.01)

    def alarms(shift, trials):
        shape = 200, trials
        truth, draws = rng.poisson(2 + shift, shape), rng.poisson(2, (39, *shape))
        counts = ranks.cumulative(
            np.array(
                [ranks.rank(t, d, rng) for t, d in zip(truth, draws.swapaxes(0, 1), strict=True)]
            ),
            40,
        )
        return ((counts < band[0]) | (counts > band[1])).any(axis=1).sum()

    assert alarms(0, 1000) <= 21  # the 99.9% point of Binomial(1000, 0.01)
    assert alarms(0.7, 100) > 90


def test_the_joint_scores_are_standard_normal_for_exchangeable_pairs():
    rng = np.random.default_rng(1)
    pairs = rng.standard_cauchy((300, 1, 2000)) + rng.standard_cauchy((300, 2, 2000))
    assert joint_z_scores(pairs).std(axis=1) == pytest.approx([1, 1], abs=4 / 4000**0.5)
    assert not joint_z_scores(np.ones((50, 2, 1))).any()


def test_the_command(cli):
    outcome = cli("calibrate", "dirichlet-multinomial", "--replicates", 20, "--seed", 1, "--json")
    assert (outcome.status, outcome.json["calibrated"]) == (0, True)
    assert len(outcome.json["ranks"]["log_likelihood"]) == 20
    assert cli("calibrate", "overhypotheses", "--hyperprior", "textbook").status == 2
