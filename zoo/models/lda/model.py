"""Latent Dirichlet allocation: documents as mixtures of topics."""

import logging
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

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
from zoo.data.corpus import Corpus
from zoo.errors import InputError
from zoo.families.regression import prior as effects_prior
from zoo.families.topics import choosing, heldout
from zoo.families.topics.next_words import has_next_words, next_words
from zoo.families.topics.priors import TopicPriors
from zoo.families.topics.sampling.schedule import gibbs_schedule
from zoo.families.topics.seed_words import seed_pairs
from zoo.findings import Score
from zoo.models.lda.kernel import TopicKernel
from zoo.models.lda.oracle import RegressionOracle, TopicOracle
from zoo.models.lda.plates import PLATES
from zoo.models.lda.regression_summary import RegressionSummary
from zoo.models.lda.summary import TopicSummary
from zoo.options import Items, Positive, Repeated, option
from zoo.priors import Prior, named_prior
from zoo.readers.documents import stems
from zoo.readers.documents.reader import CorpusReader
from zoo.readers.documents.word_counts import as_counts

# The range in which the float32 weights of a sweep neither underflow nor overflow.
PriorCount = Annotated[float, Field(ge=1e-6, le=1e6)]
DEFAULT_PRIOR = Prior("exponential", (1,))
_MOST_NUTS_WORK = 30_000
_DOCUMENTS_CALIBRATED = 10
_WORDS_CALIBRATED = 20


