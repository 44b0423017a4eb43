"""A Gibbs chain as a value: enough to carry on exactly where it stopped, on any machine."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import xarray as xr

from zoo.contract import Schedule, State


@dataclass(frozen=True, eq=False)
class Chain:
    number: int
    generator: dict[str, Any]
    """The state of its random numbers."""
    sweeps: int = 0
    state: State | None = None
    """None until it has started."""
    draws: State = field(default_factory=dict)
    """Each traced variable and record, by draw."""

    @classmethod
    def new(cls, seed: int | None, number: int) -> Self:
        generator = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=[number]))
        return cls(number, dict(generator.state))

    def rng(self) -> np.random.Generator:
        generator = np.random.PCG64()
        generator.state = self.generator  # type: ignore[assignment]
        return np.random.Generator(generator)

    def is_finished(self, schedule: Schedule) -> bool:
        return self.sweeps == schedule.sweeps

    def followed_by(self, later: Self) -> Self:
        """Return the later chain, with this one's draws before its own."""
        if not (self.draws and later.draws):
            return replace(later, draws=self.draws or later.draws)
        shared = [name for name in later.draws if name in self.draws]
        joined = {name: np.concatenate([self.draws[name], later.draws[name]]) for name in shared}
        return replace(later, draws=joined)

    def to_dataset(self, posterior: xr.Dataset | None) -> xr.Dataset:
        """Draws that the posterior holds unchanged are named, and not stored twice."""
        known = [
            name
            for name, values in self.draws.items()
            if posterior
            and name in posterior
            and self.number < posterior.sizes["chain"]
            and np.array_equal(posterior[name][self.number], values)
        ]
        arrays = {f"state_{name}": values for name, values in (self.state or {}).items()}
        arrays |= {f"draws_{name}": v for name, v in self.draws.items() if name not in known}
        about = {"number": self.number, "generator": self.generator, "sweeps": self.sweeps}
        return xr.Dataset(
            {name: ([f"{name}_axis_{n}" for n in range(v.ndim)], v) for name, v in arrays.items()},
            attrs={"chain": json.dumps(about), "draws_in_posterior": json.dumps(known)},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, posterior: xr.Dataset | None) -> Self:
        def arrays(prefix: str) -> State:
            names = [str(name) for name in dataset if str(name).startswith(prefix)]
            return {name.removeprefix(prefix): dataset[name].values for name in names}

        about, draws = json.loads(dataset.attrs["chain"]), arrays("draws_")
        if posterior:
            known = json.loads(dataset.attrs["draws_in_posterior"])
            draws |= {name: posterior[name].values[about["number"]] for name in known}
        return cls(**about, state=arrays("state_") if about["sweeps"] else None, draws=draws)
