"""Whether a term matters at all: its Bayes factor, by path sampling (Gelman and Meng 1998).

With its scale at zero a term is gone. A chain is led from the largest plausible scale down to zero
and back, adding up the slope of the log evidence on the way.
"""

import copy
from typing import Any, Protocol

import numpy as np
import xarray as xr
from scipy.special import logsumexp, softmax

from zoo.blocks.hyperprior import FAMILIES
from zoo.contract import State, Summary
from zoo.priors import Prior
from zoo.support.progress import progress

_LEAST_TRIPS, _STEPS, _SETTLING = 3, 80, 10
_PRECISE, _RELATIVELY_PRECISE = 0.2, 0.08
_POWER = 3  # the scales crowd towards zero, since many data can tell tiny ones apart
_MIDDLES = (np.arange(_STEPS) + 0.5) / _STEPS


class Path(Protocol):
    def step_at(self, state: State, term: int, scale: float, rng: np.random.Generator) -> float:
        """Move the chain with one term's scale held, and return the slope of the log evidence."""


def _log_bayes_factor(slopes: list[list[float]], top: float, prior: Prior) -> tuple[float, float]:
    """Return the estimate from some passes up the scales, and its error from their spread."""
    widths = _POWER / _MIDDLES / _STEPS  # in the log of the scale
    rises = np.array(slopes) * widths
    log_evidence = np.cumsum(rises, axis=1) - rises / 2
    logs = log_evidence.mean(axis=0) + prior.log_density(np.log(top * _MIDDLES**_POWER))
    # What each step adds to the estimate, by the delta method, about its mean over the passes.
    chances = softmax(logs + np.log(widths))
    parts = (rises - rises.mean(axis=0)) * (np.cumsum(chances[::-1])[::-1] - chances / 2)
    # A few passes can agree by luck, so their spread is never taken below what their steps imply.
    squares = np.sum(parts**2) + 1e-300
    correlation = np.clip(np.sum(parts[:, 1:] * parts[:, :-1]) / squares, 0, 0.9)
    spread = max(np.sum(parts.sum(axis=1) ** 2), squares * (1 + correlation) / (1 - correlation))
    return float(logsumexp(logs, b=widths)), float(np.sqrt(spread / len(parts) / (len(parts) - 1)))


def group(
    summary: Summary[Any, Any], states: list[State], rng: np.random.Generator, most_trips: int
) -> dict[str, xr.Dataset]:
    """Return `term_evidence`: each term's log Bayes factor against the model without it.

    There is none if a hyperparameter needs NUTS, for then the kernel cannot follow a path alone.
    """
    priors, learns = summary.model.priors(summary.data), summary.model.learns()
    learned = {name: prior for name, prior in priors.items() if isinstance(prior, Prior)}
    if not all(name in learns and prior.family in FAMILIES for name, prior in learned.items()):
        return {}
    kernel: Path = summary.model.kernel(summary.data, priors)
    scales, prior, found = (
        summary.idata["posterior"].dataset["effect_scale"],
        priors["effect_scale"],
        [],
    )
    with progress("Weighing the terms", scales.sizes["term"]) as advance:
        for term, top in enumerate(1.2 * scales.max(("chain", "draw")).values):
            grid, slopes = top * _MIDDLES**_POWER, list[list[float]]()
            for trip in range(most_trips):
                state = copy.deepcopy(states[trip % len(states)])
                way = [
                    *np.linspace(state["effect_scale"][term], top, _SETTLING),
                    *grid[::-1],
                    *grid,
                ]
                both = [kernel.step_at(state, term, scale, rng) for scale in way][_SETTLING:]
                slopes += [both[:_STEPS][::-1], both[_STEPS:]]
                value, error = _log_bayes_factor(slopes, top, prior)
                if trip + 1 >= _LEAST_TRIPS and error < max(_PRECISE, _RELATIVELY_PRECISE * value):
                    break
            found.append((value, error))
            advance(1)
    values, errors = np.transpose(found)
    variables = {"log_bayes_factor": ("term", values), "se": ("term", errors)}
    return {"term_evidence": xr.Dataset(variables, {"term": scales["term"].values})}
