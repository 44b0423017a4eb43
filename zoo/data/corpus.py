"""Documents as bags of words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import DTypeLike
from scipy import sparse

from zoo.contract import Data
from zoo.data.columns import Columns
from zoo.data.labels import inert
from zoo.data.runs import runs_of, stacked
from zoo.runtime import spool

_WORDS_OF_AN_EXCERPT = 12


class Pieces(NamedTuple):
    """Where the rows of a corpus came from, when long documents were cut.

    Attributes
    ----------
    wholes
        The labels of the documents as they were given.
    whole_of : (documents,)
        For each row of the corpus, its place among those.
    """

    wholes: tuple[str, ...]
    whole_of: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class Corpus(Data):
    """How often each word occurs in each document.

    The counts may be on disk. Code that makes its large arrays with `zeros` and `joined`, and goes
    through them by `document_runs` or `zoo.data.runs`, need not know whether they are.

    Attributes
    ----------
    counts : (documents, words)
        With sorted indices and no stored zeros.
    documents, words
        The labels of the rows and of the columns.
    excerpts
        How each document begins, if it came as text.
    texts
        Each document's text or tokens in their order, held only while the corpus is being read.
    pieces
        If long documents were cut, which document each row is a piece of.
    stop_words
        The words that were dropped as too common, which new documents lose too.
    stemmed_as
        The language of `--stem`, if each word stands for all those with its stem.
    numbering
        The word behind each id of a file of counts, if pruning has changed the ids.
    reference : (other documents, words)
        Counts of the same words in other documents, on which to judge topics.
    others
        What else the table says of each document.
    reading
        How the corpus was read, as the end of a sentence.
    """

    counts: sparse.csr_array
    documents: tuple[str, ...]
    words: tuple[str, ...]
    excerpts: tuple[str, ...] = ()
    texts: Iterable[str | tuple[str, ...]] = ()
    pieces: Pieces | None = None
    stop_words: tuple[str, ...] = ()
    stemmed_as: str = ""
    numbering: tuple[str, ...] = ()
    reference: sparse.csr_array | None = None
    others: Columns = field(default_factory=Columns)
    reading: str = "given as counts"

    @property
    def coords(self) -> dict[str, tuple[str, ...]]:
        return {"document": self.documents, "word": self.words}

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each document."""
        sums = (run.sum(axis=1) for run in runs_of(self.counts))
        return spool.joined(sums, np.int64, on_disk=False)

    @cached_property
    def frequencies(self) -> np.ndarray:
        """The number of tokens of each word."""
        sums = (run.sum(axis=0) for run in runs_of(self.counts))
        return sum(sums, np.zeros(len(self.words), np.int64))

    @property
    def size(self) -> int:
        """The number of tokens."""
        return int(self.lengths.sum())

    def tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the corpus as one sequence of tokens.

        Returns
        -------
        starts : (documents + 1,)
            Document d has the tokens from `starts[d]` to `starts[d + 1]`.
        words : (tokens,)
            The word of each.
        """
        return self._starts, self._token_words

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(self.lengths)])

    @cached_property
    def _token_words(self) -> np.ndarray:
        runs = (self.counts[rows] for rows in self.document_runs())
        return self.joined((np.repeat(run.indices, run.data) for run in runs), np.uint32)

    # Arrays that grow with the corpus.

    @property
    def on_disk(self) -> bool:
        """Whether the counts are in a temporary file, as then is whatever grows with them."""
        return spool.holds(self.counts.data)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """Return an array of zeros, which is on disk if the corpus is."""
        return spool.zeros(shape, dtype, on_disk=self.on_disk)

    def joined(self, parts: Iterable[np.ndarray], dtype: DTypeLike) -> np.ndarray:
        """Return the parts' values in one flat array, which is on disk if the corpus is."""
        return spool.joined(parts, dtype, on_disk=self.on_disk)

    def document_runs(self, width: int = 1) -> Iterator[slice]:
        """Yield runs of documents whose tokens, with `width` more values each, fit in memory."""
        return spool.spans(self._starts, width)

    def unload(self) -> None:
        """Let go of all that has been read from disk. Going by runs does so by itself."""
        spool.release()

    # Other corpora.

    def select(self, rows: np.ndarray) -> "Corpus":
        """Return the corpus of these documents, in this order."""
        cells_per_row = self.counts.nnz // max(len(self.documents), 1)
        runs = (self.counts[rows[run]] for run in spool.runs(len(rows), cells_per_row))
        return replace(
            self,
            counts=stacked(runs, on_disk=self.on_disk, least_width=len(self.words)),
            others=self.others.select(rows),
            documents=tuple(self.documents[row] for row in rows),
            excerpts=tuple(self.excerpts[row] for row in rows) if self.excerpts else (),
            pieces=self.pieces and self.pieces._replace(whole_of=self.pieces.whole_of[rows]),
        )

    def resized(self, size: int) -> "Corpus":
        numbers = tuple(str(row) for row in range(1, size + 1))
        return replace(self.select(np.arange(size) % len(self.documents)), documents=numbers)

    def emptied(self, rows: np.ndarray) -> "Corpus":
        """Return the corpus with these documents still in it, but without their words."""
        keeps_words = ~np.isin(range(len(self.documents)), rows)
        counts = sparse.csr_array(self.counts.multiply(keeps_words[:, None]))
        counts.eliminate_zeros()
        return replace(self, counts=counts)

    def same_observations(self, other: Self) -> bool:
        """Say whether the words are the same, whatever covariates go with them."""
        return Data.same_observations(
            replace(self, others=Columns()), replace(other, others=Columns())
        )

    # As text, and in a saved fit.

    def excerpt(self, row: int) -> str:
        """Return how the document begins or, without its text, its commonest words."""
        if self.excerpts:
            return self.excerpts[row]
        cells = slice(*self.counts.indptr[row : row + 2])
        commonest = np.argsort(-self.counts.data[cells], kind="stable")[:_WORDS_OF_AN_EXCERPT]
        return " ".join(self.words[word] for word in self.counts.indices[cells][commonest])

    def describe(self) -> str:
        wholes = f"pieces of {len(self.pieces.wholes):,} " if self.pieces else ""
        return (
            f"{self.size:,} tokens of {len(self.words):,} words in {len(self.documents):,} "
            f"{wholes}documents, {self.reading}."
        )

    def to_text(self) -> str:
        # Lines of text hold no other columns, and a word such as =cmd() would be read back as cmd.
        if self.others or any(inert(word) != word for word in self.words):
            return self._as_table()
        starts, words = self.tokens()
        lines = np.split(np.array(self.words, dtype=object)[words], starts[1:-1])
        return "".join(" ".join(line) + "\n" for line in lines)

    def _as_table(self) -> str:
        """Return a line for each document and word. An empty document has one count of zero."""
        cells = [*zip(*self.counts.nonzero(), self.counts.data, strict=True)]
        cells += [(row, 0, 0) for row in np.flatnonzero(self.lengths == 0)]
        cells.sort()
        lines = [
            (inert(self.documents[row]), inert(self.words[word]), count)
            for row, word, count in cells
        ]
        frame = pd.DataFrame(lines, columns=["document", "word", "count"])
        others = self.others.select(np.array([row for row, _, _ in cells]))
        return others.to_csv(frame.set_index("document"), "\t")

    def to_dataset(self) -> xr.Dataset:
        variables = _stored(self.counts, "") | self.others.to_variables("document")
        if self.pieces:
            variables["whole_of"] = ("document", self.pieces.whole_of)
        if self.reference is not None:
            variables |= _stored(self.reference, "reference_")
        texts_by_dimension = {
            "excerpt": self.excerpts,
            "stop_word": self.stop_words,
            "id_word": self.numbering,
            "whole": self.pieces.wholes if self.pieces else (),
        }
        for dimension, texts in texts_by_dimension.items():
            if texts:
                variables[f"{dimension}s"] = (dimension, np.array(texts, object))
        coords = {name: np.array(labels, object) for name, labels in self.coords.items()}
        stemming = {"stemmed_as": self.stemmed_as} if self.stemmed_as else {}
        return xr.Dataset(variables, coords, attrs={"reading": self.reading} | stemming)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        def texts(name: str) -> tuple[str, ...]:
            return tuple(dataset[name].values.tolist()) if name in dataset else ()

        def matrix(prefix: str) -> sparse.csr_array:
            values, columns, starts = (
                dataset[prefix + name].values for name in ("count", "column", "first_cell")
            )
            shape = (len(starts) - 1, dataset.sizes["word"])
            return sparse.csr_array((values, columns, starts), shape)

        wholes = texts("wholes")
        return cls(
            counts=matrix(""),
            reference=matrix("reference_") if "reference_count" in dataset else None,
            documents=texts("document"),
            words=texts("word"),
            excerpts=texts("excerpts"),
            pieces=Pieces(wholes, dataset["whole_of"].values) if wholes else None,
            stop_words=texts("stop_words"),
            stemmed_as=dataset.attrs.get("stemmed_as", ""),
            numbering=texts("id_words"),
            others=Columns.from_dataset(dataset),
            reading=dataset.attrs["reading"],
        )


def _stored(matrix: sparse.csr_array, prefix: str) -> dict[str, tuple[str, np.ndarray]]:
    return {
        f"{prefix}count": (f"{prefix}cell", matrix.data),
        f"{prefix}column": (f"{prefix}cell", matrix.indices),
        f"{prefix}first_cell": (f"{prefix}boundary", matrix.indptr),
    }
