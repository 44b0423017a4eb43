"""Documents as text or tokens, to counts of words."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from zoo.data.corpus import Corpus
from zoo.data.counts import numbered
from zoo.data.runs import runs_of, stacked
from zoo.readers.documents.word_counts import from_rows
from zoo.readers.documents.words import splitter_for

_EXCERPT_LENGTH = 300


def counted(
    documents: Iterable[Iterable[str]], on_disk: bool = False
) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """Return the counts by document and word, and the words in alphabetical order."""
    ids: dict[str, int] = {}
    rows = ([ids.setdefault(word, len(ids)) for word in document] for document in documents)
    counts = from_rows(((row, [1] * len(row)) for row in rows), on_disk)
    words = sorted(ids)
    ranks = np.argsort([ids[word] for word in words])
    runs = (
        sparse.csr_array((run.data, ranks[run.indices], run.indptr), run.shape).sorted_indices()
        for run in runs_of(counts)
    )
    return stacked(runs, on_disk), tuple(words)


def excerpt(text: str) -> str:
    start = " ".join(text[:_EXCERPT_LENGTH].replace("\0", " ").split())
    return start.encode(errors="replace").decode()


def from_tokens(documents: Iterable[Iterable[str]], reading: str) -> Corpus:
    texts = tuple(map(tuple, documents))
    counts, words = counted(texts)
    labels = numbered(len(texts))
    return Corpus(counts=counts, documents=labels, words=words, texts=texts, reading=reading)


def from_texts(
    texts: Iterable[str],
    reading: str,
    labels: Sequence[str] = (),
    notes: Sequence[str] = (),
    on_disk: bool = False,
) -> Corpus:
    """Return the corpus, going through the texts several times."""
    counts, words = counted(map(splitter_for(texts), texts), on_disk)
    return Corpus(
        counts=counts,
        documents=tuple(labels) or numbered(counts.shape[0]),
        words=words,
        texts=texts if on_disk else tuple(texts),
        excerpts=tuple(map(excerpt, texts)),
        reading=reading,
        notes=tuple(notes),
    )
