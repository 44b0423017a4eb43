"""The kernels' Dirichlet draws. Simulators have their own, so that no bug agrees with itself."""

import numpy as np

from zoo.numerics.dirichlet import above_zero


def log_gamma_draws(rng: np.random.Generator, shape: np.ndarray) -> np.ndarray:
    """Return logs of Gamma(shape) draws; the draws themselves underflow for shapes near 0.001."""
    boost = rng.standard_exponential(np.shape(shape)) / np.maximum(shape, 1e-300)
    return np.log(rng.standard_gamma(shape + 1)) - boost


def dirichlet_draws(rng: np.random.Generator, concentration: np.ndarray) -> np.ndarray:
    """Return Dirichlet draws along the last axis."""
    logs = log_gamma_draws(rng, concentration)
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return above_zero(weights / weights.sum(axis=-1, keepdims=True))
