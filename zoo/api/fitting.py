"""Fitting, with checkpoints, and carrying on from them."""

import logging
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo import tasks
from zoo.api.arguments import ModelOrName, as_model, as_settings
from zoo.contract import Model
from zoo.errors import InputError
from zoo.inference.chains import Chain
from zoo.inference.settings import Settings
from zoo.results import storage
from zoo.results.checkpoints import Checkpoints
from zoo.results.files import check_writable
from zoo.results.fit import Fit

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
) -> Fit:
    """One run, to the length that the settings give; `out` gets what an interruption leaves."""
    settings = settings.settled(model, data)
    from zoo.inference import assembly, gibbs, nuts

    if settings.sampler == "nuts":
        try:
            idata = assembly.from_nuts(model, data, settings.seed, nuts.run(model, data, settings))
        except nuts.Stopped as stop:
            if out and (kept := nuts.rectangle(stop.chains)):
                idata = assembly.from_nuts(model, data, settings.seed, kept)
                Fit(model, data, settings, storage.stamped(idata, model, data, settings)).save(out)
                _log.warning(f"Saved the draws so far to {out}.")
            raise
        return Fit(model, data, settings, storage.stamped(idata, model, data, settings))

    chains = chains or [Chain.new(settings.seed, number) for number in range(settings.chains)]
    with Checkpoints(out, model, data, settings, chains) as checkpoints:
        chains = gibbs.run(model, data, settings, chains, checkpoints.offer if out else None)
        checkpoints.offer(lambda: chains)
        idata = assembly.from_gibbs(model, data, settings.seed, chains)
    return Fit(model, data, settings, storage.stamped(idata, model, data, settings, chains))


def _finished(
    model: Model[Any], data: Any, settings: Settings, out: Path | None, chains: list[Chain] | None
) -> Fit:
    """Sample, for twice as long each time if need be and if asked, then save and warn."""
    began = start = time.monotonic()
    result = sample(model, data, settings, out, chains)
    while settings.until_converged and result.diagnose().needs_more_draws:
        longer = replace(result.settings, draws=2 * result.settings.schedule.draws)
        forecast = time.monotonic() - began + 2 * (time.monotonic() - start)
        if forecast > 60 * settings.max_minutes or not longer.fits(model, data):
            _log.warning("Stopped unconverged: more draws would pass --max-minutes or --max-size.")
            break
        start = time.monotonic()
        result = sample(model, data, longer, out, storage.chains_of(result.idata))
    if not result.diagnose().converged:
        logging.getLogger("zoo.verdict").warning("%s", result.diagnose())
    try:
        if out:
            result.save(out)
    except InputError as error:
        raise NotSaved(error, result) from None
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
        return _finished(model, model.prepare(data), settings, path, None)


def resume(path: str | os.PathLike[str], *, scheduler: Any = None, **sampling: Any) -> Fit:
    """Finish an interrupted Gibbs fit in place, or extend one to `draws` a chain in all.

    It also takes `cores`, `max_size`, `until_converged` and `max_minutes`.
    """
    if fixed := as_settings(sampling) and sampling.keys() - set(Settings.RESUMABLE):
        raise InputError(f"A resumed fit keeps its {', '.join(sorted(fixed))}.")
    model, data, saved, idata = storage.read(out := Path(path).expanduser())
    if saved.sampler != "gibbs":
        raise InputError("Only Gibbs chains can be resumed. Fit again, with more --draws.")
    settings = replace(replace(saved, cores=None), **sampling)
    if settings.schedule.draws < saved.schedule.draws:
        raise InputError(f"--draws is the total for each chain, which is {saved.draws:,} already.")
    if "posterior" in idata and settings.draws == saved.draws and "until_converged" not in sampling:
        _log.warning("This fit is finished; a larger --draws would extend it.")
        return Fit(model, data, saved, idata)
    with tasks.placed(settings.cores, scheduler):
        return _finished(model, data, settings, check_writable(out), storage.chains_of(idata))
