"""Random numbers that are a function of a seed and a position (SplitMix64), for Numba kernels.

They cost a few instructions, and do not depend on which thread asks for them or when.
"""

import numpy as np
from numba import float32, int64, njit, uint64

_STEP = 0x9E3779B97F4A7C15


def new_seed(rng: np.random.Generator) -> np.uint64:
    """Return a seed for the functions here, which takes one number from the generator."""
    return np.uint64(rng.bit_generator.random_raw())


def shifted(seed: np.uint64, positions: int) -> np.uint64:
    """Return the seed whose numbers are those of this one, from that position on."""
    return np.uint64((int(seed) + positions * _STEP) % 2**64)


def shifts(count: int) -> np.ndarray:
    """Return what `shifted` adds to a seed, for each of the first positions."""
    return np.arange(count, dtype=np.uint64) * np.uint64(_STEP)


@njit(inline="always")
def bits(seed: int, position: int) -> int:
    """Return 64 random bits."""
    mixed = uint64(seed) + uint64(position) * uint64(_STEP)
    mixed = (mixed ^ (mixed >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> uint64(27))) * uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> uint64(31))


@njit(inline="always")
def uniform32(seed: int, position: int) -> float:
    """Return a float32 in [0, 1)."""
    return float32(int64(bits(seed, position) >> uint64(40))) * float32(2.0**-24)


@njit(inline="always")
def uniform(seed: int, position: int) -> float:
    """Return a float64 in (0, 1)."""
    return (int64(bits(seed, position) >> uint64(12)) + 0.5) * 2.0**-52
