"""What a model is: a declaration, samplers for it, and an oracle, which must all agree."""

from __future__ import annotations

import html
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from zoo.data import datasets
from zoo.errors import NoExactAnswer
from zoo.options import Options

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pymc as pm
    import xarray as xr
    from matplotlib.figure import Figure

type Sampler = Literal["gibbs", "nuts"]
type State = dict[str, np.ndarray]
type Plots = dict[str, Callable[[], Figure]]
type Probes = dict[str, Any]
"""Single numbers, by name."""
type Fitter = Callable[[Model[Any], Any], xr.DataTree]


@dataclass(frozen=True, kw_only=True)
class Info:
    name: str
    summary: str
    story: str
    """The generative story, in lines of at most 76 characters."""
    oracle: str
    """How the exact answer is found, and up to what size."""
    tags: tuple[str, ...]
    references: tuple[str, ...]
    default_data: str
    samplers: tuple[Sampler, ...] = ("gibbs", "nuts")
    """The first is the default."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Data(ABC):
    """Validated, labelled data. A saved fit holds it whole, and needs no other file."""

    notes: tuple[str, ...] = ()
    """What the reader dropped or assumed."""
    source: str = ""
    """The name of the file or data set, without its folder."""

    @abstractmethod
    def describe(self) -> str:
        """One sentence on the size of the data and how it was read."""

    @abstractmethod
    def to_text(self) -> str:
        """The data as a file that the model reads back; `zoo simulate` prints it."""

    @abstractmethod
    def to_dataset(self) -> xr.Dataset:
        """Everything but the notes. Users' labels are values, never names of variables."""

    @classmethod
    @abstractmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self: ...

    def same_observations(self, other: Self) -> bool:
        """Whether scores on the two can be compared."""
        return self.to_dataset().equals(other.to_dataset())


def announced[Read](read: Read) -> Read:
    """Tell the user a reader's notes."""
    for note in read.notes:  # type: ignore[attr-defined]
        logging.getLogger("zoo").warning(note)
    return read


@dataclass(frozen=True)
class Evidence:
    """A log marginal likelihood, with its standard or numerical error."""

    value: float
    se: float
    method: str
    of: str = "the ordered data"


@dataclass(frozen=True)
class Score:
    """What `zoo compare` ranks one setting by."""

    value: float
    se: float
    method: str
    measure: str = "log evidence"
    higher_is_better: bool = True
    converged: bool | None = None
    """Of the fit behind the score, if there was one; `zoo.compare` fills it in."""


@dataclass(frozen=True, eq=False)
class Table:
    """A finding. It is printed under its title, and is `key` in JSON and `key.csv` in an export.

    A named index is shown as the first column. A cell may hold an `Evidence`.
    """

    key: str
    title: str
    frame: pd.DataFrame
    note: str = ""
    rows_shown: int = 12
    """In a terminal; with 0 the table is for JSON, exports and plots."""
    headings: Mapping[Any, str] | None = None
    """With these, a report folds the rows away under one heading for each value of the index."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Exact:
    """Posterior means and sds, with the names, dimensions and labels of the quantities."""

    mean: xr.Dataset
    sd: xr.Dataset
    evidence: Evidence | None
    method: str
    error: float = 0.0
    """The estimated numerical error of the means and sds, as a share of each sd."""
    tables: tuple[Table, ...] = ()


class Averages(NamedTuple):
    """Estimates of quantities too numerous for their draws to be kept."""

    mean: xr.Dataset
    sd: xr.Dataset
    mcse: xr.Dataset


class Concern(NamedTuple):
    """A model's own addition to the verdict; the message says what to do about it."""

    message: str
    fails: bool


class Schedule(NamedTuple):
    """A Gibbs chain runs `tune + draws * thin` sweeps."""

    tune: int = 1000
    draws: int = 1000
    thin: int = 1

    @property
    def sweeps(self) -> int:
        return self.tune + self.draws * self.thin


class Simulation[D: Data](NamedTuple):
    data: D
    truth: xr.Dataset
    """The value of each quantity in the prior draw that made the data."""
    variables: State
    """That draw's free variables, named as in the declaration."""


class Case(NamedTuple):
    """A small problem on which every sampler, at its default length, must match the oracle."""

    name: str
    model: Model[Any]
    source: Any


class Kernel(ABC):
    """A Markov chain on plain arrays that leaves the declared posterior invariant.

    A kernel is picklable and never changes. All that does is in the state, a dict of numeric
    arrays that is updated in place, and all randomness comes from the generator passed in.
    """

    untraced: tuple[str, ...] = ()
    """Free variables that a fit neither draws nor stores, being too large to keep."""
    threads: int = 1
    """How many cores one chain keeps busy."""

    @abstractmethod
    def start(self, rng: np.random.Generator, chain: int) -> State:
        """A starting state, dispersed from those of the other chains."""

    @abstractmethod
    def start_at(self, variables: State, rng: np.random.Generator) -> State:
        """A state drawn given these free variables and the data, for the joint test."""

    @abstractmethod
    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        """Advance the chain. How sweeps are split between calls must not change the result."""

    @abstractmethod
    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        """The named free variables, on PyMC's unconstrained scale, where nothing underflows."""

    def record(self, state: State, rng: np.random.Generator) -> State:
        """Small extras for the posterior, such as functions of the assignments.

        A fit calls this once for each draw it keeps, so running sums in the state belong here.
        """
        return {}


@dataclass(frozen=True, eq=False)
class Draws:
    """What a sampler hands to `Model.complete`."""

    posterior: xr.Dataset
    """Traced variables, deterministics and the kernel's records, by chain and draw."""
    states: list[State] = field(default_factory=list)
    """Each Gibbs chain's last state; empty after NUTS."""


