from itertools import product

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.special import logsumexp

import zoo
from benchmarks.recovery_words import TRUTHS, experiment, f_score, planted
from tests.helpers import CASES, QUICK, assert_estimates
from zoo.inference.graph import Graph
from zoo.models.word_learning.kernel import LexiconKernel

SIX = CASES / "six-scenes.csv"
PAPER = {"link_cost": 1, "referential": 0.6, "kappa": 0.2}
SHORT = {"seed": 1, "cores": 1, "chains": 2, "tune": 200, "draws": 200, "thin": 1}
SLOW_ORACLE = pytest.mark.slow, pytest.mark.oracle


def get(**options):
    return zoo.get("word-learning", **options)


def table(*rows):
    return pd.DataFrame([row.split(":") for row in rows], columns=["utterance", "objects"])


@pytest.fixture(scope="module")
def six():
    return zoo.fit(get(**PAPER), SIX, seed=1, cores=1, tune=50, thin=2)


def test_the_six_scenes_have_their_known_answer(cli, six):
    flags = "--link-cost", 1, "--referential", 0.6, "--kappa", 0.2
    found = cli("exact", "word-learning", SIX, *flags, "--json").json
    known = {"link[ball, BALL]": 0.463647, "link[dog, DOG]": 0.429958, "link[look, DOG]": 0.098161}
    assert {k: found["quantities"][k]["mean"] for k in known} == pytest.approx(known, abs=1e-6)
    assert found["log_evidence"]["value"] == pytest.approx(-11.183979, abs=1e-6)
    assert_estimates(six, known)
    listed = six.findings()["lexicon"].loc[("ball", "BALL"), "probability"]
    assert listed == pytest.approx(six.summary().loc["link[ball, BALL]", "mean"])


def test_the_graph_sums_to_the_oracles_evidence():
    """With two words the fillers are one number, which Gauss-Legendre nodes integrate exactly."""
    model = get(eta=1, referential=0.7)
    data = model.prepare(table("a a b:X Y Z", "b b:Y", "a:X Z", "b:"))
    graph, (nodes, weights) = Graph(model, data), np.polynomial.legendre.leggauss(6)
    links = np.repeat(np.reshape(list(product((0, 1), repeat=6)), (64, 2, 3)), 6, axis=0)
    draws = {"link": links, "filler": np.tile(np.c_[1 + nodes, 1 - nodes] / 2, (64, 1))}
    terms = (graph.log_prior(draws) | graph.log_likelihood(draws)).values()
    joint = sum(term.reshape(len(links), -1).sum(axis=1) for term in terms)
    total = logsumexp(joint, b=np.tile(weights / 2, 64))
    assert total == pytest.approx(zoo.exact(model, data).log_evidence.value)


@pytest.mark.parametrize(
    "options",
    [
        {"link_cost": 1.5, "referential": 0.9, "kappa": 3},
        pytest.param({"hyperprior": "link_cost=gamma(3, 2)", "eta": 0.5}, marks=SLOW_ORACLE),
        pytest.param({"hyperprior": "kappa=gamma(2, 3)"}, marks=SLOW_ORACLE),
        pytest.param({"hyperprior": "eta=half-normal(2)"}, marks=SLOW_ORACLE),
    ],
    ids=str,
)
def test_the_kernel_agrees_where_objects_are_confounded(options):
    data = table("a a b:X Y", "a b:X Y Z", "c c c:Z", "b a:X Y", "c:Y Z")
    found = zoo.check(get(**options), data, sampler="gibbs", seed=1, cores=1, tune=200, thin=2)
    assert found.agrees, found


def test_bad_guesses_leave_the_posterior_as_it_is(monkeypatch):
    def bad_guesses(kernel, state, rng):
        return rng.choice([0.05, 0.95], kernel.data.shape[::-1])

    monkeypatch.setattr(LexiconKernel, "_pilot_guesses", bad_guesses)
    data = table("a a b:X Y", "a b:X Y Z", "c c c:Z", "b a:X Y", "c:Y Z")
    model = get(link_cost=1.5, referential=0.9, kappa=3)
    check = zoo.check(model, data, sampler="gibbs", seed=1, cores=1, tune=200, thin=5)
    assert check.agrees, check


@pytest.mark.slow
@pytest.mark.oracle
def test_a_users_own_prior_on_referential_matches_the_oracle():
    with pm.Model():
        get(link_cost=1, kappa=0.2).build(SIX, referential=pm.Beta("mine", 2, 3))
        idata = pm.sample(2000, step=zoo.step(), cores=1, chains=2, random_seed=1, quiet=True)
    row = az.summary(idata, var_names="mine", round_to="none").iloc[0]
    exact = zoo.exact(get(link_cost=1, kappa=0.2, hyperprior="referential=beta(2, 3)"), SIX)
    assert row["ess_bulk"] > 400
    assert abs(row["mean"] - exact.summary().loc["referential", "mean"]) < 4 * row["mcse_mean"]


def test_a_prior_that_the_oracle_cannot_integrate_is_out_of_its_reach():
    model = get(kappa=0.2, hyperprior="link_cost=normal(1, 1)")
    oracle = model.oracle_for(model.prepare(SIX))
    assert not oracle.is_quick()
    with pytest.raises(zoo.NoExactAnswer):
        oracle.exact()


