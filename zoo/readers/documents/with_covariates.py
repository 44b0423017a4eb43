"""Documents, with columns that describe each and texts to measure coherence on."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from zoo import datasets
from zoo.contract import Reader
from zoo.data.corpus import Corpus
from zoo.options import option
from zoo.readers.covariates.design import Design, design_of
from zoo.readers.covariates.reader import CovariateReader
from zoo.readers.documents.reader import CorpusReader


@dataclass(frozen=True, kw_only=True)
class TopicCorpusReader(CovariateReader, CorpusReader, Reader[Corpus]):
    reference: Path | None = option(
        None, "Texts to measure coherence on; the corpus itself if left out.", metavar="DATA"
    )

    def read(self, source: Any, *, on_disk: bool = False) -> Corpus:
        data = self.read_corpus(source, on_disk=on_disk)
        wholes = data.pieces and tuple(data.pieces.wholes[at] for at in data.pieces.whole_of)
        data = self.with_covariates(data, wholes or data.documents)
        if self.reference is None:
            return data
        texts, unseen = self.read_new(datasets.resolve(str(self.reference)), data)
        return replace(data, reference=texts.counts[texts.lengths + unseen > 0])

    def design(self, data: Corpus) -> Design:
        return design_of(self.covariates, data.others, data.documents)
