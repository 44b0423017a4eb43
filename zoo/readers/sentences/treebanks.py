"""CoNLL-U, the format of the Universal Dependencies treebanks."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zoo.errors import InputError
from zoo.readers.sentences.tags import Tags, Transcript, Utterance, universal_tags

_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats")
_OPTIONAL_FIELDS = ("xpos", "feats")
_BLOCK_OF_LINES = re.compile(r"(?:^.*\S.*$\n?)+", re.MULTILINE)


def read_conllu(text: str, path: Path) -> Transcript:
    """Return the sentences' ordinary words: no punctuation, contractions or empty nodes."""
    import conllu
    from conllu.exceptions import ParseException

    utterances = []
    filled = set()
    for block in _BLOCK_OF_LINES.finditer(text):
        try:
            sentence = conllu.parse_token_and_metadata(block[0], fields=_FIELDS)
            words = [word for word in sentence if isinstance(word["id"], int)]
            tags = tuple(conllu_tags(word) for word in words if word["upos"] != "PUNCT")
        except (ParseException, KeyError) as error:
            line = text.count("\n", 0, block.start()) + 1
            raise InputError(f"{path}: cannot read the sentence at line {line}: {error}") from None
        filled |= {name for name in _OPTIONAL_FIELDS for word in words if word.get(name)}
        utterances.append(Utterance(sentence.metadata.get("speaker_role") or "", tags))
    fields = ["upos", *(name for name in _OPTIONAL_FIELDS if name in filled)]
    return Transcript(utterances, f"CoNLL-U with {'+'.join(fields).upper()}")


def conllu_tags(word: Mapping[str, Any]) -> Tags:
    """Return a word's tags. The plainest is its UPOS or, if it has none, its XPOS."""
    upos = word["upos"]
    xpos = word["xpos"] or "_"
    *specific, _ = universal_tags(upos, word["lemma"], feature_values(word))
    return (f"{upos}/{xpos}", *specific, xpos if upos == "_" else upos)


def feature_values(word: Mapping[str, Any]) -> list[str]:
    """Return a word's features as CHAT writes them: Tense=Past is Past, and Poss=Yes is Poss."""
    features = word.get("feats")
    if not features:  # so take what little an English form shows
        form = word["form"].lower()
        if form == word["lemma"]:
            return ["bare"]
        return ["Ger"] if form.endswith("ing") else []
    values: list[str] = []
    for name, value in features.items():
        values += [name] if value == "Yes" else (value or "").split(",")
    if features.get("Number") == "Sing" and features.get("Person") == "3":
        values.append("S3")
    return values
