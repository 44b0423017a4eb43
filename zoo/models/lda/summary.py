"""What a topic model makes of a fit: consensus topics, their checks, and predictions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo import datasets
from zoo.contract import Plots, State, Summary
from zoo.data.corpus import Corpus
from zoo.families.topics import heldout
from zoo.families.topics.next_words import has_next_words
from zoo.families.topics.summaries import (
    agreement,
    exports,
    intervals,
    quality,
    status,
    subtopics,
    tables,
    verdict,
)
from zoo.families.topics.summaries.consensus import mixing
from zoo.families.topics.tokens import Tokens
from zoo.findings import Concern, Departure, Table
from zoo.numerics.hashed import new_seed
from zoo.priors import Fixed, Priors


class TopicSummary(Summary[Any, Corpus]):
    """A sample is one of the few draws whose every assignment the fit keeps."""

    @cached_property
    def topics(self) -> xr.Dataset:
        """The fit's group `topics`, which `zoo.families.topics.summaries` describes."""
        return self.idata["topics"].to_dataset()

    @cached_property
    def tokens(self) -> Tokens:
        """The fitted tokens, left on disk if the corpus is."""
        return Tokens.outline(self.data, self.model.topic_priors(self.data))

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        corpus = self.data
        classes = self.model.topic_priors(corpus).classes
        topics, orders = agreement.agreed_topics(corpus, states, classes)
        posterior = agreement.aligned(self.idata["posterior"].to_dataset(), orders)
        alphas = self.alphas(corpus, topics, posterior)
        topics.update(intervals.spreads(corpus, self.tokens, topics, states, orders, alphas))
        topics.update(status.judged(topics))
        topics.update(quality.measured(corpus, topics))
        return {"posterior": posterior, "topics": topics}

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        samples = self.topics["sample_z"].values
        return {"predictive_checks": subtopics.predictive_checks(self.tokens, samples, rng)}

    def answer_draws(self) -> xr.Dataset:
        """Return each reliable topic's share of the tokens, or the log joint if there is none."""
        posterior = self.idata["posterior"].dataset
        is_reliable = self.topics["status"].values == "reliable"
        if "token_share" not in posterior or not is_reliable.any() or self.model.topics == 1:
            return posterior[["log_joint"]]
        by_chain = zip(posterior["token_share"].values, self.mixings(), strict=True)
        shares = posterior["token_share"].copy(data=[draws @ matrix for draws, matrix in by_chain])
        return shares.isel(topic=is_reliable).to_dataset(name="share")

    @cached_property
    def _answer_draws(self) -> xr.Dataset:
        return self.answer_draws()

    @cached_property
    def _is_in_modes(self) -> bool:
        return not has_next_words(self.data) and verdict.is_in_modes(self._answer_draws)

    def reported(self, quantities: xr.Dataset) -> xr.Dataset:
        """R-hat does not apply to chains in different modes; the topics' stability judges those."""
        if "next_word" in quantities:  # so few words that what they predict is the answer
            return quantities[["next_word"]]
        return quantities[[]] if self._is_in_modes else self._answer_draws

    def misfit(self, departure: Departure) -> str:
        return verdict.too_few_topics(departure, self.model.topics)

    def answer(self) -> str:
        return verdict.answer(self.data, self.topics)

    def tables(self) -> list[Table]:
        return tables.tables(self.data, self.topics)

    def concerns(self) -> list[Concern]:
        log_joint = self.idata["posterior"].dataset["log_joint"].values
        return verdict.concerns(self.data, log_joint, self.topics, in_modes=self._is_in_modes)

    def exports(self) -> dict[str, pd.DataFrame | str]:
        return exports.exports(self.data, self.topics)

    def plots(self) -> Plots:
        from zoo.families.topics.summaries import plots

        return {
            "topics": lambda: plots.words(self.data, self.topics),
            "stability": lambda: plots.stability(self.data, self.topics),
        }

    def alphas(
        self, corpus: Corpus, topics: xr.Dataset, posterior: xr.Dataset
    ) -> Iterator[np.ndarray]:
        """Yield these documents' alpha in each sample: (topics,) or (documents, topics)."""
        return iter(topics["sample_alpha"].values)

    def sampled_topics(self, corpus: Corpus) -> Iterator[heldout.Topics]:
        """Yield each sample, as it bears on these documents."""
        alphas = self.alphas(corpus, self.topics, self.idata["posterior"].dataset)
        return heldout.sampled_topics(self.tokens, self.topics, alphas)

    def sampled_state(self, sample: int) -> State:
        """Return as much of a chain's state at that sample as the kernel's `draw` reads."""
        return {
            "z": self.tokens.with_seeds(self.topics["sample_z"].values[sample]),
            "alpha": self.topics["sample_alpha"].values[sample],
            "eta": self.topics["sample_eta"].values[sample],
        }

    def draws(self, count: int, rng: np.random.Generator) -> State:
        """Return theta and phi drawn afresh, given the assignments that the fit kept."""
        # This kernel updates nothing: it reads z and every hyperparameter from a whole state.
        from_state = Priors({name: Fixed(1) for name in self.model.priors(self.data)})
        kernel = replace(self.model, shards=None).kernel_for(self.data, from_state)
        samples = np.linspace(0, self.topics.sizes["sample"] - 1, count).astype(int)
        rows = [
            kernel.draw(self.sampled_state(sample), rng, ["theta", "phi"]) for sample in samples
        ]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Return new documents' proportions and perplexity; with none, the fitted proportions."""
        if new is None:
            table = tables.proportions(self.data, self.topics["theta"].values)
            table.attrs["note"] = "Estimated topic proportions of the fitted documents."
            return table
        corpus, unseen = self.model.reader.read_new(datasets.resolve_or_text(new), self.data)
        mixings = self.mixings()
        theta = np.zeros((len(corpus.documents), self.model.topics))
        completion = heldout.Completion(corpus)
        chains = self.topics["sample_chain"].values
        for draw, chain in zip(self.sampled_topics(corpus), chains, strict=True):
            theta += heldout.proportions(corpus, draw, new_seed(rng)) @ mixings[chain]
            completion.add(draw, new_seed(rng))
        table = tables.proportions(corpus, theta / theta.sum(1, keepdims=True), unseen=unseen)
        perplexity = completion.perplexity()
        table.attrs = {
            "note": "Estimated topic proportions; unseen words are counted and left out. The "
            "perplexity is of half of each document given the other half.",
            "perplexity": perplexity.value,
            "perplexity_se": perplexity.se,
            "tokens_scored": perplexity.tokens,
        }
        return table

    def mixings(self) -> list[sparse.csr_array]:
        """Return for each chain the matrix that takes its topics' shares to the consensus's."""
        return list(map(mixing, self.topics["parts"].values, self.topics["part_weights"].values))
