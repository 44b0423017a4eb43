"""The error of an importance-sampling estimate."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

_RESAMPLES = 400


def log_sum_error(strata: Sequence[np.ndarray], rng: np.random.Generator) -> float:
    """The standard error of the log of the weights' sum; each stratum's are independent draws.

    By bootstrap, as the usual formula cannot exceed 1 however wild the weights are.
    """
    resampled = np.hstack([rng.choice(logs, (_RESAMPLES, len(logs))) for logs in strata])
    return float(logsumexp(resampled, axis=1).std())
