"""Stop words by language, and which language a corpus is in."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import stop_words

from zoo import datasets
from zoo.errors import unknown
from zoo.readers.documents.words import normalised

_MIN_DISTINCT_STOP_WORDS = 5
# Stop words are over a third of prose, and a sixth of English headlines.
_MIN_SHARE_IN_ENGLISH = 0.06
_MIN_SHARE_IN_OTHERS = 0.15
_MIN_LEAD_OVER_THE_NEXT = 3
_TOKENS_THAT_SHOW_A_LANGUAGE = 1000


def named(language: str) -> str:
    """Return the language's English name, given that or its two-letter code."""
    name = stop_words.LANGUAGE_MAPPING.get(language.lower(), language.lower())
    if name not in stop_words.AVAILABLE_LANGUAGES:
        raise unknown("list of stop words for", language, stop_words.AVAILABLE_LANGUAGES)
    return name


def stop_words_of(language: str) -> frozenset[str]:
    """Return the normalised stop words of a language, given its English name."""
    lines = files(__package__).joinpath("topical-words.txt").read_text("utf-8").splitlines()
    topical = [word for name, *words in map(str.split, lines) if name == language for word in words]
    return _common_words_of(language) - set(map(normalised, topical))


@cache
def _common_words_of(language: str) -> frozenset[str]:
    """Return the words that show a language. Some are topical, such as the Spanish for work."""
    if language == "english":  # the package's list has content words, such as "research"
        return frozenset(datasets.get("english-stop-words").location.read_text("utf-8").split())
    # The Hebrew list has its words in quotation marks.
    return frozenset(normalised(word.strip('",')) for word in stop_words.get_stop_words(language))


def language_of(frequencies: Mapping[str, int]) -> str | None:
    """Return the language whose stop words fill the text, or None if no single one's do."""
    present = {
        language: {word for word in _common_words_of(language) if word in frequencies}
        for language in stop_words.AVAILABLE_LANGUAGES
    }

    def tokens(words: set[str]) -> int:
        return sum(frequencies[word] for word in words)

    best = max(present, key=lambda language: (tokens(present[language]), language == "english"))
    # A word or two can be common in another language by chance, as "at" and "may" are in Tagalog.
    beyond_commonest_two = sum(sorted(frequencies[word] for word in present[best])[:-2])
    only_in_rivals = [words - present[best] for words in present.values()]
    best_rival = max((tokens(words) for words in only_in_rivals if len(words) > 2), default=0)
    min_share = _MIN_SHARE_IN_ENGLISH if best == "english" else _MIN_SHARE_IN_OTHERS
    is_clear = (
        len(present[best]) >= _MIN_DISTINCT_STOP_WORDS
        and beyond_commonest_two >= min_share * sum(frequencies.values())
        and tokens(present[best]) >= _MIN_LEAD_OVER_THE_NEXT * best_rival
    )
    return best if is_clear else None


def guessed_stop_words(frequencies: Mapping[str, int]) -> tuple[set[str], list[str]]:
    """Return the stop words of the text's language, and any note that the guess deserves."""
    language = language_of(frequencies)
    if language is None:
        note = (
            "No stop words were dropped, as the text is not clearly in one language that has "
            "a list. Give --language, or --stop-words FILE."
        )
        is_long = sum(frequencies.values()) >= _TOKENS_THAT_SHOW_A_LANGUAGE
        return set(), [note] if is_long else []
    note = f"The text looks {language.title()}; if it is not, give --language."
    return set(stop_words_of(language)), [] if language == "english" else [note]
