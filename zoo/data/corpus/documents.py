"""Documents as text or tokens, to counts of words."""

import unicodedata
from array import array
from collections.abc import Iterable, Sequence

import numpy as np
import regex
from scipy import sparse

from zoo.data.corpus.corpus import Corpus
from zoo.data.corpus.word_counts import as_counts
from zoo.data.counts.counts import numbered

# A Chinese character; an abbreviation like U.S.; or letters and marks, joined by apostrophes.
_WORD = regex.compile(r"(?V1)\p{Han}|(?:\p{Latin}\.){2,}|[\w--\p{Han}]+(?:'[\w--\p{Han}]+)*")
_EXCERPT_LENGTH = 300


def normalised(text: str) -> str:
    return unicodedata.normalize("NFC", text.lower()).replace("\u2019", "'").replace("\xad", "")


def split_words(text: str) -> list[str]:
    return _WORD.findall(normalised(text))


def from_tokens(documents: Iterable[Iterable[str]], reading: str) -> Corpus:
    ids: dict[str, int] = {}
    tokens, starts = array("i"), [0]
    for document in documents:
        tokens.extend(ids.setdefault(word, len(ids)) for word in document)
        starts.append(len(tokens))
    words = sorted(ids)
    ranks = np.argsort([ids[word] for word in words])
    cells = np.ones(len(tokens), np.int32), ranks[np.asarray(tokens)], starts
    counts = as_counts(sparse.csr_array(cells, (len(starts) - 1, len(words))))
    return Corpus(
        counts=counts, documents=numbered(len(starts) - 1), words=tuple(words), reading=reading
    )


def from_texts(
    texts: Sequence[str], reading: str, labels: Sequence[str] = (), notes: Sequence[str] = ()
) -> Corpus:
    split = from_tokens(map(split_words, texts), reading)
    excerpts = (" ".join(text[:_EXCERPT_LENGTH].replace("\0", " ").split()) for text in texts)
    return Corpus(
        counts=split.counts,
        documents=tuple(labels) or split.documents,
        words=split.words,
        excerpts=tuple(text.encode(errors="replace").decode() for text in excerpts),
        reading=reading,
        notes=tuple(notes),
    )
