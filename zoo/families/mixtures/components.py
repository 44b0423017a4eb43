"""One draw of the mixture's parameters, in the data's units, and what it says of rows."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, gammaln

from zoo.contract import State
from zoo.families.mixtures.cases import MixtureCases
from zoo.numerics.dirichlet import above_zero

DIMS = {
    "stick_log_odds": ("stick",),
    "means": ("component", "measure"),
    "factors": ("component", "measure", "other_measure"),
    "log_levels": ("component", "level"),
    "count_log_odds": ("component", "counted"),
    "dispersion": ("counted",),
}
_ROWS_AT_ONCE = 500
_BELOW_ONE = 1 - np.finfo(float).epsneg


class Conditional(NamedTuple):
    """By row and component, then normal column: given the row's observed cells."""

    log_joint: np.ndarray
    means: np.ndarray
    variances: np.ndarray


def _by_pattern(missing: np.ndarray) -> list[np.ndarray]:
    """Return the rows, grouped by which values they lack."""
    order = np.lexsort(missing.T)
    changes = np.diff(missing[order], axis=0).any(axis=1)
    return np.split(order, np.flatnonzero(changes) + 1)


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return np.log(above_zero(chances)) - np.log(above_zero(1 - chances))


class Components(NamedTuple):
    stick_log_odds: np.ndarray
    means: np.ndarray
    factors: np.ndarray
    """Triangular; a component's precision matrix is `factor @ factor.T`."""
    log_levels: np.ndarray
    count_log_odds: np.ndarray
    dispersion: np.ndarray

    @classmethod
    def from_variables(cls, drawn: State, dispersion: np.ndarray) -> Self:
        none = np.empty((len(drawn["v"]) + 1, 0))
        roots = np.linalg.cholesky(drawn.get("Sigma", np.empty((len(none), 0, 0))))
        return cls(
            _log_odds(drawn["v"]),
            drawn.get("mu", none),
            np.tril(np.linalg.inv(roots)).mT,
            np.log(above_zero(drawn.get("p", none))),
            _log_odds(drawn.get("q", none)),
            dispersion,
        )

    def variables(self) -> State:
        """Return the declaration's variables, inside their supports."""
        return {
            "v": above_zero(expit(self.stick_log_odds)).clip(max=_BELOW_ONE),
            "mu": self.means,
            "Sigma": self.covariances,
            "p": above_zero(np.exp(self.log_levels)),
            "q": above_zero(expit(self.count_log_odds)).clip(max=_BELOW_ONE),
        }

    @classmethod
    def each(cls, kept: Mapping[Any, Any], picks: np.ndarray) -> Iterator[Self]:
        """Yield some of a fit's kept draws, numbered with the chains end to end."""
        arrays = [kept[name].values for name in cls._fields]
        for pick in picks:
            yield cls(*(array[divmod(pick, array.shape[1])] for array in arrays))

    def only(self, components: np.ndarray) -> Self:
        """Return those components, whose weights then mean nothing."""
        means, factors, levels, odds = (part[components] for part in self[1:-1])
        return type(self)(np.zeros(len(means) - 1), means, factors, levels, odds, self.dispersion)

    @property
    def log_weights(self) -> np.ndarray:
        passed = np.cumsum(-np.logaddexp(0, self.stick_log_odds))
        return np.append(-np.logaddexp(0, -self.stick_log_odds), 0) + np.append(0, passed)

    @property
    def covariances(self) -> np.ndarray:
        roots = np.linalg.inv(self.factors)
        return roots.mT @ roots

    def numeric_moments(self, data: MixtureCases) -> tuple[np.ndarray, np.ndarray]:
        """Return means and variances by component and numeric column, whatever its likelihood."""
        means, variances = np.empty((2, len(self.means), len(data.numeric)))
        means[:, data.normal] = self.means
        variances[:, data.normal] = np.diagonal(self.covariances, axis1=1, axis2=2)
        odds = np.exp(self.count_log_odds)
        means[:, data.counted] = self.dispersion * odds
        variances[:, data.counted] = self.dispersion * odds * (1 + odds)
        for j, at in enumerate(data.levelled[data.levelled < len(data.numeric)]):
            chances = np.exp(self.log_levels[:, data.starts[j] : data.starts[j + 1]])
            means[:, at] = chances @ data.supports[j]
            variances[:, at] = (chances * (data.supports[j] - means[:, [at]]) ** 2).sum(axis=1)
        return means, variances

    def log_count_chances(self, column: int, counts: np.ndarray) -> np.ndarray:
        """Return the negative binomial's log probabilities, by count and component."""
        r, odds = self.dispersion[column], self.count_log_odds[:, column]
        ways = gammaln(counts + r) - gammaln(r) - gammaln(counts + 1)
        return (ways - np.outer(np.logaddexp(0, -odds), counts)).T - r * np.logaddexp(0, odds)

    def given(self, data: MixtureCases, moments: bool = False) -> Conditional:
        """Weigh rows under every component; with `moments`, also predict missing measurements."""
        x, logs = data.measurements, np.tile(self.log_weights, (len(data.rows), 1))
        padded = np.column_stack([self.log_levels, np.zeros(len(self.means))])  # -1 is missing
        for levels in data.level_ids.T:
            logs += padded[:, levels].T
        for column, counts in enumerate(data.counts.T):
            logs[counts >= 0] += self.log_count_chances(column, counts[counts >= 0])
        means, variances = np.zeros((2, *logs.shape, x.shape[1] * moments))
        missing = np.isnan(x)
        for rows in _by_pattern(missing) if x.shape[1] else ():
            gaps = missing[rows[0]]
            seen = x[rows][:, ~gaps] - self.means[:, None, ~gaps]
            residuals = seen @ self.factors[:, ~gaps]
            log_scale = np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)
            if gaps.any():  # integrating a value out projects its direction out of the residual
                basis, triangle = np.linalg.qr(self.factors[:, gaps].mT)
                along = residuals @ basis
                residuals -= along @ basis.mT
                log_scale -= np.log(np.abs(np.diagonal(triangle, axis1=1, axis2=2))).sum(axis=1)
                if moments:
                    inverse, at = np.linalg.inv(triangle), np.ix_(rows, range(len(along)), gaps)
                    means[at] = self.means[:, gaps] - np.einsum("kij,krj->rki", inverse, along)
                    variances[at] = (inverse**2).sum(axis=2)
            logs[rows] += log_scale - 0.5 * np.einsum("kri,kri->rk", residuals, residuals)
            logs[rows] -= 0.5 * np.log(2 * np.pi) * (~gaps).sum()
        return Conditional(logs, means, variances)

    def assignments(self, data: MixtureCases, rng: np.random.Generator) -> np.ndarray:
        """Return a draw of each row's component."""
        z, size = [], len(data.rows)
        for rows in np.split(np.arange(size), range(_ROWS_AT_ONCE, size, _ROWS_AT_ONCE)):
            logs = self.given(data if len(rows) == size else data.select(rows)).log_joint
            z.append((logs + rng.gumbel(size=logs.shape)).argmax(axis=1))
        return np.concatenate(z)

    def filled_in(self, x: np.ndarray, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the measurements with missing ones drawn, given the rest and the components."""
        missing, x = np.isnan(x), x.copy()
        for row in np.flatnonzero(missing.any(axis=1)):
            factor, mean, gaps = self.factors[z[row]], self.means[z[row]], missing[row]
            residual = rng.standard_normal(len(mean)) - (x[row] - mean)[~gaps] @ factor[~gaps]
            basis, triangle = np.linalg.qr(factor[gaps].T)
            x[row, gaps] = mean[gaps] + np.linalg.solve(triangle, residual @ basis)
        return x
