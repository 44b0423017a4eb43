"""Migrations of the predictive checks of `dirichlet-multinomial` and `overhypotheses`."""

from typing import Any

import xarray as xr

_STATISTICS_OF_ONE_GROUP = [0, 3]  # the empty cells, and the commonest category


def from_format_1(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Drop the statistics that mean nothing for one group, and note if groups were sampled."""
    if "predictive_checks" not in idata:
        return
    checks = idata["predictive_checks"].to_dataset()
    groups_checked = checks.attrs["groups"]
    if groups_checked < checks.attrs["of_groups"]:
        checks.attrs["note"] = f"On {groups_checked:,} groups taken at random."
    if groups_checked == 1:
        checks = checks.isel(statistic=_STATISTICS_OF_ONE_GROUP)
    idata["predictive_checks"] = checks
