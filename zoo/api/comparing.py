"""Choosing among the values of an option."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from zoo.api.arguments import ModelOrName, as_model, as_settings
from zoo.api.sampling import sample
from zoo.contract import Model
from zoo.errors import InputError, NoExactAnswer, unknown
from zoo.findings import Score
from zoo.inference.settings import Settings
from zoo.results.fit import Fit
from zoo.runtime import tasks

if TYPE_CHECKING:
    from zoo.drawing import Pictures


def compare(
    model: ModelOrName,
    data: Any = None,
    *,
    over: Mapping[str, Sequence[Any]],
    scheduler: Any = None,
    **sampling: Any,
) -> pd.DataFrame:
    """Score each value of one option, by evidence or on held-out data, with errors.

    Parameters
    ----------
    model, data
        As for `zoo.fit`.
    over
        One option's name and the values to try, such as `{"alpha": [0.1, 1, 10]}`.
    scheduler
        A Dask address or `Client` to run on.
    **sampling
        As for `zoo.fit`.

    Returns
    -------
    DataFrame
        A row for each value. `difference` is from the best score, and `attrs["edge"]` is `lowest`
        or `highest` if a better value may lie beyond those that were tried. Where the score alone
        should not choose, as for topics, one row is `recommended`, and `attrs["rule"]` says why.
    """
    model = as_model(model)
    settings = as_settings(sampling)
    if len(over) != 1 or not all(len(values) for values in over.values()):
        raise InputError("Compare over one option and its values, such as alpha=0.1,1,10.")
    [(option, values)] = over.items()
    option = option.replace("-", "_")
    if option not in model.options():
        raise unknown(f"{model.info.name} option", option, model.options())
    variants = [model.with_options(**{option: value}) for value in values]
    with tasks.placed(settings.cores, scheduler):
        prepared = [variant.search(variant.prepare(data), settings.seed) for variant in variants]
        are_same = all(observed.same_observations(prepared[0]) for observed in prepared)
        if option in model.changes_observations or not are_same:
            raise InputError(f"{option} changes the data, so scores under it cannot be compared.")
        calls = [partial(_score, *pair, settings) for pair in zip(variants, prepared, strict=True)]
        if model.is_slow_to_score or any(variant.is_sharded for variant in variants):
            scores = []
            for place, (value, call) in enumerate(zip(values, calls, strict=True), 1):
                logging.getLogger("zoo").warning(
                    f"Trying {option} {value}: {place} of {len(calls)}."
                )
                scores.append(call())
        else:
            scores = tasks.run(calls, "Comparing")

    table = _table(scores).set_axis(pd.Index([str(value) for value in values], name=option))
    edge = _edge(variants, option, int(table["best"].argmax()))
    table.attrs = {"measure": scores[0].measure, "seed": settings.seed, "edge": edge}
    if all(score.merit for score in scores):
        first = max(range(len(scores)), key=lambda place: scores[place].merit)
        table["recommended"] = np.arange(len(scores)) == first
        table.attrs |= {
            "recommended": table.index[first],
            "rule": scores[first].merit_rule,
            "recommended_edge": None if scores[first].is_ample else _edge(variants, option, first),
        }
    return table


def plot_comparison(scores: pd.DataFrame) -> "Pictures":
    """Return the picture `comparison`, of a table that `zoo.compare` returned."""
    from zoo.drawing import Pictures
    from zoo.results import plots

    return Pictures.drawn({"comparison": lambda: plots.comparison(scores)})


def _table(scores: Sequence[Score]) -> pd.DataFrame:
    names = ("value", "se", "method", "converged")
    table = pd.DataFrame([{name: getattr(score, name) for name in names} for score in scores])
    ranked = table["value"] * (1 if scores[0].higher_is_better else -1)
    best = scores[int(ranked.argmax())]
    table.insert(2, "difference", table["value"] - best.value)
    table.insert(3, "difference_se", [_error_of_difference(score, best) for score in scores])
    table["best"] = ranked == ranked.max()
    if best.measure == Score.measure:
        table["probability"] = softmax(table["value"].to_numpy())
    figures = pd.DataFrame([score.figures for score in scores])
    return table.join(figures).dropna(axis=1, how="all")


def _error_of_difference(score: Score, best: Score) -> float:
    """Return the standard error: paired on held-out data, and else of independent estimates."""
    if score is best:
        return 0.0
    if score.pointwise is None or best.pointwise is None:
        return float(np.hypot(score.se, best.se))
    return float(pd.Series(score.pointwise - best.pointwise).sem())


def _edge(variants: Sequence[Model[Any]], option: str, best: int) -> str | None:
    """Return `lowest` or `highest` if the best value is that, and the option can go further."""
    values = [variant.option_values()[option] for variant in variants]
    values = [v[0] if isinstance(v, tuple) and len(v) == 1 else v for v in values]
    if not all(type(value) in (int, float) for value in values) or len(set(values)) < 2:
        return None
    for edge, end, sign in (("lowest", min(values), -1), ("highest", max(values), 1)):
        if values[best] == end:
            with suppress(InputError):
                further = end + sign * (1 if isinstance(end, int) else 0.01 * (abs(end) or 1))
                variants[best].with_options(**{option: further})
                return edge
    return None


def _score(model: Model[Any], data: Any, settings: Settings) -> Score:
    fits: list[Fit] = []

    def fitter(model: Model[Any], data: Any) -> xr.DataTree:
        fits.append(sample(model, data, settings))
        return fits[-1].idata

    score = model.score(data, np.random.default_rng(settings.seed), fitter)
    if score is None:
        evidence = model.oracle_for(data).exact().evidence
        if evidence is None:
            raise NoExactAnswer(
                "There is no evidence to compare: the prior is improper, or the oracle gives none."
            )
        score = Score(evidence.value, evidence.se, evidence.method)
    converged = all(fit.diagnose().converged for fit in fits) if fits else None
    return dataclasses.replace(score, converged=converged)
