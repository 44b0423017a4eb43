"""Pictures of topics, how well the chains agree on them, their correlations and their wording."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from zoo.data.corpus import Corpus
from zoo.drawing import BLUE, GREY, ORANGE, label, panels
from zoo.families.topics.summaries import families
from zoo.families.topics.summaries.labels import captions
from zoo.families.topics.summaries.shares import shares
from zoo.families.topics.summaries.status import needed_stability
from zoo.families.topics.summaries.tables import top_words

_MOST_PANELS = 20
_COLUMNS = 4
_WORDS = 7
_MOST_ROWS = 40
_MOST_PANELS_OF_WORDING = 12
_WORDS_OF_WORDING = 8
_COLOURS = {"reliable": BLUE, "unstable": ORANGE, "empty": GREY}


def words(corpus: Corpus, topics: xr.Dataset) -> Figure:
    """Return a panel of top words for each topic that is not empty, or for all if all are."""
    status = topics["status"].values
    shown = np.flatnonzero((status != "empty") | (status == "empty").all())[:_MOST_PANELS]
    rows = -(-len(shown) // _COLUMNS)
    columns = min(len(shown), _COLUMNS)
    size = (8.5, 0.6 + 1.7 * rows)
    figure, all_axes = panels("Top words with 95% intervals", rows, columns, size)
    names = top_words(corpus, topics)[:, :_WORDS]
    heights = -np.arange(names.shape[1])
    for k, axes in zip(shown, all_axes, strict=False):
        top = topics["top_word"].values[k, :_WORDS]
        colour = _COLOURS[status[k]]
        axes.hlines(heights, *topics["top_word_interval"].values[:, k, :_WORDS], color=colour)
        axes.plot(topics["phi"].values[k, top], heights, "o", ms=3, color=colour)
        axes.set_yticks(heights, [label(word, 14) for word in names[k]], fontsize=8)
        title = f"{k + 1}: {status[k]}\n{label(topics['label'].values[k], 26)}"
        axes.set_title(title, fontsize=8, loc="right")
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
    names = [f"{number}: {label(text)}" for number, text in enumerate(shown["label"].values, 1)]

    left.axvline(min(needed_stability(topics.sizes["chain"]), 1), color=GREY, ls="--")
    for overlaps in shown["overlap"].values:
        left.scatter(overlaps, heights, s=6, c=colours, alpha=0.35, linewidths=0)
    left.scatter(shown["stability"].values, heights, s=22, c=colours, marker="D")
    for name, is_member in families.membership(topics).items():
        for k in np.flatnonzero(is_member[:count]):
            left.scatter(topics["family_stability"].values[k], -k, s=30, c=BLUE, marker="+")
            left.text(0.01, -k, f"in {name}", color=BLUE, fontsize=7, va="center")
    left.set_yticks(heights, names, fontsize=8)
    left.set(xlim=(0, 1.02), ylim=limits)
    key = "stability (diamond), which must pass the line,\nand each chain's overlap (dots)"
    left.set_xlabel(key + (";\n+ is the stability of its family" if "family" in topics else ""))

    right.hlines(heights, *shown["share_interval"].values, colors=colours)
    right.scatter(shares(corpus, shown["theta"].values), heights, s=14, c=colours)
    right.set(xlim=(0, None), ylim=limits, yticks=[], xlabel="share, with 95% interval")
    return figure


def correlations(pairs: pd.DataFrame, topics: xr.Dataset) -> Figure:
    """Return the matrix of `topic_correlations`, in an order that puts related topics together."""
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    numbers = np.union1d(pairs.index, pairs["other"])[:_MOST_ROWS]

    def matrix(column: str) -> np.ndarray:
        half = pairs.pivot(columns="other", values=column).reindex(index=numbers, columns=numbers)
        return np.fmax(half.to_numpy(), half.to_numpy().T)

    mean = matrix("mean")
    distances = squareform(np.nanmax(mean) - mean, checks=False)
    order = hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=True))
    shown = np.ix_(order, order)
    side = 2.2 + 0.2 * len(numbers)
    title = "Correlations of topics, beyond what shares that sum to 1 must have"
    figure, [axes] = panels(title, size=(side + 3.4, side))
    limit = max(np.nanmax(abs(mean)), 0.2)
    image = axes.imshow(mean[shown], cmap="RdBu", vmin=-limit, vmax=limit)
    rows, columns = np.nonzero((matrix("lower") * matrix("upper") > 0)[shown])
    axes.scatter(columns, rows, s=9, c="black", edgecolors="white", linewidths=0.5)
    names = captions(topics)
    places = np.arange(len(numbers))
    axes.set_yticks(places, [label(names[number], 44) for number in numbers[order]], fontsize=8)
    axes.set_xticks(places, numbers[order], fontsize=7)
    axes.set_xlabel("dots: the 95% interval leaves out 0")
    figure.colorbar(image, shrink=0.7)
    return figure


def wording(words: pd.DataFrame, topics: xr.Dataset, column: str) -> Figure:
    """Return a panel for each topic with words that a level clearly uses more than the rest."""
    title = f"Words used more by one {label(column)} than by the rest, within shared topics"
    clear = words[words["lower"] > 0]
    numbers = sorted(clear.index.unique()[:_MOST_PANELS_OF_WORDING])
    if not numbers:
        figure, [axes] = panels(title, size=(8.5, 1.5))
        axes.text(0.5, 0.5, "No word clearly differs.", ha="center")
        axes.set_axis_off()
        return figure
    levels = sorted(clear["level"].unique())
    palette = [BLUE, ORANGE, *colormaps["tab20"](np.r_[4:20:2, 1:20:2])]
    colours = dict(zip(levels, palette, strict=False))
    columns = min(len(numbers), 3)
    rows = -(-len(numbers) // columns)
    most = min(clear.index.value_counts().max(), _WORDS_OF_WORDING)
    figure, all_axes = panels(title, rows, columns, (8.5, 1.2 + (0.5 + 0.14 * most) * rows))
    names = captions(topics)
    for number, axes in zip(numbers, all_axes, strict=False):
        of_topic = clear.loc[[number]]
        in_turn = np.argsort(of_topic.groupby("level").cumcount().to_numpy(), kind="stable")
        shown = of_topic.iloc[in_turn[:most]]
        shown = shown.sort_values(["level", "mean"], ascending=[True, False])
        heights = np.arange(len(shown))
        of_rows = [colours[level] for level in shown["level"]]
        axes.hlines(heights, shown["lower"], shown["upper"], colors=of_rows)
        axes.scatter(shown["mean"], heights, s=12, c=to_rgba_array(of_rows))
        axes.set_yticks(heights, [label(word, 14) for word in shown["word"]], fontsize=8)
        axes.set_title(label(names[number], 30), fontsize=8.5)
        axes.set(xlim=(0, 1.03 * clear["upper"].max()), ylim=(most - 0.5, -0.7))
        axes.tick_params(axis="x", labelsize=7)
    for axes in all_axes[len(numbers) :]:
        axes.remove()
    keys = [Line2D([], [], color=colours[level], marker="o", ms=4) for level in levels]
    figure.legend(
        keys,
        [label(level, 18) for level in levels],
        title="shrunk log ratio of the word's rates, with 95% interval",
        loc="outside lower center",
        ncols=5,
    )
    return figure
