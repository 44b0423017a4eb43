"""Documents in a table: a column of texts or tokens, tidy counts, or documents by words."""

import re
from dataclasses import replace
from shlex import quote

import numpy as np
import pandas as pd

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
from zoo.readers.tables.reader import row_labels, row_names
from zoo.readers.tables.summaries import drop_summary_rows

_WORDS_OF_A_TEXT = 8
_COLUMNS_OF_A_VOCABULARY = 30


def from_table(
    grid: Grid, text: str | None, label: str | None, count: str | None, is_oriented: bool
) -> Corpus:
    """Return the corpus. The arguments are the flags that name columns, and settle transposing."""
    chosen, ids, counts = map(grid.flagged, (text, label, count))
    others = [column for column in grid.columns if column not in (ids, counts)]
    words = [column for column in others if not column.holds_numbers]
    if chosen and chosen is ids:
        raise InputError("--text-column and --id-column must name different columns.")
    if tidy := _tidy_columns(grid, chosen, ids, counts):
        ids, chosen, counts = tidy
        for column in [c for c in grid.columns if c not in tidy]:
            grid.leave_out(column, "it is not the document, the word or the count")
        found = matrices.stacked(grid, ids, [chosen], counts, False)
        roles_ = f"documents in {ids}, words in {chosen}" + (f", counts in {counts}" * bool(counts))
        return _as_corpus(found, f"read as a tidy table with {roles_}")
    lists = [column for column in words if column.holds_lists]
    chosen = chosen or (grid.find("text") if grid.find("text") in words else None)
    if not chosen and not lists and _is_matrix(grid, others, words):
        return _matrix(grid, ids, is_oriented)
    return _texts(grid, chosen or _text_among(lists or words or others), ids)


def _tidy_columns(
    grid: Grid, word: Column | None, ids: Column | None, count: Column | None
) -> tuple[Column, Column, Column | None] | None:
    """The document, the word and perhaps the count, if a row is a word in a document."""
    if count and not (word and ids):
        raise InputError("--count-column needs a --text-column of words and an --id-column.")
    free = [c for c in grid.columns if c not in (word, ids, count) and (c.name or c.repeats)]
    if word and ids and count:
        return ids, word, count
    terms = [c for c in ([word] if word else free[::-1]) if not (c.holds_numbers or c.holds_lists)]
    word = max(
        (c for c in terms if c.words < 1.5), key=lambda c: names.is_word(c.name), default=None
    )
    free = [column for column in free if column is not word]
    named = [column for column in free if names.is_count(column.name) and column.holds_numbers]
    ids = ids or max(
        (c for c in free if c not in named),
        key=lambda c: (names.is_label(c.name), c.repeats),
        default=None,
    )
    rest = [column for column in free if column is not ids]
    if not (word and ids and ids.repeats) or any(c.words >= 3 for c in rest) or len(rest) > 5:
        return None
    if named or len(rest) == 1:
        count = (named or rest)[0]
    is_clear = names.is_word(word.name) or (
        count and word.repeats and roles.tell_rows_apart([ids, word])
    )
    return (ids, word, count) if is_clear and (count.holds_numbers if count else not rest) else None


def _is_matrix(grid: Grid, others: list[Column], words: list[Column]) -> bool:
    """Whether the numbers are counts of words, as opposed to facts about a column of texts."""
    numbers = [column for column in others if column.numeric.any() and column.holds_numbers]
    length = max((column.words for column in words), default=0)
    if len(numbers) < 2 or length <= 1:
        return len(numbers) >= max(2, len(words))
    is_sparse = np.mean([column.among(frozenset({"0", ""})).mean() for column in numbers]) >= 0.2
    are_words = np.mean([c.name.isalpha() or not series_of(c.name) for c in numbers]) > 0.5
    if not are_words or (len(numbers) < _COLUMNS_OF_A_VOCABULARY and not is_sparse):
        return False
    longest = max(words, key=lambda column: column.words)
    if length < _WORDS_OF_A_TEXT and len(numbers) >= _COLUMNS_OF_A_VOCABULARY:
        return True
    if len(numbers) < 3 or (length >= _WORDS_OF_A_TEXT and len(numbers) < _COLUMNS_OF_A_VOCABULARY):
        return False
    name = quote(longest.name)
    grid.ask(
        f"Is {longest} the text, or the title of a row of word counts?",
        f"Give --text-column {name}, or --id-column {name}.",
    )
    return True


