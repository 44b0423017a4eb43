"""A picture of the lexicon."""

import numpy as np
from matplotlib.figure import Figure

from zoo.data.situations import Situations
from zoo.drawing import ORANGE, labels, panels

_WORDS, _OBJECTS = 45, 30


def lexicon(data: Situations, probability: np.ndarray) -> Figure:
    """The likeliest names are sorted by their objects, so that a clean lexicon is a staircase."""
    objects = np.sort(np.argsort(-probability.max(axis=0), kind="stable")[:_OBJECTS])
    best, meaning = probability[:, objects].max(axis=1), probability[:, objects].argmax(axis=1)
    words = np.argsort(-best, kind="stable")[:_WORDS]
    words = words[np.lexsort((meaning[words], best[words] < 0.5))]
    title = "The lexicon" + f": the {len(words)} likeliest names" * (len(words) < len(data.words))
    size = max(4.5, 2.6 + 0.18 * len(objects)), max(3, 1.6 + 0.16 * len(words))
    figure, [axes] = panels(title, size=size)
    image = axes.imshow(probability[np.ix_(words, objects)], "Blues", aspect="auto", vmin=0, vmax=1)
    said, seen = [data.words[at] for at in words], [data.objects[at] for at in objects]
    axes.set_yticks(range(len(said)), labels(said))
    axes.set_xticks(range(len(seen)), labels(seen), rotation=90)
    if gold := [(seen.index(o), said.index(w)) for w, o in data.gold if w in said and o in seen]:
        axes.plot(*zip(*gold, strict=True), "o", ms=4, color=ORANGE, label="in the gold lexicon")
        figure.legend(loc="outside lower right")
    figure.colorbar(image, label="probability of the link", shrink=0.6)
    return figure
