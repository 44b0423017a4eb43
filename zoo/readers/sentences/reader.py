"""The reader of sentences: its options, and the order of its steps."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from zoo.contract import Reader
from zoo.data.sequences import Sentence, Sequences
from zoo.errors import InputError
from zoo.options import Items, option
from zoo.readers.sentences import categories, plain, transcripts
from zoo.readers.sentences.tags import Words
from zoo.readers.tables.formats import TABLES, suffix_of
from zoo.readers.tables.reader import OF_TABLES, TableReader
from zoo.readers.tables.text import read_text

_TABLE_OPTIONS = (*OF_TABLES, "transpose", "text_column", "count_column")


@dataclass(frozen=True, kw_only=True)
class SentenceReader(TableReader, Reader[Sequences]):
    """Reads sentences from lines, tables, lists, and any of `transcripts.FORMATS`."""

    speakers: Items[str] = option(
        ("adults",),
        "Whose utterances to keep from transcripts: adults, all, or roles such as Mother.",
        metavar="adults|all|A,B",
    )
    categories: str | Path | None = option(
        None,
        "How tags become categories: a file with a tag and its category on each line, the built-in "
        "coarse ones, or none to keep the tags. By default coarse for transcripts, otherwise none.",
        metavar="coarse|none|FILE",
    )
    text_column: str | None = option(
        None, "The column of a table that holds the sentences.", metavar="COLUMN"
    )
    count_column: str | None = option(
        None, "The column of a table that says how often each sentence occurs.", metavar="COLUMN"
    )

    def read(self, source: Any) -> Sequences:
        return self.read_sentences(source)

    def read_sentences(self, source: Any, fitted: dict[str, str] | None = None) -> Sequences:
        """Return each sentence's count.

        Parameters
        ----------
        source
            A path, or an object in memory.
        fitted
            If these are new sentences for a fit, the `mapping` with which the fit's were read.
        """
        notes: list[str] = []
        is_new = fitted is not None
        users_mapping = fitted or self._users_mapping()
        if isinstance(source, Path) and (files := transcripts.files_in(source)):
            tagged, reading = self._from_transcripts(files, notes, is_new=is_new)
            default_categories = "coarse"
        else:
            sentences, reading = self._from_plain(source, notes, is_new=is_new)
            tagged = Counter(
                {tuple((tag,) for tag in sentence): count for sentence, count in sentences.items()}
            )
            default_categories = "none"
        mapping = users_mapping or categories.read_mapping(self.categories or default_categories)
        counts = categories.categorised(tagged, mapping, notes, is_new=is_new)
        if not counts:
            raise InputError(" ".join(["There are no sentences.", *notes]))
        return Sequences(counts, reading, notes, users_mapping)

    def _users_mapping(self) -> dict[str, str]:
        if self.categories is None or self.categories == "coarse":
            return {}
        return categories.read_mapping(self.categories)

    def _from_transcripts(
        self, files: list[Path], notes: list[str], *, is_new: bool
    ) -> tuple[Counter[Words], str]:
        if not is_new:
            self.refuse_flags("transcripts", "encoding", *_TABLE_OPTIONS)
        utterances, styles = transcripts.utterances(files, notes)
        tagged = transcripts.said_by(self.speakers, utterances, notes)
        return tagged, f"read from {len(files)} transcript(s), {styles}"

    def _from_plain(
        self, source: Any, notes: list[str], *, is_new: bool
    ) -> tuple[Counter[Sentence], str]:
        if not is_new and self.speakers not in (("adults",), ("all",)):
            self.refuse_flags("anything but transcripts", "speakers")
        source = self.loaded(source, notes, is_new=is_new)
        if isinstance(source, Path) and suffix_of(source) not in TABLES:
            return self._from_text_file(source, notes, is_new=is_new)
        is_records = isinstance(source, list) and source and isinstance(source[0], dict)
        if is_records or isinstance(source, Path | pd.DataFrame):
            return self._from_table(source, notes, is_new=is_new)
        if not isinstance(source, Iterable) or sparse.issparse(source):
            raise InputError("Give sentences as a file, a table, or a list of texts or of words.")
        if not is_new:
            self.refuse_flags("a list of sentences", *_TABLE_OPTIONS)
        pairs = source.items() if isinstance(source, dict) else [(item, 1) for item in source]
        return plain.counted(pairs), "given as sentences"

    def _from_text_file(
        self, path: Path, notes: list[str], *, is_new: bool
    ) -> tuple[Counter[Sentence], str]:
        lines = plain.filled_lines(read_text(path, self.encoding, notes, hint=is_new))
        if self.text_column == "1" and self.count_column is None:
            records = [{"1": line} for line in lines]
        else:
            records = plain.split_from_counts(lines)
        has_table_options = not is_new and any(map(self.applies_to_data, _TABLE_OPTIONS))
        if records or has_table_options or plain.have_column_of_counts(lines):
            return self._from_table(records or path, notes, is_new=is_new)
        return plain.counted((line, 1) for line in lines), "read a line each"

    def _from_table(
        self, table: Any, notes: list[str], *, is_new: bool
    ) -> tuple[Counter[Sentence], str]:
        grid = self.grid_of(table, notes.copy(), ["sentence"] if is_new else None)
        sentences, reading = plain.from_table(
            grid, self.text_column, self.count_column, is_header_given=self.header is not None
        )
        notes[:] = grid.all_notes()
        return sentences, reading
