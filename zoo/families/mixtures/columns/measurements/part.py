"""The measurements' `KernelPart`. Its compiled code is in `collapsed` and `base_measure`."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from zoo.contract import State
from zoo.families.mixtures.columns.kernel_part import KernelPart, log_rising
from zoo.families.mixtures.columns.measurements.base_measure import (
    MeasurementPriors,
    sufficient_statistics,
)
from zoo.families.mixtures.columns.measurements.collapsed import (
    DF,
    KAPPA,
    SCALES,
    MeasurementTable,
    draw_parameters,
)
from zoo.families.mixtures.columns.measurements.definition import Measurements

_POSITIVE = "prior_kappa", "prior_df", "prior_scale"
# The rows pin down the clusters' variance, scale / df, and that of their centres, which is that
# over kappa. So these are also moved in pairs.
_MOVES = (
    ("prior_kappa",),
    ("prior_df",),
    ("prior_df", "prior_scale"),
    ("prior_kappa", "prior_scale"),
)


class MeasurementPart(KernelPart[Measurements]):
    column_type = Measurements
    state_arrays = MappingProxyType(
        {"filled": "(missing measurement,): a draw of each, row by row, in the data's units."}
    )

    @cached_property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        by_column = (len(self.columns),)
        return {
            "prior_mean": by_column,
            "prior_kappa": (),
            "prior_df": (),
            "prior_scale": by_column,
        }

    @cached_property
    def _missing_counts(self) -> np.ndarray:
        return self.columns.missing.sum(axis=1)

    def table(self, state: State) -> MeasurementTable:
        values = self.columns.values.copy()
        values[self.columns.missing] = state["filled"]
        return self._table(state, values, self._missing_counts)

    def observed_table(self, state: State) -> MeasurementTable:
        """Return a table in which a row that lacks any measurement lacks them all."""
        missing_counts = np.where(self._missing_counts, len(self.columns), 0)
        return self._table(state, self.columns.values, missing_counts)

    def _table(
        self, state: State, values: np.ndarray, missing_counts: np.ndarray
    ) -> MeasurementTable:
        mean = self.value(state, "prior_mean")
        positive = np.concatenate([self.value(state, name) for name in _POSITIVE], axis=None)
        return MeasurementTable(values, self.columns.missing, missing_counts, mean, positive)

    def hyperpriors(self) -> MeasurementPriors:
        learned = self.priors.learned
        names = np.repeat(_POSITIVE, [1, 1, len(self.columns)])
        moves = [np.isin(names, move) for move in _MOVES if learned.keys() >= set(move)]
        directions = np.array(moves, float).reshape(len(moves), len(names))
        mean_prior = np.empty((2, 0))
        if "prior_mean" in learned:  # the only prior of a real number that kernels take is normal
            parameters = learned["prior_mean"].parameters
            mean_prior = np.array([np.full(len(self.columns), x, float) for x in parameters])
        return MeasurementPriors(self.positive_priors(*_POSITIVE), directions, mean_prior)

    def updated(self, table: MeasurementTable) -> State:
        return {
            "filled": table.values[table.missing],
            "prior_mean": table.mean,
            "prior_kappa": table.positive[KAPPA],
            "prior_df": table.positive[DF],
            "prior_scale": table.positive[SCALES:],
        }

    def _with_means_filled_in(self) -> np.ndarray:
        return np.where(self.columns.missing, self.columns.centres, self.columns.values)

    def coordinates(self) -> list[np.ndarray]:
        return [self._with_means_filled_in()]

    def start(self, z: np.ndarray, rng: np.random.Generator) -> State:
        filled = {"filled": self._with_means_filled_in()[self.columns.missing]}
        scatters = sufficient_statistics(self.table(filled), z, z.max() + 1).scatters
        variances = self.columns.variances
        within = np.diagonal(scatters.sum(axis=0)) / len(z) + variances / len(z) ** 2
        df = np.array(4.0 * (len(self.columns) + 1))
        return filled | {
            "prior_mean": self.columns.centres,
            "prior_kappa": np.min(within / variances, initial=0.05) * rng.lognormal(),
            "prior_df": df,
            "prior_scale": df * within,
        }

    def condition(self, draw: State, z: np.ndarray, rng: np.random.Generator) -> State:
        return {"filled": self.columns.filled_in(draw, z, rng)[self.columns.missing]}

    def draw(
        self, table: MeasurementTable, z: np.ndarray, components: int, rng: np.random.Generator
    ) -> State:
        means, factors = draw_parameters(table, z, components, rng)
        return {"means": means, "factors": factors}

    def log_constant(self, table: MeasurementTable) -> float:
        """Return the change from units of the scale, if that is learned, to the columns' sds."""
        if "prior_scale" not in self.priors.learned:
            return 0.0
        log_stretch = np.log(table.positive[SCALES:] / self.columns.variances).sum()
        return -np.count_nonzero(table.missing_counts < len(self.columns)) * log_stretch / 2

    def statistics(self, table: MeasurementTable, z: np.ndarray, components: int) -> State:
        measured, centres, lower = sufficient_statistics(table, z, components)
        return {"measured": measured, "centres": centres, "scatters": lower + np.tril(lower, -1).mT}

    def log_marginal(
        self, hyper: Mapping[str, Any], statistics: Mapping[str, Any], distributions: Any
    ) -> Any:
        import pytensor.tensor as pt

        columns = len(self.columns)
        kappa = hyper["prior_kappa"]
        df = hyper["prior_df"]
        n = statistics["measured"]
        units = pt.sqrt(hyper["prior_scale"]) * np.ones(columns)
        deviations = (statistics["centres"] - hyper["prior_mean"]) / units
        shrinkage = kappa * n / (kappa + n)
        between = shrinkage[:, None, None] * deviations[:, :, None] * deviations[:, None, :]
        scales = np.eye(columns) + statistics["scatters"] / pt.outer(units, units) + between
        log_determinants = distributions.log_determinant(scales)
        terms = columns / 2 * pt.log(kappa / (kappa + n)) - (df + n) / 2 * log_determinants
        terms += log_rising((df - np.arange(columns)) / 2, n[:, None] / 2).sum(axis=1)
        return pt.where(df > columns - 1, terms.sum() - n.sum() * pt.log(units).sum(), -np.inf)
