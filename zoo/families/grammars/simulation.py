"""Draws sentences from a grammar. It shares no code with the parser or the sampler."""

from bisect import bisect_left

import numpy as np

from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.rules import Symbol
from zoo.readers.sentences.reader import Sentence

_STEPS_FOR_EACH_WORD = 1000


def generate(
    grammar: Grammar, probabilities: np.ndarray, longest: int, rng: np.random.Generator
) -> Sentence | None:
    """Return one sentence, or None if it grows too long or its derivation does not end.

    Parameters
    ----------
    grammar
        The rules.
    probabilities : (rules,)
        Each rule's probability given its left side.
    longest
        The most words that the sentence may have.
    rng
        The source of randomness.
    """
    cumulative = np.cumsum(probabilities).tolist()
    starts = grammar.starts.tolist()
    nullable = grammar.nullable
    words: list[str] = []
    waiting: list[Symbol] = [0]
    least_length = int(0 not in nullable)
    for _ in range(_STEPS_FOR_EACH_WORD * longest):
        if not waiting or least_length > longest:
            break
        symbol = waiting.pop()
        if isinstance(symbol, str):
            words.append(symbol)
            continue
        first, stop = starts[symbol : symbol + 2]
        rule = bisect_left(cumulative, cumulative[stop - 1] - rng.random(), first, stop - 1)
        body = grammar.rules[rule][1]
        waiting += reversed(body)
        least_length += sum(child not in nullable for child in body) - (symbol not in nullable)
    return None if waiting else tuple(words)
