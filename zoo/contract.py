"""What a model is: four members, and the protocols by which it may offer more.

With `info`, `read`, `declare` and `quantities` a model is listed, sampled by PyMC, diagnosed,
simulated, calibrated, saved and reported. Its PyMC graph is its definition: simulation, the log
likelihood, the log prior, the size of a fit and the priors that a kernel uses all come from there.
"""

from __future__ import annotations

import html
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from types import MappingProxyType, get_original_bases
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Protocol,
    Self,
    get_args,
    runtime_checkable,
)

import numpy as np

from zoo import datasets
from zoo.errors import InputError, legible, unknown
from zoo.findings import Averages, Concern, Evidence, Exact, Score, Table
from zoo.options import Options, Repeated, flag, option
from zoo.priors import Prior, Priors, named_prior
from zoo.runtime.notes import as_saved

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm
    import xarray as xr
    from matplotlib.figure import Figure

    from zoo.runtime.team import Team

type Sampler = Literal["gibbs", "nuts"]
type State = dict[str, np.ndarray]
type Plots = dict[str, Callable[[], Figure]]
type Fitter = Callable[[Model[Any], Any], xr.DataTree]


@dataclass(frozen=True, kw_only=True)
class Info:
    name: str
    summary: str
    story: str
    """The generative story, in lines of at most 76 characters."""
    default_data: str
    oracle: str = "There is none."
    """How the exact answer is found, and up to what size."""
    tags: tuple[str, ...] = ()
    references: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class Data(ABC):
    """Validated, labelled data. A saved fit holds it whole, and needs no other file."""

    notes: tuple[str, ...] = ()
    """What the reader dropped or assumed."""
    source: str = ""
    """The name of the file or data set, without its folder."""
    inputs: tuple[Path, ...] = ()
    """The files and folders that were read, so that no output replaces one. They are not saved."""

    @abstractmethod
    def describe(self) -> str:
        """Return one sentence on the size of the data and how it was read."""

    @abstractmethod
    def to_text(self) -> str:
        """Return the data as a file that the model reads back; `zoo simulate` prints it."""

    @abstractmethod
    def to_dataset(self) -> xr.Dataset:
        """Return everything but the notes. Users' labels are values, never names of variables."""

    @classmethod
    @abstractmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self: ...

    @abstractmethod
    def resized(self, size: int) -> Self:
        """Return data of this shape with that many rows, documents or sentences, to simulate."""

    def reduced(self) -> Self:
        """Return a part that is small enough to be simulated and fitted hundreds of times."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields alone, since what is cached beside them can be far larger."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def same_observations(self, other: Self) -> bool:
        """Say whether scores on the two can be compared."""
        return self.to_dataset().equals(other.to_dataset())

    def same_data(self, other: Self) -> bool:
        """Say whether the two are one data set, so that a fit of one may replace the other's."""
        return self.same_observations(other)


def announced[Read](read: Read) -> Read:
    """Tell the user a reader's notes."""
    for note in read.notes:  # type: ignore[attr-defined]
        logging.getLogger("zoo").warning(legible(note))
    return read


class Hyperparameters(Protocol):
    """How a declaration asks for a hyperparameter."""

    def __call__(
        self,
        name: str,
        dims: str | tuple[str, ...] = (),
        positive: bool = True,
        default: Callable[[], Any] | None = None,
    ) -> Any:
        """Return a tensor: the user's expression, the fixed value, or a new variable with `dims`.

        An expression or a value keeps its own shape, so the declaration broadcasts it. `default`
        declares one whose prior `--hyperprior` cannot write, such as a Dirichlet.
        """


