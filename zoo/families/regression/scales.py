"""The prior of the coefficients as the kernels hold it, and its updates given them.

A term's coefficients on one category are normal, with the square of the term's scale times a local
factor as their variance. The factors are inverse gamma, which makes the coefficients Student's t.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from zoo.contract import State
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior


class Held(NamedTuple):
    """A point on the path to a model that lacks a term."""

    term: int
    scale: float
    cap: float
    """The term's coefficients have the square of its reciprocal added to their precisions."""


@njit(cache=True)
def _log_scale_density(log_scale: float, context: tuple) -> float:
    """Given the coefficients, with the local factors integrated out."""
    prior, squares, count, freedom = context
    total = log_hyperprior(log_scale, prior) - count * log_scale
    standard = squares * math.exp(-2 * log_scale)
    if math.isinf(freedom):
        return total - standard.sum() / 2
    return total - (freedom + count / len(squares)) / 2 * np.log1p(standard / freedom).sum()


@njit(cache=True)
def _drawn_scale(scale: float, context: tuple, rng: np.random.Generator) -> float:
    return math.exp(slice_update(_log_scale_density, context, math.log(scale), 1.0, rng))


@njit(cache=True)
def _log_capped_density(log_local: float, context: tuple) -> float:
    spread, columns, freedom, added = context
    weight = math.exp(-log_local)
    return (columns * math.log(weight + added) - freedom * log_local - spread * weight) / 2


@njit(cache=True)
def _move_capped(
    local: np.ndarray, spreads: np.ndarray, rest: tuple, rng: np.random.Generator
) -> None:
    for at in range(len(local)):
        context = spreads[at], rest[0], rest[1], rest[2]
        local[at] = math.exp(
            slice_update(_log_capped_density, context, math.log(local[at]), 2.0, rng)
        )


class Shrinkage(NamedTuple):
    """The state holds `effect_scale`, `local`, and the coefficients over their scale as `standard`.

    So all but the first stay as they are when NUTS moves a scale.
    """

    term_of: np.ndarray
    """The term of each column of the design."""
    prior: CompiledPrior
    """Of the scales."""
    freedom: float
    """The degrees of freedom. If they are infinite, the state holds no local factors."""

    def scales(self, state: State) -> np.ndarray:
        return state["effect_scale"] * np.ones(self.term_of[-1] + 1)

    def local(self, state: State) -> np.ndarray:
        """Return the local factors, by term and category. A chain starts with all at 1."""
        shape = self.term_of[-1] + 1, state["standard"].shape[1]
        return state.get("local", np.ones(shape)).copy()

    def slopes(self, state: State) -> np.ndarray:
        return state["standard"] * self.scales(state)[self.term_of, None]

    def precisions(self, scales: np.ndarray, local: np.ndarray, held: Held | None) -> np.ndarray:
        """Return the prior precisions, by column and category."""
        found = scales[:, None] ** -2.0 / local
        if held:
            found[held.term] += held.cap**-2.0
        return found[self.term_of]

    def keep(self, state: State, slopes: np.ndarray, scales: np.ndarray, local: np.ndarray) -> None:
        state["standard"] = slopes / scales[self.term_of, None]
        state |= {"effect_scale": scales} if self.prior.is_learned else {}
        state |= {"local": local} if math.isfinite(self.freedom) else {}

    def state_of(self, variables: State) -> State:
        """Return the part of a state that these variables of the graph determine."""
        scales = self.scales(variables)[:, None]
        found = {"standard": variables["coefficient"] / scales[self.term_of]}
        if math.isfinite(self.freedom):
            found["local"] = variables["local_variance"] / scales**2
        return found | {"effect_scale": np.array(variables["effect_scale"])}

    def variables(self, state: State) -> State:
        """Return the graph's variables. Counts have still to centre the coefficients."""
        found = {"effect_scale": state["effect_scale"], "coefficient": self.slopes(state)}
        if math.isfinite(self.freedom):
            found["local_variance"] = self.local(state) * self.scales(state)[:, None] ** 2
        return found

    def hold(self, state: State, held: Held) -> None:
        """Move a state to a point on the path. Its coefficients may shrink, and never grow."""
        scales, local, slopes = self.scales(state), self.local(state), self.slopes(state)
        before = self.precisions(scales, local, held._replace(cap=float(state.get("cap", np.inf))))
        scales[held.term], state["cap"] = held.scale, np.array(held.cap)
        ratios = np.minimum(1, before / self.precisions(scales, local, held))
        self.keep(state, slopes * np.sqrt(ratios), scales, local)

    def update(
        self,
        term: int,
        own: np.ndarray,
        scales: np.ndarray,
        local: np.ndarray,
        rng: np.random.Generator,
        held: Held | None,
    ) -> None:
        """Move a term's scale and local factors in place, given its `own` coefficients."""
        squares, cap = np.sum(own**2, axis=0), held.cap if held and held.term == term else None
        if self.prior.is_learned and cap is None:
            context = self.prior, squares, own.size, self.freedom
            scales[term] = _drawn_scale(scales[term], context, rng)
        if math.isinf(self.freedom):
            return
        spreads = self.freedom + squares / scales[term] ** 2
        if cap is None:  # a fresh draw, since the scale's update integrated the old one out
            local[term] = spreads / rng.chisquare(self.freedom + len(own), len(spreads))
        else:
            rest = len(own), self.freedom, (scales[term] / cap) ** 2
            _move_capped(local[term], spreads, rest, rng)
