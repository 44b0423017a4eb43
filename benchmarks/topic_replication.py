"""Do topics come back with another seed? Default fits, and peers that get the same CPU time.

Usage: topic_replication.py CORPUS [SEEDS] [peers], where CORPUS is ap or speeches.
"""

import logging
import sys
from itertools import combinations, permutations

import numpy as np
import topic_peers as peers
from measure import real_data
from scipy.optimize import linear_sum_assignment
from threadpoolctl import threadpool_limits

import zoo

TOPICS = 20
FIRST_SEED = 101


def matched(first, second):
    """Return each of the first's overlap with its match (0 if it has none), and the match."""
    overlaps = np.array([np.minimum(row, second).sum(axis=1) for row in first])
    rows, columns = linear_sum_assignment(-overlaps)
    found, matches = np.zeros(len(first)), np.zeros(len(first), int)
    found[rows], matches[rows] = overlaps[rows, columns], columns
    return found, matches


def inside(values, bounds):
    return (bounds[0] <= values) & (values <= bounds[1])


def replication(fit, other):
    """Return how well one fit's topics and intervals hold in another."""
    own, theirs = (each.idata["topics"].dataset for each in (fit, other))
    overlap, match = matched(own["phi"].values, theirs["phi"].values)
    reliable = own["status"].values == "reliable"
    shares = other.findings()["topics"]["share"].to_numpy()[match]
    words = np.take_along_axis(theirs["phi"].values[match], own["top_word"].values, axis=1)
    files = fit.summarised.exports()
    documents = [files[f"document_topics_{bound}.csv"].to_numpy() for bound in ("lower", "upper")]
    theta = theirs["theta"].values[:, match]
    return {
        "mean overlap": overlap,
        "called reliable": reliable,
        "reliable, and back at 0.7": overlap[reliable] >= 0.7,
        "unstable, and back at 0.7": overlap[~reliable] >= 0.7,
        "shares covered": inside(shares, own["share_interval"].values),
        "top words covered": inside(words, own["top_word_interval"].values).ravel(),
        "documents' proportions covered": inside(theta, documents).ravel(),
        "those over 0.1 in either run": inside(theta, documents)[
            np.maximum(theta, own["theta"].values) > 0.1
        ],
    }


def ours(corpus, seeds):
    """Print the figures over every pair of seeds, and return a fit's mean CPU seconds."""
    model = zoo.get("lda", topics=TOPICS)
    zoo.fit(model, corpus, chains=2, cores=1, tune=5, draws=4)  # compiles
    start = peers.cpu_seconds()
    fits = [zoo.fit(model, corpus, cores=1, seed=seed) for seed in seeds]
    seconds = (peers.cpu_seconds() - start) / len(fits)
    pairs = [replication(*pair) for pair in permutations(fits, 2)]
    print(f"zoo: {seconds:.0f} CPU seconds a fit; {len(pairs) // 2} pairs of seeds")
    for name in pairs[0]:
        each = [pair[name].mean() for pair in pairs]
        pooled = np.concatenate([pair[name] for pair in pairs]).mean()
        print(f"  {name}: {pooled:.3f} (from {min(each):.2f} to {max(each):.2f})", flush=True)
    return seconds


def theirs(corpus, seeds, budget):
    for peer in (peers.fit_mallet, peers.fit_tomotopy, peers.fit_ensemble):
        start = peers.cpu_seconds()
        runs = [peer(corpus, TOPICS, budget, seed)[0] for seed in seeds]
        runs = [phi / phi.sum(axis=1, keepdims=True) for phi in runs]
        seconds = (peers.cpu_seconds() - start) / len(runs)
        pairs = [sorted(pair, key=len) for pair in combinations(runs, 2)]
        overlaps = np.concatenate([matched(*pair)[0] for pair in pairs if len(pair[0])] or [[0]])
        print(
            f"{peer.__name__[4:]}: {seconds:.0f} CPU seconds; {[len(phi) for phi in runs]} topics; "
            f"mean overlap {overlaps.mean():.3f}; back at 0.7: {np.mean(overlaps >= 0.7):.2f}",
            flush=True,
        )


if __name__ == "__main__":
    logging.getLogger("zoo.verdict").disabled = True
    name, count = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 4
    corpus = zoo.get("lda").prepare(real_data() / "topics/ap" if name == "ap" else None)
    with threadpool_limits(1):
        budget = ours(corpus, range(FIRST_SEED, FIRST_SEED + count))
        if "peers" in sys.argv:
            theirs(corpus, (FIRST_SEED, FIRST_SEED + 1), budget)
