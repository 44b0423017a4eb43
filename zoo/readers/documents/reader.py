"""The reader of documents: its options, and the order of its steps."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from zoo import datasets
from zoo.contract import Reader, announced
from zoo.data.corpus import Corpus
from zoo.errors import InputError, listed
from zoo.options import Count, Items, option
from zoo.readers.covariates.design import Design, design_of
from zoo.readers.covariates.reader import DOCUMENT, CovariateReader
from zoo.readers.documents import formats, languages, pruning, stems, word_lists
from zoo.readers.documents.content import levels_of
from zoo.readers.documents.rewording import SUGGESTED_PIECE, Rewording
from zoo.readers.documents.source import Source
from zoo.readers.documents.tables import ColumnFlags
from zoo.readers.documents.words import split_words


@dataclass(frozen=True, kw_only=True)
class CorpusReader(CovariateReader, Reader[Corpus]):
    """Reads documents in any of `formats.FORMATS`, with any columns that describe each."""

    text_column: str | None = option(
        None, "The column of a table, or field of a line, that holds the text.", metavar="NAME"
    )
    id_column: str | None = option(None, "The column that names the documents.", metavar="NAME")
    count_column: str | None = option(
        None,
        "The column of counts, in a table with a row for each document and word.",
        metavar="NAME",
    )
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
    phrases: bool = option(default=False, help="Join common pairs of words, as in health_care.")
    stem: bool = option(
        default=False,
        help="Count the forms of a word as one, such as tax, taxes and taxing, and show them as "
        "the commonest.",
    )
    content: str | None = option(
        None,
        "A column that puts the documents in groups, such as parties. Within each topic, report "
        "the words that one group uses more than the others.",
        metavar="COLUMN",
    )
    vocabulary: Path | tuple[str, ...] | None = option(
        None,
        "A file with a word on each line. It names the word ids in a file of counts, or limits a "
        "text to those words.",
        metavar="FILE",
    )
    stop_words: str | Path | None = option(
        None,
        "Words to drop. By default those of the text's language, and none for counts or tokens.",
        metavar="english|none|FILE",
    )
    min_documents: Count | None = option(
        None,
        "Drop words that are in fewer documents than this. By default "
        f"{pruning.DEFAULT_MIN_DOCUMENTS} for text with {pruning.DOCUMENTS_WORTH_PRUNING} "
        "documents or more, and otherwise none are dropped.",
        metavar="N",
    )
    max_share: Annotated[float, Field(gt=0, le=1)] = option(
        1.0, "Drop words that are in more than this share of the documents.", metavar="SHARE"
    )
    reference: Path | None = option(
        None,
        "Other texts on which to measure the topics' coherence. By default, the corpus itself.",
        metavar="DATA",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.language:
            object.__setattr__(self, "language", tuple(map(languages.named, self.language)))

    def naming_columns(self) -> tuple[str | None, ...]:
        return (self.id_column,)

    def staying(self, table: Any) -> list[str]:
        return [*super().staying(table), *filter(None, [self.content])]

    def without_unused[D: Any](self, data: D, *, is_new: bool = False) -> D:
        if self.content and not is_new:  # now, while the other columns are there to be suggested
            levels_of(data, self.content)
        return super().without_unused(data, is_new=is_new)

    def read(self, source: Any, *, on_disk: bool = False) -> Corpus:
        """Return the corpus to fit.

        Parameters
        ----------
        source
            A path, or an object in memory.
        on_disk
            Whether to keep the counts in a temporary file. A folder, or a large file of lines, is
            then never in memory all at once.
        """
        vocabulary = self._given_vocabulary()
        corpus = self._every_word(source, vocabulary=vocabulary, on_disk=on_disk)
        corpus = self._pruned(corpus, vocabulary, on_disk=on_disk)
        if not corpus.size or len(corpus.words) < 2:
            raise InputError(" ".join(["The corpus has fewer than two words.", *corpus.notes]))
        corpus = replace(corpus, notes=(*corpus.notes, *_note_on_empty_documents(corpus)))
        corpus = self.with_covariates(corpus, _given_labels(corpus), corpus.counts)
        if self.reference is None:
            return corpus
        reference, unseen = self.read_new(datasets.resolve(str(self.reference)), corpus)
        return replace(corpus, reference=reference.counts[reference.lengths + unseen > 0])

    def read_new(self, source: Any, fitted: Corpus) -> tuple[Corpus, np.ndarray]:
        """Read new documents as the fitted ones were read.

        Returns
        -------
        corpus
            The documents, in the fit's vocabulary.
        unseen : (documents,)
            How many tokens each one lost because the fit does not know their words.
        """
        # A new document is no piece of a fitted one, though it may have the same label.
        added = [name for name in fitted.others.groupings if name.rstrip("_") != DOCUMENT]
        reader = self.carrying(added)
        words = fitted.numbering or fitted.words
        corpus = announced(reader._every_word(source, fitted_words=words))
        corpus = self._rewording.of_new(reader.without_unused(corpus, is_new=True), fitted)
        corpus = stems.stemmed_like(pruning.spelt_like(corpus, fitted), fitted)
        return pruning.in_vocabulary(corpus, fitted.words), pruning.unseen_tokens(corpus, fitted)

    def design(self, data: Corpus) -> Design:
        """Return the design matrix of `--covariates`, with a row for each document."""
        return design_of(self.covariates, data.others, data.documents)

    @property
    def _rewording(self) -> Rewording:
        return Rewording(self.split, joins_phrases=self.phrases, languages=self.language or ())

    def _every_word(
        self,
        given: Any,
        *,
        vocabulary: tuple[str, ...] | None = None,
        fitted_words: tuple[str, ...] | None = None,
        on_disk: bool = False,
    ) -> Corpus:
        notes: list[str] = []
        is_new = fitted_words is not None
        source = Source(
            given=self.loaded(given, notes, is_new=is_new),
            reader=self,
            flags=ColumnFlags(self.text_column, self.id_column, self.count_column),
            vocabulary=vocabulary,
            fitted_words=fitted_words,
            on_disk=on_disk,
            notes=notes,
        )
        return formats.read(source)

    def _given_vocabulary(self) -> tuple[str, ...] | None:
        if isinstance(self.vocabulary, Path):
            return word_lists.read_vocabulary(datasets.resolve(self.vocabulary), self.encoding)
        return self.vocabulary and word_lists.distinct(self.vocabulary)

    def _pruned(
        self, corpus: Corpus, vocabulary: tuple[str, ...] | None, *, on_disk: bool
    ) -> Corpus:
        # Counts, tokens and a given vocabulary are someone's choice of words already.
        is_raw_text = bool(corpus.excerpts) and not vocabulary
        stop_words, notes_on_language = self._stop_words(corpus, is_raw_text=is_raw_text)
        corpus = self._rewording.of_corpus(corpus, stop_words)
        corpus = replace(corpus, notes=(*corpus.notes, *notes_on_language))
        if vocabulary:
            corpus = pruning.limited_to(corpus, vocabulary)
        unstemmed = corpus.words
        if self.stem:
            named = self.language or (["english"] if self.stop_words == "english" else [])
            corpus = stems.stemmed(corpus, stems.language_for(corpus, named), stop_words)
        rules = pruning.words_to_drop(
            corpus, stop_words, self.min_documents, self.max_share, is_raw_text=is_raw_text
        )
        corpus = pruning.without_words(corpus, rules, on_disk=on_disk)
        if self.stem and not corpus.excerpts:  # new counts will number the words as these did
            corpus = replace(corpus, numbering=unstemmed)
        return replace(corpus, stop_words=tuple(sorted(stop_words)))

    def _stop_words(self, corpus: Corpus, *, is_raw_text: bool) -> tuple[set[str], list[str]]:
        """Return the stop words, and a note on any guess at the language."""
        if self.stop_words == "none":
            return set(), []
        if is_raw_text and not (self.language or self.stop_words):
            frequencies = dict(zip(corpus.words, corpus.frequencies.tolist(), strict=True))
            return languages.guessed_stop_words(frequencies)
        words = set[str]().union(*map(languages.stop_words_of, self.language or ()))
        if self.stop_words:
            name = "english-stop-words" if self.stop_words == "english" else self.stop_words
            text = word_lists.read_stop_list(datasets.resolve(name), self.encoding)
            words.update(split_words(text))
        return words, []


def _given_labels(corpus: Corpus) -> tuple[str, ...]:
    """Return each row's label as the user knows it: for a piece, that of its whole document."""
    if corpus.pieces is None:
        return corpus.documents
    return tuple(corpus.pieces.wholes[whole] for whole in corpus.pieces.whole_of)


def _note_on_empty_documents(corpus: Corpus) -> list[str]:
    empty = [corpus.documents[row] for row in np.flatnonzero(corpus.lengths == 0)]
    if not empty:
        return []
    return [
        f"{len(empty):,} document(s) have no words, and stay at the prior mean: {listed(empty)}."
    ]
