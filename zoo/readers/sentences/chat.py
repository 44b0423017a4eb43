"""CHAT transcripts, whose %mor tier tags words as MOR does, or as Universal Dependencies do."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from zoo.errors import InputError, listed
from zoo.readers.sentences.tags import Tags, Transcript, Utterance, universal_tags

_ONLY_IN_UD = {"noun", "verb", "pron", "propn", "adp", "intj", "cconj", "sconj"}
_INFLECTION = re.compile(r"[-&](?!ZERO|Inf)[A-Z\d]")


def read_chat(text: str, path: Path) -> Transcript:
    """Return the utterances, but for any whose %mor tier does not line up with its words."""
    chat = _parsed(text, path)
    participants = chat.headers()[0].participants
    roles = {"CHI": "Target_Child"}
    roles |= {person.code: person.role for person in participants if person.role}
    ages = {person.code: person.age.years for person in participants if person.age}
    spoken = [utterance for utterance in chat.utterances() if utterance.participant]
    is_ud = is_universal(token.pos for utterance in spoken for token in utterance.tokens or ())
    tags_of = ud_tags if is_ud else mor_tags

    lines = [number for number, line in enumerate(text.split("\n"), 1) if line.startswith("*")]
    utterances = []
    skipped = []
    for line, utterance in zip(lines, spoken, strict=False):
        if utterance.tokens:
            words = tuple(
                tags_of(token.pos, token.mor or "") for token in utterance.tokens if token.pos
            )
            speaker = utterance.participant
            utterances.append(Utterance(roles.get(speaker, ""), words, ages.get(speaker)))
        elif "%mor" in (utterance.tiers or ()):
            skipped.append(line)

    style = "%mor in Universal Dependencies style" if is_ud else "%mor in MOR style"
    note = f"{path.name}: skipped line {listed(skipped)}, whose %mor tier is out of line."
    return Transcript(utterances, style, (note,) if skipped else ())


def _parsed(text: str, path: Path) -> Any:
    import pylangacq

    if "\n%mor:" not in text:
        raise InputError(f"{path} has no %mor tier, so its words have no parts of speech.")
    try:
        with warnings.catch_warnings(action="ignore"):  # `read_chat` reports the same, by line
            return pylangacq.CHAT.from_strs([text], strict=False, parallel=False)
    except ValueError as error:
        raise InputError(f"Cannot read {path} as CHAT: {error}") from None


def is_universal(parts_of_speech: Iterable[str]) -> bool:
    """Say whether a transcript is tagged in the style of Universal Dependencies."""
    return not _ONLY_IN_UD.isdisjoint(parts_of_speech)


def mor_tags(part_of_speech: str, morphology: str) -> Tags:
    """Return the tags of a word that MOR writes as `pro:per|it` or `v|bark-PAST`."""
    tag = part_of_speech.rpartition("#")[2]  # after any prefix, as in un#v
    inflected = [f"{tag}+inflected"] if _INFLECTION.search(morphology) else []
    # The whole tag comes last as well, since the last is kept if none has a category.
    return (f"{tag}|{morphology}", *inflected, tag, tag.partition(":")[0], tag)


def ud_tags(part_of_speech: str, morphology: str) -> Tags:
    """Return the tags of a word such as `verb|go-Inf-S`: as CoNLL-U has them, then as it does."""
    lemma, *features = re.split("[-&]", morphology)
    features = features or ["bare"]
    return (
        *universal_tags(part_of_speech.upper(), lemma, features),
        f"{part_of_speech}|{morphology}",
        *universal_tags(part_of_speech, lemma, features),
    )
