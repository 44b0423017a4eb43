"""The regression of the documents' topic proportions on their covariates.

It answers the question of stm's `estimateEffect` (Roberts, Stewart and Tingley 2019): how much of
such documents does a topic fill? The model's own coefficients do not answer it. They are fitted to
the logs of the proportions, so they hardly notice a topic that fills a few documents and is absent
from the rest.

The mean is a softmax, fitted by quasi-likelihood (Papke and Wooldridge 1996). That has the model's
form where the model holds, and gives each level its documents' mean whether it holds or not.

Errors are by the delta method, for each topic against the rest. As in multiple imputation (Rubin
1987), the variance of the regression given the proportions is added to its variance over draws of
them. Each source of variance has degrees of freedom, which Satterthwaite's rule combines.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.special import log_softmax, softmax, stdtrit

from zoo.families.regression.predictor import curvature_of, with_intercept
from zoo.families.topics.summaries.scatter import (
    Proportions,
    Residuals,
    Variance,
    membership_of,
    variance_of,
)
from zoo.readers.covariates.design import Scenario

TAIL = 0.025
"""The probability that an interval leaves out at each end."""

# A share's slope in its logit, and a document's working variance, are both share * (1 - share).
# Where a topic is all but absent the next document may still be about it, so neither is taken below
# this part of its average.
_SLOPE_FLOOR = 0.05
_VARIANCE_FLOOR = 0.5
# A penalty worth a small part of one document, and the size of coefficient whose bias is allowed
# for. They matter only where documents are lacking, as for a level in years that it never saw.
_RIDGE = 0.01
_LARGE_COEFFICIENT = 2.0
_TINY = 1e-30


class Linearised(NamedTuple):
    """Weighted sums of expected shares.

    Attributes
    ----------
    mean : (sums, topics)
    gradient : (sums, topics, 1 + columns)
        In each topic's own coefficients.
    """

    mean: np.ndarray
    gradient: np.ndarray


class ShareRegression:
    """Expected shares softmax(x @ coefficients), fitted to the proportions, with their errors.

    Parameters
    ----------
    matrix : (documents, columns)
        The design, with no intercept.
    theta : (documents, topics)
        The posterior mean of the proportions.
    draws
        Draws of them, from every chain. They are read one at a time.
    groupings : sequence of (documents,) arrays
        For each way in which documents depend on each other, the number of each one's group.
    """

    def __init__(
        self,
        matrix: np.ndarray,
        theta: np.ndarray,
        draws: Iterable[Proportions],
        groupings: Sequence[np.ndarray] = (),
    ):
        x = with_intercept(matrix)
        theta = theta / theta.sum(axis=1, keepdims=True, dtype=float)
        self.coefficients = _fitted_coefficients(x, theta)
        fitted = softmax(x @ self.coefficients, axis=1)
        slopes = fitted * (1 - fitted)
        self._average_slope = slopes.mean(axis=0) + _TINY
        working = np.maximum(slopes, _VARIANCE_FLOOR * self._average_slope)
        penalty = np.diag(_penalties(x))
        self._inverse_curvature = np.linalg.inv(curvature_of(x, self._slopes(fitted)) + penalty)

        residuals = Residuals(x, fitted, np.sqrt(working), groupings)
        scores = []
        chains = []
        variance_given_z = np.zeros(theta.shape)
        for draw in draws:
            residuals.add(draw)
            scores.append((draw.mean - theta).T @ x)
            chains.append(draw.chain)
            variance_given_z += draw.variance
        self._scatter = residuals.scatter()
        self._given_z = curvature_of(x, variance_given_z / len(scores))
        self._given_z += (_LARGE_COEFFICIENT * penalty) ** 2
        self._scores = np.array(scores)
        self._chains = np.unique(chains, return_inverse=True)[1]

    @property
    def width(self) -> int:
        """How many values the margins of one sum of shares take to work out."""
        columns, topics = self.coefficients.shape
        return topics * max(columns, len(self._scores))

    def _slopes(self, shares: np.ndarray) -> np.ndarray:
        return np.maximum(shares * (1 - shares), _SLOPE_FLOOR * self._average_slope)

    def at_rows(self, matrix: np.ndarray) -> Linearised:
        """Return the expected shares at each row of a design, of shape (rows, columns)."""
        x = with_intercept(matrix)
        shares = softmax(x @ self.coefficients, axis=1)
        return Linearised(shares, self._slopes(shares)[:, :, None] * x[:, None])

    def of_scenarios(self, scenarios: Iterable[Scenario]) -> Linearised:
        """Return each scenario's weighted sum of expected shares."""
        means = []
        gradients = []
        for scenario in scenarios:
            x = with_intercept(scenario.matrix)
            shares = softmax(x @ self.coefficients, axis=1)
            means.append(scenario.weights @ shares)
            gradients.append(self._slopes(shares).T * scenario.weights @ x)
        return Linearised(np.array(means), np.array(gradients))

    def margin(self, gradient: np.ndarray, comparisons: int = 1) -> np.ndarray:
        """Return half the width of each 95% interval, of shape (sums, topics).

        Parameters
        ----------
        gradient : (sums, topics, 1 + columns)
            That of a `Linearised`.
        comparisons
            Each sum was picked as the largest of this many, which Bonferroni's rule allows for.
        """
        # To first order, a sum moves by these weights times the score, which is x.T @ theta.
        weights = gradient.swapaxes(0, 1) @ self._inverse_curvature
        within_chains, between_chains = self._variances_over_draws(weights)
        given_z = (variance_of(weights, self._given_z), np.inf)
        noise = [*self._scatter.variances(weights), given_z, within_chains]
        # Modes differ in how large a topic is, which does not make peaks where there are none.
        picking = (_margin(noise, TAIL / comparisons) / _margin(noise, TAIL)) ** 2
        parts = [(picking * variance, degrees) for variance, degrees in noise]
        return _margin([*parts, between_chains], TAIL).T

    def _variances_over_draws(self, weights: np.ndarray) -> tuple[Variance, Variance]:
        """Return the variances over draws of the tokens' topics, within chains and between them."""
        deviations = np.moveaxis(weights @ np.moveaxis(self._scores, 0, -1), -1, 0)
        sizes = np.bincount(self._chains)
        chains = len(sizes)
        means = np.array([deviations[self._chains == chain].mean(0) for chain in range(chains)])
        within_degrees = max(len(deviations) - chains, 1)
        within = np.sum((deviations - means[self._chains]) ** 2, axis=0) / within_degrees
        between_degrees = max(chains - 1, 1)
        of_means = means.var(axis=0) * chains / between_degrees
        # The chains are a small sample of the modes, whose mean is itself in doubt.
        between = np.maximum(of_means - within * np.mean(1 / sizes), 0) * (1 + 1 / chains)
        return (within, within_degrees), (between, between_degrees)


