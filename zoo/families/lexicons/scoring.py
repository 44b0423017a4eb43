"""Precision, recall and F against a gold lexicon, beside those of two simple associations."""

import numpy as np
import pandas as pd

from zoo.data.situations import Situations


def scores(data: Situations, probability: np.ndarray) -> pd.DataFrame:
    """Score the model's links, and those of co-occurrence and pointwise mutual information.

    Parameters
    ----------
    data
        The situations, with their gold lexicon. A gold link that they lack counts as missed.
    probability : (words, objects)
        The posterior probability of each link.

    Returns
    -------
    DataFrame
        A row for each method: its number of `links`, and their `precision`, `recall` and `F`.
    """
    gold = set(data.gold)
    is_gold = np.array([(word, obj) in gold for word in data.words for obj in data.objects])

    def score(strength: np.ndarray, threshold: float | None = None) -> dict[str, float]:
        """Score the links above the threshold, or else above the one that gives the best F."""
        order = np.argsort(-strength.ravel())
        ranked = strength.ravel()[order]
        right_among_first = np.cumsum([0, *is_gold[order]])
        if threshold is None:
            cuts = np.flatnonzero(np.diff(ranked, append=-np.inf)) + 1  # none splits a tie
            n_links = cuts[np.argmax(right_among_first[cuts] / (cuts + len(gold)))]
        else:
            n_links = np.sum(ranked > threshold)
        n_right = right_among_first[n_links]
        return {
            "links": int(n_links),
            "precision": n_right / n_links if n_links else np.nan,
            "recall": n_right / len(gold),
            "F": 2 * n_right / (n_links + len(gold)),
        }

    together = data.together()
    times_said = np.bincount(data.tokens, minlength=len(data.words))
    times_seen = np.bincount(data.scenes[data.scenes >= 0], minlength=len(data.objects))
    # Pointwise mutual information is the log of this plus a constant, and so ranks links alike.
    association = together / np.maximum(np.outer(times_said, times_seen), 1)
    rows = {
        "model, above 0.5": score(probability, 0.5),
        "model, best threshold": score(probability),
        "co-occurrence, best threshold": score(together),
        "PMI, best threshold": score(association),
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")
