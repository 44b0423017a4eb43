"""Sentences from a probabilistic grammar, with their trees summed out by the inside algorithm.

A sentence is a row of its words' numbers, padded with -1. A draw that would be longer than a row,
or would never end, is a row of -1 alone.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit
from pytensor.graph import Apply, Op

from zoo.distributions.compiled import core, differentiable, distribution
from zoo.families.grammars.forest import Forest, Substrings, parse
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.inside import inside, outside
from zoo.families.grammars.trees import generate


@njit(cache=True)
def _log_probabilities(logs: np.ndarray, starts: Any, edges: Any, roots: Any) -> np.ndarray:
    # Copies have the one layout that the loops are compiled for.
    forest = Forest(starts.copy(), edges.copy(), roots.copy())
    return inside(forest, logs.copy(), np.empty(len(edges)))


@njit(cache=True)
def _expected_uses(
    counts: Any, logs: np.ndarray, starts: Any, edges: Any, roots: Any
) -> np.ndarray:
    forest, shares = Forest(starts.copy(), edges.copy(), roots.copy()), np.empty(len(edges))
    inside(forest, logs.copy(), shares)
    return outside(forest, shares, counts.copy(), len(logs))


class _Parse(Op):
    """Sentences to the arrays of their forest. Observed ones are parsed once, when compiling."""

    def __init__(self, grammar: Grammar, words: Sequence[str]):
        self.grammar, self.words = grammar, words

    def make_node(self, sentences: Any) -> Apply:
        return Apply(self, [pt.as_tensor(sentences)], [pt.lvector(), pt.imatrix(), pt.lvector()])

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        rows, row_of = np.unique(inputs[0], axis=0, return_inverse=True)
        sentences = [tuple(self.words[code] for code in row[row >= 0]) or ("",) for row in rows]
        starts, edges, roots = parse(self.grammar, Substrings(sentences))
        outputs[0][0], outputs[1][0], outputs[2][0] = starts, edges, roots[row_of].astype(np.int64)


def _logp(grammar: Grammar, words: Sequence[str], value: Any, log_theta: Any, _: Any) -> Any:
    forest = _Parse(grammar, words)(value)
    return differentiable(_log_probabilities, _expected_uses)(core(log_theta, 1), *forest)


def encoded(sentences: Sequence[Sequence[str]], words: Sequence[str], width: int) -> np.ndarray:
    codes, rows = (
        {word: at for at, word in enumerate(words)},
        np.full((len(sentences), width), -1, np.int32),
    )
    for row, sentence in zip(rows, sentences, strict=True):
        row[: len(sentence)] = [codes[word] for word in sentence]
    return rows


def _random(
    grammar: Grammar, words: Sequence[str], log_theta: Any, positions: Any, rng: Any, size: Any
) -> np.ndarray:
    theta, width = np.exp(core(log_theta, 1)), positions.shape[-1]
    drawn = [generate(grammar, theta, width, rng) or () for _ in range(int(np.prod(size or ())))]
    return encoded(drawn, words, width).reshape(*size or (), width)


def sentences(
    name: str, grammar: Grammar, words: Sequence[str], theta: Any, observed: np.ndarray, dims: Any
) -> Any:
    """Return the observed sentences, given every rule's probability."""
    return distribution(
        "PCFG",
        name,
        pt.log(theta),
        np.arange(observed.shape[1]),
        logp=partial(_logp, grammar, words),
        random=partial(_random, grammar, words),
        signature="(r),(p)->(p)",
        dtype="int32",
        observed=observed,
        dims=dims,
    )
