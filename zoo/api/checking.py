"""Testing the samplers: against the oracle, and against the prior."""

import math
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import xarray as xr

from zoo import registry
from zoo.api.arguments import ModelOrName, as_model, as_settings
from zoo.api.sampling import sample_quantities
from zoo.checks.agreement import FALSE_ALARM_RATE, Agreement, agreement
from zoo.checks.calibration import Calibration, OwnSampler, calibration, name_of
from zoo.checks.convergence import MIN_ESS
from zoo.contract import Case, Model
from zoo.errors import InputError, listed
from zoo.findings import Exact
from zoo.inference.settings import Settings
from zoo.runtime import tasks

if TYPE_CHECKING:
    from zoo.drawing import Pictures

_MAX_LENGTHENING = 10


class Run(NamedTuple):
    """How one sampler of one model agreed with the oracle on one problem."""

    model: str
    case: str
    sampler: str
    agreement: Agreement

    @property
    def title(self) -> str:
        """Which run it is."""
        return f"{self.model}, {self.case}, {self.sampler}"


class Check(NamedTuple):
    """The runs of `zoo.check`, and their seed."""

    runs: list[Run]
    seed: int | None

    @property
    def agrees(self) -> bool | None:
        """Whether every run agrees with its exact answer.

        It is None if none disagrees, but one has too few draws to tell.
        """
        outcomes = {run.agreement.agrees for run in self.runs}
        return False if False in outcomes else None if None in outcomes else True

    def plot(self) -> "Pictures":
        """Return each run's picture of the sampled figures against the exact ones."""
        from zoo.drawing import Pictures

        pictures = Pictures()
        for run in self.runs:
            pictures[run.title] = run.agreement.plot()["agreement"]
        return pictures

    def __repr__(self) -> str:
        lines = (f"{run.title}. {run.agreement}" for run in self.runs)
        return "\n".join(lines)


