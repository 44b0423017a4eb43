"""Fitting: checkpoints, carrying on from them, and going on for longer where that would help."""

import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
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
from zoo.results.fit import CUT_SHORT, Fit
from zoo.runtime import tasks
from zoo.storage import locks, saved_fit
from zoo.storage.checkpoints import Checkpoints, Destination, beside
from zoo.storage.files import Output
from zoo.storage.replacing import fit_of, unfinished_run

MAX_LENGTHENING = 16
_MINUTES_FOR_LENGTHENING = 10.0
_SHARE_FOR_FINISHING, _MOST_SECONDS_FOR_FINISHING = 0.2, 120.0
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
    *,
    deadline: float = math.inf,
) -> Fit:
    """Return one run, of the length that the settings give, or as much as the `deadline` allows.

    `out` gets what an interruption leaves, which never costs it the `shorter` finished fit.
    """
    settings = settings.with_defaults(model, data)
    from zoo.inference import assembly, gibbs, nuts
    from zoo.inference.graph import Graph

    settings.refuse_if_too_large(graph := Graph(model, data))
    stamped = partial(saved_fit.stamped, model=model, data=data, settings=settings)
    if settings.sampler == "nuts":
        try:
            drawn = nuts.run(graph, settings, deadline)
        except nuts.Stopped as stop:
            if out and shorter is None and (kept := nuts.rectangle(stop.chains)):
                idata = stamped(assembly.from_nuts(graph, settings.seed, kept))
                if path := out.last_checkpoint(idata):
                    _log.warning(f"Saved the draws so far to {path}.")
            raise
        idata = assembly.from_nuts(graph, settings.seed, drawn)
        _mark_if_cut_short(idata, settings, in_warm_up=nuts.is_warm_up(drawn[0]))
        return Fit(model, data, settings, stamped(idata))

    def checkpoint(chains: list[Chain]) -> xr.DataTree:
        if shorter is not None:
            return saved_fit.with_extension(shorter, settings, chains)
        return stamped(xr.DataTree(), chains=chains)

    chains = chains or [Chain.new(settings.seed, n) for n in range(settings.schedule.chains)]
    with Checkpoints(out, checkpoint, chains) as checkpoints:
        chains = gibbs.run(graph, settings, chains, checkpoints.offer if out else None, deadline)
        idata = assembly.from_gibbs(
            graph, settings.seed, gibbs.presentable(graph, settings, chains)
        )
    _mark_if_cut_short(idata, settings, in_warm_up=not any(chain.draws for chain in chains))
    return Fit(model, data, settings, stamped(idata, chains=chains))


def _mark_if_cut_short(idata: xr.DataTree, settings: Settings, *, in_warm_up: bool) -> None:
    sizes = idata["posterior"].sizes
    if in_warm_up:
        idata.attrs[CUT_SHORT] = "warm-up"
    elif (sizes["chain"], sizes["draw"]) != (settings.chains, settings.draws):
        idata.attrs[CUT_SHORT] = "draws"


def _deadline(max_minutes: float | None) -> float:
    """Return when sampling must stop, by `time.monotonic`, to leave time to sum up and save."""
    if max_minutes is None:
        return math.inf
    seconds = 60 * max_minutes
    finishing = min(_SHARE_FOR_FINISHING * seconds, _MOST_SECONDS_FOR_FINISHING)
    return time.monotonic() + seconds - finishing


def _sweeps_after_warm_up(fit: Fit) -> int:
    if fit.idata.attrs.get(CUT_SHORT) == "warm-up":
        return 0
    sizes = fit.idata["posterior"].sizes
    return sizes["chain"] * sizes["draw"] * fit.settings.schedule.thin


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


def _save(result: Fit, out: Destination | None) -> None:
    try:
        if out:
            out.finish(result.idata)
    except InputError as error:
        raise NotSaved(error, result) from None


