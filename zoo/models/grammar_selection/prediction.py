"""New sentences under every candidate."""

from collections import Counter

import numpy as np
import pandas as pd

from zoo.blocks.grammars.forest import Substrings, parse
from zoo.blocks.grammars.grammar import Grammar
from zoo.blocks.grammars.inside import best_trees, log_probabilities
from zoo.blocks.grammars.trees import Tree, best_tree, bracketed
from zoo.data.sequences.sentences import Sentence
from zoo.models.grammar_selection.study import Study

_WORDS_IN_AN_EXAMPLE = 6


def predict(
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


def examples(study: Study, mean: np.ndarray) -> list[Tree]:
    """The sampled grammar's best trees for two sentences of a size that can be drawn."""
    forest, sentences = study.forest(study.sampled), study.substrings.sentences
    best_trees(forest, np.log(mean), shares := np.empty(len(forest.edges)))
    chosen = np.argsort([abs(len(s) - _WORDS_IN_AN_EXAMPLE) for s in sentences], kind="stable")[:2]
    return [best_tree(study.grammar, forest, shares, root) for root in forest.roots[chosen]]
