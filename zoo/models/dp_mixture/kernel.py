"""Collapsed Gibbs for the mixture, with split-merge moves and updates of the base measure."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from zoo.contract import CollapsedKernel, State
from zoo.families import kept
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.columns.collapsed import PARTS, ByType
from zoo.families.mixtures.columns.kernel_part import KernelPart, log_rising
from zoo.families.mixtures.components import DIMS, Components
from zoo.families.mixtures.sweep import log_marginals, sweep
from zoo.families.partitions import sticks
from zoo.families.partitions.estimates import label_free
from zoo.priors import Priors

_STARTING_CLUSTERS = (1, 20, 3, 8)
_ROWS_THAT_MIX_FREELY = 20
_PILOT_ROWS = 2000
_PILOT_SWEEPS = 40
_KEPT_MEGABYTES = 32
_MAX_KEPT = 256


class MixtureKernel(CollapsedKernel[Any, MixtureCases]):
    """Holds each row's cluster, with the weights and the clusters' parameters integrated out.

    A cluster keeps its number while it moves along the stick. Its position there is the graph's
    component. `components` is the truncation, if it is not the model's own for these data.
    """

    record_dims = MappingProxyType({"together": ("pair",)})

    def __init__(
        self, model: Any, data: MixtureCases, priors: Priors, components: int | None = None
    ):
        super().__init__(model, data, priors)
        self.components: int = components or model.components(data)
        self.finite: bool = model.is_finite
        self.parts: list[KernelPart[Any]] = [
            part(data.of_type(part.column_type), priors) for part in PARTS
        ]
        self.parts_with_columns = [part for part in self.parts if len(part.columns)]
        self.hyperpriors = ByType(*(part.hyperpriors() for part in self.parts))
        of_components = [name for part in self.parts for name in part.columns.variables]
        self.optional = () if model.keep_draws else ("v", *of_components)
        self.state_arrays = {
            "z": "(row,): each row's cluster.",
            "order": "(component,): the cluster at each position along the stick.",
            **{name: text for part in self.parts for name, text in part.state_arrays.items()},
            "offered": "(): how many draws have been recorded.",
            "stride": "(): one in so many of those is kept whole.",
            "kept_z": "(slot, row): each row's component in the draws that are kept whole.",
            **{f"kept_{name}": "(slot, ...): that hyperparameter in them." for name in priors},
            **{
                f"kept_{name}": f"(slot, {', '.join(dims)}): that array of `Components` in them."
                for name, dims in DIMS.items()
            },
        }

    def start(self, rng: np.random.Generator, chain: int) -> State:
        """Return a start from one cluster or from several, unless one from many does better."""
        clusters = _STARTING_CLUSTERS[chain % len(_STARTING_CLUSTERS)]
        state = self._start_from(clusters, rng)
        if len(self.data.rows) > _ROWS_THAT_MIX_FREELY:
            # A chain that starts with too few clusters learns a scale that keeps it from splitting.
            subset = self.data.select(rng.permutation(len(self.data.rows))[:_PILOT_ROWS])
            pilot = MixtureKernel(self.model, subset, self.priors, self.components)
            rivals = [pilot._start_from(count, rng) for count in (clusters, len(subset.rows) // 4)]
            for rival in rivals:
                pilot.sweep(rival, rng, _PILOT_SWEEPS)
            best = max(rivals, key=pilot._log_joint)
            state |= {name: best[name] for name in self.priors}
            self._assign(state, pilot._draw_components(best, rng), rng)
        example = self._whole_draw(state, np.random.default_rng(0))
        size = sum(array.nbytes for array in example.values())
        return state | kept.room_for(kept.slots_within(_KEPT_MEGABYTES, size, _MAX_KEPT), **example)

    def _start_from(self, clusters: int, rng: np.random.Generator) -> State:
        """Return a state with that many clusters, and a base measure that suits them."""
        z = self._seeded_clusters(min(clusters, self.components), rng)
        state = {"z": z, "order": np.arange(self.components)}
        guesses = {"alpha": np.array(rng.lognormal())}
        shapes: dict[str, tuple[int, ...]] = {"alpha": ()}
        for part in self.parts:
            guesses |= part.start(z, rng)
            shapes |= part.shapes
            state |= {name: guesses[name] for name in part.state_arrays}
        for name, prior in self.priors.learned.items():
            least = 2 * np.asarray(prior.lower) if np.any(prior.lower) else -np.inf
            state[name] = np.full(shapes[name], np.maximum(guesses[name], least))
        return state | {name: value.copy() for name, value in self.priors.fixed.items()}

    def _seeded_clusters(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return clusters around rows that are chosen as by k-means++."""
        points = np.column_stack([array for part in self.parts for array in part.coordinates()])
        points = points / np.where(np.ptp(points, axis=0), points.std(axis=0), np.inf)
        z = np.zeros(len(points), np.int64)
        nearest = np.full(len(points), 1e100)
        for k in range(count):
            centre = rng.choice(len(points), p=nearest / nearest.sum())
            distances = ((points - points[centre]) ** 2).sum(axis=1) + 1e-100
            distances += sum(part.mismatches(centre) for part in self.parts)
            z[distances < nearest] = k
            nearest = np.minimum(distances, nearest)
        return z

    def _log_joint(self, state: State) -> float:
        sizes = np.bincount(state["z"], minlength=self.components)
        log_prior = sticks.log_prior(sizes, state["order"], float(state["alpha"]), self.finite)
        return self._log_likelihood(self._tables(state), state["z"]) + log_prior

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        for name in self.priors.keys() & variables.keys():
            state[name] = np.array(variables[name], float)
        self._assign(state, Components.from_variables(self.data, state | variables), rng)

    def _assign(self, state: State, components: Components, rng: np.random.Generator) -> None:
        state["z"] = components.assignments(self.data, rng)
        state["order"] = np.arange(self.components)
        for part in self.parts_with_columns:
            state |= part.condition(components.arrays, state["z"], rng)

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        learned = self.priors.learned
        tables = self._tables(state)
        alpha = sweep(
            tables,
            self.hyperpriors,
            any(name != "alpha" for name in learned),
            state["z"],
            state["order"],
            float(state["alpha"]),
            self.priors["alpha"].compiled,
            self.finite,
            sweeps,
            rng,
        )
        if "alpha" in learned:
            state["alpha"] = np.array(alpha)
        for part, table in zip(self.parts, tables, strict=True):
            for name, value in part.updated(table).items():
                if name in learned or name in part.state_arrays:
                    state[name] = np.array(value)

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        drawn = state
        if not state.keys() >= set(names):
            drawn = state | self._draw_components(state, rng).variables(self.data)
        return {name: drawn[name].copy() for name in names}

    def _draw_components(self, state: State, rng: np.random.Generator) -> Components:
        """Return a draw of every parameter given the assignments."""
        z = _components_of_rows(state)
        drawn: State = {}
        for part in self.parts_with_columns:
            drawn |= part.draw(part.table(state), z, self.components, rng)
        sizes = np.bincount(z, minlength=self.components)
        drawn["stick_log_odds"] = sticks.draw_sticks(
            sizes, float(state["alpha"]), finite=self.finite, rng=rng
        )
        return Components.of(drawn)

    def _whole_draw(self, state: State, rng: np.random.Generator) -> State:
        whole = {name: state[name] for name in self.priors}
        whole["z"] = _components_of_rows(state).astype(np.uint16)
        return whole | self._draw_components(state, rng).arrays

    def record(self, state: State, rng: np.random.Generator) -> State:
        kept.offer(state, lambda: self._whole_draw(state, rng))
        z = _components_of_rows(state)
        observed = ByType(*(part.observed_table(state) for part in self.parts))
        partition_fit = np.asarray(self._log_likelihood(observed, z))
        return label_free(z, self.components, "n_clusters") | {"partition_fit": partition_fit}

    def _tables(self, state: State) -> ByType:
        return ByType(*(part.table(state) for part in self.parts))

    def _log_likelihood(self, tables: ByType, z: np.ndarray) -> float:
        """Return log p(cells | z, hyperparameters), with measurements in standardised units."""
        total = math.fsum(log_marginals(tables, z, int(z.max()) + 1))
        for part, table in zip(self.parts, tables, strict=True):
            if part in self.parts_with_columns:
                total += part.log_constant(table)
        return total

    def statistics(self, state: State) -> State:
        z = _components_of_rows(state)
        statistics = {"sizes": np.bincount(z, minlength=self.components).astype(float)}
        for part in self.parts_with_columns:
            statistics |= part.statistics(part.table(state), z, self.components)
        return statistics

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        import pytensor.tensor as pt

        from zoo.distributions.mixture import BEYOND_PYMC

        alpha = hyper["alpha"]
        sizes = statistics["sizes"]
        if self.finite:
            total = log_rising(alpha, sizes).sum() - log_rising(alpha * sizes.shape[0], sizes.sum())
        else:
            rows_beyond = (sizes.sum() - pt.cumsum(sizes))[:-1]
            total = (pt.log(alpha) - log_rising(alpha + rows_beyond, 1 + sizes[:-1])).sum()
        for part in self.parts_with_columns:
            total += part.log_marginal(hyper, statistics, BEYOND_PYMC)
        return total


def _components_of_rows(state: State) -> np.ndarray:
    """Return the position along the stick of each row's cluster."""
    return np.argsort(state["order"])[state["z"]]
