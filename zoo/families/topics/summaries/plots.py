"""Pictures of topics, and of how well the chains agree on them."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from zoo.data.corpus import Corpus
from zoo.drawing import BLUE, GREY, ORANGE, label, panels
from zoo.families.topics.status import needed_stability
from zoo.models.lda.tables import shares, top_words

_TOPICS, _WORDS, _COLUMNS = 20, 7, 4
_COLOURS = {"reliable": BLUE, "unstable": ORANGE, "empty": GREY}


def words(corpus: Corpus, topics: xr.Dataset) -> Figure:
    status = topics["status"].values
    shown = np.flatnonzero((status != "empty") | (status == "empty").all())[:_TOPICS]
    rows, columns = -(-len(shown) // _COLUMNS), min(len(shown), _COLUMNS)
    figure, every = panels("Top words with 95% intervals", rows, columns, (8.5, 0.6 + 1.6 * rows))
    names = top_words(corpus, topics)[:, :_WORDS]
    for k, axes in zip(shown, every, strict=False):
        places, top = -np.arange(names.shape[1]), topics["top_word"].values[k, :_WORDS]
        colour = _COLOURS[status[k]]
        axes.hlines(places, *topics["top_word_interval"].values[:, k, :_WORDS], color=colour)
        axes.plot(topics["phi"].values[k, top], places, "o", ms=3, color=colour)
        axes.set_yticks(places, [label(word, 14) for word in names[k]], fontsize=8)
        axes.set_title(f"{k + 1}: {status[k]}", fontsize=8.5)
        axes.set_xlim(left=0)
        axes.locator_params(axis="x", nbins=2)
        axes.tick_params(axis="x", labelsize=7)
    for axes in every[len(shown) :]:
        axes.remove()
    return figure


def stability(corpus: Corpus, topics: xr.Dataset) -> Figure:
    count = min(2 * _TOPICS, topics.sizes["topic"])
    figure, (left, right) = panels(
        "Topics across chains: blue is reliable, orange unstable, grey empty",
        columns=2,
        size=(8.5, 1.5 + 0.19 * count),
    )
    some, places = topics.isel(topic=slice(count)), -np.arange(count)
    colours, share = [_COLOURS[own] for own in some["status"].values], shares(corpus, some)
    left.axvline(min(needed_stability(topics.sizes["chain"]), 1), color=GREY, ls="--")
    for row in some["overlap"].values:
        left.scatter(row, places, s=6, c=colours, alpha=0.35, linewidths=0)
    left.scatter(some["stability"].values, places, s=22, c=colours, marker="D")
    right.hlines(places, *some["share_interval"].values, colors=colours)
    right.scatter(share, places, s=14, c=colours)
    names = [f"{k}: {label(' '.join(row[:3]))}" for k, row in enumerate(top_words(corpus, some), 1)]
    left.set_yticks(places, names, fontsize=8)
    limits = (0.3 - count, 0.7)
    left.set(xlim=(0, 1.02), ylim=limits)
    left.set_xlabel(
        "stability (diamond), which must pass the line,\nand each chain's overlap (dots)"
    )
    right.set(xlim=(0, None), ylim=limits, yticks=[], xlabel="share, with 95% interval")
    return figure
