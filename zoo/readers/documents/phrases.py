"""Pairs of words that go together, such as `health_care`."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import pairwise
from math import log

import regex

from zoo.readers.documents.words import Splitter, has_letter, unhyphenated

_MIN_COUNT = 5
_MIN_NPMI = 0.5
# A full stop after a single letter belongs to an abbreviation.
_PUNCTUATION = regex.compile(r"(?<!\b\p{L})\.|(?!\.)[\p{Term}\p{Ps}\p{Pe}\"\u2013\u2014]|--|\n\n")


def clauses(text: str, split: Splitter) -> list[list[str]]:
    """Return the runs of words between punctuation marks, which no phrase crosses."""
    return [split(clause) for clause in _PUNCTUATION.split(unhyphenated(text))]


def common_pairs(clauses: Iterable[Sequence[str]], stop_words: Container[str]) -> set[str]:
    """Return, joined, the pairs that are frequent, and far more so than by chance.

    That is judged by Bouma's (2009) normalised pointwise mutual information (NPMI).
    """
    words = Counter[str]()
    pairs = Counter[tuple[str, str]]()
    for clause in clauses:
        words.update(clause)
        pairs.update(pairwise(clause))
    total = words.total()

    def is_phrase(pair: tuple[str, str], count: int) -> bool:
        if count < _MIN_COUNT or any(word in stop_words or not has_letter(word) for word in pair):
            return False
        mutual_information = log(count * total / (words[pair[0]] * words[pair[1]]))
        return mutual_information >= _MIN_NPMI * log(total / count)

    return {"_".join(pair) for pair, count in pairs.items() if is_phrase(pair, count)}


def joined(clauses: Iterable[Sequence[str]], phrases: Container[str]) -> list[str]:
    """Return the words of one document, with its phrases joined from left to right."""
    words: list[str] = []
    for clause in clauses:
        may_join = False  # whether the last word is in this clause, and is not a phrase already
        for word in clause:
            if may_join and (phrase := f"{words[-1]}_{word}") in phrases:
                words[-1] = phrase
                may_join = False
            else:
                words.append(word)
                may_join = True
    return words
