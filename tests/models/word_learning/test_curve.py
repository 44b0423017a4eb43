import numpy as np
import pandas as pd
import pytest

import zoo
from benchmarks.recovery_words import experiment
from tests.helpers import CASES, QUICK
from zoo.drawing import rendered
from zoo.models.word_learning import curve

SIX = CASES / "six-scenes.csv"


def get(**options):
    return zoo.get("word-learning", **options)


@pytest.fixture(scope="module")
def six():
    return zoo.fit(get(curve="4,2", kappa=0.2), SIX, **QUICK)


@pytest.mark.parametrize("size", [2, 4])
def test_a_point_is_the_exact_answer_for_the_rows_so_far(six, size):
    exact = zoo.exact(get(kappa=0.2), pd.read_csv(SIX).head(size)).summary()["mean"]
    point = six.idata["learning_curve"]["probability"].sel(situations=size)
    point = point.to_series().dropna()
    point.index = [f"link[{word}, {obj}]" for word, obj in point.index]
    exact = exact.drop("n_links")
    # Four errors of 1,000 draws, which are five sweeps apart and so nearly independent here.
    assert set(point.index) == set(exact.index)
    assert (abs(point - exact) / np.sqrt(exact * (1 - exact) / 1000) < 4).all()


def test_without_gold_it_gives_the_lexicon(six):
    assert list(six.findings()["learning_curve"].index) == [2, 4]
    assert six.findings()["curve_lexicon"].index.names == ["situations", "word", "object"]
    assert rendered(six.plot("learning_curve")["learning_curve"], "png")


def test_accuracy_rises_to_that_of_forced_choices_and_is_saved(write, tmp_path):
    trials, truth = experiment(1, objects=6, each_trial=2, rounds=3)
    gold = write("word,object\n" + "".join(f"{w},{obj}\n" for w, obj in truth), "gold.csv")
    model = get(curve=(1, 9), gold=gold)
    zoo.fit(model, trials, out=tmp_path / "fit.nc", seed=1, cores=1, chains=2, draws=500)
    fit = zoo.load(tmp_path / "fit.nc")
    first, last = fit.findings()["learning_curve"].itertuples()
    right = fit.predict(forced_choice=True).loc[sorted(truth)]
    assert last.accuracy - first.accuracy > 10 * np.hypot(first.mcse, last.mcse)
    error = np.hypot(last.mcse, right["mcse"].mean())
    assert abs(last.accuracy - right["probability"].mean()) < 4 * error
    assert rendered(fit.plot("learning_curve")["learning_curve"], "png")


def test_chains_that_disagree_at_a_point_fail_the_verdict(six):
    draws = np.random.default_rng(1).integers(256, size=(4, 250, 1), dtype=np.uint8)
    assert curve._worst_r_hat(draws) < 1.05
    draws[0] |= 1
    idata = six.idata.copy(deep=True)
    idata["learning_curve"]["r_hat"].values[1] = curve._worst_r_hat(draws)
    verdict = zoo.Fit(six.model, six.data, six.settings, idata).diagnose()
    assert verdict.reportable is False and "disagree after 4 situations" in str(verdict)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--curve=3,7"], "the data have 6"),
        (["--curve=0"], "--curve cannot be"),
        (["--curve=3", "--hyperprior=link_cost=gamma(4, 1)"], "cannot learn link_cost"),
    ],
)
def test_refusals(cli, flags, message):
    outcome = cli("fit", "word-learning", SIX, *flags)
    assert outcome.status == 2 and message in " ".join(outcome.err.split())


def test_a_point_needs_an_object():
    situations = pd.DataFrame({"utterance": ["a", "b"], "objects": ["", "X"]})
    with pytest.raises(zoo.InputError, match="Start --curve later"):
        zoo.fit(get(curve=1), situations, **QUICK)
