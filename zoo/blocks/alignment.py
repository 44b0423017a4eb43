"""Matching components whose labels are arbitrary."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def best_order(likeness: np.ndarray, fixed: int = 0) -> np.ndarray:
    """For each row, its column in the most alike matching. The first `fixed` match themselves."""
    free = linear_sum_assignment(likeness[fixed:, fixed:], maximize=True)[1]
    return np.concatenate([np.arange(fixed), fixed + free])
