"""Draws of a lexicon at one bit a link, so that every draw of a large one can be kept."""

import math

import numpy as np

from zoo.numerics.draws import batch_error, batches


def unpacked(packed: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return the lexicon of this shape on which `np.packbits` was called."""
    bits = np.unpackbits(packed.astype(np.uint8), count=math.prod(shape))
    return bits.reshape(shape).view(np.int8)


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
        The `probability`, its `mcse`, the widest `gap` between its estimates from halves of
        chains, and the split `r_hat`.
    """

    def mean(draws: np.ndarray) -> np.ndarray:
        total = sum((unpacked(draw, shape) for draw in draws), np.zeros(shape))
        return total / max(1, len(draws))

    pooled = chains.reshape(-1, chains.shape[2])
    probability = mean(pooled)
    halves = np.array([mean(half) for chain in chains for half in np.array_split(chain, 2)])
    # The variance of a binary variable follows from its mean.
    within = np.maximum((halves * (1 - halves)).mean(axis=0), 1 / len(pooled))
    return {
        "probability": probability,
        "mcse": batch_error(mean(pooled[batch]) - probability for batch in batches(len(pooled))),
        "gap": np.ptp(halves, axis=0),
        "r_hat": np.sqrt(1 + halves.var(axis=0, ddof=1) / within),
    }
