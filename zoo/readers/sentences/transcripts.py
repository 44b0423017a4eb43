"""Tagged utterances from CHAT transcripts with a %mor tier, and from CoNLL-U."""

import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from zoo.errors import InputError, listed
from zoo.readers.tables.grids import read_text

type Words = tuple[tuple[str, ...], ...]
"""For each word, its tags from the most specific to the plainest. Punctuation is left out."""

_SUFFIXES = (".cha", ".conllu")
_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats")
_ONLY_IN_UD = {"noun", "verb", "pron", "propn", "adp", "intj", "cconj", "sconj"}
_VERB_FORMS = ("Part", "Ger")


def files_in(path: Path) -> list[Path]:
    candidates = sorted(path.rglob("*")) if path.is_dir() else [path]
    files = [f for f in candidates if f.suffix.lower() in _SUFFIXES and not f.name.startswith(".")]
    if path.is_dir() and not files:
        raise InputError(f"The folder {path} holds no .cha or .conllu files.")
    return files


def utterances(files: list[Path], notes: list[str]) -> tuple[list[tuple[str, Words]], str]:
    """Return each one's speaker role ("" if none is given) and words, and the styles of tags."""
    spoken: list[tuple[str, Words]] = []
    styles: dict[str, None] = {}
    for path in files:
        text, is_chat = read_text(path), path.suffix.lower() == ".cha"
        spoken += _chat(text, path, notes, styles) if is_chat else _conllu(text, path, styles)
    return spoken, " and ".join(styles)


def _universal_tags(tag: str, lemma: str, features: Iterable[str]) -> list[str]:
    """Return a word's tags in Universal Dependencies, given its features' values as in CHAT."""
    values = sorted(features, key=lambda value: (value not in _VERB_FORMS, value))
    if "Past" in values or ("S3" in values and "Imp" not in values and "Inf" not in values):
        values.append("inflected")
    elif values:
        values.append("bare")
    return [*(f"{tag}+{value}" for value in values), f"{tag}|{lemma.lower()}", tag]


def _chat(
    text: str, path: Path, notes: list[str], styles: dict[str, None]
) -> Iterator[tuple[str, Words]]:
    import pylangacq

    if "\n%mor:" not in text:
        raise InputError(f"{path} has no %mor tier, so its words have no parts of speech.")
    try:
        with warnings.catch_warnings(action="ignore"):  # reported below, by line
            chat = pylangacq.CHAT.from_strs([text], strict=False, parallel=False)
    except ValueError as error:
        raise InputError(f"Cannot read {path} as CHAT: {error}") from None
    roles = {"CHI": "Target_Child"}
    roles |= {person.code: person.role for person in chat.headers()[0].participants if person.role}
    lines = [number for number, line in enumerate(text.split("\n"), 1) if line.startswith("*")]
    spoken = [utterance for utterance in chat.utterances() if utterance.participant]
    is_ud = any(token.pos in _ONLY_IN_UD for each in spoken for token in each.tokens or ())
    styles["%mor in Universal Dependencies style" if is_ud else "%mor in MOR style"] = None
    tags_of, skipped = _ud_mor_tags if is_ud else _mor_tags, []
    for line, utterance in zip(lines, spoken, strict=False):
        if utterance.tokens:
            words = tuple(tags_of(token) for token in utterance.tokens if token.pos)
            yield roles.get(utterance.participant or "", ""), words
        elif "%mor" in (utterance.tiers or ()):
            skipped.append(line)
    if skipped:
        notes.append(
            f"{path.name}: skipped line {listed(skipped)}, whose %mor tier is out of line."
        )


def _mor_tags(token: Any) -> tuple[str, ...]:
    tag = token.pos.rpartition("#")[2]  # after any prefix, as in un#v
    inflected = re.search(r"[-&](?!ZERO|Inf)[A-Z\d]", token.mor or "")
    specific = [f"{tag}|{token.mor}", *[f"{tag}+inflected"] * bool(inflected)]
    return (*specific, tag, tag.partition(":")[0], tag)


def _ud_mor_tags(token: Any) -> tuple[str, ...]:
    lemma, *features = re.split("[-&]", token.mor or "")
    features = features or ["bare"]
    tags = _universal_tags(token.pos, lemma, features)
    upper = _universal_tags(token.pos.upper(), lemma, features)
    return (*upper, f"{token.pos}|{token.mor}", *tags)


def _conllu_tags(word: Any) -> tuple[str, ...]:
    upos, xpos, lemma = word["upos"], word["xpos"] or "_", word["lemma"]
    features = word.get("feats") or {}
    values = [
        name if value == "Yes" else each
        for name, value in features.items()
        for each in (value or "").split(",")
    ]
    if (features.get("Number"), features.get("Person")) == ("Sing", "3"):
        values.append("S3")
    form = word["form"].lower()
    if not features and (form == lemma or form.endswith("ing")):
        values.append("bare" if form == lemma else "Ger")  # all that an English form shows
    tags = _universal_tags(upos, lemma, values)
    return (f"{upos}/{xpos}", *tags[:-1], xpos if upos == "_" else upos)


def _conllu(text: str, path: Path, styles: dict[str, None]) -> Iterator[tuple[str, Words]]:
    import conllu
    from conllu.exceptions import ParseException

    columns = set()
    for block in re.finditer(r"(?:^.*\S.*$\n?)+", text, re.MULTILINE):
        try:
            sentence = conllu.parse_token_and_metadata(block[0], fields=_FIELDS)
            words = [word for word in sentence if isinstance(word["id"], int)]
            tags = tuple(_conllu_tags(word) for word in words if word["upos"] != "PUNCT")
        except (ParseException, KeyError) as error:
            line = text.count("\n", 0, block.start()) + 1
            raise InputError(f"{path}: cannot read the sentence at line {line}: {error}") from None
        columns |= {name for name in ("xpos", "feats") for word in words if word.get(name)}
        yield sentence.metadata.get("speaker_role") or "", tags
    found = "+".join(["UPOS", *sorted(map(str.upper, columns), reverse=True)])
    styles[f"CoNLL-U with {found}"] = None
