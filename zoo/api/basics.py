"""Questions that need no sampling run."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from zoo.api.arguments import ModelOrName, as_model
from zoo.contract import State
from zoo.errors import InputError
from zoo.inference.settings import Settings
from zoo.results.answer import ExactAnswer
from zoo.results.fit import Fit
from zoo.storage import saved_fit
from zoo.storage.checkpoints import beside

_MOST_SIMULATED = 1_000_000
_log = logging.getLogger("zoo")


class Simulation(NamedTuple):
    """Data from the prior, and the truth behind them.

    Attributes
    ----------
    data
        They can be passed to `zoo.fit` as they are.
    truth
        The value of each quantity in the prior draw that made the data.
    variables
        That draw's free variables, named as in the graph.
    """

    data: Any
    truth: xr.Dataset
    variables: State


def exact(model: ModelOrName, data: Any = None) -> ExactAnswer:
    """Compute the exact posterior, without sampling.

    Parameters
    ----------
    model, data
        As for `zoo.fit`.

    Raises
    ------
    NoExactAnswer
        If the data are beyond the model's oracle.
    """
    model = as_model(model)
    data = model.search(model.prepare(data))
    return ExactAnswer(model, data, model.oracle_for(data).exact())


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that this or any earlier release saved.

    Raises
    ------
    InputError
        If the file is missing or damaged, or is the checkpoint of an unfinished fit.
    """
    path = Path(path).expanduser()
    saved = saved_fit.read(path)
    if "posterior" not in saved.idata:
        raise InputError(f"{path} is the checkpoint of an unfinished fit: run `zoo resume {path}`.")
    if saved_fit.extension_of(saved.idata):
        _log.warning(f"`zoo resume {path}` would finish a longer run of this.")
    if beside(path).is_file():
        _log.warning(f"`zoo resume {path}` would finish a later, interrupted fit.")
    return Fit(*saved, path=path.absolute())


def step(model: Any = None, *, thin: int = 1) -> Any:
    """Return a step method for your own `pm.sample`.

    It runs the zoo model's kernel on the assignments, and NUTS on the other continuous variables.

    Parameters
    ----------
    model
        A `pm.Model` to which `Model.build` has added; by default the open one.
    thin
        How many sweeps to make for each draw.
    """
    import pymc as pm

    from zoo.inference.step import GibbsStep

    return GibbsStep(model=pm.modelcontext(model).root, thin=Settings(thin=thin).thin or 1)


def simulate(
    model: ModelOrName, like: Any = None, *, size: int | None = None, seed: int | None = None
) -> Simulation:
    """Draw data from the prior.

    Parameters
    ----------
    model
        As for `zoo.fit`.
    like
        Data whose shape and labels the result has; by default the model's example.
    size
        How many rows, documents or sentences; by default as many as `like` has.
    seed
        The seed of the random numbers.
    """
    model = as_model(model)
    if size is not None and not 1 <= size <= _MOST_SIMULATED:
        raise InputError(f"--size must be between 1 and {_MOST_SIMULATED:,}.")
    rng = np.random.default_rng(Settings(seed=seed).seed)
    model, like = model.calibration_design(model.search(model.prepare(like)), full_size=True)
    from zoo.inference.graph import Graph
    from zoo.inference.simulation import drawn_from_prior, quantities_of

    drawn = drawn_from_prior(Graph(model, like.resized(size) if size else like), rng)
    truth = quantities_of(Graph(model, drawn.data), drawn.recorded([drawn.variables], rng))
    data = replace(drawn.data, inputs=like.inputs)
    return Simulation(data, truth.isel(chain=0, draw=0, drop=True), drawn.variables)
