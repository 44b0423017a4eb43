"""Fitting: checkpoints, carrying on from them, and going on for longer where that would help."""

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
from zoo.contract import Model, staged
from zoo.errors import InputError
from zoo.inference.chains import Chain
from zoo.inference.settings import Settings
from zoo.results import storage
from zoo.results.checkpoints import Checkpoints, Destination, beside
from zoo.results.files import Output
from zoo.results.fit import Fit
from zoo.support import tasks

MAX_LENGTHENING = 16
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
    out: Destination | None = None,
    chains: list[Chain] | None = None,
    shorter: xr.DataTree | None = None,
) -> Fit:
    """Return one run, of the length that the settings give.

    `out` gets what an interruption leaves, which never costs it the `shorter` finished fit.
    """
    settings = settings.with_defaults(model, data)
    from zoo.inference import assembly, gibbs, nuts
    from zoo.inference.graph import Graph

    settings.refuse_if_too_large(graph := Graph(model, data))
    stamped = partial(storage.stamped, model=model, data=data, settings=settings)
    if settings.sampler == "nuts":
        try:
            idata = assembly.from_nuts(graph, settings.seed, nuts.run(graph, settings))
        except nuts.Stopped as stop:
            if out and shorter is None and (kept := nuts.rectangle(stop.chains)):
                path = out.checkpoint(stamped(assembly.from_nuts(graph, settings.seed, kept)))
                _log.warning(f"Saved the draws so far to {path}.")
            raise
        return Fit(model, data, settings, stamped(idata))

    def checkpoint(chains: list[Chain]) -> xr.DataTree:
        if shorter is not None:
            return storage.with_extension(shorter, settings, chains)
        return stamped(xr.DataTree(), chains=chains)

    chains = chains or [Chain.new(settings.seed, n) for n in range(settings.schedule.chains)]
    with Checkpoints(out, checkpoint, chains) as checkpoints:
        chains = gibbs.run(graph, settings, chains, checkpoints.offer if out else None)
        idata = assembly.from_gibbs(graph, settings.seed, chains)
    return Fit(model, data, settings, stamped(idata, chains=chains))


def _lengthened(fit: Fit, before: Fit | None, room: float) -> Settings | None:
    """Return the settings of a fresh run with more warm-up and thinning, if that would help.

    Starting afresh makes the result that of a run which was asked for at its length.
    """
    settings, diagnosis = fit.settings, fit.diagnose()
    times = int(
        min(
            diagnosis.lengthening(before.diagnose() if before else None), settings.lengthening, room
        )
    )
    if times < 2:
        return None
    longer = replace(settings, lengthening=settings.lengthening / times)
    if settings.sampler == "nuts":  # PyMC holds every iteration, so thinning would save nothing
        longer = replace(longer, draws=times * settings.schedule.draws)
        return replace(longer, tune=min(times, 2) * settings.schedule.tune)
    return replace(longer, tune=times * settings.schedule.tune, thin=times * settings.schedule.thin)


def _finished(first: Callable[[], Fit], out: Destination | None) -> Fit:
    """Sample and save, and again for longer while that is wanted, would help and is affordable."""
    began, run, before = time.monotonic(), first, None
    while True:
        start, result = time.monotonic(), run()
        model, data, settings = result.model, result.data, result.settings
        seconds_left = 60 * settings.max_minutes - (time.monotonic() - began)
        room = seconds_left / (time.monotonic() - start)
        memory = settings.max_size / (1e-9 * result.idata["posterior"].nbytes)
        if (larger := result.summarised.refit()) is not None:
            run = partial(sample, larger, data, settings, out)
            continue
        if longer := _lengthened(
            result, before, room if settings.sampler == "gibbs" else min(room, memory / 4)
        ):
            _log.warning(
                f"Not yet converged: starting again, for {longer.schedule.sweeps:,} sweeps."
            )
            run, before = partial(sample, model, data, longer, out), result
            continue
        try:
            if out:
                out.finish(result.idata)
        except InputError as error:
            raise NotSaved(error, result) from None
        if not (settings.until_converged and result.diagnose().needs_more_draws):
            break
        if min(room, memory) < 2:
            _log.warning("Stopped unconverged: more draws would pass --max-minutes or --max-size.")
            break
        longer, chains = (
            replace(settings, draws=2 * settings.schedule.draws),
            storage.chains_of(result.idata),
        )
        run = partial(sample, model, data, longer, out, chains, result.idata)
    if not result.diagnose().passes:
        logging.getLogger("zoo.verdict").warning("%s", result.diagnose())
    return result


def fit(
    model: ModelOrName,
    data: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    scheduler: Any = None,
    **sampling: Any,
) -> Fit:
    """Sample the posterior, and warn if the verdict is bad.

    `out` is a file to checkpoint and save to, and `scheduler` a Dask address or `Client`. The other
    keywords are the command's sampling flags: `sampler`, `chains`, `cores`, `tune`, `draws`,
    `thin`, `seed`, `max_size`, `until_converged` and `max_minutes`.
    """
    model, settings = as_model(model), as_settings(sampling)
    if settings.tune is settings.draws is settings.thin is None:
        settings = replace(settings, lengthening=MAX_LENGTHENING)
    with tasks.placed(settings.cores, scheduler):
        data, destination = model.prepare(data), None
        if out is not None:
            kind = storage.fit_of(model.info.name)
            destination = Destination(Output(Path(out), kind, overwrite, data.inputs))
        data = staged(model, data, settings.seed)
        return _finished(partial(sample, model, data, settings, destination), destination)


def resume(
    path: str | os.PathLike[str], *, overwrite: bool = False, scheduler: Any = None, **sampling: Any
) -> Fit:
    """Finish an interrupted Gibbs fit in place, or extend one to `draws` a chain in all.

    It also takes `cores`, `max_size`, `until_converged` and `max_minutes`.
    """
    if fixed := as_settings(sampling) and sampling.keys() - set(Settings.RESUMABLE):
        raise InputError(f"A resumed fit keeps its {', '.join(sorted(fixed))}.")
    out = Path(path).expanduser()
    source = beside(out) if beside(out).is_file() else out
    model, data, saved, idata = storage.read(source)
    if saved.sampler != "gibbs":
        raise InputError("Only Gibbs chains can be resumed. Fit again, with more --draws.")
    finished = idata if "posterior" in idata else None
    sampling |= {"lengthening": 1} if "draws" in sampling or finished is not None else {}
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
    output = Output(out, storage.fit_of(model.info.name), overwrite)
    destination = Destination(output, resumed=source == out)
    with tasks.placed(settings.cores, scheduler):
        run = partial(sample, model, data, settings, destination, chains, finished)
        return _finished(run, destination)
