"""Sentences as sequences of categories: from lines, tables, CoNLL-U and CHAT."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

import pandas as pd

from zoo import datasets
from zoo.contract import Reader
from zoo.data.labels import clean, revived
from zoo.errors import InputError, listed
from zoo.options import Items, option
from zoo.readers.sentences import transcripts
from zoo.readers.tables import grids, names
from zoo.readers.tables.cells import Grid
from zoo.readers.tables.headers import HEADER_FLAGS
from zoo.readers.tables.numbers import counts_in, counts_up
from zoo.readers.tables.reader import OF_TABLES, TableReader
from zoo.readers.tables.summaries import drop_summary_rows

type Sentence = tuple[str, ...]

_DROPPED = "-"
_COUNT_CELL = r"^\d+[\t,;]|[\t,;]\d+$"
_NOT_ADULTS = re.compile(r"child|brother|sister|sibling|playmate|cousin|girl|boy|media", re.I)
_OF_COLUMNS = (*OF_TABLES, "transpose", "text_column", "count_column")


class Sentences(NamedTuple):
    counts: Counter[Sentence]
    """In order of first appearance."""
    reading: str
    notes: list[str]
    mapping: dict[str, str]
    """The categories from a user's file, which a fit keeps so as to read new sentences alike."""


@dataclass(frozen=True, kw_only=True)
class SentenceReader(TableReader, Reader[Any]):
    """The options of every model that reads sentences."""

    speakers: Items[str] = option(
        ("adults",), "Roles to keep from transcripts, such as Mother.", metavar="adults|all|A,B"
    )
    categories: str | Path | None = option(
        None,
        "A tag and its category on each line. By default coarse for transcripts, else none.",
        metavar="coarse|none|FILE",
    )
    text_column: str | None = option(None, "The column of sentences.", metavar="COLUMN")
    count_column: str | None = option(None, "The column of their counts.", metavar="COLUMN")

    def read(self, source: Any) -> Any:
        return self.read_sentences(source)

    def read_sentences(self, source: Any, fitted: dict[str, str] | None = None) -> Sentences:
        """Return each sentence's count. For new sentences, `fitted` is the fit's mapping."""
        notes: list[str] = []
        is_new, is_own = fitted is not None, self.categories not in (None, "coarse", "none")
        own = fitted or (_mapping(self.categories or "") if is_own else {})
        if isinstance(source, Path) and (files := transcripts.files_in(source)):
            self.refuse_flags("transcripts", *([] if is_new else ["encoding", *_OF_COLUMNS]))
            spoken, style = transcripts.utterances(files, notes)
            tagged = Counter(words for role, words in spoken if self._keeps(role))
            if left_out := Counter(role for role, _ in spoken if not self._keeps(role)):
                roles = listed(role for role, _ in left_out.most_common())
                notes.append(
                    f"Left out {left_out.total():,} utterances by {roles}; see --speakers."
                )
            counts = self._mapped(tagged, own or self.categories or "coarse", notes, is_new)
            reading = f"read from {len(files)} transcript(s), {style}"
        else:
            if self.speakers not in (("adults",), ("all",)) and not is_new:
                self.refuse_flags("anything but transcripts", "speakers")
            plain, reading = self._plain(self.loaded(source, notes, is_new), notes, is_new)
            tagged = Counter({tuple((tag,) for tag in words): n for words, n in plain.items()})
            counts = self._mapped(tagged, own or self.categories or "none", notes, is_new)
        if not counts:
            raise InputError(" ".join(["There are no sentences.", *notes]))
        return Sentences(counts, reading, notes, own)

    def _plain(self, source: Any, notes: list[str], is_new: bool) -> tuple[Counter[Sentence], str]:
        is_flagged = not is_new and any(getattr(self, name) is not None for name in _OF_COLUMNS)
        pairs: Iterable[tuple[Any, Any]]
        reading = "given as sentences"
        if isinstance(source, Path) and grids.suffix_of(source) not in grids.TABLES:
            text = grids.read_text(source, self.encoding, notes, is_new)
            lines = [revived(line.strip()) for line in text.split("\n") if line.strip()]
            if fields := self._counted(lines):
                source, is_flagged = fields, True
            is_flagged |= len(lines) > 1 and all(re.search(_COUNT_CELL, x) for x in lines[1:])
            if not is_flagged:
                source, reading = lines, "read a line each"
        is_records = isinstance(source, list) and source and isinstance(source[0], dict)
        if is_records or isinstance(source, Path | pd.DataFrame):
            grid = self.grid_of(source, notes[:], ["sentence"] if is_new else None)
            pairs, reading = self._table(grid)
            notes[:] = grid.all_notes()
        elif isinstance(source, Iterable):
            self.refuse_flags("a list of sentences", *([] if is_new else _OF_COLUMNS))
            pairs = source.items() if isinstance(source, dict) else [(item, 1) for item in source]
        else:
            raise InputError("Give sentences as a file, a table, or a list of texts or of words.")
        counts: Counter[Sentence] = Counter()
        for item, count in pairs:
            if not isinstance(item, Iterable) or not pd.api.types.is_integer(count) or count < 0:
                raise InputError(f"{item!r} is not a sentence with a count.")
            if words := clean(item if isinstance(item, str) else " ".join(map(str, item))).split():
                counts[tuple(words)] += int(count)
        return counts, reading

    def _counted(self, lines: list[str]) -> list[dict[str, str]]:
        """Lines such as `12 det n v`, as `uniq -c` writes them, or with the count last."""
        if self.text_column == "1" and self.count_column is None:
            return [{"1": line} for line in lines]
        for pattern in (r"(?P<count>\d+)\s+(?P<tags>.+)", r"(?P<tags>[^,;]+?)\s+(?P<count>\d+)"):
            rows = [match.groupdict() for x in lines if (match := re.fullmatch(pattern, x))]
            has_numbers = any(re.search(r"(^|\s)\d+(\s|$)|\t", row["tags"]) for row in rows)
            if len(rows) == len(lines) > 1 and not has_numbers:
                return rows
        return []

    def _table(self, grid: Grid) -> tuple[Iterable[tuple[str, int]], str]:
        drop_summary_rows(grid, of_counts=True)
        text, count = grid.flagged(self.text_column), grid.flagged(self.count_column)
        words = [column for column in grid.columns if not column.holds_numbers]
        named = [column for column in words if names.is_sentence(column.name)]
        texts = [text] if text else named or [c for c in words if c.words > 1] or words
        if len(texts) != 1:
            raise InputError("Which column holds the sentences? Give --text-column.")
        if " " in texts[0].name and grid.separator and not text and self.header is None:
            raise InputError(f"The first row looks like a sentence. {HEADER_FLAGS}")
        numbers = [c for c in grid.columns if c.holds_numbers and c not in texts]
        counts = [count] if count else [c for c in numbers if names.is_count(c.name)]
        doubtful = [c for c in numbers if not (names.is_label(c.name) or counts_up(grid, c))]
        if len(counts) > 1 or (doubtful and not counts):
            name = quote((counts or doubtful)[0].name)
            flags = f"Give --count-column {name}, or --ignore {name}."
            grid.ask(f"Does {(counts or doubtful)[0]} count the sentences?", flags)
        if counts and counts[0].blank.any():
            raise grid.refuse(counts[0], counts[0].blank, "should hold a count")
        for column in [c for c in grid.columns if c not in texts + counts[:1]]:
            grid.leave_out(column, "it is neither the sentences nor their counts")
        times = counts_in(grid, counts[0]).tolist() if counts else [1] * len(grid.lines)
        counted = f" with counts in {counts[0]}" if counts else ""
        return zip(texts[0].cells, times, strict=True), f"read from the column {texts[0]}{counted}"

    def _keeps(self, role: str) -> bool:
        wanted = {name.casefold() for name in self.speakers}
        is_adult = not _NOT_ADULTS.search(role)
        return bool(wanted & {"all", role.casefold()}) or ("adults" in wanted and is_adult)

    @staticmethod
    def _mapped(
        tagged: Counter[transcripts.Words],
        categories: dict[str, str] | str | Path,
        notes: list[str],
        is_new: bool,
    ) -> Counter[Sentence]:
        """Each word comes with its tags from the most specific to the plainest."""
        mapping = categories if isinstance(categories, dict) else _mapping(categories)
        counts: Counter[Sentence] = Counter()
        unmapped = set()
        for words, count in tagged.items():
            known = [next((tag for tag in tags if tag in mapping), None) for tags in words]
            unmapped |= {tags[-1] for tags, tag in zip(words, known, strict=True) if tag is None}
            found = [mapping[k] if k else tags[-1] for tags, k in zip(words, known, strict=True)]
            if sentence := tuple(c for c in found if c != _DROPPED or not mapping):
                counts[sentence] += count
        if mapping and unmapped:
            notes.append(f"Kept tags that the categories do not list: {listed(sorted(unmapped))}.")
        if not is_new and (absent := set(mapping.values()) - {_DROPPED}.union(*counts)):
            notes.append(f"These categories never occur: {listed(sorted(absent), 14)}.")
        if empty := tagged.total() - counts.total():
            notes.append(f"Left out {empty:,} utterances with no word in any category.")
        return +counts


def _mapping(categories: str | Path) -> dict[str, str]:
    if categories == "none":
        return {}
    path = datasets.resolve("coarse-categories" if categories == "coarse" else categories)
    mapping = {}
    for number, line in enumerate(grids.read_text(path).split("\n"), start=1):
        fields = line.split() if len(line.split()) == 2 else re.split(r"\s*[,;]\s*", line.strip())
        if line.strip() and not line.startswith("# "):
            if len(fields) != 2:
                raise InputError(f"Line {number} of {path} should hold a tag and its category.")
            mapping[fields[0].rstrip(",;") or fields[0]] = fields[1]
    return mapping
