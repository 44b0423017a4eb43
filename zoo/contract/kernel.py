"""A model's own sampler: a Markov chain on plain arrays."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from zoo.priors import Priors

if TYPE_CHECKING:
    from zoo.runtime.team import Team

type Sampler = Literal["gibbs", "nuts"]
type State = dict[str, np.ndarray]
"""Numeric arrays by name: a chain's state, one draw of some variables, or many draws."""
type Generators = Sequence[np.random.Generator]
"""One for each of several chains."""


class Schedule(NamedTuple):
    """The length of a run. Each chain makes `tune + draws * thin` sweeps.

    A Gibbs run that was given no length starts with at most `first_draws`, and goes on as needed.
    """

    tune: int = 1000
    draws: int = 1000
    thin: int = 1
    chains: int = 4
    first_draws: int = 250

    @property
    def sweeps(self) -> int:
        """How many sweeps one chain makes."""
        return self.tune + self.draws * self.thin


class Kernel[M, D](ABC):
    """A Markov chain on plain arrays that leaves the declared posterior invariant.

    A kernel is picklable and never changes. All that does is in the state, a dict of numeric
    arrays that is updated in place, and all randomness comes from the generator passed in.

    A kernel never states a prior. It updates the hyperparameters in `priors.learned`. The others it
    reads from the state, under their own names, at every call: they are fixed, or NUTS moves them
    between sweeps.

    Parameters
    ----------
    model, data
        The model's options, and what it is fitted to.
    priors
        Each hyperparameter's prior or value, as the graph declares it.

    Attributes
    ----------
    state_arrays
        The name of every array in the state but the hyperparameters, with its shape and meaning.
        Saved fits hold these, so changing them takes a migration in `zoo.storage.migrations`.
    record_dims
        The dimensions of the arrays that `record` returns, named as in the declaration.
    optional
        Free variables that a fit leaves out if they are large; `Summary.draws` then makes them.
    threads
        How many cores one chain keeps busy.
    chains_abreast
        The most chains that `start_abreast` and `sweep_abreast` are given at once.
    spreads_chains
        Whether those two take any number instead, and spread them over the cores on threads. That
        saves sending large states between processes.
    team
        The Dask workers that hold parts of the state, if one chain is spread over several.
    """

    state_arrays: Mapping[str, str] = MappingProxyType({})
    record_dims: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    optional: tuple[str, ...] = ()
    threads: int = 1
    chains_abreast: int = 1
    spreads_chains: bool = False
    team: Team | None = None

    def __init__(self, model: M, data: D, priors: Priors):
        self.model = model
        self.data = data
        self.priors = priors

    @classmethod
    def applies(cls, data: D, priors: Priors) -> bool:
        """Say whether it can work under these hyperparameters. If not, NUTS samples everything."""
        return True

    @abstractmethod
    def start(self, rng: np.random.Generator, chain: int) -> State:
        """Return a starting state, dispersed from those of the other chains."""

    @abstractmethod
    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        """Move the state to these free variables, drawing any assignments given them.

        Geweke's test starts chains so, and NUTS draws get their assignments so.
        """

    @abstractmethod
    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        """Advance the chain. How sweeps are split between calls must not change the result."""

    def warm_up(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        """Advance the chain before draws are kept. Only here may a kernel tune its moves."""
        self.sweep(state, rng, sweeps)

    def start_abreast(self, rngs: Generators, chains: Sequence[int]) -> list[State]:
        """Return what `start` would for each chain. It is for kernels that are quicker so."""
        return [self.start(rng, chain) for rng, chain in zip(rngs, chains, strict=True)]

    def sweep_abreast(
        self, states: Sequence[State], rngs: Generators, sweeps: int, *, tuning: bool
    ) -> None:
        """Advance several chains, exactly as `warm_up` or `sweep` would advance each."""
        advance = self.warm_up if tuning else self.sweep
        for state, rng in zip(states, rngs, strict=True):
            advance(state, rng, sweeps)

    @abstractmethod
    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        """Return the named free variables on their natural scales, inside their supports."""

    def record(self, state: State, rng: np.random.Generator) -> State:
        """Return small extras for the posterior, such as functions of the assignments.

        A fit calls this once for each draw it keeps, so running sums in the state belong here.
        """
        return {}

    def snapshot(self, state: State) -> State:
        """Return what is saved of a chain, from which `sweep` carries on exactly.

        That is the hyperparameters and the `state_arrays`. Any other array is an error, so that
        nothing undocumented becomes part of the saved format. A kernel with a `team` first
        collects its parts of the state.
        """
        if undocumented := state.keys() - self.state_arrays.keys() - self.priors.keys():
            raise TypeError(
                f"{type(self).__name__}.state_arrays does not describe these arrays of its state: "
                f"{', '.join(sorted(undocumented))}."
            )
        return state


class CollapsedKernel[M, D](Kernel[M, D]):
    """A kernel that integrates the declaration's parameters out, and holds assignments instead.

    NUTS then updates hyperparameters given the assignments. Under any other kernel it updates
    them given the kernel's draws of the parameters, by the graph's own density. That would be
    exact here too, but a small concentration would hardly move.
    """

    @abstractmethod
    def statistics(self, state: State) -> State:
        """Return the assignments' sufficient statistics, whose shapes never change."""

    @abstractmethod
    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        """Return log p(data, assignments | hyperparameters) in PyTensor, up to a constant."""
