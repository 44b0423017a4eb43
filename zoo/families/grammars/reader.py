"""Reads sentences together with the grammars that a user gives for them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zoo import datasets
from zoo.errors import InputError, legible
from zoo.families.grammars import notation
from zoo.families.grammars.corpus import GrammarCorpus, Level
from zoo.families.grammars.grammar import Grammar
from zoo.options import Count, Items, Repeated, option
from zoo.readers.sentences.reader import SentenceReader
from zoo.readers.tables.text import read_text

_LEVELS_OF_THE_PAPER = (8, 37, 67, 268, 465, 2336)


def is_grammar(text: str) -> bool:
    """Say whether the text is a grammar itself, and not the name of a file."""
    return "->" in text


def read_grammars(sources: Iterable[str | Path], notes: list[str]) -> dict[str, Grammar]:
    """Return grammars by name: a file's stem, or `grammar-N` for one that was given as text.

    Parameters
    ----------
    sources
        Each is a path, the name of a bundled grammar, or the rules themselves.
    notes
        Whatever had to be assumed is appended to this.
    """
    grammars: dict[str, Grammar] = {}
    for source in sources:
        if isinstance(source, str) and is_grammar(source):
            name = f"grammar-{len(grammars) + 1}"
            text = source
        else:
            path = datasets.resolve(source)
            name = legible(path.stem)
            text = read_text(path)
        if name in grammars:
            raise InputError(f"Two grammars are named {name!r}; rename one of the files.")
        grammars[name] = notation.parse(text, name, notes)
    return grammars


@dataclass(frozen=True, kw_only=True)
class GrammarReader(SentenceReader):
    """Reads a `GrammarCorpus` whose candidates are still to be found."""

    grammar: Repeated[str | Path] = option(
        (),
        "A candidate grammar, in NLTK's notation. Repeat the flag for another. With none, the "
        "candidates are found by search.",
        metavar="FILE",
        repeatable=True,
    )
    start: Repeated[str | Path] = option(
        (),
        "A grammar, in NLTK's notation, for the search to start from besides its own starting "
        "points. Repeat the flag for another.",
        metavar="FILE",
        repeatable=True,
    )
    levels: Items[Count] | None = option(
        None,
        "Compare the grammars on the N most frequent distinct sentences, once for each N. By "
        "default they are compared once, on all the sentences.",
        metavar="N,N",
    )

    paper: bool = option(
        default=False,
        help="Follow Perfors, Tenenbaum and Regier (2011): compare seven fixed grammars of "
        "English at the paper's six levels, and ask each about its five test sentences.",
    )

    @property
    def searches(self) -> bool:
        """Whether the candidates are to be found by search."""
        return not (self.grammar or self.paper)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start and not self.searches:
            fixed_by = "--grammar" if self.grammar else "--paper"
            raise InputError(f"--start is for the search, and with {fixed_by} there is none.")

    def read(self, source: Any) -> GrammarCorpus:  # type: ignore[override]
        notes: list[str] = []
        given = read_grammars(self.grammar or self.start, notes)
        corpus = self.read_sentences(source)
        sentences, tokens = zip(*corpus.counts.most_common(), strict=True)

        requested = self.levels or (_LEVELS_OF_THE_PAPER if self.paper else (len(sentences),))
        sizes = sorted({min(size, len(sentences)) for size in requested})
        if max(requested) > len(sentences):
            notes.append(
                f"The corpus has only {len(sentences):,} types, so that is the last level."
            )
        is_synthetic = (
            isinstance(source, Path) and source == datasets.get("synthetic-speech").location
        )
        return GrammarCorpus(
            sentences=sentences,
            tokens=np.array(tokens),
            levels=tuple(Level(size, {}) for size in sizes),
            given=given,
            mapping=corpus.mapping,
            reading="synthetic: simulated from english-compact" if is_synthetic else corpus.reading,
            notes=(*corpus.notes, *notes),
        )
