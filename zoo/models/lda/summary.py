"""The tables, exports and verdict of a topic model."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from zoo.contract import Concern, Table
from zoo.data.corpus.corpus import Corpus
from zoo.errors import listed
from zoo.models.lda.pooling import ALIKE
from zoo.models.lda.quality import WORDS_JUDGED

_TYPICAL = 8


def top_words(corpus: Corpus, topics: xr.Dataset) -> np.ndarray:
    return np.array(corpus.words, dtype=object)[topics["top_word"].values]


def shares(corpus: Corpus, topics: xr.Dataset) -> np.ndarray:
    return corpus.lengths @ topics["theta"].values / corpus.size


def typical_documents(corpus: Corpus, topics: xr.Dataset, most: int) -> np.ndarray:
    """By topic and rank. Two standard errors are taken off, or the shortest would win."""
    theta, lengths = topics["theta"].values, corpus.lengths[:, None]
    cautious = np.where(lengths, theta - 2 * np.sqrt(theta * (1 - theta) / (lengths + 1)), -np.inf)
    return np.argsort(-cautious, axis=0, kind="stable")[:most].T


def tables(corpus: Corpus, topics: xr.Dataset) -> list[Table]:
    index, words = topics["topic"].to_index(), top_words(corpus, topics)
    lines = [" ".join(row[:WORDS_JUDGED]) for row in words]
    overview = {
        "share": shares(corpus, topics),
        "chains": (topics["overlap"] >= ALIKE).sum("chain").values,
        "stability": topics["stability"].values,
        "words": lines,
    }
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
    rows = typical_documents(corpus, topics, _TYPICAL)
    typical = {
        "document": [corpus.documents[row] for row in rows.ravel()],
        "proportion": np.take_along_axis(topics["theta"].values.T, rows, 1).ravel(),
        "excerpt": [corpus.excerpt(row) for row in rows.ravel()],
    }
    headings = {k: f"Topic {k}: {text}" for k, text in zip(index, lines, strict=True)}
    return [
        Table(
            "topics",
            "Topics",
            pd.DataFrame(overview, index),
            "Stability is the probability that a topic shares, word for word, with its match in "
            f"the other chains. Only the chains where that is {ALIKE} or more are pooled.",
            rows_shown=50,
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
            "Estimated means and 95% intervals, within the pooled chains.",
            rows_shown=5,
            headings=headings,
        ),
        Table(
            "typical_documents",
            "Typical documents",
            pd.DataFrame(typical, index.repeat(rows.shape[1])),
            rows_shown=1,
            headings=headings,
        ),
    ]


def proportions_table(corpus: Corpus, theta: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
    about = {"tokens": corpus.lengths, **columns, "empty": corpus.lengths == 0}
    about["main_topic"] = theta.argmax(axis=1) + 1
    by_topic = {f"topic_{k + 1}": column for k, column in enumerate(theta.T)}
    return pd.DataFrame(about | by_topic, pd.Index(corpus.documents, name="document"))


def exports(corpus: Corpus, topics: xr.Dataset) -> dict[str, pd.DataFrame | str]:
    phi, theta = topics["phi"].values.astype(float), topics["theta"].values.astype(float)
    phi, theta = (array / array.sum(axis=1, keepdims=True) for array in (phi, theta))
    pyldavis = {
        "topic_term_dists": phi.tolist(),
        "doc_topic_dists": theta.tolist(),
        "doc_lengths": corpus.lengths.tolist(),
        "vocab": corpus.words,
        "term_frequency": corpus.counts.sum(axis=0).tolist(),
    }
    return {
        "document_topics.csv": proportions_table(corpus, topics["theta"].values),
        "word_topics.csv": topics["phi"].T.to_pandas().add_prefix("topic_"),
        "pyldavis.json": json.dumps(pyldavis),
    }


def concerns(corpus: Corpus, log_joint: np.ndarray, topics: xr.Dataset) -> list[Concern]:
    """Whether the chains have stopped climbing, and, separately, whether they agree."""
    found = []
    if log_joint.shape[1] >= 8 and topics.sizes["topic"] > 1:
        early, late = np.array_split(log_joint, 2, axis=1)
        rise = late.mean() - early.mean()
        if rise > late.std(axis=1).mean():
            message = (
                f"The chains are still climbing: the log joint rose by {rise / corpus.size:.2g} "
                "a token between the two halves of the draws. Raise --tune."
            )
            found.append(Concern(message, fails=True))
        else:
            found.append(Concern("The chains have stopped climbing.", fails=False))
    unstable = topics["topic"].values[(topics["overlap"] < ALIKE).any("chain").values]
    if len(unstable):
        message = (
            f"The chains are in different modes, as is usual on real text, and longer runs seldom "
            f"join them. {topics.sizes['topic'] - len(unstable)} of {topics.sizes['topic']} topics "
            f"are found by every chain; treat the others ({listed(unstable, 8)}) as one reading "
            "among several. Predictions average over all the chains."
        )
        found.append(Concern(message, fails=True))
    elif len(log_joint) > 1:
        found.append(Concern("Every chain found every topic.", fails=False))
    return found
