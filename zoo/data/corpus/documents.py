"""Documents as text or tokens, to counts of words."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from zoo.data.corpus.corpus import Corpus
from zoo.data.corpus.word_counts import as_counts
from zoo.data.corpus.words import splitter_for
from zoo.data.counts.counts import numbered

_EXCERPT_LENGTH = 300


def counted(documents: Iterable[Iterable[str]]) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """Return the counts by document and word, and the words in alphabetical order."""
    ids: dict[str, int] = {}
    tokens, starts = array("i"), [0]
    for document in documents:
        tokens.extend(ids.setdefault(word, len(ids)) for word in document)
        starts.append(len(tokens))
    words = sorted(ids)
    ranks = np.argsort([ids[word] for word in words])
    cells = np.ones(len(tokens), np.int32), ranks[np.asarray(tokens)], starts
    return as_counts(sparse.csr_array(cells, (len(starts) - 1, len(words)))), tuple(words)


def excerpt(text: str) -> str:
    start = " ".join(text[:_EXCERPT_LENGTH].replace("\0", " ").split())
    return start.encode(errors="replace").decode()


def from_tokens(documents: Iterable[Iterable[str]], reading: str) -> Corpus:
    texts = tuple(map(tuple, documents))
    counts, words = counted(texts)
    labels = numbered(len(texts))
    return Corpus(counts=counts, documents=labels, words=words, texts=texts, reading=reading)


def from_texts(
    texts: Sequence[str], reading: str, labels: Sequence[str] = (), notes: Sequence[str] = ()
) -> Corpus:
    counts, words = counted(map(splitter_for(texts), texts))
    return Corpus(
        counts=counts,
        documents=tuple(labels) or numbered(len(texts)),
        words=words,
        texts=tuple(texts),
        excerpts=tuple(map(excerpt, texts)),
        reading=reading,
        notes=tuple(notes),
    )
