"""How long a fit goes on: until its answer has converged, if that is in reach."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from zoo.api.sampling import sample
from zoo.checks import convergence
from zoo.checks.diagnostics import Diagnosis
from zoo.checks.judge import CUT_SHORT
from zoo.contract import Model
from zoo.errors import InputError
from zoo.inference.settings import Settings
from zoo.options import as_typed, flag
from zoo.results.fit import Fit
from zoo.storage.checkpoints import Destination

MAX_LENGTHENING = 32
"""How many times its first length a run may reach, if the user gave it no length."""
_MOST_AT_ONCE = 4
_ERROR_OF_A_FORECAST = 2
_MINUTES_FOR_LENGTHENING = 10.0
_SECONDS_WORTH_A_NOTICE = 10
_SHARE_FOR_FINISHING = 0.2
_MOST_SECONDS_FOR_FINISHING = 120.0
_NUTS_COPIES_OF_THE_DRAWS = 4
_log = logging.getLogger("zoo")

type Run = Callable[..., Fit]
"""A call of `sample` that lacks only `deadline` and `longer`."""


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


def lengthening(verdict: Diagnosis, allowed: float) -> int:
    """Return how many times its draws a run should have, for its answer's sake; 1 to stop.

    Parameters
    ----------
    verdict
        On the draws so far.
    allowed
        How many times longer the run may still become. It stops early if that could not be enough,
        but never at its first length, which is too short to forecast from.
    """
    needed = convergence.shortfall(verdict.table[verdict.table["reported"]])
    is_hopeless = allowed < MAX_LENGTHENING and needed > _ERROR_OF_A_FORECAST * allowed
    if not verdict.needs_more_draws or is_hopeless:
        return 1
    return int(min(max(math.ceil(min(needed, _MOST_AT_ONCE)), 2), allowed))


def run_to_the_end(first: Run, out: Destination | None, deadline: float) -> Fit:
    """Return the last run of a fit, having saved it and warned if it is not reportable."""
    runs = _Runs(deadline)
    run: Run | None = first
    while run:
        runs.last_began = time.monotonic()
        fit = run(deadline=deadline, longer=runs.longer)
        if CUT_SHORT in fit.idata.attrs:
            fit = runs.longer_of_the_last_two(fit)
            break
        run = runs.next_after(fit, out)
    try:
        if out:
            out.finish(fit.idata)
    except InputError as error:
        raise NotSaved(error, fit) from None
    if not fit.reportable:
        logging.getLogger("zoo.verdict").warning("%s", "\n".join(fit.diagnose().lead().lines()))
    return fit


class _Runs:
    """Decides whether one fit's chains go on, and whether they give way to new ones."""

    def __init__(self, deadline: float):
        self.deadline = deadline
        self.began = time.monotonic()
        self.last_began = self.began
        self.last_complete: Fit | None = None

    def longer(self, fit: Fit) -> Settings | None:
        """Return the settings with more draws, if they would help and there is room for them."""
        settings = fit.settings
        if (settings.lengthening < 2 and not settings.until_converged) or fit.summarised.refit():
            return None
        verdict = fit.judge.of_draws
        times = lengthening(verdict, settings.lengthening)
        if settings.until_converged and _could_converge(verdict):
            times = max(times, 2)
        if times < 2:
            return None
        times = int(min(times, self._room(fit)))
        if times < 2:
            _log.warning("Stopped unconverged: more draws would pass --max-minutes or --max-size.")
            return None
        draws = times * settings.schedule.draws
        if time.monotonic() - self.began > _SECONDS_WORTH_A_NOTICE:
            _log.warning(f"Not yet converged: going on to {draws:,} draws in each chain.")
        return replace(settings, draws=draws, lengthening=max(settings.lengthening / times, 1))

    def _room(self, fit: Fit) -> float:
        """Return how many times this run's time and size there is room for."""
        settings = fit.settings
        now = time.monotonic()
        minutes = settings.max_minutes or _MINUTES_FOR_LENGTHENING
        seconds_left = min(self.deadline, self.began + 60 * minutes) - now
        time_room = seconds_left / max(now - self.last_began, 1e-9)
        size_room = settings.max_size / (1e-9 * fit.idata["posterior"].nbytes)
        if settings.sampler == "nuts":  # it starts again
            return min(time_room, size_room / _NUTS_COPIES_OF_THE_DRAWS)
        return min(1 + time_room, size_room)

    def next_after(self, fit: Fit, out: Destination | None) -> Run | None:
        """Return a run of a larger model, or of NUTS for longer, since that cannot carry on."""
        self.last_complete = fit
        settings = fit.settings
        if time.monotonic() < self.deadline and (larger := fit.summarised.refit()):
            _log.warning(
                f"A default proved too small: starting again, with {_change(fit, larger)}."
            )
            return partial(sample, larger, fit.data, settings, out)
        if settings.sampler == "nuts" and (longer := self.longer(fit)):
            longer = replace(longer, tune=2 * settings.schedule.tune)
            return partial(sample, fit.model, fit.data, longer, out)
        return None

    def longer_of_the_last_two(self, cut_short: Fit) -> Fit:
        """Return the run that was cut short, or the one before it if that got further."""
        complete = self.last_complete
        if complete and _sweeps_after_warm_up(complete) > _sweeps_after_warm_up(cut_short):
            _log.warning("--max-minutes cut the new run short, so this is the one before it.")
            return complete
        return cut_short


def _could_converge(verdict: Diagnosis) -> bool:
    """Say whether a longer run could bring any quantity to converge, reported or not."""
    failed = verdict.table[verdict.table["status"] == "failed"]
    is_futile = any(each.fails and each.longer_helps is False for each in verdict.concerns)
    is_unmixed = bool(failed["r_hat"].notna().any())
    return verdict.needs_more_draws or (is_unmixed and not is_futile)


def _change(fit: Fit, larger: Model[Any]) -> str:
    before = fit.model.options()
    changed = {name: value for name, value in larger.options().items() if value != before[name]}
    return " ".join(f"{flag(name)} {as_typed(value)}" for name, value in changed.items())


def _sweeps_after_warm_up(fit: Fit) -> int:
    if fit.idata.attrs.get(CUT_SHORT) == "warm-up":
        return 0
    sizes = fit.idata["posterior"].sizes
    return sizes["chain"] * sizes["draw"] * fit.settings.schedule.thin
