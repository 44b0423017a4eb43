"""The prior of the coefficients as the kernels hold it, and its updates given them.

A term's coefficients on one category are normal, with the square of the term's scale times a local
factor as their variance. The factors are inverse gamma, which makes the coefficients Student's t.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from zoo.contract import State
from zoo.families.regression.prior import FIXED, GROUP_LEVEL
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior, Fixed, Priors
from zoo.readers.covariates.design import Design

STATE_ARRAYS = {
    "standard": "(columns + levels, categories): the coefficients and then any groups' effects, "
    "each divided by its term's scale.",
    "local": "(terms + groupings, categories): the local factors, from the first update on, if "
    "there are any.",
}
"""What `Shrinkage` keeps in a kernel's state, besides `effect_scale` and any `group_scale`."""


class Held(NamedTuple):
    """A point on the path to the model that lacks a term; see `zoo.families.regression.evidence`.

    Attributes
    ----------
    term, scale
        The term's place in the design, and the value at which its scale is held.
    cap
        A bound on the prior sd of its coefficients: 1 / cap^2 is added to their precisions.
    """

    term: int
    scale: float
    cap: float


@njit(cache=True)
def _log_scale_density(log_scale: float, context: tuple) -> float:
    """Return the density of a log scale given the coefficients, the local factors integrated out.

    `context` is the scale's prior, the coefficients' sum of squares by category, the number of
    coefficients, and the degrees of freedom.
    """
    prior, squares, count, degrees_of_freedom = context
    total = log_hyperprior(log_scale, prior) - count * log_scale
    precision = math.exp(-2 * log_scale)
    power = (degrees_of_freedom + count / len(squares)) / 2
    for square in squares:
        if math.isinf(degrees_of_freedom):
            total -= square * precision / 2
        else:
            total -= power * math.log1p(square * precision / degrees_of_freedom)
    return total


@njit(cache=True)
def _drawn_scale(scale: float, context: tuple, rng: np.random.Generator) -> float:
    return math.exp(slice_update(_log_scale_density, context, math.log(scale), 1.0, rng))


