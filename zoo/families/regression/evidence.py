"""Whether a term matters at all: its Bayes factor, by path sampling (Gelman and Meng 1998).

With the term's scale held at a typical value, a chain is led from no cap on its coefficients down
to a cap of zero and back, adding up the derivative of the log evidence on the way. That gives the
Bayes factor at that scale. The scale's prior density over its posterior density there turns it
into the Bayes factor with the scale learned (Chib 1995).

Taking the scale itself to zero would not do: in a heavy tail, a large effect outlasts any scale.

A term is weighed only as far as its verdict needs. A short trip comes first, and if even its lower
sum is overwhelming, that is reported as a bound. Otherwise whole trips are made until more of them
could not change the verdict.
"""

import copy
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Any, NamedTuple, Protocol

import numpy as np
import xarray as xr

from zoo.contract import State, Summary
from zoo.families.regression.scales import Held
from zoo.numerics.draws import batch_error, batches
from zoo.priors import Prior
from zoo.runtime.progress import progress

DECISIVE = np.log(10)
"""The log Bayes factor from which a term is said to matter, or by its negative not to."""

_OVERWHELMING = np.log(1000)
_SETTLED_ERRORS = 4  # a verdict needs two, and the estimate could move by two more
_SETTLING_STEPS = 10
# A factor too near a threshold to be settled is left once this many trips give this error.
_TRIPS_IF_UNSETTLED = 3
_TOLERANCE = 0.2
_BANDWIDTH = 0.5  # of the estimate of a log scale's posterior density, in sds

# The midpoint rule in u, where the cap is u^3 / (1 - u) times the size of the coefficients. The
# caps crowd towards zero, since large data can tell tiny ones apart.
_STEPS = 80
_POWER = 3
_MIDPOINTS = (np.arange(_STEPS) + 0.5) / _STEPS
_RELATIVE_CAPS = _MIDPOINTS**_POWER / (1 - _MIDPOINTS)
_LOG_CAP_WIDTHS = (_POWER / _MIDPOINTS + 1 / (1 - _MIDPOINTS)) / _STEPS
_SHORT_TRIP = slice(1, None, 4)  # the caps that it visits


class Path(Protocol):
    """A kernel that can follow the path.

    Attributes
    ----------
    trips_abreast
        How many chains it moves in little more time than one.
    """

    trips_abreast: int

    def step_at(self, states: list[State], held: Held, rng: np.random.Generator) -> list[float]:
        """Move the chains at this point, and return each one's d log evidence / d log cap."""


class _HeldScale(NamedTuple):
    """Where a scale is held, and there the log of its prior over its posterior density."""

    value: float
    log_density_ratio: float
    error: float


class _TermEvidence(NamedTuple):
    """The variables of the group `term_evidence`, for one term."""

    log_bayes_factor: float
    se: float
    log_best_factor: float


def term_evidence(
    summary: Summary[Any, Any], states: list[State], rng: np.random.Generator, max_trips: int
) -> dict[str, xr.Dataset]:
    """Return the group `term_evidence`, by its name.

    There is none if a hyperparameter needs NUTS, for then the kernel cannot follow a path alone.

    Parameters
    ----------
    summary
        The fit's. Its model has a reader with a `design`, and a kernel that is a `Path`.
    states, rng
        As in `Summary.groups`. The states are not changed.
    max_trips
        The most trips, down the caps and up again, that are made for one term.

    Returns
    -------
    dict
        The group holds, by term, the `log_bayes_factor` against the model without that term and its
        `se`. `log_best_factor` is the greatest such factor under any cap, which is the evidence for
        effects that are smaller than the prior expects. Where `se` is NaN, both are lower bounds.
    """
    model = summary.model
    priors = model.priors(summary.data)
    records = model.hyperparameters(summary.data)
    if not all(records[name].is_updated_by_kernel(prior) for name, prior in priors.learned.items()):
        return {}
    kernel: Path = model.kernel_for(summary.data)
    design = model.reader.design(summary.data)
    posterior = summary.idata["posterior"].dataset
    sizes = np.sqrt(np.mean(posterior["coefficient"].values ** 2, axis=(0, 1)))

    by_term = []
    with progress("Weighing the terms", len(design.terms)) as advance:
        for term in range(len(design.terms)):
            scale = _held_scale(posterior["effect_scale"].values[..., term], priors["effect_scale"])
            caps = _RELATIVE_CAPS * max(scale.value, sizes[design.term_of == term].max())
            by_term.append(_weigh_term(kernel, states, term, scale, caps, rng, max_trips))
            advance(1)
    columns = zip(_TermEvidence._fields, np.transpose(by_term), strict=True)
    variables = {name: ("term", values) for name, values in columns}
    return {"term_evidence": xr.Dataset(variables, {"term": design.terms})}


