"""Matching components whose labels are arbitrary."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def best_order(likeness: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each row's column in the most alike matching that keeps every label in its class.

    Only components with the same prior are exchangeable, and so only they may swap labels.
    """
    allowed = np.where(classes[:, None] == classes, likeness, -np.inf)
    return linear_sum_assignment(allowed, maximize=True)[1]
