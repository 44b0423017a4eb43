"""Testing the samplers: against the oracle, and against the prior."""

import dataclasses
import math
import os
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from zoo import registry
from zoo.api.arguments import ModelOrName, as_model, as_settings
from zoo.api.fitting import sample
from zoo.checks.agreement import FALSE_ALARM_RATE, Agreement, agreement
from zoo.checks.calibration import Calibration, calibration
from zoo.checks.diagnostics import MIN_ESS
from zoo.contract import Case, Model
from zoo.errors import InputError
from zoo.findings import Exact
from zoo.inference.settings import Settings
from zoo.runtime import tasks

_MAX_LENGTHENING = 10


class Run(NamedTuple):
    model: str
    case: str
    sampler: str
    agreement: Agreement


class Check(NamedTuple):
    runs: list[Run]
    seed: int | None

    @property
    def agrees(self) -> bool:
        return all(run.agreement.agrees for run in self.runs)

    def __repr__(self) -> str:
        return "\n".join(f"{r.model}, {r.case}, {r.sampler}. {r.agreement}" for r in self.runs)


def check(
    model: ModelOrName | None = None, data: Any = None, *, scheduler: Any = None, **sampling: Any
) -> Check:
    """Run every sampler against the oracle.

    With no model this covers every model's own cases, and with no data that model's. A model
    whose options were changed is checked on its default data instead.
    """
    settings, model = as_settings(sampling), None if model is None else as_model(model)
    if model is None:
        models = map(registry.get, registry.names())
        cases = [case for each in models if each.oracle for case in each.cases()]
    elif data is None and not model.changed_options() and model.cases():
        cases = model.cases()
    else:
        name = Path(data).name if isinstance(data, str | os.PathLike) else "data"
        cases = [Case(name, model, data)]

    calls = []
    with tasks.placed(settings.cores, scheduler):
        for case in cases:
            prepared = case.model.search(case.model.prepare(case.source), settings.seed)
            problem = case.name, case.model, prepared, case.model.oracle_for(prepared).exact()
            calls += [
                partial(_run, *problem, dataclasses.replace(settings, sampler=sampler))
                for sampler in case.model.samplers()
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


def _run(
    case: str, model: Model[Any], data: Any, truth: Exact, settings: Settings, false_alarms: float
) -> Run:
    """If the default length gives too few effective draws to judge by, run once more, longer."""
    first = sample(model, data, settings)
    verdict = agreement(first.quantities, truth, false_alarms)
    ess = verdict.table["ess"].min()
    if ess < MIN_ESS and settings.draws is None and settings.thin is None:
        thin = first.settings.schedule.thin * min(_MAX_LENGTHENING, math.ceil(3 * MIN_ESS / ess))
        longer = sample(model, data, dataclasses.replace(settings, thin=thin))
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
    """Test a sampler on many data sets drawn from the prior and shaped like `data`.

    Large data are cut down unless `full_size` is set. It takes `sampler`, `cores`, `tune`, `thin`
    and `seed`.
    """
    model, settings = as_model(model), as_settings(sampling)
    if unused := sampling.keys() - set(Settings.CALIBRATING):
        raise InputError(f"Calibration chooses its own {', '.join(sorted(unused))}.")
    if replicates is not None and not 20 <= replicates <= 5000:
        raise InputError("--replicates must be between 20 and 5,000.")
    with tasks.placed(settings.cores, scheduler):
        data = model.search(model.prepare(data), settings.seed)
        model, design = model.calibration_design(data, full_size=full_size)
        return calibration(model, design, settings, replicates)
