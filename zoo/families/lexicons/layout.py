"""The situations, indexed so that a move can go straight to the tokens that it affects."""

from typing import NamedTuple

import numpy as np

from zoo.data.situations import Situations


class Layout(NamedTuple):
    """The data as the compiled sampler reads them. A link's number is `word * objects + object`.

    Attributes
    ----------
    token_words, token_situations : (tokens,)
        Each token's word, and the situation in which it was said.
    scenes : (situations, places)
        The objects in view, padded with -1.
    scene_sizes : (situations,)
        How many objects are in view.
    link_starts : (links + 1,)
    link_tokens
        `link_tokens[link_starts[k] : link_starts[k + 1]]` are the tokens of link k's word that
        were said with its object in view.
    object_starts : (objects + 1,)
    object_situations
        In the same way, the situations in which each object is in view.
    affinity : (words, objects)
        About the share of each word's tokens that were said with each object in view, but never 0.
    cumulative_affinity : (links + 1,)
        Its running sum, from 0.
    """

    token_words: np.ndarray
    token_situations: np.ndarray
    scenes: np.ndarray
    scene_sizes: np.ndarray
    link_starts: np.ndarray
    link_tokens: np.ndarray
    object_starts: np.ndarray
    object_situations: np.ndarray
    affinity: np.ndarray
    cumulative_affinity: np.ndarray


def layout_of(data: Situations) -> Layout:
    """Return the situations with their indices."""
    n_words, n_objects = data.shape
    token_words = data.tokens.astype(np.int64)
    token_situations = np.nonzero(data.utterances >= 0)[0].copy()
    scenes = np.ascontiguousarray(data.scenes, np.int64)
    is_in_view = scenes >= 0

    tokens, places = np.nonzero(is_in_view[token_situations])
    links = token_words[tokens] * n_objects + scenes[token_situations[tokens], places]
    link_starts, link_tokens = _grouped(tokens, links, n_words * n_objects)
    object_starts, object_situations = _grouped(
        np.nonzero(is_in_view)[0], scenes[is_in_view], n_objects
    )
    affinity = _affinity(data)
    return Layout(
        token_words=token_words,
        token_situations=token_situations,
        scenes=scenes,
        scene_sizes=is_in_view.sum(axis=1),
        link_starts=link_starts,
        link_tokens=link_tokens,
        object_starts=object_starts,
        object_situations=object_situations,
        affinity=affinity,
        cumulative_affinity=np.concatenate([[0], np.cumsum(affinity)]),
    )


def _grouped(values: np.ndarray, groups: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return where each of `size` groups starts, and the values in the order of their groups."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=size))])
    return starts, values[np.argsort(groups, kind="stable")]


def _affinity(data: Situations) -> np.ndarray:
    """Favour links whose word is seldom said without the object, but rule none out."""
    frequencies = np.bincount(data.tokens, minlength=len(data.words))
    shares = data.together() / np.maximum(frequencies, 1)[:, None]
    return np.ascontiguousarray(shares + max(shares.mean() / 3, 1e-9))
