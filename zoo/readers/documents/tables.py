"""Documents in a table, which has one of three layouts.

A tidy table has a row for each word of each document. A matrix has a row for each document and a
column for each word. Any other table has a column of texts, or of lists of words.
"""

import re
from dataclasses import replace
from shlex import quote
from typing import NamedTuple

import numpy as np
import pandas as pd

from zoo.data.columns import Columns
from zoo.data.corpus import Corpus
from zoo.data.counts import Counts, numbered
from zoo.data.labels import TOKEN_BREAK
from zoo.errors import InputError, listed
from zoo.readers.counts import matrices, roles
from zoo.readers.documents import counting
from zoo.readers.documents.word_counts import as_counts
from zoo.readers.tables import names
from zoo.readers.tables.cells import ERROR, MISSING, Column, Grid, series_of, word_count
from zoo.readers.tables.headers import HEADER_FLAGS
from zoo.readers.tables.numbers import counts_up, values_of
from zoo.readers.tables.other_columns import other_columns
from zoo.readers.tables.row_labels import labelling_column, row_labels
from zoo.readers.tables.summaries import drop_summary_rows

# Mean numbers of words in a cell.
_MAX_WORDS_OF_A_TERM = 1.5
_WORDS_OF_A_PHRASE = 3
_WORDS_OF_A_TEXT = 8

_MAX_EXTRA_TIDY_COLUMNS = 5
_COLUMNS_OF_A_VOCABULARY = 30
_MIN_SHARE_OF_ZEROS = 0.2
_LEAD_OF_THE_TEXT = 1.5


class ColumnFlags(NamedTuple):
    """The names that `--text-column`, `--id-column` and `--count-column` give."""

    text_column: str | None = None
    id_column: str | None = None
    count_column: str | None = None


class Tidy(NamedTuple):
    """The columns of a tidy table. Without one of counts, each row is a token."""

    documents: Column
    words: Column
    counts: Column | None


def from_table(grid: Grid, flags: ColumnFlags, *, is_oriented: bool) -> Corpus:
    """Return the corpus. It `is_oriented` if the user has said whether to transpose the table."""
    text, labels, counts = map(grid.flagged, flags)
    if text and text is labels:
        raise InputError("--text-column and --id-column must name different columns.")
    if tidy := tidy_columns(grid, text, labels, counts):
        return _from_tidy(grid, tidy)

    candidates = [column for column in grid.columns if column not in (labels, counts)]
    of_words = [column for column in candidates if not column.holds_numbers]
    of_lists = [column for column in of_words if column.holds_lists]
    usual = None if text or grid.is_new else grid.find("text")
    if usual and usual.blank.all() and len(candidates) < 3:  # among more, it may count a word
        raise InputError(
            f"The column {usual} is empty. If another holds the text, give --text-column."
        )
    if not text and grid.find("text") in of_words:
        text = grid.find("text")
    if not text and not of_lists and (is_of_taxa(candidates) or is_matrix(grid, candidates)):
        return _from_matrix(grid, labels, is_oriented=is_oriented)
    return _from_texts(grid, text or text_column(of_lists or of_words or candidates), labels)


def refuse_text_as_header(grid: Grid) -> None:
    """Ask about a header that reads like the rows under it, unless some column shows it is one."""
    prose = [column for column in grid.columns if word_count(column.name) > 2 and column.words > 2]
    is_survey_question = len(grid.columns) > 1 and any(
        column.name.endswith("?") for column in prose
    )
    has_word_over_digits = any(
        all(re.search(r"\d", cell) for cell in column.texts)
        for column in grid.columns
        if column not in prose and not series_of(column.name)
    )
    if prose and not is_survey_question and not has_word_over_digits:
        raise InputError(f"The first row looks like a document. {HEADER_FLAGS}")


def _as_corpus(table: Counts, reading: str) -> Corpus:
    return Corpus(
        counts=as_counts(table.matrix),
        documents=table.groups,
        words=table.categories,
        others=table.others,
        notes=table.notes,
        reading=reading,
    )


# A tidy table.


