"""Whether a default LDA fit finds planted topics, on corpora that its prior did not make."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

import zoo


class Design(NamedTuple):
    topics: int
    fitted: int
    documents: int = 300
    length: int = 60
    words: int = 400
    background: float = 0.1
    """The part of every topic that is common words."""
    unevenness: float = 1.0
    """How many times commoner the first topic is than the last."""


DESIGNS = {
    "4 topics": Design(4, 4),
    "4 topics fitted with 15": Design(4, 15),
    "5 topics fitted with 20": Design(5, 20, documents=500),
    "10 uneven topics": Design(10, 10, documents=600, words=1000, unevenness=5),
    "short texts": Design(6, 6, documents=1500, length=8),
    "much in common": Design(5, 5, background=0.5),
    "8 topics fitted with 4": Design(8, 4),
}


def planted(design, rng):
    """Return counts, theta and phi. Words follow Zipf's law, and a document has 1 to 3 topics."""
    zipf = 1 / np.arange(2, design.words + 2)
    phi = np.zeros((design.topics, design.words))
    for row in phi:
        own = rng.choice(design.words, design.words // 5, replace=False)
        row[own] = zipf[: len(own)] / zipf[: len(own)].sum()
    phi = (1 - design.background) * phi + design.background * zipf / zipf.sum()
    weights = np.geomspace(design.unevenness, 1, design.topics)
    theta = np.zeros((design.documents, design.topics))
    for row in theta:
        own = rng.choice(
            design.topics, rng.integers(1, 4), replace=False, p=weights / weights.sum()
        )
        row[own] = rng.uniform(0.2, 1, len(own))
    theta /= theta.sum(axis=1, keepdims=True)
    lengths = 1 + rng.poisson(design.length * rng.lognormal(-0.125, 0.5, design.documents))
    return rng.multinomial(lengths, theta @ phi), theta, phi


def trials(seeds):
    """Yield one result for each design and seed. The score is the mean overlap with the truth.

    A fit is right if its reliable topics are the planted ones, each with an overlap of 0.7 or
    more.
    """
    for name, design in DESIGNS.items():
        for seed in seeds:
            counts, theta, phi = planted(design, np.random.default_rng(seed))
            fit = zoo.fit(zoo.get("lda", topics=design.fitted), counts, seed=seed, cores=1)
            table = fit.findings()
            status = table["topics"]["status"].to_numpy()
            reliable = np.flatnonzero(status == "reliable")
            found = fit.idata["topics"]["phi"].values[reliable]
            overlap = np.minimum(phi[:, None], found).sum(axis=2)
            true, own = linear_sum_assignment(-overlap)
            shares = (counts.sum(axis=1) @ theta / counts.sum())[true]
            bounds = table["topic_quality"].iloc[reliable[own]]
            inside = (bounds["share_lower"] <= shares) & (shares <= bounds["share_upper"])
            yield {
                "model": "lda",
                "truth": name,
                "seed": seed,
                "right": bool(len(reliable) == len(phi) and overlap[true, own].min() >= 0.7),
                "covered": float(inside.mean()) if len(inside) else None,
                "passed": fit.reportable,
                "score": float(overlap[true, own].sum() / len(phi)),
            }
