"""One draw of the mixture's parameters, and the densities it gives to rows.

A component's precision matrix is `factor @ factor.T`, and `shift` is `factor.T @ mean`; all are in
standardised units. These are the coordinates of the declaration too.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from zoo.blocks.dirichlet import above_zero, to_simplex_scale
from zoo.contract import State
from zoo.data.records.records import Records


class Conditional(NamedTuple):
    """By row and component, then numeric column: given the row's observed cells."""

    log_joint: np.ndarray
    means: np.ndarray
    variances: np.ndarray


def level_groups(data: Records) -> dict[str, np.ndarray]:
    """Columns with equally many levels share a variable: their levels, by column and level."""
    starts, sizes = data.level_starts[:-1], np.diff(data.level_starts)
    return {
        f"levels_of_{size}": starts[sizes == size, None] + np.arange(size)
        for size in np.unique(sizes[sizes > 1])
    }


def level_ids(data: Records) -> np.ndarray:
    return np.where(data.codes < 0, -1, data.codes + data.level_starts[:-1]).astype(np.int32)


def _by_pattern(missing: np.ndarray) -> list[np.ndarray]:
    """The rows, grouped by which values they lack."""
    order = np.lexsort(missing.T)
    changes = np.diff(missing[order], axis=0).any(axis=1)
    return np.split(order, np.flatnonzero(changes) + 1)


class Components(NamedTuple):
    stick_log_odds: np.ndarray
    factors: np.ndarray
    shifts: np.ndarray
    log_levels: np.ndarray

    @classmethod
    def from_variables(
        cls, drawn: State, groups: State, columns: int, levels: int, kappa: float
    ) -> Self:
        """From the declaration's variables, on their natural scales."""
        v, truncation = drawn["v"], len(drawn["v"]) + 1
        factors = np.zeros((truncation, columns, columns))
        factors[:, *np.diag_indices(columns)] = np.sqrt(drawn.get("precision_diagonal", 0))
        factors[:, *np.tril_indices(columns, -1)] = drawn.get("precision_lower", 0)
        log_levels = np.zeros((truncation, levels))
        for name, group in groups.items():
            log_levels[:, group] = np.log(above_zero(drawn[name]))
        shifts = drawn.get("offset", np.empty((truncation, 0))) / np.sqrt(kappa)
        return cls(np.log(above_zero(v)) - np.log(above_zero(1 - v)), factors, shifts, log_levels)

    def to_variables(self, groups: dict[str, np.ndarray], kappa: float) -> dict[str, np.ndarray]:
        """The declaration's variables, on PyMC's unconstrained scales."""
        return {
            "v": self.stick_log_odds,
            "precision_diagonal": 2 * np.log(np.diagonal(self.factors, axis1=1, axis2=2)),
            "precision_lower": self.factors[:, *np.tril_indices(self.shifts.shape[1], -1)],
            "offset": self.shifts * np.sqrt(kappa),
        } | {name: to_simplex_scale(self.log_levels[:, at]) for name, at in groups.items()}

    def to_natural_variables(self, groups: State, kappa: float) -> State:
        diagonal = np.diagonal(self.factors, axis1=1, axis2=2) ** 2
        changed = {"v": expit(self.stick_log_odds), "precision_diagonal": diagonal}
        changed |= {name: np.exp(self.log_levels[:, at]) for name, at in groups.items()}
        return self.to_variables(groups, kappa) | changed

    @classmethod
    def each(cls, kept: Mapping[Any, Any], picks: np.ndarray) -> Iterator[Self]:
        """Some of a fit's kept draws, numbered with the chains end to end."""
        arrays = [kept[name].values for name in cls._fields]
        for pick in picks:
            yield cls(*(array[divmod(pick, array.shape[1])] for array in arrays))

    @property
    def log_weights(self) -> np.ndarray:
        passed = np.cumsum(-np.logaddexp(0, self.stick_log_odds))
        return np.append(-np.logaddexp(0, -self.stick_log_odds), 0) + np.append(0, passed)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each component's mean, and a matrix R whose R.T @ R is its covariance."""
        roots = np.linalg.inv(self.factors)
        return np.einsum("kji,kj->ki", roots, self.shifts), roots

    def given(self, x: np.ndarray, levels: np.ndarray, moments: bool = False) -> Conditional:
        """Weigh rows under every component; with `moments`, also predict their missing values."""
        padded = np.column_stack([self.log_levels, np.zeros(len(self.shifts))])  # -1 is missing
        logs = self.log_weights + sum((padded[:, at].T for at in levels.T), np.zeros((len(x), 1)))
        means, variances = np.zeros((2, *logs.shape, x.shape[1] * moments))
        missing = np.isnan(x)
        for rows in _by_pattern(missing) if x.shape[1] else ():
            gaps = missing[rows[0]]
            residuals = np.nan_to_num(x[rows]) @ self.factors - self.shifts[:, None]
            log_scale = np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)
            if gaps.any():  # integrating a value out projects its direction out of the residual
                basis, triangle = np.linalg.qr(self.factors[:, gaps].swapaxes(1, 2))
                along = residuals @ basis
                residuals -= along @ basis.swapaxes(1, 2)
                log_scale -= np.log(np.abs(np.diagonal(triangle, axis1=1, axis2=2))).sum(axis=1)
                if moments:
                    inverse, at = np.linalg.inv(triangle), np.ix_(rows, range(len(along)), gaps)
                    means[at] = -np.einsum("kij,krj->rki", inverse, along)
                    variances[at] = (inverse**2).sum(axis=2)
            logs[rows] += log_scale - 0.5 * np.einsum("kri,kri->rk", residuals, residuals)
            logs[rows] -= 0.5 * np.log(2 * np.pi) * (~gaps).sum()
        return Conditional(logs, means, variances)

    def filled_in(self, x: np.ndarray, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """With the missing values drawn, given the others and each row's component."""
        missing, x = np.isnan(x), np.nan_to_num(x)
        for row in np.flatnonzero(missing.any(axis=1)):
            factor, noise = self.factors[z[row]], rng.standard_normal(x.shape[1])
            residual = self.shifts[z[row]] + noise - x[row] @ factor
            x[row, missing[row]] = np.linalg.lstsq(factor[missing[row]].T, residual)[0]
        return x

    def rows_from(
        self, z: np.ndarray, level_starts: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Standardised values and codes for rows in these components."""
        means, roots = self.moments()
        x, codes = means[z], np.empty((len(z), len(level_starts) - 1), int)
        for k in np.unique(z):
            rows = z == k
            x[rows] += rng.standard_normal(x[rows].shape) @ roots[k]
            for j, chances in enumerate(
                np.split(np.exp(self.log_levels[k]), level_starts[1:])[:-1]
            ):
                codes[rows, j] = rng.choice(len(chances), rows.sum(), p=chances)
        return x, codes
