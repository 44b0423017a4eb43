"""Gibbs sampling of each group's kind, with split-merge moves that propose whole kinds."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import entr, expit, softmax

from zoo.contract import CollapsedKernel, State
from zoo.contract.unconverted import wrapped
from zoo.data.counts import Counts
from zoo.families import kept
from zoo.families.partitions import sticks
from zoo.families.partitions.estimates import MAX_ROWS_IN_PAIRS
from zoo.models.kinds import moves
from zoo.models.kinds.cells import Cells, log_likelihoods
from zoo.models.kinds.proposals import Base, likeliest, weigh
from zoo.numerics.dirichlet import above_zero
from zoo.numerics.variates import dirichlet_draws, log_gamma_draws
from zoo.priors import Prior, Priors

_CELLS_THAT_MIX_FREELY, _PILOT_SWEEPS, _PILOT_DRAWS = 300, 30, 10
_KEPT_MEGABYTES, _MAX_KEPT = 16, 256


def log_weights(v: np.ndarray) -> np.ndarray:
    """Return the kinds' log weights, from the breaks along the last axis."""
    none = np.zeros((*v.shape[:-1], 1))
    with np.errstate(divide="ignore"):
        return np.concatenate([np.log(v), none], -1) + np.concatenate(
            [none, np.log1p(-v).cumsum(-1)], -1
        )


