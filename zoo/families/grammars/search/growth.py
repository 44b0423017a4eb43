"""Finds the new rules that would raise a grammar's likelihood most.

Give a new rule A -> X Y a small weight e. Each place where it fits then multiplies the sentence's
probability by about 1 + e outside(A) inside(X) inside(Y) / P(sentence), and A's other rules pay
for e. One pass of inside-outside therefore prices every rule of up to three symbols.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from zoo.families.grammars.grammar import Rule, Symbol, unit_order
from zoo.families.grammars.inside import compiled

_WEIGHTS = np.array([0.004, 0.03, 0.25])
_SMALLEST_RATIO = 1.5  # places that favour a rule less than this are ignored
_PROBES = 8


@compiled
def _chart(
    words: np.ndarray, size: int, rules: np.ndarray, weights: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return inside values, and outside values over P(sentence), by start, end and symbol.

    A row of `rules` is a head and two children. Unit rules come last, with -1 for the second.
    """
    n, pairs = len(words), (rules[:, 2] >= 0).sum()
    inner, outer = np.zeros((n, n + 1, size)), np.zeros((n, n + 1, size))
    for length in range(1, n + 1):
        for i in range(n - length + 1):
            here = inner[i, i + length]
            if length == 1:
                here[words[i]] = scale
            for k in range(i + 1, i + length):
                left, right = inner[i, k], inner[k, i + length]
                for r in range(pairs):
                    value = left[np.uint32(rules[r, 1])] * right[np.uint32(rules[r, 2])]
                    if value > 0:
                        here[np.uint32(rules[r, 0])] += weights[r] * value
            for r in range(pairs, len(rules)):
                here[rules[r, 0]] += weights[r] * here[rules[r, 1]]
    if not 1e-250 < inner[0, n, 0] < 1e250:
        return inner, outer
    outer[0, n, 0] = 1 / inner[0, n, 0]
    for length in range(n, 0, -1):
        for i in range(n - length + 1):
            j, here = i + length, outer[i, i + length]
            for r in range(len(rules) - 1, pairs - 1, -1):
                here[rules[r, 1]] += weights[r] * here[rules[r, 0]]
            for r in range(pairs):
                flow = weights[r] * here[rules[r, 0]]
                if flow > 0:
                    b, c = np.uint32(rules[r, 1]), np.uint32(rules[r, 2])
                    for k in range(i + 1, j):
                        outer[i, k, b] += flow * inner[k, j, c]
                        outer[k, j, c] += flow * inner[i, k, b]
    return inner, outer


@compiled
def _credit(keys: np.ndarray, gains: np.ndarray, key: int, ratio: float, count: float) -> None:
    """Add one place's gain to a hash table, which drops a rule when it is crowded."""
    slot = (key * 0x2545F4914F6CDD1D >> 32) & (len(keys) - 1)
    for _ in range(_PROBES):
        if keys[slot] == key or keys[slot] < 0:
            keys[slot] = key
            for at in range(len(_WEIGHTS)):
                x = _WEIGHTS[at] * ratio
                gains[slot, at] += count * (x / (1 + x / 2) if x < 0.5 else np.log(1 + x))
            return
        slot = (slot + 1) & (len(keys) - 1)


