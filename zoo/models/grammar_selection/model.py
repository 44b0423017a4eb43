"""Which type of grammar explains a corpus best: a list, anything goes, regular or context-free?"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import xarray as xr
from pydantic import Field
from scipy.special import logsumexp

from zoo import datasets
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
    announced,
)
from zoo.contract.unconverted import Unconverted
from zoo.errors import InputError, NoExactAnswer, listed, unknown
from zoo.families.grammars import variational
from zoo.families.grammars.climb import Corpus
from zoo.families.grammars.corpus import GrammarCorpus, Level
from zoo.families.grammars.coverage import extended, missed
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.problem import Problem
from zoo.families.grammars.search import trimmed
from zoo.families.oracles import over_hyperparameter
from zoo.findings import Exact, Score
from zoo.models.grammar_selection import candidates, oracle, scoring
from zoo.models.grammar_selection.kernel import TreeKernel
from zoo.models.grammar_selection.summary import GrammarSummary
from zoo.options import Count, Items, Repeated, option
from zoo.priors import Prior, Priors
from zoo.readers.sentences.reader import Sentence, SentenceReader
from zoo.runtime import tasks

_EDGE_VISITS_A_CHAIN = 2e9
_SENTENCES_CALIBRATED = 8
_EFFORT_AFTER_A_SEARCH = 0.15  # restarts differ by far more than the evidence's error
_LEAST_WIDTH, _MAX_CELLS = 30, 100_000_000


@dataclass(frozen=True, kw_only=True)
class GrammarSelection(Unconverted, Model[GrammarCorpus]):
    info = Info(
        name="grammar-selection",
        summary="Whether sentences are best explained by a flat, regular or context-free grammar.",
        story=(
            "A type T is chosen, then a grammar G of that type, smaller ones being more\n"
            "likely. Each non-terminal has probabilities over its rules, and each\n"
            "sentence is derived with them. The graph is that of one candidate G, with\n"
            "the trees summed out; candidates are weighed by prior times evidence.\n\n"
            "    T        ~ Uniform(flat, one-state, regular, context-free)\n"
            "    G        ~ P(G | T)\n"
            "    theta[A] ~ Dirichlet(alpha)\n"
            "    sentence ~ PCFG(G, theta)"
        ),
        tags=("text", "grammars", "model-selection"),
        references=(
            "Perfors, Tenenbaum and Regier (2011), The learnability of abstract syntactic "
            "principles.",
            "Stolcke and Omohundro (1994), Inducing probabilistic grammars by Bayesian model "
            "merging.",
        ),
        default_data="synthetic-speech",
    )
    oracle_description = (
        "Closed form when no sentence has two parses, at any size; otherwise enumeration of "
        "the joint parses, for a few dozen ambiguous sentences."
    )
    summary = GrammarSummary
    changes_observations = ("count",)

    reader: SentenceReader = SentenceReader()
    grammar: Repeated[str | Path] = option(
        (), "A candidate, in NLTK's notation; with none, search.", metavar="FILE", repeatable=True
    )
    start: Repeated[str | Path] = option(
        (), "A grammar for the search to start from as well.", metavar="FILE", repeatable=True
    )
    alpha: Annotated[float, Field(ge=1e-6, le=1e6)] = option(
        1.0, "The prior count of each rule.", metavar="A"
    )
    count: Literal["types", "tokens"] = option(
        "types", "Count each sentence once, or as often as it occurs.", metavar="types|tokens"
    )
    levels: Items[Count] | None = option(
        None, "Score on this many of the most frequent types, for each.", metavar="N,N"
    )
    extend: bool = option(False, "Add rules to each --grammar until it covers the corpus.")
    trim: bool = option(False, "Cut each --grammar down to the rules that the corpus needs.")
    candidate: str | None = option(
        None, "Whose rule probabilities to sample; the most promising by default.", metavar="NAME"
    )
    effort: Annotated[float, Field(ge=0.01, le=1000)] = option(
        1.0, "Scales the work of each restart, and of estimating evidence.", metavar="TIMES"
    )
    restarts: Annotated[int, Field(ge=1, le=1000)] = option(
        4, "Independent runs of the search; their spread says if the type is decided.", metavar="N"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.grammar and self.start:
            raise InputError("--start is for the search, and with --grammar there is none.")

    def is_inline(self, text: str) -> bool:
        return candidates.is_grammar(text)

    def read(self, source: Any) -> GrammarCorpus:
        notes: list[str] = []
        given = candidates.read_grammars(self.grammar or self.start, notes)
        corpus = self.reader.read_sentences(source)
        sentences, tokens = zip(*corpus.counts.most_common(), strict=True)
        sizes = sorted({min(size, len(sentences)) for size in self.levels or [len(sentences)]})
        if self.levels and max(self.levels) > len(sentences):
            notes.append(
                f"The corpus has only {len(sentences):,} types, so that is the last level."
            )
        is_synthetic = (
            isinstance(source, Path) and source == datasets.get(self.info.default_data).location
        )
        return GrammarCorpus(
            sentences=sentences,
            tokens=np.array(tokens),
            levels=tuple(Level(size, {}) for size in sizes),
            given=given,
            mapping=corpus.mapping,
            reading="synthetic: simulated from english-compact" if is_synthetic else corpus.reading,
            notes=(*corpus.notes, *notes),
        )

    def search(self, data: GrammarCorpus, seed: int | None = 0) -> GrammarCorpus:
        """Return the data with the candidates at each level, and the one to sample chosen."""
        if data.sampled:
            return data
        if isinstance(prior := self.bare_priors(data)["alpha"], Prior) and not prior.is_proper:
            raise InputError("Grammars are compared by evidence, which needs a proper prior.")
        sentences, counts = data.sentences, self._counts(data.tokens)
        sizes, notes = [level.types for level in data.levels], list[str]()
        if self.grammar:
            found = [
                Level(n, self._fitted_to(data.given, sentences[:n], counts[:n])) for n in sizes
            ]
        else:
            own = {f"from-{name}": grammar for name, grammar in data.given.items()}
            starts = candidates.english_starts(sentences[: sizes[-1]]) | own
            seeds = np.random.SeedSequence(seed).generate_state(self.restarts).tolist()
            runs = candidates.restarts(
                sentences, counts, sizes, self.alpha, starts, self.effort, seeds
            )
            found = [candidates.level(sentences[:n], runs[n]) for n in sizes]
        searched = replace(data, levels=tuple(found), given={})
        searched = replace(searched, sampled=self._most_promising(searched, notes))
        announced(replace(searched, notes=tuple(notes)))
        return replace(searched, notes=(*data.notes, *notes))

    def _counts(self, tokens: np.ndarray) -> np.ndarray:
        return tokens if self.count == "tokens" else np.ones_like(tokens)

    def _fitted_to(
        self, given: dict[str, Grammar], sentences: tuple[Sentence, ...], counts: np.ndarray
    ) -> dict[str, Grammar]:
        if not (self.extend or self.trim):
            return given
        corpus = Corpus(sentences, counts, self.alpha)
        if self.extend:
            given = {name: extended(grammar, corpus.substrings) for name, grammar in given.items()}
        return {
            name: trimmed(grammar, corpus)
            if self.trim and not missed(grammar, corpus.substrings)
            else grammar
            for name, grammar in given.items()
        }

    def _most_promising(self, data: GrammarCorpus, notes: list[str]) -> str:
        """By prior times the variational bound, which is quick and has no randomness."""
        promise = {}
        for name, grammar in data.candidates.items():
            problem = self.problem(data, name)
            if problem.covers:
                [best] = variational.optima(problem, np.random.default_rng(0), starts=1)
                promise[name] = best.value + grammar.log_prior(len(data.substrings.terminals))
            else:
                gaps = [repr(" ".join(s)) for s in missed(grammar, data.substrings)]
                notes.append(f"{name} has zero evidence: it cannot parse {listed(gaps, 3)}.")
        if not promise:
            raise InputError(" ".join([*notes, "No candidate covers the corpus; see --extend."]))
        if self.candidate is not None and self.candidate not in promise:
            raise unknown("covering candidate", self.candidate, promise)
        return self.candidate or max(promise, key=promise.__getitem__)

    def problem(self, data: GrammarCorpus, name: str | None = None) -> Problem:
        name, counts = name or data.sampled, self._counts(data.tokens)[: data.levels[-1].types]
        return Problem(data.candidates[name], data.forest(name), counts, self.alpha)

    def coords(self, data: GrammarCorpus) -> dict[str, Any]:
        return {"rule": data.grammar.labels}

    def hyperparameters(self, data: GrammarCorpus) -> dict[str, Hyperparameter]:
        return {"alpha": Hyperparameter(self.alpha, may_vary_by=("rule",))}

    def declare(self, data: GrammarCorpus, hyper: Hyperparameters) -> None:
        import pymc as pm

        from zoo.distributions import pcfg
        from zoo.distributions.simplex import dirichlet

        grammar, types = data.grammar, data.sentences[: data.levels[-1].types]
        counts, width = self._counts(data.tokens)[: len(types)], max(_LEAST_WIDTH, *map(len, types))
        if counts.sum() * width > _MAX_CELLS:
            raise InputError(
                f"Sentences times the longest one's words must be under {_MAX_CELLS:,}."
            )
        observed = np.repeat(pcfg.encoded(types, data.words, width), counts, axis=0)
        model = pm.modelcontext(None)
        model.add_coords({"position": range(1, width + 1)})
        model.add_coord("sentence", range(1, len(observed) + 1))
        alpha = hyper("alpha")
        theta = dirichlet("theta", alpha, dims="rule", starts=grammar.starts)
        pcfg.sentences("sentences", grammar, data.words, theta, observed, ("sentence", "position"))

    def quantities(self, data: GrammarCorpus, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        return self.learned_draws(data, posterior, "alpha").merge(posterior[["theta"]])

    def with_observations(self, like: GrammarCorpus, drawn: State) -> GrammarCorpus | None:
        """Refuse them all if any ran too long; dropping that one would change the posterior."""
        rows, words = drawn["sentences"], like.words
        if (rows[:, 0] < 0).any():
            return None
        counts = Counter(tuple(words[code] for code in row[row >= 0]) for row in rows)
        return like.holding(counts, "simulated from the prior")

    def make_kernel(self, data: GrammarCorpus, priors: Priors) -> TreeKernel:
        problem = replace(self.problem(data), alpha=priors["alpha"])  # type: ignore[arg-type]
        return TreeKernel(problem, starts_high=bool(data.levels[-1].attempts))

    def schedule(self, data: GrammarCorpus, sampler: Sampler) -> Schedule:
        if sampler == "nuts":
            return Schedule()
        thin = int(np.clip(_EDGE_VISITS_A_CHAIN / 1000 / self.problem(data).sweep_cost, 1, 30))
        return Schedule(tune=200 * thin, thin=thin)

    def scores(self, data: GrammarCorpus, effort: float | None, seed: int) -> xr.Dataset:
        """Return every candidate's scores: estimated where need be, unless `effort` is None."""
        counts, calls = self._counts(data.tokens), list[Any]()
        alpha = prior if isinstance(prior := self.bare_priors(data)["alpha"], Prior) else self.alpha
        if effort and not self.grammar:
            effort *= _EFFORT_AFTER_A_SEARCH
        for size, level, _ in reversed(data.levels):
            corpus = data.sentences[:size], counts[:size], alpha
            for name, grammar in level.items():
                calls.append(
                    partial(scoring.score, name, grammar, *corpus, effort, [seed, len(calls)])
                )
        rows = tasks.run(calls, "Weighing") if effort else []
        for call in calls if effort is None else ():
            with suppress(*[NoExactAnswer] * (not self.grammar)):
                rows.append(call())
        return scoring.as_dataset(rows)

    def exact(self, data: GrammarCorpus) -> Exact:
        def exact_at(alpha: float) -> Exact:
            answer = oracle.posterior(replace(self.problem(data), alpha=alpha))
            mean, sd = (
                xr.Dataset({"theta": ("rule", values)}, {"rule": data.grammar.labels})
                for values in (answer.mean, answer.sd)
            )
            return Exact(mean=mean, sd=sd, evidence=answer.evidence, method=answer.evidence.method)

        prior = self.bare_priors(data)["alpha"]
        if isinstance(prior, Prior):
            answer = over_hyperparameter(exact_at, "alpha", prior)
        else:
            answer = exact_at(self.alpha)
        scores = scoring.as_frame(self.scores(data, None, 0))
        first, *others = scoring.tables(scores)
        if len(scores) < sum(len(level.candidates) for level in data.levels):
            note = "Grammars with too many parses to enumerate are left out; `zoo fit` has them."
            first = replace(first, note=note)
        return replace(answer, tables=(first, *others))

    def exact_is_quick(self, data: GrammarCorpus) -> bool:
        return data.levels[-1].types <= 500 and not self.hyperprior

    def score(self, data: GrammarCorpus, rng: np.random.Generator, fit: Fitter) -> Score:
        rows = scoring.last_level(
            scoring.as_frame(self.scores(data, self.effort, int(rng.integers(2**63))))
        )
        se = float(np.linalg.norm(rows["probability"] * rows["se"]))
        return Score(float(logsumexp(rows["posterior"])), se, "summing prior times evidence")

    def calibration_design(
        self, data: GrammarCorpus, *, full_size: bool
    ) -> tuple["GrammarSelection", GrammarCorpus]:
        """The story generates tokens, so they are what is counted."""
        size = int(self._counts(data.tokens)[: data.levels[-1].types].sum())
        size = size if full_size else min(size, _SENTENCES_CALIBRATED)
        return replace(self, count="tokens"), data.resized(size)

    @classmethod
    def cases(cls) -> list[Case]:
        attachment = (
            "S -> NP VP\nNP -> 'n' | 'det' 'n' | NP PP\nVP -> 'v' NP | VP PP | 'v'\nPP -> 'prep' NP"
        )
        sentences = ["n v", "det n v n", "n v det n prep n", "n v n prep det n prep n"]
        return [Case("attachment", cls(grammar=(attachment,), count="tokens"), sentences * 2)]


MODEL = GrammarSelection
