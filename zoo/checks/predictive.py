"""Does the model describe the data? Test statistics of the data, against those of replicates.

A fit's group `predictive_checks` holds `replicated`, by replicate and statistic, and `observed`, by
statistic or, where a statistic depends on the parameters, by replicate too. Its attribute
`upper_only` may name, between semicolons, statistics whose small values do no harm.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from zoo.errors import listed
from zoo.findings import Concern, Departure, Table

MIN_P = 0.01


def table(checks: xr.Dataset) -> Table:
    """Return each statistic with the central 95% of its replicates, and a two-sided p-value."""
    observed = checks["observed"]
    replicated = checks["replicated"]
    above = (replicated >= observed).sum("replicate")
    below = (replicated <= observed).sum("replicate")
    tail = np.minimum(above, below) + 1
    bounds = replicated.quantile([0.025, 0.975], "replicate")
    frame = xr.Dataset(
        {
            "observed": observed.mean(set(observed.dims) & {"replicate"}),
            "lower": bounds.isel(quantile=0, drop=True),
            "upper": bounds.isel(quantile=1, drop=True),
            "p": np.minimum(1.0, 2 * tail / (checks.sizes["replicate"] + 1)),
        }
    ).to_dataframe()
    note = (
        f"The central 95% of {checks.sizes['replicate']} data sets simulated from the fit, with a "
        f"two-sided p estimated from them. {checks.attrs.get('note', '')}"
    )
    return Table(
        "predictive_checks", "Posterior predictive checks", pd.DataFrame(frame), note.strip()
    )


def concerns(checks: xr.Dataset, misfit: Callable[[Departure], str]) -> list[Concern]:
    """Return a failure for each way in which a misfit bears on the answer, and a note on the rest.

    `misfit` is the model's `Summary.misfit`.
    """
    if 2 / (checks.sizes["replicate"] + 1) >= MIN_P:  # too few draws for any check to fail
        return []
    frame = table(checks).frame
    statistics = frame.index.get_level_values("statistic")
    upper_only = statistics.isin(checks.attrs.get("upper_only", "").split("; "))
    is_harmless = upper_only & (frame["observed"] <= frame["upper"])
    by_meaning: dict[str, list[str]] = {"": []}
    for name, row in frame[(frame["p"] < MIN_P) & ~is_harmless].iterrows():
        *feature, statistic = name if isinstance(name, tuple) else (name,)
        departure = Departure(statistic, row["observed"], row["lower"], row["upper"])
        described = ", ".join([*feature, _described(departure)])
        by_meaning.setdefault(misfit(departure), []).append(described)

    opening = "The data are unlike those that the fit simulates in"
    note = ""
    if slight := by_meaning.pop(""):
        note = f"{opening} {listed(slight, 3)}, but not so as to bear on the answer."
    failures = [
        Concern(f"{opening} {listed(described, 3)}. {meaning}", fails=True, question="fit")
        for meaning, described in by_meaning.items()
    ]
    return [*failures, Concern(note, fails=False, question="fit")]


def _described(departure: Departure) -> str:
    """Return the figures, with enough digits to set the observed one apart from the range."""
    statistic, *figures = departure
    for digits in range(3, 10):
        observed, lower, upper = (f"{float(f'{figure:.{digits}g}'):,.10g}" for figure in figures)
        if observed not in (lower, upper):
            break
    return f"{statistic} ({observed}, against {lower} to {upper})"
