"""Stop words by language, and which language a corpus is in."""

from collections.abc import Mapping
from functools import cache

import stop_words

from zoo import datasets
from zoo.errors import unknown
from zoo.readers.documents.words import normalised

_DISTINCT_STOP_WORDS = 5
# Stop words are over a third of prose, and a sixth of English headlines.
_SHARE_OF_ENGLISH, _SHARE_OF_ANOTHER = 0.06, 0.15
_LEAD_OVER_THE_NEXT = 3


def named(language: str) -> str:
    """Return the language's English name, given that or its two-letter code."""
    name = stop_words.LANGUAGE_MAPPING.get(language.lower(), language.lower())
    if name not in stop_words.AVAILABLE_LANGUAGES:
        raise unknown("list of stop words for", language, stop_words.AVAILABLE_LANGUAGES)
    return name


@cache
def stop_words_of(language: str) -> frozenset[str]:
    if language == "english":  # the package's list has content words, such as "research"
        return frozenset(datasets.get("english-stop-words").location.read_text("utf-8").split())
    return frozenset(map(normalised, stop_words.get_stop_words(language)))


def language_of(frequencies: Mapping[str, int]) -> str | None:
    """Return the language whose stop words fill the text, or None if no single one's do."""
    found = {
        language: {word for word in stop_words_of(language) if word in frequencies}
        for language in stop_words.AVAILABLE_LANGUAGES
    }

    def tokens(words: set[str]) -> int:
        return sum(frequencies[word] for word in words)

    best = max(found, key=lambda language: (tokens(found[language]), language == "english"))
    share = _SHARE_OF_ENGLISH if best == "english" else _SHARE_OF_ANOTHER
    unexplained = max(
        (tokens(others) for words in found.values() if len(others := words - found[best]) > 2),
        default=0,
    )
    # A word or two can be common in another language by chance, as "at" and "may" are in Tagalog.
    beyond_chance = sum(sorted(frequencies[word] for word in found[best])[:-2])
    is_clear = (
        len(found[best]) >= _DISTINCT_STOP_WORDS
        and beyond_chance >= share * sum(frequencies.values())
        and tokens(found[best]) >= _LEAD_OVER_THE_NEXT * unexplained
    )
    return best if is_clear else None
