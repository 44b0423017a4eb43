"""Draws of each token's consensus topic, from which wording and correlations are worked out."""

from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from zoo.data.corpus import Corpus
from zoo.data.runs import in_runs, values_at
from zoo.numerics.draws import evenly_spaced

_SAMPLES = 16
_MOST_TOKENS = 2_000_000
_MOST_TOKENS_FROM_DISK = 200_000
_MOST_DOCUMENTS = 50_000


class Assigned(NamedTuple):
    """The tokens of the documents that have any: of all, or of a random sample of a large corpus.

    Attributes
    ----------
    rows : (documents,)
        Their rows in the corpus.
    wholes : (documents,)
        Numbers that are the same for the pieces of one document, and run from 0.
    documents, words : (tokens,)
        Each token's place in `rows`, and its word.
    samples : (samples,)
        Places among the draws that the fit kept whole.
    z : (samples, tokens)
        Each token's consensus topic in those draws.
    """

    rows: np.ndarray
    wholes: np.ndarray
    documents: np.ndarray
    words: np.ndarray
    samples: np.ndarray
    z: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, topics: xr.Dataset, rng: np.random.Generator) -> Self:
        """Return them from a fit's corpus and its group `topics`."""
        rows = rng.permutation(np.flatnonzero(corpus.lengths))[:_MOST_DOCUMENTS]
        earlier = np.cumsum(corpus.lengths[rows]) - corpus.lengths[rows]
        rows = np.sort(rows[earlier < (_MOST_TOKENS_FROM_DISK if corpus.on_disk else _MOST_TOKENS)])
        starts, every_word = corpus.tokens()
        places = np.concatenate([np.arange(starts[row], starts[row + 1]) for row in rows])
        words = values_at(every_word, places)
        samples = evenly_spaced(topics.sizes["sample"], _SAMPLES)
        z = np.empty((len(samples), len(places)), topics["sample_z"].dtype)
        for drawn, sample in zip(z, samples, strict=True):
            chain = topics[["phi", "parts", "part_weights"]].isel(
                chain=int(topics["sample_chain"][sample])
            )
            in_chain = values_at(topics["sample_z"].values[sample], places)
            for run in in_runs(drawn):
                drawn[run] = _in_consensus(chain, in_chain[run], words[run], rng)
        wholes = corpus.pieces.whole_of[rows] if corpus.pieces else rows
        documents = np.repeat(np.arange(len(rows)), corpus.lengths[rows])
        return cls(rows, np.unique(wholes, return_inverse=True)[1], documents, words, samples, z)


def _in_consensus(
    chain: xr.Dataset, z: np.ndarray, words: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A chain's topic may join several of the consensus, and a token's word then tells which."""
    phi = chain["phi"].values
    parts = chain["parts"].values
    weights = chain["part_weights"].values
    # With the parts on the first axis, every operation runs along the tokens.
    running = np.array(
        [
            weight.take(z) * phi.take((part * phi.shape[1]).take(z) + words)
            for part, weight in zip(parts.T.astype(np.int64), weights.T, strict=True)
        ]
    ).cumsum(axis=0)
    levels = rng.random(len(z)) * running[-1]
    return parts[z, np.sum(running < levels, axis=0)]
