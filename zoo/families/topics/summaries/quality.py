"""How coherent and how distinctive topics' top words are."""

import numpy as np
import xarray as xr
from scipy import sparse

from zoo.data.corpus import Corpus
from zoo.data.runs import runs_of

WORDS_JUDGED = 10
"""How many of a topic's top words are judged, and are shown as its name."""


def measured(corpus: Corpus, topics: xr.Dataset) -> xr.Dataset:
    """Return each topic's `coherence`, the `pairs_left_out` of that, and its `exclusivity`."""
    top = topics["top_word"].values[:, :WORDS_JUDGED]
    if corpus.reference is None:
        npmi, left_out = coherence(top, corpus.counts, int(np.count_nonzero(corpus.lengths)))
    else:
        npmi, left_out = coherence(top, corpus.reference, corpus.reference.shape[0])
    return xr.Dataset(
        {
            "coherence": ("topic", npmi),
            "pairs_left_out": ("topic", left_out),
            "exclusivity": ("topic", exclusivity(topics["phi"].values, top)),
        }
    )


def coherence(
    top: np.ndarray, reference: sparse.csr_array, documents: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each topic's mean normalised pointwise mutual information over pairs of its words.

    Two words that are in every document score 0, as independent words do.

    Parameters
    ----------
    top : (topics, ranks)
        Each topic's words.
    reference : (documents, words)
        The counts in which words occur together or not.
    documents
        How many of its rows count as documents.

    Returns
    -------
    npmi, left_out : (topics,)
        The mean, and how many pairs it leaves out because the reference lacks one of the words.
    """
    used, places = np.unique(top, return_inverse=True)
    together = np.zeros((*top.shape, top.shape[1]))
    for run in runs_of(reference):
        is_present = (run[:, used] > 0).astype(float).tocsc()
        for topic, columns in enumerate(places):
            has_word = is_present[:, columns]
            together[topic] += (has_word.T @ has_word).toarray()
    by_topic = [_npmi_of_pairs(counts / documents) for counts in together]
    means = [npmi.mean() if len(npmi) else np.nan for npmi in by_topic]
    pairs = top.shape[1] * (top.shape[1] - 1) // 2
    return np.array(means), np.array([pairs - len(npmi) for npmi in by_topic])


def _npmi_of_pairs(joint: np.ndarray) -> np.ndarray:
    """Return the NPMI of each pair of words that occur, given the share of documents with both."""
    occurs = joint.diagonal() > 0
    joint = joint[occurs][:, occurs]
    first, second = np.triu_indices(len(joint), 1)
    both = joint[first, second]
    if_independent = joint[first, first] * joint[second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        npmi = np.log(both / if_independent) / -np.log(both)
    return np.select([both == 0, both == 1], [-1, 0], npmi)


def exclusivity(phi: np.ndarray, top: np.ndarray) -> np.ndarray:
    """Return each topic's mean share of its top words' probability, among all the topics."""
    return (np.take_along_axis(phi, top, axis=1) / phi.sum(axis=0)[top]).mean(axis=1)
