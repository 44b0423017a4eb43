"""A model: its options, its graph, and the parts that it names."""

from __future__ import annotations

import html
import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import get_original_bases
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, get_args

import numpy as np

from zoo import datasets
from zoo.contract import declaration
from zoo.contract.data import Data, Reader, announced
from zoo.contract.hyperparameter import Hyperparameter, hyperparameter_named
from zoo.contract.kernel import Kernel, Sampler, Schedule, State
from zoo.contract.notes import as_saved
from zoo.contract.oracle import Oracle
from zoo.contract.summary import Summary
from zoo.errors import InputError, NoExactAnswer, legible
from zoo.findings import Score
from zoo.options import Options, Repeated, flag, option
from zoo.priors import Priors, named_prior

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

# Quoted, because the API reference evaluates an alias, and xarray is slow to import.
type Fitter = Callable[[Model[Any], Any], "xr.DataTree"]
"""Fits a model to data with the user's sampling options, and returns the fit's groups."""


@dataclass(frozen=True, kw_only=True)
class Info:
    """What `zoo list` and `zoo show` say of a model.

    Attributes
    ----------
    name, summary
        What users type, and one line on what it answers.
    story
        The generative story, in lines of at most 76 characters.
    default_data
        The name of the data set that it uses when it is given none.
    tags, references
        Words for `zoo list --tag`, and the papers that it comes from.
    """

    name: str
    summary: str
    story: str = ""
    default_data: str | None = None
    tags: tuple[str, ...] = ()
    references: tuple[str, ...] = ()


class Case(NamedTuple):
    """A small problem on which every sampler, at its default length, must match the oracle."""

    name: str
    model: Model[Any]
    source: Any


