"""Files of tagged speech, and whose speech is kept. To add a format, add an entry to `FORMATS`."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

from zoo.errors import InputError, listed
from zoo.readers.sentences import chat, treebanks
from zoo.readers.sentences.tags import Transcript, Utterance, Words
from zoo.readers.tables.text import read_text

FORMATS: dict[str, Callable[[str, Path], Transcript]] = {
    ".cha": chat.read_chat,
    ".conllu": treebanks.read_conllu,
}
"""By suffix, the function that reads a file's text. It takes the path too, for its messages."""

_NOT_AN_ADULT = re.compile(r"child|brother|sister|sibling|playmate|cousin|girl|boy|media", re.I)


def files_in(path: Path) -> list[Path]:
    """Return the transcripts in a folder; or, for a file, itself if it is one."""
    candidates = sorted(path.rglob("*")) if path.is_dir() else [path]
    visible = [file for file in candidates if not file.name.startswith(".")]
    files = [file for file in visible if file.suffix.lower() in FORMATS]
    if path.is_dir() and not files:
        raise InputError(f"The folder {path} holds no {' or '.join(FORMATS)} files.")
    return files


def utterances(files: list[Path], notes: list[str]) -> tuple[list[Utterance], str]:
    """Return all that is said in the files, and the styles of their tags. Add their notes."""
    spoken: list[Utterance] = []
    styles = []
    for path in files:
        transcript = FORMATS[path.suffix.lower()](read_text(path), path)
        spoken += transcript.utterances
        styles.append(transcript.style)
        notes += transcript.notes
    return spoken, " and ".join(dict.fromkeys(styles))


def is_among(role: str, speakers: Collection[str]) -> bool:
    """Say whether `--speakers` keeps a role. Any role that is not a child's is an adult's."""
    wanted = {name.casefold() for name in speakers}
    if "all" in wanted or role.casefold() in wanted:
        return True
    return "adults" in wanted and not _NOT_AN_ADULT.search(role)


def said_by(speakers: Collection[str], spoken: list[Utterance], notes: list[str]) -> Counter[Words]:
    """Count the utterances of those speakers, and add a note on the others'."""
    roles = Counter(utterance.role for utterance in spoken)
    left_out = Counter({role: n for role, n in roles.items() if not is_among(role, speakers)})
    if left_out:
        names = listed(role for role, _ in left_out.most_common())
        notes.append(f"Left out {left_out.total():,} utterances by {names}; see --speakers.")
    return Counter(words for role, words in spoken if role not in left_out)
