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
    # Most links of a large lexicon are never drawn.
    is_used = draws.any(axis=0)
    used = draws[:, is_used]
    by_bit = np.zeros((draws.shape[1], 8))
    for bit in range(8):
        by_bit[is_used, bit] = np.count_nonzero(used & (128 >> bit), axis=0)
    return by_bit.ravel() / max(1, len(draws))


def at(draws: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the links at these flat places: (..., bytes) gives (..., places)."""
    return (draws[..., places // 8] >> (7 - places % 8)) & 1


def link_estimates(chains: np.ndarray, shape: tuple[int, int]) -> dict[str, np.ndarray]:
    """Estimate each link's probability.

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
        return frequencies(draws)[: math.prod(shape)].reshape(shape)

    pooled = chains.reshape(-1, chains.shape[2])
    probability = mean(pooled)
    return {
        "probability": probability,
        "mcse": batch_error(mean(pooled[batch]) - probability for batch in batches(len(pooled))),
    }
