"""The functions that `import zoo` offers."""

import dataclasses
import logging
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from zoo import registry
from zoo.checks.agreement import FALSE_ALARM_RATE, Agreement, agreement
from zoo.checks.diagnostics import MIN_ESS
from zoo.contract import Case, Exact, Model, Score, Simulation
from zoo.errors import InputError, unknown
from zoo.inference.settings import Settings
from zoo.progress import progress
from zoo.results import storage
from zoo.results.answer import ExactAnswer
from zoo.results.fit import Fit

type ModelOrName = Model[Any] | str
_MAX_LENGTHENING = 10


def _model(model: ModelOrName) -> Model[Any]:
    return registry.get(model) if isinstance(model, str) else model


def _settings(given: dict[str, Any]) -> Settings:
    known = [field.name for field in dataclasses.fields(Settings)]
    for name in given.keys() - known:
        raise unknown("sampling option", name, known)
    return Settings(**given).seeded()


def _fit(model: Model[Any], data: Any, settings: Settings) -> Fit:
    settings = settings.settled(model, data)
    from zoo.inference.sampling import sample

    idata = sample(model, data, settings)
    storage.stamp(idata, model, data, settings)
    return Fit(model, data, settings, idata)


def fit(model: ModelOrName, data: Any = None, **sampling: Any) -> Fit:
    """Sample the posterior, and warn if the chains have not converged.

    The keywords are `sampler`, `chains`, `cores`, `tune`, `draws`, `thin`, `seed` and `max_size`.
    """
    model, settings = _model(model), _settings(sampling)
    result = _fit(model, model.prepare(data), settings)
    if not result.diagnose().converged:
        logging.getLogger("zoo.verdict").warning("%s", result.diagnose())
    return result


def exact(model: ModelOrName, data: Any = None) -> ExactAnswer:
    """The exact posterior; raises `NoExactAnswer` if the data are beyond the oracle."""
    model = _model(model)
    data = model.prepare(data)
    return ExactAnswer(model, data, model.exact(data))


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a saved fit."""
    return Fit(*storage.read(Path(path).expanduser()))


def step(model: Any = None, *, thin: int = 1) -> Any:
    """The Gibbs kernel as a step for your own `pm.sample`, on a `pm.Model` from `build`."""
    from zoo.inference.step import gibbs_step

    return gibbs_step(model, Settings(thin=thin).thin or 1)


def simulate(
    model: ModelOrName, like: Any = None, *, size: int | None = None, seed: int | None = None
) -> Simulation[Any]:
    """Data from the prior, shaped like `like` (the default data set), and the truth behind it."""
    model = _model(model)
    if size is not None and not 1 <= size <= 1_000_000:
        raise InputError("--size must be between 1 and 1,000,000.")
    return model.simulate(
        model.prepare(like), np.random.default_rng(Settings(seed=seed).seed), size
    )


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


def check(model: ModelOrName | None = None, data: Any = None, **sampling: Any) -> Check:
    """Run every sampler against the oracle.

    With no model this covers every model's own cases, and with no data that model's. A model
    whose options were changed is checked on its default data instead.
    """
    settings = _settings(sampling)
    model = None if model is None else _model(model)
    if model is None:
        cases = [case for name in registry.names() for case in registry.model_class(name).cases()]
    elif data is None and model == type(model)():
        cases = model.cases()
    else:
        name = Path(data).name if isinstance(data, str | os.PathLike) else "data"
        cases = [Case(name, model, data)]

    plans = []
    for case in cases:
        prepared = case.model.prepare(case.source)
        truth = case.model.exact(prepared)
        for sampler in case.model.info.samplers:
            if settings.sampler in (None, sampler):
                plans.append(
                    (case, prepared, truth, dataclasses.replace(settings, sampler=sampler))
                )
    if not plans:
        raise InputError(f"There is no {settings.sampler} sampler to check here.")
    runs = []
    with progress("Checking", len(plans)) as advance:
        for case, prepared, truth, chosen in plans:
            verdict = _agreement(case.model, prepared, truth, chosen, FALSE_ALARM_RATE / len(plans))
            runs.append(Run(case.model.info.name, case.name, str(chosen.sampler), verdict))
            advance(1)
    return Check(runs, settings.seed)


def _agreement(
    model: Model[Any], data: Any, truth: Exact, settings: Settings, false_alarm_rate: float
) -> Agreement:
    """If the default length gives too few effective draws to judge by, run once more, longer."""
    first = _fit(model, data, settings)
    verdict = agreement(first.quantities, truth, false_alarm_rate)
    ess = verdict.table["ess"].min()
    if ess < MIN_ESS and settings.draws is None and settings.thin is None:
        thin = first.settings.schedule.thin * min(_MAX_LENGTHENING, math.ceil(2 * MIN_ESS / ess))
        longer = _fit(model, data, dataclasses.replace(settings, thin=thin))
        return agreement(longer.quantities, truth, false_alarm_rate)
    return verdict


def compare(
    model: ModelOrName, data: Any = None, *, over: Mapping[str, Sequence[Any]], **sampling: Any
) -> pd.DataFrame:
    """Score each value of one option, by evidence or on held-out data, with errors."""
    model, settings = _model(model), _settings(sampling)
    if len(over) != 1 or not all(len(values) for values in over.values()):
        raise InputError("Compare over one option and its values, such as alpha=0.1,1,10.")
    [(option, values)] = over.items()
    option = option.replace("-", "_")
    variants = [registry.get(model.info.name, **model.options() | {option: v}) for v in values]
    prepared = [variant.prepare(data) for variant in variants]
    if not all(each.same_observations(prepared[0]) for each in prepared):
        raise InputError(f"{option} changes the data, so scores under it cannot be compared.")

    scores = []
    with progress("Comparing", len(variants)) as advance:
        for variant, each in zip(variants, prepared, strict=True):
            scores.append(_score(variant, each, settings))
            advance(1)
    table = pd.DataFrame(scores, index=pd.Index([str(value) for value in values], name=option))
    measure = scores[0].measure
    ranked = table["value"] * (1 if scores[0].higher_is_better else -1)
    table["best"] = ranked == ranked.max()
    if measure == Score.measure:
        table["probability"] = softmax(table["value"].to_numpy())
    table = table.drop(columns=["measure", "higher_is_better"]).dropna(axis=1, how="all")
    table.attrs = {"measure": measure, "seed": settings.seed}
    return table


def _score(model: Model[Any], data: Any, settings: Settings) -> Score:
    fits: list[Fit] = []

    def fitter(model: Model[Any], data: Any) -> xr.DataTree:
        fits.append(_fit(model, data, settings))
        return fits[-1].idata

    score = model.score(data, np.random.default_rng(settings.seed), fitter)
    converged = all(each.diagnose().converged for each in fits) if fits else None
    return dataclasses.replace(score, converged=converged)
