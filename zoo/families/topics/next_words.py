"""The quantity `next_word`: the probability of each word, were a document to have one more.

It is theta @ phi, which does not depend on the topics' labels, so samplers and oracles can be
compared on it.
"""

import math

import numpy as np
import xarray as xr

from zoo.data.corpus import Corpus

_MOST_CELLS = 200


def has_next_words(corpus: Corpus) -> bool:
    """Say whether the corpus has few enough documents and words for the quantity to be reported."""
    return math.prod(corpus.counts.shape) <= _MOST_CELLS


def next_words(corpus: Corpus, posterior: xr.Dataset) -> xr.DataArray:
    """Return its draws, by chain, draw, document and word. With one topic there is no theta."""
    ones = xr.DataArray(np.ones(len(corpus.documents)), {"document": list(corpus.documents)})
    theta = posterior.get("theta", ones)
    return (theta * posterior["phi"]).sum("topic").transpose("chain", "draw", ...)
