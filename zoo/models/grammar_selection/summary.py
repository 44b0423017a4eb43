"""The candidates' scores, pictures and files, and new sentences under every one."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo.blocks.grammars import notation
from zoo.blocks.grammars.forest import Substrings, parse
from zoo.blocks.grammars.grammar import Grammar
from zoo.blocks.grammars.inside import best_trees, log_probabilities
from zoo.blocks.grammars.trees import Tree, best_tree, bracketed
from zoo.contract import Plots, State, Summary, announced
from zoo.data import datasets
from zoo.data.sequences.sentences import Sentence
from zoo.findings import Concern, Evidence, Table
from zoo.models.grammar_selection import scoring
from zoo.models.grammar_selection.corpus import GrammarCorpus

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

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        scores = self.model.scores(self.data, self.model.effort, int(rng.integers(2**63)))
        return {"scores": scores, "predictive_checks": xr.Dataset()}

    def concerns(self) -> list[Concern]:
        return scoring.concerns(self.scores)

    def tables(self) -> list[Table]:
        return scoring.tables(self.scores)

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
            counts = announced(self.model.read_sentences(source, self.data.mapping)).counts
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
        forest = parse(grammar, substrings)
        shares, accepts = np.empty(len(forest.edges)), forest.roots >= 0
        best_trees(forest, np.log(mean), shares)
        columns = {
            "grammar": name,
            "accepts": accepts,
            "log_probability": log_probabilities(forest, np.log(mean)),
            "best_tree": [
                bracketed(grammar, best_tree(grammar, forest, shares, root)) if root >= 0 else ""
                for root in forest.roots
            ],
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
    forest, sentences = corpus.forest(corpus.sampled), corpus.substrings.sentences
    best_trees(forest, np.log(mean), shares := np.empty(len(forest.edges)))
    chosen = np.argsort([abs(len(s) - _WORDS_IN_AN_EXAMPLE) for s in sentences], kind="stable")[:2]
    return [best_tree(corpus.grammar, forest, shares, root) for root in forest.roots[chosen]]