@dataclass(frozen=True, eq=False)
class Summary[M, D]:
    """What a model makes of a fit. Every method is optional."""

    model: M
    data: D
    idata: xr.DataTree

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """Return groups to add to the fit or replace in it. This runs once, after sampling.

        Whatever is slow or random belongs here. `states` are the kernel's, one for each chain.
        A group `predictive_checks` is what `fit_ok` is judged by: see `checks/predictive.py`.
        """
        return {}

    def answer(self) -> str:
        """Return the answer to the model's question, in a sentence or two under the verdict."""
        return ""

    def facts(self) -> dict[str, Any]:
        """Return single values that belong beside the answer, as top-level keys of the JSON."""
        return {}

    def has_independent_draws(self) -> bool:
        """Say whether the draws came from a closed form, so that their ESS is known."""
        return False

    def refit(self) -> M | None:
        """Return a model to fit in this one's place, if a default of this one proved too small."""
        return None

    def tables(self) -> list[Table]:
        """Return what the fit tells a user beyond the quantities, the main answer first."""
        return []

    def concerns(self) -> list[Concern]:
        return []

    def plots(self) -> Plots:
        """Return the model's own pictures, by name; each is drawn only when called."""
        return {}

    def exports(self) -> dict[str, pd.DataFrame | str]:
        """Return files for `zoo export` to write beside the tables, by file name."""
        return {}

    def averages(self) -> Averages | None:
        return None

    def evidence(self) -> Evidence | None:
        """Return an estimate from the fit, which is shown when the oracle is not quick."""
        return None

    def draws(self, count: int, rng: np.random.Generator) -> State:
        """Return that many joint draws of the free variables, when the posterior lacks some."""
        raise NotImplementedError

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Return the posterior predictive. `new` is what `read` takes, None, or other text.

        `attrs["note"]` says what the figures are; other `attrs` are figures for the whole.
        """
        raise InputError("This model has no predictor. Use pm.sample_posterior_predictive.")


@dataclass(frozen=True, kw_only=True)
class Model[D: Data](Options, ABC):
    """A frozen dataclass of options, holding neither data nor draws.

    Listing models and exact answers do not import PyMC, so `declare` imports it when it runs.
    """

    info: ClassVar[Info]
    summary: ClassVar[Callable[..., Summary[Any, Any]]] = Summary
    changes_observations: ClassVar[tuple[str, ...]] = ()
    """Options under which the same data count as different events, so scores don't compare."""
    monitors: ClassVar[tuple[str, ...]] = ()
    """Quantities that only watch the sampler and answer nothing, so a prior may move them."""
    improper: ClassVar[tuple[str, ...]] = ()
    """Hyperparameters whose posterior can be proper under an improper prior."""
    probabilities: ClassVar[tuple[str, ...]] = ()
    """Hyperparameters that lie between 0 and 1. These, and no others, take a beta prior."""

    hyperprior: Repeated[str] = option(
        (),
        "Learn a hyperparameter under this prior, such as alpha=gamma(2, 0.1).",
        metavar="NAME=PRIOR",
        repeatable=True,
    )

    @abstractmethod
    def read(self, source: Any) -> D:
        """Read a `Path` or an object in memory, raising `InputError` if it will not do."""

    @abstractmethod
    def declare(self, data: D, hyper: Hyperparameters) -> None:
        """Add the model's variables, with named dimensions, to the open `pm.Model`."""

    @abstractmethod
    def quantities(self, data: D, idata: xr.DataTree) -> xr.Dataset:
        """Return draws of what is diagnosed; none may depend on the labels of components."""

    def hyperparameters(self, data: D) -> Mapping[str, Prior | float | np.ndarray]:
        """Return each hyperparameter's default prior, or its value. Each is named as its option."""
        return {}

    def with_observations(self, like: D, drawn: State) -> D | None:
        """Return `like` with draws of the observed variables, or None to have them redrawn.

        By default each observed variable is named after the field of the data that it holds.
        """
        return replace(like, **drawn)  # type: ignore[arg-type]

    # What follows is derived from the above.

    def __post_init__(self) -> None:
        super().__post_init__()
        names = self.hyperprior_names
        if len(set(names)) < len(names):
            raise InputError("--hyperprior gives one hyperparameter two priors.")

    @property
    def is_sharded(self) -> bool:
        """Whether the kernel is `Sharded`, so that one fit takes all the workers."""
        return False

    @property
    def hyperprior_names(self) -> list[str]:
        return [named_prior(text)[0] for text in self.hyperprior]

    def learned(self, data: D, posterior: xr.Dataset, *names: str) -> xr.Dataset:
        """Return draws of these hyperparameters where learned, as logs if they have no moments."""
        found = posterior[[]]
        for name, prior in self.priors(data).items():
            if name in names and isinstance(prior, Prior):
                draws = posterior[name]
                found.update({name: draws} if prior.has_moments else {f"log_{name}": np.log(draws)})
        return found

    @classmethod
    def data_type(cls) -> type[Data]:
        bases = (base for each in cls.__mro__ for base in get_original_bases(each))
        return next(kind for base in bases for kind in get_args(base) if isinstance(kind, type))

    @classmethod
    def samplers(cls) -> tuple[Sampler, ...]:
        """Return the samplers, the default first."""
        return ("gibbs", "nuts") if issubclass(cls, HasKernel) else ("nuts",)

    def priors(self, data: D) -> Priors:
        """Return each hyperparameter's prior or value, with `--hyperprior` applied."""
        found = dict(self.hyperparameters(data))
        defaults = {field.name: field.default for field in fields(self)}
        for written, prior in map(named_prior, self.hyperprior):
            name = hyperparameter_named(written, found)
            if name in defaults and getattr(self, name) != defaults[name]:
                raise InputError(f"{flag(name)} fixes what --hyperprior would learn; give one.")
            if not prior.is_proper and name not in self.improper:
                raise InputError(f"The textbook hyperprior gives {name} no proper posterior here.")
            if (prior.family == "beta") != (name in self.probabilities):
                needs = "is not a probability, so its prior cannot be"
                needs = "is a probability, so its prior is" if name in self.probabilities else needs
                raise InputError(f"{name} {needs} beta(A, B).")
            found[name] = prior
        return {k: v if isinstance(v, Prior) else np.asarray(v, float) for k, v in found.items()}

    def prepare(self, source: Any = None) -> D:
        """Read a path, DataFrame, array or data set's name; the default data set if None."""
        if isinstance(source, self.data_type()):
            return source  # type: ignore[return-value]
        source = self.info.default_data if source is None else source
        with datasets.watching() as inputs:
            data = self.read(datasets.resolve(source))
        name = Path(source).name if isinstance(source, str | os.PathLike) else data.source
        notes = tuple(map(as_saved, announced(data).notes))
        return replace(data, notes=notes, source=legible(name), inputs=tuple(inputs))

    def build(self, source: Any = None, **hyperparameters: Any) -> pm.Model:
        """Add the model to the open `pm.Model`, or to a new one, and return that.

        A keyword replaces that hyperparameter with a number, an array or any PyMC expression.
        """
        from zoo.distributions.declaration import build

        return build(self, staged(self, self.prepare(source)), hyperparameters)

    def _repr_html_(self) -> str:
        changed = [
            f"{f.name}={v!r}" for f in fields(self) if (v := getattr(self, f.name)) != f.default
        ]
        texts = f"{self.info.name}({', '.join(changed)})", self.info.summary, self.info.story
        page = (
            '<div class="tex2jax_ignore mathjax_ignore"><p><b>{}</b><br>{}</p><pre>{}</pre></div>'
        )
        return page.format(*map(html.escape, texts))