def _weigh_term(
    kernel: Path,
    states: list[State],
    term: int,
    scale: _HeldScale,
    caps: np.ndarray,
    rng: np.random.Generator,
    max_trips: int,
) -> _TermEvidence:
    """Make trips, from each chain's last state in turn, until the term's verdict is settled."""

    def passes_from(starts: list[State], caps: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the derivatives on the way down and then up, by chain and by ascending cap."""
        chains = [copy.deepcopy(state) for state in starts]

        def along(caps: Iterable[float]) -> np.ndarray:
            points = (Held(term, scale.value, cap) for cap in caps)
            return np.transpose([kernel.step_at(chains, held, rng) for held in points])

        along([np.inf] * _SETTLING_STEPS)
        yield along(caps[::-1])[:, ::-1]
        yield along(caps)

    short_caps = caps[_SHORT_TRIP]
    if bound := _overwhelming_bound(passes_from(states[-1:], short_caps), short_caps, scale):
        return _TermEvidence(bound, np.nan, bound)

    passes: list[np.ndarray] = []
    for trips in batched(range(max_trips), kernel.trips_abreast):
        for by_chain in passes_from([states[trip % len(states)] for trip in trips], caps):
            passes += list(by_chain)
        integral, error = _path_integral(passes)
        evidence = _TermEvidence(
            log_bayes_factor=integral + scale.log_density_ratio,
            se=np.hypot(error, scale.error),
            log_best_factor=np.cumsum(np.mean(passes, axis=0) * _LOG_CAP_WIDTHS).max(),
        )
        if _is_settled(evidence) or (trips[-1] + 1 >= _TRIPS_IF_UNSETTLED and error < _TOLERANCE):
            break
    return evidence


def _overwhelming_bound(
    passes: Iterable[np.ndarray], caps: np.ndarray, scale: _HeldScale
) -> float | None:
    """Return a lower bound on the log Bayes factor, or None as soon as it is not overwhelming.

    A hurried chain lags, so it overstates the derivative on the way down and understates it on the
    way up. Each step between caps takes the least derivative seen at either end in either pass,
    which also turns the noise and the coarseness of the steps against the term.
    """
    least = np.full(len(caps), np.inf)
    bound = None
    for derivatives in passes:
        least = np.minimum(least, derivatives.min(axis=0))
        lower_sum = np.minimum(least[:-1], least[1:]) @ np.diff(np.log(caps))
        bound = float(lower_sum + scale.log_density_ratio - 2 * scale.error)
        if not bound > _OVERWHELMING:
            return None
    return bound


def _is_settled(evidence: _TermEvidence) -> bool:
    """Say whether the verdict is the same for every value that further trips could well give."""
    reach = _SETTLED_ERRORS * evidence.se
    lowest = evidence.log_bayes_factor - reach
    highest = evidence.log_bayes_factor + reach
    if lowest > DECISIVE:
        return True
    if highest < -DECISIVE:
        return abs(evidence.log_best_factor - DECISIVE) > reach / 2
    # Unclear stays unclear unless the factor itself lies beyond a threshold.
    return abs(evidence.log_bayes_factor) + reach / 2 < DECISIVE


def _path_integral(passes: list[np.ndarray]) -> tuple[float, float]:
    """Return the mean gain in log evidence from a cap of zero to none, and its standard error."""
    gains = np.array(passes) * _LOG_CAP_WIDTHS
    deviations = gains - gains.mean(axis=0)
    between_passes = np.sum(deviations.sum(axis=1) ** 2)
    # A few passes can agree by luck, so their spread is never taken below what their steps imply.
    squares = np.sum(deviations**2) + 1e-300
    correlation = np.clip(np.sum(deviations[:, 1:] * deviations[:, :-1]) / squares, 0, 0.9)
    spread = max(between_passes, squares * (1 + correlation) / (1 - correlation))
    return gains.sum() / len(passes), np.sqrt(spread / len(passes) / (len(passes) - 1))


def _held_scale(draws: np.ndarray, prior: Prior) -> _HeldScale:
    """Return a scale's median, where a normal kernel estimates its posterior density."""
    logs = np.log(draws).ravel()
    median = np.sort(logs)[len(logs) // 2]
    bandwidth = _BANDWIDTH * (logs.std() or 1)
    heights = np.exp(-(((logs - median) / bandwidth) ** 2) / 2)
    # The root undoes the smoothing, exactly so for a normal posterior.
    density = heights.mean() / bandwidth * np.sqrt((1 + _BANDWIDTH**2) / (2 * np.pi))
    error = batch_error(heights[run].mean() / heights.mean() - 1 for run in batches(len(logs)))
    error = np.nan_to_num(error, nan=np.inf)  # one draw tells nothing
    log_density_ratio = prior.log_density(median) - np.log(density)
    return _HeldScale(np.exp(median), float(log_density_ratio), float(error))