def tidy_columns(
    grid: Grid, words: Column | None, documents: Column | None, counts: Column | None
) -> Tidy | None:
    """Return the columns' roles if the table is tidy, given any that the user's flags name."""
    if counts:
        if not (words and documents):
            raise InputError("--count-column needs a --text-column of words and an --id-column.")
        return Tidy(documents, words, counts)

    # An unnamed column whose cells all differ is a saved index.
    free = [column for column in grid.columns if column.name or column.repeats]
    free = [column for column in free if column not in (words, documents)]
    words = term_column([words] if words else free)
    free = [column for column in free if column is not words]
    named_counts = [
        column for column in free if names.is_count(column.name) and column.holds_numbers
    ]
    documents = documents or document_column(
        [column for column in free if column not in named_counts]
    )
    if not (words and documents and documents.repeats):
        return None

    rest = [column for column in free if column is not documents]
    if len(rest) > _MAX_EXTRA_TIDY_COLUMNS or any(c.words >= _WORDS_OF_A_PHRASE for c in rest):
        return None
    if not named_counts and len(rest) != 1:
        return Tidy(documents, words, None) if names.is_word(words.name) and not rest else None
    counts = (named_counts or rest)[0]
    is_clear = names.is_word(words.name) or (
        words.repeats and roles.tell_rows_apart([documents, words])
    )
    return Tidy(documents, words, counts) if is_clear and counts.holds_numbers else None


def term_column(columns: list[Column]) -> Column | None:
    """Return the last column with one word in a cell, preferring those named like `term`."""
    of_terms = [
        column
        for column in reversed(columns)
        if not (column.holds_numbers or column.holds_lists) and column.words < _MAX_WORDS_OF_A_TERM
    ]
    return max(of_terms, key=lambda column: names.is_word(column.name), default=None)


def document_column(columns: list[Column]) -> Column | None:
    """Return the first column, preferring those named like labels, and then those that repeat."""
    return max(
        columns, key=lambda column: (names.is_label(column.name), column.repeats), default=None
    )


def _from_tidy(grid: Grid, tidy: Tidy) -> Corpus:
    for column in [column for column in grid.columns if column not in tidy]:
        grid.leave_out(column, "it is not the document, the word or the count")
    table = matrices.stacked(grid, tidy.documents, [tidy.words], tidy.counts, name_features=False)
    reading = f"read as a tidy table with documents in {tidy.documents}, words in {tidy.words}"
    return _as_corpus(table, f"{reading}, counts in {tidy.counts}" if tidy.counts else reading)


# A matrix.


def is_matrix(grid: Grid, columns: list[Column]) -> bool:
    """Say whether the numbers are counts of words, as opposed to facts about a column of texts."""
    of_numbers = [column for column in columns if column.holds_numbers and column.numeric.any()]
    of_words = [column for column in columns if not column.holds_numbers]
    longest = max(of_words, key=lambda column: column.words, default=None)
    if len(of_numbers) < 2 or longest is None or longest.words <= 1:
        return len(of_numbers) >= max(2, len(of_words))
    if not look_like_word_counts(of_numbers):
        return False

    is_wide = len(of_numbers) >= _COLUMNS_OF_A_VOCABULARY
    has_long_texts = longest.words >= _WORDS_OF_A_TEXT
    if is_wide and not has_long_texts:
        return True
    if len(of_numbers) < 3 or (has_long_texts and not is_wide):
        return False
    grid.ask(
        f"Is {longest} the text, or the title of a row of word counts?",
        f"Give --text-column {quote(longest.name)}, or --id-column {quote(longest.name)}.",
    )
    return True


def is_of_taxa(columns: list[Column]) -> bool:
    """Say whether the table has several columns of numbers, and no text but lineages."""
    of_words = [column for column in columns if not column.holds_numbers]
    others = [column for column in of_words if not roles.holds_lineages(column)]
    has_text = any(column.words >= _WORDS_OF_A_PHRASE for column in others)
    return len(others) < len(of_words) <= len(columns) - 2 and not has_text


def look_like_word_counts(columns: list[Column]) -> bool:
    """Say whether columns of numbers are named like words (not q1, q2), and are many or sparse."""
    like_words = [column.name.isalpha() or not series_of(column.name) for column in columns]
    zeros = np.mean([column.among(frozenset({"0", ""})).mean() for column in columns])
    is_many_or_sparse = len(columns) >= _COLUMNS_OF_A_VOCABULARY or zeros >= _MIN_SHARE_OF_ZEROS
    return bool(np.mean(like_words) > 0.5 and is_many_or_sparse)


def labels_of_matrix(grid: Grid, flagged: str | None) -> Column | None:
    """Return the column that names the rows. Ask if a first column of numbers may or may not."""
    first = grid.columns[0]
    # Any name can be a word, even `id`, so a later column of numbers must also look like ids.
    candidates = [
        column
        for column in grid.columns
        if column is first or not column.holds_numbers or counts_up(grid, column)
    ]
    labels = grid.find(flagged) or labelling_column(grid, candidates, least=1)

    first_rises = _rises(grid, first)
    if labels is first:
        is_named = bool(flagged) or not first.name or names.is_id(first.name)
        is_doubtful = not (is_named or grid.has_index or counts_up(grid, first))
    else:
        is_doubtful = first_rises and not labels
    if is_doubtful and first.holds_numbers and not grid.keeps(first.name):
        grid.ask(
            f"The column {first} could be labels or the counts of a word.",
            f"Give --id-column {quote(first.name)}, or --keep {quote(first.name)}.",
        )
    return labels or (None if first.holds_numbers else first)


