"""The tables, exports and verdict of a topic model."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo.blocks.hashed import new_seed
from zoo.blocks.topics import heldout
from zoo.blocks.topics.assignments import Tokens
from zoo.contract import Plots, State, Summary
from zoo.data import datasets
from zoo.data.corpus.corpus import Corpus
from zoo.errors import listed
from zoo.findings import Concern, Table
from zoo.models.lda import pooling, quality
from zoo.models.lda.pooling import ALIKE
from zoo.models.lda.quality import WORDS_JUDGED

_TYPICAL = 8


class TopicSummary(Summary[Any, Corpus]):
    @cached_property
    def topics(self) -> xr.Dataset:
        return self.idata["topics"].to_dataset()

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens.of(self.data, self.model.topic_priors(self.data))

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        data, posterior = self.data, self.idata["posterior"].to_dataset()
        priors, log_joint = self.model.topic_priors(data), posterior["log_joint"].values
        topics, orders = pooling.pool(data, self.tokens, priors, states, log_joint, rng)
        top = topics["top_word"].values[:, :WORDS_JUDGED]
        coherence, left_out = quality.coherence(
            top, data.counts[data.lengths > 0] if data.reference is None else data.reference
        )
        topics["coherence"], topics["pairs_left_out"] = ("topic", coherence), ("topic", left_out)
        topics["exclusivity"] = "topic", quality.exclusivity(topics["phi"].values, top)
        return {"posterior": _aligned(posterior, orders), "topics": topics}

    def tables(self) -> list[Table]:
        return tables(self.data, self.topics)

    def concerns(self) -> list[Concern]:
        return concerns(self.data, self.idata["posterior"].dataset["log_joint"].values, self.topics)

    def exports(self) -> dict[str, pd.DataFrame | str]:
        return exports(self.data, self.topics)

    def plots(self) -> Plots:
        from zoo.models.lda import plots

        found = self.data, self.topics
        return {"topics": lambda: plots.words(*found), "stability": lambda: plots.stability(*found)}

    def sampled_topics(self) -> Iterator[heldout.Topics]:
        return heldout.sampled_topics(self.tokens, self.topics)

    def draws(self, count: int, rng: np.random.Generator) -> State:
        """Return theta and phi drawn afresh, given the assignments that the fit kept."""
        kernel, rows = self.model.kernel(self.data, self.model.priors(self.data)), []
        for at in np.linspace(0, self.topics.sizes["sample"] - 1, count).astype(int):
            state = {
                name: self.topics[f"sample_{name}"].values[at] for name in ("z", "alpha", "eta")
            }
            state["z"] = self.tokens.with_seeds(state["z"])
            rows.append(kernel.draw(state, rng, ["theta", "phi"]))
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Proportions and perplexity of new documents; with none, proportions of the fitted."""
        if new is None:
            table = proportions_table(self.data, self.topics["theta"].values)
            table.attrs["note"] = "Estimated topic proportions of the fitted documents."
            return table
        corpus, unseen = self.model.read_new(datasets.resolve_or_text(new), self.data)
        pooled = (self.topics["overlap"].values >= ALIKE)[self.topics["sample_chain"].values]
        theta = np.zeros((len(corpus.documents), self.model.topics))
        halves = heldout.Completion(corpus)
        for draw, used in zip(self.sampled_topics(), pooled, strict=True):
            theta += heldout.proportions(corpus, draw, new_seed(rng)) * used / pooled.sum(axis=0)
            halves.add(draw, new_seed(rng))
        table = proportions_table(corpus, theta / theta.sum(1, keepdims=True), unseen=unseen)
        found = halves.perplexity()
        table.attrs = {
            "note": "Estimated topic proportions; unseen words are counted and left out. The "
            "perplexity is of half of each document given the other half.",
            "perplexity": found.value,
            "perplexity_se": found.se,
            "tokens_scored": found.tokens,
        }
        return table


def _aligned(posterior: xr.Dataset, chain_orders: np.ndarray) -> xr.Dataset:
    """Return every draw relabelled: within its chain, and then to the pooled topics."""
    order = np.take_along_axis(posterior["order"].values, chain_orders[:, None], axis=2)
    posterior = posterior.drop_vars("order")
    for name, array in posterior.data_vars.items():
        if "topic" in array.dims:
            others = [axis for axis in range(2, array.ndim) if array.dims[axis] != "topic"]
            places, axis = np.expand_dims(order, tuple(others)), array.dims.index("topic")
            posterior[name] = array.copy(data=np.take_along_axis(array.values, places, axis))
    return posterior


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
        found.append(Concern(message, fails=True, longer_helps=False))
    elif len(log_joint) > 1:
        found.append(Concern("Every chain found every topic.", fails=False))
    return found
