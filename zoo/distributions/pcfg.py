"""Sentences from a probabilistic grammar, with their trees summed out by the inside algorithm.

A sentence is a row of its words' places in the grammar's `terminals`, padded with -1. A draw that
would be longer than a row, or would never end, is a row of -1 alone.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numba import njit
from pytensor.graph import Apply, Op

from zoo.distributions.compiled import core, differentiable, distribution
from zoo.families.grammars.forest import Forest
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.inside import inside, outside
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.simulation import generate
from zoo.families.grammars.substrings import Substrings


def sentences(
    name: str,
    grammar: Grammar,
    theta: Any,
    *,
    observed: Sequence[Sequence[str]],
    counts: np.ndarray,
    dims: tuple[str, str],
) -> Any:
    """Add observed sentences to the open `pm.Model`, and return their variable.

    Parameters
    ----------
    name
        The variable's name.
    grammar
        The rules.
    theta : (rules,) tensor
        Each rule's probability given its left side.
    observed
        The distinct sentences.
    counts : (len(observed),) int
        How many rows each of them fills.
    dims
        The model's dimensions of the rows, and of the positions in a row.
    """
    positions = len(pm.modelcontext(None).coords[dims[1]])
    return distribution(
        "PCFG",
        name,
        pt.log(theta),
        np.arange(positions),  # it gives the draws their shape
        logp=partial(_logp, grammar),
        random=partial(_random, grammar),
        signature="(r),(p)->(p)",
        dtype="int32",
        observed=np.repeat(_encoded(observed, grammar, positions), counts, axis=0),
        dims=dims,
    )


def _encoded(sentences: Sequence[Sequence[str]], grammar: Grammar, positions: int) -> np.ndarray:
    codes = {word: code for code, word in enumerate(grammar.terminals)}
    rows = np.full((len(sentences), positions), -1, np.int32)
    for row, sentence in zip(rows, sentences, strict=True):
        row[: len(sentence)] = [codes[word] for word in sentence]
    return rows


def _random(grammar: Grammar, log_theta: Any, places: Any, rng: Any, size: Any) -> np.ndarray:
    theta = np.exp(core(log_theta, 1))
    positions = places.shape[-1]
    shape = size or ()
    drawn = [generate(grammar, theta, positions, rng) or () for _ in range(int(np.prod(shape)))]
    return _encoded(drawn, grammar, positions).reshape(*shape, positions)


def _logp(grammar: Grammar, value: Any, log_theta: Any, _places: Any) -> Any:
    forest = _Parse(grammar)(value)
    return differentiable(_log_probabilities, _expected_uses)(core(log_theta, 1), *forest)


class _Parse(Op):
    """Sentences to the arrays of their forest. Observed ones are parsed once, when compiling."""

    def __init__(self, grammar: Grammar):
        self.grammar = grammar

    def make_node(self, sentences: Any) -> Apply:
        return Apply(self, [pt.as_tensor(sentences)], [pt.lvector(), pt.imatrix(), pt.lvector()])

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        words = self.grammar.terminals
        distinct, row_of = np.unique(inputs[0], axis=0, return_inverse=True)
        # A row with no words becomes a sentence that no grammar can parse.
        sentences = [tuple(words[code] for code in row[row >= 0]) or ("",) for row in distinct]
        forest = parse(self.grammar, Substrings(sentences))
        outputs[0][0] = forest.starts
        outputs[1][0] = forest.edges
        outputs[2][0] = forest.roots[row_of].astype(np.int64)


@njit(cache=True)
def _log_probabilities(log_theta: np.ndarray, starts: Any, edges: Any, roots: Any) -> np.ndarray:
    # Copies have the one layout that the loops are compiled for.
    forest = Forest(starts.copy(), edges.copy(), roots.copy())
    return inside(forest, log_theta.copy(), np.empty(len(edges)))


@njit(cache=True)
def _expected_uses(
    counts: Any, log_theta: np.ndarray, starts: Any, edges: Any, roots: Any
) -> np.ndarray:
    """Return the gradient of `counts @ _log_probabilities(...)` in `log_theta`."""
    forest = Forest(starts.copy(), edges.copy(), roots.copy())
    shares = np.empty(len(edges))
    inside(forest, log_theta.copy(), shares)
    return outside(forest, shares, counts.copy(), len(log_theta))