def _matrix(grid: Grid, ids: Column | None, is_oriented: bool) -> Corpus:
    first, name = grid.columns[0], ids.name if ids else None
    if names.is_word(first.name) and not first.holds_numbers and not (is_oriented or ids):
        flags = "Give --transpose if each column is a document, or else --no-transpose."
        grid.ask("The rows may be words, and the columns documents.", flags)
    drop_summary_rows(grid, of_counts=True)
    # Any name can be a word, so numbers must look like ids too.
    first = grid.columns[0]
    plain = [c for c in grid.columns if c is first or not c.holds_numbers or counts_up(grid, c)]
    ids = grid.find(name) or row_names(grid, plain, least=1)
    is_sure = name or grid.has_index or not first.name or names.is_id(first.name)
    rises = (
        len(grid.lines) > 2
        and grid.has_header
        and (np.diff(values_of(grid, first).clip(max=1e18)) > 0).all()
    )
    is_doubtful = not (is_sure or counts_up(grid, first)) if ids is first else rises and not ids
    if is_doubtful and first.holds_numbers and not grid.keeps(first.name):
        flags = f"Give --id-column {quote(first.name)}, or --keep {quote(first.name)}."
        grid.ask(f"The column {first} could be labels or the counts of a word.", flags)
    ids = ids or (None if first.holds_numbers else first)
    roles.keep_only_counts(grid, [ids], of_words=True)
    if ids and not ids.is_unique:
        at, labels = grid.columns.index(ids), np.array(row_labels(grid, ids), dtype=object)
        ids = grid.columns[at] = Column.of(ids.name, labels)
    labelled = f", labelled by {ids}" if ids else ""
    found = matrices.wide(grid, ids, None, exact=True)
    return _as_corpus(found, f"read as a table of counts, documents by words{labelled}")


def _as_corpus(table: Counts, reading: str) -> Corpus:
    counts, rows, words = as_counts(table.matrix), table.groups, table.categories
    corpus = Corpus(counts=counts, documents=rows, words=words, reading=reading)
    return replace(corpus, notes=table.notes, others=table.others)


def _text_among(columns: list[Column]) -> Column:
    """The one with a usual name and the most words, or with far more words than any other."""
    sizes = {c: c.words * len(c.select(~c.blank).texts) for c in columns}
    longest, *rest = sorted(columns, key=sizes.__getitem__, reverse=True)
    if names.is_text(longest.name) or not rest or sizes[longest] > 1.5 * sizes[rest[0]]:
        return longest
    raise InputError(
        f"Which of {listed(c.name for c in columns)} holds the text? Give --text-column."
    )


def _texts(grid: Grid, column: Column, ids: Column | None) -> Corpus:
    others = [c for c in grid.columns if c is not column]
    ids = ids or row_names(grid, [c for c in others if c.is_unique and not c.holds_lists], least=1)
    if not ids and (first := grid.columns[0]) in others and first.is_unique and first.words:
        ids = first  # such as a title, however long
    if ids and not ids.name and ids.holds_numbers and not grid.has_index:
        ids = None  # a saved index, which counts from 0
    for other in (other for other in others if other is not ids):
        grid.leave_out(other, "not the text; see --text-column, --covariates and --carry")
    texts = np.where(column.among(MISSING) | column.matching(ERROR), "", column.cells)
    labels, beside = row_labels(grid, ids), other_columns(grid)
    if ids is None:  # a blank row is an empty document, so that the numbers are the file's
        places, filled = grid.lines - grid.above - 1, texts
        texts, labels = np.full(places[-1] + 1, "", dtype=object), numbered(places[-1] + 1)
        texts[places] = filled
        beside = beside.select(pd.Index(places).get_indexer(pd.RangeIndex(len(texts))))
    reading = f"read from the column {column}" + (f" and labelled by {ids}" if ids else "")
    if column.holds_lists:
        corpus = counting.from_tokens((filter(None, x.split(TOKEN_BREAK)) for x in texts), reading)
    else:
        corpus = counting.from_texts(list(texts), reading)
    return replace(corpus, documents=labels, notes=grid.all_notes(), others=beside)


def refuse_text_as_header(grid: Grid) -> None:
    """Ask about a header that reads like the rows under it, unless some column shows it is one."""
    prose = [c for c in grid.columns if word_count(c.name) > 2 and c.words > 2]
    is_question = len(grid.columns) > 1 and any(column.name.endswith("?") for column in prose)
    plain = [column for column in grid.columns if not series_of(column.name)]
    is_over_digits = any(all(re.search(r"\d", x) for x in c.texts) for c in plain if c not in prose)
    if prose and not is_question and not is_over_digits:
        raise InputError(f"The first row looks like a document. {HEADER_FLAGS}")
