"""Whether the lines of a text file hold more than text: a name, a label or other columns."""

import re

from zoo.errors import InputError
from zoo.readers.tables.cells import series_of, word_count
from zoo.readers.tables.rows import ROWS_TO_SNIFF

# One word before the first tab, one word after the last, or an id and a comma, as in `doc1,text`.
_ID_OR_LABEL = re.compile(r"^[^ \t]+ ?\t|\t[^ \t]+$|^[\w.-]*\d[,;][^\s\d]")
_SPACE_OR_NUMBER = re.compile(r" |(^|\t)\d+(\t|$)")


def have_columns(lines: list[str]) -> bool:
    """Say whether most lines have an id or a label that is set off from their text."""
    filled = [line.strip() for line in lines[:ROWS_TO_SNIFF] if line.strip()]
    labelled = [line for line in filled if _ID_OR_LABEL.search(line)]
    # Without a space or a number anywhere, the tabs only separate words.
    is_more_than_words = any(map(_SPACE_OR_NUMBER.search, labelled))
    return is_more_than_words and len(labelled) >= max(2, len(filled) / 2)


def start_with_names(rows: list[list[str]]) -> bool:
    """Say whether the rows' first words, and not their second, are like doc1, doc2 and so on.

    Numbers, addresses and paths are names too, if labels that repeat come after them.
    """
    names = {row[0] for row in rows}
    if len(names) < len(rows):
        return False
    labels = {row[1] for row in rows}
    have_labels = 2 * len(labels) <= len(rows) and all(map(word_count, labels))
    if have_labels and all(re.search(r"[\d/\\_]|\w\.\w", name) for name in names):
        return True
    if all("://" in name for name in names):
        return True
    series, *other_series = {series_of(name) for name in names}
    is_one_series = not other_series and word_count(series) > 0 and len(series) > 1
    return is_one_series and series_of(rows[0][1]) != series


def as_records(
    lines: list[str], text_column: str | None, *, is_new: bool, may_ask: bool
) -> list[dict[str, str]]:
    """Split MALLET's lines, which are `name label text` with spaces between the fields.

    Parameters
    ----------
    lines
        The file's lines.
    text_column
        The user's flag. The lines are split only if it is 1, 2 or 3.
    is_new
        Whether the flag was given for a fit's documents. New lines then need names to be split.
    may_ask
        Whether to refuse lines that have names, if the flag does not say how to read them.

    Returns
    -------
    list
        Each line's fields under the keys "1", "2" and "3". It is empty if they are not to be split.
    """
    rows = [line.split(maxsplit=2) for line in lines if line.strip()]
    # A document may be empty, but still has its name and its label.
    have_fields = all(len(row) > 1 for row in rows) and 2 * sum(map(len, rows)) > 5 * len(rows)
    if len(rows) < 2 or not have_fields or any("\t" in line for line in lines):
        return []
    have_names = start_with_names(rows)
    if text_column in ("1", "2", "3") and (have_names or not is_new):
        split = (line.split(maxsplit=int(text_column) - 1) for line in lines)
        return [dict(zip("123", fields, strict=False)) for fields in split]
    if have_names and may_ask:
        raise InputError(
            f"Each line starts with a name, such as {rows[0][0]!r}. Give --text-column 3 if a "
            "label and the text follow, as for MALLET; 2 if the text does; or 1 if it is text."
        )
    return []
