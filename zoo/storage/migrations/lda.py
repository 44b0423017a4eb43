"""Brings `lda` fits that were saved in an earlier format up to date."""

from typing import Any

import numpy as np
import xarray as xr

from zoo.families.topics.summaries import status

_LISTS_FROM_TOPICS = 193  # in format 4


def from_format_1(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Add the topics' statuses, and the weights that make predictions pool as they did.

    In format 1, topics were pooled over the chains that agreed with the best one.
    """
    if "topics" not in idata:
        return
    topics = idata["topics"].to_dataset()
    is_pooled = topics["overlap"].values >= status.ALIKE
    dims = ("chain", "topic", "part")
    topics["parts"] = (dims, np.indices(is_pooled.shape)[1][..., None])
    topics["part_weights"] = (dims, (is_pooled / is_pooled.mean(axis=0))[..., None])
    idata["topics"] = topics.merge(status.judged(topics))


def from_format_2(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """In format 2, a chain's running sums had a row for every word."""
    for chain in idata.subtree:
        if "state_word_sums" in chain.data_vars:
            words = np.arange(len(chain["state_word_sums"]), dtype=np.uint32)
            chain["state_tallied_words"] = xr.Variable("state_tallied_words_axis_0", words)


def from_format_3(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Mend what a fit of format 3 still has of an earlier release that began it."""
    if options["topics"] < _LISTS_FROM_TOPICS:
        _drop_word_lists(idata)
    if "topics" in idata and "theta_sd" not in idata["topics"]:
        idata["topics"] = _with_unrecorded_arrays(idata["topics"].to_dataset())


def _drop_word_lists(idata: xr.DataTree) -> None:
    """The sparse sweeper was once used from 49 topics. No other sweeper keeps its lists current."""
    for chain in idata.subtree:
        if "state_list_lengths" in chain.data_vars:
            for name in ("lengths", "topics", "counts"):
                del chain[f"state_list_{name}"]


def _with_unrecorded_arrays(topics: xr.Dataset) -> xr.Dataset:
    """Format 1 had no sd of the documents' proportions, and named no merges or splits."""
    none = xr.zeros_like(topics["overlap"], dtype=np.int8)
    no_words = np.zeros((topics.sizes["topic"], 2, 1), int)
    return topics.assign(
        theta_sd=xr.full_like(topics["theta"], np.nan),
        is_absent=none,
        is_split=none,
        merged_with=none,
        split_words=(("topic", "half", "split_rank"), no_words),
    )
