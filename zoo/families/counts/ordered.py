"""Ordered categories, on which a term has one coefficient: adjacent-category logits.

The coefficient times a category's score is the change in its log share (Agresti 2010, section 4.1).
"""

import numpy as np

from zoo.families.counts.regression import CountLikelihood
from zoo.families.regression.predictor import Curvature


class OrderedLikelihood:
    """The `zoo.families.regression.sampler.Likelihood` of counts in ordered categories.

    Its coefficients are one column: each category's intercept, and then those of the predictor.

    Parameters
    ----------
    unordered
        The likelihood of a coefficient for each category.
    scores : (categories,) array
    """

    def __init__(self, unordered: CountLikelihood, scores: np.ndarray):
        self.unordered = unordered
        self.scores = scores

    @property
    def curvature(self) -> Curvature:
        """The guess is that every row has the same shares."""
        information = self.unordered.information
        by_category = information.sum(axis=1) + self.unordered.beta_prior
        shares = (by_category + 0.5) / np.sum(by_category + 0.5)
        deviations = self.scores - shares @ self.scores
        variance = shares @ deviations**2
        covariances = shares * deviations
        [dense], [cross], diagonal = self.unordered.cells.predictor.curvature(
            information.sum(axis=0, keepdims=True)
        )
        with_intercepts = np.outer(dense[1:, 0], covariances)
        dense = np.block(
            [
                [np.diag(by_category + 0.5), with_intercepts.T],
                [with_intercepts, variance * dense[1:, 1:]],
            ]
        )
        cross = np.hstack([np.outer(cross[:, 0], covariances), variance * cross[:, 1:]])
        return Curvature(dense[None], cross[None], variance * diagonal)

    def _by_category(self, coefficients: np.ndarray) -> np.ndarray:
        categories = len(self.scores)
        return np.vstack([coefficients[:categories].T, coefficients[categories:] * self.scores])

    def log_density(self, coefficients: np.ndarray) -> float:
        """Return the log likelihood plus the intercepts' log prior, up to a constant."""
        return self.unordered.log_density(self._by_category(coefficients))

    def gradient(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the gradient of `log_density`, in the shape of the coefficients."""
        gradient = self.unordered.gradient(self._by_category(coefficients))
        return np.concatenate([gradient[0], gradient[1:] @ self.scores])[:, None]
