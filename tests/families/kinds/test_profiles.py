import numpy as np
import xarray as xr

from zoo.families.kinds.profiles import Profiles


def test_a_kind_that_a_draw_cuts_in_two_pools_both_components():
    draws = "chain", "draw"
    whole = xr.Dataset(
        {
            "z": ((*draws, "group"), [[[2, 2, 2, 0, 1, 1]]]),
            "v": ((*draws, "stick"), [[[0.2, 0.25]]]),  # weights of 0.2, 0.2 and 0.6
            "alpha": ((*draws, "component"), [[[16.0, 5.0, 1.0]]]),
            "beta": ((*draws, "component", "category"), [[[[0.1, 0.9], [0.3, 0.7], [0.5, 0.5]]]]),
            "kind": ("group", [0, 0, 0, 0, 1, 1]),
        }
    )
    kinds = Profiles.of(whole)
    np.testing.assert_allclose(kinds.alpha, [[[2], [5]]])
    np.testing.assert_allclose(kinds.beta, [[[0.4, 0.6], [0.3, 0.7]]])