def _margin(parts: list[Variance], tail: float) -> np.ndarray:
    """Return the quantile of a sum of errors, as Student's t with Satterthwaite's degrees."""
    total = sum(variance for variance, _ in parts) + _TINY
    inverse = sum((variance / total) ** 2 / degrees for variance, degrees in parts)
    return stdtrit(1 / np.maximum(inverse, 1e-6), 1 - tail) * np.sqrt(total)


def _penalties(x: np.ndarray) -> np.ndarray:
    return np.append(0.0, np.full(x.shape[1] - 1, _RIDGE))


def _fitted_coefficients(x: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Return those of greatest multinomial quasi-likelihood, of shape (1 + columns, topics)."""
    rows, row_of = np.unique(x, axis=0, return_inverse=True)
    totals = membership_of(row_of) @ theta
    sizes = totals.sum(axis=1, keepdims=True)
    overall = np.maximum(theta.mean(axis=0), _TINY)
    penalties = _penalties(x)[:, None]
    start = np.zeros((x.shape[1], len(overall)))
    start[0] = np.log(overall)
    # In these coordinates the curvature is about 1 in every direction, however rare a topic is.
    curvature = curvature_of(rows, sizes * overall) + np.diagflat(penalties)
    whitening = np.linalg.inv(np.linalg.cholesky(curvature))

    def coefficients_at(point: np.ndarray) -> np.ndarray:
        return start + np.vecmat(point.reshape(len(overall), -1), whitening).T

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = coefficients_at(point)
        logs = log_softmax(rows @ coefficients, axis=1)
        value = np.sum(penalties * coefficients**2) / 2 - np.vdot(totals, logs)
        gradient = rows.T @ (sizes * np.exp(logs) - totals) + penalties * coefficients
        return value, np.matvec(whitening, gradient.T).ravel()

    options = {"ftol": 1e-14, "gtol": 1e-5}
    best = optimize.minimize(
        loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options
    )
    return coefficients_at(best.x)
