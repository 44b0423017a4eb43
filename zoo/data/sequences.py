"""Sentences as sequences of categories, such as `det n v`."""

from collections import Counter
from typing import NamedTuple

type Sentence = tuple[str, ...]


class Sequences(NamedTuple):
    """The distinct sentences of a corpus.

    Attributes
    ----------
    counts
        How often each sentence occurs, in order of first appearance.
    reading
        How they were read, as the end of a sentence that describes them.
    notes
        What the reader dropped or assumed.
    mapping
        The category of each tag, if it came from a user's file. A fit keeps it, so as to read new
        sentences alike.
    """

    counts: Counter[Sentence]
    reading: str
    notes: list[str]
    mapping: dict[str, str]