def hyperparameter_named(written: str, known: Mapping[str, Any]) -> str:
    """Return the name that is meant: the stories call `prior_kappa` just `kappa`."""
    for name in (written, f"prior_{written}"):
        if name in known:
            return name
    if not known:
        raise InputError(f"This model has no hyperparameters, so {written!r} is none of them.")
    raise unknown("hyperparameter", written, known)


class Schedule(NamedTuple):
    """A chain runs `tune + draws * thin` sweeps."""

    tune: int = 1000
    draws: int = 1000
    thin: int = 1
    chains: int = 4

    @property
    def sweeps(self) -> int:
        return self.tune + self.draws * self.thin


class Kernel(ABC):
    """A Markov chain on plain arrays that leaves the declared posterior invariant.

    A kernel is picklable and never changes. All that does is in the state, a dict of numeric
    arrays that is updated in place, and all randomness comes from the generator passed in.

    It is made with each hyperparameter's prior or value, as the graph declares them. It updates
    those that came with a prior. The others it reads from the state, under their own names, at
    every call: they are fixed, or NUTS moves them between sweeps.
    """

    optional: tuple[str, ...] = ()
    """Free variables that a fit leaves out if they are large; `Summary.draws` then makes them."""
    record_dims: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    """The dimensions of the arrays that `record` returns, named as in the declaration."""
    threads: int = 1
    """How many cores one chain keeps busy."""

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

    @abstractmethod
    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        """Return the named free variables on their natural scales, inside their supports."""

    def record(self, state: State, rng: np.random.Generator) -> State:
        """Return small extras for the posterior, such as functions of the assignments.

        A fit calls this once for each draw it keeps, so running sums in the state belong here.
        """
        return {}


