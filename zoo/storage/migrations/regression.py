"""Brings regressions that were saved in an earlier format up to date."""

from typing import Any

import xarray as xr


def from_format_2(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """In format 2 the prior was normal, and small effects were not weighed by themselves."""
    if options["covariates"]:
        options["effect_prior"] = "normal"
    if "term_evidence" in idata:
        evidence = idata["term_evidence"].to_dataset()
        idata["term_evidence"] = evidence.assign(log_best_factor=xr.zeros_like(evidence["se"]))
