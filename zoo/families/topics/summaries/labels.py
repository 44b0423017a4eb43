"""What topics are called: by their FREX words, or by the names that a user gave them."""

import numpy as np
import xarray as xr
from scipy.stats import rankdata

from zoo.data.corpus import Corpus

_FREX_WORDS = 7
_WORDS_OF_A_LABEL = 3
_SHRINKAGE = 20  # in tokens: a word that occurs this often keeps half of its exclusivity


def frex(phi: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return the words that are both frequent in each topic and exclusive to it, the best first.

    FREX is the harmonic mean of a word's two ranks in the topic (Bischof and Airoldi 2012). A rare
    word is exclusive by luck, so exclusivity is shrunk towards an even share among the topics.

    Parameters
    ----------
    phi : (topics, words)
    frequencies : (words,)
        Their numbers of tokens. A word with none is never chosen.

    Returns
    -------
    (topics, ranks) array
    """
    used = np.flatnonzero(frequencies)
    totals = phi.sum(axis=0)[used]
    trust = frequencies[used] / (frequencies[used] + _SHRINKAGE)
    best = []
    for row in phi:
        exclusivity = trust * row[used] / totals + (1 - trust) / len(phi)
        harmonic_mean = 2 / (1 / rankdata(row[used]) + 1 / rankdata(exclusivity))
        best.append(used[np.argsort(-harmonic_mean, kind="stable")[:_FREX_WORDS]])
    return np.array(best)


def labelled(corpus: Corpus, topics: xr.Dataset) -> xr.Dataset:
    """Add each topic's `frex_word`s as text, and a short `label`: any `name`, or else those."""
    words = np.array(corpus.words, object)[frex(topics["phi"].values, corpus.frequencies)]
    labels = np.array([" ".join(row[:_WORDS_OF_A_LABEL]) for row in words], object)
    if "name" in topics:
        labels = np.where(topics["name"].values == "", labels, topics["name"].values)
    return topics.assign(frex_word=(("topic", "frex_rank"), words), label=("topic", labels))


def captions(topics: xr.Dataset) -> dict[int, str]:
    """Return what pictures call each topic, by its number, with its status unless reliable."""
    rows = zip(
        *(topics[name].values.tolist() for name in ("topic", "status", "label")), strict=True
    )
    return {
        number: f"{number}{'' if status == 'reliable' else f' ({status})'}: {label}"
        for number, status, label in rows
    }
