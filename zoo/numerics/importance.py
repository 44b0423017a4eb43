"""The error of an importance-sampling estimate."""

import numpy as np
from scipy.special import logsumexp

_RESAMPLES = 400


def log_mean_error(log_weights: np.ndarray, rng: np.random.Generator) -> float:
    """The standard error of the log of the mean of independent weights.

    By bootstrap, as the usual formula cannot exceed 1 however wild the weights are.
    """
    return float(logsumexp(rng.choice(log_weights, (_RESAMPLES, len(log_weights))), axis=1).std())
