"""The tables of a topic model."""

import numpy as np
import pandas as pd
import xarray as xr

from zoo.data.columns import Columns
from zoo.data.corpus import Corpus
from zoo.data.runs import in_runs
from zoo.families.topics.summaries import intervals
from zoo.families.topics.summaries.quality import WORDS_JUDGED
from zoo.families.topics.summaries.shares import by_whole, shares
from zoo.families.topics.summaries.status import ALIKE, instability, needed_stability
from zoo.findings import Table

_TYPICAL_DOCUMENTS = 8


def top_words(corpus: Corpus, topics: xr.Dataset) -> np.ndarray:
    """Return each topic's likeliest words as text, of shape (topics, ranks)."""
    return np.array(corpus.words, dtype=object)[topics["top_word"].values]


def tables(corpus: Corpus, topics: xr.Dataset) -> list[Table]:
    """Return a fit's findings, the overview of the topics first."""
    overview = _overview(corpus, topics)
    headings = {
        number: f"Topic {number}, {row['status']}: {row.get('name') or row['frex']}"
        for number, row in overview.iterrows()
    }
    unstable = overview.index[overview["status"] == "unstable"]
    reasons = [instability(corpus, topics.sel(topic=number)) for number in unstable]
    chains = topics.sizes["chain"]
    return [
        Table(
            "topics",
            "Topics",
            overview,
            "Stability is the probability that two chains' versions of a topic share, word for "
            f"word; a reliable topic has {min(needed_stability(chains), 1):.2f} or more. Chains "
            f"counts those, of {chains}, that share {ALIKE} with the topic shown. Words are the "
            "most probable, and frex those that are frequent in the topic and exclusive to it.",
            rows_shown=50,
        ),
        Table(
            "unstable_topics",
            "Unstable topics",
            pd.DataFrame({"across chains": reasons}, unstable),
            rows_shown=12 if len(unstable) else 0,
        ),
        Table(
            "topic_quality",
            "Size and quality of the topics",
            _quality(topics),
            f"95% intervals of the share; NPMI and exclusivity of the top {WORDS_JUDGED} words.",
            rows_shown=5,
        ),
        Table(
            "top_words",
            "Top words",
            _word_probabilities(corpus, topics),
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


def proportions(corpus: Corpus, theta: np.ndarray, **counts: np.ndarray) -> pd.DataFrame:
    """Return a row for each document as it was given, with any pieces put together again.

    Parameters
    ----------
    corpus
        Its other columns come first in the table.
    theta : (documents, topics)
    **counts : (documents,)
        More columns to put beside the number of tokens. They are summed over pieces.
    """
    counts = {"tokens": corpus.lengths, **counts}
    labels = corpus.documents
    others = corpus.others
    if corpus.pieces:
        labels, whole_of = corpus.pieces
        theta = by_whole(corpus) @ theta
        counts = {
            name: np.bincount(whole_of, values).astype(int) for name, values in counts.items()
        }
        first_pieces = np.unique(whole_of, return_index=True)[1]
        others = others.select(first_pieces)
        if np.array_equal(others.cells.get("document", ()), labels):  # the index says as much
            others = Columns(
                {name: others.cells[name] for name in others.cells if name != "document"}
            )
    columns = counts | {"empty": counts["tokens"] == 0, "main_topic": theta.argmax(axis=1) + 1}
    columns |= {f"topic_{k + 1}": column for k, column in enumerate(theta.T)}
    return others.after(pd.DataFrame(columns, pd.Index(labels, name="document")))


def with_names(frame: pd.DataFrame, topics: xr.Dataset) -> pd.DataFrame:
    """Return a table with the user's `name` for each `topic`, and `other_name` for any `other`."""
    if "name" not in topics:
        return frame
    names = topics["name"].values
    flat = frame.reset_index()
    frame = frame.copy()
    for column, title in (("topic", "name"), ("other", "other_name")):
        if column in flat and title not in flat:
            place = list(frame).index(column) + 1 if column in frame else 0
            frame.insert(place, title, names[flat[column].to_numpy() - 1])
    return frame


def _overview(corpus: Corpus, topics: xr.Dataset) -> pd.DataFrame:
    columns = {
        "status": topics["status"].values,
        "share": shares(corpus, topics["theta"].values),
        "chains": (topics["overlap"] >= ALIKE).sum("chain").values,
        "stability": topics["stability"].values,
        "words": [" ".join(row[:WORDS_JUDGED]) for row in top_words(corpus, topics)],
        "frex": [" ".join(row) for row in topics["frex_word"].values],
    }
    return with_names(pd.DataFrame(columns, topics["topic"].to_index()), topics)


def _quality(topics: xr.Dataset) -> pd.DataFrame:
    lower, upper = topics["share_interval"].values
    columns = {"share_lower": lower, "share_upper": upper}
    for name in ("coherence", "pairs_left_out", "exclusivity"):
        columns[name] = topics[name].values
    return pd.DataFrame(columns, topics["topic"].to_index())


def _word_probabilities(corpus: Corpus, topics: xr.Dataset) -> pd.DataFrame:
    top = topics["top_word"].values
    lower, upper = topics["top_word_interval"].values
    columns = {
        "word": top_words(corpus, topics).ravel(),
        "probability": np.take_along_axis(topics["phi"].values, top, 1).ravel(),
        "lower": lower.ravel(),
        "upper": upper.ravel(),
    }
    return pd.DataFrame(columns, topics["topic"].to_index().repeat(top.shape[1]))


def _typical_documents(corpus: Corpus, topics: xr.Dataset) -> pd.DataFrame:
    rows = _typical_rows(corpus, topics["theta"].values)
    proportion = np.take_along_axis(topics["theta"].values.T, rows, 1).ravel()
    sd = np.take_along_axis(topics["theta_sd"].values.T, rows, 1).ravel()
    lower, upper = intervals.bounds(proportion, sd)
    columns = {
        "document": [corpus.documents[row] for row in rows.ravel()],
        "proportion": proportion,
        "lower": lower,
        "upper": upper,
        "excerpt": [corpus.excerpt(row) for row in rows.ravel().tolist()],
    }
    return pd.DataFrame(columns, topics["topic"].to_index().repeat(rows.shape[1]))


def _typical_rows(corpus: Corpus, theta: np.ndarray) -> np.ndarray:
    """Return the documents with the most of each topic, of shape (topics, ranks).

    Two standard errors are taken off the proportions, or the shortest documents would win.
    """
    candidates = []
    scores = []
    for run in in_runs(theta):
        lengths = corpus.lengths[run, None]
        variance = np.maximum(theta[run] * (1 - theta[run]), 0) / (lengths + 1)
        cautious = np.where(lengths, theta[run] - 2 * np.sqrt(variance), -np.inf)
        best = np.argsort(-cautious, axis=0, kind="stable")[:_TYPICAL_DOCUMENTS]
        candidates.append(run.start + best)
        scores.append(np.take_along_axis(cautious, best, 0))
    best = np.argsort(-np.vstack(scores), axis=0, kind="stable")[:_TYPICAL_DOCUMENTS]
    return np.take_along_axis(np.vstack(candidates), best, 0).T
