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


class Simulation(NamedTuple):
    data: Any
    truth: xr.Dataset
    """The value of each quantity in the prior draw that made the data."""
    variables: State
    """That draw's free variables, named as in the declaration."""


def exact(model: ModelOrName, data: Any = None) -> ExactAnswer:
    """The exact posterior; raises `NoExactAnswer` if the data are beyond the oracle."""
    model = as_model(model)
    data = model.search(model.prepare(data))
    return ExactAnswer(model, data, model.oracle_for(data).exact())


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a saved fit."""
    model, data, settings, idata = saved_fit.read(path := Path(path).expanduser())
    fit = Fit(model, data, settings, idata, path.absolute())
    if "posterior" not in fit.idata:
        raise InputError(f"{path} is the checkpoint of an unfinished fit: run `zoo resume {path}`.")
    if saved_fit.extension_of(fit.idata):
        logging.getLogger("zoo").warning(f"`zoo resume {path}` would finish a longer run of this.")
    if beside(path).is_file():
        logging.getLogger("zoo").warning(
            f"`zoo resume {path}` would finish a later, interrupted fit."
        )
    return fit


def step(model: Any = None, *, thin: int = 1) -> Any:
    """Return a step for your own `pm.sample`, on a `pm.Model` to which `build` has added.

    It runs the model's kernel on the assignments, and NUTS on the other continuous variables.
    """
    import pymc as pm

    from zoo.inference.step import GibbsStep

    return GibbsStep(model=pm.modelcontext(model).root, thin=Settings(thin=thin).thin or 1)


def simulate(
    model: ModelOrName, like: Any = None, *, size: int | None = None, seed: int | None = None
) -> Simulation:
    """Data from the prior, shaped like `like` (the default data set), and the truth behind it."""
    model = as_model(model)
    if size is not None and not 1 <= size <= 1_000_000:
        raise InputError("--size must be between 1 and 1,000,000.")
    like, rng = model.search(model.prepare(like)), np.random.default_rng(Settings(seed=seed).seed)
    model, like = model.calibration_design(like, full_size=True)
    from zoo.inference.graph import Graph
    from zoo.inference.simulation import drawn_from_prior, quantities_of

    drawn = drawn_from_prior(Graph(model, like.resized(size) if size else like), rng)
    truth = quantities_of(Graph(model, drawn.data), drawn.recorded([drawn.variables], rng))
    data = replace(drawn.data, inputs=like.inputs)
    return Simulation(data, truth.isel(chain=0, draw=0, drop=True), drawn.variables)
