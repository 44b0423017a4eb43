"""Reads a corpus, and prunes its vocabulary."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from zoo import datasets
from zoo.contract import announced
from zoo.data.corpus import Corpus
from zoo.data.runs import runs_of, stacked
from zoo.errors import InputError, listed
from zoo.options import Count, option
from zoo.readers.documents import word_counts
from zoo.readers.documents.formats import DocumentReader
from zoo.readers.documents.text import TextOptions
from zoo.readers.documents.words import has_letter, normalised, split_words

_DOCUMENTS_WORTH_PRUNING = 100
_DEFAULT_MIN_DOCUMENTS = 3


@dataclass(frozen=True, kw_only=True)
class CorpusReader(TextOptions, DocumentReader):
    """The options of every model that reads documents."""

    vocabulary: Path | tuple[str, ...] | None = option(
        None, "A word a line: names the ids of counts, or limits text to these.", metavar="FILE"
    )
    stop_words: str | Path | None = option(
        None,
        "Words to drop. By default those of the text's language, and none for counts or tokens.",
        metavar="english|none|FILE",
    )
    min_documents: Count | None = option(
        None,
        f"Drop words in fewer documents. By default {_DEFAULT_MIN_DOCUMENTS} for text with "
        f"{_DOCUMENTS_WORTH_PRUNING} documents or more, and otherwise none.",
        metavar="N",
    )
    max_share: Annotated[float, Field(gt=0, le=1)] = option(
        1.0, "Drop words in more than this share of the documents.", metavar="SHARE"
    )

    def read_corpus(self, source: Any, on_disk: bool) -> Corpus:
        corpus = self.read_documents(source, self._given_vocabulary(), on_disk=on_disk)
        corpus = self._pruned(corpus, on_disk)
        if not corpus.size or len(corpus.words) < 2:
            raise InputError(" ".join(["The corpus has fewer than two words.", *corpus.notes]))
        if (empty := np.flatnonzero(corpus.lengths == 0)).size:
            names = listed(corpus.documents[row] for row in empty)
            note = f"{len(empty):,} document(s) have no words, and stay at the prior mean: {names}."
            corpus = replace(corpus, notes=(*corpus.notes, note))
        return corpus

    def read_new(self, source: Any, fitted: Corpus) -> tuple[Corpus, np.ndarray]:
        """New documents in a fit's vocabulary, and how many unseen tokens each one lost."""
        corpus = announced(self.read_documents(source, None, fitted.numbering or fitted.words))
        corpus = self.arranged_like(self.without_unused(corpus, is_new=True), fitted)
        if corpus.excerpts:  # text is lower-cased, and the fit's words may not have been
            spellings = {normalised(word): word for word in sorted(fitted.words)}
            corpus = replace(corpus, words=tuple(spellings.get(w, w) for w in corpus.words))
        stopped = set(fitted.stop_words)
        counted = [word not in stopped and has_letter(word) for word in corpus.words]
        known = set(fitted.words)
        unseen = corpus.counts @ np.logical_and(counted, [w not in known for w in corpus.words])
        return _in_vocabulary(corpus, fitted.words), unseen.astype(int)

    def _given_vocabulary(self) -> tuple[str, ...] | None:
        if isinstance(self.vocabulary, Path):
            return word_counts.word_list(datasets.resolve(self.vocabulary), self.encoding)
        return self.vocabulary and word_counts.distinct(self.vocabulary)

    def _pruned(self, corpus: Corpus, on_disk: bool) -> Corpus:
        is_text, vocabulary = bool(corpus.excerpts), self._given_vocabulary()
        automatic = is_text and not vocabulary
        stop_words, guessed = self._stop_words(corpus, automatic)
        corpus = self.arranged(corpus, stop_words)
        notes = [*corpus.notes, *guessed]
        if vocabulary and is_text:
            vocabulary = tuple(dict.fromkeys(map(normalised, vocabulary)))
        if vocabulary and vocabulary != corpus.words:
            before, corpus = corpus.size, _in_vocabulary(corpus, vocabulary)
            notes.append(f"Dropped {before - corpus.size:,} tokens that are not in the vocabulary.")

        frequency = np.zeros(len(corpus.words), int)
        for run in runs_of(corpus.counts):
            frequency += np.bincount(run.indices, minlength=len(frequency))
        filled = np.count_nonzero(corpus.lengths)
        worth_pruning = automatic and filled >= _DOCUMENTS_WORTH_PRUNING
        least = self.min_documents or _DEFAULT_MIN_DOCUMENTS * worth_pruning
        rules = {
            "stop words": [normalised(word) in stop_words for word in corpus.words],
            "numbers": [automatic and not has_letter(word) for word in corpus.words],
            f"words in fewer than {least} documents": frequency < least,
            f"words in over {self.max_share:.0%} of documents": frequency > self.max_share * filled,
        }
        totals, kept = corpus.frequencies, np.ones(len(corpus.words), dtype=bool)
        for kind, matches in rules.items():
            if (dropped := np.flatnonzero(kept & np.array(matches, dtype=bool))).size:
                commonest = dropped[np.argsort(-totals[dropped], kind="stable")[:3]]
                notes.append(
                    f"Dropped {len(dropped):,} {kind} ({totals[dropped].sum():,} tokens), such as "
                    f"{listed(corpus.words[word] for word in commonest)}."
                )
                kept[dropped] = False
        return replace(
            corpus,
            counts=stacked((run[:, kept] for run in runs_of(corpus.counts)), on_disk, kept.sum()),
            words=tuple(word for word, keep in zip(corpus.words, kept, strict=True) if keep),
            stop_words=tuple(sorted(stop_words)),
            numbering=() if is_text or kept.all() else corpus.words,
            notes=tuple(notes),
        )

    def _stop_words(self, corpus: Corpus, automatic: bool) -> tuple[set[str], list[str]]:
        if self.stop_words == "none":
            return set(), []
        words, notes = self.language_stop_words(corpus, guess=automatic and not self.stop_words)
        if self.stop_words:
            chosen = "english-stop-words" if self.stop_words == "english" else self.stop_words
            words.update(
                split_words(word_counts.stop_list(datasets.resolve(chosen), self.encoding))
            )
        return words, notes


def _in_vocabulary(corpus: Corpus, words: tuple[str, ...]) -> Corpus:
    places = pd.Index(words).get_indexer(pd.Index(corpus.words))

    def moved(run: sparse.csr_array) -> sparse.csr_array:
        cells = run.tocoo()
        known = (columns := places[cells.col]) >= 0
        coordinates, shape = (cells.row[known], columns[known]), (run.shape[0], len(words))
        return word_counts.as_counts(sparse.coo_array((cells.data[known], coordinates), shape))

    counts = stacked(map(moved, runs_of(corpus.counts)), corpus.on_disk, len(words))
    return replace(corpus, counts=counts, words=words)
