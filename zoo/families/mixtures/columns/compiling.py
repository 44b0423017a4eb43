"""How the column types' loops are compiled."""

from numba import njit

compiled = njit(cache=True, error_model="numpy")

inlined = njit(cache=True, error_model="numpy", _nrt=False, forceinline=True)
"""For what is called once a row. It counts no references, and so may allocate nothing.

Counting those of a dozen arrays at each call would cost more than the work.
"""

uncounted = njit(cache=True, error_model="numpy", _nrt=False)
"""The same for what is called seldom, and so is not worth compiling again in every caller."""
