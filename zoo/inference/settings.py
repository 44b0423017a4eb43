"""How a model is to be sampled."""

import secrets
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from zoo.contract import Model, Sampler, Schedule
from zoo.errors import InputError
from zoo.options import Count, Natural, Options, Positive, option
from zoo.support import tasks


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    """Sampling options. None leaves the choice to the model or the machine."""

    sampler: Sampler | None = option(
        None, "The sampler; the model's first by default.", metavar="gibbs|nuts"
    )
    chains: Count = option(4, "Independent chains.", metavar="N")
    cores: Count | None = option(None, "Chains to run at once; default: one a core.", metavar="N")
    tune: Natural | None = option(None, "Sweeps discarded at the start of a chain.", metavar="N")
    draws: Count | None = option(None, "Draws kept from each chain.", metavar="N")
    thin: Count | None = option(None, "Sweeps for each draw that is kept.", metavar="N")
    seed: Natural | None = option(None, "Random seed; chosen and shown if left out.", metavar="N")
    max_size: Positive = option(1.0, "Refuse to keep more gigabytes of draws.", metavar="GB")
    until_converged: bool = option(False, "Keep doubling the draws until the verdict is good.")
    max_minutes: Positive = option(10.0, "The time allowed for --until-converged.", metavar="M")

    RESUMABLE: ClassVar = ("cores", "draws", "max_size", "until_converged", "max_minutes")
    CALIBRATING: ClassVar = ("sampler", "cores", "tune", "thin", "seed")

    @property
    def schedule(self) -> Schedule:
        assert self.tune is not None and self.draws and self.thin, "settle the settings first"
        return Schedule(self.tune, self.draws, self.thin)

    def seeded(self) -> "Settings":
        return replace(self, seed=secrets.randbits(32)) if self.seed is None else self

    def processes(self, threads: int = 1) -> int:
        return min(self.chains, tasks.place().cores or max(1, tasks.cores() // threads))

    def gigabytes(self, model: Model[Any], data: Any) -> float:
        # PyMC holds every NUTS iteration until the end.
        held = self.schedule.draws if self.sampler == "gibbs" else self.schedule.sweeps
        return 1e-9 * self.chains * model.chain_bytes(data, self.sampler or "gibbs", held)

    def fits(self, model: Model[Any], data: Any) -> bool:
        return self.gigabytes(model, data) <= self.max_size

    def settled(self, model: Model[Any], data: Any) -> "Settings":
        """Fill in the model's defaults, and refuse a run whose draws would not fit."""
        sampler = self.sampler or model.info.samplers[0]
        if sampler not in model.info.samplers:
            raise InputError(f"{model.info.name} has no {sampler} sampler.")
        defaults = model.schedule(data, sampler)._asdict()
        missing = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        settled = replace(self.seeded(), sampler=sampler, **missing)
        if not settled.fits(model, data):
            raise InputError(
                f"The {self.chains * settled.schedule.draws:,} draws would take "
                f"{settled.gigabytes(model, data):,.1f} GB, over the limit of {self.max_size:g}. "
                "Lower --draws or --chains, or raise --max-size."
            )
        return settled
