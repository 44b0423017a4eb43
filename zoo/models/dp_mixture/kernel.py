"""Collapsed Gibbs for the mixture, with split-merge moves and updates of the base measure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from scipy.special import entr, gammaln

from zoo.contract import CollapsedKernel, State
from zoo.contract.unconverted import wrapped
from zoo.families import kept
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.components import Components
from zoo.families.partitions import sticks
from zoo.families.partitions.estimates import MAX_ROWS_IN_PAIRS
from zoo.models.dp_mixture import base_measure, draws
from zoo.models.dp_mixture.base_measure import Learning
from zoo.models.dp_mixture.clusters import Base, Rows
from zoo.models.dp_mixture.sweep import sweep
from zoo.numerics.variates import log_gamma_draws
from zoo.priors import Prior, Priors

_STARTING_CLUSTERS = (1, 20, 3, 8)
_ROWS_THAT_MIX_FREELY, _PILOT_ROWS, _PILOT_SWEEPS = 50, 2000, 40
_KEPT_MEGABYTES, _MAX_KEPT = 32, 256
_IN_ONE_VECTOR = (
    "prior_kappa",
    "prior_df",
    "prior_scale",
    "dispersion",
    "rating_prior",
    "feature_prior",
)
# Rows pin down the clusters' variance, scale / df, and their spread, that over kappa.
_MOVES = (
    ("prior_kappa",),
    ("prior_df",),
    ("prior_df", "prior_scale"),
    ("prior_kappa", "prior_scale"),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class MixtureKernel(CollapsedKernel):
    optional = ("v", "mu", "Sigma", "p", "q")
    record_dims = MappingProxyType({"together": ("pair",)})

    data: MixtureCases
    priors: Priors
    components: int
    finite: bool
    rows: Rows
    learning: Learning
    shapes: dict[str, tuple[int, ...]]
    """Of each hyperparameter, once it is broadcast."""

    @classmethod
    def of(cls, data: MixtureCases, priors: Priors, components: int, finite: bool) -> Self:
        missing, typical = np.isnan(data.measurements), data.centres[data.counted]
        rows = Rows(missing, missing.sum(axis=1), data.level_ids, data.starts, data.counts, typical)
        shapes: dict[str, tuple[int, ...]] = {"alpha": (), "prior_kappa": (), "prior_df": ()}
        shapes |= dict.fromkeys(("prior_mean", "prior_scale"), data.normal.shape)
        shapes |= {"dispersion": data.counted.shape, "feature_prior": (data.level_starts[-1],)}
        shapes["rating_prior"] = (data.starts[-1] - data.level_starts[-1],)
        return cls(
            data=data,
            priors=priors,
            components=components,
            finite=finite,
            rows=rows,
            learning=_learning(data, priors, shapes),
            shapes=shapes,
        )

    def _is_learned(self, name: str) -> bool:
        return isinstance(self.priors.get(name), Prior)

    def _value(self, state: State, name: str) -> np.ndarray:
        return np.full(self.shapes[name], state.get(name, 1.0))

    def _base(self, state: State) -> Base:
        kappa, df, scale, dispersion, *levels = (self._value(state, n) for n in _IN_ONE_VECTOR)
        mean = self._value(state, "prior_mean")
        return Base(mean, float(kappa), float(df), scale, np.concatenate(levels), dispersion)

    def _values(self, state: State) -> np.ndarray:
        values = self.data.measurements.copy()
        values[self.rows.missing] = state["filled"]
        return values

    def _positions(self, state: State) -> np.ndarray:
        return np.argsort(state["order"])[state["z"]]

    def start(self, rng: np.random.Generator, chain: int) -> State:
        """Return a start from one cluster or from several, unless one from many does better."""
        count, rows = _STARTING_CLUSTERS[chain % 4], len(self.data.rows)
        state = self._around_seeds(count, rng)
        if rows > _ROWS_THAT_MIX_FREELY:
            # A chain that starts with too few clusters learns a scale that keeps it from splitting.
            some = self.data.select(rng.permutation(rows)[:_PILOT_ROWS])
            pilot = self.of(some, self.priors, self.components, self.finite)
            rivals = [pilot._around_seeds(each, rng) for each in (count, len(some.rows) // 4)]
            for rival in rivals:
                pilot.sweep(rival, rng, _PILOT_SWEEPS)
            best = max(rivals, key=pilot._log_joint)
            state |= {name: best[name] for name in self.priors}
            self._assign(state, pilot._components(best, rng), rng)
        example = self._whole(state, np.random.default_rng(0))
        size = sum(array.nbytes for array in example.values())
        return state | kept.room_for(kept.slots_within(_KEPT_MEGABYTES, size, _MAX_KEPT), **example)

    def _log_joint(self, state: State) -> float:
        sizes, alpha = np.bincount(state["z"], minlength=self.components), float(state["alpha"])
        fit = self._log_marginal(self.rows, self._base(state), self._values(state), state["z"])
        return fit + sticks.log_prior(sizes, state["order"], alpha, self.finite)

    def _around_seeds(self, count: int, rng: np.random.Generator) -> State:
        """Return a state with that many clusters, and a base measure that suits them."""
        data, columns = self.data, len(self.data.normal)
        values = np.where(self.rows.missing, data.centres[data.normal], data.measurements)
        z = self._seeded(values, count, rng)
        found = base_measure.statistics(self.rows, values, z, z.max() + 1)
        variances = data.spreads[data.normal] ** 2
        within = np.diagonal(found.scatters.sum(axis=0)) / len(z) + variances / len(z) ** 2
        guesses = {
            "alpha": rng.lognormal(),
            "prior_mean": data.centres[data.normal],
            "prior_kappa": np.min(within / variances, initial=0.05) * rng.lognormal(),
            "prior_df": 4.0 * (columns + 1),
            "prior_scale": 4.0 * (columns + 1) * within,
            "dispersion": 20.0,
            "rating_prior": 1.0,
        }
        state = {"z": z, "order": np.arange(self.components), "filled": values[self.rows.missing]}
        for name, prior in self.priors.items():
            if isinstance(prior, Prior):
                least = 2 * np.asarray(prior.lower) if np.any(prior.lower) else -np.inf
                state[name] = np.full(self.shapes[name], np.maximum(guesses[name], least))
            else:
                state[name] = np.array(prior)
        return state

    def _seeded(self, values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return clusters around rows that are chosen as by k-means++."""
        points = np.column_stack([values, np.sqrt(self.rows.counts.clip(0))])
        points = points / np.where(np.ptp(points, axis=0), points.std(axis=0), np.inf)
        z, nearest = np.zeros(len(points), np.int64), np.full(len(points), 1e100)
        for k in range(min(count, self.components)):
            centre = rng.choice(len(points), p=nearest / nearest.sum())
            distances = ((points - points[centre]) ** 2).sum(axis=1) + 1e-100
            distances += (self.rows.levels != self.rows.levels[centre]).sum(axis=1)
            z[distances < nearest], nearest = k, np.minimum(distances, nearest)
        return z

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        for name in self.priors.keys() & variables.keys():
            state[name] = np.array(variables[name], float)
        dispersion = self._value(state, "dispersion")
        self._assign(state, Components.from_variables(variables, dispersion), rng)

    def _assign(self, state: State, components: Components, rng: np.random.Generator) -> None:
        state["z"], state["order"] = (
            components.assignments(self.data, rng),
            np.arange(self.components),
        )
        values = components.filled_in(self.data.measurements, state["z"], rng)
        state["filled"] = values[self.rows.missing]

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        values, base = self._values(state), self._base(state)
        hyper = np.concatenate([[base.kappa, base.df], base.scale, base.dispersion, base.feature])
        partition = state["z"], state["order"], float(state["alpha"]), self.finite
        given = wrapped(self.priors["alpha"]).compiled, base.mean, hyper, self.learning
        after = {"alpha": sweep(self.rows, values, *partition, *given, sweeps, rng)}
        state["filled"][:] = values[self.rows.missing]
        ends = np.cumsum([math.prod(self.shapes[name]) for name in _IN_ONE_VECTOR])
        after |= dict(zip(_IN_ONE_VECTOR, np.split(hyper, ends[:-1]), strict=True))
        for name, value in (after | {"prior_mean": base.mean}).items():
            if self._is_learned(name):
                state[name] = np.reshape(value, self.shapes[name]).copy()

    def _components(self, state: State, rng: np.random.Generator) -> Components:
        """Return a draw of every parameter given the assignments."""
        base, z = self._base(state), self._positions(state)
        values, starts = self._values(state), self.rows.level_starts
        means, factors, logs, betas = draws.posteriors(
            self.rows, base, values, z, self.components, rng
        )
        if logs.size:
            logs = log_gamma_draws(rng, logs)
            logs -= np.repeat(np.logaddexp.reduceat(logs, starts[:-1], 1), np.diff(starts), 1)
        gammas = log_gamma_draws(rng, betas[..., :2]) if betas.size else betas
        sizes = np.bincount(z, minlength=self.components)
        breaks = sticks.draw_sticks(sizes, float(state["alpha"]), self.finite, rng)
        odds = gammas[..., 0] - gammas[..., 1]
        return Components(breaks, means, factors, logs, odds, base.dispersion)

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        drawn = (
            state
            if state.keys() >= set(names)
            else state | self._components(state, rng).variables()
        )
        return {name: drawn[name].copy() for name in names}

    def _whole(self, state: State, rng: np.random.Generator) -> State:
        whole = {name: state[name] for name in self.priors}
        whole["z"] = self._positions(state).astype(np.uint16)
        return whole | self._components(state, rng)._asdict()

    def record(self, state: State, rng: np.random.Generator) -> State:
        kept.offer(state, lambda: self._whole(state, rng))
        z = self._positions(state)
        sizes = np.bincount(z)
        found = {
            "n_clusters": np.count_nonzero(sizes),
            "entropy": entr(np.sort(sizes[sizes > 0]) / len(z)).sum(),
            "partition_fit": self._partition_fit(self._base(state), z),
            "last_used": np.int8(len(sizes) == self.components),
        }
        if 1 < len(z) <= MAX_ROWS_IN_PAIRS:
            found["together"] = np.equal.outer(z, z)[np.triu_indices(len(z), 1)].astype(np.int8)
        return {name: np.asarray(value) for name, value in found.items()}

    def _partition_fit(self, base: Base, z: np.ndarray) -> float:
        # Incomplete rows lend no measurements, so that the filled-in values have no part in it.
        gaps = np.where(self.rows.missing_counts, len(base.scale), 0)
        rows = self.rows._replace(missing_counts=gaps)
        return self._log_marginal(rows, base, self.data.measurements, z)

    def _log_marginal(self, rows: Rows, base: Base, values: np.ndarray, z: np.ndarray) -> float:
        """Return the log marginal likelihood, in units of a fixed scale or the columns' sds."""
        total = math.fsum(draws.log_marginals(rows, base, values, z))
        if self._is_learned("prior_scale"):
            stretch = np.log(base.scale / self.data.spreads[self.data.normal] ** 2).sum()
            total -= np.count_nonzero(rows.missing_counts < len(base.scale)) * stretch / 2
        total -= (self.learning.repeats * gammaln(self.learning.distinct + 1)).sum()
        coefficients = base_measure.log_count_coefficients
        return total + sum(
            coefficients(self.learning, *each) for each in enumerate(base.dispersion)
        )

    def statistics(self, state: State) -> State:
        z = self._positions(state)
        found = base_measure.statistics(self.rows, self._values(state), z, self.components)
        return found._asdict() | {
            "scatters": found.scatters + np.tril(found.scatters, -1).mT,
            "sizes": np.bincount(z, minlength=self.components).astype(float),
        }

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        from zoo.models.dp_mixture.marginal import log_marginal

        return log_marginal(self.rows, self.learning, self.finite, self.shapes, hyper, statistics)


