"""Latent Dirichlet allocation: documents as mixtures of topics."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from zoo.blocks.hashed import new_seed
from zoo.blocks.topics import heldout
from zoo.blocks.topics.assignments import Tokens
from zoo.blocks.topics.priors import Priors
from zoo.contract import (
    Case,
    Concern,
    Draws,
    Exact,
    Fitter,
    Info,
    Model,
    Plots,
    Probes,
    Sampler,
    Schedule,
    Score,
    Simulation,
    State,
    Table,
)
from zoo.data import datasets
from zoo.data.corpus.corpus import Corpus
from zoo.data.corpus.documents import normalised
from zoo.data.corpus.sources import CorpusOptions
from zoo.errors import InputError
from zoo.models.lda import completion, exact, pooling, quality, simulation, summary
from zoo.models.lda.kernel import TopicKernel
from zoo.models.lda.tally import Tally, kept_layout
from zoo.options import Items, Positive, Repeated, option

if TYPE_CHECKING:
    import pymc as pm

# The range in which the float32 weights of a sweep neither underflow nor overflow.
PriorCount = Annotated[float, Field(ge=1e-6, le=1e6)]
_SPARSE_FROM_TOPICS = 49
_MAX_VALUES_ALWAYS_DRAWN = 1000
_SMALL_CORPUS, _TUNING_TOKENS = 20_000, 3e8
_MAX_NUTS_WORK = 30_000
_NUTS_SECONDS_PER_WORK = 0.02
_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class LDA(CorpusOptions, Model[Corpus]):
    info = Info(
        name="lda",
        summary="Topics in a collection of documents, and how stable each one is.",
        story=(
            "A topic phi is a distribution over words. Each document has its own mix\n"
            "of topics theta; each of its words picks a topic z, then a word from it.\n\n"
            "    alpha[k], eta ~ Exponential(1), unless given\n"
            "    phi[k]        ~ Dirichlet(eta)\n"
            "    theta[d]      ~ Dirichlet(alpha)\n"
            "    z[d, i]       ~ Categorical(theta[d]), summed out in the graph\n"
            "    word[d, i]    ~ Categorical(phi[z[d, i]])"
        ),
        oracle="Enumeration: about 20 tokens in 2 topics, 12 in 3, or very many in 1.",
        tags=("text", "topics"),
        references=(
            "Blei, Ng and Jordan (2003), Latent Dirichlet allocation.",
            "Magnusson, Jonsson, Villani and Broman (2018), Sparse partially collapsed MCMC for "
            "parallel inference in topic models.",
        ),
        default_data="state-of-the-union",
    )
    data_type = Corpus
    record_dims = MappingProxyType({"order": ("topic",)})

    topics: Annotated[int, Field(ge=1, le=5000)] = option(20, "How many topics.", metavar="K")
    alpha: PriorCount | Items[PriorCount] | None = option(
        None, "Fix each topic's prior count in a document; learned if left out.", metavar="A|A,B,C"
    )
    eta: PriorCount | None = option(
        None, "Fix each word's prior count in a topic; learned if left out.", metavar="E"
    )
    seed_words: Repeated[Items[str]] = option(
        (), "Words that anchor a topic; repeat for the next topic.", metavar="A,B", repeatable=True
    )
    seed_weight: Annotated[int, Field(ge=1, le=100_000)] = option(
        50, "The extra prior count of a seed word in its topic.", metavar="N"
    )
    threads: Annotated[int, Field(ge=1, le=256)] | None = option(
        None, "Use the partially collapsed sampler, on this many threads a chain.", metavar="N"
    )
    memory: Positive = option(16.0, "Megabytes a chain for whole draws of z.", metavar="MB")
    keep_draws: bool = option(False, "Keep every draw of theta and phi, however large.")
    reference: Path | None = option(
        None, "Texts to measure coherence on; the corpus itself if left out.", metavar="DATA"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.alpha, tuple) and len(self.alpha) not in (1, self.topics):
            raise InputError(f"--alpha has {len(self.alpha)} values, for {self.topics} topics.")
        if len(self.seed_words) > self.topics:
            raise InputError(f"There are more lists of seed words than the {self.topics} topics.")

    def read(self, source: Any) -> Corpus:
        data = super().read(source)
        if self.reference is None:
            return data
        texts, unseen = self.read_new(datasets.resolve(str(self.reference)), data)
        return replace(data, reference=texts.counts[texts.lengths + unseen > 0])

    def priors(self, data: Corpus) -> Priors:
        seeds = set()
        for topic, words in enumerate(self.seed_words):
            for word in words:
                if (spelling := word if word in data.words else normalised(word)) not in data.words:
                    raise InputError(
                        f"The seed word {word!r} is not in the corpus, or was dropped."
                    )
                seeds.add((topic, data.words.index(spelling)))
        given = self.alpha or (1.0 if self.topics == 1 else None)  # it has no effect on one topic
        alpha = None if given is None else np.full(self.topics, given, dtype=float)
        pairs = np.array(sorted(seeds), dtype=int).reshape(-1, 2)
        return Priors(self.topics, alpha, self.eta, pairs, self.seed_weight)

    def declare(self, data: Corpus) -> pm.Model:
        import pymc as pm
        import pytensor.tensor as pt

        from zoo.distributions.simplex import dirichlet

        priors, cells = self.priors(data), data.counts.tocoo()
        coords = {
            "document": data.documents,
            "word": data.words,
            "topic": range(1, self.topics + 1),
        }
        with pm.Model(coords=coords) as model:
            alpha = (
                pm.Exponential("alpha", 1, dims="topic") if priors.alpha is None else priors.alpha
            )
            eta = priors.eta or pm.Exponential("eta", 1)
            word_prior = pt.full((self.topics, len(data.words)), eta, dtype="float64")
            if self.seed_words:
                word_prior = word_prior[*priors.seeds.T].inc(self.seed_weight)
            phi = dirichlet("phi", word_prior, dims=("topic", "word"))
            log_chance = pt.log(phi).T[cells.col]
            if self.topics > 1:
                theta = dirichlet("theta", alpha, dims=("document", "topic"))
                log_chance += pt.log(theta)[cells.row]
            pm.CustomDist(
                "words",
                pt.logsumexp(log_chance, axis=1),
                logp=lambda count, log_chance: count * log_chance,
                observed=cells.data,
            )
        return model

    def _values(self, data: Corpus) -> int:
        return self.topics * sum(data.counts.shape)

    def _traces(self, data: Corpus, sampler: Sampler) -> bool:
        """Whether every draw of theta and phi is kept."""
        small = self._values(data) <= _MAX_VALUES_ALWAYS_DRAWN
        return small or self.keep_draws or sampler == "nuts" or exact.has_next_words(data)

    def _tally(self, data: Corpus) -> Tally:
        priors = self.priors(data)
        return Tally(Tokens.of(data, priors), priors, self.memory)

    def kernel(self, data: Corpus) -> TopicKernel:
        tally, is_sparse = self._tally(data), self.topics >= _SPARSE_FROM_TOPICS
        return TopicKernel(
            tokens=tally.tokens,
            priors=tally.priors,
            method="parallel" if self.threads else "sparse" if is_sparse else "dense",
            tally=tally,
            threads=self.threads or 1,
            untraced=() if self._traces(data, "gibbs") else ("theta", "phi"),
        )

    def schedule(self, data: Corpus, sampler: Sampler) -> Schedule:
        if sampler == "gibbs":
            if data.size < _SMALL_CORPUS:
                return Schedule(1000, 1000, 5)
            return Schedule(int(np.clip(_TUNING_TOKENS / data.size, 1000, 3000)), 200, 5)
        if (work := self.topics * data.counts.nnz + self._values(data)) > _MAX_NUTS_WORK:
            minutes = work * _NUTS_SECONDS_PER_WORK / 60
            raise InputError(
                f"NUTS would take something like {minutes:,.0f} minutes of processor time on this "
                "corpus, and mix poorly. Use --sampler gibbs, which has the same posterior."
            )
        return Schedule()

    def chain_bytes(self, data: Corpus, sampler: Sampler, draws: int) -> int:
        slots, dtype = kept_layout(data.size, self.topics, self.memory)
        each_draw = 2 * self.topics + self._values(data) * self._traces(data, sampler)
        return 8 * draws * each_draw + 4 * self._values(data) + slots * data.size * dtype.itemsize

    def complete(
        self, data: Corpus, draws: Draws, rng: np.random.Generator
    ) -> dict[str, xr.Dataset]:
        tally, posterior = self._tally(data), draws.posterior
        if "phi" in posterior and self.topics == 1:
            ones = np.ones((*posterior["phi"].shape[:2], len(data.documents), 1))
            posterior = posterior.assign(theta=(("chain", "draw", "document", "topic"), ones))
            posterior.coords["document"] = list(data.documents)
        draws = (
            Draws(posterior, draws.states)
            if draws.states
            else completion.tallied(posterior, tally, rng)
        )
        log_joint = draws.posterior["log_joint"].values
        topics, orders = pooling.pool(
            data, tally.tokens, tally.priors, draws.states, log_joint, rng
        )

        top = topics["top_word"].values[:, : quality.WORDS_JUDGED]
        coherence, left_out = quality.coherence(
            top, data.counts[data.lengths > 0] if data.reference is None else data.reference
        )
        topics["coherence"], topics["pairs_left_out"] = ("topic", coherence), ("topic", left_out)
        topics["exclusivity"] = "topic", quality.exclusivity(topics["phi"].values, top)
        groups = {"posterior": completion.aligned(draws.posterior, orders), "topics": topics}
        if "phi" in posterior:
            groups["log_likelihood"] = completion.log_likelihood(data, groups["posterior"])
        return groups

    def quantities(self, data: Corpus, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        return posterior[["log_joint"]].merge(simulation.label_free(data, posterior))

    def concerns(self, data: Corpus, idata: xr.DataTree) -> list[Concern]:
        log_joint = idata["posterior"].dataset["log_joint"].values
        return summary.concerns(data, log_joint, idata["topics"].to_dataset())

    def findings(self, data: Corpus, idata: xr.DataTree) -> list[Table]:
        return summary.tables(data, idata["topics"].to_dataset())

    def plots(self, data: Corpus, idata: xr.DataTree) -> Plots:
        from zoo.models.lda import plots

        found = data, idata["topics"].to_dataset()
        return {"topics": lambda: plots.words(*found), "stability": lambda: plots.stability(*found)}

    def exports(self, data: Corpus, idata: xr.DataTree) -> dict[str, pd.DataFrame | str]:
        return summary.exports(data, idata["topics"].to_dataset())

    def exact(self, data: Corpus) -> Exact:
        return exact.posterior(data, self.priors(data))

    def exact_is_quick(self, data: Corpus) -> bool:
        return exact.work(data, self.priors(data)) < 2e7

    def score(self, data: Corpus, rng: np.random.Generator, fit: Fitter) -> Score:
        rows = rng.permutation(np.flatnonzero(data.lengths > 1))
        if len(rows) < 4:
            return super().score(data, rng, fit)
        held_out = np.sort(rows[: max(2, round(_HELD_OUT_SHARE * len(rows)))])
        training = data.select(np.setdiff1d(np.arange(len(data.documents)), held_out))
        topics = fit(self, training)["topics"].to_dataset()
        draws = heldout.sampled_topics(self._tally(training).tokens, topics)
        found = heldout.perplexity(data.select(held_out), draws, rng)
        method = f"completing {len(held_out):,} held-out documents, the same for every setting"
        return Score(found.value, found.se, method, "perplexity", higher_is_better=False)

    def simulate(
        self, like: Corpus, rng: np.random.Generator, size: int | None
    ) -> Simulation[Corpus]:
        return simulation.simulate(like, self.priors(like), rng, size)

    def design(self, data: Corpus, full_size: bool) -> tuple[Model[Corpus], Corpus]:
        return self, data if full_size else simulation.cut_down(data, self.priors(data))

    def probes(self, data: Corpus, variables: State, rng: np.random.Generator) -> Probes:
        return simulation.probes(data, variables)

    def predict(
        self, data: Corpus, idata: xr.DataTree, new: Any, rng: np.random.Generator
    ) -> pd.DataFrame:
        """Proportions and perplexity of new documents; with none, proportions of the fitted."""
        topics = idata["topics"].to_dataset()
        if new is None:
            table = summary.proportions_table(data, topics["theta"].values)
            table.attrs["note"] = "Estimated topic proportions of the fitted documents."
            return table
        corpus, unseen = self.read_new(datasets.resolve_or_text(new), data)
        pooled = (topics["overlap"].values >= pooling.ALIKE)[topics["sample_chain"].values]
        theta, halves = np.zeros((len(corpus.documents), self.topics)), heldout.Completion(corpus)
        draws = heldout.sampled_topics(self._tally(data).tokens, topics)
        for draw, used in zip(draws, pooled, strict=True):
            theta += heldout.proportions(corpus, draw, new_seed(rng)) * used / pooled.sum(axis=0)
            halves.add(draw, new_seed(rng))
        table = summary.proportions_table(
            corpus, theta / theta.sum(1, keepdims=True), unseen=unseen
        )
        found = halves.perplexity()
        table.attrs = {
            "note": "Estimated topic proportions; unseen words are counted and left out. The "
            "perplexity is of half of each document given the other half.",
            "perplexity": found.value,
            "perplexity_se": found.se,
            "tokens_scored": found.tokens,
        }
        return table

    @classmethod
    def cases(cls) -> list[Case]:
        tiny = [["cat", "cat", "dog"], ["tax", "tax", "vote"], ["cat", "dog", "tax"]]
        return [
            Case("fixed priors", cls(topics=2, alpha=0.5, eta=0.5), tiny),
            Case("learned priors, threads", cls(topics=2, threads=1), tiny),
        ]


MODEL = LDA
