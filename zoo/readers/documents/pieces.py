"""Cuts long documents into pieces."""

from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import regex

from zoo.data.corpus import Corpus, Pieces
from zoo.readers.documents.counting import excerpt
from zoo.readers.documents.words import Splitter, Text, split_words, unhyphenated

# What is never cut: a word, or a clause in a script that has no spaces.
_UNIT = regex.compile(r"[^\s\u3001\u3002\uff01\uff0c\uff1f]+[\s\u3001\u3002\uff01\uff0c\uff1f]*")


def cut(text: Text, size: int, split: Splitter) -> list[Text]:
    """Return pieces of about `size` words, nearly equal so that none is a short remainder."""
    units = _UNIT.findall(unhyphenated(text)) if isinstance(text, str) else text
    is_unspaced = isinstance(text, str) and split is not split_words
    lengths = [len(split(unit)) if is_unspaced else 1 for unit in units]
    n_pieces = round(sum(lengths) / size)
    if n_pieces < 2:
        return [text]
    ideal_ends = np.arange(1, n_pieces) * sum(lengths) / n_pieces
    ends = np.searchsorted(np.cumsum(lengths), ideal_ends) + 1
    pieces = [units[start:stop] for start, stop in pairwise(sorted({0, *ends, len(units)}))]
    return ["".join(piece) if isinstance(text, str) else piece for piece in pieces]


def with_row_for_each(corpus: Corpus, pieces: list[list[Text]]) -> Corpus:
    """Give each piece of each document a label, an excerpt and its document's other columns.

    The counts are left to be made afresh. If no document was cut, nothing changes.
    """
    sizes = list(map(len, pieces))
    if sum(sizes) == len(sizes):
        return corpus
    whole_of = np.repeat(np.arange(len(sizes)), sizes)
    labels = tuple(
        f"{label} ({number})"
        for label, size in zip(corpus.documents, sizes, strict=True)
        for number in range(1, size + 1)
    )
    texts = chain.from_iterable(pieces)
    return replace(
        corpus,
        documents=labels,
        excerpts=tuple(excerpt(text) for text in texts if isinstance(text, str)),
        pieces=Pieces(corpus.documents, whole_of),
        others=corpus.others.select(whole_of),
    )