@dataclass(frozen=True, kw_only=True)
class Model[D: Data](Options, ABC):
    """A frozen dataclass of options, holding neither data nor draws.

    Only `declare` may import PyMC, and does so inside the method.
    """

    info: ClassVar[Info]
    data_type: ClassVar[type[Data]]
    record_dims: ClassVar[Mapping[str, tuple[str, ...]]] = MappingProxyType({})
    """The dimensions of the arrays that the kernel records, named as in the declaration."""
    changes_observations: ClassVar[tuple[str, ...]] = ()
    """Options under which the same data count as different events, so scores don't compare."""

    def prepare(self, source: Any = None) -> D:
        """A path, DataFrame, array or data set's name to data; the default data set if None."""
        if isinstance(source, self.data_type):
            return source  # type: ignore[return-value]
        source = self.info.default_data if source is None else source
        data = self.read(datasets.resolve(source))
        if isinstance(source, str | os.PathLike):
            data = replace(data, source=Path(source).name)
        return announced(data)

    def build(self, source: Any = None) -> pm.Model:
        """The PyMC model, to inspect, sample or extend."""
        data = self.prepare(source)
        built = self.declare(data)
        # Lets `zoo.step` find the kernel, and tell the declaration from a user's additions.
        built.zoo_origin = (self, data, (*built.basic_RVs, *built.potentials))
        return built

    def _repr_html_(self) -> str:
        changed = [
            f"{f.name}={v!r}" for f in fields(self) if (v := getattr(self, f.name)) != f.default
        ]
        texts = f"{self.info.name}({', '.join(changed)})", self.info.summary, self.info.story
        page = (
            '<div class="tex2jax_ignore mathjax_ignore"><p><b>{}</b><br>{}</p><pre>{}</pre></div>'
        )
        return page.format(*map(html.escape, texts))

    @abstractmethod
    def read(self, source: Any) -> D:
        """Read a `Path` or an object in memory, raising `InputError` if it will not do."""

    @abstractmethod
    def declare(self, data: D) -> pm.Model:
        """The definition: normalised, with named dimensions and no discrete latents."""

    def kernel(self, data: D) -> Kernel:
        """The Gibbs kernel, for a model that lists that sampler."""
        raise NotImplementedError

    def schedule(self, data: D, sampler: Sampler) -> Schedule:
        """The default length of a chain. Raises `InputError` if the sampler is hopeless here."""
        return Schedule()

    @abstractmethod
    def chain_bytes(self, data: D, sampler: Sampler, draws: int) -> int:
        """The memory that one chain's draws will take, so that too much is refused in advance."""

    def complete(self, data: D, draws: Draws, rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """Groups to add to the fit's `idata` or replace in it, such as `log_likelihood`.

        Anything slow or random that the methods below need is worked out here, once.
        """
        return {}

    @abstractmethod
    def quantities(self, data: D, idata: xr.DataTree) -> xr.Dataset:
        """Draws of what is diagnosed and checked; none depends on the labels of components."""

    def averages(self, data: D, idata: xr.DataTree) -> Averages | None:
        return None

    def concerns(self, data: D, idata: xr.DataTree) -> list[Concern]:
        return []

    def findings(self, data: D, idata: xr.DataTree) -> list[Table]:
        """What the fit tells a user beyond the quantities."""
        return []

    def plots(self, data: D, idata: xr.DataTree) -> Plots:
        """The model's own pictures, by name; each is drawn only when called."""
        return {}

    def exports(self, data: D, idata: xr.DataTree) -> dict[str, pd.DataFrame | str]:
        """Files for `zoo export` to write beside the findings, by file name."""
        return {}

    def evidence(self, data: D, idata: xr.DataTree) -> Evidence | None:
        """An estimate from the fit, used when the oracle is not quick."""
        return None

    @abstractmethod
    def exact(self, data: D) -> Exact:
        """The oracle. Raises `NoExactAnswer` at once if the problem is beyond it."""

    @abstractmethod
    def exact_is_quick(self, data: D) -> bool:
        """Whether `exact` takes about a second at most, and so is shown beside every fit."""

    def score(self, data: D, rng: np.random.Generator, fit: Fitter) -> Score:
        """For `zoo compare`. Every setting gets the same `rng`, and so the same held-out data."""
        evidence = self.exact(data).evidence
        if evidence is None:
            raise NoExactAnswer("An improper prior has no evidence, so it cannot be compared.")
        return Score(evidence.value, evidence.se, evidence.method)

    @abstractmethod
    def simulate(self, like: D, rng: np.random.Generator, size: int | None) -> Simulation[D]:
        """Prior data shaped like `like`, or with `size` rows, documents or sentences."""

    def design(self, data: D, full_size: bool) -> tuple[Model[D], D]:
        """What to calibrate on: data like these, cut down to a quick size unless `full_size`."""
        return self, data

    @abstractmethod
    def probes(self, data: D, variables: State, rng: np.random.Generator) -> Probes:
        """For calibration: a few label-free quantities of one draw, and its log likelihood."""

    @abstractmethod
    def predict(
        self, data: D, idata: xr.DataTree, new: Any, rng: np.random.Generator
    ) -> pd.DataFrame:
        """The posterior predictive. `new` is what `read` takes, None, or text naming no file.

        `attrs["note"]` says what the figures are; other `attrs` are figures for the whole.
        """

    @classmethod
    @abstractmethod
    def cases(cls) -> list[Case]: ...
