"""Migrations of `beta_prior`, in `overhypotheses` and `kinds`."""

from typing import Any

import numpy as np
import xarray as xr

from zoo.priors import named_prior

_POSITION = "state_position.beta_prior_log__"
_DECLARED_EARLIER = "state_position.gamma_log__", "state_position.alpha_log__"


def from_format_3(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Keep the prior of beta, and pass a learned `beta_prior` from NUTS to the kernel.

    Up to format 3 the option was 1 if it was not given, which now fixes it at 1 as it did then. But
    that 1 was saved even when `--hyperprior` replaced it.
    """
    prior = dict(map(named_prior, options["hyperprior"] or ())).get("beta_prior")
    if prior is None:
        return
    options["beta_prior"] = None
    if prior.in_kernels:
        for chain in [group for group in idata.subtree if _POSITION in group.data_vars]:
            chain.dataset = _without_nuts_moving_it(chain.to_dataset(inherit=False))


def _without_nuts_moving_it(chain: xr.Dataset) -> xr.Dataset:
    chain = chain.assign(state_beta_prior=np.exp(chain[_POSITION])).drop_vars(_POSITION)
    tuning = [name for name in chain if str(name).startswith("state_nuts.")]
    if not any(str(name).startswith("state_position.") for name in chain):
        return chain.drop_vars([*tuning, "draws_diverging"], errors="ignore")
    # The vectors of the tuning have an element for each number that NUTS moves.
    place = sum(chain[name].size for name in _DECLARED_EARLIER if name in chain)
    vectors = [chain[name] for name in tuning if chain[name].ndim and chain[name].size > 1]
    return chain.drop_isel({vector.dims[0]: [place] for vector in vectors})
