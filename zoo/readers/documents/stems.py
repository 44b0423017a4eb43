"""Counts the forms of a word as one, by the Snowball stemmers, under the commonest form."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

import numpy as np
import Stemmer

from zoo.data.corpus import Corpus
from zoo.errors import InputError, listed
from zoo.readers.documents import languages, pruning
from zoo.readers.documents.words import normalised


def language_for(corpus: Corpus, named: Sequence[str]) -> str:
    """Return the language to stem in: the one that was named, or that the text is clearly in."""
    if not named:
        guess = languages.language_of(
            dict(zip(corpus.words, corpus.frequencies.tolist(), strict=True))
        )
        named = [guess] if guess else []
    if len(named) != 1:
        raise InputError("--stem needs to know the text's one language. Give it as --language.")
    if named[0] not in Stemmer.algorithms():
        raise InputError(f"--stem has no stemmer for {named[0].title()}.")
    return named[0]


def stemmed(corpus: Corpus, language: str, stop_words: Container[str]) -> Corpus:
    """Return the corpus with one word for each stem. Stop words stay as they are, to be dropped."""
    commonest_first = (corpus.words[word] for word in np.argsort(-corpus.frequencies, stable=True))
    forms = [word for word in commonest_first if normalised(word) not in stop_words]
    shown = shown_as(forms, forms, language)
    joined = [f"{word} as {form}" for word, form in shown.items() if word != form]
    note = (
        f"Stemmed as {language.title()}, which counts {len(joined):,} words as commoner forms of "
        f"them{': ' if joined else ''}{listed(joined[:3])}."
    )
    words = tuple(shown.get(word, word) for word in corpus.words)
    merged = pruning.in_vocabulary(replace(corpus, words=words), tuple(dict.fromkeys(words)))
    return replace(merged, stemmed_as=language, notes=(*corpus.notes, note))


def stemmed_like(corpus: Corpus, fitted: Corpus) -> Corpus:
    """Give each word of new documents the form by which a fit knows its stem, if it does."""
    if not fitted.stemmed_as:
        return corpus
    stop_words = set(fitted.stop_words)
    words = [word for word in corpus.words if normalised(word) not in stop_words]
    shown = shown_as(words, fitted.words, fitted.stemmed_as)
    return replace(corpus, words=tuple(shown.get(word, word) for word in corpus.words))


def shown_as(words: Iterable[str], forms: Sequence[str], language: str) -> dict[str, str]:
    """Return for each word the first of `forms` that has its stem, or itself if none has."""
    stemmer = Stemmer.Stemmer(language)

    def stem(word: str) -> str:
        # New text is joined into the phrases that a fit has, so those must keep their spelling.
        return word if "_" in word else stemmer.stemWord(normalised(word))

    by_stem = {stem(form): form for form in reversed(forms)}
    return {word: by_stem.get(stem(word), word) for word in words}
