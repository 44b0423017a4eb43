"""Brings fits that were saved in an earlier format up to date."""

from typing import Any

import numpy as np
import xarray as xr

from zoo.families.topics import status


def from_format_2(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """In format 2, a chain's running sums had a row for every word."""
    for chain in idata.subtree:
        if "state_word_sums" in chain.data_vars:
            words = np.arange(len(chain["state_word_sums"]), dtype=np.uint32)
            chain["state_tallied_words"] = xr.Variable("state_tallied_words_axis_0", words)


def from_format_1(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Add the topics' statuses, and the weights that make predictions pool as they did.

    In format 1, topics were pooled over the chains that agreed with the best one.
    """
    if "topics" not in idata:
        return
    topics = idata["topics"].to_dataset()
    pooled, dims = topics["overlap"].values >= status.ALIKE, ("chain", "topic", "part")
    topics["parts"] = dims, np.indices(pooled.shape)[1][..., None]
    topics["part_weights"] = dims, (pooled / pooled.mean(axis=0))[..., None]
    idata["topics"] = topics.merge(status.judged(topics))
