"""The distinct substrings of a corpus, each of which the parser visits once."""

from collections.abc import Sequence

import numpy as np

from zoo.errors import InputError
from zoo.readers.sentences.reader import Sentence

WITHOUT_LAST, WITHOUT_FIRST, LAST_WORD, STARTS_A_SENTENCE, ENDS_A_SENTENCE = range(5)
"""The columns of `Substrings.table`."""

_MAX_SUBSTRINGS = 3_000_000


class Substrings:
    """The distinct substrings of some sentences, each after the two that are one word shorter.

    Attributes
    ----------
    sentences
        As they were given.
    terminals
        The number of each distinct word, in sorted order.
    table : (substrings, 5) int
        For each substring: the rows of itself without its last word and without its first (-1 if
        that leaves nothing), its last word's number, and whether any sentence starts and ends so.
    wholes : (sentences,) int
        Each sentence's row of the table.
    """

    def __init__(self, sentences: Sequence[Sentence]):
        self.sentences = sentences
        words = sorted({word for sentence in sentences for word in sentence})
        self.terminals = {word: number for number, word in enumerate(words)}

        row_of: dict[tuple[int, str], int] = {}
        rows: list[tuple[int, int, int]] = []
        starting = set()
        ending = set()
        wholes = []
        for sentence in sentences:
            if len(rows) + len(sentence) ** 2 / 2 > _MAX_SUBSTRINGS:
                raise InputError(
                    f"The sentences have over {_MAX_SUBSTRINGS:,} distinct substrings, the limit. "
                    "Use fewer with --levels, or shorter ones."
                )
            ending_here: list[int] = []  # the rows that end at this word, from the shortest
            for word in sentence:
                prefixes = [-1, *ending_here]
                ending_here = []
                for prefix in prefixes:
                    if (prefix, word) not in row_of:
                        row_of[prefix, word] = len(rows)
                        suffix = ending_here[-1] if ending_here else -1
                        rows.append((prefix, suffix, self.terminals[word]))
                    ending_here.append(row_of[prefix, word])
                starting.add(ending_here[-1])
            ending.update(ending_here)
            wholes.append(ending_here[-1])

        self.wholes = np.array(wholes)
        flags = [(row in starting, row in ending) for row in range(len(rows))]
        self.table = np.column_stack([rows, flags]).astype(np.int32)
