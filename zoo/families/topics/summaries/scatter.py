"""How the documents' proportions scatter about a regression, each by itself and in groups.

That gives the covariance of the regression's score, x.T @ theta, from one sample of documents to
another. Every covariance here has the shape (topics, columns, columns), and the `weights` of some
sums of the score have the shape (topics, sums, columns).

A group's variance is estimated by the method of moments, as in the analysis of variance. Unlike a
sandwich over the groups, that works for a few groups, and for a level that has only one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from zoo.families.regression.predictor import curvature_of

_LARGEST_LEVERAGE = 0.5  # beyond it a residual says little, and the pooled variance takes over

type Variance = tuple[np.ndarray, float]
"""Estimates of a variance, of shape (topics, sums), and their degrees of freedom."""


class Proportions(NamedTuple):
    """The documents' proportions given one draw of every token's topic.

    Attributes
    ----------
    chain
        The chain that made the draw.
    mean, variance : (documents, topics)
    """

    chain: int
    mean: np.ndarray
    variance: np.ndarray


def variance_of(weights: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the variance of each weighted sum, of shape (topics, sums)."""
    return np.sum(weights @ covariance * weights, axis=-1)


def membership_of(group_of: np.ndarray) -> sparse.csr_array:
    """Return the matrix that sums over each group, of shape (groups, documents)."""
    groups = np.unique(group_of, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))


class _OfGroups(NamedTuple):
    """One grouping's part in a `Scatter`.

    Attributes
    ----------
    added
        What the likeness of a group's documents adds to the covariance.
    of_means
        The part of `Scatter.working` that comes through the groups' means.
    degrees_of_freedom
        The number of groups, less the coefficients that only they can tell.
    """

    added: np.ndarray
    of_means: np.ndarray
    degrees_of_freedom: float


class Scatter(NamedTuple):
    """The covariance of the score.

    Attributes
    ----------
    working
        Were the documents independent, and their working variances right.
    dispersion : (topics,)
        The residuals' variance over the working one, pooled over the documents.
    sandwich
        Were they independent, each with the variance that its own residual shows (HC2).
    degrees_of_freedom
        Of the residuals.
    groupings
        From the fewest groups to the most.
    """

    working: np.ndarray
    dispersion: np.ndarray
    sandwich: np.ndarray
    degrees_of_freedom: float
    groupings: list[_OfGroups]

    def variances(self, weights: np.ndarray) -> list[Variance]:
        """Return the parts of each weighted sum's variance, by what they are estimated from."""
        working = np.maximum(variance_of(weights, self.working), 1e-300)
        # A few documents can be alike by luck, so their scatter is never taken below the pooled.
        alone = np.maximum(variance_of(weights, self.sandwich), self.dispersion[:, None] * working)
        parts = []
        remaining = np.ones(alone.shape)
        for grouping in self.groupings:
            # A comparison between groups is only as sure as their few means make it, even where
            # they happen to be alike.
            between = variance_of(weights, grouping.of_means) / working
            between = np.clip(between - (1 - remaining), 0, remaining)
            remaining -= between
            # Groups take variance away from a comparison within them, but that is not relied on.
            added = np.maximum(variance_of(weights, grouping.added), 0)
            parts.append((between * alone + added, grouping.degrees_of_freedom))
        return [*parts, (remaining * alone, self.degrees_of_freedom)]


