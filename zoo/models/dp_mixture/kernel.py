"""Collapsed Gibbs for the truncated mixture, with split-merge and reordering moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import entr

from zoo.blocks import kept
from zoo.blocks.dirichlet import log_gamma_draws
from zoo.contract import Kernel, State
from zoo.data.records.records import Records
from zoo.models.dp_mixture import clusters, moves
from zoo.models.dp_mixture.clusters import Clusters, Rows
from zoo.models.dp_mixture.components import Components, level_groups, level_ids
from zoo.models.dp_mixture.priors import MAX_ROWS_IN_PAIRS, Priors

_STARTING_CLUSTERS = (1, 20, 3, 8)
_KEPT_MEGABYTES, _MAX_KEPT = 32, 256


def kept_layout(data: Records, truncation: int) -> tuple[int, int]:
    """How many whole draws a chain keeps, and the bytes of each."""
    columns = len(data.numeric)
    size = 2 * len(data.rows) + 8 * truncation * (1 + columns + columns**2 + data.level_starts[-1])
    return kept.slots_within(_KEPT_MEGABYTES, size, _MAX_KEPT), int(size)


def partition_quantities(z: np.ndarray) -> State:
    sizes = np.bincount(z)
    found = {"n_clusters": np.count_nonzero(sizes), "entropy": entr(np.sort(sizes) / len(z)).sum()}
    if 1 < len(z) <= MAX_ROWS_IN_PAIRS:
        found["together"] = np.equal.outer(z, z)[np.triu_indices(len(z), 1)].astype(np.int8)
    return {name: np.asarray(value) for name, value in found.items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class MixtureKernel(Kernel):
    rows: Rows
    values: np.ndarray
    """Standardised, with 0 where missing."""
    priors: Priors
    groups: dict[str, np.ndarray]
    slots: int
    untraced: tuple[str, ...]

    @classmethod
    def of(cls, data: Records, priors: Priors) -> Self:
        values, missing = priors.standardised(data), np.isnan(data.values)
        sizes = np.arange(len(data.rows))
        constants = clusters.log_constants(
            priors.kappa + sizes, priors.df + sizes, len(data.numeric)
        )
        hyper = priors.kappa, priors.df, priors.feature, constants
        return cls(
            rows=Rows(missing, missing.sum(axis=1), level_ids(data), data.level_starts, *hyper),
            values=np.ascontiguousarray(np.nan_to_num(values)),
            priors=priors,
            groups=level_groups(data),
            slots=kept_layout(data, priors.truncation)[0],
            untraced=("v", "precision_diagonal", "precision_lower", "offset", *level_groups(data)),
        )

    def start(self, rng: np.random.Generator, chain: int) -> State:
        """Chains start from one cluster and from many, each around a random row."""
        count = min(_STARTING_CLUSTERS[chain % 4], self.priors.truncation, len(self.values))
        scaled = self.values / (self.values.std(axis=0) + 1e-300)
        distances = [
            ((scaled - scaled[centre]) ** 2).sum(axis=1)
            + (self.rows.levels != self.rows.levels[centre]).sum(axis=1)
            for centre in rng.choice(len(scaled), count, replace=False)
        ]
        alpha = self.priors.alpha or rng.lognormal()
        return self._state_at(np.argmin(distances, axis=0), alpha, self.values)

    def start_at(self, variables: State, rng: np.random.Generator) -> State:
        components, z, _ = self.given_parameters(variables, rng)
        x = components.filled_in(np.where(self.rows.missing, np.nan, self.values), z, rng)
        return self._state_at(z, float(self.priors.alpha or variables["alpha"]), x)

    def given_parameters(
        self, variables: State, rng: np.random.Generator
    ) -> tuple[Components, np.ndarray, float]:
        """From the declaration's variables: a draw of z, and the standardised log likelihood."""
        sizes = self.values.shape[1], self.rows.level_starts[-1]
        components = Components.from_variables(variables, self.groups, *sizes, self.priors.kappa)
        logs = components.given(
            np.where(self.rows.missing, np.nan, self.values), self.rows.levels
        ).log_joint
        z = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
        return components, z, float(np.logaddexp.reduce(logs, axis=1).sum())

    def _state_at(self, z: np.ndarray, alpha: float, x: np.ndarray) -> State:
        state = {"z": z, "order": np.arange(self.priors.truncation), "alpha": np.array(alpha)}
        return state | {"filled": x[self.rows.missing]} | self.room_to_keep()

    def room_to_keep(self) -> State:
        count, columns = self.priors.truncation, self.values.shape[1]
        return kept.room_for(
            self.slots,
            z=np.empty(len(self.values), np.uint16),
            stick_log_odds=np.empty(count - 1),
            factors=np.empty((count, columns, columns)),
            shifts=np.empty((count, columns)),
            log_levels=np.empty((count, self.rows.level_starts[-1])),
        )

    def _complete_values(self, state: State) -> np.ndarray:
        x = self.values.copy()
        x[self.rows.missing] = state["filled"]
        return x

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        x, alpha, learn = self._complete_values(state), state["alpha"], self.priors.alpha is None
        alpha[()] = moves.sweep(
            self.rows, x, state["z"], state["order"], float(alpha), learn, sweeps, rng
        )
        state["filled"][:] = x[self.rows.missing]

    def _positions(self, state: State) -> np.ndarray:
        return np.argsort(state["order"])[state["z"]]

    def _components(self, state: State, rng: np.random.Generator) -> Components:
        x, count = self._complete_values(state), self.priors.truncation
        found = clusters.build(self.rows, x, self._positions(state), count)
        return draw_components(self.rows, found, float(state["alpha"]), rng)

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        drawn = {"alpha": np.log(state["alpha"])}
        if set(names) <= {"alpha"}:
            return drawn
        return drawn | self._components(state, rng).to_variables(self.groups, self.priors.kappa)

    def record(self, state: State, rng: np.random.Generator) -> State:
        z = self._positions(state)
        kept.offer(state, lambda: {"z": z} | self._components(state, rng)._asdict())
        return self.describe(z)

    def describe(self, z: np.ndarray) -> State:
        """What is recorded of an assignment of rows to positions along the stick."""
        # Rows with missing values lend only their categories, so that this depends on z alone.
        gaps = np.where(self.rows.missing_counts, self.values.shape[1], 0)
        rows = self.rows._replace(missing_counts=gaps)
        found = clusters.build(rows, self.values, z, z.max() + 1)
        fits = sorted(clusters.log_marginal(rows, found, k) for k in np.flatnonzero(found.sizes))
        last_used = np.array(z.max() == self.priors.truncation - 1, np.int8)
        return partition_quantities(z) | {"partition_fit": np.sum(fits), "last_used": last_used}


