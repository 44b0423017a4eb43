import numpy as np

import zoo
from tests.helpers import CASES
from zoo.families.lexicons import scoring

SIX = CASES / "six-scenes.csv"


def test_scores_against_a_gold_lexicon(write):
    gold = write("word,object\nBall,ball\ndog,DOG\ncat,CAT\n", "gold.csv")
    data = zoo.get("word-learning", gold=gold).prepare(SIX)
    assert "cat = CAT" in data.notes[0] and gold in data.inputs
    assert data.same_observations(zoo.get("word-learning").prepare(SIX))
    scores = scoring.scores(data, np.array([[0.9, 0.6], [0.3, 0.4], [0.4, 0.1]]))
    # The best cut cannot part dog = DOG from look = BALL, which tie.
    np.testing.assert_allclose(scores.iloc[0], [2, 1 / 2, 1 / 3, 2 / 5])
    np.testing.assert_allclose(scores.iloc[1], [4, 1 / 2, 2 / 3, 4 / 7])
    np.testing.assert_allclose(
        scores.loc["co-occurrence, best threshold"], [4, 1 / 2, 2 / 3, 4 / 7]
    )
    np.testing.assert_allclose(scores.loc["PMI, best threshold"], [2, 1, 2 / 3, 4 / 5])
