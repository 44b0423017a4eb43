"""Makes a corpus from texts, from lists of words, or from counts.

In each, `reading` says how the documents came, and ends the corpus's description.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from zoo.data.corpus import Corpus
from zoo.data.counts import numbered
from zoo.data.labels import clean
from zoo.data.runs import runs_of, stacked
from zoo.errors import InputError
from zoo.readers.documents.web import plain_text
from zoo.readers.documents.word_counts import as_counts, from_rows
from zoo.readers.documents.words import splitter_for

_EXCERPT_LENGTH = 300


def counted(
    documents: Iterable[Iterable[str]], *, on_disk: bool = False
) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """Return the counts, as (documents, words), and the words in alphabetical order."""
    ids: dict[str, int] = {}  # in order of first appearance, since documents are read only once
    rows = ([ids.setdefault(word, len(ids)) for word in document] for document in documents)
    counts = from_rows(((row, [1] * len(row)) for row in rows), on_disk=on_disk)
    words = sorted(ids)
    ranks = np.argsort([ids[word] for word in words])
    runs = (
        sparse.csr_array((run.data, ranks[run.indices], run.indptr), run.shape).sorted_indices()
        for run in runs_of(counts)
    )
    return stacked(runs, on_disk=on_disk), tuple(words)


def excerpt(text: str) -> str:
    """Return how a text begins, on one line and in characters that any file can hold."""
    start = " ".join(text[:_EXCERPT_LENGTH].replace("\0", " ").split())
    return start.encode(errors="replace").decode()


def from_tokens(documents: Iterable[Iterable[str]], reading: str) -> Corpus:
    """Return the corpus of documents that are split into words already."""
    texts = tuple(map(tuple, documents))
    counts, words = counted(texts)
    labels = numbered(len(texts))
    return Corpus(counts=counts, documents=labels, words=words, texts=texts, reading=reading)


def from_texts(
    texts: Iterable[str], reading: str, labels: Sequence[str] = (), *, on_disk: bool = False
) -> Corpus:
    """Return the corpus of these texts, which are gone through several times."""
    counts, words = counted(map(splitter_for(texts), map(plain_text, texts)), on_disk=on_disk)
    return Corpus(
        counts=counts,
        documents=tuple(labels) or numbered(counts.shape[0]),
        words=words,
        texts=texts if on_disk else tuple(texts),
        excerpts=tuple(map(excerpt, texts)),
        reading=reading,
    )


def from_counts(
    counts: sparse.csr_array, words: tuple[str, ...] | None, reading: str, *, transpose: bool
) -> Corpus:
    """Return the corpus of a matrix. Without `words`, they are called w1, w2 and so on."""
    if transpose:
        counts = as_counts(counts.T)
    n_documents, n_words = counts.shape
    if words and len(words) != n_words:
        raise InputError(
            f"The counts have {n_words} words, the vocabulary {len(words)}. If each row is a "
            "word, give --transpose."
        )
    words = words or numbered(n_words, "w")
    return Corpus(counts=counts, documents=numbered(n_documents), words=words, reading=reading)


def from_items(given: Any) -> Corpus:
    """Return the corpus of one text, or of a list or dict of texts or of lists of words."""
    labels: tuple[str, ...] = ()
    if isinstance(given, dict):
        labels = tuple(map(clean, given))
        given = given.values()
    is_several = isinstance(given, Iterable) and not np.isscalar(given)
    items = ["" if _is_missing(item) else item for item in (given if is_several else [given])]
    if all(isinstance(item, str) for item in items):
        return from_texts(items, "given as texts", labels)
    if not all(map(_is_list_of_words, items)):
        raise InputError("Give texts, lists of words, or counts as an array or sparse matrix.")
    corpus = from_tokens((filter(None, map(clean, item)) for item in items), "given as tokens")
    return replace(corpus, documents=labels or corpus.documents)


def _is_missing(item: Any) -> bool:
    return item is None or item is pd.NA or (isinstance(item, float) and np.isnan(item))


def _is_list_of_words(item: Any) -> bool:
    is_list = isinstance(item, list | tuple | np.ndarray) or item == ""
    return is_list and all(isinstance(word, str) for word in item)
