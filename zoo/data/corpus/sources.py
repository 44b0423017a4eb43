"""Chooses the reader for a corpus, and prunes its vocabulary."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from zoo.contract import announced
from zoo.data import datasets
from zoo.data.corpus import documents, word_counts
from zoo.data.corpus.corpus import Corpus
from zoo.data.corpus.text import TextOptions
from zoo.data.corpus.words import has_letter, normalised, split_words
from zoo.data.counts.counts import numbered
from zoo.data.counts.layouts import CountTableOptions
from zoo.data.tables.cells import clean
from zoo.data.tables.grids import TABLE_SUFFIXES, read_grid, read_text
from zoo.data.tables.numbers import holds_numbers
from zoo.errors import InputError, listed
from zoo.options import Count, option

_COUNT_FILES = ("*.dat", "*.ldac", "*.lda-c", "*.mtx", "*.mm", "docword.*")
_COLUMNS_OF_FACTS = 8
_DOCUMENTS_WORTH_PRUNING = 100
_DEFAULT_MIN_DOCUMENTS = 3


@dataclass(frozen=True, kw_only=True)
class CorpusOptions(TextOptions):
    """The options of every model that reads documents."""

    vocabulary: Path | tuple[str, ...] | None = option(
        None, "A word a line: names the ids of counts, or limits text to these.", metavar="FILE"
    )
    text_column: str | None = option(None, "The column or field with the text.", metavar="NAME")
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

    def read(self, source: Any) -> Corpus:
        corpus = self._pruned(self._unpruned(source, self._given_vocabulary()))
        if not corpus.size or len(corpus.words) < 2:
            raise InputError(" ".join(["The corpus has fewer than two words.", *corpus.notes]))
        if (empty := np.flatnonzero(corpus.lengths == 0)).size:
            names = listed(corpus.documents[row] for row in empty)
            note = f"{len(empty):,} document(s) have no words, and stay at the prior mean: {names}."
            corpus = replace(corpus, notes=(*corpus.notes, note))
        return corpus

    def read_new(self, source: Any, fitted: Corpus) -> tuple[Corpus, np.ndarray]:
        """New documents in a fit's vocabulary, and how many unseen tokens each one lost."""
        corpus = announced(self._unpruned(source, None, fitted.numbering or fitted.words))
        corpus = self.arranged_like(corpus, fitted)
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
            return _word_list(datasets.resolve(self.vocabulary))
        return self.vocabulary and _distinct(self.vocabulary)

    def _unpruned(
        self, source: Any, words: tuple[str, ...] | None, fallback: tuple[str, ...] | None = None
    ) -> Corpus:
        if isinstance(source, Path) and source.is_dir():
            found = sorted({path for pattern in _COUNT_FILES for path in source.glob(pattern)})
            if len(found) > 1:
                raise InputError(f"Name one of the files of counts here: {listed(found)}.")
            if not found:
                return documents.from_folder(source)
            source = found[0]
        is_table = isinstance(source, Path) and source.suffix.lower() in TABLE_SUFFIXES
        if is_table or isinstance(source, pd.DataFrame):
            return self._from_table(source)
        if isinstance(source, Path):
            text = read_text(source)
            if source.suffix.lower() in (".jsonl", ".ndjson", ".json"):
                return documents.from_json_lines(text, self.text_column)
            if not (format := word_counts.format_of(source, text)):
                return documents.from_lines(text)
            beside = None if words else _vocabulary_beside(source)
            words = _word_list(beside) if beside else words or fallback
            counts = word_counts.read_counts(text, format, (words and len(words)) or None)
            named = f" with the words in {beside.name}" if beside else ""
            return _from_counts(counts, words, f"read as {format}{named}")
        if sparse.issparse(source) or (
            isinstance(source, np.ndarray) and source.dtype.kind in "iuf"
        ):
            return _from_counts(word_counts.as_counts(source), words or fallback, "given as counts")
        return _from_items(source)

    def _from_table(self, source: Any) -> Corpus:
        grid = read_grid(source)
        is_matrix = len(grid.columns) > 1 and all(map(holds_numbers, grid.columns[1:]))
        # A few numbers beside phrases are facts about the texts, not counts of words.
        spaces = max(text.count(" ") for text in grid.columns[0].texts)
        has_prose = len(grid.columns) <= _COLUMNS_OF_FACTS and spaces > 0
        if self.text_column or not is_matrix or has_prose or grid.columns[0].name.lower() == "text":
            return documents.from_grid(grid, self.text_column)
        table = CountTableOptions(layout="wide").read_grid_of_counts(grid)
        return Corpus(
            counts=word_counts.as_counts(table.matrix),
            documents=table.groups,
            words=table.categories,
            reading="read as a table of counts, documents by words",
            notes=table.notes,
        )

    def _pruned(self, corpus: Corpus) -> Corpus:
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

        frequency = np.bincount(corpus.counts.indices, minlength=len(corpus.words))
        filled = np.count_nonzero(corpus.lengths)
        worth_pruning = automatic and filled >= _DOCUMENTS_WORTH_PRUNING
        least = self.min_documents or _DEFAULT_MIN_DOCUMENTS * worth_pruning
        rules = {
            "stop words": [normalised(word) in stop_words for word in corpus.words],
            "numbers": [automatic and not has_letter(word) for word in corpus.words],
            f"words in fewer than {least} documents": frequency < least,
            f"words in over {self.max_share:.0%} of documents": frequency > self.max_share * filled,
        }
        totals, kept = corpus.counts.sum(axis=0), np.ones(len(corpus.words), dtype=bool)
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
            counts=word_counts.as_counts(corpus.counts[:, kept]),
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
            words.update(split_words(read_text(datasets.resolve(chosen))))
        return words, notes


