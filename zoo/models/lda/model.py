"""Latent Dirichlet allocation: documents as mixtures of topics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field
from scipy import sparse

from zoo.contract import (
    Case,
    Fitter,
    Hyperparameter,
    Hyperparameters,
    Info,
    Model,
    Sampler,
    Schedule,
    State,
)
from zoo.contract.unconverted import Unconverted
from zoo.data.corpus import Corpus
from zoo.errors import InputError
from zoo.families.regression import prior as effects_prior
from zoo.families.regression.prior import FREEDOM, SCALE_STORY
from zoo.families.topics import heldout
from zoo.families.topics.assignments import Tokens
from zoo.families.topics.priors import TopicPriors
from zoo.findings import Exact, Score
from zoo.models.lda import oracle, regression_oracle, starting
from zoo.models.lda.jumping_kernel import JumpingKernel, needs_jumps
from zoo.models.lda.kernel import Method, TopicKernel
from zoo.models.lda.regression_kernel import RegressionKernel
from zoo.models.lda.regression_summary import RegressionSummary
from zoo.models.lda.sharded_kernel import ShardedKernel
from zoo.models.lda.summary import TopicSummary
from zoo.models.lda.tally import Tally
from zoo.models.lda.verdict import CHAINS
from zoo.options import Items, Positive, Repeated, option
from zoo.priors import Prior, Priors, named_prior
from zoo.readers.documents.with_covariates import TopicCorpusReader
from zoo.readers.documents.word_counts import as_counts
from zoo.readers.documents.words import normalised

# The range in which the float32 weights of a sweep neither underflow nor overflow.
PriorCount = Annotated[float, Field(ge=1e-6, le=1e6)]
DEFAULT_PRIOR = Prior("exponential", (1,))
_SPARSE_FROM_TOPICS = 193
_TINY_CORPUS, _SMALL_CORPUS = 1000, 20_000
_TOKENS_SWEPT, _BYTES_OF_MEANS = 1.1e9, 400_000_000
_MAX_NUTS_WORK = 30_000
_DOCUMENTS_CALIBRATED, _WORDS_CALIBRATED = 10, 20


@dataclass(frozen=True, kw_only=True)
class LDA(Unconverted, Model[Corpus]):
    info = Info(
        name="lda",
        summary="Topics in a collection of documents, and which of them are reliable.",
        story=(
            "A topic phi is a distribution over words. Each document has its own mix\n"
            "of topics theta; each of its words picks a topic z, then a word from it.\n\n"
            f"    alpha[k], eta ~ {DEFAULT_PRIOR}, unless given\n"
            "    phi[k]        ~ Dirichlet(eta)\n"
            "    theta[d]      ~ Dirichlet(alpha)\n"
            "    z[d, i]       ~ Categorical(theta[d]), summed out in the graph\n"
            "    word[d, i]    ~ Categorical(phi[z[d, i]])\n\n"
            "With covariates x and K topics, each document has an alpha of its own:\n\n"
            f"    effect_scale[term] ~ {SCALE_STORY}\n"
            f"    coefficient[j, k]  ~ StudentT({FREEDOM:g}, 0, effect_scale[term of column j])\n"
            "    alpha[d]           = alpha * exp(x[d] @ coefficient)"
        ),
        tags=("text", "topics"),
        references=(
            "Blei, Ng and Jordan (2003), Latent Dirichlet allocation.",
            "Mimno and McCallum (2008), Topic models conditioned on arbitrary features with "
            "Dirichlet-multinomial regression.",
            "Magnusson, Jonsson, Villani and Broman (2018), Sparse partially collapsed MCMC for "
            "parallel inference in topic models.",
        ),
        default_data="state-of-the-union",
    )
    oracle_description = "Enumeration: about 20 tokens in 2 topics, 12 in 3, or very many in 1."
    monitors = effects_prior.MONITORS

    reader: TopicCorpusReader = TopicCorpusReader()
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
    shards: Annotated[int, Field(ge=1, le=1024)] | None = option(
        None, "Use that sampler with the documents divided among N Dask workers.", metavar="N"
    )
    memory: Positive = option(4.0, "Megabytes a chain for whole draws of z.", metavar="MB")
    keep_draws: bool = option(False, "Keep every draw of theta and phi, however large.")
    local_variances: bool = True
    """It has no flag. A saved fit in which it is false has normal effects, not Student's t."""

    @property
    def summary(self) -> type[TopicSummary]:
        return RegressionSummary if self.reader.covariates else TopicSummary

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.alpha, tuple) and len(self.alpha) not in (1, self.topics):
            raise InputError(f"--alpha has {len(self.alpha)} values, for {self.topics} topics.")
        if len(self.seed_words) > self.topics:
            raise InputError(f"There are more lists of seed words than the {self.topics} topics.")
        if self.reader.covariates and self.topics == 1:
            raise InputError("--covariates needs two topics or more, or no share can change.")
        if self.shards and self.reader.covariates:
            raise InputError("--covariates cannot be sharded. Use --threads in place of --shards.")
        for _, prior in map(named_prior, self.hyperprior if self.shards else ()):
            if not prior.in_kernels:
                raise InputError(
                    f"The hyperprior {prior} cannot be sharded. With --shards, use an "
                    "exponential, gamma, lognormal or half-cauchy one."
                )

    @property
    def is_sharded(self) -> bool:
        return self.shards is not None

    def read(self, source: Any) -> Corpus:
        return self.reader.read(source, on_disk=self.is_sharded)

    def coords(self, data: Corpus) -> dict[str, Any]:
        coords = {
            "document": data.documents,
            "word": data.words,
            "topic": range(1, self.topics + 1),
        }
        if not self.reader.covariates:
            return coords
        design = self.reader.design(data)
        return coords | {"term": design.terms, "column": design.columns}

    @property
    def freedom(self) -> float:
        return FREEDOM if self.local_variances else np.inf

    def hyperparameters(self, data: Corpus) -> dict[str, Hyperparameter]:
        given = self.alpha or (1.0 if self.topics == 1 else None)  # it has no effect on one topic
        alpha = DEFAULT_PRIOR if given is None else np.full(self.topics, given, dtype=float)
        by = ("topic",) if self.reader.covariates else ("document", "topic")
        scale = (
            {"effect_scale": effects_prior.effect_scale(self.topics)}
            if self.reader.covariates
            else {}
        )
        return {
            "alpha": Hyperparameter(alpha, dims=("topic",), may_vary_by=by, in_kernel=True),
            "eta": Hyperparameter(
                self.eta or DEFAULT_PRIOR, may_vary_by=("topic", "word"), in_kernel=True
            ),
            **scale,
        }

    def topic_priors(self, data: Corpus, priors: Priors | None = None) -> TopicPriors:
        seeds, priors = set(), priors or self.bare_priors(data)
        spellings = {normalised(word): word for word in data.words if self.seed_words}
        for topic, words in enumerate(self.seed_words):
            for word in words:
                plain = "_".join(normalised(word).split())
                if (spelling := word if word in data.words else spellings.get(plain)) is None:
                    raise InputError(
                        f"The seed word {word!r} is not in the corpus, or was dropped."
                    )
                seeds.add((topic, data.words.index(spelling)))
        pairs = np.array(sorted(seeds), dtype=int).reshape(-1, 2)
        return TopicPriors(self.topics, priors["alpha"], priors["eta"], pairs, self.seed_weight)

    def declare(self, data: Corpus, hyper: Hyperparameters) -> None:
        import pymc as pm

        from zoo.distributions.documents import topic_mixture
        from zoo.distributions.effects import coefficients
        from zoo.distributions.simplex import dirichlet

        pm.modelcontext(None).add_coord("token", length=data.size)
        alpha = hyper("alpha")
        if self.reader.covariates:
            design = self.reader.design(data)
            slopes = coefficients(design, hyper, self.freedom, "topic", zero_sum=False)
            shifts = design.matrix[design.row_of] @ slopes
            alpha = alpha * pm.math.exp(shifts)
        eta = hyper("eta")
        seeds = self.topic_priors(data).seed_counts(len(data.words)) if self.seed_words else 0
        phi = dirichlet("phi", eta + seeds, dims=("topic", "word"))
        theta = np.ones((len(data.documents), 1))
        if self.topics > 1:
            theta = dirichlet(
                "theta", alpha, ("document", "topic"), standardised=bool(self.reader.covariates)
            )
        topic_mixture("words", data.lengths, theta, phi, data.tokens()[1], dims="token")

    def quantities(self, data: Corpus, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        found = posterior[["log_joint"]]
        for name, draws in self.learned_draws(
            data, posterior, "alpha", "eta", "effect_scale"
        ).items():
            found[f"{name}_total" if "topic" in draws.dims else name] = draws.sum(
                set(draws.dims) & {"topic"}
            )
        if oracle.has_next_words(data):
            ones = xr.DataArray(np.ones(len(data.documents)), {"document": list(data.documents)})
            theta = posterior.get("theta", ones)
            found["next_word"] = (
                (theta * posterior["phi"]).sum("topic").transpose("chain", "draw", ...)
            )
        return found

    def with_observations(self, like: Corpus, drawn: State) -> Corpus:
        documents = np.repeat(np.arange(len(like.documents)), like.lengths)
        cells = np.ones(like.size), (documents, drawn["words"])
        counts = as_counts(sparse.coo_array(cells, like.counts.shape))
        others = like.others.only(self.reader.covariate_names)
        return replace(
            like, counts=counts, excerpts=(), others=others, reading="simulated from the prior"
        )

    def make_kernel(self, data: Corpus, priors: Priors) -> TopicKernel:
        own = self.topic_priors(data, priors)
        tokens = (Tokens.outline if self.shards else Tokens.of)(data, own)
        is_sparse = self.topics >= _SPARSE_FROM_TOPICS
        method: Method = "parallel" if self.threads else "sparse" if is_sparse else "dense"
        kind: Callable[..., TopicKernel] = TopicKernel
        if not self.threads and needs_jumps(tokens, own):
            kind = JumpingKernel
        if self.shards:
            kind, method = partial(ShardedKernel, shards=self.shards), "parallel"
        if self.reader.covariates:
            design, scale = self.reader.design(data), priors["effect_scale"]
            kind = partial(RegressionKernel, design=design, scale=scale, freedom=self.freedom)
        return kind(
            tokens=tokens,
            priors=own,
            method="general" if getattr(own.eta, "ndim", 0) else method,
            tally=Tally(tokens, self.topic_priors(data), self.memory),
            threads=self.threads or 1,
            optional=() if self.keep_draws or oracle.has_next_words(data) else ("theta", "phi"),
        )

    def schedule(self, data: Corpus, sampler: Sampler) -> Schedule:
        if sampler == "gibbs":
            return _gibbs_schedule(data, self.topics, learns=not (self.alpha and self.eta))
        if self.shards:
            raise InputError("NUTS cannot be sharded. With --shards, use --sampler gibbs.")
        if (work := self.topics * (data.size + sum(data.counts.shape))) > _MAX_NUTS_WORK:
            raise InputError(
                f"NUTS is limited to {_MAX_NUTS_WORK:,} in topics times tokens, documents and "
                f"words, and this has {work:,}. Use --sampler gibbs, which has the same posterior."
            )
        return Schedule()

    def exact(self, data: Corpus) -> Exact:
        if self.reader.covariates:
            priors, scale = self.topic_priors(data), self.bare_priors(data)["effect_scale"]
            return regression_oracle.posterior(
                data, self.reader.design(data), priors, scale, self.freedom
            )
        return oracle.posterior(data, self.topic_priors(data))

    def exact_is_quick(self, data: Corpus) -> bool:
        return not self.reader.covariates and oracle.work(data, self.topic_priors(data)) < 2e7

    def score(self, data: Corpus, rng: np.random.Generator, fit: Fitter) -> Score | None:
        if not (folds := heldout.folds(data, rng)):
            return None
        logs, sizes, reliable = [], [], []
        for fold in folds:
            training = data.select(np.setdiff1d(np.arange(len(data.documents)), fold))
            training = (
                data.emptied(fold) if self.reader.covariates else training
            )  # to keep every level
            summary, held_out = self.summary(self, training, fit(self, training)), data.select(fold)
            own = heldout.completed(held_out, summary.sampled_topics(held_out), rng).by_document()
            logs.append(own[0])
            sizes.append(own[1])
            reliable.append(np.sum(summary.topics["status"].values == "reliable"))
        found = heldout.Perplexity.of(np.concatenate(logs), np.concatenate(sizes))
        return Score(
            found.value,
            found.se,
            f"completing {sum(map(len, folds)):,} held-out documents ({found.tokens:,} tokens "
            "scored), the same for every setting",
            "perplexity",
            higher_is_better=False,
            pointwise=found.pointwise,
            figures={"reliable_topics": round(np.mean(reliable))},
        )

    def calibration_design(self, data: Corpus, *, full_size: bool) -> tuple["LDA", Corpus]:
        """Return a few documents, in the commonest words and any seed words."""
        if self.shards:
            raise InputError("Calibration cannot be sharded. --threads gives the same draws.")
        if full_size:
            return self, data
        rows = np.arange(size := min(len(data.documents), _DOCUMENTS_CALIBRATED))
        few = data.select(rows * len(data.documents) // size if self.reader.covariates else rows)
        commonest = np.argsort(-few.counts.sum(axis=0), kind="stable")[:_WORDS_CALIBRATED]
        kept = np.union1d(commonest, self.topic_priors(data).seeds[:, 1])
        words = tuple(data.words[word] for word in kept)
        return self, replace(few, counts=as_counts(few.counts[:, kept]), words=words)

    @classmethod
    def cases(cls) -> list[Case]:
        tiny = [["cat", "cat", "dog"], ["tax", "tax", "vote"], ["cat", "dog", "tax"]]
        dated = pd.DataFrame({"year": [1990, 1992, 2001, 2004], "text": [["cat"] * 3, *tiny[::-1]]})
        return [
            Case("fixed priors", cls(topics=2, alpha=0.5, eta=0.5), tiny),
            Case("learned priors, threads", cls(topics=2, threads=1), tiny),
            Case("covariates", cls(topics=2).with_options(covariates="year"), dated),
        ]


def _gibbs_schedule(data: Corpus, topics: int, learns: bool) -> Schedule:
    """Return many short chains, whose consensus is steadier than that of a few long ones."""
    if data.size < _TINY_CORPUS:
        return Schedule(1000, 1000, 5)
    if data.size < _SMALL_CORPUS:
        return Schedule(400, 200, 5, CHAINS)
    room = _BYTES_OF_MEANS // (4 * topics * sum(data.counts.shape))
    chains = int(np.clip(room, 4, CHAINS))
    sweeps = np.clip(_TOKENS_SWEPT / data.size + 3600, 7200, 14_400) / chains
    sweeps -= starting.LONGEST * learns  # a start holds the priors that are then learned
    return Schedule(10 * round(sweeps / 22), round(sweeps / 18), 10, chains)


MODEL = LDA
