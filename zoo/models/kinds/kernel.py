"""Gibbs sampling of each group's kind, with split-merge moves that propose whole kinds."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy.special import expit

from zoo.contract import CollapsedKernel, State
from zoo.data.counts import Counts
from zoo.families import kept
from zoo.families.counts import evenness
from zoo.families.kinds import moves, parameters, starts
from zoo.families.kinds.cells import Cells, log_likelihoods
from zoo.families.kinds.proposals import Base, likeliest, weigh
from zoo.families.partitions import estimates, sticks
from zoo.numerics.dirichlet import above_zero
from zoo.priors import Priors

_CELLS_THAT_MIX_FREELY = 300
"""A table with no more non-zero cells than this needs no pilot runs."""
_PILOT_SWEEPS = 30
_PILOT_DRAWS = 10
_SPLITS_TRIED = 0, 0, 1
"""The kinds that pilot runs try to split, by their rank in size."""
_NEWTON_START = 5.0
"""The alpha from which the search for a kind's mode starts."""
_KEPT_MEGABYTES = 16
_MAX_KEPT = 256


class KindsKernel(CollapsedKernel[Any, Counts]):
    """Samples z and the occupied kinds' alpha and beta. All else is integrated out.

    The state numbers the kinds in no special order, and draws number them along the stick.
    """

    state_arrays = MappingProxyType(
        {
            "z": "(groups,) Each group's kind.",
            "order": "(kinds,) The kind at each position along the stick.",
            "log_a": "(kinds, categories) Each kind's log(alpha * beta); ignored if it is empty.",
            "offered": "() How many draws have been offered for keeping whole.",
            "stride": "() One in this many of those is kept.",
            "kept_z": "(slots, groups) In each whole draw, each group's position along the stick.",
            "kept_v": "(slots, kinds - 1) The stick's breaks.",
            "kept_alpha": "(slots, kinds), and then features if there are several. Each alpha.",
            "kept_beta": "(slots, kinds, categories) Each beta, or zeros for an empty kind.",
            "kept_gamma": "(slots,) Gamma.",
            "kept_beta_prior": "(slots,), and then categories if it varies. Beta's prior counts.",
        }
    )

    def __init__(self, model: Any, data: Counts, priors: Priors):
        super().__init__(model, data, priors)
        self.optional = () if model.keep_draws else ("beta",)
        self.components = model.components(data)
        self.starts = data.starts
        self.rows = np.arange(len(data.groups))
        self.cells = Cells.of(data.dense(), self.starts)
        self.alpha_prior = priors["alpha"].compiled

        feature: tuple[str, ...] = ("feature",) if data.features else ()
        self.alpha_shape = (self.components, len(data.blocks)) if feature else (self.components,)
        # Kinds cannot change places along the stick if each position was handed its own alpha.
        self.is_exchangeable = np.ndim(priors.fixed.get("alpha", 0.0)) <= len(feature)
        self.record_dims: dict[str, tuple[str, ...]] = {"mean_log_alpha": feature}
        if len(self.rows) <= estimates.MAX_ROWS_IN_PAIRS:
            self.record_dims |= {"together": ("pair",), "log_alpha": ("group", *feature)}
        if model.keep_theta:
            self.record_dims["theta"] = "group", "category"

    # The state, as the moves and the graph take it.

    def base(self, state: State) -> Base:
        """Return the prior of a kind, under the hyperparameters in the state."""
        alpha = _NEWTON_START if self.alpha_prior.is_learned else state["alpha"]
        log_alpha = np.log(np.full(self.alpha_shape, alpha)).reshape(self.components, -1)
        return Base(self.alpha_prior, np.full(self.starts[-1], state["beta_prior"]), log_alpha)

    def _log_a(self, state: State) -> np.ndarray:
        """Return the state's `log_a`, having rescaled it to any alpha that NUTS has moved."""
        if not self.alpha_prior.is_learned:
            shift = self.base(state).log_alpha - parameters.log_alphas(state["log_a"], self.starts)
            shift[abs(shift) <= 1e-9] = 0  # or rounding would depend on how sweeps are split
            state["log_a"] += parameters.by_category(shift, self.starts)
        return state["log_a"]

    def _positions(self, state: State) -> np.ndarray:
        return np.argsort(state["order"])[state["z"]]

    @cached_property
    def _if_alone(self) -> np.ndarray:
        """Each group's rough log evidence as a kind of its own. It is the same in every chain."""
        if not self.is_exchangeable:
            return np.empty(0)
        typical = self.priors.fixed
        if (prior := self.priors["beta_prior"]).is_learned:
            value = evenness.rough_value(prior, self.data.matrix, self.starts)
            typical["beta_prior"] = np.array(value)
        base = self.base(typical)
        log_a = np.zeros(self.starts[-1])
        rng = np.random.default_rng(0)

        def estimate(group: np.ndarray) -> float:
            return weigh(self.cells, base, group, 0, log_a, fresh=True, rng=rng)

        return np.max([[estimate(group) for group in self.rows[:, None]] for _ in range(2)], axis=0)

    @cached_property
    def _counts(self) -> np.ndarray:
        return self.data.dense()

    # Starting.

    def start(self, rng: np.random.Generator, chain: int) -> State:
        """Return a state with few kinds or many or, for a large table, the best of pilot runs."""
        numbers_of_kinds = (1, self.components) if chain % 4 < 2 else (2, self.components // 2)
        rivals = [self.around_seeds(kinds, rng) for kinds in numbers_of_kinds]
        if self.data.matrix.nnz > _CELLS_THAT_MIX_FREELY:
            state = self._best_after_pilots(rivals, rng)
        else:
            state = rivals[chain % 2]
        example = self._whole(state, np.random.default_rng(0))
        size = sum(array.nbytes for array in example.values())
        return state | kept.room_for(kept.slots_within(_KEPT_MEGABYTES, size, _MAX_KEPT), **example)

    def around_seeds(self, kinds: int, rng: np.random.Generator) -> State:
        """Return a state with up to that many kinds, each at the mode of its parameters."""
        z = starts.around_seeds(self.data.matrix, kinds, rng)
        state = {"z": z, "order": np.arange(self.components), "gamma": np.array(rng.lognormal())}
        state |= {name: value.copy() for name, value in self.priors.fixed.items()}
        if (prior := self.priors["beta_prior"]).is_learned:
            state["beta_prior"] = evenness.first_value(prior, self.data.matrix, self.starts, rng)
        base = self.base(state)
        log_a = np.zeros((self.components, self.starts[-1]))
        for kind in np.unique(z):
            log_a[kind] = likeliest(self.cells, base, self.rows[z == kind], kind)
        return state | {"log_a": log_a}

    def _best_after_pilots(self, rivals: list[State], rng: np.random.Generator) -> State:
        """Return the rival that reaches the best mode, merged and then split while that betters it.

        A large table can hold a chain for thousands of sweeps in a mode of negligible probability.
        """
        log_masses = [self._pilot(rival, rng) for rival in rivals]
        best = rivals[np.argmax(log_masses)]
        best_log_mass = max(log_masses)
        while len(np.unique(best["z"])) > 1:
            merged = {name: value.copy() for name, value in best.items()}
            starts.force_merge(self.cells, self.base(merged), merged["z"], merged["log_a"])
            log_mass = self._pilot(merged, rng)
            if log_mass <= best_log_mass:
                break
            best = merged
            best_log_mass = log_mass
        while better := self._better_split(best, best_log_mass, rng):
            best, best_log_mass = better
        return best

    def _better_split(
        self, state: State, log_mass: float, rng: np.random.Generator
    ) -> tuple[State, float] | None:
        """Return a state with more kinds and a greater log mass, and that mass, if one is found."""
        sizes = np.bincount(state["z"], minlength=self.components)
        if sizes.all():
            return None
        for kind in np.argsort(-sizes, kind="stable")[list(_SPLITS_TRIED)]:
            if sizes[kind] < 2:
                continue
            split = {name: value.copy() for name, value in state.items()}
            base = self.base(split)
            starts.force_split(
                self.cells, base, self.data.matrix, split["z"], split["log_a"], kind, rng
            )
            split_log_mass = self._pilot(split, rng)
            if split_log_mass > log_mass and len(np.unique(split["z"])) > np.count_nonzero(sizes):
                return split, split_log_mass
        return None

    def _pilot(self, state: State, rng: np.random.Generator) -> float:
        """Make a short run, and return a rough log probability of the mode that it reaches."""
        self.sweep(state, rng, _PILOT_SWEEPS)
        total = 0.0
        for _ in range(_PILOT_DRAWS):
            self.sweep(state, rng, 2)
            gamma = float(state["gamma"])
            total += starts.log_mass(
                self.cells, self.base(state), state["z"], state["order"], state["log_a"], gamma, rng
            )
            if (prior := self.priors["beta_prior"]).is_learned:
                total += prior.log_density(np.log(state["beta_prior"]))
        return total / _PILOT_DRAWS

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        for name in ("gamma", "beta_prior"):
            state[name] = np.array(variables.get(name, state[name]))
        alpha = np.full(self.alpha_shape, (state | variables)["alpha"])
        log_a = parameters.log_concentrations(alpha, variables["beta"], self.starts)
        state["log_a"] = np.ascontiguousarray(log_a)
        logs = np.array([log_likelihoods(self.cells, self.rows, kind) for kind in state["log_a"]])
        logs += parameters.log_weights(variables["v"])[:, None] + rng.gumbel(size=logs.shape)
        state["z"] = logs.argmax(axis=0)
        state["order"] = np.arange(self.components)

    # Sampling.

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        base = self.base(state)
        gamma = moves.sweep(
            self.cells,
            base,
            state["z"],
            state["order"],
            self._log_a(state),
            gamma=float(state["gamma"]),
            gamma_prior=self.priors["gamma"].compiled,
            evenness_prior=self.priors["beta_prior"].compiled,
            if_alone=self._if_alone,
            sweeps=sweeps,
            rng=rng,
        )
        state["gamma"] = np.array(gamma)
        if self.priors["beta_prior"].is_learned:
            state["beta_prior"] = np.array(base.beta_prior[0])

    def _whole(self, state: State, rng: np.random.Generator) -> State:
        """Return z and every variable, with the sticks and the empty kinds drawn afresh."""
        z = self._positions(state)
        sizes = np.bincount(z, minlength=self.components)
        empty = sizes == 0
        log_a = self._log_a(state)[state["order"]]

        beta = np.exp(parameters.log_betas(log_a, self.starts))
        beta_prior = np.full(beta[empty].shape, state["beta_prior"])
        beta[empty] = parameters.draw_simplexes(beta_prior, self.starts, rng)
        log_alpha = parameters.log_alphas(log_a, self.starts)
        prior = self.priors["alpha"]
        if prior.is_learned:
            log_alpha[empty] = parameters.draw_log_alphas(prior, log_alpha[empty].shape, rng)
        log_odds = sticks.draw_sticks(sizes, float(state["gamma"]), finite=False, rng=rng)
        return {
            "z": z.astype(np.uint16),
            "v": expit(log_odds).clip(1e-300, 1 - 1e-16),
            "alpha": above_zero(np.exp(log_alpha)).reshape(self.alpha_shape),
            "beta": above_zero(beta),
            "gamma": state["gamma"].copy(),
            "beta_prior": state["beta_prior"].copy(),
        }

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        whole = self._whole(state, rng)
        return {name: whole[name] for name in names}

    def record(self, state: State, rng: np.random.Generator) -> State:
        kept.offer(state, lambda: _without_empty_kinds(self._whole(state, rng)))
        z = state["z"]
        log_a = self._log_a(state)
        kinds, places = np.unique(z, return_inverse=True)
        log_alpha = parameters.log_alphas(log_a[kinds], self.starts)[places]
        log_alpha = log_alpha.reshape(len(z), *self.alpha_shape[1:])
        fits = [log_likelihoods(self.cells, self.rows[z == k], log_a[k]).sum() for k in kinds]

        record = estimates.label_free(self._positions(state), self.components, "n_kinds")
        record["mean_log_alpha"] = np.asarray(log_alpha.mean(axis=0))
        record["partition_fit"] = np.asarray(sum(fits))
        if "together" in record:  # so the groups are few
            record["log_alpha"] = log_alpha
        if self.model.keep_theta:
            shapes = np.exp(log_a[z]) + self.data.dense()
            record["theta"] = parameters.draw_simplexes(shapes, self.starts, rng)
        return record

    # For NUTS, which moves the hyperparameters that this kernel does not.

    def statistics(self, state: State) -> State:
        z = self._positions(state)
        statistics = {
            "z": z,
            "sizes": np.bincount(z, minlength=self.components).astype(float),
            "log_beta": parameters.log_betas(state["log_a"][state["order"]], self.starts),
        }
        return statistics if self.alpha_prior.is_learned else statistics | {"counts": self._counts}

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        """Return the log density of z, the occupied kinds' betas and the counts.

        A term is left out if the kernel learns the only hyperparameter that it depends on.
        """
        import pytensor.tensor as pt

        from zoo.distributions.counts import log_probability

        sizes = statistics["sizes"]
        log_beta = statistics["log_beta"]
        # By category and feature: 1 if the category belongs to the feature.
        in_feature = np.repeat(np.eye(len(self.starts) - 1), np.diff(self.starts), axis=0)
        total = pt.zeros((), "float64")
        if not self.priors["gamma"].is_learned:
            later = hyper["gamma"] + (len(self.rows) - pt.cumsum(sizes))[:-1]
            breaks = pt.gammaln(later) - pt.gammaln(later + 1 + sizes[:-1])
            total += (pt.log(hyper["gamma"]) + breaks).sum()
        if not self.priors["beta_prior"].is_learned:
            beta_prior = hyper["beta_prior"] * np.ones(self.starts[-1])
            constant = pt.gammaln(beta_prior @ in_feature).sum() - pt.gammaln(beta_prior).sum()
            total += ((sizes > 0) * (log_beta @ beta_prior + constant)).sum()
        if not self.alpha_prior.is_learned:
            alpha = hyper["alpha"] * np.ones(self.alpha_shape)
            log_alpha = pt.log(alpha).reshape((self.components, -1))
            log_a = (log_alpha @ in_feature.T + log_beta)[statistics["z"]]
            total += log_probability(statistics["counts"], log_a, self.starts).sum()
        return total


def _without_empty_kinds(whole: State) -> State:
    """Zero their betas: those prior draws would be most of a saved fit, and zeros take no room."""
    whole["beta"][np.bincount(whole["z"], minlength=len(whole["beta"])) == 0] = 0
    return whole
