"""How coherent and how distinctive topics' top words are."""

import numpy as np
from scipy import sparse

from zoo.data.runs import runs_of

WORDS_JUDGED = 10


def coherence(
    top: np.ndarray, reference: sparse.csr_array, documents: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each topic's mean NPMI over pairs of its words, by co-occurrence in that many documents.

    Two words that are in every document score 0, as independent words do.
    Pairs with a word that the reference lacks are left out; their number is returned too.
    """
    used, places = np.unique(top, return_inverse=True)
    together = np.zeros((*top.shape, top.shape[1]))
    for run in runs_of(reference):
        present = (run[:, used] > 0).astype(float).tocsc()
        for own, words in zip(together, places, strict=True):
            own += ((found := present[:, words]).T @ found).toarray()
    means, left_out = [], []
    for own, words in zip(together, top, strict=True):
        occurs = own.diagonal() > 0
        shares = own[occurs][:, occurs] / documents
        first, second = np.triu_indices(len(shares), 1)
        both, apart = shares[first, second], shares[first, first] * shares[second, second]
        with np.errstate(divide="ignore", invalid="ignore"):
            npmi = np.select([both == 0, both == 1], [-1, 0], np.log(both / apart) / -np.log(both))
        means.append(npmi.mean() if len(npmi) else np.nan)
        left_out.append(len(words) * (len(words) - 1) // 2 - len(npmi))
    return np.array(means), np.array(left_out)


def exclusivity(phi: np.ndarray, top: np.ndarray) -> np.ndarray:
    """A topic's mean share of its top words' probability, among all topics."""
    return (np.take_along_axis(phi, top, axis=1) / phi.sum(axis=0)[top]).mean(axis=1)
