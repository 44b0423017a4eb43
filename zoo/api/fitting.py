"""Fitting a model, and carrying on from a saved fit."""

import logging
import os
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from zoo.api.arguments import ModelOrName, as_model, as_settings
from zoo.api.lengthening import MAX_LENGTHENING, deadline_after, run_to_the_end
from zoo.api.sampling import sample
from zoo.checks.judge import CUT_SHORT
from zoo.contract import Model
from zoo.errors import InputError
from zoo.inference.chains import Chain
from zoo.inference.settings import Settings
from zoo.results.fit import Fit
from zoo.runtime import tasks
from zoo.storage import locks, saved_fit
from zoo.storage.checkpoints import Destination, beside
from zoo.storage.files import Output
from zoo.storage.replacing import fit_of, unfinished_run
from zoo.storage.saved_fit import Saved

_CHAINS_OF_A_TRIAL = 8
_DRAWS_OF_A_TRIAL = 40


def fit(
    model: ModelOrName,
    data: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    scheduler: Any = None,
    **sampling: Any,
) -> Fit:
    """Sample the posterior, and warn if the answer is not reportable.

    Parameters
    ----------
    model
        A model's name, or a model with options from `zoo.get`.
    data
        A path, a data set's name, a DataFrame or an array; None for the model's example.
    out
        A file to save the fit to, with checkpoints as it goes.
    overwrite
        Let `out` replace any file but an input. Without it, `out` replaces only a finished fit of
        the same model and data.
    scheduler
        A Dask address or `Client` to run on.
    **sampling
        The command's sampling flags: `sampler`, `chains`, `cores`, `tune`, `draws`, `thin`, `seed`,
        `max_size`, `until_converged` and `max_minutes`.

    Returns
    -------
    Fit
        The draws, with the verdict, tables, pictures and predictions that follow from them.

    Raises
    ------
    InputError
        If the data or the options cannot be used.
    """
    model = as_model(model)
    settings = as_settings(sampling)
    if settings.tune is settings.draws is settings.thin is None:
        settings = replace(settings, lengthening=MAX_LENGTHENING)
    deadline = deadline_after(settings.max_minutes)
    with tasks.placed(settings.cores, scheduler), ExitStack() as stack:
        data = model.prepare(data)
        destination = None
        if out is not None:
            stack.enter_context(locks.claimed(Path(out)))
            kind = fit_of(model, data, settings)
            destination = Destination(Output(Path(out), kind, overwrite, data.inputs))
        data = model.search(data, settings.seed)
        model, data = _settled(model, data, settings, deadline)
        first = partial(sample, model, data, settings, destination)
        return run_to_the_end(first, destination, deadline)


def _settled(
    model: Model[Any], data: Any, settings: Settings, deadline: float
) -> tuple[Model[Any], Any]:
    """Return the model with any options that it chooses by trial, and the data with its notes."""
    short = replace(
        settings,
        chains=_CHAINS_OF_A_TRIAL,
        draws=min(settings.draws or _DRAWS_OF_A_TRIAL, _DRAWS_OF_A_TRIAL),
    )
    model, notes = model.settled(
        data, lambda model, data: sample(model, data, short, deadline=deadline).idata
    )
    for note in notes:
        logging.getLogger("zoo").warning(note)
    return model, replace(data, notes=(*data.notes, *notes)) if notes else data


def resume(
    path: str | os.PathLike[str], *, overwrite: bool = False, scheduler: Any = None, **sampling: Any
) -> Fit:
    """Finish an interrupted Gibbs fit in place, or extend a finished one.

    Parameters
    ----------
    path
        The file that was given as `out`.
    overwrite
        Finish the run even if `path` has since come to hold another fit.
    scheduler
        A Dask address or `Client` to run on.
    **sampling
        `draws` is the new total for each chain. It also takes `cores`, `max_size`,
        `until_converged` and `max_minutes`.

    Returns
    -------
    Fit
        With exactly the draws of a run that was never interrupted.
    """
    # A limit that is saved with the fit bounds only its lengthening.
    deadline = deadline_after(as_settings(sampling).max_minutes)
    if fixed := sampling.keys() - set(Settings.RESUMABLE):
        raise InputError(f"A resumed fit keeps its {', '.join(sorted(fixed))}.")
    out = Path(path).expanduser()
    with locks.claimed(out):
        source = beside(out) if beside(out).is_file() else out
        saved = saved_fit.read(source)
        if saved.settings.sampler != "gibbs":
            raise InputError("Only Gibbs chains can be resumed. Fit again, with more --draws.")
        readable = saved.idata if "posterior" in saved.idata else None
        is_finished = readable is not None and CUT_SHORT not in saved.idata.attrs
        if "draws" in sampling or is_finished:
            sampling["lengthening"] = 1
        settings, chains = _where_to_go_on_from(saved, sampling)
        is_extended = settings.draws != saved.settings.draws or "until_converged" in sampling
        if is_finished and not is_extended:
            logging.getLogger("zoo").warning(
                "This fit is finished; a larger --draws would extend it."
            )
            return Fit(*saved)
        destination = _destination(saved, source, out, overwrite=overwrite)
        first = partial(sample, saved.model, saved.data, settings, destination, chains, readable)
        with tasks.placed(settings.cores, scheduler):
            return run_to_the_end(first, destination, deadline)


def _where_to_go_on_from(saved: Saved, sampling: dict[str, Any]) -> tuple[Settings, list[Chain]]:
    """Return the new settings, and the longest saved chains that are not past their length."""
    runs = [saved_fit.extension_of(saved.idata), (saved.settings, saved_fit.chains_of(saved.idata))]
    for planned, chains in filter(None, runs):
        settings = replace(replace(planned, cores=None), **sampling)
        furthest = max(chain.sweeps for chain in chains)
        if furthest <= settings.schedule.sweeps:
            return settings, chains
    schedule = saved.settings.schedule
    drawn = (furthest - schedule.tune) // schedule.thin
    raise InputError(f"--draws is the total for each chain, and one has {drawn:,} already.")


def _destination(saved: Saved, source: Path, out: Path, *, overwrite: bool) -> Destination:
    run = unfinished_run(saved.idata, saved.settings) or saved.settings
    output = Output(out, fit_of(saved.model, saved.data, run), overwrite)
    try:
        return Destination(output, resumed=source)
    except InputError as error:
        if source == out:
            raise
        advice = f"The interrupted run is in {source}: move that to a new name, and resume it."
        raise InputError(f"{error} {advice}") from None
