"""Are the clusters groups, or only pieces of one?

A Dirichlet process can fit any density with enough components, so a skewed or heavy-tailed group
passes the usual predictive checks, cut into several normals. What gives it away is that the pieces
run into each other with no valley between them.
"""

from itertools import combinations

import numpy as np
from scipy.special import expit

from zoo.errors import listed
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.parameters import Profiles
from zoo.families.partitions.estimates import is_sizeable
from zoo.findings import Concern

_OVERLAP = 0.05
_ROWS_OF_A_PIECE = 10
_NO_VALLEY = 0.9  # two equal normals leave this at about 2.4 sds apart
_SHALLOW = 0.6  # and this at about 3.1


def _valley(
    first: int, second: int, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> float:
    """Return the mixture's least density between two peaks, over the lower peak's; 1 if one peak.

    The way between them is the ridgeline of Ray and Lindsay (2005), on which two normals have every
    peak and saddle. All the clusters count, since a third may fill the valley.
    """
    unit = np.sqrt(np.diagonal(covariances[first]))
    means = (means - means[first]) / unit
    precisions = np.linalg.inv(covariances / np.outer(unit, unit))
    along = expit(np.linspace(-10, 10, 101))[:, None, None]
    mixed = (1 - along) * precisions[first] + along * precisions[second]
    points = np.linalg.solve(mixed, along * (precisions[second] @ means[second])[:, None]).mT
    deviations = points - means
    distances = np.einsum("aki,kij,akj->ak", deviations, precisions, deviations)
    logs = np.log(weights) + (np.linalg.slogdet(precisions)[1] - distances) / 2
    ridge = np.logaddexp.reduce(logs, axis=1)
    peaks = np.minimum(np.maximum.accumulate(ridge), np.maximum.accumulate(ridge[::-1])[::-1])
    return float(np.exp((ridge - peaks).min()))


def separation(
    data: MixtureCases, sizes: np.ndarray, clusters: Profiles, *, finite: bool
) -> list[Concern]:
    """Return a concern if the best partition's clusters, of these sizes, run into each other."""
    weights = clusters.weights.mean(axis=0)
    means = clusters.means.mean(axis=0)[:, data.measurements.places]
    valleys = {}
    for first, second in combinations(np.flatnonzero(is_sizeable(sizes)).tolist(), 2):
        exchanged = (clusters.confusion[first, second] + clusters.confusion[second, first]) / 2
        smaller = min(sizes[first], sizes[second])
        if exchanged > _OVERLAP * smaller:
            name = f"{first + 1} and {second + 1}"
            valleys[name] = 0.0
            if len(data.measurements) and not finite and smaller >= _ROWS_OF_A_PIECE:
                valleys[name] = _valley(first, second, weights, means, clusters.covariances)
    if shallow := [name for name, valley in valleys.items() if valley > _SHALLOW]:
        # Two real groups often lie this close, but many such pairs are the tiles of a flat one.
        fails = len(shallow) > 1 or valleys[shallow[0]] > _NO_VALLEY
        message = (
            f"No clear valley separates clusters {listed(shallow, 3)}, so they may be pieces of "
            "one skewed, flat or heavy-tailed group, and their number cannot be trusted. Transform "
            "such columns, as by a log, or say how many groups there are with --clusters."
        )
        return [Concern(message, fails=fails, question="fit")]
    message = f"Clusters {listed(list(valleys), 3)} overlap, so see each row's certainty."
    return [Concern(message, fails=False, question="fit")] if valleys else []
