"""Brings fits that were saved in an earlier format up to date."""

import json
from typing import Any

import numpy as np
import xarray as xr

from zoo.data.counts import Counts
from zoo.numerics.variates import dirichlet_draws


def from_format_1(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """In format 1 the paper's prior was the default, and chains did not record theta."""
    if options["hyperprior"] is not None:
        options["alpha_rate"] = None
    data = Counts.from_dataset(idata["zoo_data"].to_dataset())
    if not (options["keep_theta"] or data.cells <= 500):
        return
    for chain in (group for group in idata.subtree if "chain" in group.attrs):
        shared = json.loads(chain.attrs["draws_in_posterior"])
        if shared:
            chain.attrs["draws_in_posterior"] = json.dumps([*shared, "theta"])
        elif "draws_alpha" in chain:
            alpha, beta = (chain.dataset[f"draws_{name}"].values for name in ("alpha", "beta"))
            shapes = np.repeat(alpha.reshape(len(beta), -1), np.diff(data.starts), axis=1) * beta
            rng = np.random.default_rng(json.loads(chain.attrs["chain"])["number"])
            blocks = np.split(shapes[:, None] + data.dense(), data.starts[1:-1], axis=-1)
            theta = np.concatenate([dirichlet_draws(rng, block) for block in blocks], axis=-1)
            chain["draws_theta"] = xr.Variable([f"draws_theta_axis_{n}" for n in range(3)], theta)
