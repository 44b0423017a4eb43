"""The Dirichlet process, against draws that are seated one at a time."""

from collections import Counter

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, stats

import zoo
from zoo.distributions.arrivals import arrivals
from zoo.inference.graph import Graph

MARBLES = ["red"] + 4 * ["green"] + 5 * ["blue"]
LEARNED = {"hyperprior": "alpha=gamma(2, 1)"}


def process(**options):
    return zoo.get("dirichlet-multinomial", new_categories=True, **options)


def seated(sequence, alpha):
    counts = Counter()
    probability = 1.0
    for colour in sequence:
        probability *= (counts[colour] or alpha) / (counts.total() + alpha)
        counts[colour] += 1
    return probability


@pytest.mark.parametrize("alpha", [0.01, 2, 1e15])
def test_the_evidence_and_the_next_draw(alpha):
    answer = zoo.exact(process(alpha=alpha), [[1, 0, 4, 2], [0, 0, 0, 3]])
    assert answer.log_evidence.value == pytest.approx(np.log(seated(MARBLES, alpha)))
    assert list(answer.summary()["mean"] * (10 + alpha)) == pytest.approx([1, 4, 5, alpha])


def test_a_learned_alpha():
    evidence, _ = integrate.quad(lambda a: seated(MARBLES, a) * stats.gamma.pdf(a, 2), 0, 60)
    answer = zoo.exact(process(**LEARNED), "marbles")
    assert answer.log_evidence.value == pytest.approx(np.log(evidence), abs=1e-5)


def test_the_graph_is_the_evidence_times_the_density_that_the_kernel_draws_from():
    model = process(alpha=2.5)
    data = model.search(model.prepare("marbles"))
    kernel = model.kernel_for(data)
    rng = np.random.default_rng(1)
    posterior = stats.dirichlet(kernel.posterior_counts(kernel.start(rng, 0)))
    draws = {"theta": posterior.rvs(5, rng)}
    graph = Graph(model, data)
    joint = graph.log_prior(draws)["theta"] + graph.log_likelihood(draws)["sequence"].sum(axis=1)
    assert joint - posterior.logpdf(draws["theta"].T) == pytest.approx(np.log(seated(MARBLES, 2.5)))


@pytest.mark.slow
def test_the_sequences_simulator_follows_its_density():
    with pm.Model(coords={"marble": range(3)}):
        sequence = arrivals("sequence", np.array([0.5, 0.2, 0.3]), np.zeros(3, int), "marble")
    outcomes, counts = np.unique(pm.draw(sequence, 2000, random_seed=1), axis=0, return_counts=True)
    expected = [2000 * np.exp(pm.logp(sequence, outcome).sum().eval()) for outcome in outcomes]
    assert stats.chisquare(counts, expected).pvalue > 0.001


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
def test_the_samplers_agree_with_the_oracle(sampler):
    assert zoo.check(process(**LEARNED), "marbles", sampler=sampler, seed=1, cores=1).agrees


def test_a_saved_fit_predicts_new_colours(tmp_path):
    zoo.fit(process(alpha=2), "marbles", seed=1, cores=1).save(tmp_path / "fit.nc")
    fit = zoo.load(tmp_path / "fit.nc")
    assert fit.diagnose().reportable
    assert fit.predict().loc["(new)", "probability"] == pytest.approx(2 / 12)
    new = pd.DataFrame({"red": [1, 0], "pink": [2, 1], "teal": [0, 1]})
    red_pink_pink = seated([*MARBLES, "red", "pink", "pink"], 2) / seated(MARBLES, 2)
    two_new = 2 / 12 * 2 / 13
    assert list(fit.predict(new)["probability"]) == pytest.approx([3 * red_pink_pink, two_new])
    fit.report(tmp_path / "fit.html")


def test_an_alpha_that_the_singletons_contradict_is_not_reportable():
    fit = zoo.fit(process(), [30, 20] + 40 * [1], seed=1, cores=1)
    assert fit.diagnose().reportable is False and "--hyperprior" in str(fit.diagnose())
