"""Tagged utterances from CHAT transcripts with a %mor tier, and from CoNLL-U."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zoo.data.tables.grids import read_text
from zoo.errors import InputError, listed

type Words = tuple[tuple[str, ...], ...]
"""For each word, its tags from the most specific to the plainest. Punctuation is left out."""

_SUFFIXES = (".cha", ".conllu")
_FIELDS = ("id", "form", "lemma", "upos", "xpos")


def files_in(path: Path) -> list[Path]:
    candidates = sorted(path.rglob("*")) if path.is_dir() else [path]
    files = [f for f in candidates if f.suffix.lower() in _SUFFIXES and not f.name.startswith(".")]
    if path.is_dir() and not files:
        raise InputError(f"The folder {path} holds no .cha or .conllu files.")
    return files


def utterances(path: Path, notes: list[str]) -> list[tuple[str, Words]]:
    """Each one's speaker role, or "" if none is given, and its words."""
    text = read_text(path)
    return list(_chat(text, path, notes) if path.suffix.lower() == ".cha" else _conllu(text, path))


def _chat(text: str, path: Path, notes: list[str]) -> Iterator[tuple[str, Words]]:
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
    skipped = []
    for line, utterance in zip(lines, spoken, strict=False):
        if utterance.tokens:
            words = tuple(_mor_tags(token) for token in utterance.tokens if token.pos)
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


def _conllu(text: str, path: Path) -> Iterator[tuple[str, Words]]:
    import conllu
    from conllu.exceptions import ParseException

    for block in re.finditer(r"(?:^.*\S.*$\n?)+", text, re.MULTILINE):
        try:
            sentence = conllu.parse_token_and_metadata(block[0], fields=_FIELDS)
            words = [word for word in sentence if isinstance(word["id"], int)]
            tags = [(word["xpos"] or "_", word["upos"]) for word in words]
        except (ParseException, KeyError) as error:
            line = text.count("\n", 0, block.start()) + 1
            raise InputError(f"{path}: cannot read the sentence at line {line}: {error}") from None
        yield (
            sentence.metadata.get("speaker_role") or "",
            tuple((f"{u}/{x}", x if u == "_" else u) for x, u in tags if u != "PUNCT"),
        )
