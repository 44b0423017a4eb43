"""Documents as bags of words."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo.contract import Data
from zoo.data.columns import Columns
from zoo.data.labels import inert
from zoo.data.runs import runs_of, stacked
from zoo.runtime import spool


class Pieces(NamedTuple):
    """Where the rows of a corpus came from, when long documents were cut."""

    wholes: tuple[str, ...]
    """The labels of the documents as they were given."""
    whole_of: np.ndarray
    """For each row, its place among those."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Corpus(Data):
    counts: sparse.csr_array
    """By document and word, with sorted indices and no stored zeros."""
    documents: tuple[str, ...]
    words: tuple[str, ...]
    excerpts: tuple[str, ...] = ()
    """How each document begins, if it came as text."""
    texts: Iterable[str | tuple[str, ...]] = ()
    """Each document's text or tokens in their order, held only while the corpus is being read."""
    pieces: Pieces | None = None
    stop_words: tuple[str, ...] = ()
    numbering: tuple[str, ...] = ()
    """The word behind each id of a file of counts, if pruning has changed the ids."""
    reference: sparse.csr_array | None = None
    """Counts of the same words in other documents, on which to judge topics."""
    others: Columns = field(default_factory=Columns)
    """What else the table says of each document."""
    reading: str = "given as counts"

    @property
    def on_disk(self) -> bool:
        """Whether the counts are spooled, as then is whatever else grows with the tokens."""
        return spool.holds(self.counts.data)

    @cached_property
    def lengths(self) -> np.ndarray:
        return spool.joined((run.sum(axis=1) for run in runs_of(self.counts)), np.int64, False)

    @cached_property
    def frequencies(self) -> np.ndarray:
        none = np.zeros(len(self.words), np.int64)
        return sum((run.sum(axis=0) for run in runs_of(self.counts)), none)

    @property
    def size(self) -> int:
        return int(self.lengths.sum())

    def tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each document starts, and the word of every token."""
        return self._tokens

    @cached_property
    def _tokens(self) -> tuple[np.ndarray, np.ndarray]:
        starts = np.concatenate([[0], np.cumsum(self.lengths)])
        runs = (self.counts[rows] for rows in spool.spans(starts))
        words = (np.repeat(run.indices, run.data) for run in runs)
        return starts, spool.joined(words, np.uint32, self.on_disk)

    def select(self, rows: np.ndarray) -> "Corpus":
        cells = self.counts.nnz // max(len(self.documents), 1)
        runs = (self.counts[rows[run]] for run in spool.runs(len(rows), cells))
        return replace(
            self,
            counts=stacked(runs, self.on_disk, len(self.words)),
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
        counts = sparse.csr_array(
            self.counts.multiply(~np.isin(range(len(self.documents)), rows)[:, None])
        )
        counts.eliminate_zeros()
        return replace(self, counts=counts)

    def same_observations(self, other: Self) -> bool:
        return Data.same_observations(*(replace(each, others=Columns()) for each in (self, other)))

    def excerpt(self, row: int) -> str:
        """How the document begins or, without its text, its commonest words."""
        if self.excerpts:
            return self.excerpts[row]
        cells = slice(*self.counts.indptr[row : row + 2])
        commonest = np.argsort(-self.counts.data[cells], kind="stable")[:12]
        return " ".join(self.words[word] for word in self.counts.indices[cells][commonest])

    def describe(self) -> str:
        wholes = f"pieces of {len(self.pieces.wholes):,} " if self.pieces else ""
        return (
            f"{self.size:,} tokens of {len(self.words):,} words in {len(self.documents):,} "
            f"{wholes}documents, {self.reading}."
        )

    def to_text(self) -> str:
        if self.others or any(
            inert(word) != word for word in self.words
        ):  # as text, =cmd() would read as cmd
            rows, columns = self.counts.nonzero()
            cells = [*zip(rows, columns, self.counts.data, strict=True)]
            cells += [(row, 0, 0) for row in np.flatnonzero(self.lengths == 0)]
            table = [
                (inert(self.documents[d]), inert(self.words[w]), n) for d, w, n in sorted(cells)
            ]
            frame = pd.DataFrame(table, columns=["document", "word", "count"])
            others = self.others.select(np.array([row for row, *_ in sorted(cells)]))
            return others.to_csv(frame.set_index("document"), "\t")
        starts, words = self.tokens()
        lines = np.split(np.array(self.words, dtype=object)[words], starts[1:-1])
        return "".join(" ".join(line) + "\n" for line in lines)

    def to_dataset(self) -> xr.Dataset:
        texts = {"excerpt": self.excerpts, "stop_word": self.stop_words, "id_word": self.numbering}
        texts["whole"] = self.pieces.wholes if self.pieces else ()
        return xr.Dataset(
            _stored(self.counts, "")
            | self.others.to_variables("document")
            | ({"whole_of": ("document", self.pieces.whole_of)} if self.pieces else {})
            | ({} if self.reference is None else _stored(self.reference, "reference_"))
            | {f"{name}s": (name, np.array(text, object)) for name, text in texts.items() if text},
            coords={
                "document": np.array(self.documents, object),
                "word": np.array(self.words, object),
            },
            attrs={"reading": self.reading},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        def texts(name: str) -> tuple[str, ...]:
            return tuple(dataset[name].values.tolist()) if name in dataset else ()

        def matrix(prefix: str) -> sparse.csr_array:
            cells = [dataset[prefix + name].values for name in ("count", "column", "first_cell")]
            return sparse.csr_array(tuple(cells), (len(cells[2]) - 1, dataset.sizes["word"]))

        wholes = texts("wholes")
        return cls(
            counts=matrix(""),
            reference=matrix("reference_") if "reference_count" in dataset else None,
            documents=texts("document"),
            words=texts("word"),
            excerpts=texts("excerpts"),
            pieces=Pieces(wholes, dataset["whole_of"].values) if wholes else None,
            stop_words=texts("stop_words"),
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
