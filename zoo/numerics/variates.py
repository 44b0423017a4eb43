"""The kernels' Dirichlet draws. Simulators have their own, so that no bug agrees with itself."""

import numpy as np

from zoo.numerics.dirichlet import above_zero


def log_gamma_draws(rng: np.random.Generator, shape: np.ndarray) -> np.ndarray:
    """Return the log of a Gamma(shape, 1) draw for each element of `shape`.

    The draws themselves underflow for shapes near 0.001. So this uses the fact that Gamma(a) is
    Gamma(a + 1) times U^(1 / a), where U is uniform.
    """
    reduction = rng.standard_exponential(np.shape(shape)) / np.maximum(shape, 1e-300)
    return np.log(rng.standard_gamma(shape + 1)) - reduction


def dirichlet_draws(rng: np.random.Generator, concentration: np.ndarray) -> np.ndarray:
    """Return one draw from each of some Dirichlet distributions.

    Parameters
    ----------
    rng
        The source of randomness.
    concentration : (..., categories)
        Positive, and as small as need be.

    Returns
    -------
    (..., categories)
        Probabilities that sum to 1 along the last axis. None is exactly 0.
    """
    logs = log_gamma_draws(rng, concentration)
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return above_zero(weights / weights.sum(axis=-1, keepdims=True))
