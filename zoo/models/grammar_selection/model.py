"""Which type of grammar explains a corpus best: a list, anything goes, regular or context-free?"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import xarray as xr
from pydantic import Field
from scipy.special import logsumexp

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
from zoo.errors import InputError
from zoo.families.grammars.comparison import scores
from zoo.families.grammars.corpus import GrammarCorpus
from zoo.families.grammars.problem import Problem
from zoo.families.grammars.reader import GrammarReader, is_grammar
from zoo.findings import Score
from zoo.models.grammar_selection import candidates
from zoo.models.grammar_selection.kernel import TreeKernel
from zoo.models.grammar_selection.oracle import GrammarOracle
from zoo.models.grammar_selection.plates import PLATES
from zoo.models.grammar_selection.summary import GrammarSummary
from zoo.options import option

_EDGE_VISITS_A_DRAW = 2e6
_MAX_THIN = 30
_SENTENCES_CALIBRATED = 8
_LEAST_POSITIONS = 30  # which leaves room for simulated sentences that are longer than the data's
_MAX_CELLS = 100_000_000


@dataclass(frozen=True, kw_only=True)
class GrammarSelection(Model[GrammarCorpus]):
    """Compares candidate grammars by prior times evidence, and samples the best one's rules."""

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
        plates=PLATES,
        default_data="synthetic-speech",
    )
    kernel = TreeKernel
    oracle = GrammarOracle
    summary = GrammarSummary
    changes_observations = ("count",)

    reader: GrammarReader = GrammarReader()
    alpha: Annotated[float, Field(ge=1e-6, le=1e6)] = option(
        1.0, "The prior count of each rule, in the Dirichlet over rule probabilities.", metavar="A"
    )
    count: Literal["types", "tokens"] = option(
        "types",
        "Count each distinct sentence once (types), or as often as it occurs (tokens).",
        metavar="types|tokens",
    )
    extend: bool = option(
        default=False, help="Add rules to each --grammar until it can parse every sentence."
    )
    trim: bool = option(
        default=False,
        help="Cut each --grammar down to the rules that the sentences' most probable trees use.",
    )
    candidate: str | None = option(
        None,
        "The name of the candidate grammar whose rule probabilities are sampled. By default it is "
        "the best by a quick lower bound on prior times evidence.",
        metavar="NAME",
    )
    effort: Annotated[float, Field(ge=0.01, le=1000)] = option(
        1.0,
        "Multiplies the work of each restart of the search for grammars, and of estimating each "
        "grammar's evidence.",
        metavar="TIMES",
    )
    restarts: Annotated[int, Field(ge=1, le=1000)] = option(
        4,
        "The number of independent runs of the search for grammars. A type of grammar wins only "
        "if it leads by more than the runs differ.",
        metavar="N",
    )

    # The story.

    def hyperparameters(self, data: GrammarCorpus) -> dict[str, Hyperparameter]:
        return {"alpha": Hyperparameter(self.alpha, may_vary_by=("rule",))}

    def coords(self, data: GrammarCorpus) -> dict[str, Any]:
        sentences = int(self.fitted_counts(data).sum())
        positions = max(_LEAST_POSITIONS, *map(len, data.fitted_sentences))
        if sentences * positions > _MAX_CELLS:
            raise InputError(
                f"Sentences times the longest one's words must be under {_MAX_CELLS:,}."
            )
        return {
            "rule": data.grammar.labels,
            "position": range(1, positions + 1),
            "sentence": range(1, sentences + 1),
        }

    def declare(self, data: GrammarCorpus, hyper: Hyperparameters) -> None:
        from zoo.distributions import pcfg
        from zoo.distributions.simplex import dirichlet

        theta = dirichlet("theta", hyper("alpha"), dims="rule", starts=data.grammar.starts)
        pcfg.sentences(
            "sentences",
            data.grammar,
            theta,
            observed=data.fitted_sentences,
            counts=self.fitted_counts(data),
            dims=("sentence", "position"),
        )

    def quantities(self, data: GrammarCorpus, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        return self.learned_draws(data, posterior, "alpha").merge(posterior[["theta"]])

    # What its parts share.

    def fitted_counts(self, data: GrammarCorpus) -> np.ndarray:
        """Return how many times each of the fitted sentences counts, of shape (types,)."""
        tokens = data.tokens[: data.levels[-1].types]
        return tokens if self.count == "tokens" else np.ones_like(tokens)

    def problem(self, data: GrammarCorpus, name: str | None = None) -> Problem:
        """Return that candidate, or else the sampled one, parsed against the fitted sentences."""
        name = name or data.sampled
        counts = self.fitted_counts(data)
        return Problem(data.candidates[name], data.forest(name), counts, self.alpha)

    # Where the defaults will not do.

    def is_inline(self, text: str) -> bool:
        return is_grammar(text)

    def search(self, data: GrammarCorpus, seed: int | None = 0) -> GrammarCorpus:
        """Return the data with the candidates at each level, and the one to sample chosen."""
        if data.sampled:
            return data
        if not self.priors(data)["alpha"].is_proper:
            raise InputError("Grammars are compared by evidence, which needs a proper prior.")
        return candidates.with_candidates(self, data, seed)

    def schedule(self, data: GrammarCorpus, sampler: Sampler) -> Schedule:
        if sampler == "nuts":
            return Schedule()
        thin = int(np.clip(_EDGE_VISITS_A_DRAW / self.problem(data).sweep_cost, 1, _MAX_THIN))
        return Schedule(tune=200 * thin, thin=thin)

    def score(self, data: GrammarCorpus, rng: np.random.Generator, fit: Fitter) -> Score:
        rows = scores.last_level(scores.as_frame(candidates.weighed(self, data, rng)))
        se = float(np.linalg.norm(rows["probability"] * rows["se"]))
        return Score(float(logsumexp(rows["posterior"])), se, "summing prior times evidence")

    def with_observations(self, like: GrammarCorpus, drawn: State) -> GrammarCorpus | None:
        """Refuse them all if any ran too long; dropping that one would change the posterior."""
        rows = drawn["sentences"]
        if (rows[:, 0] < 0).any():
            return None
        words = like.grammar.terminals
        counts = Counter(tuple(words[code] for code in row[row >= 0]) for row in rows)
        return like.holding(counts, "simulated from the prior")

    def calibration_design(
        self, data: GrammarCorpus, *, full_size: bool
    ) -> tuple["GrammarSelection", GrammarCorpus]:
        """The story generates tokens, so they are what is counted."""
        size = int(self.fitted_counts(data).sum())
        size = size if full_size else min(size, _SENTENCES_CALIBRATED)
        return replace(self, count="tokens"), data.resized(size)

    @classmethod
    def cases(cls) -> list[Case]:
        attachment = (
            "S -> NP VP\nNP -> 'n' | 'det' 'n' | NP PP\nVP -> 'v' NP | VP PP | 'v'\nPP -> 'prep' NP"
        )
        sentences = ["n v", "det n v n", "n v det n prep n", "n v n prep det n prep n"]
        model = cls(reader=GrammarReader(grammar=(attachment,)), count="tokens")
        return [Case("attachment", model, sentences * 2)]


MODEL = GrammarSelection
