"""Which words a corpus keeps, and how new documents are put into a fit's vocabulary."""

from collections.abc import Container, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from zoo.data.corpus import Corpus
from zoo.data.runs import runs_of, stacked
from zoo.errors import listed
from zoo.readers.documents.word_counts import as_counts
from zoo.readers.documents.words import has_letter, normalised

DOCUMENTS_WORTH_PRUNING = 100
DEFAULT_MIN_DOCUMENTS = 3


def words_to_drop(
    corpus: Corpus,
    stop_words: Container[str],
    min_documents: int | None,
    max_share: float,
    *,
    is_raw_text: bool,
) -> dict[str, np.ndarray]:
    """Apply each rule for dropping words.

    Parameters
    ----------
    corpus, stop_words
        The documents, and the normalised words to drop from them.
    min_documents, max_share
        The least number of documents that a word may be in, and the greatest share of them.
    is_raw_text
        If so, numbers are dropped, and in a large corpus `min_documents` has a default.

    Returns
    -------
    dict of (words,)
        Under each rule's description, whether it drops each word.
    """
    in_documents = document_frequencies(corpus)
    n_documents = np.count_nonzero(corpus.lengths)
    if min_documents is None:
        is_worth_pruning = is_raw_text and n_documents >= DOCUMENTS_WORTH_PRUNING
        min_documents = DEFAULT_MIN_DOCUMENTS if is_worth_pruning else 0
    return {
        "stop words": np.array([normalised(word) in stop_words for word in corpus.words], bool),
        "numbers": np.array([is_raw_text and not has_letter(word) for word in corpus.words], bool),
        f"words in fewer than {min_documents} documents": in_documents < min_documents,
        f"words in over {max_share:.0%} of documents": in_documents > max_share * n_documents,
    }


def document_frequencies(corpus: Corpus) -> np.ndarray:
    """Return how many documents each word is in."""
    frequencies = np.zeros(len(corpus.words), int)
    for run in runs_of(corpus.counts):
        frequencies += np.bincount(run.indices, minlength=len(frequencies))
    return frequencies


def without_words(corpus: Corpus, rules: Mapping[str, np.ndarray], *, on_disk: bool) -> Corpus:
    """Drop the words that `words_to_drop` gave, with a note for each rule that drops any."""
    is_kept = np.ones(len(corpus.words), dtype=bool)
    notes = list(corpus.notes)
    for description, is_dropped in rules.items():
        dropped = np.flatnonzero(is_kept & is_dropped)
        if dropped.size:
            tokens = corpus.frequencies[dropped]
            commonest = dropped[np.argsort(-tokens, kind="stable")[:3]]
            notes.append(
                f"Dropped {len(dropped):,} {description} ({tokens.sum():,} tokens), such as "
                f"{listed(corpus.words[word] for word in commonest)}."
            )
            is_kept[dropped] = False
    # New files of counts will number their words as this one did before pruning.
    has_new_ids = not corpus.excerpts and not is_kept.all()
    runs = (run[:, is_kept] for run in runs_of(corpus.counts))
    return replace(
        corpus,
        counts=stacked(runs, on_disk=on_disk, least_width=is_kept.sum()),
        words=tuple(corpus.words[word] for word in np.flatnonzero(is_kept)),
        numbering=corpus.words if has_new_ids else (),
        notes=tuple(notes),
    )


def limited_to(corpus: Corpus, vocabulary: tuple[str, ...]) -> Corpus:
    """Return the corpus in a user's vocabulary, with a note on the tokens that it loses."""
    if corpus.excerpts:  # the text was normalised, so its vocabulary must be too
        vocabulary = tuple(dict.fromkeys(map(normalised, vocabulary)))
    if vocabulary == corpus.words:
        return corpus
    limited = in_vocabulary(corpus, vocabulary)
    note = f"Dropped {corpus.size - limited.size:,} tokens that are not in the vocabulary."
    return replace(limited, notes=(*corpus.notes, note))


def in_vocabulary(corpus: Corpus, words: tuple[str, ...]) -> Corpus:
    """Return the corpus with exactly these words, in this order. Repeated ones are summed."""
    new_columns = pd.Index(words).get_indexer(pd.Index(corpus.words))

    def moved(run: sparse.csr_array) -> sparse.csr_array:
        cells = run.tocoo()
        columns = new_columns[cells.col]
        is_known = columns >= 0
        entries = cells.data[is_known], (cells.row[is_known], columns[is_known])
        return as_counts(sparse.coo_array(entries, (run.shape[0], len(words))))

    counts = stacked(
        map(moved, runs_of(corpus.counts)), on_disk=corpus.on_disk, least_width=len(words)
    )
    return replace(corpus, counts=counts, words=words)


def spelt_like(corpus: Corpus, fitted: Corpus) -> Corpus:
    """Give the words of new text, which are normalised, the fit's spellings, which may not be."""
    if not corpus.excerpts:
        return corpus
    spellings = {normalised(word): word for word in sorted(fitted.words)}
    return replace(corpus, words=tuple(spellings.get(word, word) for word in corpus.words))


def unseen_tokens(corpus: Corpus, fitted: Corpus) -> np.ndarray:
    """Count each document's tokens of words that the fit lacks, but for stop words and numbers."""
    seen = {*fitted.words, *fitted.stop_words}
    is_unseen = np.array([word not in seen and has_letter(word) for word in corpus.words], bool)
    return (corpus.counts @ is_unseen).astype(int)
