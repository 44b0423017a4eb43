"""Turns the tags of words into the categories that a grammar takes as its terminals."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from zoo import datasets
from zoo.data.sequences import Sentence
from zoo.errors import InputError, listed
from zoo.readers.sentences.tags import Tags, Words
from zoo.readers.tables.text import read_text

_DROPPED = "-"
"""The category of tags whose words are left out."""


def read_mapping(categories: str | Path) -> dict[str, str]:
    """Return the category of each tag, given "coarse", "none" or a file."""
    if categories == "none":
        return {}
    path = datasets.resolve("coarse-categories" if categories == "coarse" else categories)
    mapping = {}
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not line.strip() or line.startswith("# "):
            continue
        fields = line.split()
        if len(fields) != 2:
            fields = re.split(r"\s*[,;]\s*", line.strip())
        if len(fields) != 2:
            raise InputError(f"Line {number} of {path} should hold a tag and its category.")
        tag, category = fields
        mapping[tag.rstrip(",;") or tag] = category  # a comma alone is a tag
    return mapping


def category_of(tags: Tags, mapping: Mapping[str, str]) -> str | None:
    """Return the category of the most specific of a word's tags that has one."""
    return next((mapping[tag] for tag in tags if tag in mapping), None)


def categorised(
    tagged: Counter[Words], mapping: Mapping[str, str], notes: list[str], *, is_new: bool
) -> Counter[Sentence]:
    """Return each sentence's count. A word that has no category keeps its plainest tag.

    Parameters
    ----------
    tagged
        How often each utterance occurs.
    mapping
        The category of each tag. It is empty to keep the tags.
    notes
        Notes are added to it, on tags without a category and on what is lost.
    is_new
        Whether these are new sentences for a fit, which need not use every category.
    """
    counts = Counter[Sentence]()
    unlisted = set()
    for words, count in tagged.items():
        sentence = []
        for tags in words:
            category = category_of(tags, mapping)
            if category is None:
                category = tags[-1]
                unlisted.add(category)
            if category != _DROPPED or not mapping:
                sentence.append(category)
        if sentence:
            counts[tuple(sentence)] += count

    if mapping and unlisted:
        notes.append(f"Kept tags that the categories do not list: {listed(sorted(unlisted))}.")
    unused = set(mapping.values()).difference([_DROPPED], *counts)
    if unused and not is_new:
        notes.append(f"These categories never occur: {listed(sorted(unused), 14)}.")
    if emptied := tagged.total() - counts.total():
        notes.append(f"Left out {emptied:,} utterances with no word in any category.")
    return +counts  # without sentences whose count is 0
