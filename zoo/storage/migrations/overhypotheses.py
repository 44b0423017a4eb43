"""Migrations of `overhypotheses`. Those of its covariates are in `regression.py`."""

import json
from typing import Any

import numpy as np
import xarray as xr

from zoo.data.counts import Counts
from zoo.numerics.variates import dirichlet_draws

_MAX_CELLS_DRAWN = 500  # as in format 2


def from_format_1(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Keep alpha's prior, and give each chain the draws of theta that it would have recorded.

    Format 1 saved an `alpha_rate` even when a hyperprior replaced it. It drew theta after the
    chains had finished, so a finished fit has it in its posterior, and a checkpoint has none.
    """
    if options["hyperprior"] is not None:
        options["alpha_rate"] = None
    data = Counts.from_dataset(idata["zoo_data"].to_dataset())
    if not options["keep_theta"] and data.cells > _MAX_CELLS_DRAWN:
        return
    for chain in (group for group in idata.subtree if "chain" in group.attrs):
        in_posterior = json.loads(chain.attrs["draws_in_posterior"])
        if in_posterior:
            chain.attrs["draws_in_posterior"] = json.dumps([*in_posterior, "theta"])
        elif "draws_alpha" in chain:
            dims = [f"draws_theta_axis_{axis}" for axis in range(3)]
            chain["draws_theta"] = xr.Variable(dims, _drawn_theta(chain, data))


def _drawn_theta(chain: xr.DataTree, data: Counts) -> np.ndarray:
    """Return theta given each of a chain's draws, of the shape (draws, groups, categories)."""
    beta = chain.dataset["draws_beta"].values
    alpha = chain.dataset["draws_alpha"].values.reshape(len(beta), -1)
    prior_counts = np.repeat(alpha, np.diff(data.starts), axis=1) * beta
    by_feature = np.split(prior_counts[:, None] + data.dense(), data.starts[1:-1], axis=-1)
    rng = np.random.default_rng(json.loads(chain.attrs["chain"])["number"])
    return np.concatenate([dirichlet_draws(rng, shapes) for shapes in by_feature], axis=-1)
