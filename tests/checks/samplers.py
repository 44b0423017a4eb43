"""Right and wrong samplers of the marbles' posterior, Dirichlet(2, 5, 6), that use only NumPy."""

import numpy as np
import xarray as xr
from scipy import stats

COUNTS = np.array([1, 4, 5])
POSTERIOR = stats.dirichlet(COUNTS + 1)
DRAWS = 4000


def right(rng, size=DRAWS):
    return rng.dirichlet(COUNTS + 1, size)


def sticky(rng, size=4 * DRAWS):
    """Right, but it stays where it is three times in four."""
    moves = (rng.random(size) < 0.25).cumsum()
    return right(rng, moves[-1] + 1)[moves]


def normal(rng):
    return rng.multivariate_normal(POSTERIOR.mean(), POSTERIOR.cov(), DRAWS)


def independent_betas(rng):
    return rng.beta(COUNTS + 1, 12 - COUNTS, (DRAWS, 3))


def mirrored(rng):
    return 2 * POSTERIOR.mean() - right(rng)


def stronger_prior(rng):
    return rng.dirichlet(COUNTS + 1.2, DRAWS)


def as_draws(theta, chains=4):
    """With neither the model's name for the last dimension, nor its labels."""
    values = theta.reshape(chains, -1, theta.shape[-1])
    return xr.Dataset({"theta": (("chain", "draw", "theta_dim_0"), values)})


def as_quantities(theta):
    labels = {"category": ["red", "green", "blue"]}
    return as_draws(theta).rename(theta_dim_0="category").assign_coords(labels)
