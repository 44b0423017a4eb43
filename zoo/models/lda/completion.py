"""From either sampler's draws to one aligned posterior."""

import numpy as np
import xarray as xr

from zoo.contract import Draws, State
from zoo.models.lda.tally import Tally
from zoo.numerics.dirichlet import above_zero
from zoo.numerics.draws import thinned_for_pointwise, with_records
from zoo.readers.corpus import Corpus


def tallied(posterior: xr.Dataset, tally: Tally, rng: np.random.Generator) -> Draws:
    """NUTS draws in the form of Gibbs draws, by drawing z given theta and phi."""
    tokens, priors = tally.tokens, tally.priors
    documents = np.repeat(np.arange(len(tokens.starts) - 1), np.diff(tokens.starts))
    words, shape = tokens.words[: len(documents)], posterior["theta"].shape[:2]
    theta, phi = (np.log(above_zero(posterior[name].values)) for name in ("theta", "phi"))
    alpha = np.broadcast_to(np.array(posterior.get("alpha", priors.alpha)), (*shape, priors.topics))
    eta = np.broadcast_to(np.array(posterior.get("eta", priors.eta)), shape)
    states = [tally.empty() for _ in range(shape[0])]
    records: list[State] = []
    for at in np.ndindex(shape):
        logs = theta[at][documents] + phi[at].T[words]
        z = tokens.with_seeds((logs + rng.gumbel(size=logs.shape)).argmax(axis=1))
        records.append(tally.add(states[at[0]], z, alpha[at].copy(), float(eta[at])))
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
