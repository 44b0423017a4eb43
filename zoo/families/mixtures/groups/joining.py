"""Joins each draw's components into groups, and says which valleys are real.

A valley's *depth*, seen from one side, is the log of that side's peak over the saddle. It is real
if each side stands out in one of three ways:

1. It is deeper than the ripples that chance leaves in a flat density with that side's rows.
2. It is moderately deep, and one peak is far higher than the other. A flat group's ripples are of
   one height, and a skewed group's tail has no peak, so this is neither.
3. It is there at all, and each side is a component that comes back in draw after draw, with much
   the same rows. Tiles do not: their edges could be anywhere, and so they wander.

The limits were set on nine labelled tables and on simulations; docs/benchmarks.md says which.
"""

from functools import cache, cached_property

import numpy as np
import xarray as xr

from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.groups import saddles, space
from zoo.numerics.draws import pooled

_DRAWS_AVERAGED = 12
_RIPPLE_OF_TILING = 0.5
_RIPPLE_OF_ONE_ROW = 4.0
_MODERATE_DEPTH = 0.4
_UNEQUAL_PEAKS = 0.8
_SHALLOW_DEPTH = 0.2
_RECURRENCE = 0.79
_FEWEST_ROWS = 20
"""A smaller side stands out only in the first way."""


def groups_of_components(data: MixtureCases, kept: xr.Dataset) -> np.ndarray:
    """Return each component's group in each of a fit's whole draws.

    Parameters
    ----------
    data, kept
        The table, and its whole draws with each row's `piece`.

    Returns
    -------
    (chain, draw, component) int
        A group bears the number of one of its components. An empty component is its own.
    """
    z = pooled(kept["z"])
    components = kept.sizes["component"]
    sizes = np.array([np.bincount(draw, minlength=components) for draw in z])
    normals = space.normals(data, kept, sizes)
    groups = np.tile(np.arange(components, dtype=np.uint16), (len(z), 1))
    length = kept.sizes["draw"]
    rng = np.random.default_rng(0)
    for draw in range(len(z)):
        # From its own chain, so that chains which disagree are seen to.
        others = draw - draw % length + rng.integers(length, size=_DRAWS_AVERAGED - 1)
        occupied = np.flatnonzero(sizes[draw])
        heights = saddles.heights(normals, np.append(draw, others))
        landscape = _Landscape(heights, sizes[draw, occupied], occupied, z, draw, others)
        groups[draw, occupied] = occupied[landscape.groups()]
    return groups.reshape(-1, length, components)


def groups_of_rows(kept: xr.Dataset) -> np.ndarray:
    """Return each row's group, by pooled draw; its component, in a fit that joins none."""
    z = pooled(kept["z"])
    return np.take_along_axis(pooled(kept["group"]), z, axis=1) if "group" in kept else z


def _deepest_ripple(rows: int) -> float:
    """A few rows borrow the others' wide covariance, which fills their valley, so count as five."""
    counted = max(rows, 5) if rows > 2 else rows
    return float(_RIPPLE_OF_TILING + _RIPPLE_OF_ONE_ROW / counted**0.5)


class _Landscape:
    """One draw's occupied components, with the `saddles.heights` at and between them."""

    def __init__(
        self,
        heights: np.ndarray,
        sizes: np.ndarray,
        occupied: np.ndarray,
        z: np.ndarray,
        draw: int,
        others: np.ndarray,
    ):
        self.heights = heights
        self.occupied = occupied
        self.z = z
        self.draw = draw
        self.others = others
        # By group, which bears the number of its component with the peak.
        self.peaks = np.diagonal(heights).tolist()
        self.rows = sizes.tolist()
        self.members = {k: [k] for k in range(len(sizes))}
        self.apart: set[int] = set()

    def groups(self) -> np.ndarray:
        """Return each component's group, having joined them from the highest saddle down."""
        group = list(range(len(self.rows)))
        firsts, seconds = np.nonzero(np.tril(self.heights > -np.inf, -1))
        levels = self.heights[firsts, seconds]
        order = np.argsort(-levels, kind="stable")
        links = zip(*(each[order].tolist() for each in (firsts, seconds, levels)), strict=True)
        for first, second, saddle in links:
            one = group[first]
            other = group[second]
            if one == other or (one in self.apart and other in self.apart):
                continue
            one_stands, other_stands = self._stand_out(one, other, saddle)
            if one_stands and other_stands:
                self.apart |= {one, other}
                continue
            is_host = (one_stands, self.peaks[one]) > (other_stands, self.peaks[other])
            host, guest = (one, other) if is_host else (other, one)
            self.rows[host] += self.rows[guest]
            for k in self.members.pop(guest):
                self.members[host].append(k)
                group[k] = host
        return np.array(group)

    def _stand_out(self, one: int, other: int, saddle: float) -> tuple[bool, bool]:
        """Say whether each of two groups stands out above the saddle between them."""
        if max(self.peaks[one], self.peaks[other]) - saddle < _SHALLOW_DEPTH:  # as most are
            return one in self.apart, other in self.apart
        is_unequal = abs(self.peaks[one] - self.peaks[other]) > _UNEQUAL_PEAKS

        @cache
        def both_recur() -> bool:
            return self._recurs(one) and self._recurs(other)

        def stands_out(group: int) -> bool:
            depth = self.peaks[group] - saddle
            rows = self.rows[group]
            if group in self.apart or depth > _deepest_ripple(rows):
                return True
            if rows < _FEWEST_ROWS or depth < _SHALLOW_DEPTH:
                return False
            return (is_unequal and depth > _MODERATE_DEPTH) or both_recur()

        return stands_out(one), stands_out(other)

    def _recurs(self, group: int) -> bool:
        """Say whether other draws have a component of much the same rows, by Jaccard's index."""
        both = self._shared_rows[self.occupied[self.members[group]]].sum(axis=0)
        either = self.rows[group] + self._their_sizes - both
        return bool((both / either).max(axis=1).mean() > _RECURRENCE)

    @cached_property
    def _their_sizes(self) -> np.ndarray:
        return self._shared_rows.sum(axis=0)

    @cached_property
    def _shared_rows(self) -> np.ndarray:
        """By this draw's component, other draw, and that one's component."""
        theirs = self.z[self.others]
        shape = self.occupied[-1] + 1, len(theirs), int(theirs.max()) + 1
        places = np.ravel_multi_index((self.z[self.draw], np.c_[: len(theirs)], theirs), shape)
        return np.bincount(places.ravel(), minlength=np.prod(shape)).reshape(shape)
