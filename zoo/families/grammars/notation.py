"""Grammars in NLTK's notation. NLTK's own reader rejects PRP$ and weights like 1e-10."""

import re
import unicodedata

import numpy as np

from zoo.errors import InputError, listed
from zoo.families.grammars.grammar import Grammar, Rule

_TOKEN = re.compile(
    r"""(?P<comment>\#.*) | (?P<arrow>-->|->|→) | (?P<bar>\|) | \[(?P<weight>[^\]]*)\]
    | (?P<terminal>'(?:[^']|'')+'|"(?:[^"]|"")+"|\u2018[^\u2019]+\u2019|\u201c[^\u201d]+\u201d)
    | (?P<nothing>''|"{2})
    | (?P<name>(?:(?!-?->)[^\s|\['"→])(?:(?!-?->)[^\s|\["→])*) | (?P<stray>\S)""",
    re.VERBOSE,
)
_ROUNDING = 1e-4

type _Alternative = tuple[int, str, list[tuple[str, str]]]


def _alternatives(text: str) -> tuple[str | None, list[_Alternative]]:
    """The declared start symbol, and each alternative's line, left side and tokens."""
    start, left, found = None, None, []
    text = re.sub(r"\\[ \t]*\n", "\v", unicodedata.normalize("NFC", text))
    number = 0
    for line in text.split("\n"):
        number += 1 + line.count("\v")
        matches = [m for m in _TOKEN.finditer(line) if m.lastgroup != "comment"]
        tokens = [(str(m.lastgroup), m[str(m.lastgroup)]) for m in matches]
        kinds = [kind for kind, _ in tokens]
        if not tokens:
            continue
        if [text for _, text in tokens[:-1]] in (["%start"], ["%", "start"]):
            start = tokens[-1][1]
            continue
        if kinds[:2] == ["name", "arrow"]:
            left, tokens = tokens[0][1], [("bar", "|"), *tokens[2:]]
        if left is None or tokens[0][0] != "bar" or {"arrow", "stray"} & {k for k, _ in tokens}:
            raise InputError(f"line {number} is not a rule like NP -> 'det' N | 'pro'")
        for token in tokens:
            if token[0] == "bar":
                found.append((number, left, list[tuple[str, str]]()))
            else:
                found[-1][2].append(token)
    if not found:
        raise InputError("it has no rules")
    return start, found


def _weight(number: int, texts: list[str]) -> float:
    try:
        [weight] = [float(text.replace(",", ".")) for text in texts] or [np.nan]
    except ValueError:
        weight = -1
    if texts and not 0 <= weight < np.inf:
        raise InputError(f"line {number} has the weight [{texts[-1]}], where one number belongs")
    return weight


def parse(text: str, source: str, notes: list[str]) -> Grammar:
    """`source` names the grammar in errors and notes."""
    own: list[str] = []
    try:
        grammar = _parse(text, own)
    except InputError as error:
        raise InputError(f"Cannot read the grammar {source}: {error}.") from None
    notes += [f"{source}: {note}." for note in own]
    return grammar


def _parse(text: str, notes: list[str]) -> Grammar:
    start, alternatives = _alternatives(text)
    lefts = [left for _, left, _ in alternatives]
    if start is not None and start not in lefts:
        raise InputError(f"the start symbol {start} has no rules")
    numbers = {name: at for at, name in enumerate(dict.fromkeys([start or lefts[0], *lefts]))}
    weights: dict[Rule, float] = {}
    for number, left, tokens in sorted(alternatives, key=lambda found: numbers[found[1]]):
        symbols = [token for token in tokens if token[0] not in ("weight", "nothing")]
        if not symbols:
            notes.append(f"line {number} has an empty rule, so {left} may yield no word")
        if undefined := [text for kind, text in symbols if kind == "name" and text not in numbers]:
            raise InputError(
                f"{undefined[0]} on line {number} has no rules; quote it if it is a word"
            )
        body = tuple(
            numbers[text] if kind == "name" else text[1:-1].replace(2 * text[0], text[0])
            for kind, text in symbols
        )
        if (rule := (numbers[left], body)) in weights:
            notes.append(f"line {number} repeats a rule, which counts once")
        weights[rule] = weights.get(rule, 0) + _weight(
            number, [t for k, t in tokens if k == "weight"]
        )

    grammar = Grammar(tuple(numbers), tuple(weights))
    if unreachable := _unreachable(grammar):
        notes.append(
            f"the start symbol never reaches {listed(unreachable)}, whose rules still count"
        )
    return Grammar(
        grammar.names, grammar.rules, _normalised(grammar, list(weights.values()), notes)
    )


def _unreachable(grammar: Grammar) -> list[str]:
    reached = [0]
    for left in reached:
        rules = grammar.rules[grammar.starts[left] : grammar.starts[left + 1]]
        reached += {s for _, body in rules for s in body if isinstance(s, int)}.difference(reached)
    return [grammar.names[left] for left in sorted(set(range(len(grammar.names))) - set(reached))]


def _normalised(grammar: Grammar, given: list[float], notes: list[str]) -> tuple[float, ...] | None:
    weights, missing = np.array(given), np.isnan(given)
    if missing.all():
        return None
    left_over = np.maximum(0, 1 - grammar.totals(np.nan_to_num(weights)))
    weights[missing] = left_over[missing] / grammar.totals(missing.astype(int))[missing]
    if missing.any():
        notes.append("rules without a weight share what the others leave")
    totals = grammar.totals(weights)
    if not totals.all():
        raise InputError(
            f"every rule for {grammar.names[grammar.lefts[totals.argmin()]]} has weight 0"
        )
    if len(off := np.unique(grammar.lefts[abs(totals - 1) > _ROUNDING])):
        notes.append(f"renormalised the weights of {listed(grammar.names[left] for left in off)}")
    return tuple((weights / totals).tolist())


def write(grammar: Grammar) -> str:
    def weight(at: int) -> str:
        if grammar.weights is None:
            return ""
        return f" [{np.format_float_positional(grammar.weights[at], trim='0')}]"  # as NLTK reads

    return "".join(f"{label}{weight(at)}\n" for at, label in enumerate(grammar.labels))
