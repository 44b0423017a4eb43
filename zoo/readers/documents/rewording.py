"""What needs the words in their order: cutting documents into pieces, and joining phrases."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from zoo.data.corpus import Corpus
from zoo.errors import InputError, listed
from zoo.readers.documents import counting, phrases, pieces, words
from zoo.readers.documents.web import plain_text
from zoo.readers.documents.words import Splitter, Text

SUGGESTED_PIECE = 120
_LONG_DOCUMENT = 1000


@dataclass(frozen=True)
class Rewording:
    """Counts a corpus afresh from its texts, where the options change its documents or words.

    Attributes
    ----------
    piece_size
        About how many words a piece of a document has, or None to keep documents whole.
    joins_phrases
        Whether common pairs of words become one word.
    languages
        The languages that the user named. Turkish has its own rule for capitals.
    """

    piece_size: int | None = None
    joins_phrases: bool = False
    languages: tuple[str, ...] = ()

    def of_corpus(self, corpus: Corpus, stop_words: Container[str]) -> Corpus:
        """Return a corpus to fit, without its texts. No phrase holds a stop word."""
        needs_order = self.piece_size or self.joins_phrases
        if needs_order and not corpus.texts:
            flag = "--split" if self.piece_size else "--phrases"
            raise InputError(f"{flag} needs the order of the words, which counts do not have.")
        if needs_order or self._is_turkish(corpus):
            corpus = self._recounted(corpus, stop_words, known=set())
        notes = (*corpus.notes, *self._note_on_length(corpus), *self._note_on_phrases(corpus))
        return replace(corpus, notes=notes, texts=())

    def of_new(self, corpus: Corpus, fitted: Corpus) -> Corpus:
        """Return new documents in the pieces, words and phrases of a fitted corpus."""
        return self._recounted(corpus, (), known=set(fitted.words)) if corpus.texts else corpus

    def _is_turkish(self, corpus: Corpus) -> bool:
        return "turkish" in self.languages and bool(corpus.excerpts)

    def _recounted(self, corpus: Corpus, stop_words: Container[str], known: set[str]) -> Corpus:
        """`known` words are never cut and, if there are any, are the only phrases."""
        texts: Sequence[Text] = [
            plain_text(text) if isinstance(text, str) else text for text in corpus.texts
        ]
        split = words.splitter_for([text for text in texts if isinstance(text, str)], known)
        if self.piece_size:
            cut = [pieces.cut(text, self.piece_size, split) for text in texts]
            corpus = pieces.with_row_for_each(corpus, cut)
            texts = list(chain.from_iterable(cut))
        if self._is_turkish(corpus):  # its capital I is that of the dotless letter
            texts = [str(text).replace("I", "\u0131") for text in texts]
        documents: Iterable[Sequence[str]]
        if self.joins_phrases:
            documents = _with_phrases(texts, split, stop_words, known)
        else:
            documents = (split(text) if isinstance(text, str) else text for text in texts)
        counts, vocabulary = counting.counted(documents)
        return replace(corpus, counts=counts, words=vocabulary, texts=())

    def _note_on_length(self, corpus: Corpus) -> list[str]:
        if corpus.pieces:
            return [
                f"Cut {len(corpus.pieces.wholes):,} documents into {len(corpus.documents):,} "
                f"pieces of about {self.piece_size:,} words."
            ]
        could_be_cut = corpus.texts and corpus.size and not self.piece_size
        if not could_be_cut or np.median(corpus.lengths) <= _LONG_DOCUMENT:
            return []
        return [
            f"The documents are long (a median of {np.median(corpus.lengths):,.0f} words), and "
            f"so each mixes many topics. --split {SUGGESTED_PIECE} usually finds more reliable "
            "ones, and still reports on whole documents."
        ]

    def _note_on_phrases(self, corpus: Corpus) -> list[str]:
        if not self.joins_phrases:
            return []
        commonest_first = (
            corpus.words[word] for word in np.argsort(-corpus.frequencies, kind="stable")
        )
        joined = [word for word in commonest_first if "_" in word]
        return [f"Phrases, commonest first: {listed(joined) or 'none'}."]


def _with_phrases(
    texts: Sequence[Text], split: Splitter, stop_words: Container[str], known: set[str]
) -> Iterable[list[str]]:
    documents = [
        phrases.clauses(text, split) if isinstance(text, str) else [text] for text in texts
    ]
    pairs = known or phrases.common_pairs(chain.from_iterable(documents), stop_words)
    return (phrases.joined(clauses, pairs) for clauses in documents)
