"""Which type of grammar explains a corpus best: a list, anything goes, regular or context-free?"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field
from scipy.special import logsumexp

from zoo.blocks.dirichlet import above_zero
from zoo.blocks.draws import evenly_spaced
from zoo.blocks.grammars import notation, variational
from zoo.blocks.grammars.coverage import extended, missed
from zoo.blocks.grammars.forest import Substrings
from zoo.blocks.grammars.grammar import Grammar
from zoo.blocks.grammars.inside import log_probabilities
from zoo.blocks.grammars.problem import Problem
from zoo.blocks.grammars.search import Search
from zoo.contract import (
    Case,
    Concern,
    Draws,
    Evidence,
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
    announced,
)
from zoo.data import datasets
from zoo.data.sequences.sentences import Sentence, SentenceOptions
from zoo.errors import InputError, listed, unknown
from zoo.models.grammar_selection import candidates, exact, prediction, scoring, simulation
from zoo.models.grammar_selection.kernel import TreeKernel, log_rules
from zoo.models.grammar_selection.study import Level, Study
from zoo.options import Count, Items, Repeated, option
from zoo.support import tasks

if TYPE_CHECKING:
    import pymc as pm

_EDGE_VISITS_A_CHAIN = 2e9
_POINTWISE_DRAWS = 250
_SENTENCES_CALIBRATED = 8


@dataclass(frozen=True, kw_only=True)
class GrammarSelection(SentenceOptions, Model[Study]):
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
        oracle=(
            "Closed form when no sentence has two parses, at any size; otherwise enumeration of "
            "the joint parses, for a few dozen ambiguous sentences."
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
    data_type = Study
    changes_observations = ("count",)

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
        1.0, "Scales the work spent on estimating each evidence.", metavar="TIMES"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.grammar and self.start:
            raise InputError("--start is for the search, and with --grammar there is none.")

    def read(self, source: Any) -> Study:
        notes: list[str] = []
        given, starts = (
            candidates.read_grammars(each, notes) for each in (self.grammar, self.start)
        )
        corpus = self.read_sentences(source)
        sentences, tokens = zip(*corpus.counts.most_common(), strict=True)
        sizes = sorted({min(size, len(sentences)) for size in self.levels or [len(sentences)]})
        if self.levels and max(self.levels) > len(sentences):
            notes.append(
                f"The corpus has only {len(sentences):,} types, so that is the last level."
            )
        counts = self._counts(np.array(tokens))
        if given:
            found = [self._fitted_to(given, sentences[:size], counts[:size]) for size in sizes]
        else:
            own = {f"from-{name}": grammar for name, grammar in starts.items()}
            starts = candidates.english_starts(sentences[: sizes[-1]]) | own
            found = candidates.found(sentences, counts, sizes, self.alpha, starts)
        is_synthetic = (
            source == datasets.get(self.info.default_data).location
            if isinstance(source, Path)
            else False
        )
        study = Study(
            sentences=sentences,
            tokens=np.array(tokens),
            levels=tuple(map(Level, sizes, found)),
            sampled="",
            reading="synthetic: simulated from english-compact" if is_synthetic else corpus.reading,
        )
        sampled = self._most_promising(study, notes)
        return replace(study, sampled=sampled, notes=(*corpus.notes, *notes))

    def _counts(self, tokens: np.ndarray) -> np.ndarray:
        return tokens if self.count == "tokens" else np.ones_like(tokens)

    def _fitted_to(
        self, given: dict[str, Grammar], sentences: tuple[Sentence, ...], counts: np.ndarray
    ) -> dict[str, Grammar]:
        if not (self.extend or self.trim):
            return given
        substrings = Substrings(sentences)
        if self.extend:
            given = {name: extended(grammar, substrings) for name, grammar in given.items()}
        search = Search(substrings, counts, self.alpha)
        return {
            name: search.trimmed(grammar)
            if self.trim and not missed(grammar, substrings)
            else grammar
            for name, grammar in given.items()
        }

    def _most_promising(self, study: Study, notes: list[str]) -> str:
        """By prior times the variational bound, which is quick and has no randomness."""
        promise = {}
        for name, grammar in study.candidates.items():
            problem = self.problem(study, name)
            if problem.covers:
                [best] = variational.optima(problem, np.random.default_rng(0), starts=1)
                promise[name] = best.value + grammar.log_prior(len(study.substrings.terminals))
            else:
                gaps = [repr(" ".join(s)) for s in missed(grammar, study.substrings)]
                notes.append(f"{name} has zero evidence: it cannot parse {listed(gaps, 3)}.")
        if not promise:
            raise InputError(" ".join([*notes, "No candidate covers the corpus; see --extend."]))
        if self.candidate is not None and self.candidate not in promise:
            raise unknown("covering candidate", self.candidate, promise)
        return self.candidate or max(promise, key=promise.__getitem__)

    def problem(self, data: Study, name: str | None = None) -> Problem:
        name, counts = name or data.sampled, self._counts(data.tokens)[: data.levels[-1].types]
        return Problem(data.candidates[name], data.forest(name), counts, self.alpha)

    def declare(self, data: Study) -> pm.Model:
        from zoo.models.grammar_selection.declaration import declare

        return declare(self.problem(data))

    def kernel(self, data: Study) -> TreeKernel:
        return TreeKernel(self.problem(data))

    def schedule(self, data: Study, sampler: Sampler) -> Schedule:
        if sampler == "nuts":
            return Schedule()
        thin = int(np.clip(_EDGE_VISITS_A_CHAIN / 1000 / self.problem(data).sweep_cost, 1, 30))
        return Schedule(tune=200 * thin, thin=thin)

    def chain_bytes(self, data: Study, sampler: Sampler, draws: int) -> int:
        return 16 * draws * len(data.grammar.rules)

    def _scores(self, data: Study, effort: float | None, seed: int) -> xr.Dataset:
        counts, calls = self._counts(data.tokens), list[Any]()
        for size, level in reversed(data.levels):
            corpus = data.sentences[:size], counts[:size], self.alpha
            for name, grammar in level.items():
                calls.append(
                    partial(scoring.score, name, grammar, *corpus, effort, [seed, len(calls)])
                )
        rows = tasks.run(calls, "Weighing") if effort else [call() for call in calls]
        return scoring.as_dataset(rows)

    def complete(
        self, data: Study, draws: Draws, rng: np.random.Generator
    ) -> dict[str, xr.Dataset]:
        posterior, problem = draws.posterior, self.problem(data)
        posterior = posterior.assign(theta=above_zero(posterior["theta"]))
        some = posterior.isel(draw=evenly_spaced(posterior.sizes["draw"], _POINTWISE_DRAWS))
        logs = [
            [log_probabilities(problem.forest, row) for row in chain]
            for chain in np.log(some["theta"].values)
        ]
        pointwise = xr.Dataset(
            {"sentences": (("chain", "draw", "sentence"), problem.counts * np.array(logs))},
            coords={"chain": some["chain"], "draw": some["draw"]},
        )
        scores = self._scores(data, self.effort, int(rng.integers(2**63)))
        return {"posterior": posterior, "log_likelihood": pointwise, "scores": scores}

    def quantities(self, data: Study, idata: xr.DataTree) -> xr.Dataset:
        return idata["posterior"].to_dataset()[["theta"]]

    def concerns(self, data: Study, idata: xr.DataTree) -> list[Concern]:
        return scoring.concerns(_frame(idata))

    def findings(self, data: Study, idata: xr.DataTree) -> list[Table]:
        return scoring.tables(_frame(idata))

    def evidence(self, data: Study, idata: xr.DataTree) -> Evidence:
        return scoring.evidence_of(scoring.last_level(_frame(idata)).loc[data.sampled])

    def plots(self, data: Study, idata: xr.DataTree) -> Plots:
        from zoo.models.grammar_selection import plots

        fitted = _fitted(data, idata)[data.sampled]
        return {
            "posteriors": lambda: plots.posteriors(_frame(idata)),
            "trees": lambda: plots.trees(
                data.grammar, data.sampled, prediction.examples(data, fitted[1])
            ),
        }

    def exports(self, data: Study, idata: xr.DataTree) -> dict[str, pd.DataFrame | str]:
        """Each candidate with its posterior mean weights, in a file that --grammar reads."""
        return {
            re.sub(r"[^\w.-]", "_", name) + ".cfg": notation.write(
                replace(grammar, weights=tuple(mean))
            )
            for name, (grammar, mean) in _fitted(data, idata).items()
        }

    def exact(self, data: Study) -> Exact:
        tables = scoring.tables(scoring.as_frame(self._scores(data, None, 0)))
        answer = exact.posterior(self.problem(data))
        mean, sd = (
            simulation.labelled(data.grammar, values) for values in (answer.mean, answer.sd)
        )
        method = answer.evidence.method
        return Exact(
            mean=mean, sd=sd, evidence=answer.evidence, method=method, tables=tuple(tables)
        )

    def exact_is_quick(self, data: Study) -> bool:
        return data.levels[-1].types <= 500

    def score(self, data: Study, rng: np.random.Generator, fit: Fitter) -> Score:
        rows = scoring.last_level(
            scoring.as_frame(self._scores(data, self.effort, int(rng.integers(2**63))))
        )
        se = float(np.linalg.norm(rows["probability"] * rows["se"]))
        return Score(float(logsumexp(rows["posterior"])), se, "summing prior times evidence")

    def simulate(
        self, like: Study, rng: np.random.Generator, size: int | None
    ) -> Simulation[Study]:
        size = size or int(self._counts(like.tokens)[: like.levels[-1].types].sum())
        return simulation.simulate(like, self.alpha, size, rng)

    def design(self, data: Study, full_size: bool) -> tuple[Model[Study], Study]:
        """The story generates tokens, so they are what is counted."""
        size = (
            data.levels[-1].types
            if full_size
            else min(data.levels[-1].types, _SENTENCES_CALIBRATED)
        )
        few = Counter(dict.fromkeys(data.sentences[:size], 1))
        return replace(self, count="tokens"), simulation.study_of(few, data, "under one grammar")

    def probes(self, data: Study, variables: State, rng: np.random.Generator) -> Probes:
        grammar, problem = data.grammar, self.problem(data)
        logs = log_rules(grammar, variables["sticks"])
        found = {
            f"theta[{grammar.labels[at]}]": np.exp(logs[at]) for at in evenly_spaced(len(logs), 6)
        }
        return found | {"log_likelihood": problem.counts @ log_probabilities(problem.forest, logs)}

    def predict(
        self, data: Study, idata: xr.DataTree, new: Any, rng: np.random.Generator
    ) -> pd.DataFrame:
        """For a file or one typed sentence; with none, for the types beyond the last level."""
        used = data.levels[-1].types
        if new is None:
            held_out = slice(used % len(data.sentences), None)
            counts = Counter(
                dict(zip(data.sentences[held_out], data.tokens[held_out], strict=True))
            )
        else:
            counts = announced(self.read_sentences(datasets.resolve_or_text(new))).counts
        return prediction.predict(counts, set(data.sentences[:used]), _fitted(data, idata))

    @classmethod
    def cases(cls) -> list[Case]:
        attachment = (
            "S -> NP VP\nNP -> 'n' | 'det' 'n' | NP PP\nVP -> 'v' NP | VP PP | 'v'\nPP -> 'prep' NP"
        )
        sentences = ["n v", "det n v n", "n v det n prep n", "n v n prep det n prep n"]
        return [Case("attachment", cls(grammar=(attachment,), count="tokens"), sentences * 2)]


def _frame(idata: xr.DataTree) -> pd.DataFrame:
    return scoring.as_frame(idata["scores"].to_dataset())


def _fitted(data: Study, idata: xr.DataTree) -> dict[str, tuple[Grammar, np.ndarray]]:
    means = scoring.last_level(_frame(idata))["mean"]
    return {name: (data.candidates[name], mean) for name, mean in means.items()}


MODEL = GrammarSelection
