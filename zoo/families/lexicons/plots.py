"""A picture of the lexicon."""

import numpy as np
from matplotlib.figure import Figure

from zoo.data.situations import Situations
from zoo.drawing import ORANGE, labels, panels

_MAX_WORDS = 45
_MAX_OBJECTS = 30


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