class Residuals:
    """Sums the squares of residuals over draws: each document's, and those of the groups' means.

    Parameters
    ----------
    x : (documents, columns)
        The design, with its intercept.
    fitted, scale : (documents, topics)
        The expected shares, and the roots of their working variances (the residuals' unit).
    groupings : sequence of (documents,) arrays
        The number of each document's group.
    """

    def __init__(
        self, x: np.ndarray, fitted: np.ndarray, scale: np.ndarray, groupings: Sequence[np.ndarray]
    ):
        self.x = x
        self.fitted = fitted
        self.scale = scale
        self.basis = np.linalg.qr(x)[0]
        memberships = sorted(map(membership_of, groupings), key=lambda matrix: matrix.shape[0])
        self.memberships = [matrix for matrix in memberships if matrix.shape[0] < len(x)]
        self.averagings = [
            sparse.diags_array(1 / matrix.sum(axis=1)) @ matrix for matrix in self.memberships
        ]
        self.draws = 0
        self.squares = np.zeros(fitted.shape)
        self.group_squares = np.zeros((len(self.memberships), fitted.shape[1]))

    def add(self, draw: Proportions) -> None:
        """Add the squares that are expected given one draw."""
        residuals = (draw.mean - self.fitted) / self.scale
        residuals -= self.basis @ (self.basis.T @ residuals)  # the regression moves with the draw
        variance = draw.variance / self.scale**2
        self.draws += 1
        self.squares += residuals**2 + variance
        for total, averaging in zip(self.group_squares, self.averagings, strict=True):
            total += np.sum((averaging @ residuals) ** 2 + averaging.power(2) @ variance, axis=0)

    def scatter(self) -> Scatter:
        """Return what the draws so far show."""
        squares = self.squares / self.draws
        degrees_of_freedom = len(self.x) - self.x.shape[1]
        # No proportion has a dispersion above 1, which must serve if there is no residual at all.
        dispersion = np.ones(squares.shape[1])
        if degrees_of_freedom > 0:
            dispersion = np.minimum(squares.sum(axis=0) / degrees_of_freedom, 1)
        leverage = np.minimum(np.sum(self.basis**2, axis=1, keepdims=True), _LARGEST_LEVERAGE)
        sandwich = curvature_of(self.x, squares * self.scale**2 / (1 - leverage))
        working = curvature_of(self.x, self.scale**2)

        groupings = []
        components = self._variance_components()
        for membership, component in zip(self.memberships, components, strict=True):
            # Its rows have length 1, so that it measures how much of x lies between the groups.
            projection = sparse.diags_array(membership.sum(axis=1) ** -0.5) @ membership
            spare_groups = membership.shape[0] - np.sum((projection @ self.basis) ** 2)
            # If the covariates fit every group's mean, all the scatter may be the groups'.
            variance = component if spare_groups > 0.5 else dispersion
            added = variance[:, None, None] * (self._covariance_of(membership) - working)
            groupings.append(
                _OfGroups(added, self._covariance_of(projection), max(spare_groups, 1))
            )
        return Scatter(working, dispersion, sandwich, max(degrees_of_freedom, 1), groupings)

    def _covariance_of(self, effects: sparse.csr_array) -> np.ndarray:
        """Return the score's, were the residuals sums of these rows times standard normals."""
        sums = (effects @ (self.x * scale[:, None]) for scale in self.scale.T)
        return np.array([of_topic.T @ of_topic for of_topic in sums])

    def _variance_components(self) -> np.ndarray:
        """Return those, of shape (groupings, topics), under which the squares are as expected."""
        each_alone = sparse.eye_array(len(self.x), format="csr")
        effects = [each_alone, *self.memberships]
        expected = [
            [self._expected_squares(averaging, effect) for effect in effects]
            for averaging in [each_alone, *self.averagings]
        ]
        observed = np.vstack([self.squares.sum(axis=0), self.group_squares]) / self.draws
        # The equations are put on one scale, so that the groups' few squares count.
        sizes = np.maximum(np.sum(expected, axis=1, keepdims=True), 1e-6)
        solutions = [optimize.nnls(expected / sizes, column)[0] for column in (observed / sizes).T]
        return np.transpose(solutions)[1:]

    def _expected_squares(self, averaging: sparse.csr_array, effect: sparse.csr_array) -> float:
        """Return the squared norm of averaging @ (I - basis @ basis.T) @ effect.T.

        It is the mean sum of squares of those averages of residuals, given effects of variance 1.
        """
        whole = averaging @ effect.T
        left = averaging @ self.basis
        right = effect @ self.basis
        fitted = np.vdot(left.T @ left, right.T @ right)
        return max(whole.power(2).sum() - 2 * np.vdot(left, whole @ right) + fitted, 0)
