"""Finds the new rules that would raise a grammar's likelihood most.

Give a new rule A -> X Y a small weight e. Each place where it fits then multiplies the sentence's
probability by about 1 + e outside(A) inside(X) inside(Y) / P(sentence), and A's other rules pay
for e. One pass of inside-outside therefore prices every rule of up to three symbols. The factor of
e is called the place's *ratio*.

A forest holds only the trees that the grammar has already, so this module keeps full charts of its
own. Their symbols are numbered with the non-terminals first, then the terminals, and then the
beginnings of long rules.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zoo.families.grammars.inside import compiled
from zoo.families.grammars.rules import Rule, Symbol, unit_order

_TRIAL_WEIGHTS = np.array([0.004, 0.03, 0.25])
"""The values of e at which each new rule is priced."""
_SMALLEST_RATIO = 1.5  # places that favour a rule less than this are ignored
_PROBES = 8  # slots of the hash table that are tried for one rule


class NewRule(NamedTuple):
    """A rule that the grammar lacks, and about how many uses it would have."""

    rule: Rule
    uses: float


def promising(
    weights: Mapping[Rule, float],
    totals: Mapping[int, float],
    sentences: Sequence[np.ndarray],
    counts: np.ndarray,
    terminals: Sequence[str],
    *,
    regular: bool,
    symbol_cost: float,
    most: int,
) -> list[NewRule]:
    """Return new rules in the order of their gain in likelihood less their cost, the best first.

    Parameters
    ----------
    weights
        The grammar's rules, and their probabilities.
    totals
        Each non-terminal's uses in the corpus.
    sentences
        Each is an array of its words' places in `terminals`.
    counts : (sentences,) float
        How many sentences of the corpus each stands for.
    terminals
        The corpus's words.
    regular
        Whether the new rules must be in regular notation.
    symbol_cost
        What each symbol in a rule's body costs in the log prior.
    most
        How many to return at most.
    """
    nonterminals = sorted(totals)
    symbols: list[Symbol] = [*nonterminals, *terminals]
    rules, rule_weights, chart_symbols = _binarised(weights, symbols)

    heads = len(nonterminals)
    base = len(symbols) + 1
    expected_rules = min(heads * base**3, 3 * heads * sum(map(len, sentences)))
    slots = 1 << min(15, expected_rules.bit_length())
    keys = np.full(slots, -1)
    gains = np.zeros((slots, len(_TRIAL_WEIGHTS)))
    word_weight = len(terminals) ** 0.7  # it cancels, and keeps long sentences from underflow
    for sentence, count in zip(sentences, counts.tolist(), strict=True):
        words = sentence + heads
        inner, outer = _chart(words, chart_symbols, rules, rule_weights, word_weight)
        _price(words, count, inner, outer, heads, base, regular, keys, gains)

    gains = gains[keys >= 0]
    keys = keys[keys >= 0]
    head_uses = np.array([totals[left] for left in nonterminals])[keys % base - 1]
    net_gains = gains.T - np.log1p(_TRIAL_WEIGHTS)[:, None] * head_uses
    # A key has one digit for the left side, and one for each symbol of the body.
    worth = np.maximum.reduce(list(net_gains)) - symbol_cost * (keys >= base**2)
    worth -= symbol_cost * (1 + (keys >= base**3))
    if not len(worth):
        return []

    shortlisted = most + len(weights)  # the grammar's own rules may all be among them
    best = np.argpartition(-worth, min(shortlisted, len(worth) - 1))[:shortlisted]
    new_rules = []
    for slot in best[np.lexsort((keys[best], -worth[best]))].tolist():
        head, *parts = (int(keys[slot]) // base**digit % base - 1 for digit in range(4))
        rule = nonterminals[head], tuple(symbols[code] for code in parts if code >= 0)
        if rule not in weights and parts != [head, -1, -1]:
            best_weight = _TRIAL_WEIGHTS[net_gains[:, slot].argmax()]
            new_rules.append(NewRule(rule, head_uses[slot] * best_weight))
        if len(new_rules) == most:
            break
    return new_rules


def _binarised(
    weights: Mapping[Rule, float], symbols: list[Symbol]
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the rules and weights as `_chart` takes them, and the number of its symbols."""
    codes: dict[object, int] = {symbol: code for code, symbol in enumerate(symbols)}
    binary = []
    unary = []
    for (left, body), weight in weights.items():
        first = codes[body[0]]
        for symbol in body[1:-1]:
            beginning = (first, codes[symbol])
            if beginning not in codes:
                codes[beginning] = len(codes)
                binary.append((codes[beginning], *beginning, 1.0))
            first = codes[beginning]
        if len(body) > 1:
            binary.append((codes[left], first, codes[body[-1]], weight))
        else:
            unary.append((codes[left], first, -1, weight))
    order = unit_order((head, (child,)) for head, child, _, _ in unary)
    ranks = {head: rank for rank, head in enumerate(order)}
    table = np.array(binary + sorted(unary, key=lambda row: ranks[row[0]]))
    return table[:, :3].astype(np.int32), table[:, 3].copy(), len(codes)