def check(
    model: ModelOrName | None = None,
    data: Any = None,
    *,
    posterior: Any = None,
    sampler: str | OwnSampler | None = None,
    log_evidence: float | None = None,
    log_evidence_se: float = 0.0,
    scheduler: Any = None,
    **sampling: Any,
) -> Check:
    """Test samplers against the oracle: the model's own, or yours.

    Parameters
    ----------
    model
        As for `zoo.fit`; None for every model that has an oracle.
    data
        As for `zoo.fit`. With None, a model is checked on its own small cases, or on its example
        if any of its options was changed or `posterior` or `log_evidence` is given.
    posterior
        Draws to test: a DataTree, a netCDF file or a Zarr folder. They hold the free variables of
        `model.build(data)`, with or without coordinates.
    sampler
        A function of `(pm_model, seed)` that returns such draws; or "gibbs" or "nuts", to test
        only that one of the model's own.
    log_evidence, log_evidence_se
        A claimed log evidence to test, with or without draws, and its standard error.
    scheduler
        A Dask address or `Client` to run on.
    **sampling
        As for `zoo.fit`. Only `seed` bears on your own sampler or draws.
    """
    chosen_model = None if model is None else as_model(model)
    claim = _claim(log_evidence, log_evidence_se)
    if posterior is not None or claim or callable(sampler):
        if unused := sampling.keys() - {"seed", "cores"}:
            raise InputError(f"{listed(sorted(unused))} can be set only for the model's samplers.")
        seed = as_settings(sampling).seed
        return Check(_foreign_runs(chosen_model, data, posterior, sampler, claim, seed), seed)

    settings = as_settings(sampling | {"sampler": sampler})
    cases = _cases(chosen_model, data)
    calls = []
    with tasks.placed(settings.cores, scheduler):
        for name, chosen, source in cases:
            prepared = chosen.search(chosen.prepare(source), settings.seed)
            truth = chosen.oracle_for(prepared).exact()
            calls += [
                partial(_run, name, chosen, prepared, truth, replace(settings, sampler=built_in))
                for built_in in chosen.samplers()
                if settings.sampler in (None, built_in)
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
    return [_case(model, data)]


def _case(model: Model[Any], data: Any) -> Case:
    source = model.info.default_data if data is None else data
    return Case(Path(source).name if isinstance(source, str | os.PathLike) else "data", model, data)


def _claim(value: float | None, se: float) -> tuple[float, float] | None:
    if value is None and se:
        raise InputError("--log-evidence-se needs --log-evidence.")
    if value is not None and not (math.isfinite(value) and 0 <= se < math.inf):
        raise InputError("The log evidence must be finite, and its standard error 0 or more.")
    return None if value is None else (float(value), float(se))


def _foreign_runs(
    model: Model[Any] | None,
    data: Any,
    posterior: Any,
    sampler: str | OwnSampler | None,
    claim: tuple[float, float] | None,
    seed: int | None,
) -> list[Run]:
    """Test what the user brought. It runs in this process, since it may start others."""
    from zoo.checks import foreign
    from zoo.inference.graph import Graph

    if isinstance(sampler, str) or (sampler and posterior is not None):
        raise InputError("Give either a sampler to run, or the results of one.")
    if posterior is None and claim is None:
        cases = _cases(model, data)
    elif model is None:
        raise InputError("Name the model that these results are of.")
    else:
        cases = [_case(model, data)]
    draws = None if posterior is None else foreign.posterior_of(posterior)

    runs = []
    false_alarms = FALSE_ALARM_RATE / len(cases)
    for name, chosen, source in cases:
        graph = Graph(chosen, chosen.search(chosen.prepare(source)))  # as `Model.build` does
        truth = chosen.oracle_for(graph.data).exact()
        if sampler:
            draws = foreign.drawn_by(sampler, graph, seed or 0)
        if draws is None:
            verdict = agreement(xr.Dataset(), truth, false_alarms, log_evidence=claim)
        else:
            verdict = foreign.judged(graph, draws, truth, false_alarms, seed, claim)
        runs.append(Run(chosen.info.name, name, name_of(sampler) if sampler else "given", verdict))
    return runs


def _run(
    case: str, model: Model[Any], data: Any, truth: Exact, settings: Settings, false_alarms: float
) -> Run:
    """If the default length gives too few effective draws to judge by, run once more, longer.

    So too if NUTS seems wrong. A short run of it can miss the neck of a funnel and still show a
    good ESS, while a real fault only grows plainer in a long one.
    """
    verdict = agreement(sample_quantities(model, data, settings), truth, false_alarms)
    ess = verdict.table["ess"].min()
    is_doubted = settings.sampler == "nuts" and verdict.agrees is False
    if (ess < MIN_ESS or is_doubted) and settings.draws is None and settings.thin is None:
        needed = _MAX_LENGTHENING if is_doubted else math.ceil(3 * MIN_ESS / ess)
        thin = settings.with_defaults(model, data).schedule.thin * min(_MAX_LENGTHENING, needed)
        longer = sample_quantities(model, data, replace(settings, thin=thin))
        verdict = agreement(longer, truth, false_alarms)
    return Run(model.info.name, case, str(settings.sampler), verdict)


def calibrate(
    model: ModelOrName,
    data: Any = None,
    *,
    sampler: str | OwnSampler | None = None,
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
    sampler
        "gibbs" or "nuts", or a function of `(pm_model, seed)` that returns a DataTree of draws.
    replicates
        How many data sets to simulate and fit: by default 200, or 100 unless a kernel runs alone.
    full_size
        Do not cut large data down to a size that is quick to fit.
    scheduler
        A Dask address or `Client` to run on.
    **sampling
        `cores`, `tune`, `thin` and `seed`, as for `zoo.fit`.
    """
    model = as_model(model)
    if "posterior" in sampling:
        raise InputError("Calibration fits many data sets, so it needs sampler=, not posterior=.")
    users_sampler = sampler if callable(sampler) else None
    settings = as_settings(sampling if users_sampler else sampling | {"sampler": sampler})
    if users_sampler and (unused := sampling.keys() & {"tune", "thin"}):
        raise InputError(f"{listed(sorted(unused))} can be set only for the model's samplers.")
    if unused := sampling.keys() - set(Settings.CALIBRATING):
        raise InputError(f"Calibration chooses its own {', '.join(sorted(unused))}.")
    if replicates is not None and not 20 <= replicates <= 5000:
        raise InputError("--replicates must be between 20 and 5,000.")
    with tasks.placed(settings.cores, scheduler):
        data = model.search(model.prepare(data), settings.seed)
        model, design = model.calibration_design(data, full_size=full_size)
        return calibration(model, design, settings, replicates, users_sampler)
