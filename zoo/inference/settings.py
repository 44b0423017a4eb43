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
        None,
        "Sample with the model's own Gibbs kernel, or with PyMC's NUTS. The default is gibbs, if "
        "the model has a kernel.",
        metavar="gibbs|nuts",
    )
    chains: Count | None = option(
        None, "How many independent chains to run. For most models the default is 4.", metavar="N"
    )
    cores: Count | None = option(
        None, "How many processor cores to use. The default is all of them.", metavar="N"
    )
    tune: Natural | None = option(
        None,
        "How many sweeps each chain makes as a warm-up, before any draw is kept. The default "
        "depends on the model and the data.",
        metavar="N",
    )
    draws: Count | None = option(
        None,
        "How many draws to keep from each chain. The default depends on the model and the data.",
        metavar="N",
    )
    thin: Count | None = option(
        None,
        "How many sweeps a chain makes for each draw that is kept. The default depends on the "
        "model and the data.",
        metavar="N",
    )
    seed: Natural | None = option(
        None,
        "The seed of the random numbers, which makes a run repeatable. If it is left out, one is "
        "chosen and shown.",
        metavar="N",
    )
    max_size: Positive = option(
        1.0, "Refuse to start a run whose draws would take more gigabytes than this.", metavar="GB"
    )
    until_converged: bool = option(
        False,
        "Go on drawing until every quantity has converged, and not only those that the answer "
        "rests on.",
    )
    max_minutes: Positive | None = option(
        None, "End the run within this many minutes, with the draws that it has.", metavar="M"
    )
    lengthening: Positive = 1.0
    """How many times longer the run may still be made, because the user gave it no length."""

    RESUMABLE: ClassVar = ("cores", "draws", "max_size", "until_converged", "max_minutes")
    """The options that `resume` takes."""
    CALIBRATING: ClassVar = ("sampler", "cores", "tune", "thin", "seed")
    """The options that `calibrate` takes."""

    @property
    def schedule(self) -> Schedule:
        """The length of the run, once `with_defaults` has filled it in."""
        assert self.tune is not None and self.draws and self.thin and self.chains
        return Schedule(self.tune, self.draws, self.thin, self.chains)

    def seeded(self) -> "Settings":
        """Return the settings with a random seed, if they have none."""
        return replace(self, seed=secrets.randbits(32)) if self.seed is None else self

    def with_defaults(self, model: Model[Any], data: Any) -> "Settings":
        """Return the settings with the model's sampler and lengths where none were given."""
        sampler = self.sampler or model.samplers()[0]
        if sampler not in model.samplers():
            raise InputError(f"{model.info.name} has no {sampler} sampler.")
        defaults = model.schedule(data, sampler)._asdict()
        first_draws = defaults.pop("first_draws")
        if self.lengthening > 1 and sampler == "gibbs":
            defaults["draws"] = min(defaults["draws"], first_draws)
        missing = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self.seeded(), sampler=sampler, **missing)

    def processes(self, threads: int = 1) -> int:
        """Return how many chains run at once, if each keeps that many threads busy."""
        return min(self.schedule.chains, tasks.place().cores or max(1, tasks.cores() // threads))

    def gigabytes(self, graph: "Graph") -> float:
        """Return about how much memory the run's draws will take."""
        # PyMC holds every NUTS iteration until the end.
        held = self.schedule.draws if self.sampler == "gibbs" else self.schedule.sweeps
        running_means = 4 * sum(map(graph.size, graph.free))  # of what is not kept, as float32
        bytes_a_chain = held * graph.bytes_a_draw(self.sampler or "gibbs") + running_means
        return 1e-9 * self.schedule.chains * bytes_a_chain

    def refuse_if_too_large(self, graph: "Graph") -> None:
        """Raise an `InputError` if the draws would pass `max_size`."""
        if (size := self.gigabytes(graph)) > self.max_size:
            raise InputError(
                f"The {self.schedule.chains * self.schedule.draws:,} draws would take {size:,.1f} "
                f"GB, over the limit of {self.max_size:g}. Lower --draws or --chains, or raise "
                "--max-size."
            )
