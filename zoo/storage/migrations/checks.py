"""Migrations of the count models' predictive checks."""

from typing import Any

import xarray as xr

_STATISTICS_OF_ONE_GROUP = [0, 3]


def from_format_1(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Format 1 kept statistics that mean nothing for one group, and had no note on its sample."""
    if "predictive_checks" not in idata:
        return
    checks = idata["predictive_checks"].to_dataset()
    if checks.attrs["groups"] < checks.attrs["of_groups"]:
        checks.attrs["note"] = f"On {checks.attrs['groups']:,} groups taken at random."
    if checks.attrs["groups"] == 1:
        checks = checks.isel(statistic=_STATISTICS_OF_ONE_GROUP)
    idata["predictive_checks"] = checks
