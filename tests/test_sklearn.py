import numpy as np
import pytest

pytest.importorskip("sklearn")

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import zoo

SHORT = {"random_state": 1, "chains": 2, "tune": 30, "draws": 10}


def test_a_search_over_a_pipeline_finds_the_topics():
    texts = ["cat dog pet " * 5, "tax vote law " * 5] * 6
    pipeline = make_pipeline(CountVectorizer(), zoo.sklearn.LDA(**SHORT))
    search = GridSearchCV(pipeline, {"lda__n_components": [1, 2]}, cv=KFold(2)).fit(texts)
    assert search.best_params_ == {"lda__n_components": 2}
    vectorizer, lda = search.best_estimator_
    theta = search.transform(["dog cat pet cat", "law tax vote tax"])
    assert theta.max(axis=1).min() > 0.9 and theta.sum(axis=1) == pytest.approx(1)
    assert lda.components_[theta[0].argmax(), vectorizer.vocabulary_["cat"]] > 0.3
    assert isinstance(lda.fit_, zoo.Fit) and lda.reliable_.all()
    with pytest.raises(ValueError, match="tf-idf"):
        lda.fit(np.full((3, 3), 0.5))


def test_a_pipeline_finds_the_groups():
    truth = np.repeat([0, 1], [40, 20])
    rows = np.random.default_rng(1).normal(size=(60, 2)) + 10 * truth[:, None]
    pipeline = make_pipeline(StandardScaler(), zoo.sklearn.DPMixture(**SHORT))
    assert adjusted_rand_score(truth, pipeline.fit_predict(rows)) == 1
    new = [[0, 0], [10, np.nan]]
    assert list(pipeline.predict(new)) == [0, 1] == list(pipeline.predict_proba(new).argmax(axis=1))
    assert pipeline.score([[0, 0]]) > pipeline.score([[5, 5]])
    assert isinstance(pipeline[-1].fit_, zoo.Fit)


@pytest.mark.slow
@parametrize_with_checks([zoo.sklearn.LDA(2, **SHORT), zoo.sklearn.DPMixture(**SHORT)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
