"""Brings regressions that were saved in an earlier format up to date."""

from typing import Any

import xarray as xr

from zoo.priors import named_prior


def from_format_2(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """In format 2 the prior was normal, and small effects were not weighed by themselves."""
    if options.get("covariates"):
        options["effect_prior"] = "normal"
    if "term_evidence" in idata:
        evidence = idata["term_evidence"].to_dataset()
        idata["term_evidence"] = evidence.assign(log_best_factor=xr.zeros_like(evidence["se"]))


def from_format_3(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Format 3 could have normal effects, whose scale was Exponential(1) unless given a prior."""
    if options.pop("effect_prior", None) != "normal" or not options["covariates"]:
        return
    options["local_variances"] = False
    if "effect_scale" not in [named_prior(text)[0] for text in options["hyperprior"]]:
        options["hyperprior"] = [*options["hyperprior"], "effect_scale=exponential(1)"]
