"""Keeps a bounded number of a chain's draws, spread evenly over a run of any length.

It is for draws that are too large for a fit to hold them all. Every `stride`-th draw is kept. When
the slots are full, every other one is emptied and the stride doubles. A chain's state holds:

    kept_NAME   (slots, ...)   the draws of NAME, in order, and then zeros
    offered     ()             how many draws have been offered
    stride      ()             how many are offered for each that is kept
"""

from collections.abc import Callable

import numpy as np

from zoo.contract import State

_PREFIX = "kept_"


def slots_within(megabytes: float, bytes_each: int, most: int) -> int:
    """Return how many draws to make room for: an even number, and at least two.

    Parameters
    ----------
    megabytes
        The memory that one chain's draws may take.
    bytes_each
        The size of one draw.
    most
        The most that are wanted, however small they are.
    """
    return 2 * int(np.clip(megabytes * 1e6 / (2 * bytes_each), 1, most // 2))


def room_for(slots: int, **examples: np.ndarray) -> State:
    """Return the arrays to add to a chain's first state.

    Parameters
    ----------
    slots
        The most draws to hold, which must be even.
    **examples
        For each variable, an array with the shape and type of one draw.
    """
    arrays = {
        _PREFIX + name: np.zeros((slots, *example.shape), example.dtype)
        for name, example in examples.items()
    }
    return arrays | {"offered": np.zeros((), np.int64), "stride": np.ones((), np.int64)}


def offer(state: State, draw: Callable[[], State]) -> None:
    """Count one draw, and keep it if its turn has come.

    Parameters
    ----------
    state
        A chain's state with the arrays of `room_for`, which are updated in place.
    draw
        Returns the draw's variables. It is called only if they are to be kept.
    """
    arrays = _slots_by_name(state)
    slots = len(next(iter(arrays.values())))
    if state["offered"] == slots * state["stride"]:
        for array in arrays.values():
            array[: slots // 2] = array[::2].copy()
            array[slots // 2 :] = 0
        state["stride"] *= 2
    slot, remainder = divmod(int(state["offered"]), int(state["stride"]))
    state["offered"] += 1
    if remainder == 0:
        for name, value in draw().items():
            arrays[name][slot] = value


def kept(state: State) -> State:
    """Return the draws that a chain holds, by name, each with the shape (draws, ...)."""
    count = len(range(0, int(state["offered"]), int(state["stride"])))
    return {name: array[:count] for name, array in _slots_by_name(state).items()}


def _slots_by_name(state: State) -> State:
    return {key.removeprefix(_PREFIX): state[key] for key in state if key.startswith(_PREFIX)}