@runtime_checkable
class Collapsed(Protocol):
    """A kernel that integrates the declaration's parameters out, and holds assignments instead.

    NUTS then updates hyperparameters given the assignments. Under any other kernel it updates
    them given the kernel's draws of the parameters, by the graph's own density.
    """

    def statistics(self, state: State) -> State:
        """Return the assignments' sufficient statistics, whose shapes never change."""

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        """Return log p(data, assignments | hyperparameters) in PyTensor, up to a constant."""


@runtime_checkable
class Sharded(Protocol):
    """A kernel that leaves parts of the state with a team of workers while a chain advances."""

    @property
    def team(self) -> Team: ...

    def gather(self, state: State) -> None:
        """Make the state whole again."""


@runtime_checkable
class HasKernel(Protocol):
    def kernel(self, data: Any, priors: Priors) -> Kernel | None:
        """Return the Gibbs kernel, or None if these hyperparameters leave it nothing to do."""

    def learns(self) -> tuple[str, ...]:
        """Name the hyperparameters that the kernel can update, under a `CompiledPrior` or beta."""


class Case(NamedTuple):
    """A small problem on which every sampler, at its default length, must match the oracle."""

    name: str
    model: Model[Any]
    source: Any


@runtime_checkable
class HasOracle(Protocol):
    def exact(self, data: Any) -> Exact:
        """Return the exact posterior, or raise `NoExactAnswer` at once if it is out of reach."""

    def exact_is_quick(self, data: Any) -> bool:
        """Say whether `exact` takes about a second at most, and so is shown beside every fit."""

    @classmethod
    def cases(cls) -> list[Case]: ...


@runtime_checkable
class HasSchedule(Protocol):
    def schedule(self, data: Any, sampler: Sampler) -> Schedule:
        """Return the length at which a chain starts, or refuse a sampler that is hopeless here."""


@runtime_checkable
class HasScore(Protocol):
    def score(self, data: Any, rng: np.random.Generator, fit: Fitter) -> Score | None:
        """Return a score for `zoo compare`, or None for the oracle's evidence.

        Every setting gets the same `rng`, and so the same held-out data.
        """


@runtime_checkable
class HasSearch(Protocol):
    def search(self, data: Any, seed: int | None) -> Any:
        """Return the data with the structure that the declaration needs, such as a grammar.

        Data that have been searched already are returned as they are.
        """


@runtime_checkable
class HasDesign(Protocol):
    def calibration_design(self, data: Any, full_size: bool) -> tuple[Model[Any], Any]:
        """Return the model and data to simulate and calibrate, where `Data.reduced` will not do."""


@runtime_checkable
class HasUpgrade(Protocol):
    @staticmethod
    def upgrade(idata: xr.DataTree, options: dict[str, Any], format: int) -> None:
        """Bring a fit that was saved in an earlier format, and its options, up to date in place."""


def staged[D](model: Model[Any], data: D, seed: int | None = 0) -> D:
    """Run the stage between reading and sampling, for a model that has one."""
    return model.search(data, seed) if isinstance(model, HasSearch) else data
