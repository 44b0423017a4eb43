"""How a model is to be sampled."""

import secrets
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from zoo.contract import Model, Sampler, Schedule
from zoo.errors import InputError
from zoo.options import Count, Natural, Options, Positive, option
from zoo.runtime import tasks

if TYPE_CHECKING:
    from zoo.inference.graph import Graph


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    """Sampling options. None leaves the choice to the model or the machine."""

    sampler: Sampler | None = option(
        None, "The sampler; the model's first by default.", metavar="gibbs|nuts"
    )
    chains: Count | None = option(None, "Independent chains; for most models, 4.", metavar="N")
    cores: Count | None = option(None, "Chains to run at once; default: one a core.", metavar="N")
    tune: Natural | None = option(None, "Sweeps discarded at the start of a chain.", metavar="N")
    draws: Count | None = option(None, "Draws kept from each chain.", metavar="N")
    thin: Count | None = option(None, "Sweeps for each draw that is kept.", metavar="N")
    seed: Natural | None = option(None, "Random seed; chosen and shown if left out.", metavar="N")
    max_size: Positive = option(1.0, "Refuse to keep more gigabytes of draws.", metavar="GB")
    until_converged: bool = option(False, "Keep doubling the draws until the verdict is good.")
    max_minutes: Positive | None = option(
        None, "End the run in this time, with the draws that it has.", metavar="M"
    )
    lengthening: Positive = 1.0
    """How many times longer the run may still be made, because the user gave it no length."""

    RESUMABLE: ClassVar = ("cores", "draws", "max_size", "until_converged", "max_minutes")
    CALIBRATING: ClassVar = ("sampler", "cores", "tune", "thin", "seed")

    @property
    def schedule(self) -> Schedule:
        assert self.tune is not None and self.draws and self.thin and self.chains, "settle first"
        return Schedule(self.tune, self.draws, self.thin, self.chains)

    def seeded(self) -> "Settings":
        return replace(self, seed=secrets.randbits(32)) if self.seed is None else self

    def processes(self, threads: int = 1) -> int:
        return min(self.schedule.chains, tasks.place().cores or max(1, tasks.cores() // threads))

    def gigabytes(self, graph: "Graph") -> float:
        # PyMC holds every NUTS iteration until the end.
        held = self.schedule.draws if self.sampler == "gibbs" else self.schedule.sweeps
        means = 4 * sum(map(graph.size, graph.free))  # running means of what is not kept
        size = held * graph.bytes_a_draw(self.sampler or "gibbs") + means
        return 1e-9 * self.schedule.chains * size

    def with_defaults(self, model: Model[Any], data: Any) -> "Settings":
        """Return the settings with the model's sampler and lengths where none were given."""
        sampler = self.sampler or model.samplers()[0]
        if sampler not in model.samplers():
            raise InputError(f"{model.info.name} has no {sampler} sampler.")
        defaults = model.schedule(data, sampler)
        missing = {k: v for k, v in defaults._asdict().items() if getattr(self, k) is None}
        return replace(self.seeded(), sampler=sampler, **missing)

    def refuse_if_too_large(self, graph: "Graph") -> None:
        if (size := self.gigabytes(graph)) > self.max_size:
            raise InputError(
                f"The {self.schedule.chains * self.schedule.draws:,} draws would take {size:,.1f} "
                f"GB, over the limit of {self.max_size:g}. Lower --draws or --chains, or raise "
                "--max-size."
            )
