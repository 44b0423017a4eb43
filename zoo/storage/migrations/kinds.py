"""Brings fits of `kinds` that were saved in an earlier format up to date."""

from typing import Any

import xarray as xr


def from_format_3(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Up to format 3, no kind was joined to another for being doubtful, so each is one piece."""
    if "kinds" in idata:
        idata["kinds/piece"] = idata["kinds/kind"]
