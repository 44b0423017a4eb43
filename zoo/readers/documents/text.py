"""The options that need words in their order: cutting documents, phrases and language."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Annotated

import numpy as np
import regex
from pydantic import Field

from zoo.data.corpus import Corpus, Pieces
from zoo.errors import InputError, listed
from zoo.options import Items, Options, option
from zoo.readers.documents import counting, languages, phrases, words

SUGGESTED_PIECE = 120
_LONG_DOCUMENT = 1000
_TOKENS_THAT_SHOW_A_LANGUAGE = 1000
# What is never cut: a word, or a clause in a script that has no spaces.
_UNIT = regex.compile(r"[^\s\u3001\u3002\uff01\uff0c\uff1f]+[\s\u3001\u3002\uff01\uff0c\uff1f]*")

type Text = str | Sequence[str]


@dataclass(frozen=True, kw_only=True)
class TextOptions(Options):
    language: Items[str] | None = option(
        None,
        "Drop the stop words of these languages. By default, of the one that the text is in.",
        metavar="NAME",
    )
    split: Annotated[int, Field(ge=10)] | None = option(
        None,
        f"Cut long documents into pieces of about this many words, such as {SUGGESTED_PIECE}.",
        metavar="WORDS",
    )
    phrases: bool = option(False, "Join common pairs of words, as in health_care.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.language:
            object.__setattr__(self, "language", tuple(map(languages.named, self.language)))

    def language_stop_words(self, corpus: Corpus, guess: bool) -> tuple[set[str], list[str]]:
        """Return the stop words of `language`, or else of a guess at it, and a note on that."""
        if self.language or not guess:
            return set().union(*map(languages.stop_words_of, self.language or ())), []
        totals = corpus.frequencies.tolist()
        language = languages.language_of(dict(zip(corpus.words, totals, strict=True)))
        if language is None:
            note = (
                "No stop words were dropped, as the text is not clearly in one language that has "
                "a list. Give --language, or --stop-words FILE."
            )
            return set(), [note] * (corpus.size >= _TOKENS_THAT_SHOW_A_LANGUAGE)
        note = f"The text looks {language.title()}; if it is not, give --language."
        return set(languages.stop_words_of(language)), [note] * (language != "english")

    def arranged(self, corpus: Corpus, stop_words: Container[str]) -> Corpus:
        """Return a corpus that has just been read, cut into pieces and with its phrases joined."""
        if not corpus.texts and (self.split or self.phrases):
            flag = "--split" if self.split else "--phrases"
            raise InputError(f"{flag} needs the order of the words, which counts do not have.")
        notes = list(corpus.notes)
        if self.split or self.phrases or self._is_turkish(corpus):
            corpus = self._reworded(corpus, stop_words, known=None)
        if corpus.pieces:
            notes.append(
                f"Cut {len(corpus.pieces.wholes):,} documents into {len(corpus.documents):,} "
                f"pieces of about {self.split:,} words."
            )
        elif not self.split and corpus.texts and np.median(corpus.lengths) > _LONG_DOCUMENT:
            notes.append(
                f"The documents are long (a median of {np.median(corpus.lengths):,.0f} words), and "
                f"so each mixes many topics. --split {SUGGESTED_PIECE} usually finds more reliable "
                "ones, and still reports on whole documents."
            )
        if self.phrases:
            commonest = np.argsort(-corpus.frequencies, kind="stable")
            found = [corpus.words[at] for at in commonest if "_" in corpus.words[at]]
            notes.append(f"Phrases, commonest first: {listed(found) or 'none'}.")
        return replace(corpus, notes=tuple(notes), texts=())

    def arranged_like(self, corpus: Corpus, fitted: Corpus) -> Corpus:
        """Return new documents in the pieces, words and phrases of a fitted corpus."""
        return self._reworded(corpus, (), set(fitted.words)) if corpus.texts else corpus

    def _is_turkish(self, corpus: Corpus) -> bool:
        return "turkish" in (self.language or ()) and bool(corpus.excerpts)

    def _reworded(
        self, corpus: Corpus, stop_words: Container[str], known: set[str] | None
    ) -> Corpus:
        texts: Sequence[Text] = list(corpus.texts)
        split = words.splitter_for([text for text in texts if isinstance(text, str)], known or ())
        if self.split:
            parts = [_cut(text, self.split, split) for text in texts]
            if len(texts := list(chain.from_iterable(parts))) > len(parts):
                corpus = _in_pieces(corpus, [len(each) for each in parts], texts)
        if self._is_turkish(corpus):  # its capital I is the dotless letter's
            texts = [str(text).replace("I", "\u0131") for text in texts]
        if self.phrases:
            runs = [phrases.clauses(t, split) if isinstance(t, str) else [t] for t in texts]
            found = known or phrases.common_pairs(chain.from_iterable(runs), stop_words)
            tokens = (phrases.joined(each, found) for each in runs)
        else:
            tokens = (split(text) if isinstance(text, str) else list(text) for text in texts)
        counts, vocabulary = counting.counted(tokens)
        return replace(corpus, counts=counts, words=vocabulary, texts=())


def _cut(text: Text, size: int, split: words.Splitter) -> list[Text]:
    """Return pieces of nearly equal length, so that none is a short remainder."""
    units = _UNIT.findall(words.unhyphenated(text)) if isinstance(text, str) else text
    is_unspaced = isinstance(text, str) and split is not words.split_words
    ends = np.cumsum([len(split(unit)) if is_unspaced else 1 for unit in units])
    if not len(ends) or (count := round(ends[-1] / size)) < 2:
        return [text]
    inner = np.searchsorted(ends, np.arange(1, count) * ends[-1] / count) + 1
    pieces = [units[start:stop] for start, stop in pairwise(sorted({0, *inner, len(units)}))]
    return ["".join(piece) if isinstance(text, str) else piece for piece in pieces]


def _in_pieces(corpus: Corpus, counts: list[int], texts: Sequence[Text]) -> Corpus:
    labels = zip(corpus.documents, counts, strict=True)
    whole_of = np.repeat(np.arange(len(counts)), counts)
    return replace(
        corpus,
        documents=tuple(f"{label} ({n + 1})" for label, count in labels for n in range(count)),
        excerpts=tuple(counting.excerpt(text) for text in texts if isinstance(text, str)),
        pieces=Pieces(corpus.documents, whole_of),
        others=corpus.others.select(whole_of),
    )
