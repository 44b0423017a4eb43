"""Migrations of the covariates of `overhypotheses` and `lda`."""

from typing import Any

import xarray as xr

from zoo.priors import named_prior


def from_format_2(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Name the normal prior, which was the only one, and add the evidence for small effects.

    Format 2 did not weigh small effects by themselves. A log Bayes factor of 0 for them leaves
    each term's verdict as it was.
    """
    if options.get("covariates"):
        options["effect_prior"] = "normal"
    if "term_evidence" in idata:
        evidence = idata["term_evidence"].to_dataset()
        idata["term_evidence"] = evidence.assign(log_best_factor=xr.zeros_like(evidence["se"]))


def from_format_3(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Replace the option `effect_prior` by the two that say the same.

    Its value "normal" meant no local variances, and scales that were Exponential(1) unless
    `--hyperprior` gave them another prior.
    """
    effect_prior = options.pop("effect_prior", None)
    if effect_prior != "normal" or not options["covariates"]:
        return
    options["local_variances"] = False
    if "effect_scale" not in dict(map(named_prior, options["hyperprior"])):
        options["hyperprior"] = [*options["hyperprior"], "effect_scale=exponential(1)"]
