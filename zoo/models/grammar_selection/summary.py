"""The candidates' scores, pictures and files, and new sentences under every one."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo import datasets
from zoo.contract import Plots, State, Summary, announced
from zoo.families.grammars import notation
from zoo.families.grammars.corpus import GrammarCorpus
from zoo.families.grammars.forest import Substrings, parse
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.inside import log_probabilities
from zoo.families.grammars.trees import Tree, best_parses, bracketed
from zoo.findings import Concern, Evidence, Table
from zoo.models.grammar_selection import replicates, scoring
from zoo.models.grammar_selection.decision import Decision
from zoo.numerics.draws import pooled
from zoo.readers.sentences.reader import Sentence

_WORDS_IN_AN_EXAMPLE = 6


class GrammarSummary(Summary[Any, GrammarCorpus]):
    @cached_property
    def scores(self) -> pd.DataFrame:
        return scoring.as_frame(self.idata["scores"].to_dataset())

    @cached_property
    def fitted(self) -> dict[str, tuple[Grammar, np.ndarray]]:
        """Each candidate at the last level, with its posterior mean rule probabilities."""
        means = scoring.last_level(self.scores)["mean"]
        return {name: (self.data.candidates[name], mean) for name, mean in means.items()}

    @cached_property
    def decisions(self) -> dict[int, Decision]:
        """By the number of types."""
        return {
            types: Decision(self.scores[self.scores["types"] == types], attempts)
            for types, _, attempts in self.data.levels
        }

    @property
    def decision(self) -> Decision:
        return self.decisions[self.data.levels[-1].types]

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        model, data = self.model, self.data
        scores = model.scores(data, model.effort, int(rng.integers(2**63)))
        thetas, counts = (
            pooled(self.idata["posterior"].dataset["theta"]),
            model.problem(data).counts,
        )
        sentences, distinct = data.substrings.sentences, model.count == "types"
        checks = replicates.checks(data.grammar, thetas, sentences, counts, distinct, rng)
        return {"scores": scores, "predictive_checks": checks}

    def answer(self) -> str:
        return self.decision.answer()

    def facts(self) -> dict[str, Any]:
        return {"decided": self.decision.decided}

    def concerns(self) -> list[Concern]:
        return scoring.concerns(self.scores, searched=not self.model.grammar)

    def tables(self) -> list[Table]:
        first, *others = scoring.tables(self.scores)
        tables = [first, *self.decision.tables(), *others]
        if len(self.decisions) > 1:
            rows = [decision.row() for decision in self.decisions.values()]
            frame = pd.DataFrame(rows, pd.Index(self.decisions, name="types"))
            tables.append(Table("verdicts", "The best type, by number of sentence types", frame))
        return tables

    def evidence(self) -> Evidence:
        return scoring.evidence_of(scoring.last_level(self.scores).loc[self.data.sampled])

    def plots(self) -> Plots:
        from zoo.models.grammar_selection import plots

        data, (_, mean) = self.data, self.fitted[self.data.sampled]
        return {
            "posteriors": lambda: plots.posteriors(self.scores),
            "trees": lambda: plots.trees(data.grammar, data.sampled, examples(data, mean)),
        }

    def exports(self) -> dict[str, pd.DataFrame | str]:
        """Return each candidate with its posterior mean weights, as --grammar reads it."""
        return {
            re.sub(r"[^\w.-]", "_", name) + ".cfg": notation.write(
                replace(grammar, weights=tuple(mean))
            )
            for name, (grammar, mean) in self.fitted.items()
        }

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """For a file or one typed sentence; with none, for the types beyond the last level."""
        data, used = self.data, self.data.levels[-1].types
        if new is None:
            rest = slice(used % len(data.sentences), None)
            counts = Counter(dict(zip(data.sentences[rest], data.tokens[rest], strict=True)))
        else:
            source = datasets.resolve_or_text(new)
            counts = announced(self.model.reader.read_sentences(source, self.data.mapping)).counts
        return _predict(counts, set(data.sentences[:used]), self.fitted)


def _predict(
    new: Counter[Sentence], known: set[Sentence], fitted: dict[str, tuple[Grammar, np.ndarray]]
) -> pd.DataFrame:
    """`fitted` holds each candidate with its posterior mean rule probabilities."""
    sentences = list(new)
    substrings, tokens = Substrings(sentences), np.array(list(new.values()))
    index = pd.Index([" ".join(sentence) for sentence in sentences], name="sentence")
    parts, coverage = [], {}
    for name, (grammar, mean) in fitted.items():
        forest, trees = parse(grammar, substrings), best_parses(grammar, np.log(mean), substrings)
        accepts = forest.roots >= 0
        columns = {
            "grammar": name,
            "accepts": accepts,
            "log_probability": log_probabilities(forest, np.log(mean)),
            "best_tree": [bracketed(grammar, tree) if tree else "" for tree in trees],
            "in_corpus": [sentence in known for sentence in sentences],
        }
        parts.append(pd.DataFrame(columns, index))
        coverage[name] = {"types": accepts.mean(), "tokens": tokens[accepts].sum() / tokens.sum()}
    table = pd.concat(parts).iloc[np.argsort(np.tile(range(len(index)), len(parts)), kind="stable")]
    table.attrs = {
        "note": "Probabilities and best trees are at each grammar's posterior mean rule "
        "probabilities. Coverage is the share of these sentences that it accepts.",
        "coverage": coverage,
    }
    return table


def examples(corpus: GrammarCorpus, mean: np.ndarray) -> list[Tree]:
    """The sampled grammar's best trees for two sentences of a size that can be drawn."""
    sentences = corpus.substrings.sentences
    chosen = Substrings(sorted(sentences, key=lambda s: abs(len(s) - _WORDS_IN_AN_EXAMPLE))[:2])
    return list(filter(None, best_parses(corpus.grammar, np.log(mean), chosen)))
