"""Brings a fit that an earlier release saved to today's shape.

Nothing outside this package knows that there were other formats. A migration changes a fit's groups
and its options in place, by one format. It must cope with a checkpoint too, which has only the data
and the chains.
"""

import pkgutil
from collections.abc import Callable
from typing import Any

import xarray as xr

type Migration = Callable[[xr.DataTree, dict[str, Any]], None]

STEPS: dict[int, dict[str, list[str]]] = {
    1: {
        "dirichlet-multinomial": ["checks:from_format_1"],
        "dp-mixture": ["dp_mixture:from_format_1"],
        "grammar-selection": ["grammar_selection:from_format_1"],
        "lda": ["lda:from_format_1"],
        "overhypotheses": ["overhypotheses:from_format_1", "checks:from_format_1"],
    },
    2: {
        "dp-mixture": ["dp_mixture:from_format_2"],
        "lda": ["regression:from_format_2", "lda:from_format_2"],
        "overhypotheses": ["regression:from_format_2"],
    },
    3: {
        "dp-mixture": ["dp_mixture:from_format_3"],
        "kinds": ["kinds:from_format_3", "beta_prior:from_format_3"],
        "lda": ["regression:from_format_3", "lda:from_format_3"],
        "overhypotheses": ["regression:from_format_3", "beta_prior:from_format_3"],
    },
}
"""By format and model: the functions in this package that take a fit from that format to the next.

They are named, and not imported, so that a command does not load every model's machinery.
"""

FORMAT_VERSION = max(STEPS) + 1


def migrate(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Take a fit, and the options that it was made with, through every step that it lacks."""
    for format in range(int(idata.attrs["zoo_format"]), FORMAT_VERSION):
        for name in STEPS[format].get(idata.attrs["zoo_model"], []):
            migration: Migration = pkgutil.resolve_name(f"{__name__}.{name}")
            migration(idata, options)
        idata.attrs["zoo_format"] = format + 1
