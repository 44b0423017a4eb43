"""The files that `zoo export` writes of a topic model, beside its tables."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from zoo.data.corpus import Corpus
from zoo.families.topics.summaries import families, intervals
from zoo.families.topics.summaries.tables import proportions


def exports(corpus: Corpus, topics: xr.Dataset) -> dict[str, pd.DataFrame | str]:
    """Return the whole of theta with its bounds, the whole of phi, and pyLDAvis's input."""
    theta = topics["theta"].values
    by_document = proportions(corpus, theta)
    files: dict[str, pd.DataFrame | str] = {
        "document_topics.csv": by_document,
        "word_topics.csv": topics["phi"].T.to_pandas().add_prefix("topic_"),
        "pyldavis.json": _for_pyldavis(corpus, topics),
    }
    if corpus.pieces:
        files["piece_topics.csv"] = proportions(replace(corpus, pieces=None), theta)
    means = by_document[[f"topic_{number}" for number in topics["topic"].values]]
    sd = topics["whole_theta_sd" if corpus.pieces else "theta_sd"].values
    lower, upper = intervals.bounds(means.to_numpy(), sd).astype(np.float32)
    if not (members := families.membership(topics)).empty:
        by_family = means.set_axis(members.index, axis=1) @ members
        files["document_families.csv"] = by_family.add_prefix("family_")
    files["document_topics_lower.csv"] = pd.DataFrame(lower, means.index, means.columns)
    files["document_topics_upper.csv"] = pd.DataFrame(upper, means.index, means.columns)
    return files


def _for_pyldavis(corpus: Corpus, topics: xr.Dataset) -> str:
    """Return the arguments of `pyLDAvis.prepare` as JSON."""

    def distributions(name: str) -> list[list[float]]:
        rows = topics[name].values.astype(float)
        return (rows / rows.sum(axis=1, keepdims=True)).tolist()

    arguments = {
        "topic_term_dists": distributions("phi"),
        "doc_topic_dists": distributions("theta"),
        "doc_lengths": corpus.lengths.tolist(),
        "vocab": corpus.words,
        "term_frequency": corpus.frequencies.tolist(),
        "sort_topics": False,  # or it would renumber them by size
    }
    return json.dumps(arguments)
