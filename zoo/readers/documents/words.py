"""From text to words, in any script."""

import unicodedata
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import islice

import regex

type Splitter = Callable[[str], list[str]]
type Text = str | Sequence[str]
"""A document as it was written, or as a list of words."""

# An abbreviation like U.S.; an elided article, as in l'eau; or letters joined by apostrophes.
_WORD = regex.compile(
    r"(?:\p{Latin}\.){2,}"
    r"|(?:[cdjlmnst]|\w{0,5}qu|(?:a|da|de|ne|su|que)ll|un)(?='[aeiouhàâéèêíîóôúœ])"
    r"|\w+(?:'\w+)*"
)
_SCRIPTS_WITHOUT_SPACES = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED = regex.compile(f"[{_SCRIPTS_WITHOUT_SPACES}]")
_RUN = regex.compile(f"[{_SCRIPTS_WITHOUT_SPACES}]\\w*")
_RUNS_SAMPLED = 2000
_WORDS_IN_A_CLAUSE = 3
_BROKEN_WORD = regex.compile(r"(?<=\p{L})[-\xad\u2010]\r?\n(?=\p{Ll})")
# NFKC would turn a trade mark or a footnote's number into the last letters of a word.
_SIGNS = regex.compile(r"[\p{So}\p{No}]")
_FINAL_SIGMA = regex.compile(r"(?<=\w)\u03c3\b")
_MENDED = {
    "\u2019": "'",
    "\xad": "",  # a soft hyphen
    "i\u0307": "i",  # what folding makes of the Turkish dotted capital
    "\u0e4d\u0e32": "\u0e33",  # Thai and Lao vowels that NFKC takes apart
    "\u0ecd\u0eb2": "\u0eb3",
}


def normalised(text: str) -> str:
    """Return the text with case, ligatures, widths and composed accents made uniform."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    for written, meant in _MENDED.items():
        text = text.replace(written, meant)
    return _FINAL_SIGMA.sub("\u03c2", text)


def unhyphenated(text: str) -> str:
    """Return the text with words rejoined that a hyphen broke at the end of a line."""
    return _BROKEN_WORD.sub("", text)


def split_words(text: str) -> list[str]:
    """Return the normalised words between the spaces and the punctuation."""
    return _WORD.findall(normalised(_SIGNS.sub(" ", unhyphenated(text))))


def has_letter(word: str) -> bool:
    """Say whether this is a word, as against a number or a sign."""
    return any(map(str.isalpha, word))


def splitter_for(texts: Iterable[str], known: Container[str] = ()) -> Splitter:
    """Return `split_words`, followed by ICU's dictionaries if the texts are written unspaced.

    The `known` words are never cut.
    """
    if not lack_spaces(texts):
        return split_words
    return lambda text: segmented(split_words(text), known)


def segmented(runs: Iterable[str], known: Container[str] = ()) -> list[str]:
    """Return the words, with any run in an unspaced script cut up unless it is a `known` word."""

    def parts(run: str) -> Iterable[str]:
        return _segments(run) if _UNSPACED.search(run) and run not in known else [run]

    return [part for run in runs for part in parts(run)]


def _segments(run: str) -> Iterable[str]:
    from icu4py.breakers import WordBreaker

    return filter(str.strip, WordBreaker(run, "und"))


def lack_spaces(texts: Iterable[str]) -> bool:
    """Say whether runs of Chinese, Japanese, Thai and the like have yet to be split into words.

    They have if most runs touch no space. But Thai puts spaces between clauses, and so does some
    Chinese, so they also have if the average run holds several words.
    """
    every_run = (run for text in texts if not text.isascii() for run in _RUN.finditer(text))
    runs = list(islice(every_run, _RUNS_SAMPLED))
    with_neighbours = [run.string[max(run.start() - 1, 0) : run.end() + 1] for run in runs]
    n_spaced = sum(text != text.strip(" \t\u3000\u200b") for text in with_neighbours)
    n_words = sum(len(list(_segments(run[0]))) for run in runs)
    return 2 * n_spaced < len(runs) or n_words > _WORDS_IN_A_CLAUSE * len(runs)
