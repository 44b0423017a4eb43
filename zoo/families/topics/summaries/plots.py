"""Pictures of topics, and of how well the chains agree on them."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from zoo.data.corpus import Corpus
from zoo.drawing import BLUE, GREY, ORANGE, label, panels
from zoo.families.topics.summaries.shares import shares
from zoo.families.topics.summaries.status import needed_stability
from zoo.families.topics.summaries.tables import top_words

_MOST_PANELS = 20
_COLUMNS = 4
_WORDS = 7
_MOST_ROWS = 40
_COLOURS = {"reliable": BLUE, "unstable": ORANGE, "empty": GREY}


def words(corpus: Corpus, topics: xr.Dataset) -> Figure:
    """Return a panel of top words for each topic that is not empty, or for all if all are."""
    status = topics["status"].values
    shown = np.flatnonzero((status != "empty") | (status == "empty").all())[:_MOST_PANELS]
    rows = -(-len(shown) // _COLUMNS)
    columns = min(len(shown), _COLUMNS)
    size = (8.5, 0.6 + 1.6 * rows)
    figure, all_axes = panels("Top words with 95% intervals", rows, columns, size)
    names = top_words(corpus, topics)[:, :_WORDS]
    heights = -np.arange(names.shape[1])
    for k, axes in zip(shown, all_axes, strict=False):
        top = topics["top_word"].values[k, :_WORDS]
        colour = _COLOURS[status[k]]
        axes.hlines(heights, *topics["top_word_interval"].values[:, k, :_WORDS], color=colour)
        axes.plot(topics["phi"].values[k, top], heights, "o", ms=3, color=colour)
        axes.set_yticks(heights, [label(word, 14) for word in names[k]], fontsize=8)
        axes.set_title(f"{k + 1}: {status[k]}", fontsize=8.5)
        axes.set_xlim(left=0)
        axes.locator_params(axis="x", nbins=2)
        axes.tick_params(axis="x", labelsize=7)
    for axes in all_axes[len(shown) :]:
        axes.remove()
    return figure


def stability(corpus: Corpus, topics: xr.Dataset) -> Figure:
    """Return a row for each topic, with its stability on the left and its share on the right."""
    count = min(_MOST_ROWS, topics.sizes["topic"])
    figure, (left, right) = panels(
        "Topics across chains: blue is reliable, orange unstable, grey empty",
        columns=2,
        size=(8.5, 1.5 + 0.19 * count),
    )
    shown = topics.isel(topic=slice(count))
    heights = -np.arange(count)
    limits = (0.3 - count, 0.7)
    colours = [_COLOURS[status] for status in shown["status"].values]
    names = [
        f"{number}: {label(' '.join(top[:3]))}"
        for number, top in enumerate(top_words(corpus, shown), 1)
    ]

    left.axvline(min(needed_stability(topics.sizes["chain"]), 1), color=GREY, ls="--")
    for overlaps in shown["overlap"].values:
        left.scatter(overlaps, heights, s=6, c=colours, alpha=0.35, linewidths=0)
    left.scatter(shown["stability"].values, heights, s=22, c=colours, marker="D")
    left.set_yticks(heights, names, fontsize=8)
    left.set(xlim=(0, 1.02), ylim=limits)
    left.set_xlabel(
        "stability (diamond), which must pass the line,\nand each chain's overlap (dots)"
    )

    right.hlines(heights, *shown["share_interval"].values, colors=colours)
    right.scatter(shares(corpus, shown["theta"].values), heights, s=14, c=colours)
    right.set(xlim=(0, None), ylim=limits, yticks=[], xlabel="share, with 95% interval")
    return figure
