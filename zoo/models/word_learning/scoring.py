"""Precision, recall and F against a gold lexicon, beside those of two simple associations."""

import numpy as np
import pandas as pd

from zoo.data.situations import Situations


def scores(data: Situations, probability: np.ndarray) -> pd.DataFrame:
    """Return a row for each method. A gold link that the data lack counts as missed."""
    gold, together = set(data.gold), data.together()
    is_right = np.array([(w, o) in gold for w in data.words for o in data.objects])
    said = np.bincount(data.tokens, minlength=len(data.words))
    seen = np.bincount(data.scenes[data.scenes >= 0], minlength=len(data.objects))

    def above(strength: np.ndarray, threshold: float | None = None) -> dict[str, float]:
        """Without a threshold it is the one that gives the best F. Ties are never split."""
        order = np.argsort(-strength.ravel())
        ranked, right = strength.ravel()[order], np.cumsum([0, *is_right[order]])
        if threshold is None:
            cuts = np.flatnonzero(np.diff(ranked, append=-np.inf)) + 1
            links = cuts[np.argmax(right[cuts] / (cuts + len(gold)))]
        else:
            links = np.sum(ranked > threshold)
        return {
            "links": int(links),
            "precision": right[links] / links if links else np.nan,
            "recall": right[links] / len(gold),
            "F": 2 * right[links] / (links + len(gold)),
        }

    rows = {
        "model, above 0.5": above(probability, 0.5),
        "model, best threshold": above(probability),
        "co-occurrence, best threshold": above(together),
        # Pointwise mutual information is the log of this, plus a constant.
        "PMI, best threshold": above(together / np.maximum(np.outer(said, seen), 1)),
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")
