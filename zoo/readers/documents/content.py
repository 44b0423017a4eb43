"""The column of `--content`, whose groups of documents may word a topic differently."""

import numpy as np

from zoo.data.corpus import Corpus
from zoo.errors import InputError
from zoo.readers.covariates.formula import Factor
from zoo.readers.covariates.variables import Variable

_MOST_LEVELS = 20


def levels_of(corpus: Corpus, column: str) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the column's levels and each row's place among them, or refuse a useless column."""
    if not corpus.others:
        raise InputError(
            f"--content needs the column {column!r}, and these data have no other columns. Give "
            "a table that has it as --metadata."
        )
    variable = Variable.of(Factor(column, "C"), corpus.others, corpus.documents)
    places = variable.values(corpus.others, corpus.documents).astype(int)
    if not 2 <= len(variable.levels) <= _MOST_LEVELS:
        raise InputError(
            f"--content compares from 2 to {_MOST_LEVELS} groups of documents, and {column!r} has "
            f"{len(variable.levels)}."
        )
    return variable.levels, places
