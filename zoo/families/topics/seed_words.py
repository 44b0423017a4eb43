"""Finding a user's seed words in a corpus."""

from collections.abc import Sequence

import numpy as np

from zoo.errors import InputError
from zoo.readers.documents.words import normalised


def seed_pairs(seed_words: Sequence[Sequence[str]], vocabulary: tuple[str, ...]) -> np.ndarray:
    """Return the sorted pairs of a topic and a word's place, of shape (seed words, 2).

    Parameters
    ----------
    seed_words
        The words of each of the first topics. One that is not in the vocabulary as it is written
        is spelled as text is when it is read, with an underscore between the words of a phrase.
    vocabulary
        The corpus's words.
    """
    spellings = {normalised(word): word for word in vocabulary} if seed_words else {}
    pairs = set()
    for topic, words in enumerate(seed_words):
        for word in words:
            as_read = "_".join(normalised(word).split())
            spelling = word if word in vocabulary else spellings.get(as_read)
            if spelling is None:
                raise InputError(f"The seed word {word!r} is not in the corpus, or was dropped.")
            pairs.add((topic, vocabulary.index(spelling)))
    return np.array(sorted(pairs), dtype=int).reshape(-1, 2)
