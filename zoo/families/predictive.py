"""Test statistics of the data and of replicates, for a fit's group `predictive_checks`.

A replicate is a data set that is simulated from one posterior draw. `zoo.checks.predictive` judges
the group that is made here.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import xarray as xr
from scipy import sparse

from zoo.contract import State
from zoo.findings import Departure
from zoo.numerics.draws import evenly_spaced

REPLICATES = 400
"""How many replicates a check makes, if the fit has as many draws."""

_MAX_CELLS = 12_000
_MIN_GROUPS = 30
# Intervals that should be wider by the root of this still cover 9 times in 10.
_HARMLESS_SPREAD = 1.4
_HARMLESS_FACTOR = 1.25
_SUMMARIES: dict[str, Callable[..., float]] = {
    "mean": np.mean,
    "sd": np.std,
    "least": np.min,
    "greatest": np.max,
}


def checks(
    observed: Mapping[str, float], replicated: Sequence[Mapping[str, float]], **attrs: str
) -> xr.Dataset:
    """Return the group `predictive_checks`.

    Parameters
    ----------
    observed
        The data's statistics, by name.
    replicated
        The same statistics of each replicate.
    **attrs
        `note` goes under the table of checks. `upper_only` names the statistics whose small values
        do no harm, with "; " between them.
    """
    rows = [[replicate[name] for name in observed] for replicate in replicated]
    return xr.Dataset(
        {
            "observed": ("statistic", np.array(list(observed.values()), float)),
            "replicated": (("replicate", "statistic"), np.array(rows, float)),
        },
        coords={"statistic": list(observed)},
        attrs=attrs,
    )


def _count_statistics(counts: np.ndarray) -> dict[str, float]:
    """Return a table's statistics. The spread is Pearson's chi-square of independence, per cell."""
    totals = counts.sum(axis=0)
    expected = np.outer(counts.sum(axis=1), totals / max(1, totals.sum()))
    chi_square = np.sum((counts - expected) ** 2 / np.where(expected > 0, expected, 1))
    statistics = {"empty cells": np.sum(counts == 0)}
    if len(counts) > 1:
        statistics["one-category groups"] = np.sum((counts > 0).sum(axis=1) == 1)
        statistics["spread of groups"] = chi_square / counts.size
    return statistics | {"commonest category": totals.max()}


def of_counts(
    counts: sparse.csr_array,
    draws: int,
    theta: Callable[[int, np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> xr.Dataset:
    """Return the checks of a table of counts. A large table is checked on a sample of its groups.

    Parameters
    ----------
    counts : (groups, categories)
        The data. Each replicate keeps the groups' totals.
    draws
        The number of posterior draws.
    theta
        `theta(draw, rows)` returns the category probabilities from which to simulate those rows
        under that draw, as an array that broadcasts to (rows, categories).
    rng
        The source of randomness.
    """
    group_count, category_count = counts.shape
    sample_size = max(_MIN_GROUPS, _MAX_CELLS // category_count)
    rows = np.sort(rng.permutation(group_count)[:sample_size])
    observed = counts[rows].toarray()
    replicates = [
        _count_statistics(rng.multinomial(observed.sum(axis=1), theta(draw, rows)))
        for draw in evenly_spaced(draws, REPLICATES)
    ]
    return checks(
        _count_statistics(observed),
        replicates,
        note=f"On {len(rows):,} groups taken at random." if len(rows) < group_count else "",
        # A balanced design makes the categories' totals more even than sampling would.
        upper_only="commonest category",
    )


def is_large_for_counts(departure: Departure) -> bool:
    """Say whether a failed check of `of_counts` is off by enough to bear on an answer."""
    if departure.statistic == "spread of groups":  # too little of it only makes intervals cautious
        return departure.ratio > _HARMLESS_SPREAD
    return departure.is_beyond(_HARMLESS_FACTOR)


def of_any_variables(observed: State, replicated: State) -> xr.Dataset:
    """Return checks that suit any model: each observed variable's mean, sd and extremes.

    Parameters
    ----------
    observed
        The observed variables, by name.
    replicated
        The same variables, each with the replicates on a new first axis.
    """

    def statistics(variables: State) -> dict[str, float]:
        return {
            f"{summary} of {name}": summarise(values)
            for name, values in variables.items()
            for summary, summarise in _SUMMARIES.items()
        }

    replicates = [
        statistics(dict(zip(replicated, values, strict=True)))
        for values in zip(*replicated.values(), strict=True)
    ]
    return checks(statistics(observed), replicates)
