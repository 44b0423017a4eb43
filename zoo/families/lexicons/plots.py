"""Pictures of the lexicon, and of how it grows."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from zoo.data.situations import Situations
from zoo.drawing import BLUE, GREY, ORANGE, labels, panels

_MAX_WORDS = 45
_MAX_OBJECTS = 30
_MAX_LINKS_FOLLOWED = 20


def lexicon(data: Situations, probability: np.ndarray) -> Figure:
    """Draw the links' probabilities, of shape (words, objects), and mark any gold links."""
    rows, columns = _shown(probability)
    words = [data.words[row] for row in rows]
    objects = [data.objects[column] for column in columns]

    title = "The lexicon"
    if len(words) < len(data.words):
        title += f": the {len(words)} likeliest names"
    width = max(4.5, 2.6 + 0.18 * len(objects))
    height = max(3, 1.6 + 0.16 * len(words))
    figure, [axes] = panels(title, size=(width, height))
    image = axes.imshow(probability[np.ix_(rows, columns)], "Blues", aspect="auto", vmin=0, vmax=1)
    axes.set_yticks(range(len(words)), labels(words))
    axes.set_xticks(range(len(objects)), labels(objects), rotation=90)

    gold = [
        (objects.index(obj), words.index(word))
        for word, obj in data.gold
        if word in words and obj in objects
    ]
    if gold:
        axes.plot(*zip(*gold, strict=True), "o", ms=4, color=ORANGE, label="in the gold lexicon")
        figure.legend(loc="outside lower right")
    figure.colorbar(image, label="probability of the link", shrink=0.6)
    return figure


def _shown(probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the likeliest words and objects, sorted so that a clean lexicon is a staircase."""
    objects = np.sort(np.argsort(-probability.max(axis=0), kind="stable")[:_MAX_OBJECTS])
    best_probability = probability[:, objects].max(axis=1)
    best_object = probability[:, objects].argmax(axis=1)
    words = np.argsort(-best_probability, kind="stable")[:_MAX_WORDS]
    return words[np.lexsort((best_object[words], best_probability[words] < 0.5))], objects


def learning_curve(curve: xr.Dataset) -> Figure:
    """Draw the accuracy, or else the number of links, beside the growth of the likeliest links."""
    sizes = curve["situations"].values
    figure, [left, right] = panels("The learning curve", columns=2, size=(9, 4))
    if "accuracy" in curve:
        accuracy = curve["accuracy"].values
        left.plot(sizes, accuracy, "o-", color=BLUE, clip_on=False, label="the learner")
        left.axhline(1 / curve.sizes["object"], color=GREY, linestyle="--", label="guessing")
        left.set(ylim=(0, 1), ylabel="accuracy of a forced choice among all objects")
        left.legend()
    else:
        left.plot(sizes, curve["links"].values, "o-", color=BLUE, clip_on=False)
        left.set(ylim=(0, None), ylabel="links more likely than not")
        left.yaxis.set_major_locator(MaxNLocator(integer=True))
    left.set_xlabel("situations so far")
    left.xaxis.set_major_locator(MaxNLocator(integer=True))

    by_link = curve["probability"].stack(link=("word", "object")).to_pandas().T
    likeliest = by_link.nlargest(_MAX_LINKS_FOLLOWED, sizes[-1])
    shown = likeliest.loc[likeliest.sum(axis=1).sort_values(ascending=False).index]
    image = right.imshow(shown, "Blues", aspect="auto", vmin=0, vmax=1)
    right.set_yticks(range(len(shown)), labels(f"{word} = {obj}" for word, obj in shown.index))
    step = 1 + len(sizes) // 12
    right.set_xticks(range(0, len(sizes), step), sizes[::step])
    right.set(xlabel="situations so far", title="The links that end likeliest")
    figure.colorbar(image, label="probability of the link", shrink=0.6)
    return figure
