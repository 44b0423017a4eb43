"""How coherent and how distinctive topics' top words are."""

import numpy as np
from scipy import sparse

WORDS_JUDGED = 10


def coherence(top: np.ndarray, reference: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each topic's mean NPMI over pairs of its words, by co-occurrence in documents.

    Two words that are in every document score 0, as independent words do.
    Pairs with a word that the reference lacks are left out; their number is returned too.
    """
    present = (reference > 0).astype(float).tocsc()
    documents, occurs = reference.shape[0], np.diff(present.indptr) > 0
    means, left_out = [], []
    for words in top:
        found = present[:, words[occurs[words]]]
        shares = (found.T @ found).toarray() / documents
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
