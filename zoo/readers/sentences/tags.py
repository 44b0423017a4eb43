"""Tagged speech, as every format of transcript gives it."""

from collections.abc import Iterable
from typing import NamedTuple

type Tags = tuple[str, ...]
"""The tags of one word, from the most specific to the plainest."""
type Words = tuple[Tags, ...]
"""The words of one utterance, without its punctuation."""

_VERB_FORMS = ("Part", "Ger")


class Utterance(NamedTuple):
    """What one speaker said. The `role` is such as Mother, and is empty if none is given."""

    role: str
    words: Words
    age: int | None = None


class Transcript(NamedTuple):
    """One file's utterances, the style of its tags, and notes on anything that was skipped."""

    utterances: list[Utterance]
    style: str
    notes: tuple[str, ...] = ()


def universal_tags(tag: str, lemma: str, features: Iterable[str]) -> Tags:
    """Return the tags of a word in Universal Dependencies, such as VERB+Past, VERB|go and VERB.

    `features` are the values of its features as CHAT writes them, such as Past and S3. If there are
    any, they gain a last one that says whether the word is `inflected` or `bare`.
    """
    values = sorted(features, key=lambda value: (value not in _VERB_FORMS, value))
    is_third_singular = "S3" in values and "Imp" not in values and "Inf" not in values
    if "Past" in values or is_third_singular:
        values.append("inflected")
    elif values:
        values.append("bare")
    return (*(f"{tag}+{value}" for value in values), f"{tag}|{lemma.lower()}", tag)
