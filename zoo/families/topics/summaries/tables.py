"""The tables and exports of a topic model."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from zoo.data.corpus import Corpus
from zoo.families.topics.status import ALIKE, instability, needed_stability
from zoo.findings import Table
from zoo.models.lda import intervals, tally
from zoo.models.lda.quality import WORDS_JUDGED
from zoo.runtime import spool

_TYPICAL = 8


def top_words(corpus: Corpus, topics: xr.Dataset) -> np.ndarray:
    return np.array(corpus.words, dtype=object)[topics["top_word"].values]


def shares(corpus: Corpus, topics: xr.Dataset) -> np.ndarray:
    return tally.shares(corpus, topics["theta"].values)


def tables(corpus: Corpus, topics: xr.Dataset) -> list[Table]:
    index, words = topics["topic"].to_index(), top_words(corpus, topics)
    lines, status = [" ".join(row[:WORDS_JUDGED]) for row in words], topics["status"].values
    chains = topics.sizes["chain"]
    overview = {
        "status": status,
        "share": shares(corpus, topics),
        "chains": (topics["overlap"] >= ALIKE).sum("chain").values,
        "stability": topics["stability"].values,
        "words": lines,
    }
    unstable = index[status == "unstable"]
    reasons = {"across chains": [instability(corpus, topics.sel(topic=k)) for k in unstable]}
    quality = {
        "share_lower": topics["share_interval"].values[0],
        "share_upper": topics["share_interval"].values[1],
        **{name: topics[name].values for name in ("coherence", "pairs_left_out", "exclusivity")},
    }
    by_word = {
        "word": words.ravel(),
        "probability": np.take_along_axis(
            topics["phi"].values, topics["top_word"].values, 1
        ).ravel(),
        "lower": topics["top_word_interval"].values[0].ravel(),
        "upper": topics["top_word_interval"].values[1].ravel(),
    }
    headings = {
        k: f"Topic {k}, {own}: {text}" for k, own, text in zip(index, status, lines, strict=True)
    }
    return [
        Table(
            "topics",
            "Topics",
            pd.DataFrame(overview, index),
            "Stability is the probability that two chains' versions of a topic share, word for "
            f"word; a reliable topic has {min(needed_stability(chains), 1):.2f} or more. Chains "
            f"counts those, of {chains}, that share {ALIKE} with the topic shown.",
            rows_shown=50,
        ),
        Table(
            "unstable_topics",
            "Unstable topics",
            pd.DataFrame(reasons, unstable),
            rows_shown=12 if len(unstable) else 0,
        ),
        Table(
            "topic_quality",
            "Size and quality of the topics",
            pd.DataFrame(quality, index),
            f"95% intervals of the share; NPMI and exclusivity of the top {WORDS_JUDGED} words.",
            rows_shown=5,
        ),
        Table(
            "top_words",
            "Top words",
            pd.DataFrame(by_word, index.repeat(words.shape[1])),
            "Estimated means and 95% intervals.",
            rows_shown=5,
            headings=headings,
        ),
        Table(
            "typical_documents",
            "Typical documents",
            _typical_documents(corpus, topics),
            rows_shown=1,
            headings=headings,
        ),
    ]


def _typical_documents(corpus: Corpus, topics: xr.Dataset) -> pd.DataFrame:
    """Two standard errors are taken off the proportions, or the shortest documents would win."""
    theta, places, scores = topics["theta"].values, [], []
    for run in spool.runs(*theta.shape):
        own, lengths = theta[run], corpus.lengths[run, None]
        variance = np.maximum(own * (1 - own), 0) / (lengths + 1)
        cautious = np.where(lengths, own - 2 * np.sqrt(variance), -np.inf)
        best = np.argsort(-cautious, axis=0, kind="stable")[:_TYPICAL]
        places.append(run.start + best)
        scores.append(np.take_along_axis(cautious, best, 0))
    best = np.argsort(-np.vstack(scores), axis=0, kind="stable")[:_TYPICAL]
    rows = np.take_along_axis(np.vstack(places), best, 0).T
    proportion = np.take_along_axis(theta.T, rows, 1).ravel()
    typical = {
        "document": [corpus.documents[row] for row in rows.ravel()],
        "proportion": proportion,
    }
    if "theta_sd" in topics:  # fits of format 1 have none
        sd = np.take_along_axis(topics["theta_sd"].values.T, rows, 1).ravel()
        typical["lower"], typical["upper"] = intervals.bounds(proportion, sd)
    typical["excerpt"] = [corpus.excerpt(row) for row in rows.ravel().tolist()]
    return pd.DataFrame(typical, topics["topic"].to_index().repeat(rows.shape[1]))


def proportions(corpus: Corpus, theta: np.ndarray, **counts: np.ndarray) -> pd.DataFrame:
    """Return a row for each document as it was given, its pieces and their `counts` summed."""
    counts, labels = {"tokens": corpus.lengths, **counts}, corpus.documents
    others = corpus.others
    if corpus.pieces:
        labels, rows = corpus.pieces
        theta = intervals.by_whole(corpus) @ theta
        counts = {name: np.bincount(rows, each).astype(int) for name, each in counts.items()}
        others = others.select(np.unique(rows, return_index=True)[1])
    about = counts | {"empty": counts["tokens"] == 0, "main_topic": theta.argmax(axis=1) + 1}
    by_topic = {f"topic_{k + 1}": column for k, column in enumerate(theta.T)}
    return others.after(pd.DataFrame(about | by_topic, pd.Index(labels, name="document")))


def exports(corpus: Corpus, topics: xr.Dataset) -> dict[str, pd.DataFrame | str]:
    phi, theta = topics["phi"].values.astype(float), topics["theta"].values.astype(float)
    phi, theta = (array / array.sum(axis=1, keepdims=True) for array in (phi, theta))
    pyldavis = {
        "topic_term_dists": phi.tolist(),
        "doc_topic_dists": theta.tolist(),
        "doc_lengths": corpus.lengths.tolist(),
        "vocab": corpus.words,
        "term_frequency": corpus.frequencies.tolist(),
        "sort_topics": False,  # or it would renumber them by size
    }
    by_document = proportions(corpus, topics["theta"].values)
    files: dict[str, pd.DataFrame | str] = {
        "document_topics.csv": by_document,
        "word_topics.csv": topics["phi"].T.to_pandas().add_prefix("topic_"),
        "pyldavis.json": json.dumps(pyldavis),
    }
    if corpus.pieces:
        files["piece_topics.csv"] = proportions(
            replace(corpus, pieces=None), topics["theta"].values
        )
    if (name := "whole_theta_sd" if corpus.pieces else "theta_sd") in topics:
        means = by_document[[f"topic_{k}" for k in topics["topic"].values]]
        found = intervals.bounds(means.to_numpy(), topics[name].values).astype(np.float32)
        for bound, values in zip(("lower", "upper"), found, strict=True):
            files[f"document_topics_{bound}.csv"] = pd.DataFrame(values, means.index, means.columns)
    return files
