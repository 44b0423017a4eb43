"""Migrations of `overhypotheses`. Those of its covariates are in `regression.py`."""

import json
from typing import Any

import numpy as np
import xarray as xr

from zoo.data.counts import Counts
from zoo.numerics.variates import dirichlet_draws

_MAX_CELLS_DRAWN = 500  # as in format 2


def from_format_1(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Keep alpha's prior, and give each chain the draws that it would have made in format 2."""
    prior = options["hyperprior"]  # alpha's alone, where later formats have a list
    options["hyperprior"] = [] if prior is None else [prior]
    if prior is not None:  # a rate was saved even when this replaced it
        options["alpha_rate"] = None
    data = Counts.from_dataset(idata["zoo_data"].to_dataset())
    for chain in [group for group in idata.subtree if "chain" in group.attrs]:
        _drop_betas_of_features(chain, data)
        if options["keep_theta"] or data.cells <= _MAX_CELLS_DRAWN:
            _add_theta(chain, data)


def _drop_betas_of_features(chain: xr.DataTree, data: Counts) -> None:
    """Format 1 drew `beta_1`, `beta_2` and so on, beside the `beta` that joins them.

    A chain that had finished would keep them, and then not match those that are resumed.
    """
    names = [f"beta_{number}" for number in range(1, len(data.blocks) + 1)]
    for name in names:
        if f"draws_{name}" in chain:
            del chain[f"draws_{name}"]
    in_posterior = json.loads(chain.attrs["draws_in_posterior"])
    kept = [name for name in in_posterior if name not in names]
    chain.attrs["draws_in_posterior"] = json.dumps(kept)


def _add_theta(chain: xr.DataTree, data: Counts) -> None:
    """Format 1 drew theta after sampling, so a finished fit has it, and a checkpoint has none."""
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
