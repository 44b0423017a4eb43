"""A fixed number of a chain's draws, spread evenly over a run of any length."""

from collections.abc import Callable

import numpy as np

from zoo.contract import State

_PREFIX = "kept_"


def slots_within(megabytes: float, bytes_each: int, most: int) -> int:
    """An even number, and at least two."""
    return 2 * int(np.clip(megabytes * 1e6 / (2 * bytes_each), 1, most // 2))


def room_for(slots: int, **examples: np.ndarray) -> State:
    """The part of a chain's state that holds `slots` draws like these."""
    arrays = {_PREFIX + name: np.zeros((slots, *x.shape), x.dtype) for name, x in examples.items()}
    return arrays | {"offered": np.zeros((), np.int64), "stride": np.ones((), np.int64)}


def offer(state: State, draw: Callable[[], State]) -> None:
    """Count one draw, and make it only if it is to be kept."""
    arrays = {key.removeprefix(_PREFIX): state[key] for key in state if key.startswith(_PREFIX)}
    slots = len(next(iter(arrays.values())))
    if state["offered"] == slots * state["stride"]:  # full, so every other draw goes
        for array in arrays.values():
            array[: slots // 2], array[slots // 2 :] = array[::2].copy(), 0
        state["stride"] *= 2
    slot, skipped = divmod(int(state["offered"]), int(state["stride"]))
    state["offered"] += 1
    if not skipped:
        for name, value in draw().items():
            arrays[name][slot] = value


def kept(state: State) -> State:
    count = -(-int(state["offered"]) // int(state["stride"]))
    return {k.removeprefix(_PREFIX): v[:count] for k, v in state.items() if k.startswith(_PREFIX)}
