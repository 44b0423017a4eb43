"""Draws of a lexicon at one bit a link, so that every draw of a large one can be kept."""

import math

import numpy as np

from zoo.numerics.draws import batch_error, batches


def unpacked(packed: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return the lexicon of this shape on which `np.packbits` was called."""
    bits = np.unpackbits(packed.astype(np.uint8), count=math.prod(shape))
    return bits.reshape(shape).view(np.int8)


def frequencies(draws: np.ndarray) -> np.ndarray:
    """Return how often each bit is on: (draws, bytes) gives (8 * bytes,)."""
    by_bit = [((draws >> shift) & 1).mean(axis=0) for shift in range(7, -1, -1)]
    return np.column_stack(by_bit).ravel()


def at(draws: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the links at these flat places: (..., bytes) gives (..., places)."""
    return (draws[..., places // 8] >> (7 - places % 8)) & 1


def link_estimates(chains: np.ndarray, shape: tuple[int, int]) -> dict[str, np.ndarray]:
    """Estimate each link's probability, unpacking one draw at a time.

    Parameters
    ----------
    chains : (chains, draws, bytes)
        The packed lexicons.
    shape
        The numbers of words and of objects.

    Returns
    -------
    dict of (words, objects)
        The `probability` and its `mcse`.
    """

    def mean(draws: np.ndarray) -> np.ndarray:
        total = sum((unpacked(draw, shape) for draw in draws), np.zeros(shape))
        return total / max(1, len(draws))

    pooled = chains.reshape(-1, chains.shape[2])
    probability = mean(pooled)
    return {
        "probability": probability,
        "mcse": batch_error(mean(pooled[batch]) - probability for batch in batches(len(pooled))),
    }
