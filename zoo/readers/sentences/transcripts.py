"""Files of tagged speech, and whose speech is kept. To add a format, add an entry to `FORMATS`."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

from zoo.errors import InputError, listed
from zoo.readers.sentences import chat, treebanks
from zoo.readers.sentences.tags import Transcript, Utterance, Words
from zoo.readers.tables.formats import suffix_of
from zoo.readers.tables.text import read_text

FORMATS: dict[str, Callable[[str, Path], Transcript]] = {
    ".cha": chat.read_chat,
    ".conllu": treebanks.read_conllu,
}
"""By suffix, the function that reads a file's text. It takes the path too, for its messages."""

_NOT_AN_ADULT = re.compile(
    r"child|brother|sister|sibling|playmate|cousin|girl|boy|teenager|media|toy|environment", re.I
)
_AGE_OF_AN_ADULT = 18


def files_in(path: Path) -> list[Path]:
    """Return the transcripts in a folder; or, for a file, itself if it is one."""
    candidates = sorted(path.rglob("*")) if path.is_dir() else [path]
    visible = [file for file in candidates if not file.name.startswith(".")]
    files = [file for file in visible if suffix_of(file) in FORMATS]
    if path.is_dir() and not files:
        raise InputError(f"The folder {path} holds no {' or '.join(FORMATS)} files.")
    return files


def utterances(files: list[Path], notes: list[str]) -> tuple[list[Utterance], str]:
    """Return all that is said in the files, and the styles of their tags. Add their notes."""
    spoken: list[Utterance] = []
    styles = []
    for path in files:
        transcript = FORMATS[suffix_of(path)](read_text(path), path)
        spoken += transcript.utterances
        styles.append(transcript.style)
        notes += transcript.notes
    return spoken, " and ".join(dict.fromkeys(styles))


def is_among(role: str, speakers: Collection[str], age: int | None = None) -> bool:
    """Say whether `--speakers` keeps a speaker. Without an age in years, the role tells adults."""
    wanted = {name.casefold() for name in speakers}
    if "all" in wanted or role.casefold() in wanted:
        return True
    is_adult = not _NOT_AN_ADULT.search(role) if age is None else age >= _AGE_OF_AN_ADULT
    return "adults" in wanted and is_adult


def said_by(speakers: Collection[str], spoken: list[Utterance], notes: list[str]) -> Counter[Words]:
    """Count the utterances of those speakers, and add a note on the others'."""
    kept = Counter[Words]()
    left_out = Counter[str]()
    for utterance in spoken:
        if is_among(utterance.role, speakers, utterance.age):
            kept[utterance.words] += 1
        else:
            left_out[utterance.role] += 1
    if left_out:
        names = listed(role for role, _ in left_out.most_common())
        notes.append(f"Left out {left_out.total():,} utterances by {names}; see --speakers.")
    return kept
