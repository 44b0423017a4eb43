"""From either sampler's draws to one aligned posterior."""

import numpy as np
import xarray as xr

from zoo.blocks.dirichlet import above_zero
from zoo.blocks.draws import one_by_one, thinned_for_pointwise, with_records
from zoo.blocks.topics.assignments import given_parameters
from zoo.contract import Draws
from zoo.data.corpus.corpus import Corpus
from zoo.models.lda.tally import Tally


def tallied(posterior: xr.Dataset, tally: Tally, rng: np.random.Generator) -> Draws:
    """NUTS draws in the form of Gibbs draws, by drawing z given theta and phi."""
    states = [tally.empty() for _ in range(posterior.sizes["chain"])]
    records = [
        tally.add(states[chain], *given_parameters(tally.tokens, tally.priors, drawn, rng))
        for chain, drawn in one_by_one(posterior)
    ]
    return Draws(with_records(posterior, records, {"order": ("topic",)}), states)


def aligned(posterior: xr.Dataset, chain_orders: np.ndarray) -> xr.Dataset:
    """Relabel every draw: within its chain as it was tallied, then to the pooled topics."""
    order = np.take_along_axis(posterior["order"].values, chain_orders[:, None], axis=2)
    posterior = posterior.drop_vars("order")
    for name, array in posterior.data_vars.items():
        if "topic" in array.dims:
            others = [axis for axis in range(2, array.ndim) if array.dims[axis] != "topic"]
            places, axis = np.expand_dims(order, tuple(others)), array.dims.index("topic")
            posterior[name] = array.copy(
                data=above_zero(np.take_along_axis(array.values, places, axis))
            )
    return posterior


def log_likelihood(corpus: Corpus, posterior: xr.Dataset) -> xr.Dataset:
    """Of each token, so that `az.loo` leaves out one word at a time."""
    kept, cells = thinned_for_pointwise(posterior, corpus.size), corpus.counts.tocoo()
    theta, phi = kept["theta"].values, kept["phi"].values
    values = np.empty((*theta.shape[:2], corpus.size))
    for at in np.ndindex(theta.shape[:2]):
        chances = np.einsum("ck,kc->c", theta[at][cells.row], phi[at][:, cells.col])
        values[at] = np.repeat(np.log(above_zero(chances)), cells.data)
    coords = {"chain": kept["chain"], "draw": kept["draw"]}
    return xr.Dataset({"words": (("chain", "draw", "token"), values)}, coords=coords)
