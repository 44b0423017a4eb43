"""Questions that need no sampling run."""

import logging
import os
from pathlib import Path
from typing import Any

import numpy as np

from zoo.api.arguments import ModelOrName, as_model
from zoo.contract import Simulation
from zoo.errors import InputError
from zoo.inference.settings import Settings
from zoo.results import storage
from zoo.results.answer import ExactAnswer
from zoo.results.fit import Fit


def exact(model: ModelOrName, data: Any = None) -> ExactAnswer:
    """The exact posterior; raises `NoExactAnswer` if the data are beyond the oracle."""
    model = as_model(model)
    data = model.prepare(data)
    return ExactAnswer(model, data, model.exact(data))


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a saved fit."""
    fit = Fit(*storage.read(Path(path).expanduser()))
    if "posterior" not in fit.idata:
        raise InputError(f"{path} is the checkpoint of an unfinished fit: run `zoo resume {path}`.")
    if storage.extension_of(fit.idata):
        logging.getLogger("zoo").warning(f"`zoo resume {path}` would finish a longer run of this.")
    return fit


def step(model: Any = None, *, thin: int = 1) -> Any:
    """The Gibbs kernel as a step for your own `pm.sample`, on a `pm.Model` from `build`."""
    from zoo.inference.step import gibbs_step

    return gibbs_step(model, Settings(thin=thin).thin or 1)


def simulate(
    model: ModelOrName, like: Any = None, *, size: int | None = None, seed: int | None = None
) -> Simulation[Any]:
    """Data from the prior, shaped like `like` (the default data set), and the truth behind it."""
    model = as_model(model)
    if size is not None and not 1 <= size <= 1_000_000:
        raise InputError("--size must be between 1 and 1,000,000.")
    return model.simulate(
        model.prepare(like), np.random.default_rng(Settings(seed=seed).seed), size
    )
