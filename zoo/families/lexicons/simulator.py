"""Draws utterances as the model's story tells. It shares no code with the kernel."""

import numpy as np


def simulate_utterances(
    filler: np.ndarray,
    referential: float,
    link: np.ndarray,
    scenes: np.ndarray,
    is_said: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw an intention for each situation, and then its words.

    Parameters
    ----------
    filler : (words,)
        Each word's probability as a filler.
    referential
        The probability that a word tries to name an intended object.
    link : (words, objects)
        The lexicon.
    scenes : (situations, places)
        The objects in view, padded with -1.
    is_said : (situations, positions)
        True wherever a word is to be drawn.
    rng
        The source of all randomness.

    Returns
    -------
    (situations, positions)
        The words, padded with -1.
    """
    is_intended = (scenes >= 0) & (rng.random(scenes.shape) < 0.5)
    intended_first = np.argsort(~is_intended, axis=1, kind="stable")
    intentions = np.take_along_axis(scenes, intended_first, axis=1)

    # From here on, arrays have an entry for each token.
    situations = np.nonzero(is_said)[0]
    sizes = is_intended.sum(axis=1)[situations]
    meant = intentions[situations, rng.integers(np.maximum(sizes, 1))]
    names = link.sum(axis=0, dtype=int)
    is_name = (rng.random(len(situations)) < referential) & (sizes > 0) & (names[meant] > 0)
    words = rng.choice(len(filler), len(situations), p=filler / filler.sum())

    named = meant[is_name]
    names_by_object = np.nonzero(link.T)[1]
    first_name = np.cumsum(names) - names
    words[is_name] = names_by_object[first_name[named] + rng.integers(names[named])]

    utterances = np.full(is_said.shape, -1, np.int32)
    utterances[is_said] = words
    return utterances
