"""Sentences as sequences of categories: from lines, tables, CoNLL-U and CHAT."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from zoo.data import datasets
from zoo.data.counts.cells import COUNT_NAME, counts_in
from zoo.data.sequences import transcripts
from zoo.data.tables.cells import clean
from zoo.data.tables.grids import TABLE_SUFFIXES, read_grid, read_text
from zoo.data.tables.numbers import holds_numbers
from zoo.errors import InputError, listed
from zoo.options import Items, Options, option

type Sentence = tuple[str, ...]

_DROPPED = "-"
_NOT_ADULTS = re.compile(r"child|brother|sister|sibling|playmate|cousin|girl|boy|media", re.I)
_SENTENCE_NAMES = {"sentence", "sentences", "tags", "text", "utterance", "categories"}


class Sentences(NamedTuple):
    counts: Counter[Sentence]
    """In order of first appearance."""
    reading: str
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class SentenceOptions(Options):
    """The options of every model that reads sentences."""

    speakers: Items[str] = option(
        ("adults",), "Roles to keep from transcripts, such as Mother.", metavar="adults|all|A,B"
    )
    categories: str | Path | None = option(
        None,
        "A tag and its category on each line. By default coarse for transcripts, else none.",
        metavar="coarse|none|FILE",
    )

    def read_sentences(self, source: Any) -> Sentences:
        notes: list[str] = []
        if isinstance(source, Path) and (files := transcripts.files_in(source)):
            spoken = [u for file in files for u in transcripts.utterances(file, notes)]
            tagged = Counter(words for role, words in spoken if self._keeps(role))
            if left_out := Counter(role for role, _ in spoken if not self._keeps(role)):
                roles = listed(role for role, _ in left_out.most_common())
                notes.append(
                    f"Left out {left_out.total():,} utterances by {roles}; see --speakers."
                )
            counts = self._mapped(tagged, self.categories or "coarse", notes)
            reading = f"read from {len(files)} transcript(s)"
        else:
            plain, reading = _plain(source, notes)
            tagged = Counter({tuple((tag,) for tag in words): n for words, n in plain.items()})
            counts = self._mapped(tagged, self.categories or "none", notes)
        if not counts:
            raise InputError(" ".join(["There are no sentences.", *notes]))
        return Sentences(counts, reading, notes)

    def _keeps(self, role: str) -> bool:
        wanted = {name.casefold() for name in self.speakers}
        is_adult = not _NOT_ADULTS.search(role)
        return bool(wanted & {"all", role.casefold()}) or ("adults" in wanted and is_adult)

    @staticmethod
    def _mapped(
        tagged: Counter[transcripts.Words], categories: str | Path, notes: list[str]
    ) -> Counter[Sentence]:
        """Each word comes with its tags from the most specific to the plainest."""
        mapping = {} if categories == "none" else _mapping(categories)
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
        if empty := tagged.total() - counts.total():
            notes.append(f"Left out {empty:,} utterances with no word in any category.")
        return +counts


def _mapping(categories: str | Path) -> dict[str, str]:
    path = datasets.resolve("coarse-categories" if categories == "coarse" else categories)
    mapping = {}
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        fields = line.split() if len(line.split()) == 2 else re.split(r"\s*[,;]\s*", line.strip())
        if line.strip() and not line.startswith("# "):
            if len(fields) != 2:
                raise InputError(f"Line {number} of {path} should hold a tag and its category.")
            mapping[fields[0].rstrip(",;") or fields[0]] = fields[1]
    return mapping


def _plain(source: Any, notes: list[str]) -> tuple[Counter[Sentence], str]:
    is_table = isinstance(source, Path) and source.suffix.lower() in TABLE_SUFFIXES
    reading = "given as sentences"
    if is_table or isinstance(source, pd.DataFrame):
        pairs, reading = _table(source, notes)
    elif isinstance(source, Path):
        lines = list(filter(str.strip, read_text(source).split("\n")))
        if len(lines) > 1 and all(re.search(r"^\d+[\t,;]|[\t,;]\d+\s*$", x) for x in lines[1:]):
            raise InputError("These lines have counts; save them as .csv or .tsv, with a header.")
        pairs, reading = [(line, 1) for line in lines], "read a line each"
    elif isinstance(source, dict):
        pairs = list(source.items())
    elif isinstance(source, Iterable):
        pairs = [(item, 1) for item in source]
    else:
        raise InputError("Give sentences as a file, a table, or a list of texts or of words.")
    counts: Counter[Sentence] = Counter()
    for item, count in pairs:
        if not isinstance(item, Iterable) or not pd.api.types.is_integer(count) or count < 0:
            raise InputError(f"{item!r} is not a sentence with a count.")
        if words := tuple(
            clean(item if isinstance(item, str) else " ".join(map(str, item))).split()
        ):
            counts[words] += int(count)
    return counts, reading


def _table(source: Any, notes: list[str]) -> tuple[list[tuple[Any, int]], str]:
    grid = read_grid(source)
    texts = [column for column in grid.columns if not holds_numbers(column)]
    texts = [column for column in texts if column.name.casefold() in _SENTENCE_NAMES] or texts
    others = [column for column in grid.columns if column not in texts]
    numbers = [column for column in others if COUNT_NAME.fullmatch(column.name)]
    headless = texts and (" " in texts[0].name)
    if len(texts) != 1 or len(numbers) > 1 or headless:
        raise InputError("The table needs a header with a column 'sentence', and perhaps 'count'.")
    if numbers and numbers[0].blank.any():
        raise grid.refuse(numbers[0], numbers[0].blank, "should hold a count")
    counts = counts_in(grid, numbers[0]).tolist() if numbers else [1] * len(grid.lines)
    unused = [repr(column.name) for column in others if column not in numbers]
    notes += grid.notes + [f"Left out {listed(unused)}; counts go in 'count'."] * bool(unused)
    return list(zip(texts[0].cells, counts, strict=True)), f"read from the column {texts[0].name!r}"
