"""The error of an importance-sampling estimate."""

import numpy as np
from scipy.special import logsumexp

_RESAMPLES = 400


def log_mean_error(log_weights: np.ndarray, rng: np.random.Generator) -> float:
    """Return the standard error of the log of the mean of independent importance weights.

    It is found by the bootstrap, as the usual formula cannot exceed 1 however wild the weights are.

    Parameters
    ----------
    log_weights : (runs,)
        The logs of the weights.
    rng
        Draws the resamples.
    """
    resamples = rng.choice(log_weights, (_RESAMPLES, len(log_weights)))
    return float(logsumexp(resamples, axis=1).std())