@dataclass(frozen=True, kw_only=True)
class LDA(Model[Corpus]):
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
            f"    effect_scale[term] ~ {effects_prior.SCALE_STORY}\n"
            f"    coefficient[j, k]  ~ StudentT({effects_prior.DEGREES_OF_FREEDOM:g}, 0, "
            "effect_scale[term of column j])\n"
            "    alpha[d]           = alpha * exp(x[d] @ coefficient)\n\n"
            + effects_prior.GROUP_STORY
        ),
        tags=("text", "topics"),
        references=(
            "Blei, Ng and Jordan (2003), Latent Dirichlet allocation.",
            "Mimno and McCallum (2008), Topic models conditioned on arbitrary features with "
            "Dirichlet-multinomial regression.",
            "Magnusson, Jonsson, Villani and Broman (2018), Sparse partially collapsed MCMC for "
            "parallel inference in topic models.",
        ),
        plates=PLATES,
        default_data="state-of-the-union",
    )
    monitors = effects_prior.MONITORS
    is_slow_to_score = True

    reader: CorpusReader = CorpusReader()
    topics: Annotated[int, Field(ge=1, le=5000)] | Literal["auto"] = option(
        20,
        "How many topics to fit. With auto, several numbers are tried first, and the one is taken "
        f"that {choosing.RULE}.",
        metavar="K|auto",
    )
    alpha: PriorCount | Items[PriorCount] | None = option(
        None,
        "Fix the prior count of each topic in a document: one number, or one for each topic. "
        "Smaller values give each document fewer topics. It is learned if left out.",
        metavar="A|A,B,C",
    )
    eta: PriorCount | None = option(
        None,
        "Fix the prior count of each word in a topic. Smaller values give each topic fewer words. "
        "It is learned if left out.",
        metavar="E",
    )
    seed_words: Repeated[Items[str]] = option(
        (),
        "Words to build a topic around. Repeat the flag for another topic.",
        metavar="A,B",
        repeatable=True,
    )
    seed_weight: Annotated[int, Field(ge=1, le=100_000)] = option(
        50, "The extra prior count that each of the --seed-words has in its topic.", metavar="N"
    )
    threads: Annotated[int, Field(ge=1, le=256)] | None = option(
        None,
        "Run each chain on this many threads, with the partially collapsed sampler. It pays when "
        "there are more cores than chains.",
        metavar="N",
    )
    shards: Annotated[int, Field(ge=1, le=1024)] | None = option(
        None,
        "Divide the documents among this many Dask workers, for a corpus too large for one "
        "machine. The draws are those of --threads.",
        metavar="N",
    )
    memory: Positive = option(
        4.0,
        "Megabytes in each chain for draws of every token's topic, which intervals and predictions "
        "are made from.",
        metavar="MB",
    )
    keep_draws: bool = option(
        default=False,
        help="Keep every draw of the documents' proportions (theta) and of the topics (phi), "
        "however large they are.",
    )
    local_variances: bool = True
    """It has no flag. A saved fit in which it is false has normal effects, not Student's t."""

    kernel = TopicKernel

    @property
    def oracle(self) -> type[TopicOracle]:
        return RegressionOracle if self.reader.covariates else TopicOracle

    @property
    def summary(self) -> type[TopicSummary]:
        return RegressionSummary if self.reader.covariates else TopicSummary

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.alpha, tuple) and len(self.alpha) not in (1, self.topics):
            raise InputError(f"--alpha has {len(self.alpha)} values, for {self.topics} topics.")
        if self.topics != "auto" and len(self.seed_words) > self.topics:
            raise InputError(f"There are more lists of seed words than the {self.topics} topics.")
        if self.reader.covariates and self.topics == 1:
            raise InputError("--covariates needs two topics or more, or no share can change.")
        if self.shards:
            self._refuse_what_cannot_be_sharded()

    def _refuse_what_cannot_be_sharded(self) -> None:
        if self.reader.covariates:
            raise InputError("--covariates cannot be sharded. Use --threads in place of --shards.")
        for _, prior in map(named_prior, self.hyperprior):
            if not prior.in_kernels:
                raise InputError(
                    f"The hyperprior {prior} cannot be sharded, because it needs NUTS. With "
                    "--shards, use one such as gamma or lognormal."
                )

    @property
    def is_sharded(self) -> bool:
        return self.shards is not None

    def read(self, source: Any) -> Corpus:
        return self.reader.read(source, on_disk=self.is_sharded)

    @property
    def topic_count(self) -> int:
        """The number of topics, which `settled` must have chosen if it was left to."""
        if self.topics == "auto":
            raise InputError("--topics auto is only for fitting. Here, give a number.")
        return self.topics

    def settled(self, data: Corpus, fit: Fitter) -> tuple["LDA", list[str]]:
        if self.topics != "auto":
            return self, []
        # Covariates slow a fit and hardly change its topics.
        plain = self.with_options(covariates=None, hyperprior=self._hyperpriors_of_topics)

        def trial_of(count: int) -> choosing.Trial:
            logging.getLogger("zoo").warning(f"Trying {count} topics.")
            return choosing.Trial.of(data, fit(replace(plain, topics=count), data))

        least = max(2, len(self.seed_words))
        count, trials = choosing.search(trial_of, least, most=int(np.sum(data.lengths > 0)) // 2)
        tried = ", ".join(f"{trials[size].reliable_topics} of {size}" for size in sorted(trials))
        note = f"--topics auto chose {count}. In shorter fits, the reliable topics were {tried}."
        return replace(self, topics=count), [note]

    @property
    def _hyperpriors_of_topics(self) -> list[str]:
        named = zip(self.hyperprior_names, self.hyperprior, strict=True)
        return [text for name, text in named if name in ("alpha", "eta")]

    # The story.

    def coords(self, data: Corpus) -> dict[str, Any]:
        coords = {**data.coords, "topic": range(1, self.topic_count + 1)}
        if not self.reader.covariates:
            return coords
        return coords | self.reader.design(data).coords

    def hyperparameters(self, data: Corpus) -> dict[str, Hyperparameter]:
        records = {
            "alpha": Hyperparameter(
                self._default_alpha,
                dims=("topic",),
                may_vary_by=("topic",) if self.reader.covariates else ("document", "topic"),
                in_kernel=True,
            ),
            "eta": Hyperparameter(
                self.eta or DEFAULT_PRIOR, may_vary_by=("topic", "word"), in_kernel=True
            ),
        }
        if self.reader.covariates:
            records |= effects_prior.scales(self.reader.design(data), self.topic_count)
        return records

    @property
    def _default_alpha(self) -> Prior | np.ndarray:
        if self.alpha:
            return np.full(self.topic_count, self.alpha, dtype=float)
        return (
            DEFAULT_PRIOR if self.topic_count > 1 else np.ones(1)
        )  # it has no effect on one topic

    @property
    def degrees_of_freedom(self) -> float:
        """Those of the coefficients' Student's t."""
        return effects_prior.DEGREES_OF_FREEDOM if self.local_variances else np.inf

    def topic_priors(self, data: Corpus) -> TopicPriors:
        """Return the priors of theta and phi, with the seed words looked up in the corpus."""
        priors = self.priors(data)
        seed_words = [list(words) for words in self.seed_words]
        if data.stemmed_as:
            shown = (stems.shown_as(words, data.words, data.stemmed_as) for words in seed_words)
            seed_words = [list(forms.values()) for forms in shown]
        seeds = seed_pairs(seed_words, data.words)
        count = self.topic_count
        return TopicPriors(count, priors["alpha"], priors["eta"], seeds, self.seed_weight)

    def declare(self, data: Corpus, hyper: Hyperparameters) -> None:
        import pymc as pm

        from zoo.distributions.documents import topic_mixture
        from zoo.distributions.effects import linear_predictor
        from zoo.distributions.simplex import dirichlet

        has_covariates = bool(self.reader.covariates)
        alpha = hyper("alpha")
        if has_covariates:
            design = self.reader.design(data)
            predictor, _ = linear_predictor(
                design, hyper, self.degrees_of_freedom, "topic", zero_sum=False
            )
            alpha = alpha * pm.math.exp(predictor)

        eta = hyper("eta")
        if self.seed_words:
            eta = eta + self.topic_priors(data).seed_counts(len(data.words))
        phi = dirichlet("phi", eta, dims=("topic", "word"))

        if self.topics == 1:
            theta = np.ones((len(data.documents), 1))
        else:
            theta = dirichlet("theta", alpha, ("document", "topic"), standardised=has_covariates)
        topic_mixture("words", theta, phi, observed=data)

    def quantities(self, data: Corpus, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        quantities = posterior[["log_joint"]]
        learned = self.learned_draws(data, posterior, "alpha", "eta", "effect_scale", "group_scale")
        for name, draws in learned.items():
            if "topic" in draws.dims:  # labels differ between chains, but a sum over them does not
                quantities[f"{name}_total"] = draws.sum("topic")
            else:
                quantities[name] = draws
        if has_next_words(data):
            quantities["next_word"] = next_words(data, posterior)
        return quantities

    # Fitting, comparing and checking.

    def schedule(self, data: Corpus, sampler: Sampler) -> Schedule:
        if sampler == "gibbs":
            return gibbs_schedule(
                data,
                self.topic_count,
                learns_priors=not (self.alpha and self.eta),
                has_covariates=bool(self.reader.covariates),
            )
        if self.shards:
            raise InputError("NUTS cannot be sharded. With --shards, use --sampler gibbs.")
        work = self.topic_count * (data.size + sum(data.counts.shape))
        if work > _MOST_NUTS_WORK:
            raise InputError(
                f"NUTS is limited to {_MOST_NUTS_WORK:,} in topics times tokens, documents and "
                f"words, and this has {work:,}. Use --sampler gibbs, which has the same posterior."
            )
        return Schedule()

    def score(self, data: Corpus, rng: np.random.Generator, fit: Fitter) -> Score | None:
        """Return the perplexity of held-out documents, half of each given the other half."""
        folds = heldout.folds(data, rng)
        if not folds:
            return None
        scored = []
        trials = []
        for fold in folds:
            if self.reader.covariates:  # the rows stay, so that the fit knows every level
                training = data.emptied(fold)
            else:
                training = data.select(np.setdiff1d(np.arange(len(data.documents)), fold))
            summary = self.summary(self, training, fit(self, training))
            held_out = data.select(fold)
            completion = heldout.completed(held_out, summary.sampled_topics(held_out), rng)
            scored.append(completion.by_document())
            trials.append(choosing.Trial.of(training, summary.idata))
        logs, sizes = map(np.concatenate, zip(*scored, strict=True))
        perplexity = heldout.Perplexity.of(logs, sizes)
        typical = sorted(trials, key=lambda trial: trial.merit)[len(trials) // 2]
        return Score(
            perplexity.value,
            perplexity.se,
            f"completing {sum(map(len, folds)):,} held-out documents ({perplexity.tokens:,} tokens "
            "scored), the same for every setting",
            "perplexity",
            higher_is_better=False,
            pointwise=perplexity.pointwise,
            figures=typical._asdict(),
            merit=(*typical.merit, -perplexity.value),
            merit_rule=typical.rule,
            is_ample=typical.empty_topics > 0,
        )

    def with_observations(self, like: Corpus, drawn: State) -> Corpus:
        documents = np.repeat(np.arange(len(like.documents)), like.lengths)
        cells = (np.ones(like.size), (documents, drawn["words"]))
        return replace(
            like,
            counts=as_counts(sparse.coo_array(cells, like.counts.shape)),
            excerpts=(),
            others=like.others.only([*self.reader.covariate_names, self.reader.content or ""]),
            reading="simulated from the prior",
        )

    def calibration_design(self, data: Corpus, *, full_size: bool) -> tuple["LDA", Corpus]:
        """Return a few documents, in the commonest words and any seed words."""
        if self.shards:
            raise InputError("Calibration cannot be sharded. --threads gives the same draws.")
        if full_size:
            return self, data
        rows = np.arange(min(len(data.documents), _DOCUMENTS_CALIBRATED))
        if self.reader.covariates:  # from all over the corpus, so that the covariates vary
            rows = rows * len(data.documents) // len(rows)
        few = data.select(rows)
        commonest = np.argsort(-few.counts.sum(axis=0), kind="stable")[:_WORDS_CALIBRATED]
        kept = np.union1d(commonest, self.topic_priors(data).seeds[:, 1])
        words = tuple(data.words[word] for word in kept)
        return self, replace(few, counts=as_counts(few.counts[:, kept]), words=words)

    @classmethod
    def cases(cls) -> list[Case]:
        tiny = [["cat", "cat", "dog"], ["tax", "tax", "vote"], ["cat", "dog", "tax"]]
        dated = pd.DataFrame({"year": [1990, 1992, 2001, 2004], "text": [["cat"] * 3, *tiny[::-1]]})
        spoken = dated.assign(by=["Ann", "Bo", "Bo", "Ann"])
        # Under the default scales, theta goes so far into its corners that NUTS cannot mix.
        scales = ("effect_scale=gamma(8, 32)", "group_scale=gamma(8, 32)")
        mild = cls(topics=2, alpha=4, eta=1, hyperprior=scales)
        return [
            Case("fixed priors", cls(topics=2, alpha=0.5, eta=0.5), tiny),
            Case("learned priors, threads", cls(topics=2, threads=1), tiny),
            Case("speakers", mild.with_options(covariates="year + (1 | by)"), spoken),
            Case("covariates", cls(topics=2).with_options(covariates="year"), dated),
        ]


MODEL = LDA
