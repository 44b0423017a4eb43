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
from functools import reduce
from typing import NamedTuple

import numpy as np

from zoo.families.grammars.inside import compiled, inlined
from zoo.families.grammars.rules import Rule, Symbol, unit_order

_TRIAL_WEIGHTS = np.array([0.004, 0.03, 0.25])
"""The values of e at which each new rule is priced."""
_SMALLEST_RATIO = 1.5  # places that favour a rule less than this are ignored
_MOST_PRICED = 2**15  # rules that are met after this many are ignored
_SLOTS = 2 * _MOST_PRICED


class NewRule(NamedTuple):
    """A rule that the grammar lacks, and about how many uses it would have."""

    rule: Rule
    uses: float


class _Ledger(NamedTuple):
    """The rules that have been met, and what each would gain.

    A rule's key has its symbols, each plus 1, as digits, with the left side the lowest.

    Attributes
    ----------
    slots : (slots,) int
        A hash table of the keys, which holds each one's row, or 0 where it is empty.
    keys : (rows,) int
        Row 0 has no rule, and holds instead the last row that has one.
    gains : (rows, trial weights)
        The rise in log likelihood, before the left side's other rules have paid. Row 0 takes
        that of the rules for which there is no room.
    """

    slots: np.ndarray
    keys: np.ndarray
    gains: np.ndarray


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
    heads = len(nonterminals)
    base = len(symbols) + 1
    ledger = _Ledger(
        slots=np.zeros(_SLOTS, np.uint16),
        keys=np.empty(_MOST_PRICED + 1, np.int64),
        gains=np.empty((_MOST_PRICED + 1, len(_TRIAL_WEIGHTS))),
    )
    ledger.keys[0] = 0
    words = np.concatenate(sentences) + heads
    stops = np.cumsum([len(sentence) for sentence in sentences])
    word_weight = len(terminals) ** 0.7  # it cancels, and keeps long sentences from underflow
    grammar = _binarised(weights, symbols)
    _price_all(words, stops, counts, *grammar, word_weight, heads, base, regular, ledger)

    rows = slice(1, ledger.keys[0] + 1)
    keys = ledger.keys[rows]
    head_uses = np.array([totals[left] for left in nonterminals])[keys - keys // base * base - 1]
    net_gains = [
        ledger.gains[rows, trial] - cost * head_uses
        for trial, cost in enumerate(np.log1p(_TRIAL_WEIGHTS))
    ]
    # A key has one digit for the left side, and one for each symbol of the body.
    worth = reduce(np.maximum, net_gains) - symbol_cost * (
        1 + (keys >= base**2) + (keys >= base**3)
    )
    if not len(worth):
        return []

    shortlisted = most + len(weights)  # the grammar's own rules may all be among them
    best = np.argpartition(-worth, min(shortlisted, len(worth) - 1))[:shortlisted]
    best = best[np.lexsort((keys[best], -worth[best]))]
    digits = keys[best, None] // base ** np.arange(4) % base - 1
    best_weights = _TRIAL_WEIGHTS[np.argmax([gains[best] for gains in net_gains], axis=0)]
    expected_uses = head_uses[best] * best_weights
    new_rules = []
    for (head, *parts), uses in zip(digits.tolist(), expected_uses.tolist(), strict=True):
        rule = nonterminals[head], tuple([symbols[code] for code in parts if code >= 0])
        if rule not in weights and parts != [head, -1, -1]:
            new_rules.append(NewRule(rule, uses))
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
    # Rules that lead to a word come first, and then the unit rules, from the lowest.
    units = [(head, (child,)) for head, child, _, _ in unary if isinstance(symbols[child], int)]
    ranks = {head: rank for rank, head in enumerate(unit_order(units))}
    unary.sort(key=lambda row: ranks[row[0]] if isinstance(symbols[row[1]], int) else -1)
    table = np.array(binary + unary)
    return table[:, :3].astype(np.int32), table[:, 3].copy(), len(codes)


@compiled
def _price_all(
    words: np.ndarray,
    stops: np.ndarray,
    counts: np.ndarray,
    rules: np.ndarray,
    weights: np.ndarray,
    symbols: int,
    word_weight: float,
    heads: int,
    base: int,
    regular: bool,  # noqa: FBT001
    ledger: _Ledger,
) -> None:
    """Credit the rules that fit any sentence. The sentences are end to end, up to their `stops`."""
    for row in range(len(stops)):
        sentence = words[stops[row - 1] if row else 0 : stops[row]]
        inner, outer = _chart(sentence, symbols, rules, weights, word_weight)
        _price(sentence, counts[row], inner, outer, heads, base, regular, ledger)


@compiled
def _chart(  # noqa: C901
    words: np.ndarray, symbols: int, rules: np.ndarray, weights: np.ndarray, word_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return inside values, and outside values over P(sentence), by start, stop and symbol.

    A row of `rules` is a head and two children. Unary rules come last, with -1 for the second.
    """
    length = len(words)
    binary_rules = 0
    for rule in range(len(rules)):
        binary_rules += rules[rule, 2] >= 0
    inner = np.zeros((length, length + 1, symbols))
    outer = np.zeros((length, length + 1, symbols))
    is_filled = np.zeros((length, length + 1), np.bool_)
    for width in range(1, length + 1):
        for start in range(length - width + 1):
            stop = start + width
            cell = inner[start, stop]
            if width == 1:
                cell[words[start]] = word_weight
                is_filled[start, stop] = True
            for middle in range(start + 1, stop):
                if not (is_filled[start, middle] and is_filled[middle, stop]):
                    continue
                left_cell = inner[start, middle]
                right_cell = inner[middle, stop]
                for rule in range(binary_rules):
                    children = (
                        left_cell[np.uint32(rules[rule, 1])] * right_cell[np.uint32(rules[rule, 2])]
                    )
                    if children > 0:
                        cell[np.uint32(rules[rule, 0])] += weights[rule] * children
                        is_filled[start, stop] = True
            for rule in range(binary_rules, len(rules) if is_filled[start, stop] else 0):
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
def _rough_log(value: float) -> float:
    """Return the log of a number from 1 up, to within 1%, from its exponent and mantissa bits."""
    bits = np.float64(value).view(np.int64)
    excess = (bits & (2**52 - 1)) * 2.0**-52
    of_mantissa = excess * (1 + excess * (-0.4431 + excess * 0.1362))
    return ((bits >> 52) - 1023) * 0.6931 + of_mantissa


@inlined
def _credit(ledger: _Ledger, key: int, ratio: float, count: float) -> None:
    """Add one place's gain to a rule's."""
    slots, keys, gains = ledger
    slot = (key * 0x2545F4914F6CDD1D >> 32) & (_SLOTS - 1)
    while slots[slot] and keys[slots[slot]] != key:
        slot = (slot + 1) & (_SLOTS - 1)
    if not slots[slot] and keys[0] < _MOST_PRICED:
        keys[0] += 1
        slots[slot] = keys[0]
        keys[slots[slot]] = key
        for trial in range(len(_TRIAL_WEIGHTS)):
            gains[slots[slot], trial] = 0
    for trial in range(len(_TRIAL_WEIGHTS)):
        gains[slots[slot], trial] += count * _rough_log(1 + _TRIAL_WEIGHTS[trial] * ratio)


@compiled
def _price(  # noqa: C901
    words: np.ndarray,
    count: float,
    inner: np.ndarray,
    outer: np.ndarray,
    heads: int,
    base: int,
    regular: bool,  # noqa: FBT001
    ledger: _Ledger,
) -> None:
    """Credit every rule that fits the sentence.

    The rule spans the words from i to j. Its first symbol spans i to k, its second k to m, and its
    third m to j. The later ones may span nothing, and are then -1.
    """
    length = len(words)
    # For each span: the symbols that cover it, their number, and their greatest inside value.
    covering = np.zeros((length, length + 1, heads + 1), np.int64)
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
                                        _credit(ledger, key + head + 1, ratio, count)
