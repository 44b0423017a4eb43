"""The priors, as both the samplers and the oracle take them."""

from typing import NamedTuple

import numpy as np

from zoo.data.records.records import Records

MAX_ROWS_IN_PAIRS = 15
"""The oracle's range, within which a fit records who is together."""


class Priors(NamedTuple):
    alpha: float | None
    """None if it is learned, under an Exponential(1) prior."""
    truncation: int
    mean: np.ndarray
    kappa: float
    df: float
    scale: np.ndarray
    feature: float

    def standardised(self, data: Records) -> np.ndarray:
        """The values in units in which the prior has mean 0 and scale 1."""
        return (data.values - self.mean) / np.sqrt(self.scale)

    def log_jacobians(self, data: Records) -> np.ndarray:
        """What turns each row's log density in those units into one in the data's."""
        return ~np.isnan(data.values) @ (-0.5 * np.log(self.scale))