def log_concentrations(alpha: np.ndarray, beta: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return log(alpha * beta), whether or not alpha has an axis of features."""
    by_feature = np.log(alpha).reshape(*beta.shape[:-1], -1)
    return np.repeat(by_feature, np.diff(starts), -1) + np.log(beta)


class KindsKernel(CollapsedKernel):
    """The state holds each group's kind `z`, the kinds' `order` along the stick, and `log_a`."""

    optional = ("beta",)

    def __init__(self, data: Counts, priors: Priors, components: int, keeps_theta: bool):
        self.data, self.priors, self.keeps_theta = data, priors, keeps_theta
        self.starts, self.rows = data.starts, np.arange(len(data.groups))
        self.cells = Cells.of(data.dense(), self.starts)
        self.alpha_prior = wrapped(priors["alpha"]).compiled
        feature: tuple[str, ...] = ("feature",) if data.features else ()
        self.shape = (components, len(data.blocks))[: 1 + len(feature)]
        self.exchangeable = getattr(priors["alpha"], "ndim", 0) <= len(feature)
        self.record_dims: dict[str, tuple[str, ...]] = {"mean_log_alpha": feature}
        if len(self.rows) <= MAX_ROWS_IN_PAIRS:
            self.record_dims |= {"together": ("pair",), "log_alpha": ("group", *feature)}
        if keeps_theta:
            self.record_dims["theta"] = "group", "category"

    @cached_property
    def _if_alone(self) -> np.ndarray:
        """Each group's rough log evidence as a kind of its own. It is the same in every chain."""
        base, log_a = self._base(self.priors), np.zeros(self.starts[-1])
        rng, rows = np.random.default_rng(0), self.rows[: len(self.rows) * self.exchangeable, None]
        logs = [
            [weigh(self.cells, base, row, 0, log_a, True, rng) for row in rows] for _ in range(2)
        ]
        return np.max(logs, axis=0)

    def _base(self, state: Mapping[str, Any]) -> Base:
        alpha = 5.0 if self.alpha_prior.is_learned else state["alpha"]
        log_alpha = np.log(np.full(self.shape, alpha)).reshape(self.shape[0], -1)
        return Base(self.alpha_prior, np.full(self.starts[-1], state["beta_prior"]), log_alpha)

    def _log_alpha(self, log_a: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduceat(log_a, self.starts[:-1], axis=1)

    def _log_a(self, state: State) -> np.ndarray:
        """Return the state's, brought up to date with an alpha that is handed in."""
        if not self.alpha_prior.is_learned:
            shift = self._base(state).log_alpha - self._log_alpha(state["log_a"])
            state["log_a"] += np.repeat(shift * (abs(shift) > 1e-9), np.diff(self.starts), axis=1)
        return state["log_a"]

    def _positions(self, state: State) -> np.ndarray:
        return np.argsort(state["order"])[state["z"]]

    def start(self, rng: np.random.Generator, chain: int) -> State:
        """Return the best of some short runs: from few kinds, from many, and from forced merges.

        A large table can hold a chain for thousands of sweeps in a mode of negligible probability.
        """
        few, many = (1, self.shape[0]) if chain % 4 < 2 else (2, self.shape[0] // 2)
        rivals = [self._around_seeds(kinds, rng) for kinds in (few, many)]
        state = rivals[chain % 2]
        if self.data.matrix.nnz > _CELLS_THAT_MIX_FREELY:
            masses = [self._log_mass_after_pilot(rival, rng) for rival in rivals]
            state, best = rivals[np.argmax(masses)], max(masses)
            while np.ptp(state["z"]):
                fewer = self._merged(state)
                if (mass := self._log_mass_after_pilot(fewer, rng)) <= best:
                    break
                state, best = fewer, mass
        example = self._whole(state, np.random.default_rng(0))
        size = sum(array.nbytes for array in example.values())
        return state | kept.room_for(kept.slots_within(_KEPT_MEGABYTES, size, _MAX_KEPT), **example)

    def _around_seeds(self, kinds: int, rng: np.random.Generator) -> State:
        """Return a state with that many kinds, seeded as by k-means++ in Hellinger distance."""
        counts = self.data.matrix
        roots = (counts / np.maximum(counts.sum(axis=1), 1)[:, None]).tocsr().sqrt()
        z, nearest = np.zeros_like(self.rows), np.full(len(self.rows), np.inf)
        for kind in range(min(kinds, len(z))):
            seed = np.argmax(nearest.clip(0, 1) ** 2 / rng.standard_exponential(len(z)))
            distances = 1 - roots @ roots[[seed]].toarray()[0]
            z[distances < nearest], nearest = kind, np.minimum(distances, nearest)
        state = {"z": z, "order": np.arange(self.shape[0]), "gamma": np.array(rng.lognormal())}
        state |= {k: np.array(v) for k, v in self.priors.items() if not isinstance(v, Prior)}
        log_a, base = np.zeros((self.shape[0], self.starts[-1])), self._base(state)
        for kind in np.unique(z):
            log_a[kind] = likeliest(self.cells, base, self.rows[z == kind], kind)
        return state | {"log_a": log_a}

    def _merged(self, state: State) -> State:
        """Return a copy in which the kind whose groups lose least by it has joined another."""
        state = {name: value.copy() for name, value in state.items()}
        z, log_a, kinds = state["z"], state["log_a"], np.unique(state["z"])
        logs = np.array([log_likelihoods(self.cells, self.rows, log_a[k]) for k in kinds])
        totals = logs @ (z[:, None] == kinds)
        losses = totals.diagonal() - totals + np.diag(np.full(len(kinds), np.inf))
        host, gone = kinds[list(np.unravel_index(losses.argmin(), losses.shape))]
        z[z == gone] = host
        log_a[host] = likeliest(self.cells, self._base(state), self.rows[z == host], host)
        return state

    def _log_mass_after_pilot(self, state: State, rng: np.random.Generator) -> float:
        """Return a rough log probability of the mode reached: mean log joint plus entropy."""
        self.sweep(state, rng, _PILOT_SWEEPS)
        z, log_a, base, total = state["z"], state["log_a"], self._base(state), 0.0
        for _ in range(_PILOT_DRAWS):
            self.sweep(state, rng, 2)
            sizes, kinds = np.bincount(z, minlength=self.shape[0]), np.unique(z)
            total += sticks.log_prior(sizes, state["order"], float(state["gamma"]), False)
            for k in kinds:
                total += weigh(self.cells, base, self.rows[z == k], k, log_a[k], False, rng)
            logs = [log_likelihoods(self.cells, self.rows, log_a[k]) for k in kinds]
            total += entr(softmax(np.log(sizes[kinds, None]) + logs, axis=0)).sum()
        return total / _PILOT_DRAWS

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        state["gamma"] = np.array(variables.get("gamma", state["gamma"]))
        alpha = np.full(self.shape, (state | variables)["alpha"])
        state["log_a"] = np.ascontiguousarray(
            log_concentrations(alpha, variables["beta"], self.starts)
        )
        logs = np.array([log_likelihoods(self.cells, self.rows, each) for each in state["log_a"]])
        logs += log_weights(variables["v"])[:, None] + rng.gumbel(size=logs.shape)
        state["z"], state["order"] = logs.argmax(axis=0), np.arange(self.shape[0])

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        kinds = self.cells, self._base(state), state["z"], state["order"], self._log_a(state)
        gamma = float(state["gamma"]), wrapped(self.priors["gamma"]).compiled
        state["gamma"] = np.array(moves.sweep(*kinds, *gamma, self._if_alone, sweeps, rng))

    def _whole(self, state: State, rng: np.random.Generator) -> State:
        """Return z and every variable, with the sticks and the empty kinds drawn afresh."""
        z, base, log_a = (
            self._positions(state),
            self._base(state),
            self._log_a(state)[state["order"]],
        )
        sizes, log_alpha = np.bincount(z, minlength=self.shape[0]), self._log_alpha(log_a)
        beta = np.exp(log_a - np.repeat(log_alpha, np.diff(self.starts), axis=1))
        empty = sizes == 0
        for at in self.data.blocks.values():
            beta[empty, at] = dirichlet_draws(rng, np.tile(base.beta_prior[at], (empty.sum(), 1)))
        if isinstance(prior := self.priors["alpha"], Prior):
            log_alpha[empty] = _log_draws(prior, log_alpha[empty].shape, rng)
        return {
            "z": z.astype(np.uint16),
            "v": expit(sticks.draw_sticks(sizes, float(state["gamma"]), False, rng)).clip(
                1e-300, 1 - 1e-16
            ),
            "alpha": above_zero(np.exp(log_alpha)).reshape(self.shape),
            "beta": above_zero(beta),
            "gamma": state["gamma"].copy(),
            "beta_prior": state["beta_prior"].copy(),
        }

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        whole = self._whole(state, rng)
        return {name: whole[name] for name in names}

    def record(self, state: State, rng: np.random.Generator) -> State:
        kept.offer(state, lambda: _without_empty_kinds(self._whole(state, rng)))
        z, log_a = state["z"], self._log_a(state)
        kinds, place, sizes = np.unique(z, return_inverse=True, return_counts=True)
        log_alpha = self._log_alpha(log_a[kinds])[place].reshape(len(z), *self.shape[1:])
        fit = sum(log_likelihoods(self.cells, self.rows[z == k], log_a[k]).sum() for k in kinds)
        found = {
            "n_kinds": len(kinds),
            "entropy": entr(np.sort(sizes) / len(z)).sum(),
            "mean_log_alpha": log_alpha.mean(axis=0),
            "partition_fit": fit,
            "last_used": np.int8(state["order"][-1] in kinds),
        }
        if 1 < len(z) <= MAX_ROWS_IN_PAIRS:
            found["together"] = np.equal.outer(z, z)[np.triu_indices(len(z), 1)].astype(np.int8)
            found["log_alpha"] = log_alpha
        if self.keeps_theta:
            shapes = np.split(np.exp(log_a[z]) + self.data.dense(), self.starts[1:-1], axis=1)
            found["theta"] = np.hstack([dirichlet_draws(rng, each) for each in shapes])
        return {name: np.asarray(value) for name, value in found.items()}

    @cached_property
    def _counts(self) -> np.ndarray:
        return self.data.dense()

    def statistics(self, state: State) -> State:
        z, log_a = self._positions(state), state["log_a"][state["order"]]
        log_beta = log_a - np.repeat(self._log_alpha(log_a), np.diff(self.starts), axis=1)
        sizes = np.bincount(z, minlength=self.shape[0]).astype(float)
        found = {"z": z, "sizes": sizes, "log_beta": log_beta}
        return found if self.alpha_prior.is_learned else found | {"counts": self._counts}

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        """Return the density of the counts, z and the occupied kinds' betas."""
        import pytensor.tensor as pt

        from zoo.distributions.counts import log_probability

        sizes, log_beta, total = statistics["sizes"], statistics["log_beta"], 0.0
        in_feature = np.repeat(np.eye(len(self.starts) - 1), np.diff(self.starts), axis=0)
        if not isinstance(self.priors["gamma"], Prior):
            rest = hyper["gamma"] + (len(self.rows) - pt.cumsum(sizes))[:-1]
            breaks = pt.gammaln(rest) - pt.gammaln(rest + 1 + sizes[:-1])
            total += (pt.log(hyper["gamma"]) + breaks).sum()
        counts = hyper["beta_prior"] * np.ones(self.starts[-1])
        constant = pt.gammaln(counts @ in_feature).sum() - pt.gammaln(counts).sum()
        total += ((sizes > 0) * (log_beta @ counts + constant)).sum()
        if not self.alpha_prior.is_learned:
            log_alpha = pt.log(hyper["alpha"] * np.ones(self.shape)).reshape((self.shape[0], -1))
            log_a = (log_alpha @ in_feature.T + log_beta)[statistics["z"]]
            total += log_probability(statistics["counts"], log_a, self.starts).sum()
        return total


def _without_empty_kinds(whole: State) -> State:
    """Their betas are prior draws, which would be most of a saved fit; zeros take no room."""
    whole["beta"][np.bincount(whole["z"], minlength=len(whole["beta"])) == 0] = 0
    return whole


def _log_draws(prior: Prior, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return logs of draws from one of the priors that a kernel can compile."""
    match prior.family, prior.parameters:
        case "lognormal", (mu, sigma):
            return rng.normal(mu, sigma, shape)
        case "half-cauchy", (scale,):
            return np.log(scale * abs(rng.standard_cauchy(shape)))
    *_, power, rate = 1.0, *prior.parameters  # an exponential is a gamma of shape 1
    return log_gamma_draws(rng, np.full(shape, power)) - np.log(rate)
