"""Pairs of words that go together, such as `health_care`."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import pairwise
from math import log

import regex

from zoo.readers.documents.words import Splitter, has_letter, unhyphenated

_LEAST_COUNT, _LEAST_NPMI = 5, 0.5
# A full stop after a single letter belongs to an abbreviation.
_PUNCTUATION = regex.compile(r"(?<!\b\p{L})\.|(?!\.)[\p{Term}\p{Ps}\p{Pe}\"\u2013\u2014]|--|\n\n")


def clauses(text: str, split: Splitter) -> list[list[str]]:
    """Return the runs of words between punctuation marks, which no phrase crosses."""
    return [split(clause) for clause in _PUNCTUATION.split(unhyphenated(text))]


def common_pairs(runs: Iterable[Sequence[str]], stop_words: Container[str]) -> set[str]:
    """Return the joined pairs that are frequent, and far more so than chance (Bouma's NPMI)."""
    words, pairs = Counter[str](), Counter[tuple[str, str]]()
    for run in runs:
        words.update(run)
        pairs.update(pairwise(run))
    total = words.total()
    return {
        "_".join(pair)
        for pair, count in pairs.items()
        if count >= _LEAST_COUNT
        and all(has_letter(word) and word not in stop_words for word in pair)
        and log(count * total / (words[pair[0]] * words[pair[1]]))
        >= _LEAST_NPMI * log(total / count)
    }


def joined(runs: Iterable[Sequence[str]], phrases: Container[str]) -> list[str]:
    """Return the words of one document, with its phrases joined from left to right."""
    words: list[str] = []
    for run in runs:
        is_free = False
        for word in run:
            if is_free and (phrase := f"{words[-1]}_{word}") in phrases:
                words[-1], is_free = phrase, False
            else:
                words.append(word)
                is_free = True
    return words
