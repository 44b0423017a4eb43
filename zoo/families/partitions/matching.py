"""Which components of a draw stand for which clusters of the best partition.

A draw's labels mean nothing: component 3 of one draw may be component 1 of the next. So they are
matched to the best partition by the rows that they share.
"""

from typing import NamedTuple, Self

import numpy as np

from zoo.families.partitions.estimates import matched, overlaps


class Matching(NamedTuple):
    """How one draw's occupied components are pooled into the best partition's clusters.

    Attributes
    ----------
    occupied : (occupied,) int
        The components that hold rows.
    weights : (clusters,)
        Each cluster's weight in the mixture.
    proportions : (clusters, occupied)
        The share of each cluster's weight that comes from each component. So
        `proportions @ means[occupied]` turns the components' means into the clusters'.
    """

    occupied: np.ndarray
    weights: np.ndarray
    proportions: np.ndarray

    @classmethod
    def of(cls, z: np.ndarray, best: np.ndarray, log_weights: np.ndarray) -> Self:
        """Match one draw to the best partition.

        Parameters
        ----------
        z : (rows,) int
            Each row's component in the draw.
        best : (rows,) int
            Each row's cluster in the best partition.
        log_weights : (components,)
            The components' log weights in the draw.
        """
        table = overlaps(z, best, len(log_weights))
        occupied = np.flatnonzero(table.any(axis=1))
        shares = matched(table[occupied]).T
        masses = shares * np.exp(log_weights[occupied])
        return cls(
            occupied=occupied,
            weights=masses.sum(axis=1),
            proportions=masses / masses.sum(axis=1, keepdims=True),
        )