def _learning(
    data: MixtureCases, priors: Priors, shapes: Mapping[str, tuple[int, ...]]
) -> Learning:
    owners, elements = [], []
    for name in _IN_ONE_VECTOR:
        for at in range(int(np.prod(shapes[name]))):
            prior = priors.get(name, np.ones(()))
            owners.append(name)
            elements.append(prior.element(at) if isinstance(prior, Prior) else prior)
    learned = {name for name, prior in priors.items() if isinstance(prior, Prior)}
    moves = [[name in move for name in owners] for move in _MOVES if learned >= set(move)]
    tallies = [np.unique(column[column >= 0], return_counts=True) for column in data.counts.T]
    padded = np.zeros((2, len(tallies), max((len(each[0]) for each in tallies), default=0)))
    for column, tally in enumerate(tallies):
        padded[:, column, : len(tally[0])] = tally
    mean = priors.get("prior_mean")
    parts = mean.parameters if isinstance(mean, Prior) else ()
    return Learning(
        bool(learned - {"alpha"}),
        np.array([wrapped(prior).compiled for prior in elements], float),
        np.array([getattr(prior, "lower", 0) for prior in elements], float),
        np.array(moves, float).reshape(len(moves), len(owners)),
        np.array([np.full(len(data.normal), part) for part in parts], float).reshape(2, -1),
        *padded,
    )
