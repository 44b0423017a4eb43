"""Does the model describe the data? Test statistics of the data, against those of replicates.

A fit's group `predictive_checks` holds `replicated`, by replicate and statistic, and `observed`, by
statistic or, where a statistic depends on the parameters, by replicate too. Its attribute
`upper_only` may name, between semicolons, statistics whose small values do no harm, and
`headline` may say what a failure means.
"""

import numpy as np
import pandas as pd
import xarray as xr

from zoo.errors import listed
from zoo.findings import Concern, Table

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


def concerns(checks: xr.Dataset) -> list[Concern]:
    """Return one concern, which fails if any statistic does, or none if that cannot be judged."""
    if 2 / (checks.sizes["replicate"] + 1) >= MIN_P:  # too few draws for any check to fail
        return []
    frame = table(checks).frame
    statistics = frame.index.get_level_values("statistic")
    upper_only = statistics.isin(checks.attrs.get("upper_only", "").split("; "))
    is_harmless = upper_only & (frame["observed"] <= frame["upper"])
    failed = frame[(frame["p"] < MIN_P) & ~is_harmless]
    if failed.empty:
        return [Concern("", fails=False, question="fit")]
    described = [
        f"{', '.join(name) if isinstance(name, tuple) else name} ({row.observed:.3g}, against "
        f"{row.lower:.3g} to {row.upper:.3g})"
        for name, row in failed.iterrows()
    ]
    message = f"The data are unlike those that the fit simulates in {listed(described, 3)}."
    message = f"{message} {checks.attrs.get('advice', '')}".strip()
    headline = checks.attrs.get("headline", "")
    return [Concern(message, fails=True, question="fit", headline=headline)]
