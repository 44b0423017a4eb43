"""Posterior predictive checks for tables of counts."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo.blocks.draws import evenly_spaced
from zoo.contract import Table

_REPLICATES = 400
_MAX_CELLS = 12_000
_MIN_GROUPS = 30
_STATISTICS = ["empty cells", "one-category groups", "spread of groups", "commonest category"]


def _statistics(counts: np.ndarray) -> list[float]:
    """The spread is Pearson's chi-square for groups against categories, over the cells."""
    totals = counts.sum(axis=0)
    expected = np.outer(counts.sum(axis=1), totals / max(1, totals.sum()))
    chi_square = np.sum((counts - expected) ** 2 / np.where(expected > 0, expected, 1))
    pure = np.sum((counts > 0).sum(axis=1) == 1)
    return [np.sum(counts == 0), pure, chi_square / counts.size, totals.max()]


def replicated_statistics(
    counts: sparse.csr_array,
    draws: int,
    theta: Callable[[int, int], np.ndarray],
    rng: np.random.Generator,
) -> xr.Dataset:
    """Compare the table with replicates; `theta(draw, groups)` gives their probabilities."""
    most = max(_MIN_GROUPS, _MAX_CELLS // counts.shape[1])
    observed = counts[np.sort(rng.permutation(counts.shape[0])[:most])].toarray()
    sizes = observed.sum(axis=1)
    replicates = [
        _statistics(rng.multinomial(sizes, theta(draw, len(sizes))))
        for draw in evenly_spaced(draws, _REPLICATES)
    ]
    return xr.Dataset(
        {
            "observed": ("statistic", _statistics(observed)),
            "replicated": (("replicate", "statistic"), replicates),
        },
        coords={"statistic": _STATISTICS},
        attrs={"groups": len(sizes), "of_groups": counts.shape[0]},
    )


def predictive_check_table(checks: xr.Dataset) -> Table:
    observed, replicated = checks["observed"], checks["replicated"]
    above, below = (
        (replicated >= observed).sum("replicate"),
        (replicated <= observed).sum("replicate"),
    )
    tail = (np.minimum(above, below) + 1) / (checks.sizes["replicate"] + 1)
    bounds = replicated.quantile([0.025, 0.975], "replicate")
    frame = xr.Dataset(
        {
            "observed": observed,
            "lower": bounds.isel(quantile=0, drop=True),
            "upper": bounds.isel(quantile=1, drop=True),
            "p": np.minimum(1.0, 2 * tail),
        }
    ).to_dataframe()
    if checks.attrs["groups"] == 1:
        frame = frame[~frame.index.get_level_values("statistic").isin(_STATISTICS[1:3])]
    note = (
        f"The central 95% of {checks.sizes['replicate']} tables simulated from the fit, with a "
        "two-sided p estimated from them."
    )
    if checks.attrs["groups"] < checks.attrs["of_groups"]:
        note += f" On {checks.attrs['groups']:,} groups taken at random."
    if (frame["p"] < 0.01).any():
        note += " Where p is below 0.01, the model does not describe the data well."
    return Table("predictive_checks", "Posterior predictive checks", pd.DataFrame(frame), note)
