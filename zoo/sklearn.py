"""Estimators for scikit-learn's pipelines and searches. They need the extra `sklearn`."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from zoo import registry
from zoo.api.fitting import fit
from zoo.results.fit import Fit

try:
    from sklearn.base import (
        BaseEstimator,
        ClassNamePrefixFeaturesOutMixin,
        ClusterMixin,
        TransformerMixin,
    )
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data
except ImportError as error:
    raise ImportError("zoo.sklearn needs: pip install 'dirichlet-zoo[sklearn]'") from error


def _fitted(estimator: Any, name: str, data: Any, **options: Any) -> Fit:
    """Return the fit of a model, under the parameters that both estimators have."""
    seed = estimator.random_state
    if not isinstance(seed, int | np.integer):
        seed = check_random_state(seed).randint(2**31)
    jobs = estimator.n_jobs or 1
    return fit(
        registry.get(name, **options | (estimator.options or {})),
        data,
        seed=int(seed),
        cores=jobs if jobs > 0 else None,
        chains=estimator.chains,
        tune=estimator.tune,
        draws=estimator.draws,
    )


class LDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turns counts of words, by document and word, into topic proportions.

    Parameters
    ----------
    n_components
        The number of topics, or "auto".
    doc_topic_prior, topic_word_prior
        Fix alpha and eta, which are otherwise learned.
    options
        Any other options of `zoo.get("lda")`, such as `{"vocabulary": words}`.
    chains, tune, draws
        As for `zoo.fit`.
    n_jobs
        The number of cores: one by default, and all of them if it is negative.
    random_state
        A seed, or a `RandomState` to draw one from.

    Attributes
    ----------
    fit_ : Fit
        With its verdict, tables and pictures. Its topic 1 is column 0 here.
    components_ : (n_components, n_features)
        Each topic's probabilities of the words.
    reliable_ : (n_components,)
        Whether each topic can be expected in a run with another seed.
    """

    def __init__(
        self,
        n_components: int | str = 10,
        *,
        doc_topic_prior: float | None = None,
        topic_word_prior: float | None = None,
        options: dict[str, Any] | None = None,
        chains: int | None = None,
        tune: int | None = None,
        draws: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ):
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.options = options
        self.chains = chains
        self.tune = tune
        self.draws = draws
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        tags.input_tags.categorical = True  # the one tag that asks for whole numbers
        return tags

    def _counts(self, X: Any, *, reset: bool) -> sparse.csr_array:
        least = 2 if reset else 1
        X = validate_data(self, X, accept_sparse="csr", reset=reset, ensure_min_features=least)
        check_non_negative(X, type(self).__name__)
        return sparse.csr_array(X)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Sample the topics of `X`, which holds whole numbers. `y` is ignored."""
        counts = self._counts(X, reset=True)
        priors = {"alpha": self.doc_topic_prior, "eta": self.topic_word_prior}
        self.fit_ = _fitted(self, "lda", counts, topics=self.n_components, **priors)
        topics = self.fit_.idata["topics"].dataset
        every_word = list(self.fit_.data.numbering or self.fit_.data.words)
        self.components_ = topics["phi"].reindex(word=every_word, fill_value=0).values.astype(float)
        self.reliable_ = topics["status"].values == "reliable"
        self._n_features_out = len(self.components_)
        return self

    def _predicted(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self.fit_.predict(self._counts(X, reset=False))

    def transform(self, X: Any) -> np.ndarray:
        """Return the documents' proportions, of shape (n_samples, n_components)."""
        return self._predicted(X).filter(regex=r"^topic_\d+$").to_numpy(float, copy=True)

    def perplexity(self, X: Any) -> float:
        """Return the perplexity of half of each document, given its other half."""
        return float(self._predicted(X).attrs["perplexity"])

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log probability of a token: minus the log of `perplexity`."""
        return -float(np.log(self.perplexity(X)))


class DPMixture(ClusterMixin, BaseEstimator):
    """Finds the groups among rows of numbers, and how many there are. Cells may be NaN.

    Parameters
    ----------
    alpha
        Fix the concentration, which is otherwise learned.
    options
        Any other options of `zoo.get("dp-mixture")`, such as `{"pieces": True}`. They know the
        columns by the names of a DataFrame, or else as x0, x1 and so on.
    chains, tune, draws, n_jobs, random_state
        As for `LDA`.

    Attributes
    ----------
    fit_ : Fit
        With its verdict, tables and pictures. Its cluster 1 is label 0 here.
    labels_ : (n_samples,)
        Each row's group, from the largest.
    n_clusters_
        How many labels there are, counting those of stray rows.
    """

    def __init__(
        self,
        *,
        alpha: float | None = None,
        options: dict[str, Any] | None = None,
        chains: int | None = None,
        tune: int | None = None,
        draws: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ):
        self.alpha = alpha
        self.options = options
        self.chains = chains
        self.tune = tune
        self.draws = draws
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        least = 2 if reset else 1
        X = validate_data(
            self,
            X,
            reset=reset,
            dtype=float,
            ensure_all_finite="allow-nan",
            ensure_min_samples=least,
        )
        numbered = [f"x{column}" for column in range(X.shape[1])]
        return pd.DataFrame(X, columns=getattr(self, "feature_names_in_", numbered))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Sample the groups of the rows of `X`. `y` is ignored."""
        table = self._table(X, reset=True)
        self.fit_ = _fitted(self, "dp-mixture", table, alpha=self.alpha)
        self.labels_ = self.fit_.idata["mixture"].dataset["cluster"].values.astype(np.int64)
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self

    def _predicted(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self.fit_.predict(self._table(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """Return each new row's likeliest group."""
        return self._predicted(X)["cluster"].to_numpy(np.int64) - 1

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each group, given that the row is in one of the fitted ones."""
        shares = self._predicted(X).filter(regex=r"^cluster_\d+$").to_numpy() + 1e-300
        return shares / shares.sum(axis=1, keepdims=True)

    def score_samples(self, X: Any) -> np.ndarray:
        """Return each row's log predictive density."""
        return self._predicted(X)["log_density"].to_numpy(copy=True)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log predictive density."""
        return float(self.score_samples(X).mean())