@compiled
def _price(
    words: np.ndarray,
    count: float,
    inner: np.ndarray,
    outer: np.ndarray,
    heads: int,
    base: int,
    regular: bool,
    keys: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Credit every rule that fits the sentence. A key is its symbols, each plus 1, in `base`."""
    n = len(words)
    found, sizes = np.empty((n, n + 1, heads + 1), np.int64), np.zeros((n, n + 1), np.int64)
    most = np.zeros((n, n + 1))
    for i in range(n):
        found[i, i + 1, 0], sizes[i, i + 1] = words[i], 1
        for j in range(i + 1, n + 1):
            for a in range(heads):
                if inner[i, j, a]:
                    found[i, j, sizes[i, j]] = a
                    sizes[i, j] += 1
            for at in range(sizes[i, j]):
                most[i, j] = max(most[i, j], inner[i, j, found[i, j, at]])
    for i in range(n):
        for j in range(n if regular else i + 1, n + 1):
            top = 0.0
            for a in range(heads):
                top = max(top, outer[i, j, a] / _SMALLEST_RATIO)
            # The parts are i to k, k to m and m to j; the later ones may be absent.
            for k in range(i + 1, (i + 2 if regular else j + 1) if top else 0):
                for m in range(j if regular else min(k + 1, j), j + 1):
                    if m < j and min(k - i, m - k, j - m) > 1:
                        continue  # one of three parts is a word, which keeps the cost cubic
                    last = most[m, j] if m < j else 1.0
                    rest = last * (most[k, m] if k < j else 1.0)
                    for x in range(1 if regular else sizes[i, k]):
                        b = found[i, k, x]
                        if top * inner[i, k, b] * rest < 1:
                            continue
                        for y in range(sizes[k, m] if k < j else 1):
                            c = found[k, m, y] if k < j else -1
                            two = inner[i, k, b] * (inner[k, m, c] if k < j else 1.0)
                            if top * two * last < 1 or (regular and c >= heads):
                                continue
                            for z in range(sizes[m, j] if m < j else 1):
                                d = found[m, j, z] if m < j else -1
                                three = two * (inner[m, j, d] if m < j else 1.0)
                                key = (((d + 1) * base + c + 1) * base + b + 1) * base
                                for a in range(heads if top * three > 1 else 0):
                                    ratio = three * outer[i, j, a]
                                    if ratio > _SMALLEST_RATIO:
                                        _credit(keys, gains, key + a + 1, ratio, count)


def promising(
    weights: Mapping[Rule, float],
    totals: Mapping[int, float],
    sentences: Sequence[np.ndarray],
    counts: np.ndarray,
    terminals: Sequence[str],
    regular: bool,
    symbol_cost: float,
    most: int,
) -> list[tuple[Rule, float, float]]:
    """Return the best new rules, each with its gain less its cost, and its likely uses.

    `totals` holds each non-terminal's uses, and `sentences` the places of words in `terminals`.
    """
    symbols: list[Symbol] = [*sorted(totals), *terminals]
    codes: dict[object, int] = {symbol: at for at, symbol in enumerate(symbols)}
    pairs, units = [], []
    for (left, body), weight in weights.items():
        first = codes[body[0]]
        for symbol in body[1:-1]:
            if (prefix := (first, codes[symbol])) not in codes:
                codes[prefix] = len(codes)
                pairs.append((codes[prefix], *prefix, 1.0))
            first = codes[prefix]
        if len(body) > 1:
            pairs.append((codes[left], first, codes[body[-1]], weight))
        else:
            units.append((codes[left], first, -1, weight))
    order = {a: at for at, a in enumerate(unit_order((a, (b,)) for a, b, _, _ in units))}
    table = np.array(pairs + sorted(units, key=lambda unit: order[unit[0]]))
    rules, values = table[:, :3].astype(np.int32), table[:, 3].copy()

    heads, base = len(totals), len(symbols) + 1
    slots = 1 << min(15, (min(heads * base**3, 3 * heads * sum(map(len, sentences)))).bit_length())
    keys, gains = np.full(slots, -1), np.zeros((slots, len(_WEIGHTS)))
    for sentence, count in zip(sentences, counts.tolist(), strict=True):
        words = sentence + heads
        inner, outer = _chart(words, len(codes), rules, values, len(terminals) ** 0.7)
        _price(words, count, inner, outer, heads, base, regular, keys, gains)

    uses = np.array([totals[left] for left in sorted(totals)])
    keys, gains = keys[keys >= 0], gains[keys >= 0]
    uses = uses[keys % base - 1]
    net = gains.T - np.log1p(_WEIGHTS)[:, None] * uses
    worth = np.maximum.reduce(list(net)) - symbol_cost * (keys >= base**2)
    worth -= symbol_cost * (1 + (keys >= base**3))
    best = np.argpartition(-worth, min(most + len(weights), len(worth) - 1)) if len(worth) else keys
    best = best[: most + len(weights)]
    found = []
    for at in best[np.lexsort((keys[best], -worth[best]))].tolist():
        head, *parts = (int(keys[at]) // base**place % base - 1 for place in range(4))
        rule = sorted(totals)[head], tuple(symbols[code] for code in parts if code >= 0)
        if rule not in weights and parts != [head, -1, -1]:
            found.append((rule, worth[at], uses[at] * _WEIGHTS[net[:, at].argmax()]))
        if len(found) == most:
            break
    return found
