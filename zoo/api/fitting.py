"""Fitting, with checkpoints, and carrying on from them."""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from zoo.api.arguments import ModelOrName, as_model, as_settings
from zoo.contract import Model
from zoo.errors import InputError
from zoo.inference.chains import Chain
from zoo.inference.settings import Settings
from zoo.results import storage
from zoo.results.checkpoints import Checkpoints
from zoo.results.files import check_writable
from zoo.results.fit import Fit
from zoo.support import tasks

_log = logging.getLogger("zoo")


class NotSaved(InputError):
    """The fit was made but could not be written; it is not lost."""

    def __init__(self, error: InputError, fit: Fit):
        super().__init__(*error.args)
        self.fit = fit


def sample(
    model: Model[Any],
    data: Any,
    settings: Settings,
    out: Path | None = None,
    chains: list[Chain] | None = None,
    shorter: xr.DataTree | None = None,
) -> Fit:
    """One run, to the length that the settings give.

    `out` gets what an interruption leaves, which never costs it the `shorter` finished fit.
    """
    settings = settings.settled(model, data)
    from zoo.inference import assembly, gibbs, nuts

    if settings.sampler == "nuts":
        try:
            idata = assembly.from_nuts(model, data, settings.seed, nuts.run(model, data, settings))
        except nuts.Stopped as stop:
            if out and shorter is None and (kept := nuts.rectangle(stop.chains)):
                idata = assembly.from_nuts(model, data, settings.seed, kept)
                Fit(model, data, settings, storage.stamped(idata, model, data, settings)).save(out)
                _log.warning(f"Saved the draws so far to {out}.")
            raise
        return Fit(model, data, settings, storage.stamped(idata, model, data, settings))

    chains = chains or [Chain.new(settings.seed, number) for number in range(settings.chains)]

    def checkpoint(chains: list[Chain]) -> xr.DataTree:
        if shorter is not None:
            return storage.with_extension(shorter, settings, chains)
        return storage.stamped(xr.DataTree(), model, data, settings, chains)

    with Checkpoints(out, checkpoint, chains) as checkpoints:
        chains = gibbs.run(model, data, settings, chains, checkpoints.offer if out else None)
        checkpoints.offer(lambda: chains)
        idata = assembly.from_gibbs(model, data, settings.seed, chains)
    return Fit(model, data, settings, storage.stamped(idata, model, data, settings, chains))


def _finished(first: Callable[[], Fit], out: Path | None) -> Fit:
    """Sample and save, for twice as long each time if that is asked for and needed."""
    began, run = time.monotonic(), first
    while True:
        start, result = time.monotonic(), run()
        model, data, settings = result.model, result.data, result.settings
        try:
            if out:
                result.save(out)
        except InputError as error:
            raise NotSaved(error, result) from None
        if not (settings.until_converged and result.diagnose().needs_more_draws):
            break
        longer = replace(settings, draws=2 * settings.schedule.draws)
        forecast = time.monotonic() - began + 2 * (time.monotonic() - start)
        if forecast > 60 * settings.max_minutes or not longer.fits(model, data):
            _log.warning("Stopped unconverged: more draws would pass --max-minutes or --max-size.")
            break
        run = partial(
            sample, model, data, longer, out, storage.chains_of(result.idata), result.idata
        )
    if not result.diagnose().converged:
        logging.getLogger("zoo.verdict").warning("%s", result.diagnose())
    return result


def fit(
    model: ModelOrName,
    data: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    **sampling: Any,
) -> Fit:
    """Sample the posterior, and warn if the chains have not converged.

    `out` is a file to checkpoint and save to, and `scheduler` a Dask address or `Client`. The other
    keywords are the command's sampling flags: `sampler`, `chains`, `cores`, `tune`, `draws`,
    `thin`, `seed`, `max_size`, `until_converged` and `max_minutes`.
    """
    model, settings = as_model(model), as_settings(sampling)
    path = None if out is None else check_writable(out, data)
    with tasks.placed(settings.cores, scheduler):
        return _finished(partial(sample, model, model.prepare(data), settings, path), path)


def resume(path: str | os.PathLike[str], *, scheduler: Any = None, **sampling: Any) -> Fit:
    """Finish an interrupted Gibbs fit in place, or extend one to `draws` a chain in all.

    It also takes `cores`, `max_size`, `until_converged` and `max_minutes`.
    """
    if fixed := as_settings(sampling) and sampling.keys() - set(Settings.RESUMABLE):
        raise InputError(f"A resumed fit keeps its {', '.join(sorted(fixed))}.")
    model, data, saved, idata = storage.read(out := Path(path).expanduser())
    if saved.sampler != "gibbs":
        raise InputError("Only Gibbs chains can be resumed. Fit again, with more --draws.")
    finished = idata if "posterior" in idata else None
    points = [storage.extension_of(idata), (saved, storage.chains_of(idata))]
    for aim, chains in filter(None, points):  # the furthest that is not past the new length
        settings = replace(replace(aim, cores=None), **sampling)
        if (furthest := max(chain.sweeps for chain in chains)) <= settings.schedule.sweeps:
            break
    else:
        drawn = (furthest - saved.schedule.tune) // saved.schedule.thin
        raise InputError(f"--draws is the total for each chain, and one has {drawn:,} already.")
    if finished is not None and settings.draws == saved.draws and "until_converged" not in sampling:
        _log.warning("This fit is finished; a larger --draws would extend it.")
        return Fit(model, data, saved, idata)
    with tasks.placed(settings.cores, scheduler):
        return _finished(
            partial(sample, model, data, settings, check_writable(out), chains, finished), out
        )
