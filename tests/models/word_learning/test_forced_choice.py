from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

import zoo
from tests.helpers import QUICK
from zoo.families.lexicons import choices, likelihood
from zoo.models.word_learning.forced_choice import read_trials


def table(*rows):
    return pd.DataFrame([row.split(":") for row in rows], columns=["utterance", "objects"])


@pytest.fixture(scope="module")
def fit():
    model = zoo.get("word-learning", link_cost=1, referential=0.8, kappa=1)
    training = table("a a:X", "a b:X Y", "b:Y Z")
    return zoo.fit(model, training, seed=1, cores=1, chains=2, tune=50, draws=1000, thin=2)


def by_hand(link, word, objects):
    named = [obj for obj in objects if link[word, obj]]
    nameless = [obj for obj in objects if not link[:, obj].any()]
    candidates = named or nameless or objects
    return [(obj in candidates) / len(candidates) for obj in objects]


@given(arrays(bool, (3, 4)))
def test_the_rule_of_choice(link):
    offers = choices.Offers(*np.transpose([(0, 1, 0), (0, 1, 3), (1, -1, 2), (1, -1, -1)]))
    wider = np.pad(link, (0, 1))
    expected = by_hand(wider, 1, [0, 3]) + by_hand(wider, 3, [2, 4])
    assert choices.probabilities(link, offers).tolist() == expected


def test_choices_are_those_of_every_lexicon_weighed_exactly(fit):
    data = fit.data
    links = np.reshape(list(product((0, 1), repeat=6)), (64, 2, 3)).astype(np.int8)
    terms = [
        likelihood.over_intentions(np.full(2, 0.5), 0.8, link, data.scenes, data.utterances)
        for link in links
    ]
    weights = np.exp([term.log_likelihood.sum() for term in terms] - links.sum(axis=(1, 2)))
    picks = [by_hand(link, 0, [0, 1, 2]) + by_hand(link, 1, [0, 1, 2]) for link in links]
    result = fit.predict(forced_choice=True)
    assert result.index.names == ["word", "object"] and result["mcse"].max() < 0.02
    errors = result["probability"] - np.average(picks, axis=0, weights=weights)
    assert (errors.abs() < 4 * result["mcse"]).all()


def test_trials_do_not_teach_each_other(fit):
    trials = table("dax:NEW OTHER", "a:x y", *["dax:NEW", "a:Y"] * 5)
    together = fit.predict(trials, forced_choice=True)
    assert together.loc["1"]["probability"].tolist() == [0.5, 0.5]
    alone = fit.predict(table("a:X Y"), forced_choice=True)
    np.testing.assert_allclose(together.loc["2"], alone.loc["1"])
    assert "lacks the word(s) dax" in together.attrs["note"]


def test_the_command_takes_many_objects(fit, cli, write, tmp_path):
    fit.save(tmp_path / "fit.nc")
    foils = " ".join(f"FOIL{number}" for number in range(39))
    trials = write(f"utterance,objects\na,X {foils}\n", "trials.csv")
    rows = cli("predict", tmp_path / "fit.nc", trials, "--forced-choice", "--json").json
    probability = {row["object"]: row["probability"] for row in rows["predictions"]}
    assert len(probability) == 40 and sum(probability.values()) == pytest.approx(1)
    assert max(probability, key=probability.get) == "X"


def test_refusals(fit):
    with pytest.raises(zoo.InputError, match="trial 2 needs a word, and objects"):
        fit.predict(table("a:X", "b:"), forced_choice=True)
    with pytest.raises(zoo.InputError, match="utterance"):
        fit.predict(pd.DataFrame({"said": ["a"], "objects": ["X"]}), forced_choice=True)
    with pytest.raises(zoo.InputError, match="for a fit of word-learning"):
        zoo.fit(zoo.get("dirichlet-multinomial"), **QUICK).predict(forced_choice=True)


def test_trials_are_spelt_and_split_as_the_training_was():
    model = zoo.get("word-learning")
    training = model.prepare(table("我喜欢小狗:Dog BALL", "这是皮球:BALL"))
    trials = read_trials(model.reader, table("我喜欢皮球:dog. ＢＡＬＬ"), training)  # noqa: RUF001
    assert len(trials) > 1 and {trial.word for trial in trials} <= set(training.words)
    assert trials[0].objects == ["Dog", "BALL"]
