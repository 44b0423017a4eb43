"""How long a fit goes on: it is run again, or extended, while that would help and is affordable."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from zoo.api.sampling import sample
from zoo.errors import InputError
from zoo.inference.settings import Settings
from zoo.results.fit import CUT_SHORT, Fit
from zoo.storage import saved_fit
from zoo.storage.checkpoints import Destination

MAX_LENGTHENING = 16
"""How many times its first length a run may reach, if the user gave it no length."""
_MINUTES_FOR_LENGTHENING = 10.0
_SHARE_FOR_FINISHING = 0.2
_MOST_SECONDS_FOR_FINISHING = 120.0
_NUTS_COPIES_OF_THE_DRAWS = 4
_log = logging.getLogger("zoo")

type Run = Callable[..., Fit]
"""A call of `sample` that lacks only its deadline."""


class NotSaved(InputError):
    """The fit was made but could not be written; it is not lost."""

    def __init__(self, error: InputError, fit: Fit):
        super().__init__(*error.args)
        self.fit = fit


def deadline_after(max_minutes: float | None) -> float:
    """Return when sampling must stop, by `time.monotonic`, to leave time to sum up and save."""
    if max_minutes is None:
        return math.inf
    seconds = 60 * max_minutes
    finishing = min(_SHARE_FOR_FINISHING * seconds, _MOST_SECONDS_FOR_FINISHING)
    return time.monotonic() + seconds - finishing


def run_to_the_end(first: Run, out: Destination | None, deadline: float) -> Fit:
    """Return the last run of a fit, having saved it and warned if its verdict is bad."""
    runs = _Runs(out, deadline)
    run: Run | None = first
    while run:
        started = time.monotonic()
        fit = run(deadline=deadline)
        if CUT_SHORT in fit.idata.attrs:
            fit = runs.longer_of_the_last_two(fit)
            runs.save(fit)
            break
        run = runs.next_after(fit, seconds=time.monotonic() - started)
    if not fit.diagnose().passes:
        logging.getLogger("zoo.verdict").warning("%s", fit.diagnose())
    return fit


class _Runs:
    """Decides, after each complete run of one fit, whether there is to be another."""

    def __init__(self, out: Destination | None, deadline: float):
        self.out = out
        self.deadline = deadline
        self.began = time.monotonic()
        self.last_complete: Fit | None = None
        self.last_too_short: Fit | None = None

    def next_after(self, fit: Fit, seconds: float) -> Run | None:
        """Return the next run, if any. A fit that is not to be thrown away is saved first."""
        self.last_complete = fit
        settings = fit.settings
        # How many times this run's time and size there is room for.
        minutes = settings.max_minutes or _MINUTES_FOR_LENGTHENING
        time_room = (min(self.deadline, self.began + 60 * minutes) - time.monotonic()) / seconds
        size_room = settings.max_size / (1e-9 * fit.idata["posterior"].nbytes)

        if time.monotonic() < self.deadline and (larger := fit.summarised.refit()) is not None:
            return partial(sample, larger, fit.data, settings, self.out)
        room = time_room
        if settings.sampler == "nuts":
            room = min(time_room, size_room / _NUTS_COPIES_OF_THE_DRAWS)
        if longer := self._lengthened(fit, room):
            sweeps = longer.schedule.sweeps
            _log.warning(f"Not yet converged: starting again, for {sweeps:,} sweeps.")
            self.last_too_short = fit
            return partial(sample, fit.model, fit.data, longer, self.out)

        self.save(fit)
        if not (settings.until_converged and fit.diagnose().needs_more_draws):
            return None
        if min(time_room, size_room) < 2:
            _log.warning("Stopped unconverged: more draws would pass --max-minutes or --max-size.")
            return None
        doubled = replace(settings, draws=2 * settings.schedule.draws)
        chains = saved_fit.chains_of(fit.idata)
        return partial(sample, fit.model, fit.data, doubled, self.out, chains, fit.idata)

    def _lengthened(self, fit: Fit, room: float) -> Settings | None:
        """Return the settings of a fresh run with more warm-up and thinning, if that would help.

        Starting afresh makes the result that of a run which was asked for at its length.
        """
        settings = fit.settings
        schedule = settings.schedule
        before = self.last_too_short.diagnose() if self.last_too_short else None
        times = int(min(fit.diagnose().lengthening(before), settings.lengthening, room))
        if times < 2:
            return None
        longer = replace(settings, lengthening=settings.lengthening / times)
        if settings.sampler == "nuts":  # PyMC holds every iteration, so thinning would save nothing
            return replace(longer, tune=2 * schedule.tune, draws=times * schedule.draws)
        return replace(longer, tune=times * schedule.tune, thin=times * schedule.thin)

    def longer_of_the_last_two(self, cut_short: Fit) -> Fit:
        """Return the run that was cut short, or the one before it if that got further."""
        complete = self.last_complete
        if complete and _sweeps_after_warm_up(complete) > _sweeps_after_warm_up(cut_short):
            _log.warning("--max-minutes cut the new run short, so this is the one before it.")
            return complete
        return cut_short

    def save(self, fit: Fit) -> None:
        try:
            if self.out:
                self.out.finish(fit.idata)
        except InputError as error:
            raise NotSaved(error, fit) from None


def _sweeps_after_warm_up(fit: Fit) -> int:
    if fit.idata.attrs.get(CUT_SHORT) == "warm-up":
        return 0
    sizes = fit.idata["posterior"].sizes
    return sizes["chain"] * sizes["draw"] * fit.settings.schedule.thin