@dataclass(frozen=True, kw_only=True)
class Model[D: Data](Options, ABC):
    """A frozen dataclass of options, holding neither data nor draws.

    With `info`, `reader` and `declare`, a model is listed, sampled by NUTS, diagnosed, simulated,
    calibrated, saved and reported. Its graph is its definition: simulation, the log likelihood,
    the size of a fit and the priors that a kernel uses all come from there.

    It names its other parts by their classes, as in `kernel = MyKernel`. Where the options choose
    between two, the name is a property.

    Attributes
    ----------
    info
        Its name and story.
    reader
        Reads its data. Users give the reader's options as if they were the model's.
    monitors
        Quantities that only watch the sampler and answer nothing, so a prior may move them.
    changes_observations
        Options under which the same data count as different events, so scores do not compare.
    is_slow_to_score
        `zoo compare` then takes the settings in turn, each on every core and with its progress.
    """

    info: ClassVar[Info]
    monitors: ClassVar[tuple[str, ...]] = ()
    changes_observations: ClassVar[tuple[str, ...]] = ()
    is_slow_to_score: ClassVar[bool] = False

    reader: Reader[Any]
    hyperprior: Repeated[str] = option(
        (),
        "Learn a hyperparameter from the data under this prior, such as 'alpha=gamma(2, 0.1)'. "
        "Repeat the flag for another hyperparameter.",
        metavar="NAME=PRIOR",
        repeatable=True,
    )

    @property
    def kernel(self) -> type[Kernel[Any, Any]] | None:
        """Its Gibbs sampler. Without one, NUTS is its only sampler."""
        return None

    @property
    def oracle(self) -> type[Oracle[Any, Any]] | None:
        """Its exact posterior, which gives it `zoo exact` and `zoo check`."""
        return None

    @property
    def summary(self) -> type[Summary[Any, Any]]:
        """Its tables, pictures and predictions."""
        return Summary

    # The story.

    def coords(self, data: D) -> Mapping[str, Any]:
        """Return the labels of every dimension that the graph uses; by default, the data's."""
        return data.coords

    def hyperparameters(self, data: D) -> Mapping[str, Hyperparameter]:
        """Return each hyperparameter's record, under the name of the option that fixes it."""
        return {}

    @abstractmethod
    def declare(self, data: D, hyper: declaration.Hyperparameters) -> None:
        """Add the model's variables to the open `pm.Model`, with named dimensions.

        Import PyMC inside this method, so that listing models and exact answers stay quick.

        Parameters
        ----------
        data
            What the observed variables hold.
        hyper
            `hyper(name)` is that hyperparameter, as a tensor.
        """

    def quantities(self, data: D, idata: xr.DataTree) -> xr.Dataset:
        """Return draws of what is diagnosed and checked; by default, the whole posterior.

        None may depend on the labels of components, which differ between chains.
        """
        posterior = idata["posterior"].to_dataset()
        learned = self.priors(data).learned
        return posterior.drop_vars(learned).merge(self.learned_draws(data, posterior, *learned))

    # What a model overrides only if the default will not do.

    def read(self, source: Any) -> D:
        """Return the reader's data. Override it to refuse data that this model cannot take."""
        return self.reader.read(source)

    def search(self, data: D, seed: int | None = 0) -> D:
        """Return the data with any structure that the graph needs, such as a grammar.

        Data that have been searched already are returned as they are.
        """
        return data

    def settled(self, data: D, fit: Fitter) -> tuple[Model[Any], list[str]]:
        """Return the model to fit, and notes on any option that it chose by short trial fits."""
        return self, []

    def schedule(self, data: D, sampler: Sampler) -> Schedule:
        """Return the length at which a run starts, or refuse a sampler that is hopeless here."""
        return Schedule()

    @property
    def is_sharded(self) -> bool:
        """Whether its kernel has a `team`, so that one fit takes all the workers."""
        return False

    def with_observations(self, like: D, drawn: State) -> D | None:
        """Return `like` with draws of the observed variables, or None to have them redrawn.

        By default each observed variable is named after the field of the data that it holds.
        """
        return replace(like, **drawn)  # type: ignore[arg-type]

    def calibration_design(self, data: D, *, full_size: bool) -> tuple[Model[Any], D]:
        """Return the model and the shape of data to simulate, cut down unless `full_size`."""
        return self, data if full_size else data.reduced()

    def score(self, data: D, rng: np.random.Generator, fit: Fitter) -> Score | None:
        """Return a score for `zoo compare`, or None to use the oracle's evidence.

        Every setting gets the same `rng`, and so the same held-out data.
        """
        return None

    @classmethod
    def cases(cls) -> list[Case]:
        """Return the problems that `zoo check` runs when it is given no data."""
        default = cls.info.default_data
        return [Case(default, cls(), default)] if default else []  # type: ignore[call-arg]

    # What follows from the above.

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in (self.kernel, self.oracle, self.summary):
            if part and inspect.isabstract(part):
                missing = ", ".join(sorted(part.__abstractmethods__))  # type: ignore[union-attr]
                raise TypeError(f"{part.__name__} must define: {missing}.")
        if len(set(self.hyperprior_names)) < len(self.hyperprior):
            raise InputError("--hyperprior gives one hyperparameter two priors.")

    @classmethod
    def data_type(cls) -> type[Data]:
        """Return the class of its data, which is the `D` in `Model[D]`."""
        bases = (base for ancestor in cls.__mro__ for base in get_original_bases(ancestor))
        return next(kind for base in bases for kind in get_args(base) if isinstance(kind, type))

    def samplers(self) -> tuple[Sampler, ...]:
        """Return its samplers, the default first."""
        return ("gibbs", "nuts") if self.kernel else ("nuts",)

    @property
    def hyperprior_names(self) -> list[str]:
        """The hyperparameters that `--hyperprior` names, as the user wrote them."""
        return [named_prior(text)[0] for text in self.hyperprior]

    def priors(self, data: D) -> Priors:
        """Return each hyperparameter's prior or value, with `--hyperprior` applied."""
        records = self.hyperparameters(data)
        priors = Priors(
            (name, record.default_prior)
            for name, record in records.items()
            if record.default is not None
        )
        for written, prior in map(named_prior, self.hyperprior):
            name = hyperparameter_named(written, priors)
            if name in self.changed_options():
                raise InputError(f"{flag(name)} fixes what --hyperprior would learn; give one.")
            priors[name] = records[name].accepted(name, prior)
        return priors

    def learned_draws(self, data: D, posterior: xr.Dataset, *names: str) -> xr.Dataset:
        """Return draws of those of these hyperparameters that are learned.

        One whose prior has no mean or sd is given as its log, under the name `log_NAME`.
        """
        draws = posterior[[]]
        for name, prior in self.priors(data).learned.items():
            if name in names and prior.has_moments:
                draws[name] = posterior[name]
            elif name in names:
                draws[f"log_{name}"] = np.log(posterior[name])
        return draws

    def kernel_for(self, data: D, priors: Priors | None = None) -> Kernel[Any, Any]:
        """Return its kernel on these data, under its own priors unless others are given."""
        if self.kernel is None:
            raise InputError(f"{self.info.name} has no gibbs sampler.")
        return self.kernel(self, data, self.priors(data) if priors is None else priors)

    def oracle_for(self, data: D) -> Oracle[Any, Any]:
        """Return its oracle on these data, or raise `NoExactAnswer` if it has none."""
        if self.oracle is None:
            raise NoExactAnswer(
                f"{self.info.name} has no oracle. `zoo calibrate` tests its samplers."
            )
        return self.oracle(self, data)

    def prepare(self, source: Any = None) -> D:
        """Read data, and tell the user what was dropped or assumed.

        Parameters
        ----------
        source
            A path, a data set's name, a DataFrame or an array; None for the model's example.
            Data that are prepared already are returned as they are.
        """
        if isinstance(source, self.data_type()):
            return source  # type: ignore[return-value]
        if source is None and (source := self.info.default_data) is None:
            raise InputError(f"{self.info.name} has no example of its own, so give it data.")
        with datasets.watching() as inputs:
            data = self.read(datasets.resolve(source))
        name = Path(source).name if isinstance(source, str | os.PathLike) else data.source
        notes = tuple(map(as_saved, announced(data).notes))
        return replace(data, notes=notes, source=legible(name), inputs=tuple(inputs))

    def build(self, source: Any = None, **hyperparameters: Any) -> pm.Model:
        """Add the model to the open `pm.Model`, or to a new one, and return that.

        Parameters
        ----------
        source
            The data, as `prepare` takes them.
        **hyperparameters
            Each replaces that hyperparameter with a number, an array or any PyMC expression.
        """
        return declaration.build(self, self.search(self.prepare(source)), hyperparameters)

    def _repr_html_(self) -> str:
        changed = ", ".join(f"{name}={value!r}" for name, value in self.changed_options().items())
        texts = f"{self.info.name}({changed})", self.info.summary, self.info.story
        page = (
            '<div class="tex2jax_ignore mathjax_ignore"><p><b>{}</b><br>{}</p><pre>{}</pre></div>'
        )
        return page.format(*map(html.escape, texts))
