"""Slice sampling of one number (Neal 2003), for use inside Numba kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

_MAX_STEPS = 64


# Inlined, because Numba cannot cache a function that is passed another function.
@njit(inline="always")
def slice_update(
    log_density: Callable[[float, Any], float],
    context: Any,
    x: float,
    width: float,
    rng: np.random.Generator,
) -> float:
    """Return the next value of a chain that leaves a density invariant.

    Parameters
    ----------
    log_density
        A compiled function of a value and `context`. It may omit a constant.
    context
        All else that the density depends on, usually as a tuple.
    x
        The current value.
    width
        The first length of the interval, and the step by which it grows. It must not depend on x.
    rng
        The source of randomness.
    """
    level = log_density(x, context) - rng.standard_exponential()
    if not np.isfinite(x):
        raise FloatingPointError("a slice update began at a value that is not finite")

    # Step out until both ends are outside the slice, or have used their share of the steps.
    left = x - width * rng.random()
    right = left + width
    steps_left = int(_MAX_STEPS * rng.random())
    steps_right = _MAX_STEPS - 1 - steps_left
    while steps_left > 0 and log_density(left, context) > level:
        left -= width
        steps_left -= 1
    while steps_right > 0 and log_density(right, context) > level:
        right += width
        steps_right -= 1

    # Shrink toward x until a proposal is inside the slice. A density of NaN counts as outside.
    proposal = left + (right - left) * rng.random()
    while proposal != x and not log_density(proposal, context) >= level:
        if proposal < x:
            left = proposal
        else:
            right = proposal
        proposal = left + (right - left) * rng.random()
    return proposal