def _rises(grid: Grid, column: Column) -> bool:
    if len(grid.lines) <= 2 or not grid.has_header:
        return False
    return bool((np.diff(values_of(grid, column).clip(max=1e18)) > 0).all())


def _from_matrix(grid: Grid, flagged: Column | None, *, is_oriented: bool) -> Corpus:
    first = grid.columns[0]
    if names.is_word(first.name) and not first.holds_numbers and not (is_oriented or flagged):
        grid.ask(
            "The rows may be words, and the columns documents.",
            "Give --transpose if each column is a document, or else --no-transpose.",
        )
    if not (is_oriented or flagged or grid.is_new):
        roles.ask_about_taxa(grid, "document")
    drop_summary_rows(grid, of_counts=True)  # which makes new columns, so names are passed on
    labels = labels_of_matrix(grid, flagged.name if flagged else None)
    roles.keep_only_counts(grid, [labels], of_words=True)
    if labels and not labels.is_unique:
        place = grid.columns.index(labels)
        labels = Column.of(labels.name, np.array(row_labels(grid, labels), dtype=object))
        grid.columns[place] = labels
    table = matrices.wide(grid, labels, None, exact=True)
    reading = "read as a table of counts, documents by words"
    return _as_corpus(table, f"{reading}, labelled by {labels}" if labels else reading)


# A column of texts.


def text_column(columns: list[Column]) -> Column:
    """Return the column with the most words, if it has a usual name or far more than any other."""
    named = [column for column in columns if names.is_text(column.name)]
    if named:
        columns = [column for column in columns if not names.is_references(column.name)]
    words = {column: column.words * len(column.select(~column.blank).texts) for column in columns}
    longest, *rest = sorted(columns, key=words.__getitem__, reverse=True)
    has_named_rival = any(column.words >= _WORDS_OF_A_TEXT for column in named)
    leads = not rest or words[longest] > _LEAD_OF_THE_TEXT * words[rest[0]]
    if longest in named or (leads and not has_named_rival):
        return longest
    candidates = listed(column.name for column in columns)
    raise InputError(f"Which of {candidates} holds the text? Give --text-column.")


def labels_of_texts(grid: Grid, text: Column, flagged: Column | None) -> Column | None:
    """Return the column that names the documents, if any does."""
    distinct = [column for column in grid.columns if column is not text and column.is_unique]
    candidates = [column for column in distinct if not column.holds_lists]
    labels = flagged or labelling_column(grid, candidates, least=1)
    first = grid.columns[0]
    if not labels and first in distinct and first.words:
        labels = first  # such as a title, however long
    if labels and not labels.name and labels.holds_numbers and not grid.has_index:
        return None  # a saved index, which counts from 0
    return labels


def _from_texts(grid: Grid, text: Column, flagged: Column | None) -> Corpus:
    labels = labels_of_texts(grid, text, flagged)
    for column in [column for column in grid.columns if column not in (text, labels)]:
        grid.leave_out(column, "not the text; see --text-column, --covariates and --carry")
    texts = np.where(text.among(MISSING) | text.matching(ERROR), "", text.cells)
    reading = f"read from the column {text}"
    if labels:
        reading += f" and labelled by {labels}"
        documents = row_labels(grid, labels)
        others = other_columns(grid, labels=labels)
    else:
        texts, others = _with_blank_rows(grid, texts)
        documents = numbered(len(texts))
    if text.holds_lists:
        tokens = (filter(None, cell.split(TOKEN_BREAK)) for cell in texts)
        corpus = counting.from_tokens(tokens, reading)
    else:
        corpus = counting.from_texts(list(texts), reading)
    return replace(corpus, documents=documents, notes=grid.all_notes(), others=others)


def _with_blank_rows(grid: Grid, texts: np.ndarray) -> tuple[np.ndarray, Columns]:
    """Put back skipped rows as empty documents, so that the documents' numbers are the file's."""
    places = grid.lines - grid.above - 1
    every_text = np.full(places[-1] + 1, "", dtype=object)
    every_text[places] = texts
    rows = pd.Index(places).get_indexer(pd.RangeIndex(len(every_text)))
    return every_text, other_columns(grid).select(rows)
