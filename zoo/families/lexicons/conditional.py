"""Draws every token's source given all the model's parameters, to start a chain from those."""

import numpy as np

from zoo.families.lexicons.layout import Layout
from zoo.families.lexicons.sources import FILLER


def draw_sources(
    data: Layout,
    link: np.ndarray,
    filler: np.ndarray,
    referential: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw each situation's intention by enumeration, and then the sources of its tokens.

    Parameters
    ----------
    data
        The situations.
    link : (words, objects)
        The lexicon.
    filler : (words,)
        Each word's probability as a filler.
    referential
        The probability that a word tries to name an intended object.
    rng
        The source of all randomness.

    Returns
    -------
    (tokens,)
        The place in its scene of the object that each token names, or `FILLER`.
    """
    names = link.sum(axis=0)
    sources = np.full(len(data.token_words), FILLER)
    token_scenes = data.scenes[data.token_situations]
    could_name = (link[data.token_words[:, None], token_scenes] > 0) & (token_scenes >= 0)
    for situation in np.unique(data.token_situations[could_name.any(axis=1)]):
        tokens = slice(*np.searchsorted(data.token_situations, [situation, situation + 1]))
        words = data.token_words[tokens]
        scene = data.scenes[situation, : data.scene_sizes[situation]]

        # The axes are intention, token and source, with the filler as the first source.
        intentions = np.arange(2 ** len(scene))[:, None] >> np.arange(len(scene)) & 1
        sizes = np.maximum(intentions.sum(axis=1, keepdims=True), 1)
        naming = referential * (intentions * (names[scene] > 0) / sizes)[:, None]
        as_name = naming * link[np.ix_(words, scene)] / np.maximum(names[scene], 1)
        as_filler = (1 - naming.sum(axis=2)) * filler[words]
        probabilities = np.dstack([as_filler, as_name])

        with np.errstate(divide="ignore"):
            intention = _categorical(np.log(probabilities.sum(axis=2)).sum(axis=1), rng)
            sources[tokens] = FILLER + _categorical(np.log(probabilities[intention]), rng)
    return sources


def _categorical(log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw an index along the last axis, by the Gumbel-max trick."""
    return np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=-1)
