import numpy as np
import pytest
from pytensor.compile.maker import FunctionMaker

import zoo
from zoo import registry
from zoo.checks import ranks, replicates
from zoo.checks.calibration import joint_z_scores
from zoo.contract import Schedule
from zoo.inference.graph import Graph
from zoo.inference.reusing import reusable
from zoo.inference.settings import Settings
from zoo.inference.simulation import drawn_from_prior
from zoo.models.dirichlet_multinomial.kernel import ConjugateKernel
from zoo.runtime.interpreting import interpreting

SAMPLERS = [(name, sampler) for name in zoo.names() for sampler in zoo.get(name).samplers()]


@pytest.mark.parametrize("name", [name for name, sampler in SAMPLERS if sampler == "gibbs"])
def test_every_kernel_calibrates_on_its_first_case(name):
    case = registry.model_class(name).cases()[0]
    found = zoo.calibrate(case.model, case.source, replicates=40, seed=1, cores=1)
    assert found.calibrated, found.table
    assert "log_likelihood" in found.table.index and found.unmixed <= 2


@pytest.mark.slow
@pytest.mark.parametrize(("name", "sampler"), SAMPLERS)
def test_every_sampler_calibrates(name, sampler):
    """Gibbs on the default data; NUTS, which is slower, on the first case."""
    case = registry.model_class(name).cases()[0]
    problem = (name, None) if sampler == "gibbs" else (case.model, case.source)
    found = zoo.calibrate(
        *problem, sampler=sampler, seed=1, replicates=200 if sampler == "gibbs" else 50
    )
    assert found.calibrated, found.table


@pytest.mark.parametrize(
    ("sampler", "hyperprior"), [("nuts", ()), ("gibbs", ("half-normal(2)",))], ids=["all", "beside"]
)
def test_nuts_is_compiled_once_for_all_the_replicates(sampler, hyperprior, monkeypatch):
    made, create = [], FunctionMaker.create
    monkeypatch.setattr(FunctionMaker, "create", lambda *a, **k: made.append(1) or create(*a, **k))
    monkeypatch.setattr(replicates, "_LENGTHENINGS", (1,))
    monkeypatch.setattr(replicates, "RANKED_DRAWS", 2)
    graph = Graph(model := zoo.get("dirichlet-multinomial", hyperprior=hyperprior), model.prepare())
    settings = Settings(sampler=sampler, chains=1, tune=5, draws=1, thin=1, seed=1)
    with interpreting():
        replicates.Replicator(graph, settings).ranks([0])
        for_the_first = len(made)
        replicates.Replicator(graph, settings).ranks([1, 2, 3])
    assert len(made) == for_the_first > 0


def test_reused_nuts_follows_each_data_set_and_forgets_the_last():
    graph = Graph(model := zoo.get("dirichlet-multinomial"), model.prepare([[200, 200]]))
    truths = [drawn_from_prior(graph, np.random.default_rng(seed)) for seed in (1, 2)]

    def shares(truth):
        with interpreting():
            draws = reusable(graph).nuts(truth, Schedule(25, 25), np.random.default_rng(1))
        return np.array([draw["theta"][0] for draw in draws])

    first, second, again = map(shares, [*truths, truths[0]])
    exact = [(truth.observed["counts"][0, 0] + 1) / 402 for truth in truths]
    assert abs(exact[0] - exact[1]) > 0.1
    assert [first.mean(), second.mean()] == pytest.approx(exact, abs=0.025)  # a posterior sd
    np.testing.assert_array_equal(first, again)


def test_nuts_is_not_reused_for_a_kernel_whose_density_holds_its_data(monkeypatch):
    original = ConjugateKernel.log_marginal
    monkeypatch.setattr(
        ConjugateKernel,
        "log_marginal",
        lambda kernel, hyper, _: original(kernel, hyper, {"totals": kernel.totals[None]}),
    )
    model = zoo.get("dirichlet-multinomial", hyperprior=("half-normal(2)",))
    graph = Graph(model, model.prepare([[200, 200]]))
    with interpreting():
        truth, own = drawn_from_prior(graph, np.random.default_rng(1)), reusable(graph)
        assert own.gibbs(truth).nuts is not own.graph.gibbs.nuts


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