@compiled
def _chart(  # noqa: C901
    words: np.ndarray, symbols: int, rules: np.ndarray, weights: np.ndarray, word_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return inside values, and outside values over P(sentence), by start, stop and symbol.

    A row of `rules` is a head and two children. Unary rules come last, with -1 for the second.
    """
    length = len(words)
    binary_rules = (rules[:, 2] >= 0).sum()
    inner = np.zeros((length, length + 1, symbols))
    outer = np.zeros((length, length + 1, symbols))
    for width in range(1, length + 1):
        for start in range(length - width + 1):
            stop = start + width
            cell = inner[start, stop]
            if width == 1:
                cell[words[start]] = word_weight
            for middle in range(start + 1, stop):
                left_cell = inner[start, middle]
                right_cell = inner[middle, stop]
                for rule in range(binary_rules):
                    children = (
                        left_cell[np.uint32(rules[rule, 1])] * right_cell[np.uint32(rules[rule, 2])]
                    )
                    if children > 0:
                        cell[np.uint32(rules[rule, 0])] += weights[rule] * children
            for rule in range(binary_rules, len(rules)):
                cell[rules[rule, 0]] += weights[rule] * cell[rules[rule, 1]]
    if not 1e-250 < inner[0, length, 0] < 1e250:
        return inner, outer

    outer[0, length, 0] = 1 / inner[0, length, 0]
    for width in range(length, 0, -1):
        for start in range(length - width + 1):
            stop = start + width
            cell = outer[start, stop]
            for rule in range(len(rules) - 1, binary_rules - 1, -1):
                cell[rules[rule, 1]] += weights[rule] * cell[rules[rule, 0]]
            for rule in range(binary_rules):
                flow = weights[rule] * cell[rules[rule, 0]]
                if flow > 0:
                    left = np.uint32(rules[rule, 1])
                    right = np.uint32(rules[rule, 2])
                    for middle in range(start + 1, stop):
                        outer[start, middle, left] += flow * inner[middle, stop, right]
                        outer[middle, stop, right] += flow * inner[start, middle, left]
    return inner, outer


@compiled
def _credit(keys: np.ndarray, gains: np.ndarray, key: int, ratio: float, count: float) -> None:
    """Add one place's gain to a hash table, which drops a rule when it is crowded."""
    slot = (key * 0x2545F4914F6CDD1D >> 32) & (len(keys) - 1)
    for _ in range(_PROBES):
        if keys[slot] == key or keys[slot] < 0:
            keys[slot] = key
            for trial in range(len(_TRIAL_WEIGHTS)):
                rise = _TRIAL_WEIGHTS[trial] * ratio
                log_factor = rise / (1 + rise / 2) if rise < 0.5 else np.log(1 + rise)
                gains[slot, trial] += count * log_factor
            return
        slot = (slot + 1) & (len(keys) - 1)


@compiled
def _price(  # noqa: C901
    words: np.ndarray,
    count: float,
    inner: np.ndarray,
    outer: np.ndarray,
    heads: int,
    base: int,
    regular: bool,  # noqa: FBT001
    keys: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Credit every rule that fits the sentence.

    A rule's key has its symbols, each plus 1, as digits in `base`, with the left side the lowest.
    The rule spans the words from i to j. Its first symbol spans i to k, its second k to m, and its
    third m to j. The later ones may span nothing, and are then -1.
    """
    length = len(words)
    # For each span: the symbols that cover it, their number, and their greatest inside value.
    covering = np.empty((length, length + 1, heads + 1), np.int64)
    sizes = np.zeros((length, length + 1), np.int64)
    greatest = np.zeros((length, length + 1))
    for i in range(length):
        covering[i, i + 1, 0] = words[i]
        sizes[i, i + 1] = 1
        for j in range(i + 1, length + 1):
            for head in range(heads):
                if inner[i, j, head]:
                    covering[i, j, sizes[i, j]] = head
                    sizes[i, j] += 1
            for place in range(sizes[i, j]):
                greatest[i, j] = max(greatest[i, j], inner[i, j, covering[i, j, place]])

    # A choice is abandoned once even the greatest values of the rest could not reach the ratio.
    for i in range(length):
        for j in range(length if regular else i + 1, length + 1):
            best_outer = 0.0
            for head in range(heads):
                best_outer = max(best_outer, outer[i, j, head] / _SMALLEST_RATIO)
            for k in range(i + 1, (i + 2 if regular else j + 1) if best_outer else 0):
                for m in range(j if regular else min(k + 1, j), j + 1):
                    if m < j and min(k - i, m - k, j - m) > 1:
                        continue  # one of three parts is a word, which keeps the cost cubic
                    best_third = greatest[m, j] if m < j else 1.0
                    best_rest = best_third * (greatest[k, m] if k < j else 1.0)
                    for first_place in range(1 if regular else sizes[i, k]):
                        first = covering[i, k, first_place]
                        if best_outer * inner[i, k, first] * best_rest < 1:
                            continue
                        for second_place in range(sizes[k, m] if k < j else 1):
                            second = covering[k, m, second_place] if k < j else -1
                            of_two = inner[i, k, first] * (inner[k, m, second] if k < j else 1.0)
                            is_irregular = regular and second >= heads
                            if best_outer * of_two * best_third < 1 or is_irregular:
                                continue
                            for third_place in range(sizes[m, j] if m < j else 1):
                                third = covering[m, j, third_place] if m < j else -1
                                of_three = of_two * (inner[m, j, third] if m < j else 1.0)
                                key = (((third + 1) * base + second + 1) * base + first + 1) * base
                                for head in range(heads if best_outer * of_three > 1 else 0):
                                    ratio = of_three * outer[i, j, head]
                                    if ratio > _SMALLEST_RATIO:
                                        _credit(keys, gains, key + head + 1, ratio, count)