def test_planted_lexicons_are_recovered_and_better_with_learned_fillers():
    situations, truth = planted(1, **TRUTHS["20 objects, 700 utterances"])
    fit = zoo.fit(get(), situations, **SHORT)
    uniform = zoo.fit(get(fillers="uniform"), situations, **SHORT | {"draws": 110})
    assert f_score(fit, truth) > 0.85 > f_score(uniform, truth)
    assert fit.diagnose().fit_ok and uniform.diagnose().fit_ok is False

    # A lexicon of this size is kept only in packed form.
    assert "link" not in fit.idata["posterior"]
    draws = fit.draws(2)["posterior"]
    given = Graph(fit.model, fit.data).log_likelihood({k: v.values[0] for k, v in draws.items()})
    np.testing.assert_allclose(given["utterances"][0], fit.idata["log_likelihood/utterances"][0, 0])

    trials, truth = experiment(1)
    assert f_score(zoo.fit(get(), trials, **SHORT), truth) == 1


def test_shuffled_scenes_give_no_sure_link():
    situations, _ = planted(1, **TRUTHS["8 objects, 150 utterances"])
    situations["objects"] = np.random.default_rng(1).permutation(situations["objects"])
    assert zoo.fit(get(), situations, **SHORT).findings()["lexicon"]["probability"].max() < 0.95


def test_a_word_that_is_heard_is_evidence_that_its_object_was_meant():
    """Where X is surely `a` and Y is surely `b`, the four intentions can be weighed by hand."""
    model = get(referential=0.6, kappa=1, link_cost=3)
    fit = zoo.fit(model, table("a:X Y", *["a a a a:X", "b b b b:Y"] * 40), **SHORT)
    nothing, x, y, both = 0.5, 0.2 + 0.6, 0.2, 0.2 + 0.3
    found = fit.findings()["referents"].loc["1", "probability"]
    expected = np.array([x + both, y + both]) / (nothing + x + y + both)
    np.testing.assert_allclose(found[["X", "Y"]], expected, atol=1e-3)


def test_predictions_are_those_of_a_fit_to_old_and_new_together(six):
    new = table("dax:BALL NEW")
    found = six.predict(new).loc["1", "dax"]
    exact = zoo.exact(six.model, pd.concat([pd.read_csv(SIX), new], ignore_index=True)).summary()
    expected = exact.loc[["link[dax, BALL]", "link[dax, NEW]"], "mean"]
    np.testing.assert_allclose(found["link"], expected, atol=4 * 0.5 / 8000**0.5)
    assert (found["mcse"] < 0.5 / 8000**0.5).all()  # so there are that many effective draws


def test_a_new_word_goes_to_the_object_without_a_name():
    fit = zoo.fit(get(), **SHORT)
    found = fit.predict(table("look at the dax:BALL WHISK", "the ball:BALL CUP"))["if_a_name"]
    assert found["1", "dax", "WHISK"] > 0.9 and found["2", "ball", "BALL"] > 0.9


def test_a_saved_fit_needs_no_gold_file(write, tmp_path):
    gold = write("word,object\ndog,DOG\n", "gold.csv")
    zoo.fit(get(gold=gold), SIX, out=tmp_path / "fit.nc", **QUICK)
    gold.unlink()
    loaded = zoo.load(tmp_path / "fit.nc")
    assert len(loaded.findings()["gold"]) == 4 and len(loaded.predict(SIX))


@pytest.mark.parametrize("is_small", [True, False])
def test_chains_that_disagree_on_a_link_fail_the_verdict(six, is_small, monkeypatch):
    assert six.reportable
    idata = six.idata.copy(deep=True)
    idata["posterior"]["packed_link"].values[0] |= 0b01000000
    if is_small:
        idata["posterior"]["link"].values[0, :, 0, 1] = 1
    else:
        monkeypatch.setattr("zoo.models.word_learning.model._MAX_LINKS_AS_QUANTITIES", 0)
    verdict = zoo.Fit(six.model, six.data, six.settings, idata).diagnose()
    assert verdict.reportable is False and "disagree on link[ball, DOG]" in str(verdict)


def test_a_cost_that_the_data_overrule_is_reported():
    assert (
        zoo.fit(get(link_cost=9, referential=0.9), experiment(1, rounds=30)[0], **SHORT)
        .diagnose()
        .prior_ok
        is False
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fillers=learned", "--kappa=0.1"], "Only uniform fillers"),
        (["--fillers=uniform", "--eta=1"], "Only learned fillers"),
        (["--referential=1"], "--referential cannot be"),
        (["--hyperprior=referential=gamma(2, 2)"], "referential is a probability"),
        (["--hyperprior=eta=beta(2, 2)"], "eta is not a probability"),
        (["--gold=marbles"], "needs columns word and object"),
        ([], "beyond the oracle"),
    ],
)
def test_refusals(cli, flags, message):
    outcome = cli("exact", "word-learning", *flags)
    assert outcome.status == 2 and message in " ".join(outcome.err.split())


@pytest.mark.slow
def test_rollins_converges_and_beats_simple_associations(real_data):
    model = get(gold=real_data / "words/rollins-gold.csv")
    fit = zoo.fit(model, real_data / "words/rollins.csv", seed=1)
    at_half, _, *others = fit.findings()["gold"]["F"]
    assert fit.diagnose().converged and at_half > max(others)


@pytest.mark.slow
@pytest.mark.oracle
def test_nuts_reaches_the_tail_of_a_learned_eta():
    """In PyMC's own coordinates a large eta is a funnel, with an ESS of a few hundred."""
    case = next(case for case in zoo.get("word-learning").cases() if case.name == "learned fillers")
    check = zoo.fit(case.model, case.source, sampler="nuts", seed=1, cores=1, draws=1000).check()
    assert check.agrees, check
    assert check.table.loc["eta", "ess"] > 1000
