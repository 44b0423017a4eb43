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
    correlations,
    exports,
    families,
    intervals,
    labels,
    quality,
    subtopics,
    tables,
    verdict,
    wording,
)
from zoo.families.topics.summaries.assigned import Assigned
from zoo.families.topics.summaries.consensus import mixing
from zoo.families.topics.tokens import Tokens
from zoo.findings import Concern, Departure, Table
from zoo.numerics.hashed import new_seed
from zoo.priors import Fixed, Priors
from zoo.readers.topic_names import read_topic_names


class TopicSummary(Summary[Any, Corpus]):
    """A sample is one of the few draws whose every assignment the fit keeps."""

    @cached_property
    def topics(self) -> xr.Dataset:
        """The fit's group `topics`, which `zoo.families.topics.summaries` describes."""
        return self.idata["topics"].to_dataset()

    @cached_property
    def labelled(self) -> xr.Dataset:
        """`topics`, with what tables and pictures call each."""
        return labels.labelled(self.data, self.topics)

    def with_topic_names(self, source: Any) -> dict[str, xr.Dataset]:
        names = np.array(read_topic_names(source, self.model.topics), object)
        return {"topics": self.topics.assign(name=("topic", names))}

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
        text = verdict.answer(self.data, self.labelled)
        if column := self.model.reader.content:
            text += f" {wording.answer(self._wording, column)}"
        return text

    @cached_property
    def _assigned(self) -> Assigned:
        return Assigned.of(self.data, self.topics, np.random.default_rng(0))

    @cached_property
    def _wording(self) -> pd.DataFrame:
        return wording.table(self.data, self.topics, self._assigned, self.model.reader.content)

    @property
    def _has_correlations(self) -> bool:
        rows = np.flatnonzero(self.data.lengths)
        wholes = np.unique(self.data.pieces.whole_of[rows]) if self.data.pieces else rows
        used = np.sum(self.topics["status"].values != "empty")
        return used >= correlations.LEAST_TOPICS and len(wholes) >= correlations.LEAST_DOCUMENTS

    @cached_property
    def _correlations(self) -> pd.DataFrame:
        alphas = self.alphas(self.data, self.topics, self.idata["posterior"].dataset)
        return correlations.table(self.topics, self._assigned, alphas, np.random.default_rng(1))

    def tables(self) -> list[Table]:
        overview, *details = tables.tables(self.data, self.labelled)
        leading = [overview, *self.family_tables(), *self.effect_tables()]
        if column := self.model.reader.content:
            note = (
                "The log of a word's rate within the topic at one level, over its rate at all the "
                "others, shrunk towards 0, with a 95% interval. The levels share the topics "
                "themselves. Documents are taken as independent, so the habits of one prolific "
                "source count as its level's."
            )
            leading.append(Table("wording", f"Wording by {column}", self._wording, note))
        if self._has_correlations:
            note = (
                "How much more two topics share documents than unrelated ones would, given that "
                "shares sum to 1, with a 95% interval. Plain is the correlation without that "
                "allowance. Short documents pull both towards those of unrelated topics."
            )
            title = "Correlations between topics"
            leading.append(
                Table("topic_correlations", title, self._correlations, note, rows_shown=5)
            )
        return [
            replace(table, frame=tables.with_names(table.frame, self.topics))
            for table in (*leading, *details)
        ]

    def family_tables(self) -> list[Table]:
        """Return the tables on families of topics, if there are any."""
        if "family" not in self.topics:
            return []
        shares = self.idata["posterior"].dataset["token_share"].values
        frame = families.overview(self.data, self.labelled, shares)
        note = (
            "Some chains merge these topics, or divide them otherwise. Expect each family in "
            "another run, with its share in this 95% interval, but not the line between its topics."
        )
        return [Table("families", "Families of topics, reliable as a whole", frame, note)]

    def effect_tables(self) -> list[Table]:
        """Return the tables on covariates, if there are any."""
        return []

    def concerns(self) -> list[Concern]:
        log_joint = self.idata["posterior"].dataset["log_joint"].values
        return verdict.concerns(self.data, log_joint, self.topics, in_modes=self._is_in_modes)

    def exports(self) -> dict[str, pd.DataFrame | str]:
        return exports.exports(self.data, self.topics)

    def plots(self) -> Plots:
        from zoo.families.topics.summaries import plots

        pictures: Plots = {
            "topics": lambda: plots.words(self.data, self.labelled),
            "stability": lambda: plots.stability(self.data, self.labelled),
        }
        if self._has_correlations:
            pictures["correlations"] = lambda: plots.correlations(self._correlations, self.labelled)
        if column := self.model.reader.content:
            pictures["wording"] = lambda: plots.wording(self._wording, self.labelled, column)
        return pictures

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
            "perplexity is of half of each document given the other half." + self.assumed(corpus),
            "perplexity": perplexity.value,
            "perplexity_se": perplexity.se,
            "tokens_scored": perplexity.tokens,
        }
        return table

    def assumed(self, corpus: Corpus) -> str:
        """Return any sentence to add to the note on these new documents' proportions."""
        return ""

    def mixings(self) -> list[sparse.csr_array]:
        """Return for each chain the matrix that takes its topics' shares to the consensus's."""
        return list(map(mixing, self.topics["parts"].values, self.topics["part_weights"].values))
