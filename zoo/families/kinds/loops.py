"""Plain loops for the moves, in place of NumPy's masks and slices, which are slow to compile."""

import numpy as np

from zoo.families.partitions.sticks import compiled


@compiled
def sizes_of(z: np.ndarray, kinds: int) -> np.ndarray:
    """Return how many groups each kind holds."""
    sizes = np.zeros(kinds, np.int64)
    for kind in z:
        sizes[kind] += 1
    return sizes


@compiled
def places_of(labels: np.ndarray, one: int, other: int) -> np.ndarray:
    """Return the places that hold either label."""
    places = np.empty(len(labels), np.int64)
    count = 0
    for place in range(len(labels)):
        if labels[place] == one or labels[place] == other:
            places[count] = place
            count += 1
    return places[:count]


@compiled
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """Overwrite the second vector with the first."""
    for place in range(len(source)):
        target[place] = source[place]
