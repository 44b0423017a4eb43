"""What a topic model makes of a fit: consensus topics, their checks, and predictions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo import datasets
from zoo.contract import Plots, State, Summary
from zoo.data.corpus import Corpus
from zoo.families.topics import heldout, status, subtopics
from zoo.families.topics.assignments import Tokens
from zoo.findings import Concern, Table
from zoo.models.lda import agreement, intervals, quality, tables, verdict
from zoo.numerics.draws import evenly_spaced
from zoo.numerics.hashed import new_seed

_DRAWS_CHECKED, _REPLICATES = 8, 256


class TopicSummary(Summary[Any, Corpus]):
    @cached_property
    def topics(self) -> xr.Dataset:
        return self.idata["topics"].to_dataset()

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens.outline(self.data, self.model.topic_priors(self.data))

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        data, posterior = self.data, self.idata["posterior"].to_dataset()
        topics, orders = agreement.agreed_topics(
            data, states, self.model.topic_priors(data).classes
        )
        alphas = self.alphas(data, topics, posterior := _aligned(posterior, orders))
        topics.update(intervals.spreads(data, self.tokens, topics, states, orders, alphas))
        topics.update(status.judged(topics))
        top = topics["top_word"].values[:, : quality.WORDS_JUDGED]
        reference = data.counts if data.reference is None else data.reference
        documents = np.count_nonzero(data.lengths) if data.reference is None else reference.shape[0]
        coherence, left_out = quality.coherence(top, reference, int(documents))
        topics["coherence"], topics["pairs_left_out"] = ("topic", coherence), ("topic", left_out)
        topics["exclusivity"] = "topic", quality.exclusivity(topics["phi"].values, top)
        return {
            "posterior": posterior,
            "topics": topics,
            "predictive_checks": self._checks(topics["sample_z"].values, rng),
        }

    def _checks(self, draws: np.ndarray, rng: np.random.Generator) -> xr.Dataset:
        """Return the check for too few topics, on draws from several chains."""
        if not subtopics.can_check(self.tokens.starts):
            return xr.Dataset()
        draws = draws[evenly_spaced(len(draws), _DRAWS_CHECKED)]
        each, tokens = -(-_REPLICATES // len(draws)), self.tokens
        found = [subtopics.check(tokens.starts, tokens.words, z, each, rng) for z in draws]
        observed, replicated = zip(*found, strict=True)
        dims, name = ("replicate", "statistic"), "word groups within topics"
        return xr.Dataset(
            {
                "observed": (dims, np.repeat(observed, each)[:, None]),
                "replicated": (dims, np.concatenate(replicated)[:, None]),
            },
            coords={"statistic": [name]},
            attrs={
                "upper_only": name,
                "note": "The statistic is a correlation between words that share a document and "
                "a topic.",
                "headline": "THE TOPICS ARE COARSE: some join themes that documents keep apart.",
                "advice": "More --topics would part them. Real text nearly always has finer "
                "themes, so read a topic as a grouping, and not as one theme.",
            },
        )

    def answer(self) -> str:
        return verdict.answer(self.data, self.topics)

    def tables(self) -> list[Table]:
        return tables.tables(self.data, self.topics)

    def concerns(self) -> list[Concern]:
        log_joint = self.idata["posterior"].dataset["log_joint"].values
        return verdict.concerns(self.data, log_joint, self.topics)

    def exports(self) -> dict[str, pd.DataFrame | str]:
        return tables.exports(self.data, self.topics)

    def plots(self) -> Plots:
        from zoo.models.lda import plots

        found = self.data, self.topics
        return {"topics": lambda: plots.words(*found), "stability": lambda: plots.stability(*found)}

    def alphas(
        self, corpus: Corpus, topics: xr.Dataset, posterior: xr.Dataset
    ) -> Iterator[np.ndarray]:
        """Yield the alpha of these documents in each draw that was kept whole."""
        return iter(topics["sample_alpha"].values)

    def sampled_topics(self, corpus: Corpus) -> Iterator[heldout.Topics]:
        """Yield each draw that was kept whole, as it bears on these documents."""
        alphas = self.alphas(corpus, self.topics, self.idata["posterior"].dataset)
        return heldout.sampled_topics(self.tokens, self.topics, alphas)

    def sampled_state(self, at: int) -> State:
        state = {name: self.topics[f"sample_{name}"].values[at] for name in ("z", "alpha", "eta")}
        return state | {"z": self.tokens.with_seeds(state["z"])}

    def draws(self, count: int, rng: np.random.Generator) -> State:
        """Return theta and phi drawn afresh, given the assignments that the fit kept."""
        model = replace(self.model, shards=None)  # these assignments are whole, and here
        kernel, rows = model.kernel(self.data, model.bare_priors(self.data)), []
        for at in np.linspace(0, self.topics.sizes["sample"] - 1, count).astype(int):
            rows.append(kernel.draw(self.sampled_state(at), rng, ["theta", "phi"]))
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Proportions and perplexity of new documents; with none, proportions of the fitted."""
        if new is None:
            table = tables.proportions(self.data, self.topics["theta"].values)
            table.attrs["note"] = "Estimated topic proportions of the fitted documents."
            return table
        corpus, unseen = self.model.reader.read_new(datasets.resolve_or_text(new), self.data)
        parts, weights = self.topics["parts"].values, self.topics["part_weights"].values
        theta = np.zeros((len(corpus.documents), self.model.topics))
        halves = heldout.Completion(corpus)
        for draw, chain in zip(
            self.sampled_topics(corpus), self.topics["sample_chain"].values, strict=True
        ):
            mixing = agreement.mixing(parts[chain], weights[chain])
            theta += heldout.proportions(corpus, draw, new_seed(rng)) @ mixing
            halves.add(draw, new_seed(rng))
        table = tables.proportions(corpus, theta / theta.sum(1, keepdims=True), unseen=unseen)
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
    """Return every draw relabelled: within its chain, and then to the consensus topics."""
    order = np.take_along_axis(posterior["order"].values, chain_orders[:, None], axis=2)
    posterior = posterior.drop_vars("order")
    for name, array in posterior.data_vars.items():
        if "topic" in array.dims:
            others = [axis for axis in range(2, array.ndim) if array.dims[axis] != "topic"]
            places, axis = np.expand_dims(order, tuple(others)), array.dims.index("topic")
            posterior[name] = array.copy(data=np.take_along_axis(array.values, places, axis))
    return posterior
