"""Measurements, as the reader, the graph, the oracle and the summary know them."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from zoo.contract import Hyperparameter, Hyperparameters, State
from zoo.errors import InputError, listed
from zoo.families.mixtures.columns.column_type import (
    GRID_POINTS,
    Continuous,
    Moments,
    SubsetMarginal,
)
from zoo.families.mixtures.columns.measurements.exact import NormalMarginal, nested_order
from zoo.numerics.small_matrices import cholesky
from zoo.options import flag
from zoo.priors import Prior

SPREAD = "spread of measurements"


class Measurements(Continuous):
    """Columns that are jointly normal within a component.

    A draw holds the `means`, and upper triangular `factors` for which a component's precision
    matrix is `factor @ factor.T`.
    """

    likelihood = "normal"
    option = "normal"
    variables = ("mu", "Sigma")
    parameter_dims = MappingProxyType(
        {"mu": ("component", "measure"), "Sigma": ("component", "measure", "measure")}
    )
    draw_dims = MappingProxyType(
        {"means": ("component", "measure"), "factors": ("component", "measure", "other_measure")}
    )

    @cached_property
    def values(self) -> np.ndarray:
        """The cells with their ties spread, of shape (row, column); NaN where missing."""
        return np.ascontiguousarray((self.data.values + self.data.dither)[:, self.places])

    @cached_property
    def missing(self) -> np.ndarray:
        """Which of `values` are missing."""
        return np.isnan(self.values)

    @property
    def centres(self) -> np.ndarray:
        """Each column's mean as it was read."""
        return self.data.centres[self.places]

    @cached_property
    def variances(self) -> np.ndarray:
        """Each column's variance as it was read."""
        return self.data.spreads[self.places] ** 2

    @staticmethod
    def suits(distinct: np.ndarray, repeats: np.ndarray) -> bool:
        return True

    @property
    def coords(self) -> dict[str, list[str]]:
        return {"measure": self.names, "other_measure": self.names}

    def hyperparameters(self, given: Mapping[str, Any]) -> dict[str, Hyperparameter]:
        columns = len(self)
        mean = self._for_each_column(given, "prior_mean")
        scale = self._for_each_column(given, "prior_scale")
        df = given["prior_df"]
        self._refuse_impossible(mean, scale, df)

        if scale is None:
            # The floor on the scale keeps Sigma invertible when columns depend on each other.
            floors = np.minimum(1e-8 * self.variances, self.data.steps[self.places] ** 2)
            log_medians = np.log((columns + 1) * self.variances)
            scale = Prior("lognormal", (tuple(log_medians), 3.0), lower=tuple(floors))
            usual_mean = Prior("normal", (tuple(self.centres), tuple(3 * np.sqrt(self.variances))))
            usual_df: Any = Prior("lognormal", (np.log(columns + 1) + 2, 2.0), lower=columns + 1.0)
        else:
            usual_mean = self.centres  # type: ignore[assignment]
            usual_df = columns + 2.0
        return {
            "prior_mean": Hyperparameter(
                usual_mean if mean is None else mean,
                dims=("measure",),
                support="real",
                in_kernel=True,
            ),
            # Were kappa free to grow, clusters could coincide, in any number.
            "prior_kappa": Hyperparameter(
                given["prior_kappa"] or Prior("gamma", (0.25, 10.0)), in_kernel=True
            ),
            "prior_df": Hyperparameter(df or usual_df, lower=float(columns), in_kernel=True),
            "prior_scale": Hyperparameter(scale, dims=("measure",), in_kernel=True),
        }

    def _for_each_column(self, given: Mapping[str, Any], name: str) -> Any:
        values = given[name]
        if values is None:
            return None
        if len(values) == len(self.data.numeric):
            return np.array(values)[self.places]
        if len(values) not in (1, len(self)):
            names = listed(self.names)
            raise InputError(f"{flag(name)} takes one value, or one for each of {names}.")
        return np.full(len(self), values)

    def _refuse_impossible(
        self, mean: np.ndarray | None, scale: np.ndarray | None, df: float | None
    ) -> None:
        if df is not None and df < len(self):
            raise InputError(
                f"--prior-df must be at least {len(self)}, the number of normal columns."
            )
        if mean is None and scale is None:
            return
        distances = abs(self.values - (self.centres if mean is None else mean))
        if (distances > 1e7 * np.sqrt(self.variances if scale is None else scale)).any():
            raise InputError(
                "--prior-mean and --prior-scale are far from the data; check their units."
            )

    def declare(self, hyper: Hyperparameters, distributions: Any) -> dict[str, Any]:
        df = hyper("prior_df")
        scale = hyper("prior_scale")
        mean = hyper("prior_mean")
        kappa = hyper("prior_kappa")
        sigma = distributions.inverse_wishart(
            "Sigma", df, scale, dims=("component", "measure", "other_measure")
        )
        mu = distributions.normal("mu", mean, sigma / kappa, dims=("component", "measure"))
        return {"mu": mu, "Sigma": sigma}

    def encoded(self, cells: Any, dither: Any) -> Any:
        return cells + dither

    def simulate(self, parameters: State, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        factors = cholesky(parameters["Sigma"])
        cells = rng.standard_normal((*z.shape, len(self)))
        for k in np.unique(z):
            cells[z == k] = parameters["mu"][k] + cells[z == k] @ factors[k].T
        return cells

    def subset_marginal(self, members: np.ndarray) -> SubsetMarginal:
        return NormalMarginal(self.values, members)

    @property
    def has_subset_marginal(self) -> bool:
        return nested_order(self.values) is not None

    def from_variables(self, variables: State) -> State:
        inverse_factors = np.linalg.inv(np.linalg.cholesky(variables["Sigma"]))
        return {"means": variables["mu"], "factors": np.tril(inverse_factors).mT}

    def to_variables(self, draw: State) -> State:
        return {"mu": draw["means"], "Sigma": self.covariances(draw)}

    @staticmethod
    def covariances(draw: State) -> np.ndarray:
        """Return each component's covariance matrix."""
        inverses = np.linalg.inv(draw["factors"])
        return inverses.mT @ inverses

    def log_density(self, draw: State) -> np.ndarray:
        return self._given_observed(draw, None)

    def moments(self, draw: State) -> Moments:
        return Moments(draw["means"], np.diagonal(self.covariances(draw), axis1=1, axis2=2))

    def predict(self, draw: State) -> tuple[np.ndarray, Moments]:
        moments = Moments(*np.zeros((2, len(self.values), *draw["means"].shape)))
        return self._given_observed(draw, moments), moments

    @cached_property
    def _rows_by_pattern(self) -> list[np.ndarray]:
        """The rows, grouped by which values they lack."""
        order = np.lexsort(self.missing.T)
        changes = np.diff(self.missing[order], axis=0).any(axis=1)
        return np.split(order, np.flatnonzero(changes) + 1)

    def _given_observed(self, draw: State, moments: Moments | None) -> np.ndarray:
        """Return `log_density`, and write the missing cells' moments into any `moments`."""
        means = draw["means"]
        factors = draw["factors"]
        logs = np.empty((len(self.values), len(means)))
        for rows in self._rows_by_pattern:
            missing = self.missing[rows[0]]
            deviations = self.values[rows][:, ~missing] - means[:, None, ~missing]
            residuals = deviations @ factors[:, ~missing]
            log_scale = _log_determinants(factors)
            if missing.any():  # integrating a value out projects its direction out of the residual
                basis, triangle = np.linalg.qr(factors[:, missing].mT)
                projections = residuals @ basis
                residuals -= projections @ basis.mT
                log_scale -= _log_determinants(triangle)
                if moments:
                    inverse = np.linalg.inv(triangle)
                    cells = np.ix_(rows, range(len(means)), missing)
                    shifts = np.einsum("kij,krj->rki", inverse, projections)
                    moments.means[cells] = means[:, missing] - shifts
                    moments.variances[cells] = (inverse**2).sum(axis=2)
            log_scale -= 0.5 * np.log(2 * np.pi) * (~missing).sum()
            logs[rows] = log_scale - 0.5 * np.einsum("kri,kri->rk", residuals, residuals)
        return logs

    def filled_in(self, draw: State, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return `values` with the missing ones drawn, given the rest and each row's component."""
        values = self.values.copy()
        for row in np.flatnonzero(self.missing.any(axis=1)):
            factor = draw["factors"][z[row]]
            mean = draw["means"][z[row]]
            missing = self.missing[row]
            explained = (values[row] - mean)[~missing] @ factor[~missing]
            residual = rng.standard_normal(len(mean)) - explained
            basis, triangle = np.linalg.qr(factor[missing].T)
            values[row, missing] = mean[missing] + np.linalg.solve(triangle, residual @ basis)
        return values

    def grid(self, column: int) -> np.ndarray:
        place = self.places[column]
        values = self.data.values[:, place]
        margin = self.data.spreads[place] / 2
        return np.linspace(np.nanmin(values) - margin, np.nanmax(values) + margin, GRID_POINTS)

    def log_density_on(self, grids: list[np.ndarray], draw: State) -> list[np.ndarray]:
        means, variances = self.moments(draw)
        return [
            -((grid[:, None] - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
            for grid, mean, variance in zip(grids, means.T, variances.T, strict=True)
        ]

    def residuals(self, draw: State, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        residuals = self.filled_in(draw, z, rng) - draw["means"][z]
        for k in np.unique(z):
            residuals[z == k] = residuals[z == k] @ draw["factors"][k]
        return residuals

    def residual_statistics(self, residuals: np.ndarray) -> dict[str, float]:
        return {SPREAD: residuals.std()}


def _log_determinants(triangles: np.ndarray) -> np.ndarray:
    return np.log(np.abs(np.diagonal(triangles, axis1=1, axis2=2))).sum(axis=1)
