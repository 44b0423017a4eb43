"""Brings fits that were saved in an earlier format up to date."""

from typing import Any

import numpy as np
import xarray as xr

from zoo.families.topics import status
from zoo.storage.migrations.regression import from_format_2


def upgrade(idata: xr.DataTree, options: dict[str, Any], format: int) -> None:
    if format == 1 and "topics" in idata:
        _from_format_1(idata)
    if format == 2:
        from_format_2(idata, options)
    for chain in idata.subtree:
        if format < 3 and "state_word_sums" in chain.data_vars:  # every word had a row
            words = np.arange(len(chain["state_word_sums"]), dtype=np.uint32)
            chain["state_tallied_words"] = xr.Variable("state_tallied_words_axis_0", words)


def _from_format_1(idata: xr.DataTree) -> None:
    """Add the topics' statuses, and the weights that make predictions pool as they did.

    In format 1, topics were pooled over the chains that agreed with the best one.
    """
    topics = idata["topics"].to_dataset()
    pooled, dims = topics["overlap"].values >= status.ALIKE, ("chain", "topic", "part")
    topics["parts"] = dims, np.indices(pooled.shape)[1][..., None]
    topics["part_weights"] = dims, (pooled / pooled.mean(axis=0))[..., None]
    idata["topics"] = topics.merge(status.judged(topics))
