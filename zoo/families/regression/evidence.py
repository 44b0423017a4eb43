"""Whether a term matters at all: its Bayes factor, by path sampling (Gelman and Meng 1998).

With the term's scale held at a typical value, a chain is led from no cap on its coefficients down
to a cap of zero and back, adding up the slope of the log evidence on the way. The scale's prior
density over its posterior density there then frees it (Chib 1995).

Taking the scale itself to zero would not do: in a heavy tail, a large effect outlasts any scale.
"""

import copy
from typing import Any, Protocol

import numpy as np
import xarray as xr

from zoo.contract import State, Summary
from zoo.families.regression.scales import Held
from zoo.numerics.draws import batch_error, batches
from zoo.priors import Prior
from zoo.runtime.progress import progress

_LEAST_TRIPS, _STEPS, _SETTLING = 3, 80, 10
_PRECISE, _RELATIVELY_PRECISE = 0.2, 0.08
_POWER = 3  # the caps crowd towards zero, since many data can tell tiny ones apart
_MIDDLES = (np.arange(_STEPS) + 0.5) / _STEPS
_CAPS = _MIDDLES**_POWER / (1 - _MIDDLES)
_WIDTHS = (_POWER / _MIDDLES + 1 / (1 - _MIDDLES)) / _STEPS  # in the log of the cap
_BANDWIDTH = 0.5  # in sds


class Path(Protocol):
    def step_at(self, state: State, held: Held, rng: np.random.Generator) -> float:
        """Move the chain at this point, and return the log evidence's slope in the log cap."""


def _rise(slopes: list[list[float]]) -> tuple[float, float]:
    """Return the log evidence that some passes up the caps gain, and its error."""
    rises = np.array(slopes) * _WIDTHS
    parts = rises - rises.mean(axis=0)
    # A few passes can agree by luck, so their spread is never taken below what their steps imply.
    squares = np.sum(parts**2) + 1e-300
    correlation = np.clip(np.sum(parts[:, 1:] * parts[:, :-1]) / squares, 0, 0.9)
    spread = max(np.sum(parts.sum(axis=1) ** 2), squares * (1 + correlation) / (1 - correlation))
    return rises.sum() / len(rises), np.sqrt(spread / len(parts) / (len(parts) - 1))


def _freeing(scales: np.ndarray, prior: Prior) -> tuple[float, float, float]:
    """Return the median scale, the log of its prior over its posterior density, and the error."""
    logs = np.log(scales).ravel()
    middle, width = np.sort(logs)[len(logs) // 2], _BANDWIDTH * (logs.std() or 1)
    heights = np.exp(-(((logs - middle) / width) ** 2) / 2)
    # The root undoes the smoothing, exactly so for a normal posterior.
    density = heights.mean() / width * np.sqrt((1 + _BANDWIDTH**2) / (2 * np.pi))
    error = batch_error(heights[run].mean() / heights.mean() - 1 for run in batches(len(logs)))
    return np.exp(middle), float(prior.log_density(middle) - np.log(density)), float(error)


def group(
    summary: Summary[Any, Any], states: list[State], rng: np.random.Generator, most_trips: int
) -> dict[str, xr.Dataset]:
    """Return `term_evidence`: each term's log Bayes factor against the model without it.

    With it is the greatest such factor under any cap, which is the evidence for effects smaller
    than the prior expects. There is none if a hyperparameter needs NUTS, for then the kernel
    cannot follow a path alone.
    """
    priors = summary.model.priors(summary.data)
    records = summary.model.hyperparameters(summary.data)
    if not all(records[name].is_updated_by_kernel(prior) for name, prior in priors.learned.items()):
        return {}
    kernel: Path = summary.model.kernel_for(summary.data)
    posterior, design = (
        summary.idata["posterior"].dataset,
        summary.model.reader.design(summary.data),
    )
    sizes, found = np.sqrt(np.mean(posterior["coefficient"].values ** 2, axis=(0, 1))), []
    with progress("Weighing the terms", len(design.terms)) as advance:
        for term in range(len(design.terms)):
            draws = posterior["effect_scale"].values[..., term]
            scale, freeing, its_error = _freeing(draws, priors["effect_scale"])
            caps = _CAPS * max(scale, sizes[design.term_of == term].max())
            way, slopes = [*[np.inf] * _SETTLING, *caps[::-1], *caps], list[list[float]]()
            for trip in range(most_trips):
                state = copy.deepcopy(states[trip % len(states)])
                both = [kernel.step_at(state, Held(term, scale, cap), rng) for cap in way]
                slopes += [both[_SETTLING:-_STEPS][::-1], both[-_STEPS:]]
                rise, error = _rise(slopes)
                value = rise + freeing
                if trip + 1 >= _LEAST_TRIPS and error < max(_PRECISE, _RELATIVELY_PRECISE * value):
                    break
            best = np.cumsum(np.mean(slopes, axis=0) * _WIDTHS).max()
            found.append((value, np.hypot(error, its_error), best))
            advance(1)
    names = "log_bayes_factor", "se", "log_best_factor"
    variables = {name: ("term", own) for name, own in zip(names, np.transpose(found), strict=True)}
    return {"term_evidence": xr.Dataset(variables, {"term": design.terms})}