def _finished(first: Callable[..., Fit], out: Destination | None, deadline: float) -> Fit:
    """Sample and save, and again for longer while that is wanted, would help and is affordable."""
    began, run = time.monotonic(), first
    before: Fit | None = None  # the last run that was found too short
    complete: Fit | None = None  # the last run of any kind
    while True:
        start, result = time.monotonic(), run(deadline=deadline)
        if CUT_SHORT in result.idata.attrs:
            if complete and _sweeps_after_warm_up(complete) > _sweeps_after_warm_up(result):
                _log.warning("--max-minutes cut the new run short, so this is the one before it.")
                result = complete
            _save(result, out)
            break
        model, data, settings, complete = result.model, result.data, result.settings, result
        end = min(deadline, began + 60 * (settings.max_minutes or _MINUTES_FOR_LENGTHENING))
        room = (end - time.monotonic()) / (time.monotonic() - start)
        memory = settings.max_size / (1e-9 * result.idata["posterior"].nbytes)
        if time.monotonic() < deadline and (larger := result.summarised.refit()) is not None:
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
        _save(result, out)
        if not (settings.until_converged and result.diagnose().needs_more_draws):
            break
        if min(room, memory) < 2:
            _log.warning("Stopped unconverged: more draws would pass --max-minutes or --max-size.")
            break
        longer, chains = (
            replace(settings, draws=2 * settings.schedule.draws),
            saved_fit.chains_of(result.idata),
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

    `out` is a file to checkpoint and save to. Without `overwrite` it replaces only a finished fit
    of the same model and data. `scheduler` is a Dask address or `Client`. The other keywords are
    the command's sampling flags: `sampler`, `chains`, `cores`, `tune`, `draws`, `thin`, `seed`,
    `max_size`, `until_converged` and `max_minutes`.
    """
    model, settings = as_model(model), as_settings(sampling)
    if settings.tune is settings.draws is settings.thin is None:
        settings = replace(settings, lengthening=MAX_LENGTHENING)
    deadline = _deadline(settings.max_minutes)
    with tasks.placed(settings.cores, scheduler), ExitStack() as stack:
        data, destination = model.prepare(data), None
        if out is not None:
            stack.enter_context(locks.claimed(Path(out)))
            kind = fit_of(model, data, settings)
            destination = Destination(Output(Path(out), kind, overwrite, data.inputs))
        data = model.search(data, settings.seed)
        return _finished(partial(sample, model, data, settings, destination), destination, deadline)


def resume(
    path: str | os.PathLike[str], *, overwrite: bool = False, scheduler: Any = None, **sampling: Any
) -> Fit:
    """Finish an interrupted Gibbs fit in place, or extend one to `draws` a chain in all.

    It also takes `cores`, `max_size`, `until_converged` and `max_minutes`.
    """
    if fixed := as_settings(sampling) and sampling.keys() - set(Settings.RESUMABLE):
        raise InputError(f"A resumed fit keeps its {', '.join(sorted(fixed))}.")
    # A limit that is saved with the fit bounds only its lengthening.
    deadline = _deadline(as_settings(sampling).max_minutes)
    with locks.claimed(out := Path(path).expanduser()):
        return _resumed(out, sampling, deadline, scheduler, overwrite=overwrite)


def _resumed(
    out: Path, sampling: dict[str, Any], deadline: float, scheduler: Any, *, overwrite: bool
) -> Fit:
    source = beside(out) if beside(out).is_file() else out
    model, data, saved, idata = saved_fit.read(source)
    if saved.sampler != "gibbs":
        raise InputError("Only Gibbs chains can be resumed. Fit again, with more --draws.")
    readable = idata if "posterior" in idata else None
    is_finished = readable is not None and CUT_SHORT not in idata.attrs
    sampling |= {"lengthening": 1} if "draws" in sampling or is_finished else {}
    points = [saved_fit.extension_of(idata), (saved, saved_fit.chains_of(idata))]
    for aim, chains in filter(None, points):  # the furthest that is not past the new length
        settings = replace(replace(aim, cores=None), **sampling)
        if (furthest := max(chain.sweeps for chain in chains)) <= settings.schedule.sweeps:
            break
    else:
        drawn = (furthest - saved.schedule.tune) // saved.schedule.thin
        raise InputError(f"--draws is the total for each chain, and one has {drawn:,} already.")
    if is_finished and settings.draws == saved.draws and "until_converged" not in sampling:
        _log.warning("This fit is finished; a larger --draws would extend it.")
        return Fit(model, data, saved, idata)
    output = Output(out, fit_of(model, data, unfinished_run(idata, saved) or saved), overwrite)
    try:
        destination = Destination(output, resumed=source)
    except InputError as error:
        if source == out:
            raise
        advice = f"The interrupted run is in {source}: move that to a new name, and resume it."
        raise InputError(f"{error} {advice}") from None
    with tasks.placed(settings.cores, scheduler):
        run = partial(sample, model, data, settings, destination, chains, readable)
        return _finished(run, destination, deadline)
