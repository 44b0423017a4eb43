"""Testing the samplers: against the oracle, and against the prior."""

import math
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from zoo import registry
from zoo.api.arguments import ModelOrName, as_model, as_settings
from zoo.api.sampling import sample
from zoo.checks.agreement import FALSE_ALARM_RATE, Agreement, agreement
from zoo.checks.calibration import Calibration, calibration
from zoo.checks.convergence import MIN_ESS
from zoo.contract import Case, Model
from zoo.errors import InputError
from zoo.findings import Exact
from zoo.inference.settings import Settings
from zoo.runtime import tasks

_MAX_LENGTHENING = 10


class Run(NamedTuple):
    """How one sampler of one model agreed with the oracle on one problem."""

    model: str
    case: str
    sampler: str
    agreement: Agreement


class Check(NamedTuple):
    """The runs of `zoo.check`, and their seed."""

    runs: list[Run]
    seed: int | None

    @property
    def agrees(self) -> bool:
        """Whether every run agrees with its exact answer."""
        return all(run.agreement.agrees for run in self.runs)

    def __repr__(self) -> str:
        lines = (f"{run.model}, {run.case}, {run.sampler}. {run.agreement}" for run in self.runs)
        return "\n".join(lines)


def check(
    model: ModelOrName | None = None, data: Any = None, *, scheduler: Any = None, **sampling: Any
) -> Check:
    """Run every sampler against the oracle.

    Parameters
    ----------
    model
        As for `zoo.fit`; None for every model that has an oracle.
    data
        As for `zoo.fit`. With None, a model is checked on its own small cases, or on its example
        if any of its options was changed.
    scheduler
        A Dask address or `Client` to run on.
    **sampling
        As for `zoo.fit`. With `sampler`, only that one is checked.
    """
    settings = as_settings(sampling)
    cases = _cases(None if model is None else as_model(model), data)
    calls = []
    with tasks.placed(settings.cores, scheduler):
        for name, chosen, source in cases:
            prepared = chosen.search(chosen.prepare(source), settings.seed)
            truth = chosen.oracle_for(prepared).exact()
            calls += [
                partial(_run, name, chosen, prepared, truth, replace(settings, sampler=sampler))
                for sampler in chosen.samplers()
                if settings.sampler in (None, sampler)
            ]
        if not calls:
            raise InputError(f"There is no {settings.sampler} sampler to check here.")
        runs = tasks.run(
            [partial(call, FALSE_ALARM_RATE / len(calls)) for call in calls],
            "Checking",
            here=any(case.model.is_sharded for case in cases),
        )
    return Check(runs, settings.seed)


def _cases(model: Model[Any] | None, data: Any) -> list[Case]:
    if model is None:
        models = map(registry.get, registry.names())
        return [case for default in models if default.oracle for case in default.cases()]
    if data is None and not model.changed_options() and model.cases():
        return model.cases()
    name = Path(data).name if isinstance(data, str | os.PathLike) else "data"
    return [Case(name, model, data)]


def _run(
    case: str, model: Model[Any], data: Any, truth: Exact, settings: Settings, false_alarms: float
) -> Run:
    """If the default length gives too few effective draws to judge by, run once more, longer."""
    first = sample(model, data, settings)
    verdict = agreement(first.quantities, truth, false_alarms)
    ess = verdict.table["ess"].min()
    if ess < MIN_ESS and settings.draws is None and settings.thin is None:
        thin = first.settings.schedule.thin * min(_MAX_LENGTHENING, math.ceil(3 * MIN_ESS / ess))
        longer = sample(model, data, replace(settings, thin=thin))
        verdict = agreement(longer.quantities, truth, false_alarms)
    return Run(model.info.name, case, str(settings.sampler), verdict)


def calibrate(
    model: ModelOrName,
    data: Any = None,
    *,
    replicates: int | None = None,
    full_size: bool = False,
    scheduler: Any = None,
    **sampling: Any,
) -> Calibration:
    """Test a sampler on many data sets that are drawn from the prior.

    Parameters
    ----------
    model
        As for `zoo.fit`.
    data
        Data whose shape the simulated sets have; by default the model's example.
    replicates
        How many data sets to simulate and fit: by default 200, or 100 where NUTS runs.
    full_size
        Do not cut large data down to a size that is quick to fit.
    scheduler
        A Dask address or `Client` to run on.
    **sampling
        `sampler`, `cores`, `tune`, `thin` and `seed`, as for `zoo.fit`.
    """
    model = as_model(model)
    settings = as_settings(sampling)
    if unused := sampling.keys() - set(Settings.CALIBRATING):
        raise InputError(f"Calibration chooses its own {', '.join(sorted(unused))}.")
    if replicates is not None and not 20 <= replicates <= 5000:
        raise InputError("--replicates must be between 20 and 5,000.")
    with tasks.placed(settings.cores, scheduler):
        data = model.search(model.prepare(data), settings.seed)
        model, design = model.calibration_design(data, full_size=full_size)
        return calibration(model, design, settings, replicates)
