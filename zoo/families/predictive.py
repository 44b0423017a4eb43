"""Test statistics of the data and of replicates, for a fit's group `predictive_checks`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np
import xarray as xr
from scipy import sparse

from zoo.contract import State
from zoo.numerics.draws import evenly_spaced

REPLICATES = 400
_MAX_CELLS = 12_000
_MIN_GROUPS = 30


def checks(
    observed: Mapping[str, float], replicated: Sequence[Mapping[str, float]], **attrs: str
) -> xr.Dataset:
    """Return the group. A `note` goes under its table, and `advice` into a bad verdict."""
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
    """The spread is Pearson's chi-square for groups against categories, over the cells."""
    totals = counts.sum(axis=0)
    expected = np.outer(counts.sum(axis=1), totals / max(1, totals.sum()))
    chi_square = np.sum((counts - expected) ** 2 / np.where(expected > 0, expected, 1))
    found = {"empty cells": np.sum(counts == 0)}
    if len(counts) > 1:
        found["one-category groups"] = np.sum((counts > 0).sum(axis=1) == 1)
        found["spread of groups"] = chi_square / counts.size
    return found | {"commonest category": totals.max()}


def of_counts(
    counts: sparse.csr_array,
    draws: int,
    theta: Callable[[int, np.ndarray], np.ndarray],
    rng: np.random.Generator,
    advice: str,
) -> xr.Dataset:
    """Return checks of a table; `theta(draw, rows)` gives a replicate's probabilities."""
    most = max(_MIN_GROUPS, _MAX_CELLS // counts.shape[1])
    rows = np.sort(rng.permutation(counts.shape[0])[:most])
    observed = counts[rows].toarray()
    replicates = [
        _count_statistics(rng.multinomial(observed.sum(axis=1), theta(draw, rows)))
        for draw in evenly_spaced(draws, REPLICATES)
    ]
    note = f"On {len(rows):,} groups taken at random." * (len(rows) < counts.shape[0])
    attrs = {
        "note": note,
        "advice": advice,
        "upper_only": "commonest category",
    }  # designs balance it
    return checks(_count_statistics(observed), replicates, **attrs)


def of_any_variables(observed: State, replicated: State) -> xr.Dataset:
    """Return checks that suit any model: each observed variable's mean, sd and extremes."""
    summaries: dict[str, Callable[..., float]]
    summaries = {"mean": np.mean, "sd": np.std, "least": np.min, "greatest": np.max}

    def statistics(variables: State) -> dict[str, float]:
        pairs = product(variables.items(), summaries.items())
        return {f"{kind} of {name}": summary(values) for (name, values), (kind, summary) in pairs}

    rows = zip(*replicated.values(), strict=True)
    replicates = [statistics(dict(zip(replicated, row, strict=True))) for row in rows]
    return checks(statistics(observed), replicates)
