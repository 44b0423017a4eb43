"""Pictures of topics, and of how well the chains agree on them."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from zoo.data.corpus.corpus import Corpus
from zoo.models.lda.pooling import ALIKE
from zoo.models.lda.summary import shares, top_words
from zoo.support.drawing import BLUE, GREY, ORANGE, label, panels

_TOPICS, _WORDS, _COLUMNS = 20, 7, 4


def words(corpus: Corpus, topics: xr.Dataset) -> Figure:
    count = min(_TOPICS, topics.sizes["topic"])
    rows, columns = -(-count // _COLUMNS), min(count, _COLUMNS)
    title = "Top words with 95% intervals; orange topics are not in every chain"
    figure, every = panels(title, rows, columns, (8.5, 0.6 + 1.6 * rows))
    names, agreeing = (
        top_words(corpus, topics)[:, :_WORDS],
        (topics["overlap"] >= ALIKE).sum("chain").values,
    )
    for k, axes in enumerate(every[:count]):
        places, top = -np.arange(names.shape[1]), topics["top_word"].values[k, :_WORDS]
        colour = BLUE if agreeing[k] == topics.sizes["chain"] else ORANGE
        axes.hlines(places, *topics["top_word_interval"].values[:, k, :_WORDS], color=colour)
        axes.plot(topics["phi"].values[k, top], places, "o", ms=3, color=colour)
        axes.set_yticks(places, [label(word, 14) for word in names[k]], fontsize=8)
        axes.set_title(f"{k + 1}: in {agreeing[k]} of {topics.sizes['chain']} chains", fontsize=8.5)
        axes.set_xlim(left=0)
        axes.locator_params(axis="x", nbins=2)
        axes.tick_params(axis="x", labelsize=7)
    for axes in every[count:]:
        axes.remove()
    return figure


def stability(corpus: Corpus, topics: xr.Dataset) -> Figure:
    count = min(2 * _TOPICS, topics.sizes["topic"])
    figure, [axes] = panels(
        "Each chain's overlap with the best chain's topic", size=(7, 1.3 + 0.19 * count)
    )
    overlap, places = topics["overlap"].values[:, :count], -np.arange(count)
    others = np.delete(overlap, overlap.sum(axis=1).argmax(), axis=0)
    axes.axvline(ALIKE, color=GREY, ls="--")
    for row in others:
        axes.scatter(row, places, s=14, c=np.where(row >= ALIKE, BLUE, ORANGE))
    described = zip(top_words(corpus, topics)[:count], shares(corpus, topics), strict=False)
    names = [
        f"{k}: {label(' '.join(row[:3]))} ({share:.0%})"
        for k, (row, share) in enumerate(described, 1)
    ]
    axes.set_yticks(places, names, fontsize=8)
    axes.set(xlim=(0, 1.02), xlabel="shared probability; chains right of the line are pooled")
    return figure