def _word_list(path: Path) -> tuple[str, ...]:
    words = [clean(line) for line in read_text(path).rstrip().split("\n")]
    if "" in words:
        raise InputError(
            f"Line {words.index('') + 1} of {path} is blank, which would shift the ids."
        )
    return _distinct(words)


def _distinct(words: Iterable[str]) -> tuple[str, ...]:
    index = pd.Index(words)
    if index.has_duplicates:
        raise InputError(f"The vocabulary repeats {listed(index[index.duplicated()])}.")
    return tuple(index)


def _vocabulary_beside(path: Path) -> Path | None:
    names = [f"{path.stem}.vocab", f"{path.name}.vocab", path.name.replace("docword", "vocab")]
    found = [path.with_name(name) for name in [*names, "vocab.txt"] if name != path.name]
    return next(filter(Path.is_file, found), None)


def _from_counts(counts: sparse.csr_array, words: tuple[str, ...] | None, reading: str) -> Corpus:
    if words and len(words) != counts.shape[1]:
        raise InputError(f"The counts have {counts.shape[1]} words, the vocabulary {len(words)}.")
    words = words or tuple(f"w{number}" for number in numbered(counts.shape[1]))
    return Corpus(counts=counts, documents=numbered(counts.shape[0]), words=words, reading=reading)


def _from_items(source: Any) -> Corpus:
    labels = [clean(label) for label in source] if isinstance(source, dict) else ()
    source = source.values() if isinstance(source, dict) else source
    items = list(source) if isinstance(source, Iterable) else [source]
    if all(isinstance(item, str) or item is None or item != item for item in items):
        texts = [item if isinstance(item, str) else "" for item in items]
        return documents.from_texts(texts, "given as texts", labels)
    for item in items:
        if not isinstance(item, list | tuple | np.ndarray) or any(
            not isinstance(token, str) for token in item
        ):
            raise InputError("Give texts, lists of words, or counts as an array or sparse matrix.")
    corpus = documents.from_tokens((filter(None, map(clean, d)) for d in items), "given as tokens")
    return replace(corpus, documents=tuple(labels) or corpus.documents)


def _in_vocabulary(corpus: Corpus, words: tuple[str, ...]) -> Corpus:
    cells = corpus.counts.tocoo()
    columns = pd.Index(words).get_indexer(pd.Index(corpus.words))[cells.col]
    known = columns >= 0
    shape = len(corpus.documents), len(words)
    counts = sparse.coo_array((cells.data[known], (cells.row[known], columns[known])), shape)
    return replace(corpus, counts=word_counts.as_counts(counts), words=words)