def draw_components(
    rows: Rows, found: Clusters, alpha: float, rng: np.random.Generator
) -> Components:
    """Draw every parameter given the clusters, which are in their order along the stick."""
    later = np.cumsum(found.sizes[::-1])[-2::-1]
    sticks = log_gamma_draws(rng, 1.0 + found.sizes[:-1]) - log_gamma_draws(rng, alpha + later)

    count, columns = found.means.shape
    bartlett = np.tril(rng.standard_normal((count, columns, columns)), -1)
    freedom = rows.df + found.measured[:, None] - np.arange(columns)
    bartlett[:, *np.diag_indices(columns)] = np.sqrt(rng.chisquare(freedom))
    # The lower factor of the inverse scale matrix, by QR, which does not square its condition.
    upper = np.linalg.qr(np.linalg.inv(found.factors), mode="r")
    signs = np.sign(np.diagonal(upper, axis1=1, axis2=2))
    factors = (upper * signs[:, :, None]).swapaxes(1, 2) @ bartlett
    noise = rng.standard_normal((count, columns)) / np.sqrt(rows.kappa + found.measured)[:, None]
    shifts = np.einsum("kij,ki->kj", factors, found.means) + noise

    logs = log_gamma_draws(rng, rows.feature + found.level_counts)
    totals = np.logaddexp.reduceat(logs, rows.level_starts[:-1], axis=1)
    return Components(
        sticks, factors, shifts, logs - np.repeat(totals, np.diff(rows.level_starts), 1)
    )
