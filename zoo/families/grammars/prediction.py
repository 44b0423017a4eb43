"""What each fitted grammar makes of new sentences."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.inside import log_probabilities
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.substrings import Substrings
from zoo.families.grammars.trees import best_parses, bracketed
from zoo.readers.sentences.reader import Sentence


def predictions(
    grammars: Mapping[str, Grammar], new: Counter[Sentence], fitted: Collection[Sentence]
) -> pd.DataFrame:
    """Return a row for each new sentence under each grammar, with a sentence's rows together.

    Parameters
    ----------
    grammars
        By name, each weighted by its posterior mean rule probabilities.
    new
        The sentences to judge, and how often each occurs.
    fitted
        The sentences that the grammars were fitted to.

    Returns
    -------
    DataFrame
        `attrs["coverage"]` has the share of types and of tokens that each grammar accepts.
    """
    sentences = list(new)
    substrings = Substrings(sentences)
    tokens = np.array(list(new.values()))
    index = pd.Index([" ".join(sentence) for sentence in sentences], name="sentence")
    frames = []
    coverage = {}
    for name, grammar in grammars.items():
        log_weights = np.log(np.array(grammar.weights))
        forest = parse(grammar, substrings)
        trees = best_parses(grammar, log_weights, substrings)
        accepts = forest.roots >= 0
        columns = {
            "grammar": name,
            "accepts": accepts,
            "log_probability": log_probabilities(forest, log_weights),
            "best_tree": [bracketed(grammar, tree) if tree else "" for tree in trees],
            "in_corpus": [sentence in fitted for sentence in sentences],
        }
        frames.append(pd.DataFrame(columns, index))
        coverage[name] = {"types": accepts.mean(), "tokens": tokens[accepts].sum() / tokens.sum()}

    sentence_of_row = np.tile(range(len(sentences)), len(frames))
    table = pd.concat(frames).iloc[np.argsort(sentence_of_row, kind="stable")]
    table.attrs = {
        "note": "Probabilities and best trees are at each grammar's posterior mean rule "
        "probabilities. Coverage is the share of these sentences that it accepts.",
        "coverage": coverage,
    }
    return table
