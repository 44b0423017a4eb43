"""Fits of format 1, whose topics were pooled over the chains that agreed with the best one."""

from typing import Any

import numpy as np
import xarray as xr

from zoo.models.lda import status


def upgrade(idata: xr.DataTree, options: dict[str, Any], format: int) -> None:
    if format == 1 and "topics" in idata:
        _from_format_1(idata)


def _from_format_1(idata: xr.DataTree) -> None:
    """Add the topics' statuses, and the weights that make predictions pool as they did."""
    topics = idata["topics"].to_dataset()
    pooled, dims = topics["overlap"].values >= status.ALIKE, ("chain", "topic", "part")
    topics["parts"] = dims, np.indices(pooled.shape)[1][..., None]
    topics["part_weights"] = dims, (pooled / pooled.mean(axis=0))[..., None]
    idata["topics"] = topics.merge(status.judged(topics))
