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
from scipy import optimize, sparse
from scipy.special import log_softmax, softmax, stdtrit

from zoo.families.regression.sampler import curvature_of, with_intercept
from zoo.readers.covariates.design import Scenario

# Where a topic is all but absent, the next document may still be about it. So no document's working
# variance is less than this share of the average one.
_VARIANCE_FLOOR = 0.05
# A penalty worth a small part of one document, and the size of coefficient whose bias is allowed
# for. They matter only where documents are lacking, as for a level in years that it never saw.
_RIDGE = 0.01
_LARGE_COEFFICIENT = 2.0
_TINY = 1e-30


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


class _Source(NamedTuple):
    """A source of variance in the coefficients, of shape (topics, 1 + columns, 1 + columns)."""

    covariance: np.ndarray
    degrees_of_freedom: float

    def variance(self, gradient: np.ndarray) -> np.ndarray:
        by_topic = gradient.swapaxes(0, 1)
        return np.sum(by_topic @ self.covariance * by_topic, axis=-1).T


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
        self._floor = _VARIANCE_FLOOR * np.mean(fitted * (1 - fitted), axis=0) + _TINY
        working = self._working_variance(fitted)
        penalty = np.diag(_penalties(x))
        bread = np.linalg.inv(curvature_of(x, working) + penalty)

        def source(meat: np.ndarray, degrees_of_freedom: float) -> _Source:
            return _Source(bread @ meat @ bread, degrees_of_freedom)

        residuals = _Residuals(x, fitted, np.sqrt(working), groupings)
        scores = []
        chains = []
        variance_given_z = np.zeros(theta.shape)
        for draw in draws:
            residuals.add(draw)
            scores.append((draw.mean - theta).T @ x)
            chains.append(draw.chain)
            variance_given_z += draw.variance

        self._own_spread = source(*residuals.by_document())
        self._pooled_spread = source(*residuals.pooled())
        self._of_groups = [source(*part) for part in residuals.of_groups()]
        known = curvature_of(x, variance_given_z / len(scores))
        known += (_LARGE_COEFFICIENT * penalty) ** 2
        self._given_z = source(known, np.inf)
        self._shifts = np.matvec(bread, np.array(scores))
        self._chains = np.unique(chains, return_inverse=True)[1]

    @property
    def width(self) -> int:
        """How many values the margins of one sum of shares take to work out."""
        columns, topics = self.coefficients.shape
        return topics * max(columns, len(self._shifts))

    def _working_variance(self, shares: np.ndarray) -> np.ndarray:
        return np.maximum(shares * (1 - shares), self._floor)

    def at_rows(self, matrix: np.ndarray) -> Linearised:
        """Return the expected shares at each row of a design, of shape (rows, columns)."""
        x = with_intercept(matrix)
        shares = softmax(x @ self.coefficients, axis=1)
        return Linearised(shares, self._working_variance(shares)[:, :, None] * x[:, None])

    def of_scenarios(self, scenarios: Iterable[Scenario]) -> Linearised:
        """Return each scenario's weighted sum of expected shares."""
        means = []
        gradients = []
        for scenario in scenarios:
            x = with_intercept(scenario.matrix)
            shares = softmax(x @ self.coefficients, axis=1)
            means.append(scenario.weights @ shares)
            gradients.append(self._working_variance(shares).T * scenario.weights @ x)
        return Linearised(np.array(means), np.array(gradients))

    def margin(self, gradient: np.ndarray, tail: float = 0.025) -> np.ndarray:
        """Return half the width of each interval that leaves this probability in each tail.

        Parameters
        ----------
        gradient : (sums, topics, 1 + columns)
            That of a `Linearised`.

        Returns
        -------
        (sums, topics) array
        """
        parts = [
            *self._sampling_variances(gradient),
            *self._posterior_variances(gradient),
        ]
        total = sum(variance for variance, _ in parts) + _TINY
        inverse = sum((variance / total) ** 2 / degrees for variance, degrees in parts)
        return stdtrit(1 / np.maximum(inverse, 1e-6), 1 - tail) * np.sqrt(total)

    def _sampling_variances(self, gradient: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """Return the variances that would remain were the proportions known."""
        # A few documents can be alike by luck, so their spread is never taken below the pooled one.
        of_documents = np.maximum(
            self._own_spread.variance(gradient), self._pooled_spread.variance(gradient)
        )
        parts = [(of_documents, self._pooled_spread.degrees_of_freedom)]
        for source in self._of_groups:
            # Groups take variance away from a comparison within them, but that is not relied on.
            added = np.maximum(source.variance(gradient), 0)
            parts.append((added, source.degrees_of_freedom))
        return parts

    def _posterior_variances(self, gradient: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """Return the variances that come of not knowing the proportions."""
        deviations = np.einsum("skc,qkc->sqk", self._shifts, gradient, optimize=True)
        sizes = np.bincount(self._chains)
        chains = len(sizes)
        means = np.array([deviations[self._chains == chain].mean(0) for chain in range(chains)])
        within_degrees = max(len(deviations) - chains, 1)
        within = np.sum((deviations - means[self._chains]) ** 2, axis=0) / within_degrees
        parts = [(self._given_z.variance(gradient), np.inf), (within, within_degrees)]
        if chains > 1:
            # The chains are a small sample of the modes, whose mean is itself in doubt.
            between = np.maximum(means.var(axis=0, ddof=1) - within * np.mean(1 / sizes), 0)
            parts.append((between * (1 + 1 / chains), chains - 1))
        return parts


def _penalties(x: np.ndarray) -> np.ndarray:
    return np.append(0.0, np.full(x.shape[1] - 1, _RIDGE))


def _fitted_coefficients(x: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Return those of greatest multinomial quasi-likelihood, of shape (1 + columns, topics)."""
    rows, row_of = np.unique(x, axis=0, return_inverse=True)
    totals = _membership(row_of) @ theta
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
    best = optimize.minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options)
    return coefficients_at(best.x)


def _membership(group_of: np.ndarray) -> sparse.csr_array:
    """Return the matrix that sums over each group, of shape (groups, documents)."""
    groups = np.unique(group_of, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))


class _Residuals:
    """Mean squares of the residuals over draws, of each document and of each group's mean.

    Residuals are in units of `scale`, the root of the working variance. Each method that ends the
    sums returns the covariance of the score x'theta, of shape (topics, 1 + columns, 1 + columns),
    and its degrees of freedom.
    """

    def __init__(
        self, x: np.ndarray, fitted: np.ndarray, scale: np.ndarray, groupings: Sequence[np.ndarray]
    ):
        self.x = x
        self.fitted = fitted
        self.scale = scale
        self.basis = np.linalg.qr(x)[0]
        self.degrees_of_freedom = len(x) - x.shape[1]
        self.memberships = [_membership(group_of) for group_of in groupings]
        self.averagings = [sparse.diags_array(1 / m.sum(axis=1)) @ m for m in self.memberships]
        self.draws = 0
        self.squares = np.zeros(fitted.shape)
        self.group_squares = np.zeros((len(groupings), fitted.shape[1]))

    def add(self, draw: Proportions) -> None:
        residuals = (draw.mean - self.fitted) / self.scale
        residuals -= self.basis @ (self.basis.T @ residuals)  # the regression moves with the draw
        variance = draw.variance / self.scale**2
        self.draws += 1
        self.squares += residuals**2 + variance
        for total, averaging in zip(self.group_squares, self.averagings, strict=True):
            total += np.sum((averaging @ residuals) ** 2 + averaging.power(2) @ variance, axis=0)

    def by_document(self) -> tuple[np.ndarray, float]:
        """Each document has its own variance, as in a sandwich estimate (HC2)."""
        leverage = np.sum(self.basis**2, axis=1, keepdims=True)
        variances = self.squares / self.draws * self.scale**2 / np.maximum(1 - leverage, 0.5)
        return curvature_of(self.x, variances), max(self.degrees_of_freedom, 1)

    def pooled(self) -> tuple[np.ndarray, float]:
        """Each has its working variance times one dispersion, which cannot truly exceed 1."""
        dispersion = np.ones(self.scale.shape[1])
        if self.degrees_of_freedom > 0:
            dispersion = self.squares.sum(axis=0) / self.draws / self.degrees_of_freedom
        variances = np.minimum(dispersion, 1) * self.scale**2
        return curvature_of(self.x, variances), max(self.degrees_of_freedom, 1)

    def of_groups(self) -> list[tuple[np.ndarray, float]]:
        """What the covariance between the documents of a group adds, for each grouping."""
        if not self.memberships:
            return []
        alone = curvature_of(self.x, self.scale**2)
        parts = []
        by_grouping = zip(self.memberships, self.averagings, self._group_variances(), strict=True)
        for membership, averaging, variance in by_grouping:
            sums = (membership @ (self.x * scale[:, None]) for scale in self.scale.T)
            together = np.array([of_topic.T @ of_topic for of_topic in sums])
            degrees_of_freedom = self._degrees_of_freedom_of(averaging)
            if degrees_of_freedom == 0:  # the covariates fit every group's mean: assume the worst
                variance = np.minimum(self.squares.mean(axis=0) / self.draws, 1)
            parts.append((variance[:, None, None] * (together - alone), max(degrees_of_freedom, 1)))
        return parts

    def _group_variances(self) -> np.ndarray:
        """Return variance components, (groupings, topics), by equating squares to their means."""
        each_alone = sparse.eye_array(len(self.x), format="csr")
        expected = [
            [self._expected_squares(averaging, effect) for effect in [each_alone, *self.memberships]]
            for averaging in [each_alone, *self.averagings]
        ]
        observed = np.vstack([self.squares.sum(axis=0), self.group_squares]) / self.draws
        # Each equation is put in proportion, so that the groups' few squares count.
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

    def _degrees_of_freedom_of(self, averaging: sparse.csr_array) -> int:
        """Return the number of groups, less the coefficients that only they can tell."""
        return averaging.shape[0] - round(np.sum((averaging.sqrt() @ self.basis) ** 2))