def _drawn_local(
    spreads: np.ndarray, columns: int, degrees_of_freedom: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a term's local factors, each given that many coefficients."""
    return spreads / rng.chisquare(degrees_of_freedom + columns, len(spreads))


@njit(cache=True)
def _log_capped_density(log_local: float, context: tuple) -> float:
    """Return the density of the log of a local factor, whose conjugacy a cap has spoilt."""
    spread, columns, degrees_of_freedom, cap_precision = context
    precision = math.exp(-log_local)
    total = columns * math.log(precision + cap_precision) - degrees_of_freedom * log_local
    return (total - spread * precision) / 2


@njit(cache=True)
def _update_capped_local(
    local: np.ndarray,
    spreads: np.ndarray,
    columns: int,
    degrees_of_freedom: float,
    cap_precision: float,
    rng: np.random.Generator,
) -> None:
    for k in range(len(local)):
        context = spreads[k], columns, degrees_of_freedom, cap_precision
        log_local = slice_update(_log_capped_density, context, math.log(local[k]), 2.0, rng)
        local[k] = math.exp(log_local)


class Shrinkage(NamedTuple):
    """The prior of the coefficients, and the part of a kernel's state that goes with it.

    The state holds the scales and the `STATE_ARRAYS`. These are relative to the scales, so that
    they stay as they are when NUTS moves a scale.

    A group-level term is one more term, whose coefficients are its levels' effects. In the methods,
    `scales` has the shape (terms,), `local` has the shape (terms, categories), and coefficients
    have the shape (columns + levels, categories), with no intercepts.

    Attributes
    ----------
    term_of : (columns + levels,) array
        The term of each column of the design, and then of each level.
    prior, group_prior
        The priors of each `effect_scale` and of each `group_scale`.
    degrees_of_freedom
        If they are infinite, the coefficients are normal and the state holds no local factors.
    fixed_terms
        How many terms come before the group-level ones.
    """

    term_of: np.ndarray
    prior: CompiledPrior
    group_prior: CompiledPrior
    degrees_of_freedom: float
    fixed_terms: int

    @classmethod
    def of(cls, design: Design, priors: Priors, degrees_of_freedom: float) -> Self:
        """Return it for a design, under a kernel's priors. A scale that has none is not moved."""
        scale, group_scale = (
            priors.get(name, Fixed).compiled for name in ("effect_scale", "group_scale")
        )
        term_of = np.concatenate([design.term_of, len(design.terms) + design.grouping_of])
        return cls(term_of, scale, group_scale, degrees_of_freedom, len(design.terms))

    @property
    def terms(self) -> int:
        """The number of terms, with the group-level ones."""
        return self.term_of[-1] + 1

    @property
    def groupings(self) -> int:
        """The number of group-level terms."""
        return self.terms - self.fixed_terms

    def prior_of(self, term: int) -> CompiledPrior:
        """Return the prior of a term's scale."""
        return self.prior if term < self.fixed_terms else self.group_prior

    def log_prior(self, term: int, scales: np.ndarray, local: np.ndarray) -> float:
        """Return the density of the logs of a term's scale and local factors, up to a constant."""
        prior = self.prior_of(term)
        total = log_hyperprior(np.log(scales[term]), prior) if prior.is_learned else 0.0
        if self.has_local_factors:
            total -= self.degrees_of_freedom / 2 * np.sum(np.log(local[term]) + 1 / local[term])
        return total

    def start(self, categories: int, greatest_scale: float, rng: np.random.Generator) -> State:
        """Return this part of a first state. The caller replaces any scale that is fixed."""
        state = {"effect_scale": rng.uniform(0.05, greatest_scale, self.fixed_terms)}
        state["standard"] = rng.normal(0, 0.3, (len(self.term_of), categories))
        if self.groupings:
            state["group_scale"] = rng.uniform(0.1, 1, self.groupings)
        return state

    @property
    def has_local_factors(self) -> bool:
        """Whether the coefficients are Student's t, and not normal."""
        return math.isfinite(self.degrees_of_freedom)

    def scales(self, state: State) -> np.ndarray:
        """Return a copy of the scales."""
        scales = state["effect_scale"] * np.ones(self.fixed_terms)
        if not self.groupings:
            return scales
        return np.concatenate([scales, state["group_scale"] * np.ones(self.groupings)])

    def local(self, state: State) -> np.ndarray:
        """Return a copy of the local factors. A chain starts with all of them at 1."""
        categories = state["standard"].shape[1]
        return state.get("local", np.ones((self.terms, categories))).copy()

    def coefficients(self, state: State) -> np.ndarray:
        """Return the coefficients."""
        return state["standard"] * self.scales(state)[self.term_of, None]

    def precisions(self, scales: np.ndarray, local: np.ndarray, held: Held | None) -> np.ndarray:
        """Return the prior precision of each coefficient, with any cap."""
        by_term = scales[:, None] ** -2.0 / local
        if held:
            by_term[held.term] += held.cap**-2.0
        return by_term[self.term_of]

    def store(
        self, state: State, coefficients: np.ndarray, scales: np.ndarray, local: np.ndarray
    ) -> None:
        """Write these values into the state."""
        state["standard"] = coefficients / scales[self.term_of, None]
        if self.prior.is_learned:
            state["effect_scale"] = scales[: self.fixed_terms]
        if self.group_prior.is_learned:
            state["group_scale"] = scales[self.fixed_terms :]
        if self.has_local_factors:
            state["local"] = local

    def state_of(self, variables: State) -> State:
        """Return the part of a state that these variables of the graph determine."""
        scales = self.scales(variables)[:, None]
        names = [FIXED, GROUP_LEVEL] if self.groupings else [FIXED]
        state = {name.scale: np.array(variables[name.scale]) for name in names}
        coefficients = np.vstack([variables[name.coefficient] for name in names])
        state["standard"] = coefficients / scales[self.term_of]
        if self.has_local_factors:
            state["local"] = np.vstack([variables[name.variance] for name in names]) / scales**2
        return state

    def variables(self, state: State, coefficients: np.ndarray) -> State:
        """Return the graph's variables, with these coefficients, which a model may have centred."""
        variances = self.local(state) * self.scales(state)[:, None] ** 2
        is_fixed = np.arange(self.terms) < self.fixed_terms
        variables = {}
        for names, is_own in ((FIXED, is_fixed), (GROUP_LEVEL, ~is_fixed)):
            if is_own.any():
                variables[names.scale] = state[names.scale]
                variables[names.coefficient] = coefficients[is_own[self.term_of]]
                if self.has_local_factors:
                    variables[names.variance] = variances[is_own]
        return variables

    def hold(self, state: State, held: Held) -> None:
        """Move a state to a point on the path. Its coefficients may shrink, and never grow.

        The state remembers the point as `cap`, so it must be a copy that is never saved.
        """
        scales = self.scales(state)
        local = self.local(state)
        coefficients = self.coefficients(state)
        last_cap = float(state.get("cap", np.inf))
        before = self.precisions(scales, local, held._replace(cap=last_cap))
        scales[held.term] = held.scale
        state["cap"] = np.array(held.cap)
        variance_ratios = np.minimum(1, before / self.precisions(scales, local, held))
        self.store(state, coefficients * np.sqrt(variance_ratios), scales, local)

    def update(
        self,
        term: int,
        coefficients: np.ndarray,
        scales: np.ndarray,
        local: np.ndarray,
        rng: np.random.Generator,
        held: Held | None,
    ) -> None:
        """Move one term's scale and local factors in place, given that term's coefficients."""
        squares = np.sum(coefficients**2, axis=0)
        cap = held.cap if held and held.term == term else None
        if self.prior_of(term).is_learned and cap is None:
            context = self.prior_of(term), squares, coefficients.size, self.degrees_of_freedom
            scales[term] = _drawn_scale(scales[term], context, rng)
        if not self.has_local_factors:
            return
        columns = len(coefficients)
        spreads = self.degrees_of_freedom + squares / scales[term] ** 2
        if cap is None:  # a fresh draw, since the scale's update integrated the old one out
            local[term] = _drawn_local(spreads, columns, self.degrees_of_freedom, rng)
        else:
            cap_precision = (scales[term] / cap) ** 2
            _update_capped_local(
                local[term], spreads, columns, self.degrees_of_freedom, cap_precision, rng
            )
