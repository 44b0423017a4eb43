"""Matching components whose labels are arbitrary."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def best_order(likeness: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each row's column in the most alike matching that keeps every label in its class.

    Parameters
    ----------
    likeness : (components, components)
        How alike each row's component is to each column's. The matching has the greatest sum.
    classes : (components,)
        The same number for components with the same prior. Only those are exchangeable.

    Returns
    -------
    ndarray : (components,)
    """
    allowed = np.where(classes[:, None] == classes, likeness, -np.inf)
    return linear_sum_assignment(allowed, maximize=True)[1]
