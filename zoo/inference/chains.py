"""A Gibbs chain as a value: enough to carry on exactly where it stopped, on any machine."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import xarray as xr

from zoo.contract import Schedule, State


@dataclass(frozen=True, eq=False)
class Chain:
    """One chain, at some point of its run.

    Attributes
    ----------
    number
        Its place among the fit's chains, from 0.
    generator
        The state of its random numbers.
    sweeps
        How many it has made, with those of the warm-up.
    state
        The sampler's snapshot, or None until it has started.
    draws
        Each kept variable and record, with draws on its first axis.
    """

    number: int
    generator: dict[str, Any]
    sweeps: int = 0
    state: State | None = None
    draws: State = field(default_factory=dict)

    @classmethod
    def new(cls, seed: int | None, number: int) -> Self:
        """Return a chain that has not started, whose random numbers are its own."""
        generator = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=[number]))
        return cls(number, dict(generator.state))

    def rng(self) -> np.random.Generator:
        """Return a generator that carries on the chain's random numbers."""
        generator = np.random.PCG64()
        generator.state = self.generator  # type: ignore[assignment]
        return np.random.Generator(generator)

    def is_finished(self, schedule: Schedule) -> bool:
        """Say whether it has made all of the schedule's sweeps."""
        return self.sweeps == schedule.sweeps

    def followed_by(self, later: Self) -> Self:
        """Return the later chain, with this one's draws before its own."""
        if not (self.draws and later.draws):
            return replace(later, draws=self.draws or later.draws)
        shared = [name for name in later.draws if name in self.draws]
        joined = {name: np.concatenate([self.draws[name], later.draws[name]]) for name in shared}
        return replace(later, draws=joined)

    def to_dataset(self, posterior: xr.Dataset | None) -> xr.Dataset:
        """Return the chain to be saved. Draws that `posterior` holds are named, not repeated."""
        in_posterior = [name for name in self.draws if self._is_held_by(posterior, name)]
        arrays = {f"state_{name}": values for name, values in (self.state or {}).items()}
        for name, values in self.draws.items():
            if name not in in_posterior:
                arrays[f"draws_{name}"] = values
        variables = {
            name: ([f"{name}_axis_{axis}" for axis in range(values.ndim)], values)
            for name, values in arrays.items()
        }
        about = {"number": self.number, "generator": self.generator, "sweeps": self.sweeps}
        attrs = {"chain": json.dumps(about), "draws_in_posterior": json.dumps(in_posterior)}
        return xr.Dataset(variables, attrs=attrs)

    def _is_held_by(self, posterior: xr.Dataset | None, name: str) -> bool:
        if not posterior or name not in posterior or self.number >= posterior.sizes["chain"]:
            return False
        return np.array_equal(posterior[name][self.number], self.draws[name])

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, posterior: xr.Dataset | None) -> Self:
        """Return the chain that `to_dataset` was called on."""

        def arrays(prefix: str) -> State:
            names = [str(name) for name in dataset if str(name).startswith(prefix)]
            return {name.removeprefix(prefix): dataset[name].values for name in names}

        about = json.loads(dataset.attrs["chain"])
        draws = arrays("draws_")
        if posterior:
            for name in json.loads(dataset.attrs["draws_in_posterior"]):
                draws[name] = posterior[name].values[about["number"]]
        return cls(**about, state=arrays("state_") if about["sweeps"] else None, draws=draws)
